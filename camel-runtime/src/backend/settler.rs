//! Acknowledging in batches, for a server that takes requests and has no subscription to settle on.
//!
//! Nothing waits for a batch to fill. What is submitted while one call runs goes in the next.
//!
//! One item can fail its whole batch. So what has failed is tried again apart from what is fresh, and
//! is halved each time, until the item at fault is alone.

use std::collections::VecDeque;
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
/// How many retries may fail in one interval. It bounds the load on a server that refuses everything.
const MAX_FAILED_RETRIES: usize = 8;

/// Whether a message was still this consumer's, or why it could not be settled.
pub type Answer = Result<bool, String>;

/// The server's side of a [`Settler`].
pub trait Settle: Send + Sync + 'static {
    /// A message and what is to become of it. It is dropped once the server has answered for it, so
    /// it can own the message's lease and its place in the prefetch. That bounds a batch.
    type Item: Send + Sync + 'static;

    /// Acknowledges or hands back each message, and answers in the order of `batch`. An error of the
    /// call stands for every item. An item that fails comes again, in a call that `is_retry`.
    fn settle(
        &self,
        batch: &[Self::Item],
        is_retry: bool,
    ) -> impl Future<Output = Result<Vec<Answer>, BoxError>> + Send;

    /// Is told the cause of each failure, and `None` when no item that has failed is left.
    fn report(&self, failure: Option<&str>);
}

/// Gathers a source's acknowledgements and hand-backs, and makes one call at a time for them.
pub struct Settler<S: Settle> {
    server: Arc<S>,
    queue: Mutex<Queue<S::Item>>,
}

type Reply = oneshot::Sender<Answer>;

struct Queue<T> {
    fresh: Vec<(T, Reply)>,
    /// The batches to try again. Their submitters have been told of the failure.
    failed: VecDeque<Vec<T>>,
    /// How many more retries may fail in this interval.
    retries_left: usize,
    is_flushing: bool,
}

impl<S: Settle> Settler<S> {
    /// A settler with nothing to settle.
    pub fn new(server: Arc<S>) -> Arc<Self> {
        let queue = Queue {
            fresh: Vec::new(),
            failed: VecDeque::new(),
            retries_left: 0,
            is_flushing: false,
        };
        Arc::new(Self { server, queue: Mutex::new(queue) })
    }

    /// Queues the item at once. The future gives the server's answer, and need not be awaited.
    ///
    /// # Errors
    /// If the item's first call fails. The item is kept, for [`keep_retrying`](Self::keep_retrying).
    pub fn submit(
        self: &Arc<Self>,
        item: S::Item,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send + use<S> {
        let (reply, answer) = oneshot::channel();
        self.queue.lock().fresh.push((item, reply));
        self.begin_flush();
        async { Ok(answer.await.map_err(|_| "the runtime is shutting down")??) }
    }

    /// Tries again, once a second, what has failed. The source runs this for as long as it runs.
    pub async fn keep_retrying(self: &Arc<Self>) -> Infallible {
        loop {
            sleep(RETRY_INTERVAL).await;
            let failed: usize = self.queue.lock().failed.iter().map(Vec::len).sum();
            if failed > 0 {
                self.queue.lock().retries_left = failed.min(MAX_FAILED_RETRIES);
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

    /// Fresh items and retries take turns, so that neither can starve the other.
    async fn flush(self: Arc<Self>) {
        loop {
            let (batch, replies): (Vec<_>, Vec<_>) =
                take(&mut self.queue.lock().fresh).into_iter().unzip();
            if !batch.is_empty() {
                for (reply, answer) in replies.into_iter().zip(self.call(batch, false).await) {
                    _ = reply.send(answer);
                }
            }
            let retry = self.queue.lock().next_retry();
            if let Some(batch) = retry
                && self.call(batch, true).await.iter().any(Result::is_err)
            {
                let mut queue = self.queue.lock();
                queue.retries_left = queue.retries_left.saturating_sub(1);
            }
            let mut queue = self.queue.lock();
            if queue.fresh.is_empty() && (queue.failed.is_empty() || queue.retries_left == 0) {
                queue.retries_left = 0;
                queue.is_flushing = false;
                return;
            }
        }
    }

    /// Makes one call. It drops the items that are settled, and keeps the others in two halves.
    async fn call(&self, batch: Vec<S::Item>, is_retry: bool) -> Vec<Answer> {
        let answers = contain_panic(pin!(self.server.settle(&batch, is_retry)))
            .await
            .unwrap_or_else(|error| vec![Err(WithCauses(&*error).to_string()); batch.len()]);
        let mut failed: Vec<_> = batch
            .into_iter()
            .zip(&answers)
            .filter_map(|(item, answer)| answer.is_err().then_some(item))
            .collect();
        if let Some(cause) = answers.iter().find_map(|answer| answer.as_ref().err()) {
            let second = failed.split_off(failed.len() / 2);
            self.queue
                .lock()
                .failed
                .extend([failed, second].into_iter().filter(|half| !half.is_empty()));
            self.server.report(Some(cause));
        } else if self.queue.lock().failed.is_empty() {
            self.server.report(None);
        }
        answers
    }
}

impl<T> Queue<T> {
    fn next_retry(&mut self) -> Option<Vec<T>> {
        if self.retries_left == 0 { None } else { self.failed.pop_front() }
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

        async fn settle(&self, batch: &[u32], _: bool) -> Result<Vec<Answer>, BoxError> {
            sleep(Duration::from_secs(1)).await;
            if self.is_down.load(Relaxed) {
                return Err("down".into());
            }
            self.batches.lock().push(batch.to_vec());
            Ok(batch.iter().map(|item| Ok(item % 2 == 0)).collect())
        }

        fn report(&self, _: Option<&str>) {}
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
