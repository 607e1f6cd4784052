//! Deletions that wait for the next attempt at a message.
//!
//! A part can read a payload in an idempotent block and confirm its key, and its parent can then
//! fail. The payload must stay for now, because the parent may still become a dead letter. But the
//! next attempt skips the block as a duplicate, and so would never delete it. The deletion is
//! therefore left here under the key, for that duplicate to take on.
//!
//! This is kept in memory. If the next attempt is in another process, or comes too late, the payload
//! stays until it expires.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::PayloadStore;
use crate::Text;
use crate::settle::keys::KeyStore;

/// For one idempotent repository.
const MAX_KEYS: usize = 100_000;
const MAX_AGE: Duration = Duration::from_hours(1);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);

pub(in crate::settle) struct Deletion {
    pub(super) store: Arc<PayloadStore>,
    pub(super) key: Text,
    /// Of the payload, so that a newer one under the same key is left alone.
    pub(super) digest: Text,
}

/// An idempotent key that is done.
pub(super) struct DoneKey {
    store: Arc<KeyStore>,
    key: Text,
}

#[derive(Default)]
pub(in crate::settle) struct CarriedOver {
    state: Mutex<State>,
    /// Lets every claim skip the lock while nothing is here, which is nearly always.
    has_any: AtomicBool,
}

#[derive(Default)]
struct State {
    /// With when each key was first left here.
    by_key: HashMap<Text, (Instant, Vec<Deletion>)>,
    last_sweep: Option<Instant>,
}

impl DoneKey {
    pub(super) fn new(store: &Arc<KeyStore>, key: &Text) -> Self {
        Self { store: Arc::clone(store), key: key.clone() }
    }

    pub(super) fn leave(&self, deletion: Deletion) {
        let carried = &self.store.deletions;
        let mut state = carried.state.lock();
        state.forget_old();
        if state.by_key.len() < MAX_KEYS {
            let entry = state.by_key.entry(self.key.clone());
            entry.or_insert_with(|| (Instant::now(), Vec::new())).1.push(deletion);
            carried.has_any.store(true, Relaxed);
        }
    }
}

impl State {
    fn forget_old(&mut self) {
        if self.last_sweep.is_none_or(|swept| swept.elapsed() > SWEEP_INTERVAL) {
            self.by_key.retain(|_, (left, _)| left.elapsed() <= MAX_AGE);
            self.last_sweep = Some(Instant::now());
        }
    }
}

impl CarriedOver {
    #[inline]
    pub(in crate::settle) fn take(&self, key: &str) -> Option<Vec<Deletion>> {
        if self.has_any.load(Relaxed) { self.remove(key) } else { None }
    }

    /// The key's block is about to run again, and will make its own deletions.
    #[inline]
    pub(in crate::settle) fn forget(&self, key: &str) {
        if self.has_any.load(Relaxed) {
            self.remove(key);
        }
    }

    #[cold]
    fn remove(&self, key: &str) -> Option<Vec<Deletion>> {
        let mut state = self.state.lock();
        state.forget_old();
        let deletions = state.by_key.remove(key).map(|(_, deletions)| deletions);
        self.has_any.store(!state.by_key.is_empty(), Relaxed);
        deletions
    }
}
