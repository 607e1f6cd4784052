//! What [`Headers`](super::Headers) knows of its entries without reading them.

use super::header_name::NameRef;

/// One word, since an exchange has no room for more. It has one of two forms.
///
/// - While no name occurs twice, is secret or is marked as received, it is a Bloom filter: each
///   name has set two of its bits. A name whose bits are not both set is new, and needs no search.
/// - Otherwise its highest bit is set, and the others count the secret entries.
#[derive(Clone, Copy)]
pub(super) struct Summary(u64);

const MAY_REPEAT: u64 = 1 << 63;

#[inline]
fn bits_of(name: NameRef<'_>) -> u64 {
    let hash = name.hash();
    (1 << (hash >> 58) | 1 << (hash >> 52 & 63)) & !MAY_REPEAT
}

impl Summary {
    pub(super) const EMPTY: Self = Self(0);

    /// For entries whose names may repeat, and of which the first `secrets` are secret.
    #[inline]
    pub(super) fn with_repeats(secrets: usize) -> Self {
        Self(MAY_REPEAT | secrets as u64)
    }

    /// Whether any name may occur twice, is secret or is marked as received. If not, a write only
    /// has to replace the first match.
    #[inline]
    pub(super) fn may_repeat(self) -> bool {
        self.0 & MAY_REPEAT != 0
    }

    /// How many of the first entries are secret.
    #[inline]
    #[allow(clippy::cast_possible_truncation, reason = "the count came from a `usize`")]
    pub(super) fn secrets(self) -> usize {
        if self.may_repeat() { (self.0 & !MAY_REPEAT) as usize } else { 0 }
    }

    pub(super) fn allow_repeats(&mut self) {
        *self = Self::with_repeats(self.secrets());
    }

    /// Notes a name that is being written. True if no entry can have had it so far.
    #[inline]
    pub(super) fn add(&mut self, name: NameRef<'_>) -> bool {
        let bits = bits_of(name);
        let is_new = !self.may_repeat() && self.0 & bits != bits;
        if is_new {
            self.0 |= bits;
        }
        is_new
    }
}
