//! What brokers share: options, prefetch, settling, delayed hand-backs, stopping and refusals.
//!
//! A broker with queues supplies a [`Subscription`]. Reconnecting, with backoff, is what the context
//! does for any source that fails.

mod consumer;
mod handle;
mod reading;
mod sending;

pub(crate) use consumer::Consumer;
pub(crate) use reading::{Pace, SourceOptions};
pub(crate) use sending::{Outlet, Refusal, append_word, open_at_start};

use crate::{Acknowledgement, BoxError, Intake, Message};

pub(crate) trait Subscribe: Send + Sync + 'static {
    type Subscription: Subscription;

    /// Nothing is delivered until [`Subscription::allow`]. It must end in bounded time.
    fn subscribe(&self) -> impl Future<Output = Result<Self::Subscription, BoxError>> + Send;
}

/// One live link to a queue. After any error it is closed, and the broker takes back whatever is
/// unsettled.
pub(crate) trait Subscription: Send + 'static {
    type Tag: Send + 'static;

    /// Whether the broker counts an attempt for whatever it gets back. If so, a message that is not
    /// at fault stays here, and is offered again.
    const COUNTS_RELEASES: bool = false;

    /// Lets the broker send this many more messages, in place of any earlier allowance. With zero,
    /// what was allowed may still come.
    fn allow(&mut self, count: u32) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// It must be safe to cancel.
    fn receive(&mut self) -> impl Future<Output = Result<(Self::Tag, Content), BoxError>> + Send;

    fn settle(
        &mut self,
        tag: Self::Tag,
        verdict: Verdict,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// For a broker that takes several acknowledgements faster than one by one.
    fn accept_all(
        &mut self,
        tags: Vec<Self::Tag>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async {
            for tag in tags {
                self.settle(tag, Verdict::Accept).await?;
            }
            Ok(())
        }
    }

    /// Returns once the broker has what was settled. It must end in bounded time.
    fn close(self) -> impl Future<Output = Result<(), BoxError>> + Send;
}

#[derive(Clone)]
pub(crate) enum Content {
    Message(Message),
    /// With its bytes as the body, and what is wrong with them.
    Unreadable(Message, String),
}

impl Content {
    /// A message that the route refuses has been handed back.
    pub(crate) async fn offer(self, intake: &Intake, handle: impl Acknowledgement) {
        _ = match self {
            Self::Message(message) => intake.deliver(message, handle).await,
            Self::Unreadable(bytes, problem) => {
                intake.deliver_unreadable(bytes, problem, handle).await
            }
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accept,
    /// To be delivered again, with an attempt counted.
    Failed,
    /// To be delivered again, with none counted.
    Release,
}
