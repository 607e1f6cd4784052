//! Routes read several fields of one body, so each thread remembers where the last body had them.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Range, RangeInclusive};

use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::json_path::{Segment, select};
use super::{Body, Value};
use crate::CamelError;

/// A smaller body is quick to read again, and a larger one too much to keep.
const LENGTHS: RangeInclusive<usize> = 256..=1 << 20;
const MAX_FIELDS: usize = 256;

/// Where each name is, within its quotes.
type Fields = Vec<Range<usize>>;

thread_local! {
    /// It holds the body, so that no other can come to have the same address.
    static LAST: RefCell<(Body, Fields)> = const { RefCell::new((Body::Empty, Vec::new())) };
}

/// As [`select`].
pub(crate) fn select_in(body: &Body, path: &[Segment]) -> Result<Value, CamelError> {
    let json = body.as_slice()?;
    if let [Segment::Field(name), rest @ ..] = path
        && LENGTHS.contains(&json.len())
        && !matches!(body, Body::Stream(_))
        && let Ok(Some(found)) =
            LAST.try_with(|last| find(name, json, body, &mut last.borrow_mut()))
    {
        return found.map_or(Ok(Value::Null), |value| select(value, rest));
    }
    select(json, path)
}

/// `None` for anything unusual, which `select` then explains or copes with.
#[allow(clippy::option_option)]
fn find<'j>(
    name: &str,
    json: &'j [u8],
    body: &Body,
    (last, fields): &mut (Body, Fields),
) -> Option<Option<&'j [u8]>> {
    if !last.as_slice().is_ok_and(|last| std::ptr::eq(last, json)) {
        *last = Body::Empty;
        fields.clear();
        let mut reader = serde_json::Deserializer::from_slice(json);
        reader.deserialize_map(Noting { json, fields }).and_then(|()| reader.end()).ok()?;
        *last = body.clone();
    }
    let Some(index) = fields.iter().rposition(|held| json[held.clone()] == *name.as_bytes()) else {
        return Some(None);
    };
    // Between two names there is a colon, the value, and a comma or the last brace.
    let between = json.get(
        fields[index].end + 1..fields.get(index + 1).map_or(json.len(), |next| next.start - 1),
    )?;
    let [_, value @ .., _] = between.trim_ascii() else { return None };
    str::from_utf8(value).is_ok().then_some(Some(value.trim_ascii()))
}

struct Noting<'a> {
    json: &'a [u8],
    fields: &'a mut Fields,
}

impl<'de> Visitor<'de> for Noting<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    // A name with an escape cannot be borrowed, and is an error here.
    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, IgnoredAny)) = object.next_entry::<&str, _>()? {
            if self.fields.len() == MAX_FIELDS {
                return Err(A::Error::custom("too many fields"));
            }
            let start = name.as_ptr().addr() - self.json.as_ptr().addr();
            self.fields.push(start..start + name.len());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_reading_afresh() {
        let many: Vec<String> = (0..300).map(|number| format!(r#""n{number}":1"#)).collect();
        let objects = [
            r#""a":1,"b":{"a":"x"},"a":[2]"#,
            r#" "a" : 3 , "b" : 4 "#,
            r#""\u0061":4"#,
            r#""a":5,"b":"#,
            r#""a":6} "#,
            &format!(r#"{},"a":7"#, many.join(",")),
        ];
        for fields in objects.repeat(2) {
            let body = Body::from(format!("{{{fields:300}}}"));
            for path in [
                &[Segment::Field("a")][..],
                &[Segment::Field("b"), Segment::Field("a")],
                &[Segment::Field("c")],
            ] {
                let shown =
                    |found: Result<Value, CamelError>| found.map_err(|error| error.to_string());
                assert_eq!(
                    shown(select_in(&body, path)),
                    shown(select(body.as_slice().unwrap(), path)),
                    "{fields}"
                );
            }
        }
    }
}
