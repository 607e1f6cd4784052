use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use lean_string::LeanString;

use super::buffer_id;

/// Immutable text that is cheap to clone. It derefs to `str`.
///
/// Making it copies the text once, unless it is [static](Self::from_static). Up to 16 bytes need
/// no allocation.
#[derive(Clone)]
pub struct Text(LeanString);

impl Text {
    /// Wraps a literal without copying it.
    #[must_use]
    #[inline]
    pub const fn from_static(text: &'static str) -> Self {
        Self(LeanString::from_static_str(text))
    }

    /// The text.
    #[must_use]
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// False for static text, and for text that is short enough to be held inline.
    pub(super) fn is_allocated(&self) -> bool {
        self.0.is_heap_allocated()
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(text: &str) -> Self {
        let copy = LeanString::from(text);
        if text.len() >= buffer_id::MIN_LENGTH {
            buffer_id::note_new(copy.as_bytes());
        }
        Self(copy)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Cow<'_, str>> for Text {
    fn from(text: Cow<'_, str>) -> Self {
        (*text).into()
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
