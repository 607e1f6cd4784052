//! Queues and topics on RabbitMQ 4, which knows only queues and exchanges.
//!
//! A topic is a routing key of the exchange `amq.topic`, and each subscription is a queue that is
//! bound to it. Given a bare name, the broker would make a transient queue of it, whatever its kind.

use super::connection::Connected;
use super::destination::{Destination, Kind};
use super::management::{Management, Queue, escaped, queue_at, queue_path};
use super::node::Node;
use crate::backend::broker::SendFailure;
use crate::backend::log;
use crate::{LeaseOwner, LogLevel};

const TOPICS: &str = "amq.topic";
/// The most bytes in a queue's name or a routing key.
const MAX_NAME: usize = 255;

/// What a destination's name stands for.
enum Meaning {
    Queue {
        name: String,
        is_made_if_missing: bool,
    },
    Topic(String),
    /// One of the broker's own addresses, of an exchange.
    Exchange,
}

impl Meaning {
    fn of(Destination { kind, name }: &Destination) -> Self {
        // In the broker's older addresses only a slash is escaped.
        let unescaped = |name: &str| name.replace("%2F", "/");
        if let Some(name) = queue_at(name) {
            Self::Queue { name, is_made_if_missing: false }
        } else if let Some(name) = name.strip_prefix("/amq/queue/") {
            Self::Queue { name: unescaped(name), is_made_if_missing: false }
        } else if let Some(name) = name.strip_prefix("/queue/") {
            Self::Queue { name: unescaped(name), is_made_if_missing: true }
        } else if name.starts_with('/') {
            Self::Exchange
        } else if *kind == Kind::Topic {
            Self::Topic(unescaped(name))
        } else {
            Self::Queue { name: unescaped(name), is_made_if_missing: true }
        }
    }
}

pub(super) async fn target(
    broker: &mut Connected,
    destination: &Destination,
) -> Result<Node, SendFailure> {
    match Meaning::of(destination) {
        Meaning::Queue { name, is_made_if_missing } => {
            let queue = provide(broker, &name, is_made_if_missing).await?;
            Ok(node(name, queue.as_ref()))
        }
        Meaning::Topic(topic) => {
            warn_of_namesake(broker, &topic).await?;
            let address = format!("/exchanges/{TOPICS}/{}", escaped(&topic));
            Ok(Node { releases_unwanted: true, ..Node::at(address) })
        }
        Meaning::Exchange => Ok(Node::at(destination.name.clone())),
    }
}

pub(super) async fn source(
    broker: &mut Connected,
    destination: &Destination,
    durable: Option<&str>,
) -> Result<Node, SendFailure> {
    match Meaning::of(destination) {
        Meaning::Queue { name, is_made_if_missing } => {
            let queue = provide(broker, &name, is_made_if_missing).await?;
            if queue.as_ref().is_some_and(|queue| queue.is("stream")) {
                return Err(refusal(format!(
                    "`{name}` is a stream, which gives a source neither what was sent while it was away nor what has failed"
                )));
            }
            Ok(node(name, queue.as_ref()))
        }
        Meaning::Topic(topic) => subscribe(broker, &topic, durable).await,
        Meaning::Exchange if durable.is_some() => Err(refusal(
            "`durable` needs the name of a topic, and not the address of an exchange".into(),
        )),
        Meaning::Exchange => Ok(Node {
            delivery_limit: None,
            dropping: Some("the broker makes a new queue for each reader of an exchange".into()),
            ..Node::at(destination.name.clone())
        }),
    }
}

async fn subscribe(
    broker: &mut Connected,
    topic: &str,
    durable: Option<&str>,
) -> Result<Node, SendFailure> {
    warn_of_namesake(broker, topic).await?;
    // The topic is part of the name because the broker will not list a queue's bindings, so one
    // to an earlier topic could not be removed. A `durable` name holds no `|`.
    let name = match durable {
        Some(durable) => format!("jms.durable.{durable}|{topic}"),
        None => format!("jms.subscription.{}", LeaseOwner::unique()),
    };
    let lasting = match durable {
        Some(_) => Some(provide(broker, &name, true).await?),
        None => None,
    };
    let mut management = Management::open(broker).await?;
    let node = if let Some(queue) = lasting {
        node(name.clone(), queue.as_ref())
    } else {
        let queue = management.declare_exclusive(&name).await?;
        Node { dropping: None, ..node(name.clone(), Some(&queue)) }
    };
    management.bind(TOPICS, topic, &name).await?;
    management.close().await;
    Ok(node)
}

/// Describes a queue, after making it if need be. The result is `None` if the queue is missing or
/// the broker will not describe it; attaching to it then shows which.
async fn provide(
    broker: &mut Connected,
    name: &str,
    is_made_if_missing: bool,
) -> Result<Option<Queue>, SendFailure> {
    if name.len() > MAX_NAME {
        return Err(refusal(format!("RabbitMQ takes a name of up to {MAX_NAME} bytes: `{name}`")));
    }
    let mut management = Management::open(broker).await?;
    let provided = match management.find(name).await {
        Ok(None) if is_made_if_missing => match management.declare_lasting(name).await {
            Err(SendFailure::Destination(cause)) => {
                Err(refusal(format!("there is no queue `{name}`, and it cannot be made: {cause}")))
            }
            declared => declared.map(Some),
        },
        Err(SendFailure::Destination(_)) => Ok(None),
        found => found,
    };
    management.close().await;
    provided
}

/// A client that sends a topic's bare name leaves its messages in a queue of that name.
async fn warn_of_namesake(broker: &mut Connected, topic: &str) -> Result<(), SendFailure> {
    if let Some(queue) = provide(broker, topic, false).await? {
        let depth = queue.depth().unwrap_or_default();
        log(
            LogLevel::Warn,
            None,
            format_args!(
                "the broker has a queue `{topic}` with {depth} messages, which is no part of the topic of that name; \
                 if it has served as the topic, read it with `jms:queue:{topic}` and then delete it"
            ),
        );
    }
    Ok(())
}

fn node(name: String, queue: Option<&Queue>) -> Node {
    let undescribed = Node::at(queue_path(&name));
    let Some(queue) = queue else { return undescribed };
    Node {
        takes_releases: queue.is("classic"),
        delivery_limit: queue.may_drop_after_deliveries().then(|| {
            format!("the quorum queue `{name}` was not declared with `x-delivery-limit` -1 or a dead-letter exchange")
        }),
        dropping: queue.drops_unread().map(|how| format!("the queue `{name}` {how}")),
        described_queue: Some(name),
        ..undescribed
    }
}

fn refusal(reason: String) -> SendFailure {
    SendFailure::Destination(reason.into())
}
