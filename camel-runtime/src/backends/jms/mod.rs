//! `jms:` endpoints, over AMQP 1.0 as the JMS mapping of that protocol lays it out.

mod connection;
mod destination;
mod encoding;
mod errors;
mod identifiers;
mod in_order;
mod inbound;
mod management;
mod node;
mod offer;
mod outbound;
mod rabbitmq;
mod scheduler;
mod sender;
mod sink;
mod source;
mod subscription;
mod wire;

pub use connection::JmsConnection;

use std::sync::Arc;
use std::time::Duration;

use destination::Kind;

use crate::backend::broker::{Consumer, SourceOptions};
use crate::backend::content_headers::ContentHeaders;
use crate::backend::{Resolved, uri_options};
use crate::endpoint::Template;
use crate::{AckMode, CamelError, Setting, Setup};

const CONTENT: ContentHeaders =
    ContentHeaders { media_type: "JMSContentType", ..ContentHeaders::HTTP };

/// `jms:queue:NAME` and `jms:topic:NAME`. Each method is the URI option of its name.
///
/// ```
/// use camel_runtime::JmsConnection;
/// use camel_runtime::prelude::*;
///
/// let context = CamelContext::new();
/// context.register_connection("jms", JmsConnection::new("amqp://localhost:5672")?)?;
/// context.add_route(route! {
///     from("jms:queue:orders?prefetch=50").dead_letter("jms:queue:dead").to("jms:topic:accepted")
/// })?;
/// # Ok::<(), CamelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Jms {
    kind: Kind,
    name: Template,
    connection: Setting<String>,
    source_options: SourceOptions,
    selector: Option<Setting<String>>,
    durable: Option<Setting<String>>,
    persistent: Setting<bool>,
    delivery_delay: Option<Setting<Duration>>,
    time_to_live: Option<Setting<Duration>>,
    headers: Option<Setting<String>>,
    consumer: Resolved<Arc<Consumer<subscription::Config>>>,
    publisher: Resolved<sink::Publisher>,
    stubbed: Resolved<sink::Stubbed>,
}

impl Jms {
    /// A queue: each message goes to one of its readers.
    pub fn queue(name: impl Into<Template>) -> Self {
        Self::new(Kind::Queue, name.into())
    }

    /// A topic: each message goes to every subscription.
    pub fn topic(name: impl Into<Template>) -> Self {
        Self::new(Kind::Topic, name.into())
    }

    fn new(kind: Kind, name: Template) -> Self {
        Self {
            kind,
            name,
            connection: "jms".into(),
            source_options: SourceOptions::new(100),
            selector: None,
            durable: None,
            persistent: true.into(),
            delivery_delay: None,
            time_to_live: None,
            headers: None,
            consumer: Resolved::pending(),
            publisher: Resolved::pending(),
            stubbed: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which a [`JmsConnection`] is registered. The default is `"jms"`.
        connection: String;
        /// Source: when a message is acknowledged. The default is `Manual`.
        ack in source_options: AckMode;
        /// Source: the most messages that are received and not settled. The default is 100.
        prefetch in source_options: usize;
        /// Source: how long a failed message waits before it is handed back. The default is a second.
        redelivery_delay in source_options: Duration;
        /// Source: a JMS selector, which the broker applies.
        selector: String;
        /// Source, of a topic: names a subscription that keeps messages while nobody reads it. All
        /// who give the name share its messages, if the broker lets more than one read it.
        durable: String;
        /// Sink: whether the broker stores the message before it confirms. The default is true.
        persistent: bool;
        /// Sink: how long the broker holds the message before it delivers it.
        delivery_delay: Duration;
        /// Sink: how long until the message expires, in place of its `JMSExpiration`.
        time_to_live: Duration;
        /// Sink: the headers to send, with commas between; a `*` may end a name. The default is all
        /// that are not secret.
        headers: String;
    }

    fn address(&self) -> String {
        format!("jms:{}:{}", self.kind.word(), self.name)
    }

    fn resolve_connection(&self, setup: &Setup) -> Result<Arc<JmsConnection>, CamelError> {
        setup.connection(&self.connection.resolve_text(setup)?)
    }
}
