use std::ops::Range;

use super::Fault;

/// A slice of a literal's text, with its byte offset so that a fault can point at it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, start: 0 }
    }

    pub(super) fn range(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub(super) fn is_empty(self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn fault(self, message: impl Into<String>) -> Fault {
        Fault::new(self.range(), message)
    }

    /// Splits off the first `length` bytes.
    pub(super) fn take(&mut self, length: usize) -> Self {
        let (taken, rest) = self.text.split_at_checked(length).unwrap_or((self.text, ""));
        let taken = Self { text: taken, start: self.start };
        *self = Self { text: rest, start: self.start + taken.text.len() };
        taken
    }

    pub(super) fn take_while(&mut self, keep: impl Fn(char) -> bool) -> Self {
        self.take(self.text.find(|character| !keep(character)).unwrap_or(self.text.len()))
    }

    /// Splits off what comes before `end`, and drops `end`.
    pub(super) fn take_until(&mut self, end: &str) -> Option<Self> {
        let taken = self.take(self.text.find(end)?);
        self.take(end.len());
        Some(taken)
    }

    /// Drops `prefix`, if the text starts with it.
    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.text.starts_with(prefix) && !self.take(prefix.len()).is_empty()
    }

    pub(super) fn skip_spaces(&mut self) {
        self.take_while(char::is_whitespace);
    }

    pub(super) fn trimmed(mut self) -> Self {
        self.skip_spaces();
        self.take(self.text.trim_end().len())
    }

    /// The text consumed between `earlier`, a copy of this cursor, and now.
    pub(super) fn since(self, mut earlier: Self) -> Self {
        earlier.take(self.start.saturating_sub(earlier.start))
    }

    /// Text between single or double quotes, if a quote comes next.
    pub(super) fn take_quoted(&mut self) -> Result<Option<Self>, Fault> {
        let opening = *self;
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else {
            return Ok(None);
        };
        self.take_until(quote)
            .map(Some)
            .ok_or_else(|| opening.fault(format!("this quote is never closed; add `{quote}`")))
    }
}
