//! The acknowledgement of one broker message, which passes its outcome to the consumer.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::exchange::ReplyTo;
use crate::{Acknowledgement, BoxError, CamelError, HandBack};

/// What a handle asks its consumer to do. Each unsettled message makes one request, so the prefetch
/// bounds their number.
pub(super) enum Request<T> {
    Acknowledge(T, oneshot::Sender<()>),
    HandBackNow(T),
    HandBackLater(T, HandBack),
}

pub(super) struct Handle<T> {
    tag: Option<T>,
    requests: UnboundedSender<Request<T>>,
    reply_to: Option<Arc<dyn ReplyTo>>,
}

impl<T> Handle<T> {
    pub(super) fn new(
        tag: T,
        requests: &UnboundedSender<Request<T>>,
        reply_to: Option<Arc<dyn ReplyTo>>,
    ) -> Self {
        Self { tag: Some(tag), requests: requests.clone(), reply_to }
    }

    /// Sends the handle's one request. If that fails the subscription has closed, and the broker
    /// has already taken the message back.
    fn request(&mut self, request: impl FnOnce(T) -> Request<T>) {
        if let Some(tag) = self.tag.take() {
            _ = self.requests.send(request(tag));
        }
    }
}

#[async_trait]
impl<T: Send + 'static> Acknowledgement for Handle<T> {
    async fn acknowledge(mut self: Box<Self>) -> Result<(), BoxError> {
        let (done, sent) = oneshot::channel();
        self.request(|tag| Request::Acknowledge(tag, done));
        Ok(sent.await.map_err(|_| "the connection to the broker was lost")?)
    }

    async fn hand_back(mut self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        self.request(|tag| match reason.error() {
            CamelError::Cancelled => Request::HandBackNow(tag),
            _ => Request::HandBackLater(tag, reason),
        });
        Ok(())
    }

    fn is_withdrawn(&self) -> bool {
        self.requests.is_closed()
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        self.reply_to.clone()
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        self.request(Request::HandBackNow);
    }
}
