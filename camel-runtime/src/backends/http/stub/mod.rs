//! What stands in for the network when a test stubs an HTTP endpoint. All else is the endpoint's own code.

mod sink;
mod source;

pub(crate) use sink::script;
pub(super) use sink::{StubbedServer, call};
pub(crate) use source::StubbedSources;

use ::http::header::CONTENT_TYPE;
use ::http::{HeaderMap, HeaderName};
use bytes::Bytes;

use super::headers::header_value;
use crate::backend::quoted;
use crate::{Body, CamelError, Headers, Text, Value};

/// An HTTP response in a test: one that a stubbed sink is to get, or that a stubbed source has given.
///
/// ```
/// use camel_runtime::HttpAnswer;
///
/// let accepted = HttpAnswer::new(202).with_header("Location", "/jobs/7").with_body("queued");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HttpAnswer {
    /// The status.
    pub status: u16,
    /// The headers.
    pub headers: Headers,
    /// The body, as it is on the wire.
    pub body: Body,
}

impl HttpAnswer {
    /// An answer with no headers and no body.
    #[must_use]
    pub fn new(status: u16) -> Self {
        Self { status, headers: Headers::new(), body: Body::Empty }
    }

    /// Adds a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.headers.append(name, value);
        self
    }

    /// Sets the body.
    #[must_use]
    pub fn with_body(self, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..self }
    }
}

/// What the other side would put on the wire. It leaves out no header, as a sink of ours would.
async fn on_the_wire(headers: &Headers, body: &Body) -> Result<(HeaderMap, Bytes), CamelError> {
    let mut map = HeaderMap::new();
    for (name, value) in headers.iter() {
        let refused = || CamelError::configuration(format!("HTTP cannot carry {}", quoted(name)));
        let text = value.displayed();
        let value = header_value(name, value.as_bytes().unwrap_or(text.as_bytes()))?;
        let name = HeaderName::try_from(name).map_err(|_| refused())?;
        map.try_append(name, value).map_err(|_| refused())?;
    }
    if let Some(media_type) = body.media_type().filter(|_| !map.contains_key(CONTENT_TYPE)) {
        _ = map.try_insert(CONTENT_TYPE, header_value("content-type", media_type.as_bytes())?);
    }
    body.load().await?;
    Ok((map, body.to_bytes()?))
}
