//! A `metrics` recorder that keeps what it is told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use metrics::{
    Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use parking_lot::Mutex;

/// Series go by their name and the values of their labels.
#[derive(Default)]
pub struct Series {
    pub numbers: Mutex<BTreeMap<String, Arc<AtomicU64>>>,
    pub samples: Mutex<BTreeMap<String, Arc<Samples>>>,
}

#[derive(Default)]
pub struct Samples(pub Mutex<Vec<f64>>);

impl HistogramFn for Samples {
    fn record(&self, value: f64) {
        self.0.lock().push(value);
    }
}

fn name_of(key: &Key) -> String {
    [key.name()]
        .into_iter()
        .chain(key.labels().map(metrics::Label::value))
        .collect::<Vec<_>>()
        .join(" ")
}

impl Recorder for Series {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.numbers.lock().entry(name_of(key)).or_default().clone())
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.numbers.lock().entry(name_of(key)).or_default().clone())
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.samples.lock().entry(name_of(key)).or_default().clone())
    }
}

impl Series {
    /// Every counter that has moved.
    pub fn counted(&self) -> Vec<String> {
        let numbers = self.numbers.lock();
        let moved = numbers
            .iter()
            .filter(|(name, count)| name.contains("_total") && count.load(SeqCst) > 0);
        moved.map(|(name, count)| format!("{name}: {}", count.load(SeqCst))).collect()
    }

    pub fn gauge(&self, name: &str) -> String {
        f64::from_bits(self.numbers.lock()[name].load(SeqCst)).to_string()
    }
}
