use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use hashbrown::HashTable;

use super::clock::{Clock, Moment};
use super::sharding::{Shards, Tag};
use super::{ClaimCheckRepository, MEMORY, empty_stack, no_payload};
use crate::{CamelError, Message, Text};

const SHARDS: usize = 64;
/// A shard keeps this much of the room that it frees, so that cores rarely share a counter.
const MAX_SPARE: usize = 4;

/// Keeps payloads in this process, so they are gone when it ends.
///
/// By default it holds a million payloads, each for 24 hours. A stream is read into memory as it
/// is stored, because what backs it may go when its exchange settles.
pub struct MemoryClaimCheckRepository {
    shards: Shards<Shard>,
    /// Payloads, and the spare room of shards.
    reserved: AtomicUsize,
    first_expiry: AtomicU64,
    clock: Clock,
    retention: Duration,
    max_payloads: usize,
}

#[derive(Default)]
struct Shard {
    spare: usize,
    values: HashTable<(Text, Tag, Stored)>,
    stacks: HashMap<Text, VecDeque<Stored>>,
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
            shards: Shards::new(SHARDS),
            reserved: AtomicUsize::new(0),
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
        self.shards
            .each()
            .map(|shard| {
                shard.values.len() + shard.stacks.values().map(VecDeque::len).sum::<usize>()
            })
            .sum()
    }

    /// Whether it holds no payload.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For a payload that is not a stream.
    #[inline]
    pub(crate) fn set_now(&self, key: &Text, payload: Message) -> Result<(), CamelError> {
        let stored = self.admit(payload);
        let (mut shard, tag) = self.shards.of(key);
        if let Some((.., held)) = shard.values.find_mut(tag.hash(), |(held, ..)| held == key) {
            *held = stored;
            return Ok(());
        }
        if !self.take_room(&mut shard) {
            drop(shard);
            self.reserve_the_last_room()?;
            (shard, _) = self.shards.of(key);
            // Another may have come meanwhile.
            self.take_value(&mut shard, key, tag);
        }
        shard
            .values
            .insert_unique(tag.hash(), (key.clone(), tag, stored), |(_, tag, _)| tag.hash());
        Ok(())
    }

    #[inline]
    pub(crate) fn get_and_remove_now(&self, key: &str) -> Result<Message, CamelError> {
        let (mut shard, tag) = self.shards.of(key);
        let taken = self.take_value(&mut shard, key, tag);
        drop(shard);
        self.unless_expired(taken).ok_or_else(|| no_payload(key))
    }

    #[inline]
    fn admit(&self, payload: Message) -> Stored {
        let now = self.clock.now();
        // A sweep visits every payload, so it waits for a batch unless the room is needed.
        if now.0 >= self.first_expiry.load(Relaxed) {
            self.sweep_if_due(now, self.retention / 8);
        }
        Stored { payload, expires: now.after(self.retention) }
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
                self.reserved.fetch_sub(1, Relaxed);
            }
            stored.expires > now
        };
        for mut shard in self.shards.each() {
            shard.values.retain(|(.., stored)| keep(stored));
            shard.stacks.retain(|_, stack| {
                stack.retain(&mut keep);
                !stack.is_empty()
            });
        }
        self.first_expiry.fetch_min(first_expiry.0, Relaxed);
    }

    #[inline]
    fn take_room(&self, shard: &mut Shard) -> bool {
        shard.spare.checked_sub(1).map(|spare| shard.spare = spare).is_some() || self.reserve_room()
    }

    fn reserve_room(&self) -> bool {
        self.reserved
            .fetch_update(Relaxed, Relaxed, |held| (held < self.max_payloads).then_some(held + 1))
            .is_ok()
    }

    /// No shard may be locked.
    #[cold]
    fn reserve_the_last_room(&self) -> Result<(), CamelError> {
        self.sweep_if_due(self.clock.now(), Duration::ZERO);
        if self.shards.each().any(|mut shard| self.take_room(&mut shard)) {
            return Ok(());
        }
        Err(CamelError::RepositoryFull(format!(
            "the memory claim-check repository is full, with {} payloads; check them out, or raise `max_payloads`",
            self.max_payloads
        ).into()))
    }

    #[inline]
    fn free_room(&self, shard: &mut Shard) {
        if shard.spare < MAX_SPARE {
            shard.spare += 1;
        } else {
            self.reserved.fetch_sub(1, Relaxed);
        }
    }

    #[inline]
    fn take_value(&self, shard: &mut Shard, key: &str, tag: Tag) -> Option<Stored> {
        let ((.., stored), _) =
            shard.values.find_entry(tag.hash(), |(held, ..)| **held == *key).ok()?.remove();
        self.free_room(shard);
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
        let (shard, tag) = self.shards.of(key);
        let held = shard.values.find(tag.hash(), |(held, _, stored)| {
            **held == *key && stored.expires > self.clock.now()
        });
        held.map(|(.., stored)| stored.payload.clone()).ok_or_else(|| no_payload(key))
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.get_and_remove_now(key)
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        let (mut shard, tag) = self.shards.of(key);
        self.take_value(&mut shard, key, tag);
        Ok(())
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        payload.body.load().await?;
        let stored = self.admit(payload);
        if !self.take_room(&mut self.shards.of(key).0) {
            self.reserve_the_last_room()?;
        }
        self.shards.of(key).0.stacks.entry(key.into()).or_default().push_back(stored);
        Ok(())
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        let (mut shard, _) = self.shards.of(key);
        let top = shard
            .stacks
            .get_mut(key)
            .and_then(VecDeque::pop_back)
            .inspect(|_| self.free_room(&mut shard));
        if shard.stacks.get(key).is_some_and(VecDeque::is_empty) {
            shard.stacks.remove(key);
        }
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
