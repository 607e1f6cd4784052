use std::time::Duration;

use tokio::time::Instant;

/// The time of a memory repository. It follows `tokio::time::pause`.
#[derive(Debug)]
pub(super) struct Clock(Instant);

/// Nanoseconds since the clock was made: half the size of an `Instant`, and it cannot overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(pub(super) u64);

impl Clock {
    pub(super) fn new() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub(super) fn now(&self) -> Moment {
        self.at(Instant::now())
    }

    #[inline]
    pub(super) fn at(&self, instant: Instant) -> Moment {
        Moment(0).after(instant.saturating_duration_since(self.0))
    }
}

impl Moment {
    #[inline]
    pub(super) fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}
