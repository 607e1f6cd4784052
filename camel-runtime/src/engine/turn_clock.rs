//! Tells a task that runs queued exchanges when to yield.

use tokio::time::Instant;

use super::intake::MAX_TURN;

/// Reading the clock can cost as much as a short route. So while exchanges are very quick, up to this
/// many run between two readings.
const MAX_UNTIMED: u32 = 7;
/// An exchange is very quick if this many would fit in a turn.
const QUICK_IN_TURN: u32 = 1000;

pub(super) struct TurnClock {
    began: Instant,
    exchanges: u32,
    untimed_left: u32,
}

impl TurnClock {
    pub(super) fn start() -> Self {
        Self { began: Instant::now(), exchanges: 0, untimed_left: 0 }
    }

    /// Call it after each exchange.
    #[inline]
    pub(super) fn is_over(&mut self) -> bool {
        self.exchanges = self.exchanges.saturating_add(1);
        if self.untimed_left > 0 {
            self.untimed_left -= 1;
            return false;
        }
        let elapsed = self.began.elapsed();
        // A paused clock stands still, and says nothing of how quick they are.
        if !elapsed.is_zero() && elapsed * QUICK_IN_TURN < MAX_TURN * self.exchanges {
            self.untimed_left = MAX_UNTIMED;
        }
        elapsed >= MAX_TURN
    }
}
