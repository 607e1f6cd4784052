//! Encodes a message as an AMQP message.

use std::time::Duration;

use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::{
    AmqpValue, ApplicationProperties, Body as AmqpBody, Data, Header, Message as AmqpMessage,
    MessageAnnotations, Priority, Properties,
};
use fe2o3_amqp::types::primitives::{SimpleValue, Timestamp, Value as AmqpField};

use super::destination::{Destination, Kind};
use super::offer::Offer;
use super::reply_queue::HEADERS;
use super::{CONTENT, identifiers, scheduler};
use crate::backend::media_type::{self, Family};
use crate::backend::{Label, SPLIT_INDEX, SentHeaders, now};
use crate::{Body, CamelError, Exchange, Float, Headers, Integer, LeaseOwner, Value};

pub(super) type Outbound = AmqpMessage<AmqpBody<AmqpField>>;

#[derive(Clone, Copy)]
pub(super) struct SendOptions {
    pub(super) persistent: bool,
    pub(super) delivery_delay: Option<Duration>,
    pub(super) time_to_live: Option<Duration>,
}

impl SendOptions {
    pub(super) fn is_delayed(&self) -> bool {
        self.delivery_delay.is_some_and(|delay| !delay.is_zero())
    }
}

/// The values of `x-opt-jms-msg-type`.
const PLAIN: i8 = 0;
const BYTES: i8 = 3;
const TEXT: i8 = 5;

pub(super) fn encode(
    exchange: &Exchange,
    to: &Destination,
    options: &SendOptions,
    sent: &SentHeaders,
    offer: &Offer,
) -> Result<Outbound, CamelError> {
    let message = &exchange.input;
    let mut headers = sent.of(message);
    HEADERS.remove_withheld(&mut headers);
    if message.body.label().is_some_and(needs_content_type) {
        CONTENT.declare(&message.body, &mut headers);
    }
    let headers = &*headers;
    let text =
        |name: &str| headers.get(name).filter(|value| !value.is_null()).map(Value::to_string);
    let now = now().map_or(0, jiff::Timestamp::as_millisecond);
    let after =
        |wait: Duration| now.saturating_add(wait.as_millis().try_into().unwrap_or(i64::MAX));

    let (body, mut kind) = match &message.body {
        Body::Empty => (AmqpBody::Value(AmqpValue(AmqpField::Null)), Some(PLAIN)),
        bytes @ (Body::Bytes(_) | Body::Stream(_)) => {
            (AmqpBody::Data(vec![Data(bytes.as_slice()?.to_vec().into())].into()), Some(BYTES))
        }
        text => (
            AmqpBody::Value(AmqpValue(AmqpField::String(text.to_text()?.into_owned()))),
            Some(TEXT),
        ),
    };
    let content_type = text(CONTENT.media_type).filter(|name| name.is_ascii());
    // The JMS mapping marks a serialised object by its content type alone, with no type annotation.
    kind.take_if(|kind| {
        *kind == BYTES && content_type.as_deref() == Some("application/x-java-serialized-object")
    });
    let reply_to = text("JMSReplyTo").map(|reply_to| Destination::parse(&reply_to, Kind::Queue));
    let annotations = [
        ("x-opt-jms-msg-type", kind.map(AmqpField::Byte)),
        ("x-opt-jms-dest", Some(AmqpField::Byte(to.kind as i8))),
        (
            "x-opt-jms-reply-to",
            reply_to.as_ref().map(|reply_to| AmqpField::Byte(reply_to.kind as i8)),
        ),
        ("x-opt-delivery-time", options.delivery_delay.map(|delay| AmqpField::Long(after(delay)))),
    ];
    let annotations =
        annotations.into_iter().filter_map(|(name, value)| Some((OwnedKey::from(name), value?)));

    // A dead letter must not expire before it is read, and must not fail on the bad header that
    // made it a dead letter.
    let is_dead_letter = exchange.is_dead_letter();
    let inherited_expiry = if is_dead_letter { None } else { number(headers, "JMSExpiration")? };
    let expiry = options.time_to_live.map(after).or(inherited_expiry).filter(|time| *time != 0);
    // The JMS mapping asks for both an expiry time and a time to live. A time to live that
    // overflows its field is left out.
    let ttl = expiry.and_then(|time| u32::try_from(time.saturating_sub(now).max(1)).ok());
    let priority = number(headers, "JMSPriority")
        .or_else(|error| if is_dead_letter { Ok(None) } else { Err(error) })?;

    // Each part of a split gets its own id, so that the parts are not taken for duplicates.
    let part = exchange.property(SPLIT_INDEX).map(|index| format!("-{index}")).unwrap_or_default();
    let id = text("JMSMessageID")
        .map_or_else(|| format!("ID:{}", LeaseOwner::unique()), |id| id + &part);
    Ok(AmqpMessage {
        header: Some(Header {
            durable: options.persistent,
            priority: priority.map_or_else(Priority::default, Priority),
            ttl,
            ..Header::default()
        }),
        delivery_annotations: None,
        message_annotations: Some(MessageAnnotations(annotations.collect())),
        properties: Some(Properties {
            message_id: Some(identifiers::from_text(id)),
            to: Some(offer.prefixed(to)),
            subject: text("JMSType"),
            reply_to: reply_to.map(|reply_to| offer.prefixed(&reply_to)),
            correlation_id: text("JMSCorrelationID").map(identifiers::from_text),
            content_type: content_type.map(Into::into),
            absolute_expiry_time: expiry.map(Timestamp::from),
            creation_time: Some(now.into()),
            group_sequence: headers.parse("JMSXGroupSeq").ok().map(i32::cast_unsigned),
            group_id: text("JMSXGroupID"),
            ..Properties::default()
        }),
        application_properties: Some(ApplicationProperties(
            headers
                .iter()
                .filter(|(name, _)| is_property(name))
                .filter(|(name, _)| !(options.is_delayed() && *name == scheduler::JOB_ID))
                .map(|(name, value)| (name.to_owned(), property(value)))
                .collect(),
        )),
        body,
        footer: None,
    })
}

/// A broker that converts a message for another protocol makes bytes with a textual type a
/// `TextMessage`, where the consumer expects a `BytesMessage`. So such bytes get their type only if
/// they cannot be read without it.
fn needs_content_type(label: &Label) -> bool {
    let declared = label.media_type();
    let is_textual = declared.get(..5).is_some_and(|top| top.eq_ignore_ascii_case("text/"))
        || matches!(media_type::family(declared), Family::Json | Family::Xml);
    !is_textual || label.charset().is_some_and(|charset| charset != encoding_rs::UTF_8)
}

fn number<T: std::str::FromStr<Err: std::fmt::Display>>(
    headers: &Headers,
    name: &str,
) -> Result<Option<T>, CamelError> {
    headers.get(name).filter(|value| !value.is_null()).map(|_| headers.parse(name)).transpose()
}

/// Whether a header is sent as an application property. JMS reserves names that start with `JMS`.
/// With the `AMQ` names a message could make Artemis drop it as a duplicate, delay it or route it
/// elsewhere.
fn is_property(name: &str) -> bool {
    let starts_with = |prefix: &str| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    !name.starts_with("JMS") && !["_AMQ", "__AMQ", "AMQ_SCHEDULED"].into_iter().any(starts_with)
}

/// Java has no unsigned numbers, so each becomes the signed type that holds it.
fn property(value: &Value) -> SimpleValue {
    match value {
        Value::Null => SimpleValue::Null,
        Value::Bool(value) => SimpleValue::Bool(*value),
        Value::Integer(integer) => match *integer {
            Integer::I8(value) => SimpleValue::Byte(value),
            Integer::I16(value) => SimpleValue::Short(value),
            Integer::I32(value) => SimpleValue::Int(value),
            Integer::U8(value) => SimpleValue::Short(value.into()),
            Integer::U16(value) => SimpleValue::Int(value.into()),
            Integer::U64(value) if i64::try_from(value).is_err() => SimpleValue::Ulong(value),
            _ => value.as_i64().map_or(SimpleValue::Null, SimpleValue::Long),
        },
        Value::Float(Float::F32(value)) => SimpleValue::Float((*value).into()),
        Value::Float(Float::F64(value)) => SimpleValue::Double((*value).into()),
        Value::Bytes(bytes) => SimpleValue::Binary(bytes.to_vec().into()),
        _ => SimpleValue::String(value.to_string()),
    }
}
