//! What `timer:` and `cron:` share: the time of day, and the numbering of runs.

pub mod runs;

use jiff::{SignedDuration, Timestamp};

use crate::BoxError;

/// The system's time, plus any time that a test has skipped with `tokio::time::pause`.
pub struct Calendar {
    real: std::time::Instant,
    pausable: tokio::time::Instant,
}

impl Calendar {
    /// Starts at the system's time.
    pub fn new() -> Self {
        Self { real: std::time::Instant::now(), pausable: tokio::time::Instant::now() }
    }

    /// The time of day.
    pub fn now(&self) -> Result<Timestamp, BoxError> {
        let skipped = SignedDuration::try_from(self.pausable.elapsed())?
            - SignedDuration::try_from(self.real.elapsed())?;
        Ok(crate::expression::date::now()?.checked_add(skipped)?)
    }
}

impl Default for Calendar {
    fn default() -> Self {
        Self::new()
    }
}
