//! Which headers cross between HTTP and a message.

use std::borrow::Cow;
use std::collections::HashSet;

use ::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use ::http::{HeaderMap, HeaderName, HeaderValue};

use crate::backend::content_headers::{ContentHeaders, as_utf8, is_as_received, type_to_send};
use crate::backend::{SentHeaders, media_type, quoted, suggests_secret};
use crate::{Body, CamelError, Headers, Message, Text, Value};

pub(super) const QUERY_PREFIX: &str = "query.";
/// The limit on headers to send. It is well below the capacity of a `HeaderMap`, since the client
/// adds headers of its own and panics if the map is full.
const MAX_HEADERS: usize = 10_000;

/// With one of these, another server would answer with a part of its body, or none. They are kept as
/// secrets, so that they do not reach it by way of a broker either.
const ASKING_FOR_LESS: [&str; 4] = ["range", "if-range", "if-none-match", "if-modified-since"];
/// These are about a resource of the server that they came from or were sent to.
const ABOUT_ONE_RESOURCE: [&str; 6] = [
    "etag",
    "last-modified",
    "content-location",
    "accept-ranges",
    "if-match",
    "if-unmodified-since",
];
/// These are true only of the bytes that they came with, as they were on the wire.
pub(super) const ABOUT_THE_BYTES: [&str; 5] =
    ["content-range", "content-md5", "digest", "content-digest", "repr-digest"];
/// These are true of the body that they came with, packed or not.
const ABOUT_THE_CONTENT: [&str; 2] = ["content-disposition", "content-language"];

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

pub(super) fn describes_body(name: &str) -> bool {
    is_among(&ABOUT_THE_BYTES, name) || is_among(&ABOUT_THE_CONTENT, name)
}

/// Whether a header never crosses between HTTP and a message: it describes one connection, or has a
/// meaning to this library or to a broker.
pub(super) fn is_not_forwarded(name: &str) -> bool {
    const CONNECTION_HEADERS: [&str; 11] = [
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ];
    let starts_with = |prefix: &str| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    CONNECTION_HEADERS.iter().any(|known| known.eq_ignore_ascii_case(name))
        || ["camel", "jms", QUERY_PREFIX].into_iter().any(starts_with)
}

/// Appends a header, as a secret if its name suggests a credential or is in `secrets`.
pub(super) fn add(name: Text, value: Value, secrets: &[String], headers: &mut Headers) {
    if suggests_secret(&name) || secrets.iter().any(|secret| secret.eq_ignore_ascii_case(&name)) {
        headers.append_secret(name, value);
    } else {
        headers.append(name, value);
    }
}

pub(super) fn received(map: &HeaderMap, secrets: &[String], headers: &mut Headers) {
    let hop_by_hop = hop_by_hop(map);
    for (name, value) in map.iter().filter(|(name, _)| !is_not_forwarded(name.as_str())) {
        let name = name.as_str();
        let bytes = value.as_bytes();
        let value = std::str::from_utf8(bytes).map_or_else(|_| bytes.into(), Value::from);
        // A header that `Connection` names is kept as a secret, so it is not forwarded. If it were
        // dropped, a sender could hide from the route a header that a middleware has set.
        if hop_by_hop.contains(name) || ASKING_FOR_LESS.contains(&name) {
            headers.append_secret(name, value);
        } else {
            add(name.into(), value, secrets, headers);
        }
    }
    for name in map.keys().map(HeaderName::as_str) {
        if describes_body(name) || ABOUT_ONE_RESOURCE.contains(&name) {
            headers.mark_received(name);
        }
    }
}

/// Keeps a header for the route to read, and from being sent on.
pub(super) fn make_secret(name: &str, headers: &mut Headers) {
    if let Some(value) = headers.remove(name) {
        headers.append_secret(name, value);
    }
}

/// The headers of a request that carries this message's body, or `Body::Empty`.
pub(super) fn of_request<'a>(
    message: &'a Message,
    body: &Body,
    sent: &SentHeaders,
) -> Cow<'a, Headers> {
    let mut headers = sent.of(message);
    let ContentHeaders { media_type, encoding } = ContentHeaders::HTTP;
    let stays_behind = |name: &&str| {
        let has_no_body = matches!(body, Body::Empty) && is_among(&[media_type, encoding], name);
        let has_other_body = describes_body(name) && !is_as_received(body, &message.headers);
        (has_no_body || has_other_body || is_among(&ABOUT_ONE_RESOURCE, name)) && !sent.names(name)
    };
    let received = message.headers.received().map(|(name, _)| name);
    for name in received.filter(stays_behind) {
        headers.to_mut().remove(name);
    }
    headers
}

/// Leaves only the headers that are known to hold no credential.
pub(super) fn keep_harmless(map: &mut HeaderMap) {
    const HARMLESS: [&str; 8] = [
        "accept",
        "accept-encoding",
        "accept-language",
        "content-encoding",
        "content-length",
        "content-type",
        "traceparent",
        "tracestate",
    ];
    let is_harmless = |name: &str| HARMLESS.contains(&name) || describes_body(name);
    let others: Vec<_> = map.keys().filter(|name| !is_harmless(name.as_str())).cloned().collect();
    for name in others {
        map.remove(name);
    }
}

/// The names of the headers that the `Connection` header lists.
fn hop_by_hop(map: &HeaderMap) -> HashSet<String> {
    let lists = map.get_all(::http::header::CONNECTION).iter().flat_map(HeaderValue::to_str);
    let names = lists.flat_map(|list| list.split(',')).map(str::trim);
    names.filter(|name| map.contains_key(*name)).map(str::to_ascii_lowercase).collect()
}

/// The HTTP headers for a message. A header whose name HTTP cannot carry is left out. Control
/// characters in a value are an error, except in a dead letter, where they become spaces.
pub(super) fn to_send(
    headers: &Headers,
    body: &Body,
    is_dead_letter: bool,
) -> Result<HeaderMap, CamelError> {
    let mut map = HeaderMap::new();
    for (name, value) in headers.iter().filter(|(name, value)| {
        !value.is_null() && (!is_not_forwarded(name) || is_failure_header(name))
    }) {
        let Ok(name) = HeaderName::try_from(name) else { continue };
        let value =
            header_value(name.as_str(), value.as_bytes().unwrap_or(value.displayed().as_bytes()))
                .or_else(|error| {
                if !is_dead_letter && !is_failure_header(name.as_str()) {
                    return Err(error);
                }
                header_value(
                    name.as_str(),
                    value.to_string().replace(char::is_control, " ").as_bytes(),
                )
            })?;
        if map.len() >= MAX_HEADERS || map.try_append(name, value).is_err() {
            return Err(CamelError::LimitExceeded(
                "the message has too many headers for HTTP".into(),
            ));
        }
    }
    if matches!(body, Body::Empty) {
        return Ok(map);
    }
    let is_text = !matches!(body, Body::Bytes(_) | Body::Stream(_));
    let own = || type_to_send(body, map.contains_key(CONTENT_ENCODING));
    let content_type = match map.get(CONTENT_TYPE).map(HeaderValue::to_str) {
        Some(declared) => declared.ok().filter(|_| is_text).and_then(as_utf8),
        None => Some(own().unwrap_or(media_type::BYTES).to_owned()),
    };
    if let Some(content_type) = content_type {
        _ = map.try_insert(CONTENT_TYPE, header_value("content-type", content_type.as_bytes())?);
    }
    Ok(map)
}

fn is_failure_header(name: &str) -> bool {
    name.get(..12).is_some_and(|start| start.eq_ignore_ascii_case("CamelFailure"))
}

pub(super) fn header_value(name: &str, bytes: &[u8]) -> Result<HeaderValue, CamelError> {
    HeaderValue::from_bytes(bytes).map_err(|_| {
        CamelError::InvalidMessage(
            format!(
                "the header {} holds a control character, which HTTP cannot carry",
                quoted(name)
            )
            .into(),
        )
    })
}
