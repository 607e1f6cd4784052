//! An AMQP message as one of ours.

use fe2o3_amqp::types::messaging::annotations::OwnedKey;
use fe2o3_amqp::types::messaging::{
    AmqpValue, Body as AmqpBody, Header, Message as AmqpMessage, Properties,
};
use fe2o3_amqp::types::primitives::{LazyValue, SimpleValue, Value as AmqpField};

use fe2o3_amqp::types::messaging::message::DecodeIntoMessage;
use serde_amqp::read::SliceReader;

use super::destination::{Destination, Kind};
use super::identifiers;
use crate::broker::Content;
use crate::{Body, Headers, Message, Text, Value};

pub(super) fn decode(encoded: Vec<u8>) -> Content {
    match AmqpBody::<LazyValue>::decode_message_from_reader(SliceReader::new(&encoded)) {
        Ok(message) => content(message),
        Err(error) => {
            let problem = format!(
                "the JMS message cannot be read, so the body is all of its AMQP encoding: {error}"
            );
            Content::Unreadable(Message::new(encoded), problem)
        }
    }
}

/// The body is decoded here and not by the client, so that one that cannot be still has its bytes.
pub(super) fn content(message: AmqpMessage<AmqpBody<LazyValue>>) -> Content {
    let reply_kind = message.message_annotations.as_ref().and_then(|annotations| match annotations
        .0
        .get(&OwnedKey::from("x-opt-jms-reply-to"))?
    {
        AmqpField::Byte(number) => Kind::ALL.get(usize::try_from(*number).ok()?).copied(),
        _ => None,
    });
    let mut headers = Headers::new();
    for (name, value) in
        message.application_properties.into_iter().flat_map(|properties| properties.0)
    {
        headers.append(name, property(value));
    }
    let properties = message.properties.unwrap_or_default();
    add_jms_headers(&message.header.unwrap_or_default(), properties, reply_kind, &mut headers);

    let (body, problem) = body(message.body);
    let mut message = Message::new(body);
    message.headers = headers;
    match problem {
        None => Content::Message(message),
        Some(problem) => Content::Unreadable(
            message,
            format!("the JMS message cannot be read: its body {problem}"),
        ),
    }
}

fn add_jms_headers(
    header: &Header,
    properties: Properties,
    reply_kind: Option<Kind>,
    headers: &mut Headers,
) {
    let reply_to = properties.reply_to.map(|address| {
        let Destination { kind, name } =
            Destination::parse(&address, reply_kind.unwrap_or(Kind::Queue));
        format!("{}:{name}", kind.word())
    });
    let expiry =
        properties.absolute_expiry_time.map(|time| time.milliseconds()).filter(|time| *time != 0);
    let all: [(&'static str, Value); 12] = [
        ("JMSMessageID", properties.message_id.map(identifiers::to_text).into()),
        ("JMSCorrelationID", properties.correlation_id.map(identifiers::to_text).into()),
        ("JMSReplyTo", reply_to.into()),
        ("JMSType", properties.subject.into()),
        ("JMSTimestamp", properties.creation_time.map(|time| time.milliseconds()).into()),
        ("JMSExpiration", expiry.into()),
        ("JMSPriority", i32::from(header.priority.0).into()),
        ("JMSRedelivered", (header.delivery_count > 0).into()),
        (
            "JMSXDeliveryCount",
            i32::try_from(header.delivery_count).unwrap_or(i32::MAX).saturating_add(1).into(),
        ),
        ("JMSXGroupID", properties.group_id.into()),
        ("JMSXGroupSeq", properties.group_sequence.map(u32::cast_signed).into()),
        ("JMSContentType", properties.content_type.map(|name| name.0).into()),
    ];
    for (name, value) in all.into_iter().filter(|(_, value)| !value.is_null()) {
        headers.insert(Text::from_static(name), value);
    }
}

fn property(value: SimpleValue) -> Value {
    match value {
        SimpleValue::Null => Value::Null,
        SimpleValue::Bool(value) => value.into(),
        SimpleValue::Ubyte(value) => value.into(),
        SimpleValue::Ushort(value) => value.into(),
        SimpleValue::Uint(value) => value.into(),
        SimpleValue::Ulong(value) => value.into(),
        SimpleValue::Byte(value) => value.into(),
        SimpleValue::Short(value) => value.into(),
        SimpleValue::Int(value) => value.into(),
        SimpleValue::Long(value) => value.into(),
        SimpleValue::Float(value) => value.0.into(),
        SimpleValue::Double(value) => value.0.into(),
        SimpleValue::Char(letter) => letter.to_string().into(),
        SimpleValue::Timestamp(time) => time.milliseconds().into(),
        SimpleValue::Uuid(uuid) => identifiers::uuid_text(&uuid).into(),
        SimpleValue::Binary(bytes) => bytes.into_vec().into(),
        SimpleValue::String(text) => text.into(),
        SimpleValue::Symbol(text) => text.0.into(),
        // JMS has no such type, so it is kept as it was encoded.
        other => serde_amqp::to_vec(&other).ok().into(),
    }
}

/// The body or else its bytes, and what is wrong with those.
fn body(body: AmqpBody<LazyValue>) -> (Body, Option<&'static str>) {
    let encoded = match body {
        AmqpBody::Empty => return (Body::Empty, None),
        AmqpBody::Data(sections) => {
            let mut sections = sections.into_iter().map(|section| section.0.into_vec());
            let mut bytes = sections.next().unwrap_or_default();
            sections.for_each(|more| bytes.extend(more));
            return (bytes.into(), None);
        }
        AmqpBody::Sequence(sections) => {
            let items = sections.into_iter().flat_map(|section| section.0);
            return (
                items.flat_map(Vec::from).collect::<Vec<u8>>().into(),
                Some("is a sequence, not text or bytes"),
            );
        }
        AmqpBody::Value(AmqpValue(value)) => value.into_bytes(),
    };
    // A type's code, then a length of one or four bytes.
    match &*encoded {
        [0x40] => (Body::Empty, None),
        [0xa0, _, bytes @ ..] | [0xb0, _, _, _, _, bytes @ ..] => {
            (encoded.slice_ref(bytes).into(), None)
        }
        [0xa1, _, bytes @ ..] | [0xb1, _, _, _, _, bytes @ ..] => {
            match std::str::from_utf8(bytes) {
                Ok(text) => (text.into(), None),
                Err(_) => (bytes.into(), Some("is text that is not UTF-8")),
            }
        }
        _ => (encoded.into(), Some("is neither text nor bytes")),
    }
}
