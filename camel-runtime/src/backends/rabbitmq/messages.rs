//! Converts between an AMQP message's properties and our headers.

use std::collections::BTreeMap;

use lapin::BasicProperties;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable, ShortString};

use super::fields;
use super::repair::UNREADABLE;
use super::topology::short;
use crate::backend::broker::Content;
use crate::backend::content_headers::ContentHeaders;
use crate::backend::{ReplyHeaders, SentHeaders, StubDelivery};
use crate::{Body, CamelError, Exchange, Headers, Message, Text, Value};

type Getter = fn(&BasicProperties) -> &Option<ShortString>;
type Setter = fn(BasicProperties, ShortString) -> BasicProperties;

const CONTENT: ContentHeaders = ContentHeaders {
    media_type: "CamelRabbitmqContentType",
    encoding: "CamelRabbitmqContentEncoding",
};
const EXPIRATION: &str = "CamelRabbitmqExpiration";
pub(super) const REPLY_HEADERS: ReplyHeaders = ReplyHeaders {
    temporary_prefix: "amq.gen-",
    address: "CamelRabbitmqReplyTo",
    correlation_id: "CamelRabbitmqCorrelationId",
    message_id: "CamelRabbitmqMessageId",
    kind: "CamelRabbitmqType",
    expiry: EXPIRATION,
    expiry_after: |life| life.as_millis().to_string().into(),
    content: CONTENT,
};
const PRIORITY: &str = "CamelRabbitmqPriority";
const TIMESTAMP: &str = "CamelRabbitmqTimestamp";
/// Headers that are never sent. `CC` and `BCC` would let a message choose more queues, and the
/// others are one queue's delivery counts.
const UNSENT: [&str; 4] = ["CC", "BCC", "x-delivery-count", "x-acquired-count"];
const TEXT_PROPERTIES: [(&str, Getter, Setter); 8] = [
    (CONTENT.media_type, BasicProperties::content_type, BasicProperties::with_content_type),
    (CONTENT.encoding, BasicProperties::content_encoding, BasicProperties::with_content_encoding),
    (
        REPLY_HEADERS.correlation_id,
        BasicProperties::correlation_id,
        BasicProperties::with_correlation_id,
    ),
    (REPLY_HEADERS.address, BasicProperties::reply_to, BasicProperties::with_reply_to),
    (REPLY_HEADERS.message_id, BasicProperties::message_id, BasicProperties::with_message_id),
    (REPLY_HEADERS.kind, BasicProperties::kind, BasicProperties::with_type),
    ("CamelRabbitmqAppId", BasicProperties::app_id, BasicProperties::with_app_id),
    (EXPIRATION, BasicProperties::expiration, BasicProperties::with_expiration),
];

fn is_ours(name: &str) -> bool {
    name.get(..13).is_some_and(|start| start.eq_ignore_ascii_case("CamelRabbitmq"))
        && name != UNREADABLE
}

pub(super) fn content(delivery: Delivery) -> Content {
    let Delivery { exchange, routing_key, redelivered, properties, data, .. } = delivery;
    let text = |field: &Option<ShortString>| Value::from(field.as_ref().map(ShortString::as_str));
    let others = [
        ("CamelRabbitmqExchange", exchange.as_str().into()),
        ("CamelRabbitmqRoutingKey", routing_key.as_str().into()),
        ("CamelRabbitmqRedelivered", redelivered.into()),
        ("CamelRabbitmqUserId", text(properties.user_id())),
        (PRIORITY, (*properties.priority()).into()),
        (TIMESTAMP, (*properties.timestamp()).into()),
    ];
    let ours =
        TEXT_PROPERTIES.iter().map(|(name, get, _)| (*name, text(get(&properties)))).chain(others);
    let ours = ours
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (Text::from_static(name), value));
    let table = properties.headers().iter().flatten().filter(|(name, _)| !is_ours(name.as_str()));
    let entries =
        table.map(|(name, field)| (name.as_str().into(), fields::to_value(field))).chain(ours);
    let mut message = Message::from_parts(
        if data.is_empty() { Body::Empty } else { data.into() },
        Headers::from_entries(entries.collect()),
    );
    CONTENT.label(&mut message);
    if properties.cluster_id().as_ref().is_some_and(|id| id.as_str() == UNREADABLE) {
        return Content::Unreadable(
            message,
            format!(
                "the message's properties cannot be read; their bytes are in the header `{UNREADABLE}`"
            ),
        );
    }
    Content::Message(message)
}

/// A message with no key is as one that was sent straight to the queue.
pub(super) fn add_stub_headers(delivery: &StubDelivery<'_>, headers: &mut Headers) {
    headers.insert("CamelRabbitmqExchange", "");
    headers.insert("CamelRabbitmqRoutingKey", delivery.key.unwrap_or(delivery.name));
    headers.insert("CamelRabbitmqRedelivered", delivery.is_repeated);
}

pub(super) fn properties(
    exchange: &Exchange,
    sent: &SentHeaders,
    persistent: bool,
) -> Result<BasicProperties, CamelError> {
    let mut headers = sent.of(&exchange.input);
    REPLY_HEADERS.remove_withheld(&mut headers);
    CONTENT.declare(&exchange.input.body, &mut headers);
    // A dead letter must not expire before it is read, and must not fail on the bad header that
    // made it a dead letter.
    let is_dead_letter = exchange.is_dead_letter();
    let unless_dead_letter = |error: CamelError| if is_dead_letter { Ok(()) } else { Err(error) };
    let given = |name: &str| headers.get(name).filter(|value| !value.is_null());

    // RabbitMQ 4 closes the whole connection on some expirations that are not numbers.
    if !is_dead_letter && given(EXPIRATION).is_some() {
        headers.parse::<u64>(EXPIRATION)?;
    }

    let mut table = FieldTable::default();
    for (name, value) in headers.iter().filter(|(name, _)| !is_ours(name) && !UNSENT.contains(name))
    {
        match short(name, "a header's name").and_then(|name| Ok((name, fields::from_value(value)?)))
        {
            Ok((name, field)) => _ = table.insert(name, field),
            Err(error) => unless_dead_letter(error)?,
        }
    }
    let mut properties = BasicProperties::default()
        .with_headers(table)
        .with_delivery_mode(if persistent { 2 } else { 1 });
    for (name, _, set) in
        TEXT_PROPERTIES.into_iter().filter(|(name, ..)| !(is_dead_letter && *name == EXPIRATION))
    {
        match given(name).map(|value| short(value.to_string(), name)) {
            Some(Ok(text)) => properties = set(properties, text),
            Some(Err(error)) => unless_dead_letter(error)?,
            None => {}
        }
    }
    if let Some(priority) = given(PRIORITY).map(|_| headers.parse(PRIORITY)) {
        properties = priority
            .map(|priority| properties.clone().with_priority(priority))
            .or_else(|error| unless_dead_letter(error).map(|()| properties))?;
    }
    if let Some(time) = given(TIMESTAMP).and_then(Value::as_u64) {
        properties = properties.with_timestamp(time);
    }
    Ok(properties)
}

/// Leaves out the largest headers until the rest fit in a frame.
pub(super) fn cut_to(limit: usize, properties: BasicProperties) -> BasicProperties {
    let mut excess = size_of(&properties).saturating_sub(limit);
    if excess == 0 {
        return properties;
    }
    let size_alone = |table: FieldTable| size_of(&BasicProperties::default().with_headers(table));
    let sized = |(name, field): (&ShortString, &AMQPValue)| {
        let size = size_alone(BTreeMap::from([(name.clone(), field.clone())]).into())
            .saturating_sub(size_alone(FieldTable::default()));
        (size, name.clone(), field.clone())
    };
    let mut headers: Vec<_> = properties.headers().iter().flatten().map(sized).collect();
    headers.sort_by_key(|(size, name, _)| (!name.as_str().starts_with("CamelFailure"), *size));
    while let Some((size, ..)) = headers.pop_if(|_| excess > 0) {
        excess = excess.saturating_sub(size);
    }
    properties.with_headers(
        headers
            .into_iter()
            .map(|(_, name, field)| (name, field))
            .collect::<BTreeMap<_, _>>()
            .into(),
    )
}

/// The size of the frame that carries these properties.
pub(super) fn size_of(properties: &BasicProperties) -> usize {
    const REST_OF_THE_FRAME: usize = 20;
    let written = amq_protocol::protocol::basic::gen_properties(properties)(Vec::new().into());
    written.map_or(usize::MAX, |written| written.write.len() + REST_OF_THE_FRAME)
}
