use std::time::Duration;

use tokio::task::JoinSet;

use crate::CamelError;
use crate::telemetry::logging::{LogLevel, log};

/// A background task that deletes expired entries. Dropping this ends the task.
pub struct Sweeper {
    _task: JoinSet<()>,
}

impl Sweeper {
    /// `sweep` deletes one batch, and returns whether more remains. The first sweep runs soon after
    /// the start, so that a process that is restarted often still sweeps.
    pub fn start<F: Future<Output = Result<bool, CamelError>> + Send>(
        retention: Duration,
        max_pause: Duration,
        sweep: impl Fn() -> F + Send + 'static,
    ) -> Self {
        const BETWEEN_BATCHES: Duration = Duration::from_millis(20);
        const MAX_FIRST_PAUSE: Duration = Duration::from_secs(10);
        let pause = (retention / 2).clamp(BETWEEN_BATCHES, max_pause);
        let mut task = JoinSet::new();
        task.spawn(async move {
            tokio::time::sleep(pause.min(MAX_FIRST_PAUSE)).await;
            loop {
                let has_more = sweep().await.unwrap_or_else(|error| {
                    log(
                        LogLevel::Warn,
                        None,
                        format_args!("cannot delete what has expired: {}", error.with_causes()),
                    );
                    false
                });
                tokio::time::sleep(if has_more { BETWEEN_BATCHES } else { pause }).await;
            }
        });
        Self { _task: task }
    }
}
