use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use dashmap::{DashMap, Entry};
use parking_lot::Mutex;

use super::clock::{Clock, Moment};
use super::{Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, MEMORY};
use crate::logging::{LogLevel, log};
use crate::{CamelError, Text};

/// Keeps keys in this process, so they are gone when it ends. It has [`Leases`].
///
/// By default it keeps a done key for 24 hours, and at most a million of them. Past that it
/// forgets the oldest, which it logs and [counts](Self::evicted). A key in flight is never evicted.
pub struct MemoryIdempotentRepository {
    // The default hasher is keyed, which matters because keys come from strangers.
    keys: DashMap<Text, Record>,
    /// Done keys, oldest first. Locked before `keys`, never while a guard of it is held.
    history: Mutex<VecDeque<Confirmation>>,
    done: AtomicUsize,
    serials: AtomicU64,
    evicted: AtomicU64,
    clock: Clock,
    retention: Duration,
    max_keys: usize,
}

#[derive(Clone, Copy)]
struct Record {
    holder: Holder,
    until: Moment,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Leased(LeaseOwner),
    /// The serial tells this confirmation from an earlier one of a key that was then removed.
    Done(u64),
}

struct Confirmation {
    key: Text,
    serial: u64,
    until: Moment,
}

impl Record {
    fn state(self, now: Moment) -> KeyState {
        match self.holder {
            _ if self.until <= now => KeyState::Absent,
            Holder::Leased(_) => KeyState::InFlight,
            Holder::Done(_) => KeyState::Done,
        }
    }

    fn is_held_by(self, owner: LeaseOwner, now: Moment) -> bool {
        self.holder == Holder::Leased(owner) && self.until > now
    }
}

impl MemoryIdempotentRepository {
    /// An empty repository with the default limits.
    #[must_use]
    pub fn new() -> Self {
        Self {
            keys: DashMap::new(),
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

    /// Marks the key done if `may_change` accepts its state, and says whether it did.
    fn mark_done(&self, key: &str, may_change: fn(KeyState) -> bool) -> bool {
        let now = self.clock.now();
        let until = now.after(self.retention);
        let entry = self.keys.entry(key.into());
        if let Entry::Occupied(held) = &entry {
            if !may_change(held.get().state(now)) {
                return false;
            }
            self.uncount(*held.get());
        }
        let serial = self.serials.fetch_add(1, Relaxed);
        self.done.fetch_add(1, Relaxed);
        let key = entry.insert(Record { holder: Holder::Done(serial), until }).key().clone();

        let mut history = self.history.lock();
        history.push_back(Confirmation { key, serial, until });
        self.trim(&mut history, now);
        true
    }

    fn uncount(&self, leaving: Record) {
        if matches!(leaving.holder, Holder::Done(_)) {
            self.done.fetch_sub(1, Relaxed);
        }
    }

    fn trim(&self, history: &mut VecDeque<Confirmation>, now: Moment) {
        // A few for each new key keeps up with expiry, and no caller pays for a long backlog.
        const EXPIRIES_PER_CALL: usize = 4;
        const STALE_ALLOWANCE: usize = 1024;

        for _ in 0..EXPIRIES_PER_CALL {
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
                self.keys
                    .get(&entry.key)
                    .is_some_and(|held| held.holder == Holder::Done(entry.serial))
            });
        }
    }

    fn forget(&self, entry: &Confirmation) -> bool {
        let removed =
            self.keys.remove_if(&entry.key, |_, held| held.holder == Holder::Done(entry.serial));
        removed.inspect(|(_, record)| self.uncount(*record)).is_some()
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
        Ok(self.mark_done(key, |state| state == KeyState::Absent))
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        if let Some((_, record)) = self.keys.remove(key) {
            self.uncount(record);
        }
        Ok(())
    }

    async fn clear(&self) -> Result<(), CamelError> {
        let mut history = self.history.lock();
        history.clear();
        self.keys.retain(|_, record| {
            self.uncount(*record);
            false
        });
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
        let entry = self.keys.entry(key.into());
        if let Entry::Occupied(held) = &entry {
            let held = *held.get();
            match held.state(now) {
                KeyState::Done => return Ok(Claim::Done),
                KeyState::InFlight if !held.is_held_by(owner, now) => return Ok(Claim::InFlight),
                _ => self.uncount(held),
            }
        }
        entry.insert(Record { holder: Holder::Leased(owner), until: now.after(lease) });
        Ok(Claim::Acquired)
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let now = self.clock.now();
        let held = self.keys.get_mut(key).filter(|held| held.is_held_by(owner, now));
        Ok(held.map(|mut held| held.until = now.after(lease)).is_some())
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.mark_done(key, |state| state != KeyState::Done);
        Ok(())
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        // A lapsed lease is removed too, since nothing else would free its memory.
        let removed = self.keys.remove_if(key, |_, held| held.holder == Holder::Leased(owner));
        Ok(removed.is_some_and(|(_, held)| held.until > self.clock.now()))
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        Ok(self.keys.get(key).map_or(KeyState::Absent, |held| held.state(self.clock.now())))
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
