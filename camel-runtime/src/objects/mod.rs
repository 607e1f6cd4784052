//! Payloads in object storage, and the `s3:` sink. `docs/object-storage.md` gives the stored form.

mod bodies;
mod builder;
mod entry;
mod repository;
mod shelf;
pub(crate) mod sink;
mod upload;

pub use builder::ObjectStoreBuilder;
pub use repository::ObjectStoreClaimCheckRepository;

/// `None` for an object that has gone.
fn unless_gone<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Escapes what could start a folder or an escape, or is not allowed in a name.
fn push_segment(text: &str, name: &mut String) {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    let is_dots = text.bytes().all(|byte| byte == b'.');
    for letter in text.chars() {
        if is_dots || letter.is_control() || "/\\%".contains(letter) {
            name.extend(utf8_percent_encode(letter.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC));
        } else {
            name.push(letter);
        }
    }
}
