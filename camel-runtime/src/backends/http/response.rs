//! Turns a sink's response, or its failure to get one, into a message or an error.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{fmt, future, io};

use ::http::header::RETRY_AFTER;
use ::http::{HeaderMap, Method, StatusCode};
use reqwest::Response;

use super::call::{Failure, Followed};
use super::content::{Reading, body_of};
use super::headers;
use super::statuses::Statuses;
use crate::backend::WithCauses;
use crate::{Body, BodyStream, CamelError, ErrorClass, Headers, HttpError, Message};

pub(super) const STATUS: &str = "CamelHttpResponseCode";

/// The error for a request that succeeded, and whose result could not be read. Its source is an
/// [`HttpError`] with the status of that success, so `redelivery` does not send the request again.
#[derive(Debug)]
pub(super) struct Unread {
    answer: HttpError,
    reason: String,
}

/// The options of a sink that say what a response means.
pub(super) struct Responses {
    pub(super) reading: Reading,
    pub(super) statuses: Statuses,
    /// Whether a response with no `Location` leaves the message with none. The earlier one may be from
    /// the route's caller, and a later step would follow it as if this server had given it.
    pub(super) clears_location: bool,
}

/// Why there is no body.
enum Lost {
    Broken(reqwest::Error),
    Refused(String),
}

struct Read {
    body: Body,
    was_unpacked: bool,
}

impl Responses {
    /// Puts a response with an accepted status into `message`. Any other is an error.
    pub(super) async fn take(
        &self,
        Followed { response, is_done }: Followed,
        method: &Method,
        uri: impl Fn() -> String,
        message: &mut Message,
    ) -> Result<(), CamelError> {
        let unread = |status: u16, reason: String| {
            let unread = Unread { answer: HttpError::new(status), reason };
            CamelError::from_endpoint(&uri(), ErrorClass::MessageFault.of(unread).into())
        };
        let see_other = StatusCode::SEE_OTHER.as_u16();
        let is_accepted = |response: &Response| self.statuses.accepts(response.status().as_u16());
        let mut response = match response {
            Ok(response) if !is_done || is_accepted(&response) => response,
            Err(Failure::Network(error)) if !is_done => return Err(failure(&uri(), error)),
            Err(Failure::Other(error)) if !is_done => return Err(error),
            lost => {
                let reason = match lost {
                    Ok(response) => HttpError::new(response.status().as_u16()).to_string(),
                    Err(Failure::Network(error)) => causes(error),
                    Err(Failure::Other(error)) => error.with_causes().to_string(),
                };
                let body = unreadable(unread(see_other, reason));
                self.put(&HeaderMap::new(), see_other, Read { body, was_unpacked: false }, message);
                return Ok(());
            }
        };
        let status = response.status().as_u16();
        let read = self.read(&mut response).await;
        if !is_accepted(&response) {
            let mut answer = Message::default();
            let read = read.unwrap_or(Read { body: Body::Empty, was_unpacked: false });
            self.put(response.headers(), status, read, &mut answer);
            answer.headers.remove(STATUS);
            let mut error = HttpError::new(status);
            error.retry_after = retry_after(response.headers());
            error.body = answer.body;
            error.headers = answer.headers;
            return Err(self.statuses.error(&uri(), error));
        }
        let read = match read {
            Ok(read) => read,
            Err(Lost::Broken(error)) if method.is_safe() => return Err(failure(&uri(), error)),
            Err(Lost::Refused(reason)) if method.is_safe() => return Err(unread(status, reason)),
            Err(lost) => {
                let reason = match lost {
                    Lost::Broken(error) => causes(error),
                    Lost::Refused(reason) => reason,
                };
                Read { body: unreadable(unread(status, reason)), was_unpacked: false }
            }
        };
        self.put(response.headers(), status, read, message);
        Ok(())
    }

    async fn read(&self, response: &mut Response) -> Result<Read, Lost> {
        let limit = self.reading.limit;
        let too_long =
            || Lost::Refused(format!("it has more than the `max_response` of {limit} bytes"));
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Lost::Broken)? {
            if bytes.len() + chunk.len() > limit {
                return Err(too_long());
            }
            bytes.extend_from_slice(&chunk);
        }
        match self.reading.unpack(response.headers(), &bytes) {
            Ok(unpacked) => Ok(Read {
                was_unpacked: unpacked.is_some(),
                body: body_of(unpacked.unwrap_or(bytes)),
            }),
            Err(CamelError::LimitExceeded(_)) => Err(too_long()),
            Err(damaged) => Err(Lost::Refused(damaged.to_string())),
        }
    }

    pub(super) fn clear_location(&self, headers: &mut Headers) {
        if self.clears_location {
            headers.remove("location");
        }
    }

    fn put(&self, head: &HeaderMap, status: u16, read: Read, message: &mut Message) {
        message.body = read.body;
        self.clear_location(&mut message.headers);
        overlay(head, &mut message.headers);
        self.reading.label(message, read.was_unpacked);
        message.headers.insert(STATUS, i32::from(status));
    }
}

/// The body of a message whose request has succeeded. Only a step that needs it fails.
fn unreadable(error: CamelError) -> Body {
    let open = move || future::ready(Err::<&[u8], _>(io::Error::other(error.clone())));
    BodyStream::reopening(open, 0).into()
}

fn failure(uri: &str, error: reqwest::Error) -> CamelError {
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
    let described =
        all.received().map(|(name, _)| name).filter(|name| headers::describes_body(name));
    for name in described.map(str::to_owned).collect::<Vec<_>>() {
        headers::make_secret(&name, all);
    }
    headers::received(received, &[], all);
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
