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
use crate::telemetry::monitor::SourceMonitor;

const RESTARTS: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(10));
/// A restarted source is reported as failing until it has run for this long.
const RECOVERY_TIME: Duration = Duration::from_secs(1);
/// A source may fail slowly each time, as by a timeout. If its last run took at most this long, it
/// is reported as failing until the new run has outlasted that one too.
const MAX_TIME_TO_FAIL: Duration = Duration::from_mins(1);

pub(super) struct Supervisor {
    source: Box<dyn AnySource>,
    monitor: Option<SourceMonitor>,
    /// The last error, and the time until which health checks report it.
    failure: Mutex<Option<(String, Instant)>>,
}

impl Supervisor {
    pub(super) fn new(source: Box<dyn AnySource>, monitor: Option<SourceMonitor>) -> Self {
        Self { source, monitor, failure: Mutex::default() }
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.failure
            .lock()
            .clone()
            .filter(|(_, until)| Instant::now() < *until)
            .map(|(problem, _)| problem)
            .or_else(|| self.monitor.as_ref()?.problem())
    }

    /// Runs the source, and restarts it when it fails. Returns when the source ends or its route
    /// stops.
    pub(super) async fn run(self: Arc<Self>, intake: Intake) {
        let _forgetting = ClearOnDrop(self.monitor.as_ref());
        #[cfg(feature = "metrics")]
        tokio::select! {
            biased;
            () = self.keep_running(&intake) => {}
            never = crate::telemetry::meter::backlog::record(&intake.0.id, self.monitor.as_ref()) => match never {},
        }
        #[cfg(not(feature = "metrics"))]
        self.keep_running(&intake).await;
    }

    async fn keep_running(&self, intake: &Intake) {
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
                std::mem::replace(&mut has_failed, true) && lasted <= MAX_TIME_TO_FAIL;
            let recovery_time = RECOVERY_TIME + if keeps_failing { lasted } else { Duration::ZERO };
            *self.failure.lock() = Some((error.clone(), Instant::now() + wait + recovery_time));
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

/// What a source reported before its route stopped says nothing of its next run.
struct ClearOnDrop<'a>(Option<&'a SourceMonitor>);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.inspect(|monitor| monitor.clear());
    }
}
