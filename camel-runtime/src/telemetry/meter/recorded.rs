//! A route's handles on the `metrics` recorder.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Label, NoopRecorder, Recorder, Unit};

use super::catalogue::{DURATION, IN_FLIGHT, INCIDENTS, Metric, QUEUE_DEPTH};
use super::{Count, Listener, Meter};

pub(crate) struct Recorded {
    counters: [Counter; Count::ALL.len()],
    in_flight: Gauge,
    duration: Histogram,
    queue_depth: Gauge,
}

impl Meter {
    /// Resolves the handles, if a recorder is installed.
    pub(crate) fn record(&self, has_queue: bool) {
        if !has_recorder() {
            return;
        }
        let route = || vec![Label::new("route", self.route_id.to_string())];
        let gauge = |Metric { name, help }| {
            metrics::describe_gauge!(name, help);
            metrics::gauge!(name, route())
        };
        let counter = |count: Count| {
            let Metric { name, help } = count.metric();
            let mut labels = route();
            labels.extend(count.outcome().map(|outcome| Label::new("outcome", outcome)));
            metrics::describe_counter!(name, help);
            metrics::counter!(name, labels)
        };
        metrics::describe_histogram!(DURATION.name, Unit::Seconds, DURATION.help);
        self.recorded.get_or_init(|| Recorded {
            counters: Count::ALL.map(counter),
            in_flight: gauge(IN_FLIGHT),
            duration: metrics::histogram!(DURATION.name, route()),
            queue_depth: if has_queue { gauge(QUEUE_DEPTH) } else { Gauge::noop() },
        });
    }
}

/// The `metrics` crate cannot say whether a recorder is installed, so this compares the current
/// recorder's vtable with that of `NoopRecorder`. One type can have two vtables, so this may
/// wrongly say true. That is harmless: exchanges are then timed for nothing.
pub(super) fn has_recorder() -> bool {
    let is_same_type = |recorder: &dyn Recorder, other: &dyn Recorder| {
        std::ptr::eq(
            std::ptr::from_ref(recorder).with_addr(1),
            std::ptr::from_ref(other).with_addr(1),
        )
    };
    !metrics::with_recorder(|recorder| is_same_type(recorder, &NoopRecorder))
}

pub(crate) fn count_incidents(kind: &'static str, count: u64) {
    metrics::describe_counter!(INCIDENTS.name, INCIDENTS.help);
    metrics::counter!(INCIDENTS.name, "kind" => kind).increment(count);
}

impl Listener for Recorded {
    fn count(&self, count: Count) {
        self.counters[count as usize].increment(1);
    }

    fn exchange_began(&self) {
        self.in_flight.increment(1);
    }

    fn exchange_ended(&self, took: Duration) {
        self.duration.record(took);
        self.in_flight.decrement(1);
    }

    fn note_queue_depth(&self, depth: usize) {
        self.queue_depth.set(u32::try_from(depth).unwrap_or(u32::MAX));
    }
}
