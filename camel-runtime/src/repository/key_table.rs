//! The keys of the memory repository, in shards that are locked apart.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};

use super::clock::Moment;
use super::{KeyState, LeaseOwner};
use crate::Text;

const SHARDS: usize = 32;

pub(super) struct KeyTable {
    /// Keyed, because keys come from strangers.
    hasher: RandomState,
    shards: [Padded; SHARDS],
}

#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

/// Leases are few, and in a table of their own they stay in the processor's cache.
#[derive(Default)]
struct Shard {
    leased: HashTable<Lease>,
    done: HashTable<Done>,
}

pub(super) struct Lease {
    key: Text,
    pub(super) owner: LeaseOwner,
    pub(super) until: Moment,
}

#[derive(Clone)]
pub(super) struct Done {
    pub(super) key: Text,
    /// Tells this confirmation from an earlier one of a key that was then removed.
    pub(super) serial: u64,
    pub(super) until: Moment,
}

/// One key, with its shard locked.
pub(super) struct Place<'a> {
    shard: MutexGuard<'a, Shard>,
    hasher: &'a RandomState,
    hash: u64,
    key: &'a str,
}

/// The tables use the lowest and highest bits.
#[inline]
fn shard_of(hash: u64) -> usize {
    usize::from(hash.to_be_bytes()[2]) % SHARDS
}

impl KeyTable {
    pub(super) fn new() -> Self {
        Self { hasher: RandomState::new(), shards: Default::default() }
    }

    #[inline]
    pub(super) fn place<'a>(&'a self, key: &'a str) -> Place<'a> {
        let hash = self.hasher.hash_one(key);
        Place { shard: self.shards[shard_of(hash)].0.lock(), hasher: &self.hasher, hash, key }
    }

    /// Visits each key's place, with its index, in no set order. With no lock between two look-ups,
    /// the processor waits for their memory together.
    pub(super) fn for_each_place(
        &self,
        keys: &[&str],
        mut visit: impl FnMut(usize, &mut Place<'_>),
    ) {
        const UNDER_ONE_LOCK: usize = 32;
        let mut hashes: Vec<(u64, usize)> =
            keys.iter().map(|key| self.hasher.hash_one(key)).zip(0..).collect();
        hashes.sort_unstable_by_key(|(hash, _)| shard_of(*hash));
        let runs = hashes.chunk_by(|left, right| shard_of(left.0) == shard_of(right.0));
        for run in runs.flat_map(|run| run.chunks(UNDER_ONE_LOCK)) {
            let shard = self.shards[shard_of(run[0].0)].0.lock();
            let mut place = Place { shard, hasher: &self.hasher, hash: 0, key: "" };
            for &(hash, index) in run {
                (place.hash, place.key) = (hash, keys[index]);
                visit(index, &mut place);
            }
        }
    }

    /// Returns how many were done.
    pub(super) fn clear(&self) -> usize {
        self.shards.iter().map(|shard| std::mem::take(&mut *shard.0.lock()).done.len()).sum()
    }
}

impl Place<'_> {
    #[inline]
    pub(super) fn state(&mut self, now: Moment) -> KeyState {
        if self.done().is_some_and(|done| done.until > now) {
            KeyState::Done
        } else if self.lease().is_some_and(|lease| lease.until > now) {
            KeyState::InFlight
        } else {
            KeyState::Absent
        }
    }

    #[inline]
    pub(super) fn lease(&mut self) -> Option<&mut Lease> {
        self.shard.leased.find_mut(self.hash, |lease| *lease.key == *self.key)
    }

    #[inline]
    pub(super) fn done(&mut self) -> Option<&mut Done> {
        self.shard.done.find_mut(self.hash, |done| *done.key == *self.key)
    }

    /// It must have no lease.
    #[inline]
    pub(super) fn insert_lease(&mut self, owner: LeaseOwner, until: Moment) {
        let lease = Lease { key: self.key.into(), owner, until };
        self.shard
            .leased
            .insert_unique(self.hash, lease, |lease| self.hasher.hash_one(lease.key.as_str()));
    }

    #[inline]
    pub(super) fn take_lease(&mut self) -> Option<Lease> {
        Some(
            self.shard
                .leased
                .find_entry(self.hash, |lease| *lease.key == *self.key)
                .ok()?
                .remove()
                .0,
        )
    }

    /// Ends any lease. It must not be among the done.
    #[inline]
    pub(super) fn insert_done(&mut self, serial: u64, until: Moment) -> Done {
        let done = Done {
            key: self.take_lease().map_or_else(|| self.key.into(), |lease| lease.key),
            serial,
            until,
        };
        self.shard
            .done
            .insert_unique(self.hash, done.clone(), |done| self.hasher.hash_one(done.key.as_str()));
        done
    }

    pub(super) fn take_done(&mut self) -> Option<Done> {
        Some(self.shard.done.find_entry(self.hash, |done| *done.key == *self.key).ok()?.remove().0)
    }
}
