//! One shard of the memory idempotent repository. A done key takes 10 to 21 bytes in the index.

use hashbrown::HashTable;

use super::clock::Moment;
use super::history::{Done, History, Position, kept_part};
use super::sharding::Tag;
use super::{KeyState, LeaseOwner};

/// The longest leased key that needs no allocation. A UUID fits.
const INLINE: usize = 38;

enum Key {
    Inline(u8, [u8; INLINE]),
    Long(Box<[u8]>),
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
        }
    }
}

pub(super) struct Lease {
    key: Key,
    tag: Tag,
    pub(super) owner: LeaseOwner,
    pub(super) until: Moment,
}

/// The `until` of a key that has been removed, but whose entry is still in the history.
const TOMBSTONE: Moment = Moment(0);

#[derive(Default)]
pub(super) struct KeyTable {
    leased: HashTable<Lease>,
    /// The done keys, oldest first, which is also the order in which they expire.
    history: History,
    /// Where each done key is. With the tag beside it, neither growing the index nor a search for
    /// a new key has to read `history`, which is seldom in the processor's cache.
    index: HashTable<(Position, Tag)>,
}

impl KeyTable {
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

    /// Where a done key is, and until when it is done.
    #[inline]
    fn find_done(&self, key: &str, tag: Tag) -> Option<(Position, Moment)> {
        let mut until = TOMBSTONE;
        let (position, _) = self.index.find(tag.hash(), |(position, held)| {
            *held == tag
                && self.history.get(*position).is_some_and(|done| {
                    until = done.until;
                    done.key == kept_part(key)
                })
        })?;
        Some((*position, until))
    }

    #[inline]
    pub(super) fn is_done(&self, key: &str, tag: Tag, now: Moment) -> bool {
        self.find_done(key, tag).is_some_and(|(_, until)| until > now)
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
        match self.find_done(key, tag) {
            Some((_, done_until)) if done_until > now => return false,
            Some(_) => self.remove_done(key, tag),
            None => {}
        }
        self.take_lease(key, tag);
        self.push(Done { key: kept_part(key), tag, until });
        true
    }

    #[inline]
    fn push(&mut self, done: Done<'_>) {
        let position = self.history.push_back(done);
        self.index.insert_unique(done.tag.hash(), (position, done.tag), |(_, tag)| tag.hash());
    }

    fn unindex(&mut self, tag: Tag, position: Position) -> bool {
        self.index
            .find_entry(tag.hash(), |(held, _)| *held == position)
            .map(hashbrown::hash_table::OccupiedEntry::remove)
            .is_ok()
    }

    pub(super) fn remove_done(&mut self, key: &str, tag: Tag) {
        const TOMBSTONE_ALLOWANCE: usize = 64;
        let Some((position, _)) = self.find_done(key, tag) else { return };
        self.unindex(tag, position);
        self.history.set_until(position, TOMBSTONE);
        if self.history.len() > 2 * self.index.len() + TOMBSTONE_ALLOWANCE {
            self.index.clear();
            let mut old = std::mem::take(&mut self.history);
            while let Some((_, done)) = old.front() {
                if done.until != TOMBSTONE {
                    self.push(done);
                }
                old.pop_front();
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
        while let Some((position, Done { tag, until, .. })) = self.history.front() {
            if until <= now && expiries > 0 {
                expiries -= 1;
            } else if self.index.len() <= max_keys && !self.history.is_full() {
                break;
            }
            evicted += u64::from(self.unindex(tag, position) && until > now);
            self.history.pop_front();
        }
        evicted
    }
}
