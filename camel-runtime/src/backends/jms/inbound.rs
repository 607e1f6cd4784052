//! Decodes an AMQP message.

use bytes::Bytes;

use super::destination::{Destination, Kind};
use super::encoding::{Item, Malformed};
use super::{CONTENT, identifiers};
use crate::backend::broker::Content;
use crate::backend::now;
use crate::backend::{StubDelivery, add_missing};
use crate::{Body, Headers, Message, Text, Value};

const DEFAULT_PRIORITY: i64 = 4;

/// The sections that JMS has a use for. One that is missing is null.
struct Sections<'a> {
    header: Item<'a>,
    annotations: Item<'a>,
    properties: Item<'a>,
    application_properties: Item<'a>,
    body: Vec<Item<'a>>,
}

pub(super) fn decode(encoded: &Bytes) -> Content {
    let read = Sections::of(encoded).and_then(|sections| Ok((sections.headers()?, sections.body)));
    let (headers, parts) = match read {
        Ok(read) => read,
        Err(problem) => {
            let problem = format!(
                "the JMS message cannot be read, so the body is all of its AMQP encoding: {problem}"
            );
            return Content::Unreadable(Message::new(encoded.clone()), problem);
        }
    };
    match body(&parts, encoded) {
        Ok(body) => {
            let mut message = Message::from_parts(body, headers);
            CONTENT.label(&mut message);
            Content::Message(message)
        }
        Err((body, problem)) => Content::Unreadable(
            Message::from_parts(body, headers),
            format!("the JMS message cannot be read: its body {problem}"),
        ),
    }
}

impl<'a> Sections<'a> {
    fn of(mut encoded: &'a [u8]) -> Result<Self, Malformed> {
        let mut sections = Self {
            header: Item::NULL,
            annotations: Item::NULL,
            properties: Item::NULL,
            application_properties: Item::NULL,
            body: Vec::new(),
        };
        while !encoded.is_empty() {
            let (descriptor, section) = Item::take(&mut encoded)?.described()?;
            let is = |number, name| descriptor.is_descriptor(number, name);
            if is(0x70, "amqp:header:list") {
                sections.header = section;
            } else if is(0x72, "amqp:message-annotations:map") {
                sections.annotations = section;
            } else if is(0x73, "amqp:properties:list") {
                sections.properties = section;
            } else if is(0x74, "amqp:application-properties:map") {
                sections.application_properties = section;
            } else if is(0x75, "amqp:data:binary")
                || is(0x76, "amqp:amqp-sequence:list")
                || is(0x77, "amqp:amqp-value:*")
            {
                sections.body.push(section);
            } else if !is(0x71, "amqp:delivery-annotations:map") && !is(0x78, "amqp:footer:map") {
                return Err("a section is of no known kind");
            }
        }
        Ok(sections)
    }

    fn headers(&self) -> Result<Headers, Malformed> {
        let mut headers = Headers::new();
        self.application_properties.for_each_entry(|name, value| {
            headers.append(name.text()?, value.to_value()?);
            Ok(())
        })?;
        for (name, value) in self.jms_headers()?.into_iter().filter(|(_, value)| !value.is_null()) {
            headers.insert(Text::from_static(name), value);
        }
        Ok(headers)
    }

    fn jms_headers(&self) -> Result<[(&'static str, Value); 12], Malformed> {
        let [_, priority, time_to_live, _, failures] = self.header.fields()?;
        let [
            id,
            _,
            _,
            subject,
            reply_to,
            correlation_id,
            media,
            _,
            expiry,
            created,
            group,
            sequence,
        ] = self.properties.fields()?;
        let number = |field: Item<'_>| field.to_value().map(|value| value.as_i64());
        let id_text = |field: Item<'_>| field.to_id().map(|id| id.map(identifiers::to_text).into());
        let int = |number: i64| Value::from(i32::try_from(number).unwrap_or(i32::MAX));

        // Clients other than those of JMS may send only how long the message has to live.
        let lives_until = number(time_to_live)?
            .filter(|life| *life > 0)
            .and_then(|life| Some(now().ok()?.as_millisecond().saturating_add(life)));
        let expiry = number(expiry)?.filter(|time| *time != 0).or(lives_until);
        let failures = number(failures)?.unwrap_or(0);
        let sequence = number(sequence)?.and_then(|sequence| u32::try_from(sequence).ok());
        Ok([
            ("JMSMessageID", id_text(id)?),
            ("JMSCorrelationID", id_text(correlation_id)?),
            ("JMSReplyTo", self.reply_destination(reply_to)?.into()),
            ("JMSType", subject.to_value()?),
            ("JMSTimestamp", number(created)?.into()),
            ("JMSExpiration", expiry.into()),
            ("JMSPriority", int(number(priority)?.unwrap_or(DEFAULT_PRIORITY))),
            ("JMSRedelivered", (failures > 0).into()),
            ("JMSXDeliveryCount", int(failures.saturating_add(1))),
            ("JMSXGroupID", group.to_value()?),
            ("JMSXGroupSeq", sequence.map(u32::cast_signed).into()),
            (CONTENT.media_type, media.to_value()?),
        ])
    }

    fn reply_destination(&self, address: Item<'_>) -> Result<Option<String>, Malformed> {
        if address.is_null() {
            return Ok(None);
        }
        let mut noted = None;
        self.annotations.for_each_entry(|name, value| {
            if name.is_symbol("x-opt-jms-reply-to") {
                let number = value.to_value()?.as_i64();
                noted = Kind::ALL.into_iter().find(|kind| Some(*kind as i64) == number);
            }
            Ok(())
        })?;
        Ok(Some(Destination::parse(address.text()?, noted.unwrap_or(Kind::Queue)).to_string()))
    }
}

/// Decodes the body. The error holds its raw bytes, and what is wrong with them.
fn body(parts: &[Item<'_>], encoded: &Bytes) -> Result<Body, (Body, &'static str)> {
    let joined = |bytes: fn(Item<'_>) -> &[u8]| {
        Body::from(parts.iter().copied().map(bytes).collect::<Vec<_>>().concat())
    };
    match parts {
        [] => Ok(Body::Empty),
        [only] if only.is_null() => Ok(Body::Empty),
        [only] if only.is_binary() => Ok(encoded.slice_ref(only.content).into()),
        [only] if only.is_string() => only
            .text()
            .map(Body::from)
            .map_err(|_| (only.content.into(), "is text that is not UTF-8")),
        _ if parts.iter().all(|part| part.is_binary()) => Ok(joined(|part| part.content)),
        _ => Err((joined(|part| part.encoded), "is neither text nor bytes")),
    }
}

pub(super) fn add_stub_headers(delivery: &StubDelivery<'_>, headers: &mut Headers) {
    add_missing(headers, "JMSMessageID", format!("ID:{}-{}", delivery.name, delivery.number));
    add_missing(headers, "JMSPriority", DEFAULT_PRIORITY);
    headers.insert("JMSRedelivered", delivery.failures > 0);
    headers.insert("JMSXDeliveryCount", delivery.failures.saturating_add(1));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn sections_may_be_named_and_data_may_come_in_several() {
        let named = [&[0, 0xa3, 16][..], b"amqp:data:binary", &[0xa0, 1, 1]].concat();
        let encoded = [named, vec![0, 0x53, 0x75, 0xa0, 1, 2]].concat();
        let Content::Message(message) = decode(&encoded.into()) else { panic!("unreadable") };
        assert_eq!(message.body, Body::from(&[1, 2]));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn no_section_panics(
            kind in 0x70..=0x78_u8,
            container in prop::sample::select(&[0xc0_u8, 0xc1, 0xa1, 0][..]),
            inside in prop::collection::vec(prop_oneof![0..4_u8, 0x40..0x57_u8, any::<u8>()], 0..40),
        ) {
            let start = [0, 0x53, kind, container, u8::try_from(inside.len()).unwrap()];
            decode(&[&start[..], &inside].concat().into());
        }
    }
}
