//! The requester's side of request and reply: one reply queue, and the requests that wait on it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::{Content, SinkConnection};
use crate::backend::net::{Connect, Reconnecting};
use crate::backend::{BoxFuture, ExpectedReply, ReplyHeaders, WithCauses, log, quoted};
use crate::{BoxError, CamelError, LogLevel, Value};

/// The most requests that wait on one reply queue.
const MAX_WAITING: usize = 50_000;

/// How to make a reply queue.
pub trait OpenReplyQueue: Send + Sync + 'static {
    /// What is made.
    type Queue: ReplyQueue;

    /// The protocol's headers.
    const HEADERS: &'static ReplyHeaders;

    /// Makes a queue and subscribes to it, in bounded time. It also returns the queue's address, as a
    /// request is to name it.
    fn open(&self) -> impl Future<Output = Result<(String, Self::Queue), BoxError>> + Send;
}

/// A queue that only this process reads, and that the broker deletes once this is dropped.
pub trait ReplyQueue: Send + 'static {
    /// Waits for the next message, and acknowledges it. An error means that the queue is lost.
    fn receive(&mut self) -> impl Future<Output = Result<Content, BoxError>> + Send;
}

/// The reply queue that all requests of a connection share. It is made again after it is lost. Give
/// it to [`open_at_start`](super::open_at_start).
pub struct Replies<O: OpenReplyQueue>(Arc<Reconnecting<Opener<O>>>);

struct Opener<O>(O);

/// One reply queue, and the task that reads it.
struct Listener {
    address: String,
    waiting: Arc<Waiting>,
    reader: AbortHandle,
}

/// The requests that wait, by correlation id, or else why the queue was lost.
struct Waiting(Mutex<Result<HashMap<String, oneshot::Sender<Content>>, String>>);

/// One request's entry in [`Waiting`]. Dropping this removes it.
struct Entry {
    id: String,
    listener: Arc<Listener>,
}

impl<O: OpenReplyQueue> Replies<O> {
    /// Nothing connects yet.
    pub fn new(opener: O) -> Self {
        Self(Arc::new(Reconnecting::new(Opener(opener))))
    }

    /// For [`TakesRequests::expect_reply`](crate::backend::TakesRequests::expect_reply) of the sink at
    /// `uri`.
    ///
    /// # Errors
    /// An outage, if there is no reply queue or too many requests are waiting.
    pub async fn expect(&self, uri: String, id: &str) -> Result<ExpectedReply, CamelError> {
        let listener =
            self.0.get_in_task().await.map_err(|cause| CamelError::unavailable(&uri, cause))?;
        let arrival =
            listener.waiting.add(id).map_err(|cause| CamelError::unavailable(&uri, cause))?;
        let address = listener.address.clone();
        let entry = Entry { id: id.to_owned(), listener };
        let reply = async move {
            match arrival.await {
                Ok(Content::Message(reply)) => Ok(reply),
                Ok(Content::Unreadable(_, problem)) => Err(CamelError::InvalidMessage(
                    format!("in the reply from `{uri}`: {problem}").into(),
                )),
                Err(_) => Err(CamelError::unavailable(&uri, entry.why_lost())),
            }
        };
        Ok(ExpectedReply { address, reply: Box::pin(reply) })
    }
}

impl<O: OpenReplyQueue> SinkConnection for Replies<O> {
    type Destination = ();

    fn open<'a>(&'a self, _: Option<&'a ()>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async { self.0.get().await.map(drop) })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}

impl<O: OpenReplyQueue> Connect for Opener<O> {
    type Connection = Listener;

    async fn connect(&self) -> Result<Listener, BoxError> {
        let (address, mut queue) =
            self.0.open().await.map_err(|cause| {
                format!("cannot make a queue for replies: {}", WithCauses(&*cause))
            })?;
        let waiting = Arc::new(Waiting(Mutex::new(Ok(HashMap::new()))));
        let shared = Arc::clone(&waiting);
        let reader = tokio::spawn(async move {
            loop {
                match queue.receive().await {
                    Ok(reply) => shared.deliver(reply, O::HEADERS),
                    Err(cause) => return shared.fail_all(&cause),
                }
            }
        });
        Ok(Listener { address, waiting, reader: reader.abort_handle() })
    }

    fn is_lost(listener: &Listener) -> bool {
        listener.waiting.0.lock().is_err() || listener.reader.is_finished()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl Waiting {
    fn add(&self, id: &str) -> Result<oneshot::Receiver<Content>, String> {
        let mut state = self.0.lock();
        let requests = state.as_mut().map_err(|cause| cause.clone())?;
        if requests.len() >= MAX_WAITING {
            return Err(format!("{MAX_WAITING} requests are waiting for their replies"));
        }
        let (sender, arrival) = oneshot::channel();
        requests.insert(id.to_owned(), sender);
        Ok(arrival)
    }

    fn remove(&self, id: &str) -> Option<oneshot::Sender<Content>> {
        self.0.lock().as_mut().ok()?.remove(id)
    }

    fn deliver(&self, reply: Content, headers: &ReplyHeaders) {
        let (Content::Message(message) | Content::Unreadable(message, _)) = &reply;
        let Some(id) = message.headers.get(headers.correlation_id).and_then(Value::as_str) else {
            let text = format_args!("a reply is dropped, since it has no correlation id");
            return log(LogLevel::Warn, None, text);
        };
        // A `jms:` sink adds `-` and an index to the message id of a part of a split, and a responder
        // may repeat the message id. Our own ids hold no `-`.
        match self.remove(id.split('-').next().unwrap_or(id)) {
            Some(request) => _ = request.send(reply),
            None => log(
                LogLevel::Warn,
                None,
                format_args!(
                    "a reply is dropped, since no request waits for its correlation id {}: it is late, repeated or unknown",
                    quoted(id)
                ),
            ),
        }
    }

    fn fail_all(&self, cause: &BoxError) {
        *self.0.lock() = Err(format!("the queue for replies was lost: {}", WithCauses(&**cause)));
    }
}

impl Entry {
    fn why_lost(&self) -> String {
        self.listener.waiting.0.lock().as_ref().err().cloned().unwrap_or_default()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.listener.waiting.remove(&self.id);
    }
}
