//! Turns a sink's response, or its failure to get one, into a message or an error.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{fmt, future, io};

use ::http::header::RETRY_AFTER;
use ::http::{HeaderMap, Method};
use reqwest::Response;

use super::headers;
use crate::backend::WithCauses;
use crate::{Body, BodyStream, CamelError, Headers, HttpError, Message};

/// The error for a 2xx response whose body could not be read. Its source is an [`HttpError`] with
/// that status, so `redelivery` does not send the request again.
#[derive(Debug)]
pub(super) struct Unread {
    answer: HttpError,
    reason: String,
}

/// Puts a 2xx response into `message`. Any other status is an error.
pub(super) async fn take(
    mut response: Response,
    method: &Method,
    max_response: usize,
    uri: impl Fn() -> String,
    message: &mut Message,
) -> Result<(), CamelError> {
    let status = response.status().as_u16();
    let body = read(&mut response, max_response).await;
    if !response.status().is_success() {
        let mut error = HttpError::new(status);
        error.retry_after = retry_after(response.headers());
        error.body = body.ok().flatten().unwrap_or_default();
        // With 429 and 503 the server says that it is unavailable, whatever the request.
        return Err(if matches!(status, 429 | 503) {
            CamelError::unavailable(&uri(), error)
        } else {
            CamelError::from_endpoint(&uri(), error.into())
        });
    }
    message.body = match body {
        Ok(Some(body)) => body,
        Err(error) if method.is_safe() => return Err(failure(&uri(), error)),
        lost => {
            let too_long = format!("it has more than the `max_response` of {max_response} bytes");
            let unread = Unread {
                answer: HttpError::new(status),
                reason: lost.err().map_or(too_long, causes),
            };
            let error = CamelError::from_endpoint(&uri(), unread.into());
            if method.is_safe() {
                return Err(error);
            }
            // The server has done the work, so only a step that needs the body fails.
            let open = move || future::ready(Err::<&[u8], _>(io::Error::other(error.clone())));
            BodyStream::reopening(open, 0).into()
        }
    };
    overlay(response.headers(), &mut message.headers);
    message.headers.insert("CamelHttpResponseCode", i32::from(status));
    Ok(())
}

pub(super) fn failure(uri: &str, error: reqwest::Error) -> CamelError {
    if error.is_connect() {
        CamelError::unavailable(uri, causes(error))
    } else if error.is_builder() {
        CamelError::InvalidMessage(
            format!("the URL for `{uri}` is over 64 KiB, or is not valid").into(),
        )
    } else {
        CamelError::from_endpoint(uri, causes(error).into())
    }
}

/// The text of an error and its sources, without the URL, which may hold a secret.
fn causes(error: reqwest::Error) -> String {
    WithCauses(&error.without_url()).to_string()
}

fn overlay(received: &HeaderMap, all: &mut Headers) {
    all.retain(|name, _| !received.contains_key(name) || headers::is_not_forwarded(name));
    // These headers described the request's body, which the response has replaced.
    all.remove("content-type");
    all.remove("content-encoding");
    headers::received(received, &[], all);
}

/// Reads the body, or returns `None` if it is longer than `limit`.
async fn read(response: &mut Response, limit: usize) -> reqwest::Result<Option<Body>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(if bytes.is_empty() { Body::Empty } else { bytes.into() }))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok())
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, but its response cannot be read: {}", self.answer, self.reason)
    }
}

impl Error for Unread {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.answer)
    }
}
