//! Reading one value out of JSON text without building the tree around it.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::json::{deserialize, scalar, unreadable};
use super::{Json, Value};
use crate::CamelError;

/// One step of a path, as the macro parsed it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Segment {
    Field(&'static str),
    Index(usize),
    /// `FromEnd(1)` is the last item.
    FromEnd(usize),
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::FromEnd(back) => write!(f, "[-{back}]"),
        }
    }
}

/// The value at `path`, or null if there is none. The whole text must be valid JSON.
pub(crate) fn select(json: &[u8], path: &[Segment]) -> Result<Value, CamelError> {
    let mut found: Option<&RawValue> =
        if path.is_empty() { Some(deserialize(json)?) } else { None };
    let mut within = json;
    for &segment in path {
        found = child(within, segment).map_err(|error| unreadable(&error))?;
        let Some(raw) = found else { break };
        within = raw.get().as_bytes();
    }
    Ok(found.map_or(Value::Null, |raw| {
        scalar(raw.get()).unwrap_or_else(|| Value::Json(Json::from_raw(raw)))
    }))
}

fn child(json: &[u8], segment: Segment) -> serde_json::Result<Option<&RawValue>> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let found = match (json.trim_ascii_start().first(), segment) {
        (Some(b'{'), Segment::Field(name)) => reader.deserialize_map(FieldNamed(name))?,
        (Some(b'['), Segment::Index(index)) => reader.deserialize_seq(ItemAt(index))?,
        (Some(b'['), Segment::FromEnd(back)) => {
            let count = serde_json::from_slice::<Vec<IgnoredAny>>(json)?.len();
            reader.deserialize_seq(ItemAt(count.checked_sub(back).unwrap_or(count)))?
        }
        _ => reader.deserialize_ignored_any(IgnoredAny).map(|_| None)?,
    };
    reader.end()?;
    Ok(found)
}

struct FieldNamed(&'static str);

impl<'de> Visitor<'de> for FieldNamed {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    // The last of a repeated field wins, as it does in `serde_json::Value`.
    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(wanted) = fields.next_key_seed(NameIs(self.0))? {
            if wanted {
                found = Some(fields.next_value()?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

struct NameIs(&'static str);

impl<'de> DeserializeSeed<'de> for NameIs {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<bool, D::Error> {
        name.deserialize_bytes(self)
    }
}

impl Visitor<'_> for NameIs {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field name")
    }

    fn visit_bytes<E>(self, name: &[u8]) -> Result<bool, E> {
        Ok(name == self.0.as_bytes())
    }
}

struct ItemAt(usize);

impl<'de> Visitor<'de> for ItemAt {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        let mut index = 0;
        while let Some(item) = items.next_element()? {
            if index == self.0 {
                found = Some(item);
            }
            index += 1;
        }
        Ok(found)
    }
}
