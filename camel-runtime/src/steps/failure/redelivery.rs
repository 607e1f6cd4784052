use std::time::Duration;

use crate::engine::backoff::{Backoff, Jitter};
use crate::{CamelError, Setup};

const MAX_RETRIES: u32 = 1_000_000;

/// Retries the step that failed, with the message as it was before that step.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .redelivery(max = 3, delay = "1s", backoff = 2.0, max_delay = "60s")
/// .to("log:out")
/// # }
/// ```
#[must_use]
pub fn redelivery() -> Redelivery {
    Redelivery::default()
}

/// The retry options of a route or an `on_exception`. An option that is `None` is taken from the
/// route's `redelivery`, or else has its default.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Redelivery {
    pub(super) max: Option<u32>,
    pub(super) delay: Option<Duration>,
    pub(super) backoff: Option<f64>,
    pub(super) max_delay: Option<Duration>,
}

/// Defines the four retry options as methods of a type that is or holds a [`Redelivery`].
macro_rules! redelivery_options {
    ($($path:ident)?) => {
        /// How many times a step is tried again. The default is 3.
        #[must_use]
        pub fn max(mut self, max: u32) -> Self {
            self$(.$path)?.max = Some(max);
            self
        }

        /// The wait before the first retry. The default is one second, and each wait that
        /// follows from the default is up to an eighth longer, at random.
        #[must_use]
        pub fn delay(mut self, delay: std::time::Duration) -> Self {
            self$(.$path)?.delay = Some(delay);
            self
        }

        /// How many times longer each wait is than the last. The default is 2.
        #[must_use]
        pub fn backoff(mut self, backoff: f64) -> Self {
            self$(.$path)?.backoff = Some(backoff);
            self
        }

        /// The longest wait. The default is a minute, or `delay` if that is longer.
        #[must_use]
        pub fn max_delay(mut self, max_delay: std::time::Duration) -> Self {
            self$(.$path)?.max_delay = Some(max_delay);
            self
        }
    };
}
pub(super) use redelivery_options;

impl Redelivery {
    redelivery_options!();

    pub(super) fn check(self, setup: &mut Setup) {
        if self.max.is_some_and(|max| max > MAX_RETRIES) {
            setup.fault(format_args!("`max` must be from 0 to {MAX_RETRIES}"));
        }
        if self.backoff.is_some_and(|backoff| !(1.0..=f64::MAX).contains(&backoff)) {
            setup.fault("`backoff` must be a number of at least 1");
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            max: self.max.or(other.max),
            delay: self.delay.or(other.delay),
            backoff: self.backoff.or(other.backoff),
            max_delay: self.max_delay.or(other.max_delay),
        }
    }

    /// How long to wait after this many retries, or `None` if there are no more.
    pub(super) fn wait(self, retries: u32, error: &CamelError) -> Option<Duration> {
        let delay = self.delay.unwrap_or(Duration::from_secs(1));
        let max = self.max_delay.unwrap_or(delay.max(Duration::from_mins(1)));
        let jitter = if self.delay.is_some() { Jitter::None } else { Jitter::Longer };
        let backoff = Backoff { first: delay, factor: self.backoff.unwrap_or(2.0), max, jitter };
        let asked = error.retry_after().unwrap_or_default();
        (retries < self.max.unwrap_or(3) && asked <= max).then(|| backoff.wait(retries).max(asked))
    }
}
