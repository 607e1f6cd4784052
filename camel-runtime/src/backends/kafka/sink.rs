use std::borrow::Cow;
use std::sync::Arc;

use rdkafka::producer::FutureRecord;

use super::exactly_once::{Output, Outputs, connection_of};
use super::in_order::InOrder;
use super::producers::{Producers, Record};
use super::topics::check_topic;
use super::{Kafka, records};
use crate::backend::broker::{append_word, open_at_start};
use crate::backend::content_headers::ContentHeaders;
use crate::backend::{Filled, Overlap, SendTurn, SentHeaders};
use crate::{Body, BoxError, CamelError, Exchange, Headers, MockEndpoint, Setup, Sink, Target};

pub(super) struct Publisher {
    producers: Arc<Producers>,
    /// For sends that overlap in a window.
    in_order: Option<Arc<InOrder>>,
    template: RecordTemplate,
}

/// What makes a record of a message.
pub(super) struct RecordTemplate {
    topic: Filled,
    /// The topic, if it is the same for every message.
    fixed_topic: Option<String>,
    key: Option<Filled>,
    headers: SentHeaders,
}

#[diagnostic::do_not_recommend]
impl Sink for Kafka {
    const OVERLAP: Overlap = Overlap::Gapless;

    fn uri(&self) -> String {
        self.address()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let template = self.resolve_template(setup)?;
        let producers = self.resolve_connection(setup)?.producers()?;
        open_at_start(setup, self.address(), &producers, template.fixed_topic.clone());
        setup.let_source_commit(connection_of(&producers));
        let in_order =
            setup.overlaps_sends(Self::OVERLAP).then(|| InOrder::new(producers.settings()));
        if let Some(producer) = &in_order {
            open_at_start(setup, self.address(), producer, template.fixed_topic.clone());
        }
        self.publisher.set(Some(Publisher { producers, in_order, template }));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.stubbed.set(Some(self.resolve_template(setup)?));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let template = self.stubbed.get()?;
        exchange.input.body.load().await?;
        let Outgoing { topic, key, .. } = template.outgoing(exchange)?;
        let target =
            Target::named(topic, key.map(|key| String::from_utf8_lossy(&key).into_owned()));
        let headers = template.headers.arriving(&exchange.input);
        stub.receive_with(exchange, target, Some(headers)).await
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let publisher = self.publisher.get()?;
        exchange.input.body.load().await?;
        if let Some(held) = self.hold(publisher, exchange) {
            return held;
        }
        let outgoing = publisher.template.outgoing(exchange)?;
        Box::pin(publisher.producers.send(|| outgoing.record())).await.map_err(|refusal| {
            refusal.into_error(&self.address(), publisher.template.fixed_topic.is_some())
        })
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let Ok(publisher @ Publisher { in_order: Some(producer), .. }) = self.publisher.get()
        else {
            return false;
        };
        // Loading a stream fails in the same way when `send` tries it.
        _ = exchange.input.body.load().await;
        if let Some(held) = self.hold(publisher, exchange) {
            return held.is_ok();
        }
        let Ok(outgoing) = publisher.template.outgoing(exchange) else { return false };
        // The producer for overlapping sends lingers, and a lone record has nothing to wait for.
        if turn.keep_if_alone() {
            return Box::pin(publisher.producers.send(|| outgoing.record())).await.is_ok();
        }
        producer.send(outgoing.record(), turn).await
    }
}

impl Kafka {
    fn resolve_template(&self, setup: &mut Setup) -> Result<RecordTemplate, BoxError> {
        let topic = self.topic.resolve_address("kafka", setup)?;
        let key = self.key.as_ref().map(|key| key.resolve(setup)).transpose()?;
        let fixed_topic = topic.fixed();
        fixed_topic.as_deref().map(check_topic).transpose()?;
        let headers = SentHeaders::resolve(self.headers.as_ref(), setup)?;
        Ok(RecordTemplate { topic, fixed_topic, key, headers })
    }

    /// Leaves the record to the exchange's source, if that has `exactly_once`.
    fn hold(&self, publisher: &Publisher, exchange: &Exchange) -> Option<Result<(), BoxError>> {
        let output = || {
            let Outgoing { topic, key, headers, .. } = publisher.template.outgoing(exchange)?;
            Ok(Output::new(topic.into_owned(), key, &exchange.input.body, headers.into_owned()))
        };
        Outputs::hold(exchange, connection_of(&publisher.producers), output, |refusal| {
            refusal.into_error(&self.address(), publisher.template.fixed_topic.is_some())
        })
    }
}

/// What a record is made from.
struct Outgoing<'a> {
    topic: Cow<'a, str>,
    key: Option<Vec<u8>>,
    payload: Option<&'a [u8]>,
    headers: Cow<'a, Headers>,
}

impl Outgoing<'_> {
    fn record(&self) -> Record<'_> {
        FutureRecord {
            payload: self.payload,
            key: self.key.as_deref(),
            headers: Some(records::headers(&self.headers)),
            ..FutureRecord::to(&self.topic)
        }
    }
}

impl RecordTemplate {
    /// A body that is a stream must have been loaded.
    fn outgoing<'a>(&'a self, exchange: &'a Exchange) -> Result<Outgoing<'a>, BoxError> {
        let topic = if let Some(topic) = &self.fixed_topic {
            Cow::Borrowed(topic.as_str())
        } else {
            let topic = self.topic.render(exchange, append_word)?;
            check_topic(&topic)?;
            Cow::Owned(topic)
        };
        let key = self.key(exchange)?;
        let body = &exchange.input.body;
        let payload = if matches!(body, Body::Empty) { None } else { Some(body.as_slice()?) };
        let mut headers = self.headers.of(&exchange.input);
        ContentHeaders::HTTP.declare(body, &mut headers);
        Ok(Outgoing { topic, key, payload, headers })
    }

    fn key(&self, exchange: &Exchange) -> Result<Option<Vec<u8>>, CamelError> {
        let as_received = || {
            exchange
                .input
                .headers
                .get(records::KEY)
                .filter(|_| exchange.is_dead_letter())
                .and_then(records::bytes)
        };
        let Some(key) = &self.key else { return Ok(as_received()) };
        let rendered = key.whole_value(exchange).and_then(|whole| match whole {
            Some(value) => Ok(records::bytes(&value)),
            None => key.render(exchange, Filled::verbatim).map(|text| Some(text.into())),
        });
        // A dead letter must be sent even if the template fails, so it falls back to the key that
        // it came with.
        rendered
            .or_else(|error| if exchange.is_dead_letter() { Ok(as_received()) } else { Err(error) })
    }
}
