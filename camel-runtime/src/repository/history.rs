//! The done keys of one shard, oldest first.
//!
//! They are packed into blocks of bytes. A key takes 16 bytes more than its text, rounded up to four,
//! and growing moves nothing, so no caller pays for copying the keys of others.

use std::collections::VecDeque;

use super::clock::Moment;
use super::sharding::Tag;

/// An entry that is longer than this has a block to itself.
const BLOCK_BYTES: usize = 1 << 16;
/// An entry starts with its `until`, its tag and the length of its key.
const HEADER_BYTES: usize = 16;
/// Entries start at multiples of this, so that a [`Position`] can name more of them.
const ALIGNMENT: usize = 4;
const OFFSET_BITS: u32 = (BLOCK_BYTES / ALIGNMENT).ilog2();
const MAX_BLOCKS: usize = 1 << (u32::BITS - OFFSET_BITS);

/// The number of an entry's block, wrapping around, and below that its offset in the block.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Position(u32);

#[derive(Clone, Copy)]
pub(super) struct Done<'a> {
    pub(super) key: &'a [u8],
    pub(super) tag: Tag,
    pub(super) until: Moment,
}

#[derive(Default)]
pub(super) struct History {
    /// None of them is empty.
    blocks: VecDeque<Vec<u8>>,
    /// That of the oldest entry, which is in the first block.
    front: Position,
    len: usize,
}

/// As much of a key as an entry can hold, which is 4 GiB. The tag tells longer ones apart.
#[inline]
pub(super) fn kept_part(key: &str) -> &[u8] {
    key.as_bytes().get(..u32::MAX as usize).unwrap_or(key.as_bytes())
}

impl Done<'_> {
    #[inline]
    fn size(self) -> usize {
        (HEADER_BYTES + self.key.len()).next_multiple_of(ALIGNMENT)
    }
}

impl History {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether one more block would have the number of the first. That is so at about 16 GiB.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.blocks.len() == MAX_BLOCKS
    }

    /// An index into `blocks`, and an offset into that block.
    #[inline]
    fn locate(&self, Position(position): Position) -> (usize, usize) {
        let block = (position >> OFFSET_BITS).wrapping_sub(self.front.0 >> OFFSET_BITS);
        (block as usize % MAX_BLOCKS, position as usize % (1 << OFFSET_BITS) * ALIGNMENT)
    }

    #[inline]
    #[allow(clippy::cast_possible_truncation, reason = "both are within their bits")]
    fn position(&self, block: usize, offset: usize) -> Position {
        let block = (self.front.0 >> OFFSET_BITS).wrapping_add(block as u32);
        Position(block << OFFSET_BITS | (offset / ALIGNMENT) as u32)
    }

    #[inline]
    pub(super) fn get(&self, position: Position) -> Option<Done<'_>> {
        let (block, offset) = self.locate(position);
        let (until, rest) = self.blocks.get(block)?.get(offset..)?.split_first_chunk()?;
        let (tag, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        Some(Done {
            key: rest.get(..u32::from_ne_bytes(*length) as usize)?,
            tag: Tag(u32::from_ne_bytes(*tag)),
            until: Moment(u64::from_ne_bytes(*until)),
        })
    }

    #[inline]
    pub(super) fn front(&self) -> Option<(Position, Done<'_>)> {
        Some((self.front, self.get(self.front)?))
    }

    pub(super) fn set_until(&mut self, position: Position, until: Moment) {
        let (block, offset) = self.locate(position);
        self.blocks[block][offset..][..size_of::<u64>()].copy_from_slice(&until.0.to_ne_bytes());
    }

    /// It must not be [full](Self::is_full).
    #[inline]
    #[allow(clippy::cast_possible_truncation, reason = "the key is a `kept_part`")]
    pub(super) fn push_back(&mut self, done: Done<'_>) -> Position {
        if self.blocks.back().is_none_or(|last| last.len() + done.size() > BLOCK_BYTES) {
            // The first block starts small, since many shards never fill it.
            let capacity = if self.blocks.is_empty() { 0 } else { BLOCK_BYTES + ALIGNMENT };
            self.blocks.push_back(Vec::with_capacity(capacity));
        }
        let last = self.blocks.len() - 1;
        let block = &mut self.blocks[last];
        let offset = block.len();
        block.extend_from_slice(&done.until.0.to_ne_bytes());
        block.extend_from_slice(&done.tag.0.to_ne_bytes());
        block.extend_from_slice(&(done.key.len() as u32).to_ne_bytes());
        block.extend_from_slice(done.key);
        // Padding of a fixed length, cut to fit, needs no call.
        block.extend_from_slice(&[0; ALIGNMENT]);
        block.truncate(offset + done.size());
        self.len += 1;
        self.position(last, offset)
    }

    #[inline]
    pub(super) fn pop_front(&mut self) {
        let Some(done) = self.get(self.front) else { return };
        let next = self.locate(self.front).1 + done.size();
        self.len -= 1;
        if next < self.blocks[0].len() {
            self.front = self.position(0, next);
        } else {
            self.front = self.position(1, 0);
            self.blocks.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_plain_queue_holds_also_as_its_block_numbers_wrap_around() {
        let mut random = fastrand::Rng::with_seed(17);
        let front = Position((u32::MAX - 3) << OFFSET_BITS);
        let mut history = History { front, ..History::default() };
        let mut plain = VecDeque::new();
        let mut number = 0;
        for (pushed, popped) in [(1, 1), (5000, 5000), (9000, 4000), (10, 5010)] {
            for _ in 0..pushed {
                number += 1;
                let length = if number % 3000 == 0 { 2 * BLOCK_BYTES } else { random.usize(..60) };
                let key = vec![random.u8(..); length];
                let done = Done { key: &key, tag: Tag(number), until: Moment(number.into()) };
                plain.push_back((history.push_back(done), key, number));
            }
            for (position, key, number) in &plain {
                let done = history.get(*position).unwrap();
                assert_eq!(
                    (done.key, done.tag.0, done.until.0),
                    (&**key, *number, (*number).into())
                );
            }
            for _ in 0..popped {
                assert!(history.front().unwrap().0 == plain.pop_front().unwrap().0);
                history.pop_front();
                assert_eq!(history.len(), plain.len());
            }
        }
        assert!(history.front().is_none() && history.blocks.is_empty());
    }
}
