//! One shard of the memory idempotent repository. A done key takes 56 bytes, and 5 to 10 in the index.

use std::collections::VecDeque;

use hashbrown::HashTable;

use super::clock::Moment;
use super::sharding::Tag;
use super::{KeyState, LeaseOwner};

/// The longest key that needs no allocation. A UUID fits.
const INLINE: usize = 38;

enum Key {
    Inline(u8, [u8; INLINE]),
    Long(Box<[u8]>),
    /// A tombstone: the key was removed, but its entry is still in `history`.
    Tombstone,
}

impl Key {
    #[inline]
    fn new(key: &str) -> Self {
        let mut bytes = [0; INLINE];
        let Some((room, length)) = bytes.get_mut(..key.len()).zip(u8::try_from(key.len()).ok())
        else {
            return Self::Long(key.as_bytes().into());
        };
        room.copy_from_slice(key.as_bytes());
        Self::Inline(length, bytes)
    }

    #[inline]
    fn is(&self, key: &str) -> bool {
        match self {
            Self::Inline(length, bytes) => bytes.get(..(*length).into()) == Some(key.as_bytes()),
            Self::Long(bytes) => **bytes == *key.as_bytes(),
            Self::Tombstone => false,
        }
    }
}

pub(super) struct Lease {
    key: Key,
    tag: Tag,
    pub(super) owner: LeaseOwner,
    pub(super) until: Moment,
}

struct Done {
    key: Key,
    tag: Tag,
    until: Moment,
}

#[derive(Default)]
pub(super) struct KeyTable {
    leased: HashTable<Lease>,
    /// The done keys, oldest first, which is also the order in which they expire.
    history: VecDeque<Done>,
    /// The serial number of the first entry of `history`. Entries are numbered in order, wrapping
    /// around.
    first: u32,
    /// The serial of each done key.
    index: HashTable<u32>,
}

impl KeyTable {
    /// The most done keys in a shard. It leaves enough `u32` serials for the tombstones too.
    pub(super) const MAX_KEYS: usize = 1 << 30;

    #[inline]
    pub(super) fn state(&mut self, key: &str, tag: Tag, now: Moment) -> KeyState {
        if self.is_done(key, tag, now) {
            KeyState::Done
        } else if self.lease(key, tag).is_some_and(|lease| lease.until > now) {
            KeyState::InFlight
        } else {
            KeyState::Absent
        }
    }

    #[inline]
    fn place(&self, key: &str, tag: Tag) -> Option<usize> {
        let place = |serial: &u32| serial.wrapping_sub(self.first) as usize;
        self.index.find(tag.hash(), |serial| self.history[place(serial)].key.is(key)).map(place)
    }

    #[inline]
    pub(super) fn is_done(&self, key: &str, tag: Tag, now: Moment) -> bool {
        self.place(key, tag).is_some_and(|place| self.history[place].until > now)
    }

    #[inline]
    pub(super) fn lease(&mut self, key: &str, tag: Tag) -> Option<&mut Lease> {
        self.leased.find_mut(tag.hash(), |lease| lease.key.is(key))
    }

    #[inline]
    pub(super) fn insert_lease(&mut self, key: &str, tag: Tag, owner: LeaseOwner, until: Moment) {
        self.leased.insert_unique(
            tag.hash(),
            Lease { key: Key::new(key), tag, owner, until },
            |lease| lease.tag.hash(),
        );
    }

    #[inline]
    pub(super) fn take_lease(&mut self, key: &str, tag: Tag) -> Option<Lease> {
        Some(self.leased.find_entry(tag.hash(), |lease| lease.key.is(key)).ok()?.remove().0)
    }

    /// Marks the key done, and ends any lease on it. False if it was done already.
    #[inline]
    pub(super) fn mark_done(&mut self, key: &str, tag: Tag, now: Moment, until: Moment) -> bool {
        match self.place(key, tag) {
            Some(place) if self.history[place].until > now => return false,
            Some(_) => self.remove_done(key, tag),
            None => {}
        }
        let key = self.take_lease(key, tag).map_or_else(|| Key::new(key), |lease| lease.key);
        if self.history.len() == self.history.capacity() {
            // `history` grows by a quarter. A ring buffer touches all its capacity in time, so
            // doubling would waste up to half of the resident memory.
            self.history.reserve_exact(self.history.len() / 4 + 16);
        }
        self.push(Done { key, tag, until });
        true
    }

    #[inline]
    #[allow(clippy::cast_possible_truncation)]
    fn push(&mut self, done: Done) {
        let Self { history, first, index, .. } = self;
        let hash = done.tag.hash();
        let serial = first.wrapping_add(history.len() as u32);
        history.push_back(done);
        index.insert_unique(hash, serial, |serial| {
            history[serial.wrapping_sub(*first) as usize].tag.hash()
        });
    }

    #[allow(clippy::cast_possible_truncation)]
    fn unindex(&mut self, tag: Tag, place: usize) -> bool {
        let serial = self.first.wrapping_add(place as u32);
        self.index
            .find_entry(tag.hash(), |held| *held == serial)
            .map(hashbrown::hash_table::OccupiedEntry::remove)
            .is_ok()
    }

    pub(super) fn remove_done(&mut self, key: &str, tag: Tag) {
        const TOMBSTONE_ALLOWANCE: usize = 64;
        let Some(place) = self.place(key, tag) else { return };
        self.unindex(tag, place);
        self.history[place].key = Key::Tombstone;
        if self.history.len() > 2 * self.index.len() + TOMBSTONE_ALLOWANCE {
            self.index.clear();
            for done in std::mem::take(&mut self.history)
                .into_iter()
                .filter(|done| !matches!(done.key, Key::Tombstone))
            {
                self.push(done);
            }
        }
    }

    /// Forgets a few expired keys, and the oldest keys beyond `max_keys`. Returns how many of them
    /// had not expired.
    #[inline]
    pub(super) fn trim(&mut self, now: Moment, max_keys: usize) -> u64 {
        // Dropping a few expired keys for each new key keeps up with expiry, and no caller pays for
        // a long backlog.
        let mut expiries = 4;
        let mut evicted = 0;
        while let Some(&Done { tag, until, .. }) = self.history.front() {
            if until <= now && expiries > 0 {
                expiries -= 1;
            } else if self.index.len() <= max_keys {
                break;
            }
            evicted += u64::from(self.unindex(tag, 0) && until > now);
            self.history.pop_front();
            self.first = self.first.wrapping_add(1);
        }
        evicted
    }
}
