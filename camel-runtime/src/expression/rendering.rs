//! Turning values into text: for a message, for a key, or for a log line.

use std::fmt::{self, Write as _};

use arrayvec::ArrayString;

use super::key::{Key, has_only_empty_values, is_blank, is_repaired, unusable_key};
use crate::setup::KeyShape;
use crate::telemetry::logging::MAX_LINE;
use crate::{CamelError, Text, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// A missing value is empty.
    Text,
    /// A missing value is an error, and JSON takes its canonical form.
    Key,
    /// As `Key`, and a value with nothing in it counts as fixed text, since it tells no two
    /// messages apart.
    UniqueKey,
    /// Nothing is an error, so that the log level cannot decide whether an exchange fails.
    Log,
}

pub struct Rendering {
    purpose: Purpose,
    /// Holds the output while it is short and is known to be text, which saves an allocation and a
    /// UTF-8 check.
    short: ArrayString<120>,
    /// Holds the whole output once `short` cannot. At most one of the two is non-empty.
    bytes: Vec<u8>,
    /// How many of the bytes are the same for every message.
    fixed: usize,
}

impl Rendering {
    #[inline]
    pub(crate) fn new(purpose: Purpose) -> Self {
        Self { purpose, short: ArrayString::new(), bytes: Vec::new(), fixed: 0 }
    }

    #[inline]
    fn len(&self) -> usize {
        self.short.len() + self.bytes.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn is_key(&self) -> bool {
        matches!(self.purpose, Purpose::Key | Purpose::UniqueKey)
    }

    #[inline(always)]
    pub(super) fn push_text(&mut self, text: &str) {
        if !self.bytes.is_empty() || self.short.try_push_str(text).is_err() {
            self.push(text.as_bytes());
        }
    }

    #[inline(never)]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(self.short.as_bytes());
        self.short.clear();
        // The logger cuts the line; this only keeps a large body from being copied first.
        let kept =
            if self.purpose == Purpose::Log { bytes.len().min(MAX_LINE + 1) } else { bytes.len() };
        self.bytes.extend_from_slice(&bytes[..kept]);
    }

    /// Runs `push`, and counts what it adds as the same for every message.
    #[inline]
    pub(super) fn push_fixed<T>(&mut self, push: impl FnOnce(&mut Self) -> T) -> T {
        let varying = self.len() - self.fixed;
        let result = push(self);
        self.fixed = self.len() - varying;
        result
    }

    /// Whether nothing in it comes from the message.
    #[inline]
    pub(super) fn is_all_fixed(&self) -> bool {
        self.fixed == self.len()
    }

    #[inline]
    pub(super) fn push_value(
        &mut self,
        value: Result<&Value, &CamelError>,
        shape: impl FnOnce() -> KeyShape,
    ) -> Result<(), CamelError> {
        match value {
            Ok(Value::Text(text)) if !self.is_key() => self.push_text(text),
            Ok(Value::Text(text)) if !is_repaired(text) => self.push_to_key(text),
            Ok(Value::Text(_)) => {
                return Err(unusable_key(&shape(), "text with half of a surrogate pair"));
            }
            Ok(Value::Null) if self.is_key() => {
                return Err(unusable_key(&shape(), "missing"));
            }
            other => self.push_other(other)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn push_to_key(&mut self, text: &str) {
        self.push_text(text);
        self.discount(text.as_bytes(), is_blank);
    }

    /// Counts the bytes that were just `pushed` as fixed, if they have nothing for a unique key.
    #[inline]
    fn discount(&mut self, pushed: &[u8], has_nothing: impl FnOnce(&[u8]) -> bool) {
        if self.purpose == Purpose::UniqueKey && has_nothing(pushed) {
            self.fixed += pushed.len();
        }
    }

    fn push_other(&mut self, value: Result<&Value, &CamelError>) -> Result<(), CamelError> {
        // Writing to memory cannot fail.
        match value {
            Ok(Value::Bytes(bytes)) => {
                let bytes = match self.purpose {
                    Purpose::Text => bytes.utf8()?,
                    // Stores hold keys that were made of the bytes as they came.
                    Purpose::Key | Purpose::UniqueKey => bytes,
                    Purpose::Log => bytes.utf8().unwrap_or(bytes),
                };
                self.push(bytes);
                self.discount(bytes, is_blank);
            }
            Ok(Value::Json(json)) if self.is_key() => {
                let canonical = json.canonical()?;
                self.push(canonical.as_bytes());
                self.discount(canonical.as_bytes(), has_only_empty_values);
            }
            Ok(value) => _ = write!(self, "{value}"),
            Err(error) if self.purpose == Purpose::Log => _ = write!(self, "<{error}>"),
            Err(error) => return Err(error.clone()),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn into_text(self) -> Result<Text, CamelError> {
        self.decode().map_err(|_| {
            CamelError::InvalidMessage("a template was given bytes that are not UTF-8 text".into())
        })
    }

    #[inline]
    pub(super) fn into_key(self, shape: impl FnOnce() -> KeyShape) -> Result<Key, CamelError> {
        if self.is_empty() {
            return Err(unusable_key(&shape(), "empty"));
        }
        Ok(self.decode().map_or_else(Key::NotUtf8, Key::Text))
    }

    pub(crate) fn to_lossy_text(&self) -> std::borrow::Cow<'_, str> {
        if self.bytes.is_empty() {
            self.short.as_str().into()
        } else {
            String::from_utf8_lossy(&self.bytes)
        }
    }

    #[inline(always)]
    fn decode(self) -> Result<Text, Vec<u8>> {
        if self.bytes.is_empty() {
            return Ok(self.short.as_str().into());
        }
        String::from_utf8(self.bytes)
            .map(Text::from)
            .map_err(std::string::FromUtf8Error::into_bytes)
    }
}

impl fmt::Write for Rendering {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_text(text);
        Ok(())
    }
}
