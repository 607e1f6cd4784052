//! Copies a source's backlog to the `metrics` recorder.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use metrics::{Gauge, Label};

use super::catalogue::{Metric, SOURCE_AGE, SOURCE_DEPTH, SOURCE_LAG};
use super::recorded::has_recorder;
use crate::Backlog;
use crate::telemetry::monitor::SourceMonitor;

const INTERVAL: Duration = Duration::from_secs(1);

/// Keeps the gauges current. A timer does that, since a stalled source makes no calls of its own.
pub(crate) async fn record(route_id: &str, monitor: Option<&SourceMonitor>) -> Infallible {
    let Some(monitor) = monitor.filter(|_| has_recorder()) else {
        return std::future::pending().await;
    };
    let mut gauges = Gauges { route_id, known: HashMap::new() };
    loop {
        gauges.set(monitor.backlog());
        tokio::time::sleep(INTERVAL).await;
    }
}

/// A recorder cannot forget a series, so one whose value is no longer known is set to NaN.
struct Gauges<'a> {
    route_id: &'a str,
    /// By the metric's name and the partition.
    known: HashMap<(&'static str, Option<String>), Gauge>,
}

impl Gauges<'_> {
    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    fn set(&mut self, backlog: Backlog) {
        let mut outdated = std::mem::take(&mut self.known);
        let age = (SOURCE_AGE, None, backlog.oldest_unsettled.as_secs_f64());
        let depth = backlog.depth.map(|depth| (SOURCE_DEPTH, None, depth as f64));
        let lag = backlog.lag.into_iter().map(|(name, lag)| (SOURCE_LAG, Some(name), lag as f64));
        for (metric, partition, value) in [age].into_iter().chain(depth).chain(lag) {
            let series = (metric.name, partition);
            let gauge =
                outdated.remove(&series).unwrap_or_else(|| self.register(metric, series.1.clone()));
            gauge.set(value);
            self.known.insert(series, gauge);
        }
        for gauge in outdated.values() {
            gauge.set(f64::NAN);
        }
    }

    fn register(&self, Metric { name, help }: Metric, partition: Option<String>) -> Gauge {
        let mut labels = vec![Label::new("route", self.route_id.to_owned())];
        labels.extend(partition.map(|partition| Label::new("partition", partition)));
        metrics::describe_gauge!(name, help);
        metrics::gauge!(name, labels)
    }
}

impl Drop for Gauges<'_> {
    fn drop(&mut self) {
        for gauge in self.known.values() {
            gauge.set(f64::NAN);
        }
    }
}
