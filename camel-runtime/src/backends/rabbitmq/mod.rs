//! `rabbitmq:` endpoints, over AMQP 0-9-1.

mod arguments;
mod channels;
mod connection;
mod fields;
mod in_order;
mod messages;
mod notices;
mod probe;
mod refusal;
mod repair;
mod sink;
mod source;
mod topology;
mod url;
mod wire;

pub use connection::RabbitmqConnection;

use std::sync::Arc;
use std::time::Duration;

use crate::backend::broker::{Consumer, SourceOptions};
use crate::backend::{Resolved, uri_options, uri_words};
use crate::endpoint::Template;
use crate::{AckMode, CamelError, Setting, Setup};

/// `rabbitmq:queue:NAME` and, as a sink, `rabbitmq:exchange:NAME`. Each method is the URI option of
/// its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let context = CamelContext::new();
/// context.register_connection("rabbitmq", RabbitmqConnection::new("amqp://localhost")?)?;
/// context.add_route(route! {
///     from("rabbitmq:queue:orders?declare=quorum")
///         .dead_letter("rabbitmq:queue:dead?declare=quorum")
///         .to("rabbitmq:exchange:events?routing_key=orders.${header.region}")
/// })?;
/// # Ok::<(), CamelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rabbitmq {
    is_queue: bool,
    name: Template,
    connection: Setting<String>,
    source_options: SourceOptions,
    declare: Option<Setting<QueueType>>,
    arguments: Vec<(String, Setting<String>)>,
    bind: Option<Setting<String>>,
    binding_keys: Option<Setting<String>>,
    exchange_type: Option<Setting<ExchangeType>>,
    routing_key: Option<Template>,
    persistent: Setting<bool>,
    headers: Option<Setting<String>>,
    consumer: Resolved<Arc<Consumer<source::Config>>>,
    publisher: Resolved<sink::Publisher>,
    stubbed: Resolved<sink::PublicationTemplate>,
}

uri_words! {
    /// The kind of durable queue to declare.
    QueueType {
        /// On one node.
        Classic,
        /// Replicated.
        Quorum,
    }
}

uri_words! {
    /// The kind of durable exchange to declare.
    ExchangeType {
        /// It routes by equal keys.
        Direct,
        /// It routes by patterns of keys.
        Topic,
        /// It routes to every queue that is bound.
        Fanout,
    }
}

impl Rabbitmq {
    /// A queue.
    pub fn queue(name: impl Into<Template>) -> Self {
        Self {
            is_queue: true,
            name: name.into(),
            connection: "rabbitmq".into(),
            source_options: SourceOptions::new(100),
            declare: None,
            arguments: Vec::new(),
            bind: None,
            binding_keys: None,
            exchange_type: None,
            routing_key: None,
            persistent: true.into(),
            headers: None,
            consumer: Resolved::pending(),
            publisher: Resolved::pending(),
            stubbed: Resolved::pending(),
        }
    }

    /// An exchange, to send to.
    pub fn exchange(name: impl Into<Template>) -> Self {
        Self { is_queue: false, ..Self::queue(name) }
    }

    uri_options! {
        /// The name under which a [`RabbitmqConnection`] is registered. The default is `"rabbitmq"`.
        connection: String;
        /// Source: when a message is acknowledged. The default is `Manual`.
        ack in source_options: AckMode;
        /// Source: the most messages that are received and not settled. The default is 100.
        prefetch in source_options: usize;
        /// Source: how long a failed message waits before it is handed back. The default is a second.
        redelivery_delay in source_options: Duration;
        /// Of a queue: declares it. By default it must exist.
        declare: QueueType;
        /// Source: an exchange to bind the queue to.
        bind: String;
        /// Source: the keys for `bind`, with commas between. The default is the empty key.
        binding_keys: String;
        /// Declares the exchange that is sent to, or that `bind` names. By default it must exist.
        exchange_type: ExchangeType;
        /// Sink: whether the broker stores the message before it confirms. The default is true.
        persistent: bool;
        /// Sink: the headers to send, with commas between; a `*` may end a name. The default is all
        /// that are not secret.
        headers: String;
    }

    /// With `declare`: an argument of the queue, such as `x-max-length`. In a URI it is
    /// `argument.NAME=..`.
    #[must_use]
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<Setting<String>>) -> Self {
        self.arguments.push((name.into(), value.into()));
        self
    }

    /// Sink, of an exchange: the routing key. The default is the empty key.
    #[must_use]
    pub fn routing_key(self, routing_key: impl Into<Template>) -> Self {
        Self { routing_key: Some(routing_key.into()), ..self }
    }

    fn address(&self) -> String {
        format!("rabbitmq:{}:{}", if self.is_queue { "queue" } else { "exchange" }, self.name)
    }

    fn resolve_connection(&self, setup: &Setup) -> Result<Arc<RabbitmqConnection>, CamelError> {
        setup.connection(&self.connection.resolve_text(setup)?)
    }
}
