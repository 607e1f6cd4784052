//! What `timer:` and `cron:` share: the time of day, and the numbering of runs.

pub(crate) mod runs;

use jiff::{SignedDuration, Timestamp};

use crate::BoxError;

/// The system's time, plus any time that a test has skipped with `tokio::time::pause`.
pub(crate) struct Calendar {
    real: std::time::Instant,
    pausable: tokio::time::Instant,
}

impl Calendar {
    pub(crate) fn new() -> Self {
        Self { real: std::time::Instant::now(), pausable: tokio::time::Instant::now() }
    }

    pub(crate) fn now(&self) -> Result<Timestamp, BoxError> {
        let skipped = SignedDuration::try_from(self.pausable.elapsed())?
            - SignedDuration::try_from(self.real.elapsed())?;
        Ok(crate::expression::date::now()?.checked_add(skipped)?)
    }
}
