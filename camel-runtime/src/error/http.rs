use std::fmt;
use std::time::Duration;

use crate::Body;

/// An answer to an HTTP sink whose status is not 2xx, or a 2xx whose body was needed and could not
/// be read.
///
/// ```
/// # use camel_runtime::prelude::*;
/// let route = route! {
///     from("direct:in")
///         .on_exception(HttpError, matches = HttpError { status: 404, .. }, continued = true) { .set_body("unknown") }
///         .to("https://stock.example/items/${header.sku}")
/// };
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct HttpError {
    /// The status.
    pub status: u16,
    /// What the header `Retry-After` asks for.
    pub retry_after: Option<Duration>,
    /// The body, unless it is over the sink's `max_response`. The error's text leaves it out.
    pub body: Body,
}

impl HttpError {
    /// An error with no body, for tests.
    #[must_use]
    pub fn new(status: u16) -> Self {
        Self { status, retry_after: None, body: Body::Empty }
    }

    pub(crate) fn may_be_cured(&self) -> bool {
        matches!(self.status, 408 | 409 | 423 | 425 | 429 | 500 | 502..=504 | 506..)
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered with the status {}", self.status)
    }
}

impl fmt::Debug for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpError")
            .field("status", &self.status)
            .field("retry_after", &self.retry_after)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for HttpError {}
