//! Stating whether a store call that failed has changed anything.
//!
//! `Push`, `Pop` and `GetAndRemove` must not run twice. A route retries one only if its error is
//! marked as having had no effect, and otherwise counts an unknown outcome.

use crate::{CamelError, Cause};

/// Marks the error of a call that certainly changed nothing. Its variant, class and text stay.
pub fn without_effect(error: CamelError) -> CamelError {
    let variant = match error {
        CamelError::Repository(_) => CamelError::Repository,
        // These two come from a body that could not be read.
        CamelError::Endpoint(_) => CamelError::Endpoint,
        CamelError::Unavailable(_) => CamelError::Unavailable,
        _ => return error,
    };
    variant(Cause::new(String::new(), error.class().of(error).without_effect().into()))
}

/// The error of a call that may have changed something before one of its requests failed.
///
/// Only the text of `error` is kept. A source such as "connection refused" is true of that one
/// request, and would make the whole call count as having had no effect.
pub fn with_unknown_effect(error: &CamelError) -> CamelError {
    CamelError::Repository(Cause::new(String::new(), error.with_causes().to_string().into()))
}
