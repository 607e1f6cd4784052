use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::clock::{Clock, Moment};
use super::key_table::{Done, KeyTable, Place};
use super::{Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, MEMORY};
use crate::CamelError;
use crate::logging::{LogLevel, log};

/// Keeps keys in this process, so they are gone when it ends. It has [`Leases`].
///
/// By default it keeps a done key for 24 hours, and at most a million of them. Past that it
/// forgets the oldest, which it logs and [counts](Self::evicted). A key in flight is never evicted.
pub struct MemoryIdempotentRepository {
    keys: KeyTable,
    /// Done keys, oldest first. Locked before `keys`, never while a guard of it is held.
    history: Mutex<VecDeque<Done>>,
    done: AtomicUsize,
    serials: AtomicU64,
    evicted: AtomicU64,
    clock: Clock,
    retention: Duration,
    max_keys: usize,
}

impl MemoryIdempotentRepository {
    /// An empty repository with the default limits.
    #[must_use]
    pub fn new() -> Self {
        Self {
            keys: KeyTable::new(),
            history: Mutex::default(),
            done: AtomicUsize::new(0),
            serials: AtomicU64::new(0),
            evicted: AtomicU64::new(0),
            clock: Clock::new(),
            retention: Duration::from_hours(24),
            max_keys: 1_000_000,
        }
    }

    /// How long a done key is remembered.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// How many done keys are remembered.
    #[must_use]
    pub fn max_keys(self, max_keys: usize) -> Self {
        Self { max_keys, ..self }
    }

    /// How many keys were forgotten before their retention ended, to stay within `max_keys`.
    #[must_use]
    pub fn evicted(&self) -> u64 {
        self.evicted.load(Relaxed)
    }

    /// Marks the key done, and says whether that changed it. `add` spares a key that is in flight.
    #[inline]
    fn mark_done(&self, key: &str, spares_lease: bool) -> bool {
        let (now, serial) = (self.clock.now(), self.serials.fetch_add(1, Relaxed));
        let mut place = self.keys.place(key);
        if spares_lease && place.lease().is_some_and(|lease| lease.until > now) {
            return false;
        }
        let Some(done) = self.write_done(&mut place, now, serial) else { return false };
        self.done.fetch_add(1, Relaxed);
        drop(place);

        let mut history = self.history.lock();
        history.push_back(done);
        self.trim(&mut history, now, 1);
        true
    }

    /// `None` if it was done. The caller counts it.
    #[inline]
    fn write_done(&self, place: &mut Place<'_>, now: Moment, serial: u64) -> Option<Done> {
        match place.done() {
            Some(done) if done.until > now => return None,
            Some(_) => self.remove_done(place),
            None => {}
        }
        Some(place.insert_done(serial, now.after(self.retention)))
    }

    fn remove_done(&self, place: &mut Place<'_>) {
        if place.take_done().is_some() {
            self.done.fetch_sub(1, Relaxed);
        }
    }

    fn trim(&self, history: &mut VecDeque<Done>, now: Moment, added: usize) {
        // A few for each new key keeps up with expiry, and no caller pays for a long backlog.
        const EXPIRIES_PER_KEY: usize = 4;
        const STALE_ALLOWANCE: usize = 1024;

        for _ in 0..EXPIRIES_PER_KEY * added {
            let Some(expired) = history.pop_front_if(|oldest| oldest.until <= now) else { break };
            self.forget(&expired);
        }
        // A key is counted just before it reaches the history, so both must be over the limit.
        while history.len().min(self.done.load(Relaxed)) > self.max_keys {
            let Some(oldest) = history.pop_front() else { break };
            if self.forget(&oldest) && oldest.until > now {
                self.report_eviction();
            }
        }
        // Removed keys leave their entries behind.
        if history.len() > 2 * self.done.load(Relaxed) + STALE_ALLOWANCE {
            history.retain(|entry| {
                self.keys.place(&entry.key).done().is_some_and(|held| held.serial == entry.serial)
            });
        }
    }

    fn forget(&self, entry: &Done) -> bool {
        let mut place = self.keys.place(&entry.key);
        let is_current = place.done().is_some_and(|held| held.serial == entry.serial);
        if is_current {
            self.remove_done(&mut place);
        }
        is_current
    }

    fn report_eviction(&self) {
        let evicted = self.evicted.fetch_add(1, Relaxed) + 1;
        // A full repository evicts for every message, so the log gets ever fewer of them.
        if evicted.is_power_of_two() {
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

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.mark_done(key, true))
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        let mut place = self.keys.place(key);
        place.take_lease();
        self.remove_done(&mut place);
        Ok(())
    }

    async fn clear(&self) -> Result<(), CamelError> {
        let mut history = self.history.lock();
        history.clear();
        self.done.fetch_sub(self.keys.clear(), Relaxed);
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
        let now = self.clock.now();
        let mut place = self.keys.place(key);
        if place.done().is_some_and(|done| done.until > now) {
            return Ok(Claim::Done);
        }
        match place.lease() {
            Some(held) if held.until > now && held.owner != owner => return Ok(Claim::InFlight),
            Some(held) => (held.owner, held.until) = (owner, now.after(lease)),
            None => place.insert_lease(owner, now.after(lease)),
        }
        Ok(Claim::Acquired)
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let now = self.clock.now();
        let mut place = self.keys.place(key);
        let held = place.lease().filter(|held| held.owner == owner && held.until > now);
        Ok(held.map(|held| held.until = now.after(lease)).is_some())
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.mark_done(key, false);
        Ok(())
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        let (now, serial) = (self.clock.now(), self.serials.fetch_add(1, Relaxed));
        let mut confirmed: Vec<Option<Done>> = keys.iter().map(|_| None).collect();
        // Counted first, so that a key that is removed meanwhile cannot take the count below zero.
        let mut history = self.history.lock();
        self.done.fetch_add(keys.len(), Relaxed);
        self.keys.for_each_place(keys, |index, place| {
            confirmed[index] = self.write_done(place, now, serial);
        });
        let before = history.len();
        history.extend(confirmed.into_iter().flatten());
        let added = history.len() - before;
        self.done.fetch_sub(keys.len() - added, Relaxed);
        self.trim(&mut history, now, added);
        Ok(())
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        // A lapsed lease is removed too, since nothing else would free its memory.
        let mut place = self.keys.place(key);
        let is_its = place.lease().is_some_and(|held| held.owner == owner);
        Ok(is_its && place.take_lease().is_some_and(|held| held.until > self.clock.now()))
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        Ok(self.keys.place(key).state(self.clock.now()))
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
