//! A base URL, and the test of whether another URL lies under it.

use std::borrow::Cow;

use percent_encoding::percent_decode;
use reqwest::Url;

/// A path that can be decoded more often than this is refused, whatever it holds.
const MAX_DECODINGS: usize = 4;

/// A scheme, a host, a port and the first segments of a path. Its path always ends with `/`.
#[derive(Clone)]
pub(super) struct Base(Url);

impl Base {
    /// The error does not show `text`, which may be the value of a placeholder.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        const EXPECTED: &str =
            "expected a base URL with its scheme, such as `https://api.example.com/v1`";
        // `Url` would take a second scheme, or the first segment of the path, for the host.
        let (_, rest) = text.split_once("://").ok_or(EXPECTED)?;
        let host = rest.split(['/', '\\']).next().unwrap_or_default();
        if host.is_empty() || host.ends_with(':') {
            return Err(EXPECTED);
        }
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or(EXPECTED)?;
        if has_credentials(&url) || url.query().is_some() || url.fragment().is_some() {
            return Err("a base URL has no user name, password, query or fragment");
        }
        let path = format!("{}/", url.path().trim_end_matches('/'));
        url.set_path(&path);
        Ok(Self(url))
    }

    /// The base under which all of this URL's server lies.
    pub(super) fn origin_of(mut url: Url) -> Self {
        url.set_path("/");
        url.set_query(None);
        url.set_fragment(None);
        Self(url)
    }

    pub(super) fn url(&self) -> &Url {
        &self.0
    }

    /// `Url` has normalised both sides: the case of the scheme and host, a default port,
    /// backslashes, and the segments `.` and `..`.
    pub(super) fn contains(&self, url: &Url) -> bool {
        let is_same_server = url.scheme() == self.0.scheme()
            && url.host() == self.0.host()
            && url.port() == self.0.port()
            && !has_credentials(url);
        let start = self.0.path().trim_end_matches('/');
        let is_below = |rest: &str| {
            // No path can lead above a server's root.
            start.is_empty() || rest.is_empty() || (rest.starts_with('/') && !has_dot_segment(rest))
        };
        is_same_server && url.path().strip_prefix(start).is_some_and(is_below)
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.contains(&other.0) || other.contains(&self.0)
    }
}

fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Whether some server could find the segment `.` or `..` in this path. Some decode `%2F` before they
/// resolve such segments, and each proxy on the way may decode once more.
pub(super) fn has_dot_segment(path: &str) -> bool {
    let mut path = Cow::Borrowed(path.as_bytes());
    for _ in 0..=MAX_DECODINGS {
        if path.split(|byte| b"/\\".contains(byte)).any(is_dots) {
            return true;
        }
        let Cow::Owned(decoded) = Cow::from(percent_decode(&path)) else { return false };
        path = Cow::Owned(decoded);
    }
    true
}

/// Servlet containers drop what follows a `;`, and a path that was decoded may be cut at the others.
fn is_dots(segment: &[u8]) -> bool {
    let name = segment.split(|byte| b";?#\0".contains(byte)).next().unwrap_or_default();
    matches!(name.trim_ascii(), b"." | b"..")
}
