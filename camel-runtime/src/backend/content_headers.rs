//! The headers that say what a body is. A source turns them into the body's label, and a sink makes
//! them follow the body that it sends.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use serde::de::IgnoredAny;

use crate::message::Label;
use crate::message::media_type::{self, Family};
use crate::{Body, Headers, Message, Text, Value};

/// The names that one protocol has for the two headers.
#[derive(Clone, Copy)]
pub struct ContentHeaders {
    /// The header that holds the media type.
    pub media_type: &'static str,
    /// The header that says whether the bytes are packed.
    pub encoding: &'static str,
}

impl ContentHeaders {
    /// The names in HTTP, which Kafka's clients use too.
    pub const HTTP: Self = Self { media_type: "content-type", encoding: "content-encoding" };

    /// Labels a body that has been received, and marks the headers as received. A message that began
    /// as an HTTP request may have the headers of HTTP in place of these.
    pub fn label(self, message: &mut Message) {
        let Message { body, headers } = message;
        let mut find = |own: &str, in_http: &str| {
            let name = [own, in_http].into_iter().find(|name| headers.get(name).is_some())?;
            headers.mark_received(own);
            headers.mark_received(in_http);
            headers.get(name)?.as_str().map(Text::from)
        };
        let declared = find(self.media_type, Self::HTTP.media_type);
        let encoding = find(self.encoding, Self::HTTP.encoding);
        if declared.is_none() && encoding.is_none() {
            return;
        }
        let mut label = Label::new(declared.as_deref().unwrap_or_default()).received();
        // Spring puts the charset here too, as in `ISO-8859-1` or `gzip:UTF-8`.
        for word in encoding.iter().flat_map(|encoding| encoding.split([':', ','])) {
            let charset = media_type::encoding_named(word).filter(|charset| *charset != UTF_8);
            label = if is_gzip(word) { label.packed() } else { label.with_charset(charset) };
        }
        *body = std::mem::take(body).labelled(Some(label));
    }

    /// Gives `headers` the type of a body whose type is known, unless they name one.
    pub fn declare(self, body: &Body, headers: &mut Cow<'_, Headers>) {
        /// AMQP 0-9-1 has room for no more.
        const MAX_LENGTH: usize = 255;
        if let Some(own) = type_to_send(body, headers.get(self.encoding).is_some())
            && ![media_type::TEXT, media_type::BYTES].contains(&own)
            && own.len() <= MAX_LENGTH
            && headers.get(self.media_type).is_none()
        {
            headers.to_mut().insert(Text::from_static(self.media_type), own);
        }
    }
}

/// The type that describes a body, if that is known. Beside a `Content-Encoding`, it is that of the
/// unpacked content.
pub fn type_to_send(body: &Body, has_encoding: bool) -> Option<&str> {
    match body.label() {
        Some(label) if has_encoding => Some(label.content_type()),
        _ => body.media_type(),
    }
}

/// Whether this is a name for gzip in the header `Content-Encoding`.
pub fn is_gzip(coding: &str) -> bool {
    ["gzip", "x-gzip"].iter().any(|name| coding.trim().eq_ignore_ascii_case(name))
}

/// Whether this is the body that the headers which are marked as received came with. A body that was
/// received earlier, and has been restored, is told from that one by its type.
pub fn is_as_received(body: &Body, headers: &Headers) -> bool {
    let Some(label) = body.label().filter(|label| label.is_as_received()) else { return false };
    let essence = |media_type: &str| media_type.split(';').next().map(str::to_owned);
    let mut types = headers.received().filter(|(name, _)| ends_with(name, "type")).peekable();
    types.peek().is_none()
        || types.any(|(_, value)| {
            let declared = Label::new(value.as_str().unwrap_or_default());
            essence(declared.content_type()) == essence(label.content_type())
        })
}

fn ends_with(name: &str, end: &str) -> bool {
    let tail = name.len().checked_sub(end.len()).and_then(|start| name.get(start..));
    tail.is_some_and(|tail| tail.eq_ignore_ascii_case(end))
}

fn is_encoding(name: &str) -> bool {
    ends_with(name, "content-encoding") || ends_with(name, "ContentEncoding")
}

/// Corrects each received type and encoding that was about an earlier body. What the route has set
/// stays as it is.
pub fn follow_body(body: &Body, headers: &mut Cow<'_, Headers>) {
    let mut changes: Vec<(Text, Option<Text>)> = Vec::new();
    let is_stale = |encoding: &Value| {
        // An empty body has no label, and no bytes that a header could misdescribe.
        if matches!(body, Body::Empty) {
            return false;
        }
        let is_packed = body.media_type() == Some(media_type::GZIP);
        !is_as_received(body, headers) || !is_packed && encoding.as_str().is_some_and(is_gzip)
    };
    let has_encoding = || {
        let mut received = headers.received().filter(|(name, _)| is_encoding(name));
        headers.iter().any(|(name, _)| is_encoding(name))
            && !received.any(|(_, encoding)| is_stale(encoding))
    };
    for (name, value) in headers.received() {
        if ends_with(name, "type") {
            let corrected = value.as_str().and_then(|it| corrected(it, body, has_encoding));
            changes.extend(corrected.map(|corrected| (name.into(), Some(corrected))));
        } else if is_encoding(name) && is_stale(value) {
            changes.push((name.into(), None));
        }
    }
    for (name, value) in changes {
        match value {
            Some(value) => headers.to_mut().insert(name, Value::Text(value)),
            None => headers.to_mut().remove(&name),
        };
    }
}

/// The type to send in place of a received one, if that does not fit the body.
fn corrected(received: &str, body: &Body, has_encoding: impl Fn() -> bool) -> Option<Text> {
    let own = body.media_type()?;
    let family = media_type::family(received);
    if let Some(label) = body.label() {
        let is_of_content = own != media_type::GZIP || has_encoding();
        let right = type_to_send(body, is_of_content)?;
        let is_same = right == received
            || label.is_as_received()
                && Label::new(received).content_type() == label.content_type()
                && (is_of_content || family == Family::Gzip);
        return (!is_same).then(|| right.into());
    }
    let has = |marks: &[char]| body.to_text().is_ok_and(|text| text.contains(marks));
    // A received type of the body's family says more than ours, as `application/merge-patch+json`
    // does. Text from a template has no format of its own, so it keeps a type that it could have.
    let fits = match (own, family) {
        (media_type::TEXT, Family::Json) => body.json::<IgnoredAny>().is_ok(),
        (media_type::TEXT, Family::Xml) => {
            body.to_text().is_ok_and(|it| it.trim_start().starts_with('<'))
        }
        (media_type::TEXT, Family::Form) => has(&['=']),
        (media_type::TEXT, Family::Csv) => has(&[',', ';', '\t', '|', '\n']),
        (_, Family::Csv) if received.contains("tab-separated") && !has(&['\t']) => false,
        (media_type::TEXT, _) => {
            !matches!(family, Family::Multipart | Family::Gzip | Family::NotText)
        }
        _ => family == media_type::family(own),
    };
    if fits { as_utf8(received).map(Text::from) } else { Some(own.into()) }
}

/// For a body of text, which is sent as UTF-8: the type with that charset, if it names another.
pub fn as_utf8(declared: &str) -> Option<String> {
    media_type::charset_name(declared)?;
    (media_type::charset(declared) != Some(UTF_8))
        .then(|| media_type::with_charset(declared, UTF_8))
}
