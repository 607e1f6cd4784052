//! What the variants of an error hold. Each can also carry where in a route it arose.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::BoxError;

/// A thin pointer, which keeps every `Result` small.
pub(super) type Origin = Option<Arc<String>>;

/// What went wrong, in words. It converts from text, and derefs to it without the route, step and
/// line that the whole error displays.
#[derive(Clone)]
pub struct Reason {
    text: Box<str>,
    pub(super) location: Origin,
}

/// An error from outside the library, with what it happened on.
#[derive(Clone)]
pub struct Cause {
    shared: Arc<(String, BoxError)>,
    pub(super) location: Origin,
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self { text: text.into(), location: None }
    }
}

impl From<&str> for Reason {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq<str> for Reason {
    fn eq(&self, other: &str) -> bool {
        *self.text == *other
    }
}

impl PartialEq<&str> for Reason {
    fn eq(&self, other: &&str) -> bool {
        *self.text == **other
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Cause {
    pub(crate) fn new(subject: String, error: BoxError) -> Self {
        Self { shared: Arc::new((subject, error)), location: None }
    }

    pub(super) fn error(&self) -> &(dyn std::error::Error + 'static) {
        &*self.shared.1
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, error) = &*self.shared;
        if !subject.is_empty() {
            write!(f, "{subject}: ")?;
        }
        Redacted(&**error).fmt(f)
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

/// Displays one error of a chain, without what its own text would quote of a message.
pub(super) struct Redacted<'e>(pub(super) &'e (dyn std::error::Error + 'static));

impl fmt::Display for Redacted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "postgres")]
        if let Some(text) = crate::backends::postgres::server_error_text(self.0) {
            return f.write_str(&text);
        }
        fmt::Display::fmt(self.0, f)
    }
}
