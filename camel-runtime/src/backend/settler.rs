//! Acknowledging in batches, for a server that takes requests and has no subscription to settle on.
//!
//! Nothing waits for a batch to fill. What is submitted while one call runs goes in the next.

use std::convert::Infallible;
use std::mem::{replace, take};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{WithCauses, contain_panic, spawn_cleanup};
use crate::BoxError;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The server's side of a [`Settler`].
pub trait Settle: Send + Sync + 'static {
    /// A message and what is to become of it. It is dropped once the server has answered for it, so
    /// it can own the message's lease and its place in the prefetch. That bounds a batch.
    type Item: Send + Sync + 'static;

    /// Acknowledges or hands back each message. It answers, in the order of `batch`, whether the
    /// message was still this consumer's. After an error it is called with the same items again.
    fn settle(
        &self,
        batch: &[Self::Item],
    ) -> impl Future<Output = Result<Vec<bool>, BoxError>> + Send;
}

/// Gathers a source's acknowledgements and hand-backs, and makes one call at a time for them.
pub struct Settler<S: Settle> {
    server: Arc<S>,
    queue: Mutex<Queue<S::Item>>,
}

type Reply = Option<oneshot::Sender<Result<bool, String>>>;

struct Queue<T> {
    /// An item has no reply once its submitter has been told of a failure.
    items: Vec<(T, Reply)>,
    is_flushing: bool,
}

impl<S: Settle> Settler<S> {
    /// A settler with nothing to settle.
    pub fn new(server: Arc<S>) -> Arc<Self> {
        let queue = Queue { items: Vec::new(), is_flushing: false };
        Arc::new(Self { server, queue: Mutex::new(queue) })
    }

    /// Queues the item at once. The future gives the server's answer, and need not be awaited.
    ///
    /// # Errors
    /// If the item's first call fails. The item is kept, and goes with each later batch.
    pub fn submit(
        self: &Arc<Self>,
        item: S::Item,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send + use<S> {
        let (reply, answer) = oneshot::channel();
        self.queue.lock().items.push((item, Some(reply)));
        self.begin_flush();
        async { Ok(answer.await.map_err(|_| "the runtime is shutting down")??) }
    }

    /// Tries again, once a second, what has failed. The source runs this for as long as it runs.
    pub async fn keep_retrying(self: &Arc<Self>) -> Infallible {
        loop {
            sleep(RETRY_INTERVAL).await;
            if !self.queue.lock().items.is_empty() {
                self.begin_flush();
            }
        }
    }

    /// The calls run in a task of their own, since exchanges can settle after their source has ended.
    fn begin_flush(self: &Arc<Self>) {
        if !replace(&mut self.queue.lock().is_flushing, true) {
            spawn_cleanup(Arc::clone(self).flush());
        }
    }

    async fn flush(self: Arc<Self>) {
        loop {
            let (batch, replies): (Vec<_>, Vec<_>) =
                take(&mut self.queue.lock().items).into_iter().unzip();
            let answers = contain_panic(pin!(self.server.settle(&batch))).await;
            match answers {
                Ok(answers) => {
                    drop(batch);
                    for (reply, answer) in replies.into_iter().zip(answers) {
                        _ = reply.map(|reply| reply.send(Ok(answer)));
                    }
                }
                Err(error) => {
                    let cause = WithCauses(&*error).to_string();
                    for reply in replies.into_iter().flatten() {
                        _ = reply.send(Err(cause.clone()));
                    }
                    self.queue.lock().items.extend(batch.into_iter().map(|item| (item, None)));
                }
            }
            let mut queue = self.queue.lock();
            if queue.items.iter().all(|(_, reply)| reply.is_none()) {
                queue.is_flushing = false;
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    /// It has lent the even numbers, and takes a second to answer.
    #[derive(Default)]
    struct Server {
        is_down: AtomicBool,
        batches: Mutex<Vec<Vec<u32>>>,
    }

    impl Settle for Server {
        type Item = u32;

        async fn settle(&self, batch: &[u32]) -> Result<Vec<bool>, BoxError> {
            sleep(Duration::from_secs(1)).await;
            if self.is_down.load(Relaxed) {
                return Err("down".into());
            }
            self.batches.lock().push(batch.to_vec());
            Ok(batch.iter().map(|item| item % 2 == 0).collect())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn what_is_submitted_during_a_call_goes_in_the_next() {
        let server = Arc::new(Server::default());
        let settler = Settler::new(Arc::clone(&server));
        let first = settler.submit(0);
        tokio::task::yield_now().await;
        let (first, second, third) = tokio::join!(first, settler.submit(1), settler.submit(2));
        assert_eq!([first, second, third].map(Result::unwrap), [true, false, true]);
        assert_eq!(*server.batches.lock(), [vec![0], vec![1, 2]]);
    }

    #[tokio::test(start_paused = true)]
    async fn what_fails_is_reported_and_settled_later() {
        let server = Arc::new(Server { is_down: true.into(), ..Server::default() });
        let settler = Settler::new(Arc::clone(&server));
        assert_eq!(settler.submit(0).await.unwrap_err().to_string(), "down");
        server.is_down.store(false, Relaxed);
        _ = tokio::time::timeout(RETRY_INTERVAL * 10, settler.keep_retrying()).await;
        assert_eq!(*server.batches.lock(), [[0]]);
    }
}
