use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use dashmap::{DashMap, Entry};

use super::capacity::Capacity;
use super::clock::{Clock, Moment};
use super::key_hasher::KeyHashing;
use super::{ClaimCheckRepository, MEMORY, empty_stack, no_payload};
use crate::{CamelError, Message, Text};

const SHARDS: usize = 64;
const DEFAULT_RETENTION: Duration = Duration::from_hours(24);

/// Keeps payloads in this process, so they are gone when it ends.
///
/// By default it holds a million payloads, each for 24 hours. A stream is read into memory as it
/// is stored, because what backs it may go when its exchange settles.
pub struct MemoryClaimCheckRepository {
    values: DashMap<Text, Stored, KeyHashing>,
    /// No stack in it is empty.
    stacks: DashMap<Text, VecDeque<Stored>, KeyHashing>,
    capacity: Capacity,
    /// No payload expires before this [`Moment`].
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
            values: DashMap::with_hasher_and_shard_amount(KeyHashing::default(), SHARDS),
            stacks: DashMap::with_hasher_and_shard_amount(KeyHashing::default(), SHARDS),
            capacity: Capacity::default(),
            first_expiry: AtomicU64::new(Moment(0).after(DEFAULT_RETENTION).0),
            clock: Clock::new(),
            retention: DEFAULT_RETENTION,
            max_payloads: 1_000_000,
        }
    }

    /// How long a payload that nobody takes is kept.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        self.first_expiry.fetch_min(Moment(0).after(retention).0, Relaxed);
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
        self.values.len() + self.stacks.iter().map(|stack| stack.len()).sum::<usize>()
    }

    /// Whether it holds no payload.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `set` with no future. A body that is a stream must have been loaded.
    #[inline]
    pub(crate) fn set_now(&self, key: &Text, payload: Message) -> Result<(), CamelError> {
        let stored = self.with_expiry(payload);
        match self.values.entry(key.clone()) {
            Entry::Occupied(mut held) => *held.get_mut() = stored,
            Entry::Vacant(vacant) if self.capacity.take(self.max_payloads) => {
                vacant.insert(stored);
            }
            Entry::Vacant(vacant) => return self.set_when_full(vacant.into_key(), stored),
        }
        Ok(())
    }

    #[cold]
    fn set_when_full(&self, key: Text, stored: Stored) -> Result<(), CamelError> {
        self.sweep_for_a_slot()?;
        // The shard was unlocked for the sweep, so another thread may have set the key.
        if self.values.insert(key, stored).is_some() {
            self.capacity.free();
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn get_and_remove_now(&self, key: &str) -> Result<Message, CamelError> {
        self.unless_expired(self.take_value(key)).ok_or_else(|| no_payload(key))
    }

    #[inline]
    fn with_expiry(&self, payload: Message) -> Stored {
        let now = self.clock.now();
        // A sweep visits every payload, so it is put off until many may have expired.
        if now.0 >= self.first_expiry.load(Relaxed) {
            self.sweep_if_due(now, self.retention / 8);
        }
        Stored { payload, expires: now.after(self.retention) }
    }

    /// Drops every expired payload, if the first expiry was at least `delay` ago. It locks each
    /// shard, so the caller must hold no entry of either map.
    fn sweep_if_due(&self, now: Moment, delay: Duration) {
        if now < Moment(self.first_expiry.load(Relaxed)).after(delay) {
            return;
        }
        let mut first_expiry = now.after(self.retention);
        self.first_expiry.store(first_expiry.0, Relaxed);
        let mut keep = |stored: &Stored| {
            if stored.expires > now {
                first_expiry = first_expiry.min(stored.expires);
            } else {
                self.capacity.free();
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

    /// Takes a slot that an expired payload held. The caller must hold no entry of either map.
    #[cold]
    fn sweep_for_a_slot(&self) -> Result<(), CamelError> {
        self.sweep_if_due(self.clock.now(), Duration::ZERO);
        if self.capacity.take(self.max_payloads) {
            return Ok(());
        }
        Err(CamelError::RepositoryFull(format!(
            "the memory claim-check repository is full, with {} payloads; check them out, or raise `max_payloads`",
            self.max_payloads
        ).into()))
    }

    #[inline]
    fn take_value(&self, key: &str) -> Option<Stored> {
        let (_, stored) = self.values.remove(key)?;
        self.capacity.free();
        Some(stored)
    }

    #[inline]
    fn unless_expired(&self, stored: Option<Stored>) -> Option<Message> {
        stored.filter(|stored| stored.expires > self.clock.now()).map(|stored| stored.payload)
    }
}

#[async_trait]
impl ClaimCheckRepository for MemoryClaimCheckRepository {
    fn name(&self) -> &str {
        MEMORY
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        payload.body.load().await?;
        self.set_now(&key.into(), payload)
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        let held = self.values.get(key).filter(|stored| stored.expires > self.clock.now());
        held.map(|stored| stored.payload.clone()).ok_or_else(|| no_payload(key))
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.get_and_remove_now(key)
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.take_value(key);
        Ok(())
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        payload.body.load().await?;
        let stored = self.with_expiry(payload);
        if !self.capacity.take(self.max_payloads) {
            self.sweep_for_a_slot()?;
        }
        self.stacks.entry(key.into()).or_default().push_back(stored);
        Ok(())
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        let mut top = None;
        self.stacks.remove_if_mut(key, |_, stack| {
            top = stack.pop_back().inspect(|_| self.capacity.free());
            stack.is_empty()
        });
        self.unless_expired(top).ok_or_else(|| empty_stack(key))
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
