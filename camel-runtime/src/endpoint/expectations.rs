//! What a test expects of a mock, and the report of how its messages differ.

use std::fmt::Write as _;

use crate::telemetry::logging::{quoted, suggests_secret};
use crate::{Body, Message, Value};

#[derive(Default)]
pub(super) struct Expectations {
    pub(super) count: Option<usize>,
    pub(super) bodies: Option<Vec<Body>>,
    headers: Vec<(String, HeaderValues)>,
}

pub(super) enum HeaderValues {
    /// Every message has this value, and there is at least one message.
    Always(Value),
    /// One value for each message.
    InOrder(Vec<Value>),
}

impl Expectations {
    /// Replaces what was expected of this header.
    pub(super) fn expect_header(&mut self, name: &str, values: HeaderValues) {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), values));
    }

    fn counts(&self) -> impl Iterator<Item = usize> {
        let of_headers = self.headers.iter().filter_map(|(_, values)| match values {
            HeaderValues::Always(_) => None,
            HeaderValues::InOrder(values) => Some(values.len()),
        });
        self.count.into_iter().chain(self.bodies.as_ref().map(Vec::len)).chain(of_headers)
    }

    pub(super) fn has_enough(&self, received: &[Message]) -> bool {
        // With no count to go by, a header that no message has had must not pass for met.
        let least = self.counts().max().unwrap_or(usize::from(!self.headers.is_empty()));
        received.len() >= least
    }

    pub(super) fn are_met(&self, received: &[Message]) -> bool {
        let mut pairs = self.bodies.iter().flatten().zip(received);
        self.has_enough(received)
            && self.counts().all(|count| received.len() == count)
            && pairs.all(|(expected, received)| same_content(expected, &received.body))
            && self.headers.iter().all(|(name, values)| values.fit(name, received))
    }

    pub(super) fn report(&self, received: &[Message]) -> String {
        let expected = match (self.count, &self.bodies) {
            (Some(count), Some(bodies)) => format!("{count} {}", list(bodies.iter().map(show))),
            (None, Some(bodies)) => format!("{} {}", bodies.len(), list(bodies.iter().map(show))),
            (Some(count), None) => count.to_string(),
            (None, None) => "any number".to_owned(),
        };
        let bodies = list(received.iter().map(|message| show(&message.body)));
        let mut report = format!("  expected: {expected}\n  received: {} {bodies}", received.len());
        for (name, values) in &self.headers {
            let show = |value: Option<&Value>| match text_of(value) {
                None => "none".to_owned(),
                Some(_) if suggests_secret(name) => "***".to_owned(),
                Some(text) => quoted(&text),
            };
            let expected = match values {
                HeaderValues::Always(value) => format!("always {}", show(Some(value))),
                HeaderValues::InOrder(values) => list(values.iter().map(Some).map(show)),
            };
            let received = list(received.iter().map(|message| show(message.headers.get(name))));
            _ = write!(report, "\n  header `{name}`: expected {expected}, received {received}");
        }
        report
    }
}

impl HeaderValues {
    fn fit(&self, name: &str, received: &[Message]) -> bool {
        received.iter().enumerate().all(|(index, message)| {
            let expected = match self {
                Self::Always(value) => Some(value),
                Self::InOrder(values) => values.get(index),
            };
            text_of(expected) == text_of(message.headers.get(name))
        })
    }
}

/// Values are compared as text, since many endpoints carry nothing else.
fn text_of(value: Option<&Value>) -> Option<String> {
    value.filter(|value| !value.is_null()).map(Value::to_string)
}

fn same_content(expected: &Body, received: &Body) -> bool {
    let as_json = |body: &Body| body.to_text().ok()?.parse::<crate::Json>().ok();
    let either_is_json = matches!(expected, Body::Json(_)) || matches!(received, Body::Json(_));
    expected == received
        || matches!((expected.as_slice(), received.as_slice()), (Ok(expected), Ok(received)) if expected == received)
        || matches!((expected, received.to_text()), (Body::Text(expected), Ok(received)) if **expected == *received)
        || (either_is_json && as_json(expected) == as_json(received))
}

fn show(body: &Body) -> String {
    quoted(&String::from_utf8_lossy(body.shown_bytes()))
}

fn list(mut items: impl Iterator<Item = String>) -> String {
    const MAX_SHOWN: usize = 50;
    let mut shown: Vec<String> = items.by_ref().take(MAX_SHOWN).collect();
    shown.extend(items.next().map(|_| "…".to_owned()));
    format!("[{}]", shown.join(", "))
}
