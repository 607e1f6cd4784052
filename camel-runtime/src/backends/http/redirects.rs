//! `follow_redirects`. A redirect is followed only under the sink's bases, so no server can send a
//! message, or its credentials, anywhere else.

use ::http::Method;
use ::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Request, Response};

use super::address::Address;
use super::headers::{describes_body, keep_harmless};

pub(super) const MAX_REDIRECTS: usize = 10;

pub(super) fn location(response: &Response) -> Option<&str> {
    str::from_utf8(response.headers().get(LOCATION)?.as_bytes()).ok()
}

/// The request that `response` redirects to, if it may be made.
pub(super) fn next_request(
    mut request: Request,
    response: &Response,
    address: &Address,
) -> Option<Request> {
    let url = request.url().join(location(response)?).ok().filter(|url| address.allows(url))?;
    match response.status().as_u16() {
        307 | 308 => {}
        // Browsers turn a POST into a GET here, which would succeed with the message undelivered.
        301..=303 if request.method().is_safe() => {}
        303 => {
            *request.method_mut() = Method::GET;
            *request.body_mut() = None;
            let headers = request.headers_mut();
            let described = headers.keys().filter(|name| describes_body(name.as_str()));
            let names: Vec<_> = described
                .cloned()
                .chain([CONTENT_TYPE, CONTENT_ENCODING, CONTENT_LENGTH])
                .collect();
            for name in names {
                headers.remove(name);
            }
        }
        _ => return None,
    }
    if !address.is_trusted(&url) {
        keep_harmless(request.headers_mut());
    }
    *request.url_mut() = url;
    Some(request)
}
