use std::sync::Arc;
use std::time::Duration;

use super::Jms;
use super::destination::Destination;
use super::in_order::RoundLinks;
use super::offer::{Offer, Product};
use super::outbound::{Outbound, SendOptions, encode};
use super::sender::{Link, Planned, Senders, Shared};
use crate::backend::broker::{SendFailure, append_word, open_at_start};
use crate::backend::{Filled, Hazard, Overlap, SendTurn, SentHeaders};
use crate::{BoxError, Exchange, MockEndpoint, Setting, Setup, Sink, Target};

pub(super) struct Publisher {
    senders: Arc<Senders>,
    name: Filled,
    planned: Planned,
    headers: SentHeaders,
    round_links: RoundLinks,
}

pub(super) struct Stubbed {
    name: Filled,
    options: SendOptions,
    headers: SentHeaders,
}

#[diagnostic::do_not_recommend]
impl Sink for Jms {
    const OVERLAP: Overlap = Overlap::InOrder;

    fn uri(&self) -> String {
        self.address()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, options) = self.resolve_sending(setup)?;
        let fixed = name.fixed().map(|name| Destination { kind: self.kind, name });
        let senders = self.resolve_connection(setup)?.senders();
        let dropping_queue = Arc::new(setup.possible_hazard(Hazard::DroppingQueue));
        let planned = Planned { fixed, options, dropping_queue };
        open_at_start(setup, self.address(), &senders, Some(planned.clone()));
        let headers = SentHeaders::resolve(self.headers.as_ref(), setup)?;
        let round_links = RoundLinks::default();
        self.publisher.set(Some(Publisher { senders, name, planned, headers, round_links }));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, options) = self.resolve_sending(setup)?;
        let headers = SentHeaders::resolve(self.headers.as_ref(), setup)?;
        self.stubbed.set(Some(Stubbed { name, options, headers }));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let Stubbed { name, options, headers } = self.stubbed.get()?;
        exchange.input.body.load().await?;
        let to = Destination { kind: self.kind, name: name.render(exchange, append_word)? };
        encode(exchange, &to, options, headers, &Offer::default())?;
        let headers = headers.arriving(&exchange.input);
        stub.receive_with(exchange, Target::named(to.name, None), Some(headers)).await
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let publisher = self.publisher.get()?;
        let (shared, link, message) = Box::pin(self.prepare_send(publisher, exchange)).await?;
        let sent = Box::pin(publisher.senders.send(&shared, link, message, None)).await;
        sent.map_err(|failure| self.error_of(failure, publisher))
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let Ok(publisher) = self.publisher.get() else { return false };
        // A broker orders delayed messages by their times, which are equal for many that overlap.
        if publisher.planned.options.is_delayed() {
            return false;
        }
        let Ok((shared, link, message)) = self.prepare_send(publisher, exchange).await else {
            return false;
        };
        shared.offer.product != Product::Unknown
            && publisher.round_links.keeps_order(&link, turn.round())
            && publisher.senders.send(&shared, link, message, Some(turn)).await.is_ok()
    }
}

impl Jms {
    fn resolve_sending(&self, setup: &mut Setup) -> Result<(Filled, SendOptions), BoxError> {
        let name = self.name.resolve_address("jms", setup)?;
        if name.fixed().is_some_and(|name| name.is_empty()) {
            return Err("the name of the queue or topic is empty".into());
        }
        let duration = |given: &Option<Setting<Duration>>| {
            given.as_ref().map(|wait| wait.resolve_duration(setup)).transpose()
        };
        let options = SendOptions {
            persistent: self.persistent.resolve(setup)?,
            delivery_delay: duration(&self.delivery_delay)?,
            time_to_live: duration(&self.time_to_live)?,
        };
        if options
            .time_to_live
            .is_some_and(|life| life <= options.delivery_delay.unwrap_or_default())
        {
            return Err("every message would expire before it is delivered; `time_to_live` must be longer than zero and than `delivery_delay`".into());
        }
        Ok((name, options))
    }

    async fn prepare_send(
        &self,
        publisher: &Publisher,
        exchange: &Exchange,
    ) -> Result<(Arc<Shared>, Arc<Link>, Box<Outbound>), BoxError> {
        let Publisher { senders, name, planned, headers, .. } = publisher;
        exchange.input.body.load().await?;
        let destination =
            Destination { kind: self.kind, name: name.render(exchange, append_word)? };
        let failed = |failure| self.error_of(failure, publisher);
        let shared = senders.connection().await.map_err(failed)?;
        let message =
            Box::new(encode(exchange, &destination, &planned.options, headers, &shared.offer)?);
        let link = senders.checked_link(&shared, &destination, planned).await.map_err(failed)?;
        Ok((shared, link, message))
    }

    fn error_of(&self, failure: SendFailure, publisher: &Publisher) -> BoxError {
        failure.into_error(&self.address(), publisher.planned.fixed.is_some())
    }
}
