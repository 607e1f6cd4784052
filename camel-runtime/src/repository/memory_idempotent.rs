use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::clock::{Clock, Moment};
use super::key_table::KeyTable;
use super::sharding::{KeyHash, Shards, Tag};
use super::{Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, MEMORY};
use crate::CamelError;
use crate::telemetry::logging::{LogLevel, log};

const MAX_SHARDS: usize = 32;
/// The fewest keys for each shard. Smaller shards would fill too unevenly.
const MIN_SHARE: usize = 16_384;

/// Keeps keys in this process, so they are gone when it ends. It has [`Leases`].
///
/// By default it keeps a done key for 24 hours, and a million of them. Past that it
/// forgets the oldest, which it logs and [counts](Self::evicted). A key in flight is never evicted.
pub struct MemoryIdempotentRepository {
    shards: Shards<KeyTable>,
    max_keys_per_shard: usize,
    evicted: AtomicU64,
    clock: Clock,
    retention: Duration,
    max_keys: usize,
}

impl MemoryIdempotentRepository {
    /// An empty repository with the default limits.
    #[must_use]
    pub fn new() -> Self {
        Self::with(Duration::from_hours(24), 1_000_000)
    }

    fn with(retention: Duration, max_keys: usize) -> Self {
        let count = 1 << (max_keys / MIN_SHARE).clamp(1, MAX_SHARDS).ilog2();
        let share = max_keys.div_ceil(count);
        // Keys spread over the shards at random. Each shard gets six standard deviations of slack,
        // so that none is full before the repository is.
        let slack = if count == 1 { 0 } else { 6 * share.isqrt() };
        let max_keys_per_shard = share + slack;
        Self {
            shards: Shards::new(count),
            max_keys_per_shard,
            evicted: 0.into(),
            clock: Clock::new(),
            retention,
            max_keys,
        }
    }

    /// How long a done key is remembered.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// How many done keys are remembered. From 32,768 up it may keep 5% more. Set it before any are added,
    /// since it starts empty again.
    #[must_use]
    pub fn max_keys(self, max_keys: usize) -> Self {
        Self::with(self.retention, max_keys)
    }

    /// How many keys were forgotten before their retention ended, to stay within `max_keys`.
    #[must_use]
    pub fn evicted(&self) -> u64 {
        self.evicted.load(Relaxed)
    }

    #[inline]
    pub(crate) fn hash(&self, key: &str) -> KeyHash {
        self.shards.hash(key)
    }

    #[inline]
    pub(crate) fn claim_now(
        &self,
        key: &str,
        hash: KeyHash,
        owner: LeaseOwner,
        lease: Duration,
        now: Instant,
    ) -> Claim {
        let now = self.clock.at(now);
        let (mut table, tag) = self.shards.at(hash);
        if table.is_done(key, tag, now) {
            return Claim::Done;
        }
        match table.lease(key, tag) {
            Some(held) if held.until > now && held.owner != owner => return Claim::InFlight,
            Some(held) => {
                held.owner = owner;
                held.until = now.after(lease);
            }
            None => table.insert_lease(key, tag, owner, now.after(lease)),
        }
        Claim::Acquired
    }

    #[inline]
    pub(crate) fn confirm_now<'a>(&self, keys: impl IntoIterator<Item = (&'a str, KeyHash)>) {
        let now = self.clock.now();
        for (key, hash) in keys {
            let (mut table, tag) = self.shards.at(hash);
            let evicted = self.mark_done(&mut table, key, tag, now);
            drop(table);
            self.report(evicted);
        }
    }

    #[inline]
    pub(super) fn release_now(&self, key: &str, owner: LeaseOwner) -> bool {
        // A lapsed lease is removed too, since nothing else would free its memory.
        let (mut table, tag) = self.shards.of(key);
        let is_owner = table.lease(key, tag).is_some_and(|held| held.owner == owner);
        is_owner && table.take_lease(key, tag).is_some_and(|held| held.until > self.clock.now())
    }

    /// Marks the key done, and returns how many other keys were evicted to make room.
    #[inline]
    fn mark_done(&self, table: &mut KeyTable, key: &str, tag: Tag, now: Moment) -> u64 {
        if table.mark_done(key, tag, now, now.after(self.retention)) {
            table.trim(now, self.max_keys_per_shard)
        } else {
            0
        }
    }

    #[inline]
    fn report(&self, count: u64) {
        if count == 0 {
            return;
        }
        let before = self.evicted.fetch_add(count, Relaxed);
        let evicted = before + count;
        // A full repository evicts for every message, so this logs only when the total reaches a
        // power of two.
        if evicted.leading_zeros() != before.leading_zeros() {
            log(
                LogLevel::Warn,
                None,
                format_args!(
                    "the memory idempotent repository is at its `max_keys` of {}, and has evicted {evicted} keys; \
                     their duplicates will run again",
                    self.max_keys
                ),
            );
        }
    }
}

#[async_trait]
impl IdempotentRepository for MemoryIdempotentRepository {
    fn name(&self) -> &str {
        MEMORY
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        let now = self.clock.now();
        let (mut table, tag) = self.shards.of(key);
        let evicted = (table.state(key, tag, now) == KeyState::Absent)
            .then(|| self.mark_done(&mut table, key, tag, now));
        drop(table);
        Ok(evicted.map(|evicted| self.report(evicted)).is_some())
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        let (mut table, tag) = self.shards.of(key);
        table.take_lease(key, tag);
        table.remove_done(key, tag);
        Ok(())
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.shards.each().for_each(|mut table| *table = KeyTable::default());
        Ok(())
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl Leases for MemoryIdempotentRepository {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        Ok(self.claim_now(key, self.hash(key), owner, lease, Instant::now()))
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let now = self.clock.now();
        let (mut table, tag) = self.shards.of(key);
        let held = table.lease(key, tag).filter(|held| held.owner == owner && held.until > now);
        Ok(held.map(|held| held.until = now.after(lease)).is_some())
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.confirm_now([(key, self.hash(key))]);
        Ok(())
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        self.confirm_now(keys.iter().map(|key| (*key, self.hash(key))));
        Ok(())
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        Ok(self.release_now(key, owner))
    }

    async fn revoke(&self, key: &str) -> Result<bool, CamelError> {
        let (mut table, tag) = self.shards.of(key);
        Ok(table.take_lease(key, tag).is_some_and(|held| held.until > self.clock.now()))
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let (mut table, tag) = self.shards.of(key);
        Ok(table.state(key, tag, self.clock.now()))
    }
}

impl Default for MemoryIdempotentRepository {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryIdempotentRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryIdempotentRepository")
            .field("retention", &self.retention)
            .field("max_keys", &self.max_keys)
            .finish_non_exhaustive()
    }
}
