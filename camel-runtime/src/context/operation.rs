//! Starting and stopping what a context runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::roster::ReadyRoute;
use crate::endpoint::supervise;
use crate::engine::{Activity, Phase};
use crate::logging::{LogLevel, log};
use crate::task::contain_panic;
use crate::{CamelError, StepLifecycle};

/// How long cancelled exchanges get to settle, and each lifecycle to shut down.
const GRACE: Duration = Duration::from_secs(10);

/// What is running. It is kept up to date at every await, so a dropped `start()` or `stop()` can
/// be finished by the next.
#[derive(Default)]
pub(super) struct Operation {
    lifecycles: Vec<Arc<dyn StepLifecycle>>,
    sources: Vec<JoinHandle<()>>,
}

impl Operation {
    pub(super) async fn start_lifecycles(
        &mut self,
        lifecycles: Vec<Arc<dyn StepLifecycle>>,
    ) -> Result<(), CamelError> {
        for lifecycle in lifecycles {
            if self.lifecycles.iter().any(|started| Arc::ptr_eq(started, &lifecycle)) {
                continue;
            }
            if let Err(error) = contain_panic(lifecycle.start()).await {
                // Errors of the roll-back are logged; the first one is the cause.
                _ = self.shut_down_lifecycles().await;
                return Err(CamelError::from_lifecycle(
                    format!("cannot start `{}`", lifecycle.name()),
                    error,
                ));
            }
            self.lifecycles.push(lifecycle);
        }
        Ok(())
    }

    pub(super) fn start_sources(&mut self, routes: &[Arc<ReadyRoute>], activity: &Activity) {
        activity.cancelled.store(0, Relaxed);
        activity.enter(Phase::Running);
        for route in routes {
            let source = route.source.clone();
            self.sources
                .extend(source.map(|source| tokio::spawn(supervise(source, route.intake.clone()))));
        }
    }

    pub(super) async fn stop(
        &mut self,
        activity: &Activity,
        deadline: Duration,
    ) -> Result<(), CamelError> {
        let drained = drain(activity, deadline).await;
        while let Some(source) = self.sources.pop() {
            source.abort();
            // A source that blocks its thread cannot be aborted.
            _ = timeout(GRACE, source).await;
        }
        let shut_down = self.shut_down_lifecycles().await;
        // An exchange that has not settled must still find itself cancelled when it wakes.
        if drained.is_ok() || activity.in_flight() == 0 {
            activity.enter(Phase::Stopped);
        }
        drained.and(shut_down)
    }

    /// Shuts all down, whichever fail, and returns the first error.
    async fn shut_down_lifecycles(&mut self) -> Result<(), CamelError> {
        let mut outcome = Ok(());
        while let Some(lifecycle) = self.lifecycles.pop() {
            let result = timeout(GRACE, contain_panic(lifecycle.shutdown())).await;
            if let Err(error) =
                result.unwrap_or_else(|_| Err(format!("it took more than {GRACE:?}").into()))
            {
                let error = CamelError::from_lifecycle(
                    format!("cannot shut down `{}`", lifecycle.name()),
                    error,
                );
                log(LogLevel::Error, None, format_args!("{error}"));
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }
}

async fn drain(activity: &Activity, deadline: Duration) -> Result<(), CamelError> {
    if activity.is(Phase::Stopped) {
        return Ok(());
    }
    if !activity.is(Phase::Cancelling) {
        activity.enter(Phase::Draining);
        if timeout(deadline, activity.idle()).await.is_ok() {
            return Ok(());
        }
        activity.enter(Phase::Cancelling);
    }
    let unsettled =
        timeout(GRACE, activity.idle()).await.map_or_else(|_| activity.in_flight(), |()| 0);
    match (activity.cancelled.swap(0, Relaxed), unsettled) {
        (0, 0) => Ok(()),
        (cancelled, unsettled) => Err(CamelError::StopTimedOut { cancelled, unsettled }),
    }
}
