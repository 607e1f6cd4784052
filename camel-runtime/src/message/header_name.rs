use super::Text;

/// A header's name, with what makes it quick to find.
#[derive(Clone)]
pub(crate) struct HeaderName {
    pub(crate) text: Text,
    info: u64,
}

/// A name to look for.
#[derive(Clone, Copy)]
pub(crate) struct Sought<'a> {
    text: &'a str,
    info: u64,
}

const OUTLINED_BYTES: usize = 7;

/// The length and the last bytes, in lower case. Names with different infos are different, and
/// short names with the same info are the same.
#[inline]
fn info(name: &str) -> u64 {
    let end = &name.as_bytes()[name.len().saturating_sub(OUTLINED_BYTES)..];
    let bytes = end.iter().fold(0, |bytes, byte| bytes << 8 | u64::from(byte.to_ascii_lowercase()));
    bytes << 8 | name.len().min(0xff) as u64
}

impl HeaderName {
    #[inline]
    pub(crate) fn new(text: Text) -> Self {
        Self { info: info(&text), text }
    }

    #[inline]
    pub(crate) fn sought(&self) -> Sought<'_> {
        Sought { text: &self.text, info: self.info }
    }

    #[inline]
    pub(super) fn is(&self, sought: Sought<'_>) -> bool {
        self.info == sought.info
            && (sought.text.len() <= OUTLINED_BYTES || self.is_spelt(sought.text))
    }

    /// Out of line, so that a scan stays one comparison for each header.
    #[inline(never)]
    fn is_spelt(&self, name: &str) -> bool {
        *self.text == *name || self.text.eq_ignore_ascii_case(name)
    }
}

impl<'a> From<&'a str> for Sought<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self { text, info: info(text) }
    }
}
