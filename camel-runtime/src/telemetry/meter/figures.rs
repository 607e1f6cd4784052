//! A route's own totals, which the admin service reads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{Count, Listener};

/// The upper bounds of the buckets of durations.
pub(crate) const BOUNDS: [f64; 14] =
    [0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];

#[derive(Default)]
pub(crate) struct Figures {
    counts: [AtomicU64; Count::ALL.len()],
    in_flight: AtomicU64,
    buckets: [AtomicU64; BOUNDS.len() + 1],
    microseconds: AtomicU64,
}

impl Figures {
    pub(crate) fn total(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Relaxed)
    }

    pub(crate) fn in_flight(&self) -> u64 {
        self.in_flight.load(Relaxed)
    }

    /// For each bound, how many exchanges took at most that long. The last item is the total.
    pub(crate) fn cumulative_buckets(&self) -> [u64; BOUNDS.len() + 1] {
        let mut so_far = 0;
        self.buckets.each_ref().map(|bucket| {
            so_far += bucket.load(Relaxed);
            so_far
        })
    }

    pub(crate) fn time_spent(&self) -> Duration {
        Duration::from_micros(self.microseconds.load(Relaxed))
    }
}

impl Listener for Figures {
    fn count(&self, count: Count) {
        self.counts[count as usize].fetch_add(1, Relaxed);
    }

    fn exchange_began(&self) {
        self.in_flight.fetch_add(1, Relaxed);
    }

    fn exchange_ended(&self, took: Duration) {
        let bucket = BOUNDS.partition_point(|bound| *bound < took.as_secs_f64());
        self.buckets[bucket].fetch_add(1, Relaxed);
        let rounded = (took.as_nanos() + 500) / 1000;
        self.microseconds.fetch_add(rounded.try_into().unwrap_or(0), Relaxed);
        self.in_flight.fetch_sub(1, Relaxed);
    }

    /// Nothing to store: the admin service reads the depth from the route's `Activity`.
    fn note_queue_depth(&self, _: usize) {}
}
