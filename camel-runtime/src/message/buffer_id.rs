//! Recognises a buffer that was seen before, without keeping it alive.
//!
//! An address and a length identify immutable bytes only until they are freed: the allocator may
//! then give the address to other bytes. So an id also holds a version, from a table that is indexed
//! by a hash of the address.
//!
//! - Taking an id makes the address's version odd, which means "watched".
//! - Every constructor of `Text`, `Binary` and `Json` calls [`note_new`], which increments a watched
//!   version. It only reads one that is not watched, so cores seldom write to the table.
//!
//! Versions only rise, so an id taken before a buffer was freed never equals the id of a later
//! buffer. The allocator orders the free before the reuse, so relaxed atomics are enough. Addresses
//! share versions, so the id of a live buffer may change too; that costs its reader a cache miss.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Shorter buffers have no id, so making one costs nothing here.
pub(super) const MIN_LENGTH: usize = 256;

static VERSIONS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

/// Two ids are equal only if they were taken of the same bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct BufferId {
    address: usize,
    length: usize,
    version: u64,
}

impl BufferId {
    /// `buffer` must have been passed to [`note_new`]. Returns `None` if it is short.
    pub(super) fn of(buffer: &[u8]) -> Option<Self> {
        (buffer.len() >= MIN_LENGTH).then(|| Self {
            address: buffer.as_ptr().addr(),
            length: buffer.len(),
            version: version_of(buffer).fetch_or(1, Relaxed) | 1,
        })
    }
}

/// Makes the ids of any earlier buffer at this address stale.
#[inline]
pub(super) fn note_new(buffer: &[u8]) {
    if buffer.len() >= MIN_LENGTH {
        let version = version_of(buffer);
        if version.load(Relaxed) & 1 == 1 {
            version.fetch_add(1, Relaxed);
        }
    }
}

#[inline]
fn version_of(buffer: &[u8]) -> &'static AtomicU64 {
    // Fibonacci hashing, since the low bits of aligned addresses are all alike.
    let hash = (buffer.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    &VERSIONS[usize::from(hash.to_be_bytes()[0])]
}
