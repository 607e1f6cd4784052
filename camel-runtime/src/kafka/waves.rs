//! Gathers records while others are in flight. The client's own lingering would also slow a lone
//! record, and without any it makes a request of almost every one.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;

/// So that a slow partition does not hold up the others.
const LONGEST_WAIT: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Waves {
    in_flight: AtomicUsize,
    has_landed: Notify,
}

pub(super) struct InFlight<'a>(&'a Waves);

impl Waves {
    pub(super) async fn join(&self) -> InFlight<'_> {
        let landed = self.has_landed.notified();
        if self.in_flight.load(SeqCst) > 0 {
            _ = tokio::time::timeout(LONGEST_WAIT, landed).await;
        }
        self.in_flight.fetch_add(1, SeqCst);
        InFlight(self)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.0.in_flight.fetch_sub(1, SeqCst) == 1 {
            self.0.has_landed.notify_waiters();
        }
    }
}
