//! What a relay knows of its outbox: which heads can be taken, and when to ask for the other lanes.
//!
//! It only saves reading. The table decides who takes a row, and a sweep finds whatever is forgotten.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::mem::take;
use std::time::Duration;

use tokio::time::Instant;

use super::search::{Head, Lane, WINDOW};

/// How many waiting lanes are remembered.
const MAX_WAITING: usize = 100_000;
/// The longest time for which a waiting lane is not asked for.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// How a head was found. Each way has a queue, and the queues take turns, so that no kind of message
/// can starve another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It was read for the first time.
    New,
    /// The message before it was acknowledged.
    Followed,
    /// Its wait ended.
    Due,
    /// It is among the newest rows.
    Newest,
    ShortSweep,
    FullSweep,
}

/// A queue, and the end of it to take from.
#[derive(Clone, Copy)]
enum Turn {
    Oldest(Origin),
    /// Only while every message fails, when the latest are the likeliest to be different.
    Latest(Origin),
}

const TURNS: [Turn; 8] = [
    Turn::Oldest(Origin::New),
    Turn::Oldest(Origin::Followed),
    Turn::Oldest(Origin::Due),
    Turn::Oldest(Origin::Newest),
    Turn::Oldest(Origin::ShortSweep),
    Turn::Oldest(Origin::FullSweep),
    Turn::Latest(Origin::Newest),
    Turn::Latest(Origin::New),
];

/// A head that has left its queue, to be taken.
pub(super) struct Candidate {
    pub(super) head: Head,
    turn: usize,
}

#[derive(Default)]
pub(super) struct Agenda {
    /// Indexed by [`Origin`]. Each is filled only when it is empty, so it holds at most a window.
    queues: [VecDeque<Head>; 6],
    next_turn: usize,
    /// The lanes that are queued, or whose head this relay has taken.
    active: HashSet<Lane>,
    waiting: HashMap<Lane, Instant>,
    by_time: BTreeSet<(Instant, Lane)>,
}

impl Agenda {
    pub(super) fn has_queued(&self, origin: Origin) -> bool {
        !self.queues[origin as usize].is_empty()
    }

    pub(super) fn has_candidates(&self) -> bool {
        self.queues.iter().any(|queue| !queue.is_empty())
    }

    /// Notes what a statement has found. It returns whether it is worth reading on at once.
    ///
    /// A head that is found before its wait has ended is queued, but is no reason to. It may be locked
    /// by another transaction, and would then be found and skipped again without a pause.
    pub(super) fn add(&mut self, origin: Origin, heads: Vec<Head>) -> bool {
        let now = Instant::now();
        let mut has_found = false;
        for head in heads {
            if self.active.contains(&head.lane) {
                continue;
            }
            if head.wait.is_zero() {
                has_found |= self.waiting.get(&head.lane).is_none_or(|due| *due <= now);
                self.end_wait(&head.lane);
                self.active.insert(head.lane.clone());
                self.queues[origin as usize].push_back(head);
            } else if !self.waiting.contains_key(&head.lane) {
                self.postpone(head.lane, head.wait);
            }
        }
        has_found
    }

    /// Empties a queue. Its lanes are due at once, unless they are found again first.
    pub(super) fn clear_queue(&mut self, origin: Origin) {
        for head in take(&mut self.queues[origin as usize]) {
            self.postpone(head.lane, Duration::ZERO);
        }
    }

    /// Notes that a lane is neither queued nor taken any more.
    pub(super) fn release(&mut self, lane: &Lane) {
        self.active.remove(lane);
    }

    /// Releases a lane, and makes it due after `wait`.
    pub(super) fn postpone(&mut self, lane: Lane, wait: Duration) {
        self.release(&lane);
        self.end_wait(&lane);
        if self.waiting.len() < MAX_WAITING {
            let due = Instant::now() + wait.min(MAX_WAIT);
            self.waiting.insert(lane.clone(), due);
            self.by_time.insert((due, lane));
        }
    }

    /// Up to a window of the lanes whose wait has ended.
    pub(super) fn due(&self) -> Vec<Lane> {
        let now = Instant::now();
        let due = self.by_time.iter().take_while(|(due, _)| *due <= now);
        due.take(WINDOW).map(|(_, lane)| lane.clone()).collect()
    }

    pub(super) fn end_wait(&mut self, lane: &Lane) {
        if let Some((lane, due)) = self.waiting.remove_entry(lane) {
            self.by_time.remove(&(due, lane));
        }
    }

    /// Takes up to `count` heads from the queues in turn.
    pub(super) fn candidates(&mut self, count: usize, is_failing: bool) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        while candidates.len() < count && self.has_candidates() {
            let turn = self.next_turn;
            self.next_turn = (turn + 1) % TURNS.len();
            let head = match TURNS[turn] {
                Turn::Oldest(origin) => self.queues[origin as usize].pop_front(),
                Turn::Latest(origin) => self.queues[origin as usize].pop_back_if(|_| is_failing),
            };
            candidates.extend(head.map(|head| Candidate { head, turn }));
        }
        candidates
    }

    /// Undoes [`candidates`](Self::candidates) for the last of them, which were not tried.
    pub(super) fn put_back(&mut self, untried: Vec<Candidate>) {
        for Candidate { head, turn } in untried.into_iter().rev() {
            self.next_turn = turn;
            match TURNS[turn] {
                Turn::Oldest(origin) => self.queues[origin as usize].push_front(head),
                Turn::Latest(origin) => self.queues[origin as usize].push_back(head),
            }
        }
    }
}
