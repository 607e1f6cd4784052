//! The hasher for a map whose key is a single string.

use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};

/// The standard library's randomly keyed hash, since senders choose the keys.
#[derive(Clone, Default)]
pub(super) struct KeyHashing(RandomState);

pub(super) struct KeyHasher(DefaultHasher);

impl BuildHasher for KeyHashing {
    type Hasher = KeyHasher;

    #[inline]
    fn build_hasher(&self) -> KeyHasher {
        KeyHasher(self.0.build_hasher())
    }
}

impl Hasher for KeyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    /// A `str` ends its hash with one byte, to separate it from the next field of a compound key.
    /// These keys have no next field, so that write is skipped.
    #[inline]
    fn write_u8(&mut self, _: u8) {}

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
