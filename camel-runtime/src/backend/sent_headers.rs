//! The option `headers` of a sink: which of a message's headers it sends.

use std::borrow::Cow;

use super::content_headers::follow_body;
use crate::{BoxError, Headers, Message, Setting, Setup};

/// Headers that are sent whatever the list says: those that this library and JMS give a meaning, as
/// in a ticket or a dead letter, and the trace context.
const ALWAYS: [&str; 4] = ["Camel*", "JMS*", "traceparent", "tracestate"];

/// The headers that a sink sends. By default they are all that are not secret.
#[derive(Clone, Debug, Default)]
pub struct SentHeaders(Option<Vec<String>>);

impl SentHeaders {
    /// Reads a list such as `x-request-id,x-shop-*`.
    pub fn resolve(list: Option<&Setting<String>>, setup: &Setup) -> Result<Self, BoxError> {
        let Some(list) = list else { return Ok(Self(None)) };
        let list = list.resolve_text(setup)?;
        let names: Vec<String> = list
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(From::from)
            .collect();
        if names.iter().any(|name| name.trim_end_matches('*').contains(['*', ' '])) {
            return Err(
                "`headers` is a list of names with commas between, and a `*` may end a name".into(),
            );
        }
        Ok(Self(Some(names)))
    }

    /// Whether the list has this very name, so that it is sent even if it is secret or was about
    /// another request.
    pub fn names(&self, name: &str) -> bool {
        self.0.iter().flatten().any(|listed| listed.eq_ignore_ascii_case(name))
    }

    /// The headers to send with this message, with its received content type and encoding corrected
    /// for its body.
    pub fn of<'a>(&self, message: &'a Message) -> Cow<'a, Headers> {
        let mut headers = Cow::Borrowed(&message.headers);
        if let Some(list) = &self.0 {
            let mut kept = message.headers.clone();
            let patterns = || list.iter().map(String::as_str).chain(ALWAYS);
            // Without its type and encoding, the body could not be read.
            let describes_body = |name: &str| {
                ["content-type", "content-encoding"].iter().any(|it| it.eq_ignore_ascii_case(name))
            };
            kept.remove_secrets();
            kept.retain(|name, _| describes_body(name) || patterns().any(|it| matches(it, name)));
            for name in list {
                if kept.get(name).is_none() {
                    for secret in message.headers.get_all(name) {
                        kept.append(name, secret);
                    }
                }
            }
            headers = Cow::Owned(kept);
        }
        follow_body(&message.body, &mut headers);
        headers
    }

    /// The headers that would reach the other side, for a stub to record.
    pub fn arriving(&self, message: &Message) -> Headers {
        let mut headers = self.of(message).into_owned();
        headers.remove_secrets();
        headers
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}
