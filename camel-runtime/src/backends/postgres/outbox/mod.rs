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
mod stubbed;
mod taken;
mod writer;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use relay::{Relay, RelayOptions};
use stubbed::StubbedWriter;
use writer::Writer;

use super::PostgresStore;
use super::database::Database;
use crate::backend::{
    Overlap, RedeliveryDelay, Resolved, SendTurn, SentHeaders, resolve_name, resolve_prefetch,
    uri_options,
};
use crate::endpoint::Template;
use crate::{
    AckMode, BoxError, Exchange, Intake, Message, MockEndpoint, Setting, Setup, Sink, Source,
};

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
    stubbed: Resolved<(StubbedWriter, Option<SentHeaders>)>,
    relay: Resolved<Relay>,
}

const OTHER_STORE: &str =
    "its `connection` is not the `PostgresStore` of the block's repository, or a clone of it";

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
            stubbed: Resolved::pending(),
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

    fn checked_name(&self, setup: &Setup) -> Result<String, BoxError> {
        let name = resolve_name(&self.name, setup)?;
        if name.len() > 128 || name.contains(char::is_control) {
            return Err(
                "the name of an outbox is at most 128 bytes, with no control characters".into()
            );
        }
        Ok(name)
    }

    fn table(&self, setup: &Setup) -> Result<Table, BoxError> {
        let name = self.checked_name(setup)?;
        let connection = self.connection.resolve_text(setup)?;
        if setup.database_stub(&connection).is_some() {
            let uri = Sink::uri(self);
            return Err(format!(
                "the database `{connection}` is a stub, so this outbox must be one too; call `context.stub(\"{uri}\")`"
            )
            .into());
        }
        let store = setup.connection::<PostgresStore>(&connection)?;
        Ok(Table { database: Arc::clone(&store.database), name })
    }

    fn listed_headers(&self, setup: &Setup) -> Result<Option<SentHeaders>, BoxError> {
        self.headers.as_ref().map(|list| SentHeaders::resolve(Some(list), setup)).transpose()
    }

    fn relay_options(&self, setup: &mut Setup) -> Result<RelayOptions, BoxError> {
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
        Ok(RelayOptions { prefetch, poll, lease, redelivery_delay })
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
        setup.write_to(table.database.id, OTHER_STORE);
        self.writer.set(Some((Writer::new(table, key), self.listed_headers(setup)?)));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        if let Some(database) = setup.database_stub(&self.connection.resolve_text(setup)?) {
            setup.write_to(database.id(), OTHER_STORE);
        }
        let name = self.checked_name(setup)?;
        let key = self.key.as_ref().map(|key| key.resolve(setup)).transpose()?;
        self.stubbed.set(Some((StubbedWriter { name, key }, self.listed_headers(setup)?)));
        Ok(())
    }

    async fn send_to_stub(
        &self,
        exchange: &mut Exchange,
        stub: &MockEndpoint,
    ) -> Result<(), BoxError> {
        let (writer, listed) = self.stubbed.get()?;
        let stored = with_listed_headers(&exchange.input, listed.as_ref()).into_owned();
        writer.insert(stored, exchange, stub).await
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
        let options = self.relay_options(setup)?;
        self.relay.set(Some(Relay::new(self.table(setup)?, options, setup.monitor())));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name = self.checked_name(setup)?;
        let options = self.relay_options(setup)?;
        setup.read_stub(stubbed::reading(name, &options));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        match Box::pin(self.relay.get()?.run(&intake)).await {}
    }
}
