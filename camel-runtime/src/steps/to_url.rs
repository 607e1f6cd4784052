use super::to::{To, to};
use crate::endpoint::HttpSink;

/// Makes an HTTP request under a base URL, and goes on with the response. The base comes from
/// configuration; a URL from the message must lie `under` one that the step lists.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("direct:fetch")
///         .to_url("{{api}}/rest/${*header.path}", method = Get)
///         .to_url("${body.next}", under = ["{{api}}"], method = Get)
/// };
/// ```
#[must_use]
pub fn to_url(sink: HttpSink) -> To<HttpSink> {
    to(sink)
}
