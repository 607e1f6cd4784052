//! Sources that make their own messages, at set times.

#[cfg(feature = "cron")]
mod cron;
mod timer;

#[cfg(feature = "cron")]
pub use cron::Cron;
pub use timer::Timer;

use jiff::{SignedDuration, Timestamp};

use crate::{BoxError, Message};

/// The system's time, moved on by whatever a test has skipped with `tokio::time::pause`.
struct Calendar {
    real: std::time::Instant,
    pausable: tokio::time::Instant,
}

impl Calendar {
    fn new() -> Self {
        Self { real: std::time::Instant::now(), pausable: tokio::time::Instant::now() }
    }

    fn now(&self) -> Result<Timestamp, BoxError> {
        let skipped = SignedDuration::try_from(self.pausable.elapsed())?
            - SignedDuration::try_from(self.real.elapsed())?;
        Ok(crate::expression::date::now()?.checked_add(skipped)?)
    }
}

fn tick(name: &str, counter: u64, time: Timestamp) -> Message {
    Message::default()
        .with_header("CamelTimerName", name)
        .with_header("CamelTimerCounter", counter)
        .with_header("CamelTimerFiredTime", format!("{time:.3}"))
}
