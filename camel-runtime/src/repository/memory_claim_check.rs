use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use dashmap::{DashMap, Entry};

use super::clock::{Clock, Moment};
use super::{ClaimCheckRepository, MEMORY, empty_stack, no_payload};
use crate::{CamelError, Message, Text};

/// Keeps payloads in this process, so they are gone when it ends.
///
/// By default it holds a million payloads, each for 24 hours. A stream is read into memory as it
/// is stored, because what backs it may go when its exchange settles.
pub struct MemoryClaimCheckRepository {
    values: DashMap<Text, Stored>,
    stacks: DashMap<Text, VecDeque<Stored>>,
    held: AtomicUsize,
    /// No payload expires before this moment.
    first_expiry: AtomicU64,
    clock: Clock,
    retention: Duration,
    max_payloads: usize,
}

struct Stored {
    payload: Message,
    expires: Moment,
}

impl MemoryClaimCheckRepository {
    /// An empty repository with the default limits.
    #[must_use]
    pub fn new() -> Self {
        Self {
            values: DashMap::new(),
            stacks: DashMap::new(),
            held: AtomicUsize::new(0),
            first_expiry: AtomicU64::new(0),
            clock: Clock::new(),
            retention: Duration::from_hours(24),
            max_payloads: 1_000_000,
        }
    }

    /// How long a payload that nobody takes is kept.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// How many payloads, single and stacked, it holds before it refuses more.
    #[must_use]
    pub fn max_payloads(self, max_payloads: usize) -> Self {
        Self { max_payloads, ..self }
    }

    /// How many payloads it holds.
    #[must_use]
    pub fn len(&self) -> usize {
        self.sweep_if_due(self.clock.now(), Duration::ZERO);
        self.held.load(Relaxed)
    }

    /// Whether it holds no payload.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    async fn admit(&self, payload: Message) -> Result<Stored, CamelError> {
        payload.body.load().await?;
        let now = self.clock.now();
        // A sweep visits every payload, so it waits for a batch unless the room is needed.
        let full = self.held.load(Relaxed) >= self.max_payloads;
        self.sweep_if_due(now, if full { Duration::ZERO } else { self.retention / 8 });
        Ok(Stored { payload, expires: now.after(self.retention) })
    }

    fn sweep_if_due(&self, now: Moment, patience: Duration) {
        if now < Moment(self.first_expiry.load(Relaxed)).after(patience) {
            return;
        }
        let mut first_expiry = now.after(self.retention);
        self.first_expiry.store(first_expiry.0, Relaxed);
        let mut keep = |stored: &Stored| {
            if stored.expires > now {
                first_expiry = first_expiry.min(stored.expires);
            } else {
                self.held.fetch_sub(1, Relaxed);
            }
            stored.expires > now
        };
        self.values.retain(|_, stored| keep(stored));
        self.stacks.retain(|_, stack| {
            stack.retain(&mut keep);
            !stack.is_empty()
        });
        self.first_expiry.fetch_min(first_expiry.0, Relaxed);
    }

    fn reserve_room(&self) -> Result<(), CamelError> {
        let reserved = self
            .held
            .fetch_update(Relaxed, Relaxed, |held| (held < self.max_payloads).then_some(held + 1));
        reserved.map(drop).map_err(|held| {
            CamelError::RepositoryFull(format!(
                "the memory claim-check repository is full, with {held} payloads; check them out, or raise \
                 `max_payloads`"
            ))
        })
    }

    /// Gives up the room of a payload that has left its map, and returns it unless it had expired.
    fn hand_out(&self, stored: Stored) -> Option<Message> {
        self.held.fetch_sub(1, Relaxed);
        (stored.expires > self.clock.now()).then_some(stored.payload)
    }
}

#[async_trait]
impl ClaimCheckRepository for MemoryClaimCheckRepository {
    fn name(&self) -> &str {
        MEMORY
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        let stored = self.admit(payload).await?;
        let entry = self.values.entry(key.into());
        if matches!(entry, Entry::Vacant(_)) {
            self.reserve_room()?;
        }
        entry.insert(stored);
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        let stored = self.values.get(key).filter(|stored| stored.expires > self.clock.now());
        stored.map(|stored| stored.payload.clone()).ok_or_else(|| no_payload(key))
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        let removed = self.values.remove(key);
        removed.and_then(|(_, stored)| self.hand_out(stored)).ok_or_else(|| no_payload(key))
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        if self.values.remove(key).is_some() {
            self.held.fetch_sub(1, Relaxed);
        }
        Ok(())
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        let stored = self.admit(payload).await?;
        self.reserve_room()?;
        self.stacks.entry(key.into()).or_default().push_back(stored);
        Ok(())
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        let mut top = None;
        self.stacks.remove_if_mut(key, |_, stack| {
            top = stack.pop_back();
            stack.is_empty()
        });
        top.and_then(|stored| self.hand_out(stored)).ok_or_else(|| empty_stack(key))
    }
}

impl Default for MemoryClaimCheckRepository {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryClaimCheckRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryClaimCheckRepository")
            .field("retention", &self.retention)
            .field("max_payloads", &self.max_payloads)
            .finish_non_exhaustive()
    }
}
