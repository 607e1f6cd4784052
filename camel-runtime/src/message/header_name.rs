use super::{Mark, Text};

/// A header's name, with a fingerprint that makes comparing names quick.
#[derive(Clone)]
// A name is moved in pieces of 16 and 8 bytes. If they are not its fields, moving a name that has
// just been made stalls the processor.
#[repr(C)]
pub(crate) struct HeaderName {
    pub(crate) text: Text,
    fingerprint: u64,
}

/// A borrowed name to look up, with its fingerprint.
#[derive(Clone, Copy)]
pub(crate) struct NameRef<'a> {
    text: &'a str,
    fingerprint: u64,
}

const FINGERPRINT_BYTES: usize = 7;

/// Packs a name's length and its last bytes, in lower case. Names with different fingerprints
/// differ. Names of up to `FINGERPRINT_BYTES` with the same fingerprint are equal.
#[inline]
fn fingerprint(name: &str) -> u64 {
    let end = &name.as_bytes()[name.len().saturating_sub(FINGERPRINT_BYTES)..];
    let bytes = end.iter().fold(0, |bytes, byte| bytes << 8 | u64::from(byte.to_ascii_lowercase()));
    bytes << 8 | name.len().min(0xff) as u64
}

impl HeaderName {
    #[inline]
    pub(crate) fn new(text: Text) -> Self {
        Self { fingerprint: fingerprint(&text), text }
    }

    pub(super) fn is_received(&self) -> bool {
        self.text.mark() == Some(Mark::Received)
    }

    pub(super) fn set_received(&mut self, is_received: bool) {
        if self.is_received() != is_received {
            let text = self.text.as_str();
            self.text = if is_received { Text::marked(text, Mark::Received) } else { text.into() };
        }
    }

    #[inline]
    pub(crate) fn as_name_ref(&self) -> NameRef<'_> {
        NameRef { text: &self.text, fingerprint: self.fingerprint }
    }

    /// False only if the names differ. Few names that differ pass.
    #[inline]
    pub(super) fn is_like(&self, other: NameRef<'_>) -> bool {
        self.fingerprint == other.fingerprint
    }

    #[inline]
    pub(super) fn is(&self, other: NameRef<'_>) -> bool {
        self.is_like(other) && (other.is_whole_in_fingerprint() || self.has_text(other.text))
    }

    /// Not inlined, so that the loop over the headers stays one comparison for each.
    #[inline(never)]
    fn has_text(&self, name: &str) -> bool {
        *self.text == *name || self.text.eq_ignore_ascii_case(name)
    }
}

impl NameRef<'_> {
    #[inline]
    fn is_whole_in_fingerprint(self) -> bool {
        usize::from(self.fingerprint.to_le_bytes()[0]) <= FINGERPRINT_BYTES
    }

    /// Its high bits are spread evenly. It has no secret key: a collision costs only a scan.
    #[inline]
    pub(super) fn hash(self) -> u64 {
        self.fingerprint.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

impl<'a> From<&'a str> for NameRef<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self { text, fingerprint: fingerprint(text) }
    }
}
