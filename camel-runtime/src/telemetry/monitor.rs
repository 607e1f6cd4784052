//! What a source reports about itself: whether it works, and how far behind it is.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::time::Instant;

use super::logging::{LogLevel, log};
use crate::Text;

/// How far behind a source is. Each figure is also a metric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many messages wait in the queue, outbox or folder, if the source can tell.
    pub depth: Option<u64>,
    /// For each partition that the source reads, how many records follow the last one committed.
    pub lag: BTreeMap<String, u64>,
    /// How long ago the source first saw its oldest unsettled message. It is zero if there is none.
    pub oldest_unsettled: Duration,
}

/// What a source must be able to do in order to be ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Getting messages from its server.
    Receive,
    /// Telling its server that a message is finished with.
    Acknowledge,
}

/// Where a source reports its problems and its backlog, for `health()` and the metrics. Clones
/// share one report, which is emptied when the route stops.
#[derive(Clone)]
pub struct SourceMonitor(Arc<Shared>);

struct Shared {
    route_id: Text,
    report: Mutex<Report>,
    /// When each unsettled message was first seen. It has its own lock, since every message takes it.
    unsettled: Mutex<Slab<Instant>>,
}

#[derive(Default)]
struct Report {
    /// Indexed by [`Ability`].
    problems: [Option<String>; 2],
    depth: Option<u64>,
    lag: BTreeMap<String, u64>,
}

/// Counts a message towards [`Backlog::oldest_unsettled`], until it is dropped.
pub struct Age {
    monitor: SourceMonitor,
    slot: usize,
    since: Instant,
}

impl SourceMonitor {
    /// How often a source should ask its server for its depth or lag.
    pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);

    pub(crate) fn new(route_id: &str) -> Self {
        let (report, unsettled) = Default::default();
        Self(Arc::new(Shared { route_id: route_id.into(), report, unsettled }))
    }

    /// Makes the source unready until [`recovered`](Self::recovered). The first cause in a row is
    /// logged, and health checks show the latest.
    pub fn failed(&self, ability: Ability, cause: impl fmt::Display) {
        let problem = format!("cannot {ability}: {cause}");
        let before = self.0.report.lock().problems[ability as usize].replace(problem.clone());
        if before.is_none() {
            log(LogLevel::Error, Some(&self.0.route_id), format_args!("the source {problem}"));
        }
    }

    /// Withdraws what [`failed`](Self::failed) reported, if anything.
    pub fn recovered(&self, ability: Ability) {
        let before = self.0.report.lock().problems[ability as usize].take();
        if before.is_some() {
            let route_id = Some(self.0.route_id.as_str());
            log(LogLevel::Info, route_id, format_args!("the source can {ability} again"));
        }
    }

    /// Sets [`Backlog::depth`].
    pub fn set_depth(&self, depth: Option<u64>) {
        self.0.report.lock().depth = depth;
    }

    /// Replaces [`Backlog::lag`].
    pub fn set_lag(&self, lag: BTreeMap<String, u64>) {
        self.0.report.lock().lag = lag;
    }

    /// Notes an unsettled message that was first seen at `since`.
    #[must_use]
    pub fn unsettled_since(&self, since: Instant) -> Age {
        Age { monitor: self.clone(), slot: self.0.unsettled.lock().insert(since), since }
    }

    pub(crate) fn problem(&self) -> Option<String> {
        let report = self.0.report.lock();
        let problems: Vec<&str> = report.problems.iter().flatten().map(String::as_str).collect();
        (!problems.is_empty()).then(|| problems.join("; "))
    }

    pub(crate) fn backlog(&self) -> Backlog {
        let oldest = self.0.unsettled.lock().iter().map(|(_, since)| *since).min();
        let report = self.0.report.lock();
        Backlog {
            depth: report.depth,
            lag: report.lag.clone(),
            oldest_unsettled: oldest.map(|since| since.elapsed()).unwrap_or_default(),
        }
    }

    pub(crate) fn clear(&self) {
        *self.0.report.lock() = Report::default();
    }
}

impl Age {
    /// When the message was first seen.
    #[must_use]
    pub fn since(&self) -> Instant {
        self.since
    }
}

impl Drop for Age {
    fn drop(&mut self) {
        self.monitor.0.unsettled.lock().remove(self.slot);
    }
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Receive => "receive",
            Self::Acknowledge => "acknowledge",
        })
    }
}
