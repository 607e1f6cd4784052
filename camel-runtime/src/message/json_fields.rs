//! Routes read several fields of one JSON body, so each thread caches where the fields of the last
//! body are. The cache holds offsets only, so it keeps no body alive.

use std::cell::RefCell;
use std::ops::Range;

use super::buffer_id::BufferId;
use super::json_path::{Segment, select};
use super::json_scan::scan_object;
use super::{Body, Value};
use crate::CamelError;

const MAX_FIELDS: usize = 256;

/// The byte range of each top-level name, without its quotes.
type Fields = Vec<Range<usize>>;

struct Cache {
    body: Option<BufferId>,
    fields: Fields,
}

thread_local! {
    static CACHE: RefCell<Cache> = const { RefCell::new(Cache { body: None, fields: Vec::new() }) };
}

/// Gives the same result as [`select`], using the cache where it can.
pub(crate) fn select_in(body: &Body, path: &[Segment]) -> Result<Value, CamelError> {
    let json = body.json_bytes()?;
    if let [Segment::Field(name), rest @ ..] = path
        && let Some(id) = id_of(body, json)
        && let Ok(Some(found)) =
            CACHE.try_with(|cache| find(name, json, id, &mut cache.borrow_mut()))
    {
        return found.map_or(Ok(Value::Null), |value| select(value, rest));
    }
    select(json, path)
}

fn id_of(body: &Body, json: &[u8]) -> Option<BufferId> {
    match body {
        // `Text::from_static` is `const`, so it cannot report its buffer.
        Body::Text(text) | Body::Xml(text) if !text.is_allocated() => None,
        // Text after its byte-order mark does not start where the reported buffer does.
        Body::Text(text) | Body::Xml(text) if text.len() != json.len() => None,
        Body::Typed(value) => id_of(value.encoded().ok()?, json),
        _ => BufferId::of(json),
    }
}

/// The text of the field `name`, or `Some(None)` if the object has no such field. `None` means that
/// the body cannot be cached, and must be read by `select`, which also words any error.
#[allow(clippy::option_option)]
fn find<'j>(
    name: &str,
    json: &'j [u8],
    id: BufferId,
    Cache { body, fields }: &mut Cache,
) -> Option<Option<&'j [u8]>> {
    if *body != Some(id) {
        *body = None;
        fields.clear();
        scan_object(json, fields, MAX_FIELDS)?;
        *body = Some(id);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_gives_what_select_gives() {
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
