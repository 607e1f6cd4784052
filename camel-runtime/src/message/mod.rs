//! What travels through a route: a body and headers.

mod binary;
mod body;
mod buffer_id;
pub(crate) mod byte_search;
#[cfg(feature = "codec")]
mod codec;
pub(crate) mod decoding;
pub(crate) mod gzip;
mod header_list;
mod header_name;
mod header_summary;
mod headers;
mod json;
mod json_canonical;
pub(crate) mod json_fields;
pub(crate) mod json_path;
mod json_scan;
mod label;
pub mod media_type;
#[cfg(feature = "codec")]
mod notes;
mod number;
mod stream;
mod text;
mod typed;
mod value;

pub use binary::Binary;
pub use body::Body;
pub(crate) use header_name::HeaderName;
pub use headers::Headers;
pub use json::Json;
pub use label::Label;
pub use number::{Float, Integer};
pub use stream::BodyStream;
pub(crate) use text::Mark;
pub use text::Text;
pub(crate) use typed::TypedBody;
pub use value::Value;

/// A body and its headers. Cloning it never copies the payload.
///
/// ```
/// use camel_runtime::Message;
///
/// let message = Message::new("two pallets").with_header("Id", 7);
/// assert_eq!(message.headers.parse::<u32>("id")?, 7);
/// assert_eq!(message.body.to_text()?, "two pallets");
/// # Ok::<(), camel_runtime::CamelError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// The payload.
    pub body: Body,
    /// What is known about the payload.
    pub headers: Headers,
}

impl Message {
    /// A message with this body and these headers.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn from_parts(body: Body, headers: Headers) -> Self {
        Self { body, headers }
    }

    /// A message with this body and no headers.
    pub fn new(body: impl Into<Body>) -> Self {
        Self { body: body.into(), headers: Headers::new() }
    }

    /// A clone for which the headers are not copied, unless one of the two then changes them.
    #[inline]
    pub(crate) fn share(&mut self) -> Self {
        Self { body: self.body.clone(), headers: self.headers.share() }
    }

    /// Sets a header, replacing any of that name.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.headers.insert(name, value);
        self
    }
}
