//! Slows a relay down while every message fails.
//!
//! A row that is handed back frees its place in the prefetch. So its own backoff would not stop a
//! relay from running through a long backlog at full speed.

use std::time::Duration;

use tokio::time::Instant;

/// How many failures in a row slow the relay down, and how many messages it then takes in a round.
const ALLOWANCE: usize = 100;
const ROUND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pace {
    failures_in_a_row: usize,
    /// When the current round ends, and how many messages it has taken.
    round: Option<(Instant, usize)>,
}

impl Pace {
    pub(super) fn note_success(&mut self) {
        *self = Self::default();
    }

    pub(super) fn note_failure(&mut self) {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
    }

    pub(super) fn note_taken(&mut self, count: usize) {
        if self.is_slow() {
            let (ends, taken) = self.current_round().unwrap_or((Instant::now() + ROUND, 0));
            self.round = Some((ends, taken + count));
        }
    }

    pub(super) fn is_slow(&self) -> bool {
        self.failures_in_a_row >= ALLOWANCE
    }

    /// How many messages may be taken now.
    pub(super) fn allowance(&self) -> usize {
        let taken = self.current_round().map_or(0, |(_, taken)| taken);
        if self.is_slow() { ALLOWANCE.saturating_sub(taken) } else { usize::MAX }
    }

    /// When a message may next be taken. It is in the past if one may be now.
    pub(super) fn resumes_at(&self) -> Option<Instant> {
        self.round.filter(|(_, taken)| *taken >= ALLOWANCE).map(|(ends, _)| ends)
    }

    fn current_round(&self) -> Option<(Instant, usize)> {
        self.round.filter(|(ends, _)| Instant::now() < *ends)
    }
}
