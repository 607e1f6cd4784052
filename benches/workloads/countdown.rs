use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

/// Tells a sender when the route behind a queue has seen all that it sent.
#[derive(Default)]
pub struct Countdown {
    left: AtomicU64,
    at_zero: Notify,
}

impl Countdown {
    pub fn expect(&self, count: usize) {
        self.left.store(count as u64, SeqCst);
    }

    /// Each message counts for its header `attempt`, which is 1.
    pub fn count(&self, attempt: u64) {
        if self.left.fetch_sub(attempt, SeqCst) == attempt {
            self.at_zero.notify_one();
        }
    }

    pub async fn reached(&self) {
        while self.left.load(SeqCst) > 0 {
            self.at_zero.notified().await;
        }
    }
}
