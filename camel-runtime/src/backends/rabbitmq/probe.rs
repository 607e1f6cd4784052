//! What a source asks the broker about its queue, with no more than the right to read it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lapin::options::{BasicConsumeOptions, BasicQosOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Connection};
use parking_lot::Mutex;

use super::notices::Notices;
use super::refusal::{NOT_FOUND, PRECONDITION_FAILED, can_be_quoted, refusal};
use super::topology::unless_forbidden;
use crate::BoxError;
use crate::backend::broker::Presence;

const STREAM_OFFSET: &str = "x-stream-offset";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Also a queue whose type cannot be told, so that it raises the hazard.
    Quorum,
    Stream,
    Other,
}

/// AMQP 0-9-1 cannot ask for a queue's type. But only a stream accepts a consumer with an offset,
/// and the refusal names the type. The broker checks the right to read first, so this checks that too.
pub(super) async fn kind_of(
    connection: &Connection,
    notices: &Notices,
    queue: &ShortString,
) -> lapin::Result<Kind> {
    // Other brokers, and earlier versions, accept an offset on any queue.
    if !notices.is_rabbitmq_from(3, 10) || !can_be_quoted(queue.as_str()) {
        return Ok(Kind::Quorum);
    }
    let channel = connection.create_channel().await?;
    channel.basic_qos(1, BasicQosOptions::default()).await?;
    let mut arguments = FieldTable::default();
    arguments.insert(STREAM_OFFSET.into(), AMQPValue::LongString("next".into()));
    let options = BasicConsumeOptions::default();
    let Err(error) = channel.basic_consume(queue.clone(), "".into(), options, arguments).await
    else {
        return Ok(Kind::Stream);
    };
    match refusal(&error, PRECONDITION_FAILED) {
        // The type comes last, and is cut off if the queue's name is long.
        Some(text) if text.ends_with("rabbit_classic_queue") => Ok(Kind::Other),
        Some(_) => Ok(Kind::Quorum),
        None => Err(error),
    }
}

/// Looks at a queue, on a channel of its own since a refusal closes the channel.
pub(super) struct Probe {
    connection: Arc<Connection>,
    queue: ShortString,
    idle_channel: Mutex<Option<Channel>>,
    /// Once refused it does not ask again, since the broker logs each refusal.
    is_forbidden: AtomicBool,
    presence: Presence,
}

impl Probe {
    pub(super) fn new(connection: Arc<Connection>, queue: ShortString) -> Self {
        Self {
            connection,
            queue,
            idle_channel: Mutex::default(),
            is_forbidden: false.into(),
            presence: Presence::default(),
        }
    }

    /// `None` if the user may not look.
    async fn look(&self) -> lapin::Result<Option<lapin::Queue>> {
        if self.is_forbidden.load(Relaxed) {
            return Ok(None);
        }
        let idle = self.idle_channel.lock().take();
        let channel = match idle {
            Some(channel) => channel,
            None => self.connection.create_channel().await?,
        };
        let options = QueueDeclareOptions { passive: true, ..QueueDeclareOptions::default() };
        let looked =
            channel.queue_declare(self.queue.clone(), options, FieldTable::default()).await;
        let queue = unless_forbidden(looked)?;
        match queue {
            Some(_) => *self.idle_channel.lock() = Some(channel),
            None => self.is_forbidden.store(true, Relaxed),
        }
        Ok(queue)
    }

    /// How many messages the broker has yet to deliver.
    pub(super) async fn depth(&self, is_consuming: bool) -> Result<Option<u64>, BoxError> {
        let Some(queue) = self.look().await? else { return Ok(None) };
        let has_answered = !is_consuming || queue.consumer_count() > 0;
        self.presence.note(has_answered)?;
        Ok(has_answered.then(|| queue.message_count().into()))
    }

    /// The broker gives no reason when it cancels a consumer.
    pub(super) async fn why_cancelled(&self) -> &'static str {
        match self.look().await {
            Err(error) if refusal(&error, NOT_FOUND).is_some() => {
                "the queue has been deleted, or its node is down"
            }
            Ok(Some(_)) => {
                "the queue exists, so a message has probably been unsettled for longer than the broker's `consumer_timeout`"
            }
            _ => "the queue has gone, or a message has outlasted the broker's `consumer_timeout`",
        }
    }
}
