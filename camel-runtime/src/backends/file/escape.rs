//! Names that are not UTF-8, as text that tells them apart.
//!
//! In such a name each stray byte, and each backslash, becomes U+FFFD and then `\xFC` or the like.
//! Any other name is its own text, unless it would be taken for one with escapes. A sink accepts a backslash nowhere else, so it can turn the
//! escapes back into bytes without changing the meaning of any other name.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::Path;

const ESCAPE: &str = "\u{fffd}\\x";

pub(super) fn escape(name: &OsStr) -> Cow<'_, str> {
    if let Some(text) = name.to_str().filter(|text| !text.contains(ESCAPE)) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text += &chunk.valid().replace('\\', &format!("{ESCAPE}5C"));
        for byte in chunk.invalid() {
            _ = write!(text, "{ESCAPE}{byte:02X}");
        }
    }
    text.into()
}

/// A relative path, with `/` between its names.
pub(super) fn escape_path(path: &Path) -> String {
    path.iter().map(escape).collect::<Vec<_>>().join("/")
}

/// The name that `text` stands for, or `None` if it holds a backslash that [`escape`] did not make.
pub(super) fn unescape(text: &str) -> Option<OsString> {
    if !text.contains('\\') {
        return Some(text.into());
    }
    let mut pieces = text.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    // Only the one spelling counts, so no escape can stand for a slash, a dot or a control character.
    from_bytes(bytes).filter(|name| text.contains(ESCAPE) && escape(name) == text)
}

/// At most `limit` bytes of a name. One that is UTF-8 is cut between characters.
pub(super) fn shorten(name: &OsStr, limit: usize) -> OsString {
    let as_text = || crate::backend::cut(&name.to_string_lossy(), limit).into();
    if name.to_str().is_some() {
        return as_text();
    }
    from_bytes(name.as_encoded_bytes().iter().copied().take(limit).collect())
        .unwrap_or_else(as_text)
}

#[cfg(unix)]
#[allow(clippy::unnecessary_wraps, reason = "on other systems a name is not any bytes")]
fn from_bytes(bytes: Vec<u8>) -> Option<OsString> {
    Some(std::os::unix::ffi::OsStringExt::from_vec(bytes))
}

#[cfg(not(unix))]
fn from_bytes(_: Vec<u8>) -> Option<OsString> {
    None
}

#[cfg(all(test, unix))]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn a_name_that_is_not_utf8_comes_back_from_its_text(
            pieces in prop::collection::vec(prop_oneof![
                any::<u8>().prop_map(|byte| vec![byte]),
                prop::sample::select(&[ESCAPE, "\u{fffd}", "\\", "FC", "é"]).prop_map(Vec::from),
            ], 1..8),
        ) {
            let name = from_bytes(pieces.concat()).unwrap();
            if let Some(text) = name.to_str().filter(|text| !text.contains(ESCAPE)) {
                prop_assert_eq!(escape(&name), text);
            } else {
                prop_assert_eq!(unescape(&escape(&name)), Some(name));
            }
        }
    }
}
