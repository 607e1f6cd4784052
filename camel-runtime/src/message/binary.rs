use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use super::buffer_id;

/// Immutable bytes that are cheap to clone. It derefs to `[u8]`.
// `Bytes` is larger than any other variant of `Value`, so it is behind a pointer to keep that
// small.
#[derive(Clone, PartialEq, Eq)]
pub struct Binary(Arc<Bytes>);

impl Binary {
    /// The same bytes, not copied.
    #[must_use]
    pub fn to_bytes(&self) -> Bytes {
        Bytes::clone(&self.0)
    }
}

impl From<Bytes> for Binary {
    fn from(bytes: Bytes) -> Self {
        buffer_id::note_new(&bytes);
        Self(Arc::new(bytes))
    }
}

impl From<Vec<u8>> for Binary {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<&[u8]> for Binary {
    fn from(bytes: &[u8]) -> Self {
        Bytes::copy_from_slice(bytes).into()
    }
}

impl Deref for Binary {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
