//! Payloads in object storage, and `s3:` endpoints. `docs/object-storage.md` gives the stored form.

mod bodies;
mod builder;
mod client;
mod entry;
mod folder;
mod key_entries;
mod objects;
mod repository;
pub(crate) mod sink;
mod source;
mod staged;
mod sweep;
mod upload;

pub use builder::ObjectStoreBuilder;
pub use repository::ObjectStoreClaimCheckRepository;

use crate::backend::WithCauses;
use crate::{BoxError, CamelError};

/// The folder under which every namespace is kept.
const TOP_FOLDER: &str = "camel";

fn outage(repository: &str, error: object_store::Error) -> CamelError {
    CamelError::repository(repository, without_secrets(error))
}

/// Cuts a server's error response down to its code and message. The client quotes all of it, and S3
/// repeats the session token and the signed request there.
fn without_secrets(error: object_store::Error) -> BoxError {
    let text = WithCauses(&error).to_string();
    let Some(start) = text.find("<?xml").or_else(|| text.find("<Error")) else {
        return error.into();
    };
    let (ours, theirs) = text.split_at(start);
    let element = |tag| theirs.split_once(tag)?.1.split('<').next();
    let kept: Vec<&str> = ["<Code>", "<Message>"].into_iter().filter_map(element).collect();
    format!("{ours}{}", kept.join(": ")).into()
}

/// The client also says "not found" when the whole bucket is missing, which is an outage.
fn is_missing_object(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && !WithCauses(error).to_string().contains("<Code>NoSuchBucket</Code>")
}

/// Turns "not found" into `None`.
fn unless_gone<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(error) if is_missing_object(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// Appends `text` to an object's name as one segment. Separators, `%`, control characters and a
/// segment of only dots are percent-encoded.
fn push_segment(text: &str, name: &mut String) {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    let is_dots = text.bytes().all(|byte| byte == b'.');
    for character in text.chars() {
        if is_dots || character.is_control() || "/\\%".contains(character) {
            name.extend(utf8_percent_encode(character.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC));
        } else {
            name.push(character);
        }
    }
}
