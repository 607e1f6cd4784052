//! The text under which a key is kept. This is a stored format.

use crate::Text;
use crate::expression::Key;
use crate::message::byte_search::any_byte;

/// Keys longer than this many bytes are kept as their digest.
const MAX_KEY: usize = 256;
const MAX_NAMESPACE: usize = 128;

/// The byte between the namespace and the key. Neither can contain it, so no two pairs give the
/// same text.
const SEPARATOR: u8 = 0x1f;

#[inline(always)]
pub(super) fn stored_key(namespace: Option<&Text>, key: Key) -> Text {
    let key = match key {
        Key::Text(text) if !is_kept_as_written(&text) => Key::digest(text.as_bytes()),
        other => other.into_text(),
    };
    match namespace {
        None => key,
        Some(namespace) => format!("{namespace}{}{key}", char::from(SEPARATOR)).into(),
    }
}

/// A key that looks like a digest is hashed too. Otherwise a sender could choose a key that
/// collides with the digest of someone else's long key.
#[inline]
fn is_kept_as_written(key: &str) -> bool {
    key.len() <= MAX_KEY
        && !key.starts_with(Key::DIGEST_PREFIX)
        && !any_byte(key.as_bytes(), |byte| byte == SEPARATOR)
}

pub(super) fn check_namespace(namespace: &str) -> Result<(), String> {
    if namespace.is_empty()
        || namespace.len() > MAX_NAMESPACE
        || namespace.contains(char::is_control)
    {
        return Err(format!(
            "a `namespace` is 1 to {MAX_NAMESPACE} bytes, with no control characters"
        ));
    }
    Ok(())
}
