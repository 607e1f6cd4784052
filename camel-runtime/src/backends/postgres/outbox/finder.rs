//! Decides which part of the outbox to read next, so that the cost of finding a message does not
//! depend on how many rows wait.
//!
//! The frontier reads each row once, in order. From then on the [`Agenda`] remembers the row's lane,
//! and only the lane's head is asked for. A row can also appear behind the frontier, since
//! transactions commit in any order. So each poll reads the newest window again, and one more window
//! of a sweep that goes back from there.

use std::time::Duration;

use tokio::time::Instant;

use super::Table;
use super::agenda::{Agenda, Origin};
use super::search::{Lane, WINDOW};
use crate::CamelError;

/// How many windows the short sweep goes back.
const SHORT_SWEEP: usize = 30;
/// However short `poll` is, an outbox of more than a window is swept no more often than this.
const MIN_SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// Reading that may find nothing must not slow a busy relay. So it is followed by a rest of this
/// many times its length, up to [`MAX_REST`].
const REST: u32 = 9;
const MAX_REST: Duration = Duration::from_secs(1);
/// A longer `poll` is as good as for ever, and could overflow the clock.
const MAX_POLL: Duration = Duration::from_hours(365 * 24);

pub(super) struct Finder<'a> {
    table: &'a Table,
    poll: Duration,
    /// The last position that the frontier has read.
    frontier: i64,
    frontier_at: Instant,
    /// Whether the frontier is held up by rows that wait or fail. Sweeps then start from the end of
    /// the outbox. Otherwise they start from the frontier, so that older messages go first.
    is_held_up: bool,
    /// Keys whose head has been acknowledged. They stay active in the agenda until they are asked for.
    followed: Vec<Lane>,
    due_at: Instant,
    sweep_at: Instant,
    /// Whether the newest window was full, and had something to take.
    has_more_newest: bool,
    /// The position before the newest window, if that was full.
    sweep_start: Option<i64>,
    /// The one whose turn is next comes first.
    sweeps: [Sweep; 2],
}

struct Sweep {
    origin: Origin,
    max_windows: usize,
    /// Where its next window ends, and how many it has read. It is `None` between passes.
    cursor: Option<(i64, usize)>,
    /// Whether its last window was full, and had something to take.
    has_more: bool,
}

impl<'a> Finder<'a> {
    pub(super) fn new(table: &'a Table, poll: Duration) -> Self {
        let now = Instant::now();
        let sweep =
            |origin, max_windows| Sweep { origin, max_windows, cursor: None, has_more: false };
        Self {
            table,
            poll: poll.min(MAX_POLL),
            frontier: 0,
            frontier_at: now,
            is_held_up: false,
            followed: Vec::new(),
            due_at: now,
            sweep_at: now,
            has_more_newest: false,
            sweep_start: None,
            sweeps: [sweep(Origin::ShortSweep, SHORT_SWEEP), sweep(Origin::FullSweep, usize::MAX)],
        }
    }

    pub(super) fn follow(&mut self, key: Lane) {
        self.followed.push(key);
    }

    /// When there is next something to read, if the agenda has no candidates.
    pub(super) fn next_read(&self) -> Instant {
        let has_more = self.has_more_newest || self.sweeps.iter().any(|sweep| sweep.has_more);
        if has_more || !self.followed.is_empty() {
            return Instant::now();
        }
        self.frontier_at.min(self.due_at).min(self.sweep_at)
    }

    /// Makes the reads that are due. `is_busy` says that messages are being relayed, and
    /// `is_failing` that all of them fail.
    pub(super) async fn find(
        &mut self,
        agenda: &mut Agenda,
        is_busy: bool,
        is_failing: bool,
    ) -> Result<(), CamelError> {
        let now = Instant::now();
        if self.frontier_at <= now && !agenda.has_queued(Origin::New) {
            self.advance_frontier(agenda, is_busy).await?;
        }
        self.is_held_up |= is_failing;
        if !self.followed.is_empty() && !agenda.has_queued(Origin::Followed) {
            let keys = &self.followed[..self.followed.len().min(WINDOW)];
            let heads = self.table.heads_of(keys).await?;
            for key in self.followed.drain(..keys.len()) {
                agenda.release(&key);
            }
            agenda.add(Origin::Followed, heads);
        }
        if self.due_at <= now && !agenda.has_queued(Origin::Due) {
            self.ask_for_due(agenda).await?;
        }
        self.sweep(agenda, is_busy, is_failing).await
    }

    /// Reads the newest window and one of a sweep, if it is time. Between those times, a relay that
    /// has nothing else to take reads on wherever it last found something.
    async fn sweep(
        &mut self,
        agenda: &mut Agenda,
        is_busy: bool,
        is_failing: bool,
    ) -> Result<(), CamelError> {
        let began = Instant::now();
        let is_time = self.sweep_at <= began;
        // While all fail the queue is slow to empty, and must not keep a newer message out.
        let has_room = is_failing || !agenda.has_queued(Origin::Newest);
        if is_time && has_room || self.has_more_newest && !agenda.has_candidates() {
            self.read_newest(agenda).await?;
        }
        for (index, sweep) in self.sweeps.iter_mut().enumerate() {
            let has_turn = is_time && index == 0 && !agenda.has_queued(sweep.origin);
            if has_turn || sweep.has_more && !agenda.has_candidates() {
                sweep.step(self.table, agenda, self.sweep_start).await?;
            }
        }
        if is_time {
            self.sweep_at = began + self.poll;
            if self.sweep_start.is_some() {
                let rested = if is_busy { rested(began) } else { began };
                self.sweep_at = self.sweep_at.max(began + MIN_SWEEP_INTERVAL).max(rested);
            }
            self.sweeps.reverse();
        }
        Ok(())
    }

    async fn advance_frontier(
        &mut self,
        agenda: &mut Agenda,
        is_busy: bool,
    ) -> Result<(), CamelError> {
        let began = Instant::now();
        let window = self.table.window_after(self.frontier).await?;
        self.frontier = window.edge.unwrap_or(self.frontier);
        let has_found = agenda.add(Origin::New, window.heads);
        let was_held_up = self.is_held_up;
        self.is_held_up = window.is_full && (was_held_up || !has_found);
        self.has_more_newest |= self.is_held_up && !was_held_up;
        self.frontier_at = match (window.is_full, has_found) {
            (false, _) => began + self.poll,
            (true, false) if is_busy => rested(began),
            (true, _) => began,
        };
        Ok(())
    }

    async fn ask_for_due(&mut self, agenda: &mut Agenda) -> Result<(), CamelError> {
        let lanes = agenda.due();
        if !lanes.is_empty() {
            let heads = self.table.heads_of(&lanes).await?;
            for lane in &lanes {
                agenda.end_wait(lane);
            }
            agenda.add(Origin::Due, heads);
        }
        if lanes.len() < WINDOW {
            self.due_at = Instant::now() + self.poll;
        }
        Ok(())
    }

    async fn read_newest(&mut self, agenda: &mut Agenda) -> Result<(), CamelError> {
        let end = if self.is_held_up { i64::MAX } else { self.frontier };
        let window = self.table.window_up_to(end).await?;
        if window.edge.is_none() {
            // No row is behind the frontier, and a table that is made anew starts from 1 again.
            self.frontier = 0;
        }
        agenda.clear_queue(Origin::Newest);
        self.has_more_newest = agenda.add(Origin::Newest, window.heads) && window.is_full;
        self.sweep_start = window.edge.filter(|_| window.is_full).map(|edge| edge - 1);
        Ok(())
    }
}

/// When the rest ends, after reading since `began`.
fn rested(began: Instant) -> Instant {
    Instant::now() + (began.elapsed() * REST).min(MAX_REST)
}

impl Sweep {
    async fn step(
        &mut self,
        table: &Table,
        agenda: &mut Agenda,
        start: Option<i64>,
    ) -> Result<(), CamelError> {
        let Some((end, read)) = start.map(|start| self.cursor.unwrap_or((start, 0))) else {
            self.cursor = None;
            self.has_more = false;
            return Ok(());
        };
        let window = table.window_up_to(end).await?;
        let goes_on = window.is_full && read + 1 < self.max_windows;
        self.cursor = window.edge.filter(|_| goes_on).map(|edge| (edge - 1, read + 1));
        self.has_more = agenda.add(self.origin, window.heads) && goes_on;
        Ok(())
    }
}
