//! `kafka:` endpoints.

mod assignment;
mod connection;
mod error_log;
mod events;
mod exactly_once;
mod in_order;
mod member;
mod offsets;
mod producers;
mod records;
mod session;
mod settings;
mod shared;
mod sink;
mod source;
mod status;
mod survey;
mod topics;

pub use connection::KafkaConnection;

use std::sync::Arc;
use std::time::Duration;

use crate::backend::broker::SourceOptions;
use crate::backend::{Resolved, uri_options, uri_words};
use crate::endpoint::Template;
use crate::{AckMode, CamelError, Setting, Setup};

/// `kafka:TOPIC`. Each method is the URI option of its name. A source may list several topics with
/// commas between, and a `*` in a name stands for any text.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let context = CamelContext::new();
/// context.register_connection("kafka", KafkaConnection::new("kafka://localhost:9092")?)?;
/// context.add_route(route! {
///     from("kafka:orders?group=billing")
///         .threads(10)
///         .dead_letter("kafka:orders.dead")
///         .to("kafka:invoices?key=${header.CamelKafkaKey}")
/// })?;
/// # Ok::<(), CamelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kafka {
    topic: Template,
    connection: Setting<String>,
    source_options: SourceOptions,
    group: Option<Setting<String>>,
    start_at: Setting<StartAt>,
    exactly_once: Setting<bool>,
    key: Option<Template>,
    headers: Option<Setting<String>>,
    reader: Resolved<Arc<source::Reader>>,
    publisher: Resolved<sink::Publisher>,
    stubbed: Resolved<sink::RecordTemplate>,
}

uri_words! {
    /// Where a group starts in a topic in which it has no offset.
    StartAt {
        /// At the oldest record.
        Earliest,
        /// After the newest.
        Latest,
    }
}

impl Kafka {
    /// The endpoint `kafka:topic`.
    pub fn new(topic: impl Into<Template>) -> Self {
        Self {
            topic: topic.into(),
            connection: "kafka".into(),
            source_options: SourceOptions::new(500),
            group: None,
            start_at: StartAt::Earliest.into(),
            exactly_once: false.into(),
            key: None,
            headers: None,
            reader: Resolved::pending(),
            publisher: Resolved::pending(),
            stubbed: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which a [`KafkaConnection`] is registered. The default is `"kafka"`.
        connection: String;
        /// Source: the consumer group. It is required.
        group: String;
        /// Source: where a new group starts. The default is `Earliest`.
        start_at: StartAt;
        /// Source: whether what the route sends to Kafka commits in one transaction with the offsets.
        /// The default is false.
        exactly_once: bool;
        /// Source: when a record counts as done. The default is `Manual`.
        ack in source_options: AckMode;
        /// Source: the most records of a partition that are received and not settled. The default
        /// is 500.
        prefetch in source_options: usize;
        /// Source: how long a failed record, and those behind it, wait. The default is a second.
        redelivery_delay in source_options: Duration;
        /// Sink: the headers to send, with commas between; a `*` may end a name. The default is all
        /// that are not secret.
        headers: String;
    }

    /// Sink: the record's key. By default it has none.
    #[must_use]
    pub fn key(self, key: impl Into<Template>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    fn address(&self) -> String {
        format!("kafka:{}", self.topic)
    }

    fn resolve_connection(&self, setup: &Setup) -> Result<Arc<KafkaConnection>, CamelError> {
        setup.connection(&self.connection.resolve_text(setup)?)
    }
}
