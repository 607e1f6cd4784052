//! `outbox:` endpoints.

mod agenda;
mod backlog;
mod finder;
mod in_order;
mod pace;
mod problems;
mod relay;
mod rows;
mod search;
mod taken;
mod writer;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use relay::{Relay, RelayOptions};
use writer::Writer;

use super::PostgresStore;
use super::database::Database;
use crate::backend::{
    Overlap, RedeliveryDelay, Resolved, SendTurn, SentHeaders, resolve_name, resolve_prefetch,
    uri_options,
};
use crate::endpoint::Template;
use crate::{AckMode, BoxError, Exchange, Intake, Message, Setting, Setup, Sink, Source};

/// `outbox:name`: a queue in a `PostgreSQL` table. Inside a `transactional` block, a send is part of
/// its transaction. Each method is the URI option of its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let pay = route! {
///     from("direct:pay").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
///         .to("outbox:paid?key=${header.account}")
///     }
/// };
/// let relay = route! { from("outbox:paid").dead_letter("outbox:dead").to("log:paid") };
/// ```
#[derive(Clone, Debug)]
pub struct Outbox {
    name: Setting<String>,
    connection: Setting<String>,
    key: Option<Template>,
    headers: Option<Setting<String>>,
    prefetch: Option<Setting<usize>>,
    poll: Setting<Duration>,
    lease: Setting<Duration>,
    redelivery_delay: Setting<Duration>,
    writer: Resolved<(Writer, Option<SentHeaders>)>,
    relay: Resolved<Relay>,
}

#[derive(Clone)]
struct Table {
    database: Arc<Database>,
    name: String,
}

impl Outbox {
    /// The endpoint `outbox:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self {
            name: name.into(),
            connection: "postgres".into(),
            key: None,
            headers: None,
            prefetch: None,
            poll: Duration::from_millis(100).into(),
            lease: Duration::from_secs(30).into(),
            redelivery_delay: Duration::from_secs(1).into(),
            writer: Resolved::pending(),
            relay: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which a [`PostgresStore`] is registered. The default is `"postgres"`.
        connection: String;
        /// Source: the most messages that are taken and not settled. The default is 100.
        prefetch: usize;
        /// Source: the wait when there is nothing to take. The default is 100 ms.
        poll: Duration;
        /// Source: how long the messages of a dead relay stay taken. The default is 30 seconds, and
        /// less than a second counts as one.
        lease: Duration;
        /// Source: how long a failed message, and those behind it on its key, wait. The default is a second.
        /// The wait grows through an outage, and obeys `Retry-After`.
        redelivery_delay: Duration;
        /// Sink: the headers to send, with commas between; a `*` may end a name. The default is all
        /// that are not secret.
        headers: String;
    }

    /// Sink: messages with equal keys are relayed one at a time, in order. By default there is no order.
    #[must_use]
    pub fn key(self, key: impl Into<Template>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    fn table(&self, setup: &Setup) -> Result<Table, BoxError> {
        let name = resolve_name(&self.name, setup)?;
        if name.len() > 128 || name.contains(char::is_control) {
            return Err(
                "the name of an outbox is at most 128 bytes, with no control characters".into()
            );
        }
        let store = setup.connection::<PostgresStore>(&self.connection.resolve_text(setup)?)?;
        Ok(Table { database: Arc::clone(&store.database), name })
    }
}

#[diagnostic::do_not_recommend]
impl Sink for Outbox {
    const OVERLAP: Overlap = Overlap::Gapless;

    fn uri(&self) -> String {
        format!("outbox:{}", self.name)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (table, key) =
            (self.table(setup)?, self.key.as_ref().map(|key| key.resolve(setup)).transpose()?);
        setup.write_to(table.database.id, "its `connection` is not the `PostgresStore` of the block's repository, or a clone of it");
        let listed = self.headers.as_ref().map(|list| SentHeaders::resolve(Some(list), setup));
        self.writer.set(Some((Writer::new(table, key), listed.transpose()?)));
        Ok(())
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let (writer, listed) = self.writer.get()?;
        let message = with_listed_headers(&exchange.input, listed.as_ref());
        Ok(Box::pin(writer.insert(&message, exchange)).await?)
    }

    async fn send_in_order(&self, exchange: &Exchange, turn: SendTurn<'_>) -> bool {
        let Ok((writer, listed)) = self.writer.get() else { return false };
        let message = with_listed_headers(&exchange.input, listed.as_ref());
        writer.insert_in_order(&message, exchange, turn).await
    }
}

fn with_listed_headers<'a>(message: &'a Message, listed: Option<&SentHeaders>) -> Cow<'a, Message> {
    listed.map_or(Cow::Borrowed(message), |listed| {
        Cow::Owned(Message::from_parts(message.body.clone(), listed.of(message).into_owned()))
    })
}

#[diagnostic::do_not_recommend]
impl Source for Outbox {
    fn uri(&self) -> String {
        Sink::uri(self)
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (prefetch, poll, lease) = (
            resolve_prefetch(self.prefetch.as_ref(), 100, setup)?,
            self.poll.resolve_duration(setup)?,
            self.lease.resolve_duration(setup)?,
        );
        if !(1..=50_000).contains(&prefetch) || poll.min(lease) < Duration::from_millis(1) {
            return Err(
                "`prefetch` must be from 1 to 50000, and `poll` and `lease` at least 1ms".into()
            );
        }
        setup.declare_prefetch(prefetch);
        let redelivery_delay = RedeliveryDelay(self.redelivery_delay.resolve_duration(setup)?);
        let options = RelayOptions { prefetch, poll, lease, redelivery_delay };
        self.relay.set(Some(Relay::new(self.table(setup)?, options, setup.monitor())));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        match Box::pin(self.relay.get()?.run(&intake)).await {}
    }
}
