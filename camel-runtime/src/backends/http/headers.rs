//! Which headers cross between HTTP and a message.

use std::collections::HashSet;

use ::http::{HeaderMap, HeaderName, HeaderValue};

use crate::backend::{quoted, suggests_secret};
use crate::{Body, CamelError, Headers, Text, Value};

pub(super) const QUERY_PREFIX: &str = "query.";
/// The limit on headers to send. It is well below the capacity of a `HeaderMap`, since the client
/// adds headers of its own and panics if the map is full.
const MAX_HEADERS: usize = 10_000;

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
        if hop_by_hop.contains(name) {
            headers.append_secret(name, value);
        } else {
            add(name.into(), value, secrets, headers);
        }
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
    let kind = match body {
        Body::Empty => return Ok(map),
        Body::Json(_) => "application/json",
        Body::Xml(_) => "application/xml",
        Body::Text(_) => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    };
    if let Ok(entry) = map.try_entry(::http::header::CONTENT_TYPE) {
        _ = entry.or_try_insert(HeaderValue::from_static(kind));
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
