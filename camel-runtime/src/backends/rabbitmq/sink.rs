use std::sync::Arc;

use lapin::types::ShortString;

use super::channels::{Channels, Publication};
use super::in_order::InOrder;
use super::topology::{Topology, short};
use super::{Rabbitmq, messages};
use crate::backend::broker::{append_word, open_at_start};
use crate::backend::{Filled, Overlap, SendTurn, SentHeaders};
use crate::{BoxError, CamelError, Exchange, MockEndpoint, Setup, Sink, Target};

pub(super) struct Publisher {
    channels: Arc<Channels>,
    in_order: InOrder,
    template: PublicationTemplate,
}

/// What makes a publication of a message.
pub(super) struct PublicationTemplate {
    name: Filled,
    routing_key: Option<Filled>,
    topology: Topology,
    is_fixed: bool,
    is_exchange_fixed: bool,
    persistent: bool,
    headers: SentHeaders,
}

#[diagnostic::do_not_recommend]
impl Sink for Rabbitmq {
    const OVERLAP: Overlap = Overlap::InOrder;

    fn uri(&self) -> String {
        self.address()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let template = self.resolve_template(setup)?;
        let channels = self.resolve_connection(setup)?.channels();
        open_at_start(setup, self.address(), &channels, Some(template.topology.clone()));
        self.publisher.set(Some(Publisher { channels, in_order: InOrder::default(), template }));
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
        let Publication { exchange: to, routing_key, .. } =
            template.publication(self.is_queue, exchange)?;
        let target = if self.is_queue {
            Target::named(routing_key.as_str(), None)
        } else {
            Target::named(to.as_str(), Some(routing_key.as_str().to_owned()))
        };
        let headers = template.headers.arriving(&exchange.input);
        stub.receive_with(exchange, target, Some(headers)).await
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let publisher = self.publisher.get()?;
        exchange.input.body.load().await?;
        let publication = publisher.template.publication(self.is_queue, exchange)?;
        Box::pin(publisher.channels.send(publication, &publisher.template.topology))
            .await
            .map_err(|refusal| refusal.into_error(&self.address(), publisher.template.is_fixed))
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let Ok(publisher) = self.publisher.get() else { return false };
        // Loading a stream fails in the same way when `send` tries it.
        _ = exchange.input.body.load().await;
        let Ok(publication) = publisher.template.publication(self.is_queue, exchange) else {
            return false;
        };
        publisher.in_order.send(&publisher.channels, publication, turn).await
    }
}

impl Rabbitmq {
    fn resolve_template(&self, setup: &mut Setup) -> Result<PublicationTemplate, BoxError> {
        let name = self.name.resolve_address("rabbitmq", setup)?;
        let routing_key = self.routing_key.as_ref().map(|key| key.resolve(setup)).transpose()?;
        if name.fixed().is_some_and(|name| name.is_empty()) {
            return Err("the name of the queue or exchange is empty".into());
        }
        if self.is_queue && routing_key.is_some() {
            return Err("`routing_key` is for an exchange".into());
        }
        short(routing_key.as_ref().and_then(Filled::fixed).unwrap_or_default(), "the routing key")?;
        let is_fixed = routing_key.iter().chain([&name]).all(|part| part.fixed().is_some());
        Ok(PublicationTemplate {
            is_fixed,
            topology: Topology::of(self, name.fixed(), setup)?,
            is_exchange_fixed: self.is_queue || name.fixed().is_some(),
            name,
            routing_key,
            persistent: self.persistent.resolve(setup)?,
            headers: SentHeaders::resolve(self.headers.as_ref(), setup)?,
        })
    }
}

impl PublicationTemplate {
    /// A body that is a stream must have been loaded.
    fn publication<'a>(
        &self,
        is_queue: bool,
        exchange: &'a Exchange,
    ) -> Result<Publication<'a>, CamelError> {
        let name = short(self.name.render(exchange, append_word)?, "the name")?;
        let (to, routing_key) = if is_queue {
            (ShortString::default(), name)
        } else {
            (name, self.routing_key(exchange)?)
        };
        Ok(Publication {
            exchange: to,
            routing_key,
            properties: messages::properties(exchange, &self.headers, self.persistent)?,
            body: exchange.input.body.as_slice()?,
            is_dead_letter: exchange.is_dead_letter(),
            is_exchange_fixed: self.is_exchange_fixed,
        })
    }

    /// Renders the routing key. A value from the message may hold dots only if it is the whole key.
    fn routing_key(&self, exchange: &Exchange) -> Result<ShortString, CamelError> {
        let Some(key) = &self.routing_key else { return Ok(ShortString::default()) };
        let append =
            if key.whole_value(exchange)?.is_some() { Filled::verbatim } else { append_word };
        short(key.render(exchange, append)?, "the routing key")
    }
}
