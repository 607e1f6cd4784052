//! How long to wait before trying again. Every retry and every poll takes its waits from here.

use std::time::Duration;

/// The longest `Retry-After` that a waiting message obeys, so that one wrong answer cannot hold it
/// for days.
pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Waits that grow by a factor, up to a maximum.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The first wait.
    pub first: Duration,
    /// What each wait is multiplied by to give the next.
    pub factor: f64,
    /// The longest wait.
    pub max: Duration,
    /// How each wait is varied.
    pub jitter: Jitter,
}

/// A random change to each wait, so that processes which failed together do not retry together.
#[derive(Clone, Copy, Debug)]
pub enum Jitter {
    /// For a delay that the user has fixed.
    None,
    /// Up to an eighth longer, for a default that the manual states as a minimum.
    Longer,
    /// Up to a quarter shorter or longer.
    EitherWay,
}

impl Backoff {
    /// Waits that double from `first` to `max`, with jitter.
    pub const fn doubling(first: Duration, max: Duration) -> Self {
        Self { first, factor: 2.0, max, jitter: Jitter::EitherWay }
    }

    /// The wait after `retries` earlier ones. It is never above the maximum.
    pub fn wait(self, retries: u32) -> Duration {
        let scaled = |wait: Duration, factor: f64| {
            Duration::try_from_secs_f64(wait.as_secs_f64() * factor)
                .map_or(self.max, |wait| wait.min(self.max))
        };
        let plain = scaled(self.first, self.factor.powf(retries.into()).min(f64::MAX));
        // The generator belongs to the thread, so a test that seeds it gets the same waits again.
        let jittered = match self.jitter {
            Jitter::None => return plain,
            Jitter::Longer => scaled(plain, 1.0 + fastrand::f64() / 8.0),
            Jitter::EitherWay => scaled(plain, 0.75 + fastrand::f64() / 2.0),
        };
        // Timers count whole milliseconds, and logs are easier to read in those.
        let fraction = Duration::from_nanos((jittered.subsec_nanos() % 1_000_000).into());
        Some(jittered.saturating_sub(fraction)).filter(|wait| !wait.is_zero()).unwrap_or(plain)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn waits_are_spread_and_stay_under_the_maximum() {
        fastrand::seed(1);
        let backoff = Backoff::doubling(SECOND, SECOND * 10);
        for (retries, least, most) in [(0, 750, 1250), (2, 3000, 5000), (u32::MAX, 7500, 10_000)] {
            let waits: HashSet<u128> =
                (0..200).map(|_| backoff.wait(retries).as_millis()).collect();
            assert!(waits.len() > 50, "{waits:?}");
            assert!(waits.iter().all(|wait| (least..=most).contains(wait)), "{waits:?}");
        }
    }

    #[test]
    fn a_fixed_delay_is_exact() {
        let backoff = Backoff { jitter: Jitter::None, ..Backoff::doubling(SECOND, SECOND * 5) };
        assert_eq!(
            [0, 1, 2, 3].map(|retries| backoff.wait(retries).as_millis()),
            [1000, 2000, 4000, 5000]
        );
    }
}
