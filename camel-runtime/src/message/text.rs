use std::borrow::{Borrow, Cow};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use lean_string::LeanString;

use super::{buffer_id, media_type};

/// Immutable text that is cheap to clone. It derefs to `str`.
///
/// Making it copies the text once, unless it is [static](Self::from_static). Up to 16 bytes need
/// no allocation.
#[derive(Clone)]
pub struct Text(LeanString);

/// Something that is known about a piece of text, and stays with its clones.
///
/// `Body::Text` and `Value::Text` have no room for it, and a field in `Text` would make every header
/// larger. So a mark is the number of spare bytes in the text's allocation, which is otherwise zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Json = 1,
    /// CSV that starts with a header.
    Csv,
    /// CSV with no header.
    CsvRows,
    Form,
    /// A part of it has been replaced by U+FFFD, so it cannot tell messages apart as a key.
    Repaired,
    /// It names a header that came with a body or request, and was not set by the route.
    Received,
}

impl Mark {
    pub(super) const ALL: [Self; 6] =
        [Self::Json, Self::Csv, Self::CsvRows, Self::Form, Self::Repaired, Self::Received];

    /// The type of a body that is text with this mark.
    pub(super) fn media_type(self) -> Option<&'static str> {
        match self {
            Self::Json => Some(media_type::JSON),
            Self::Csv => Some(media_type::CSV),
            Self::CsvRows => Some(media_type::CSV_ROWS),
            Self::Form => Some(media_type::FORM),
            Self::Repaired | Self::Received => None,
        }
    }
}

/// The longest text that needs no allocation.
const INLINE: usize = size_of::<LeanString>();

impl Text {
    pub(crate) fn marked(text: &str, mark: Mark) -> Self {
        let mut copy = LeanString::with_capacity(text.len().max(INLINE) + mark as usize);
        copy.push_str(text);
        buffer_id::note_new(copy.as_bytes());
        Self(copy)
    }

    #[inline]
    pub(crate) fn mark(&self) -> Option<Mark> {
        if !self.is_allocated() {
            return None;
        }
        let spare = self.0.capacity().checked_sub(self.len().max(INLINE))?;
        Mark::ALL.get(spare.wrapping_sub(1)).copied()
    }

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
    #[inline]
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
    #[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Marks rely on `LeanString` allocating exactly what it is asked for.
    #[test]
    fn text_of_any_length_has_the_mark_that_it_was_given_and_no_other() {
        for length in (0..300).chain([4095, 4096, 1 << 20]) {
            let text = "a".repeat(length);
            assert_eq!(Text::from(&text).mark(), None, "{length}");
            for mark in Mark::ALL {
                let marked = Text::marked(&text, mark);
                assert_eq!((marked.clone().mark(), marked.as_str()), (Some(mark), &*text));
            }
        }
    }
}
