//! How errors and logs speak of an entry of a source's folder.

use std::io;
use std::path::Path;

use super::escape::escape_path;
use crate::LogLevel;
use crate::backend::{log, quoted};

/// `path` is within the folder of the source `uri`.
pub(super) fn describe(uri: &str, path: &Path) -> String {
    format!("{} in `{uri}`", quoted(&escape_path(path)))
}

pub(super) fn log_unreadable(uri: &str, path: &Path, error: &io::Error) {
    let name = describe(uri, path);
    let text = format_args!("cannot read {name}, and will keep trying: {error}");
    log(LogLevel::Error, None, text);
}
