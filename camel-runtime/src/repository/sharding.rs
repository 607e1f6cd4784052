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

/// What is kept of a key's hash, so that a table can grow without hashing again.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tag(u32);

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
    #[allow(clippy::cast_possible_truncation)]
    fn locate(&self, key: &str) -> (usize, Tag) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.as_bytes());
        let hash = hasher.finish();
        ((hash >> 32) as usize & (self.all.len() - 1), Tag(hash as u32))
    }

    #[inline]
    fn lock(&self, index: usize) -> MutexGuard<'_, T> {
        self.all[index].0.lock()
    }

    #[inline]
    pub(super) fn of(&self, key: &str) -> (MutexGuard<'_, T>, Tag) {
        let (index, tag) = self.locate(key);
        (self.lock(index), tag)
    }

    pub(super) fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        self.all.iter().map(|shard| shard.0.lock())
    }
}
