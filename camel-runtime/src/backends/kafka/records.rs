//! Converts between Kafka records and messages.

use rdkafka::message::{BorrowedMessage, Header, Headers as _, Message as _, OwnedHeaders};

use crate::backend::broker::Content;
use crate::backend::content_headers::ContentHeaders;
use crate::backend::{StubDelivery, catch_panic};
use crate::{Body, Headers, Message, Text, Value};

pub(super) const KEY: &str = "CamelKafkaKey";

fn is_ours(name: &str) -> bool {
    name.get(..10).is_some_and(|start| start.eq_ignore_ascii_case("CamelKafka"))
}

fn value(bytes: Option<&[u8]>) -> Value {
    bytes.map(|bytes| std::str::from_utf8(bytes).map_or_else(|_| bytes.into(), Value::from)).into()
}

pub(super) fn bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Null => None,
        Value::Bytes(bytes) => Some(bytes.to_vec()),
        other => Some(other.displayed().into_owned().into()),
    }
}

pub(super) fn content(record: &BorrowedMessage<'_>, topic: &Text) -> Content {
    let count = record.headers().map_or(0, rdkafka::message::Headers::count);
    let mut entries = Vec::with_capacity(count + 5);
    let mut is_whole = true;
    for index in 0..count {
        // The client panics at a name that is not UTF-8.
        match catch_panic(|| record.headers()?.try_get(index)) {
            Ok(header) => entries.extend(
                header
                    .filter(|header| !is_ours(header.key))
                    .map(|header| (header.key.into(), value(header.value))),
            ),
            Err(_) => is_whole = false,
        }
    }
    let ours: [(&str, Value); 5] = [
        ("CamelKafkaTopic", topic.clone().into()),
        ("CamelKafkaPartition", record.partition().into()),
        ("CamelKafkaOffset", record.offset().into()),
        ("CamelKafkaTimestamp", record.timestamp().to_millis().into()),
        (KEY, value(record.key())),
    ];
    entries.extend(
        ours.into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (Text::from_static(name), value)),
    );
    let mut message = Message::from_parts(
        record.payload().map_or(Body::Empty, Body::from),
        Headers::from_entries(entries),
    );
    ContentHeaders::HTTP.label(&mut message);
    // The source keeps a copy for another run, and a `dead_letter` keeps one too.
    message.headers = message.headers.share();
    if is_whole {
        Content::Message(message)
    } else {
        Content::Unreadable(message, "the name of one of the record's headers is not UTF-8".into())
    }
}

/// A stub's topic has one partition.
pub(super) fn add_stub_headers(delivery: &StubDelivery<'_>, headers: &mut Headers) {
    headers.insert("CamelKafkaTopic", delivery.name);
    headers.insert("CamelKafkaPartition", 0);
    headers.insert("CamelKafkaOffset", delivery.number.cast_signed());
    match delivery.key {
        Some(key) => _ = headers.insert(KEY, key),
        None => _ = headers.remove(KEY),
    }
}

pub(super) fn headers(headers: &Headers) -> OwnedHeaders {
    let add = |all: OwnedHeaders, (key, value): (&str, &Value)| match value {
        Value::Text(text) => all.insert(Header { key, value: Some(text.as_str()) }),
        other => all.insert(Header { key, value: bytes(other).as_ref() }),
    };
    headers.iter().filter(|(name, _)| !is_ours(name)).fold(OwnedHeaders::new(), add)
}
