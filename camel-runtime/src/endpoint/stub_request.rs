//! Requests that come through a stubbed source: from a test, or from a `request` on the same queue.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::engine::task::BoxFuture;
use crate::exchange::ReplyTo;
use crate::{Acknowledgement, BoxError, CamelError, HandBack, Message, Stub};

impl Stub {
    /// Delivers a request, as `jms:` and `rabbitmq:` do, to the first route that reads from the
    /// endpoint, and waits until it has settled. The result is the reply that the route has sent, if
    /// any. The message needs no reply address.
    ///
    /// # Errors
    /// The error with which the request was handed back, or as [`send`](Self::send).
    pub async fn ask(&self, message: Message) -> Result<Option<Message>, CamelError> {
        let (requester, mut heard) = unbounded_channel();
        self.deliver(&self.first_reader()?, message, Requester(requester)).await?;
        let mut reply = None;
        // Under `ack=auto` the reply follows the acknowledgement, so this waits for the channel to close.
        while let Some(news) = heard.recv().await {
            reply = Some(news?);
        }
        Ok(reply)
    }
}

/// What a requester hears: a reply, or the error with which its request was handed back.
pub(crate) type Replies = UnboundedReceiver<Result<Message, CamelError>>;

/// The `request` steps that wait for a reply through one `StubQueue`, by their reply addresses.
#[derive(Default)]
pub(super) struct Requesters(HashMap<String, Requester>);

impl Requesters {
    pub(super) fn add(&mut self, address: &str) -> Replies {
        self.0.retain(|_, requester| !requester.0.is_closed());
        let (requester, replies) = unbounded_channel();
        self.0.insert(address.to_owned(), Requester(requester));
        replies
    }

    /// The queue does not know which header holds a reply address, but no other could have this value.
    pub(super) fn of(&self, request: &Message) -> Option<Arc<dyn ReplyTo>> {
        request.headers.iter().find_map(|(_, value)| self.0.get(value.as_str()?))?.reply_to()
    }
}

/// It passes on each reply, and the error of a hand-back. A send fails only if the test has stopped
/// waiting, which is not an error.
#[derive(Clone)]
struct Requester(UnboundedSender<Result<Message, CamelError>>);

#[async_trait]
impl Acknowledgement for Requester {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        Ok(())
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        _ = self.0.send(Err(reason.0));
        Ok(())
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        Some(Arc::new(self.clone()))
    }
}

impl ReplyTo for Requester {
    fn send(&self, reply: Message) -> BoxFuture<'_, Result<(), CamelError>> {
        _ = self.0.send(Ok(reply));
        Box::pin(std::future::ready(Ok(())))
    }
}
