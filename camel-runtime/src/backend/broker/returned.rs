//! Recognises a message that was handed back when the broker delivers it again, so that its age and
//! its backoff carry on.
//!
//! Brokers give a message no identity of their own, so the body stands in for one. Two messages with
//! equal bodies may swap histories, which changes only how long each waits.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::time::Duration;

use tokio::time::Instant;

use crate::Body;

/// A message that has not come again by then has probably gone to another consumer.
const MEMORY: Duration = Duration::from_secs(30);
const MAX_ENTRIES: usize = 100_000;

#[derive(Clone, Copy)]
pub(super) struct History {
    pub(super) first_seen: Instant,
    /// How many outages in a row the message has met.
    pub(super) outages: u32,
}

#[derive(Default)]
pub(super) struct Returned(HashMap<u64, Entry>);

struct Entry {
    history: History,
    /// How many messages with this body are with the broker.
    count: usize,
    returned_at: Instant,
}

impl Returned {
    pub(super) fn remember(&mut self, body: &Body, history: History) {
        if self.0.len() < MAX_ENTRIES {
            let hash = self.hash(body);
            let count = self.0.get(&hash).map_or(1, |entry| entry.count + 1);
            self.0.insert(hash, Entry { history, count, returned_at: Instant::now() });
        }
    }

    /// The history of a message that has just arrived.
    pub(super) fn recall(&mut self, body: &Body) -> History {
        self.take(body).unwrap_or_else(|| History { first_seen: Instant::now(), outages: 0 })
    }

    pub(super) fn forget_old(&mut self) {
        self.0.retain(|_, entry| entry.returned_at.elapsed() < MEMORY);
    }

    fn take(&mut self, body: &Body) -> Option<History> {
        if self.0.is_empty() {
            return None;
        }
        let hash = self.hash(body);
        let entry = self.0.get_mut(&hash)?;
        entry.count -= 1;
        if entry.count > 0 { Some(entry.history) } else { Some(self.0.remove(&hash)?.history) }
    }

    fn hash(&self, body: &Body) -> u64 {
        self.0.hasher().hash_one(body.as_slice().unwrap_or_default())
    }
}
