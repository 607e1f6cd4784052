//! Counts the payloads of the memory claim-check repository against its limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::engine::task::{STRIPES, stripe};

/// A thread keeps about this many of the slots that it frees, so that cores rarely share a counter.
const MAX_SPARE: usize = 4;

/// Each payload takes one slot.
#[derive(Default)]
pub(super) struct Capacity {
    /// Slots that hold a payload, and those in `spare`.
    reserved: AtomicUsize,
    spare: Box<[Spare; STRIPES]>,
}

#[derive(Default)]
#[repr(align(128))]
struct Spare(AtomicUsize);

impl Spare {
    #[inline]
    fn take(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).is_ok()
    }
}

impl Capacity {
    /// Takes a slot, or returns false if `limit` slots hold payloads.
    #[inline]
    pub(super) fn take(&self, limit: usize) -> bool {
        self.spare[stripe()].take() || self.take_shared(limit)
    }

    fn take_shared(&self, limit: usize) -> bool {
        let one_more = |reserved: usize| (reserved < limit).then(|| reserved + 1);
        self.reserved.fetch_update(Relaxed, Relaxed, one_more).is_ok()
            || self.spare.iter().any(Spare::take)
    }

    #[inline]
    pub(super) fn free(&self) {
        let Spare(spare) = &self.spare[stripe()];
        if spare.load(Relaxed) < MAX_SPARE {
            spare.fetch_add(1, Relaxed);
        } else {
            self.reserved.fetch_sub(1, Relaxed);
        }
    }
}
