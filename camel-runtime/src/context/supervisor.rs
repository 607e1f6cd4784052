//! Keeps a source running, and remembers why it last failed.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Intake;
use crate::endpoint::AnySource;
use crate::engine::activity::Phase;
use crate::engine::backoff::Backoff;
use crate::engine::task::contain_panic;
use crate::error::WithCauses;
use crate::telemetry::logging::{LogLevel, log};

const RESTARTS: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(10));
/// A source that has been run again counts as failing until it has lasted this long.
const PROBATION: Duration = Duration::from_secs(1);
/// One that keeps failing after up to this long, as by a timeout, must first outlast its last run.
const SLOWEST_FAILURE: Duration = Duration::from_mins(1);

pub(super) struct Supervisor {
    source: Box<dyn AnySource>,
    /// With the time until which it counts.
    failure: Mutex<Option<(String, Instant)>>,
}

impl Supervisor {
    pub(super) fn new(source: Box<dyn AnySource>) -> Self {
        Self { source, failure: Mutex::default() }
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.failure
            .lock()
            .clone()
            .filter(|(_, until)| Instant::now() < *until)
            .map(|(problem, _)| problem)
    }

    /// Ends when the source has no more, or its route stops.
    pub(super) async fn run(self: Arc<Self>, intake: Intake) {
        let mut restarts: u32 = 0;
        let mut has_failed = false;
        *self.failure.lock() = None;
        loop {
            let began = Instant::now();
            let Err(error) = contain_panic(self.source.run(intake.clone())).await else { return };
            if !intake.0.activity.is(Phase::Running) {
                return;
            }
            let lasted = began.elapsed();
            if lasted > RESTARTS.max {
                restarts = 0;
            }
            let wait = RESTARTS.wait(restarts);
            let error = WithCauses(&*error).to_string();
            let keeps_failing =
                std::mem::replace(&mut has_failed, true) && lasted <= SLOWEST_FAILURE;
            let probation = PROBATION + if keeps_failing { lasted } else { Duration::ZERO };
            *self.failure.lock() = Some((error.clone(), Instant::now() + wait + probation));
            let uri = self.source.uri();
            log(
                LogLevel::Error,
                Some(&intake.0.id),
                format_args!("the source `{uri}` failed, and starts again in {wait:?}: {error}"),
            );
            if tokio::time::timeout(wait, intake.stopping()).await.is_ok() {
                return;
            }
            restarts = restarts.saturating_add(1);
        }
    }
}
