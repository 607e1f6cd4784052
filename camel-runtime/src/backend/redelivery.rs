//! How long a message that was handed back waits before it comes again.

use std::time::Duration;

use crate::HandBack;
use crate::engine::backoff::{Backoff, Jitter, MAX_RETRY_AFTER};

/// In an outage the wait doubles up to this many times the delay.
const MAX_GROWTH: u32 = 32;
/// The wait does not grow beyond this, so that messages flow soon after an outage ends.
const MAX_GROWN: Duration = Duration::from_secs(30);
/// A longer delay is as good as for ever, and could overflow a clock.
pub(super) const MAX_WAIT: Duration = Duration::from_hours(365 * 24);

/// A source's `redelivery_delay`, and the waits that follow from it.
#[derive(Clone, Copy, Debug)]
pub struct RedeliveryDelay(pub Duration);

impl RedeliveryDelay {
    /// The wait after `reason`, for a message that has already met `outages` outages in a row.
    ///
    /// A failed attempt waits for the delay. In an outage the wait doubles each time, up to 32
    /// times the delay or 30 seconds. A `Retry-After` of up to an hour lengthens either.
    #[must_use]
    pub fn after(self, reason: &HandBack, outages: u32) -> Duration {
        let asked = reason.error().retry_after().unwrap_or_default().min(MAX_RETRY_AFTER);
        let own = if reason.counts_as_attempt() { self.0 } else { self.in_outage(outages) };
        own.max(asked).min(MAX_WAIT)
    }

    fn in_outage(self, outages: u32) -> Duration {
        // A delay of zero would never grow.
        let first = self.0.max(Duration::from_millis(1));
        let max = first.saturating_mul(MAX_GROWTH).min(MAX_GROWN).max(first);
        Backoff { first, factor: 2.0, max, jitter: Jitter::Longer }.wait(outages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorClass;

    const SECOND: Duration = Duration::from_secs(1);

    fn seconds(delay: Duration, class: ErrorClass, asked: u32, outages: u32) -> u64 {
        let reason = HandBack(class.of("no").retry_after(SECOND * asked).into());
        RedeliveryDelay(delay).after(&reason, outages).as_secs()
    }

    #[test]
    fn only_an_outage_makes_the_wait_grow() {
        let waits =
            |class| [0, 1, 2, 5, u32::MAX].map(|outages| seconds(SECOND, class, 0, outages));
        assert_eq!(waits(ErrorClass::Outage), [1, 2, 4, 30, 30]);
        assert_eq!(waits(ErrorClass::FailedAttempt), [1; 5]);
        assert_eq!(seconds(SECOND * 600, ErrorClass::Outage, 0, 9), 600);
    }

    #[test]
    fn retry_after_is_honoured_up_to_an_hour() {
        for class in [ErrorClass::Outage, ErrorClass::FailedAttempt] {
            assert_eq!([120, 86_400].map(|asked| seconds(SECOND, class, asked, 0)), [120, 3600]);
        }
    }
}
