use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;

use crate::engine::task::BoxFuture;
use crate::{BoxError, CamelError, Message};

/// A source's handle on one delivered message. The runtime acknowledges or hands back, once,
/// after the exchange's payloads and keys have settled.
///
/// If the process or its runtime ends first, neither is called. So a source must treat a dropped
/// handle as handed back.
#[async_trait]
pub trait Acknowledgement: Send + 'static {
    /// The message is finished with, and must not come again.
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError>;

    /// The message was not processed, and should come again. Any delay before that is the source's
    /// to make: the runtime makes none.
    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError>;

    /// Called when the steps are over but the exchange must wait for a batch or a commit. A source
    /// that keeps an order must now deliver its next message, because the wait may depend on that
    /// message.
    fn set_aside(&mut self) {}

    /// Whether the source has taken the message back, as when a partition moves to another consumer.
    /// The runtime asks once the message has a thread, and under `ordered_by` before each attempt.
    /// It hands back a withdrawn message without running it.
    fn is_withdrawn(&self) -> bool {
        false
    }

    /// For a source that keeps a partition in order through failures, and delivers several of its
    /// messages into a `window`.
    #[doc(hidden)]
    fn order(&self) -> Option<crate::engine::window::PartitionOrder> {
        None
    }

    /// For a source that commits what its message sends: an empty buffer for that. The runtime asks
    /// before each run of the route, and the last buffer is that of the run which is acknowledged.
    #[doc(hidden)]
    fn hold_sends(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    /// For a source that answers requests: where the reply to this message goes, if it has an address.
    #[doc(hidden)]
    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        None
    }

    /// For a source whose acknowledgements take effect later: a future that says whether this one
    /// did. The runtime calls this before `acknowledge`, if it has payloads to delete afterwards.
    fn commit(&mut self) -> Option<Pin<Box<dyn Future<Output = bool> + Send>>> {
        None
    }
}

/// The way back to the sender of one request.
pub trait ReplyTo: Send + Sync + 'static {
    /// Succeeds once the reply is safe, or nobody is left to read it. Its body is neither a value nor
    /// a stream that has yet to be loaded.
    fn send(&self, reply: Message) -> BoxFuture<'_, Result<(), CamelError>>;
}

/// When the message of a queue or topic is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AckMode {
    /// When its exchange has succeeded. Otherwise it is handed back.
    Manual,
    /// When its route accepts it, so a failure or a crash loses it.
    Auto,
}

impl std::str::FromStr for AckMode {
    type Err = CamelError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "manual" => Ok(Self::Manual),
            "auto" => Ok(Self::Auto),
            _ => Err(CamelError::configuration("expected manual or auto")),
        }
    }
}

/// Why a message is handed back.
#[derive(Clone, Debug)]
pub struct HandBack(pub(crate) CamelError);

impl HandBack {
    /// What failed the exchange.
    #[must_use]
    pub fn error(&self) -> &CamelError {
        &self.0
    }

    /// False if the message is not at fault: an outage, a shutdown, or a key that another
    /// exchange still holds. Brokers drop a message after some attempts, so these must count as none.
    #[must_use]
    pub fn counts_as_attempt(&self) -> bool {
        !self.0.is_outage()
    }
}
