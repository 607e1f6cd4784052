//! What brokers share: source options, prefetch, settling, delayed hand-backs, stopping, errors
//! of sending, and request and reply.
//!
//! A broker with queues implements [`Subscription`], and one with a log uses an [`OffsetTracker`].
//! None reconnects its own source: the context restarts any source that fails, with backoff.

mod admission;
mod consumer;
mod handle;
mod link;
mod offsets;
mod presence;
mod replies;
mod responder;
mod returned;
mod sending;
mod source_options;

pub use admission::{AddressRules, Admission};
pub use consumer::Consumer;
pub use offsets::{Fetched, OffsetTracker, PartitionId, Record, RecordId};
pub use presence::Presence;
pub use replies::{OpenReplyQueue, Replies, ReplyQueue};
pub use responder::{Replied, Responder, SendReply};
pub use sending::{SendFailure, SinkConnection, append_word, open_at_start};
pub use source_options::{ResolvedOptions, SourceOptions};

use std::sync::Arc;

use crate::backend::BoxFuture;
use crate::{Acknowledgement, BoxError, Intake, Message};

/// How to subscribe to one queue.
pub trait Subscribe: Send + Sync + 'static {
    /// The live link.
    type Subscription: Subscription;

    /// Connects and subscribes, in bounded time. Nothing is delivered until
    /// [`Subscription::allow`].
    fn subscribe(&self) -> impl Future<Output = Result<Self::Subscription, BoxError>> + Send;

    /// What answers the queue's requests, if the broker has reply addresses.
    fn responder(&self) -> Option<&Arc<Responder>> {
        None
    }
}

/// One live link to a queue. After any error it is closed, and the broker takes back whatever is
/// unsettled.
pub trait Subscription: Send + 'static {
    /// What the broker knows a delivery by.
    type Tag: Send + 'static;

    /// Whether the broker counts an attempt even for a released message. If so, a message that
    /// failed through no fault of its own is kept in this process, and offered to the route again.
    fn counts_releases(&self) -> bool {
        false
    }

    /// Whether, at a stop, unsettled messages are left for [`close`](Self::close) to give back, and
    /// not settled one by one.
    fn hands_back_by_closing(&self) -> bool {
        false
    }

    /// Sets the credit: how many more messages the broker may send. After a credit of zero,
    /// messages that were allowed earlier may still arrive.
    fn allow(&mut self, count: u32) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Waits for the next message. Cancelling the future must not lose one.
    fn receive(&mut self) -> impl Future<Output = Result<(Self::Tag, Content), BoxError>> + Send;

    /// Asks the broker, every few seconds and in bounded time, how many messages it has yet to
    /// deliver. `None` means that it will not say. An error makes the source unready until the next
    /// answer.
    fn probe(&mut self) -> BoxFuture<'static, Result<Option<u64>, BoxError>> {
        Box::pin(std::future::ready(Ok(None)))
    }

    /// Tells the broker what has become of a message.
    fn settle(
        &mut self,
        tag: Self::Tag,
        disposition: Disposition,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Acknowledges several messages. Override it if the broker can do that faster than one by one.
    fn accept_all(
        &mut self,
        tags: Vec<Self::Tag>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async {
            for tag in tags {
                self.settle(tag, Disposition::Accept).await?;
            }
            Ok(())
        }
    }

    /// Closes the link, in bounded time. It returns once the broker has received every settlement.
    fn close(self) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// What a broker has delivered.
#[derive(Clone)]
pub enum Content {
    /// A message that has been decoded.
    Message(Message),
    /// A message that cannot be decoded: its raw bytes as the body, and what is wrong with them.
    Unreadable(Message, String),
}

impl Content {
    /// Delivers the message to the route. An error is ignored, since the route has then handed the
    /// message back through `handle`.
    pub async fn offer(self, intake: &Intake, handle: impl Acknowledgement) {
        _ = match self {
            Self::Message(message) => intake.deliver(message, handle).await,
            Self::Unreadable(bytes, problem) => {
                intake.deliver_unreadable(bytes, problem, handle).await
            }
        };
    }
}

/// What has become of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// The message is finished with.
    Accept,
    /// The message is to be delivered again, with an attempt counted.
    Failed,
    /// The message is to be delivered again, with no attempt counted.
    Release,
}
