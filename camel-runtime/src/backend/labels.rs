//! What the name of a file or an object says that it holds.

use std::path::Path;

use encoding_rs::Encoding;

use crate::backend::{Label, media_type};

const MEDIA_TYPES: [(&str, &str); 13] = [
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("json", media_type::JSON),
    ("jsonl", "application/x-ndjson"),
    ("ndjson", "application/x-ndjson"),
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("tsv", "text/tab-separated-values"),
    ("txt", "text/plain"),
    ("xml", media_type::XML),
    ("zip", "application/zip"),
];

/// The options of a source that say how its files are read.
#[derive(Debug)]
pub struct Labels {
    /// The option `charset`.
    pub charset: Option<&'static Encoding>,
    /// The option `max_unpacked`.
    pub max_unpacked: usize,
}

impl Labels {
    /// A `.gz` file stays packed until a step reads it as text, so that a copy of it is the same file.
    #[must_use]
    pub fn of(&self, path: &Path) -> Label {
        self.of_declared(path, None)
    }

    /// As [`of`](Self::of), where a server has declared a media type. The name decides if that type
    /// says nothing of the content.
    #[must_use]
    pub fn of_declared(&self, path: &Path, declared: Option<&str>) -> Label {
        let has = |path: &Path, wanted: &str| {
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted))
        };
        let is_packed = has(path, "gz");
        let content = if is_packed { path.with_extension("") } else { path.to_owned() };
        let known = MEDIA_TYPES.iter().find(|(extension, _)| has(&content, extension));
        let declared = declared.filter(|it| !is_packed && !it.ends_with("/octet-stream"));
        let by_name = known.map_or(media_type::BYTES, |(_, media_type)| media_type);
        let label = Label::new(declared.unwrap_or(by_name))
            .with_charset(self.charset)
            .with_max_unpacked(self.max_unpacked);
        if is_packed { label.packed() } else { label }
    }
}
