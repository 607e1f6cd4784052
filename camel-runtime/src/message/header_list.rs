//! Where the entries of [`Headers`](super::Headers) are kept.

use std::ops::Deref;
use std::sync::Arc;

use super::{HeaderName, Value};

pub(super) type Entry = (HeaderName, Value);

/// Allocators serve blocks of under 1 KiB from a cache of the thread's own. So a list that
/// outgrows a few entries takes the largest such block at once, and seldom has to move again.
const USUAL_CAPACITY: usize = 1000 / size_of::<Entry>();
const FEW: usize = 8;

/// Messages have few headers, so a scan beats hashing.
///
/// A list that has been [shared](Self::share) is cloned without copying it, and is copied only when
/// one of its holders changes it. Other lists are changed with no atomic operation.
#[derive(Clone)]
pub(super) enum HeaderList {
    Own(Vec<Entry>),
    Shared(Arc<Vec<Entry>>),
}

impl HeaderList {
    pub(super) const EMPTY: Self = Self::Own(Vec::new());

    /// A clone that has the same entries in memory.
    #[inline]
    pub(super) fn share(&mut self) -> Self {
        if let Self::Own(entries) = self
            && !entries.is_empty()
        {
            *self = Self::Shared(Arc::new(std::mem::take(entries)));
        }
        self.clone()
    }

    #[inline]
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Shared(ours), Self::Shared(theirs)) if Arc::ptr_eq(ours, theirs))
    }

    #[inline]
    pub(super) fn to_mut(&mut self) -> &mut Vec<Entry> {
        match self {
            Self::Own(entries) => entries,
            Self::Shared(_) => self.stop_sharing(),
        }
    }

    #[cold]
    fn stop_sharing(&mut self) -> &mut Vec<Entry> {
        if let Self::Shared(shared) = std::mem::replace(self, Self::EMPTY) {
            *self = Self::Own(Arc::try_unwrap(shared).unwrap_or_else(|shared| {
                // The change that follows is most often a new header.
                let mut copy = Vec::with_capacity(shared.len() + 2);
                copy.extend_from_slice(&shared);
                copy
            }));
        }
        self.to_mut()
    }

    /// Adds the entry that `make` gives. It is made in its place, since moving it there from the
    /// stack takes longer than making it.
    #[inline(always)]
    pub(super) fn push_with(&mut self, make: impl FnOnce() -> Entry) {
        let entries = self.to_mut();
        if entries.len() == entries.capacity() {
            grow(entries);
        }
        entries.extend(std::iter::once_with(make));
    }
}

#[cold]
fn grow(entries: &mut Vec<Entry>) {
    let is_usual = (FEW..USUAL_CAPACITY).contains(&entries.len());
    if is_usual {
        entries.reserve_exact(USUAL_CAPACITY - entries.len());
    } else {
        entries.reserve(1);
    }
}

impl Deref for HeaderList {
    type Target = [Entry];

    #[inline]
    fn deref(&self) -> &[Entry] {
        match self {
            Self::Own(entries) => entries,
            Self::Shared(entries) => entries,
        }
    }
}
