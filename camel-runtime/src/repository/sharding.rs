//! How the memory idempotent repository spreads its keys over locks.

use std::hash::{BuildHasher, Hasher, RandomState};

use parking_lot::{Mutex, MutexGuard};

pub(super) struct Shards<T> {
    /// A randomly keyed hash, because senders choose the keys and could otherwise force collisions.
    hasher: RandomState,
    all: Box<[Padded<T>]>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(Mutex<T>);

/// A key's hash, for the one store that made it. It spares a later call the hashing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn of(key: &str, secret: &RandomState) -> Self {
        let mut hasher = secret.build_hasher();
        hasher.write(key.as_bytes());
        Self(hasher.finish())
    }
}

/// What is kept of a key's hash, so that a table can grow without hashing again.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tag(pub(super) u32);

impl Tag {
    /// Repeats the tag in both halves, because `hashbrown` uses the high and the low bits of a
    /// hash.
    #[inline]
    pub(super) fn hash(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl<T: Default> Shards<T> {
    /// `count` is a power of two.
    pub(super) fn new(count: usize) -> Self {
        Self { hasher: RandomState::new(), all: (0..count).map(|_| Padded::default()).collect() }
    }

    #[inline]
    pub(super) fn hash(&self, key: &str) -> KeyHash {
        KeyHash::of(key, &self.hasher)
    }

    #[inline]
    #[allow(clippy::cast_possible_truncation)]
    pub(super) fn at(&self, KeyHash(hash): KeyHash) -> (MutexGuard<'_, T>, Tag) {
        let index = (hash >> 32) as usize & (self.all.len() - 1);
        (self.all[index].0.lock(), Tag(hash as u32))
    }

    #[inline]
    pub(super) fn of(&self, key: &str) -> (MutexGuard<'_, T>, Tag) {
        self.at(self.hash(key))
    }

    pub(super) fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        self.all.iter().map(|shard| shard.0.lock())
    }
}
