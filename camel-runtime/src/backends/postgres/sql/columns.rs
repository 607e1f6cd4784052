//! Rows as JSON. The client asks for every column in the server's binary form.

use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Kind, Type};

use crate::backend::sql::JsonBuffer;
use crate::{BoxError, CamelError};

/// The server counts days and microseconds from here.
const EPOCH: DateTime = jiff::civil::datetime(2000, 1, 1, 0, 0, 0, 0);

/// Appends the JSON of a value. `None` means that it has none, or that the buffer is full.
type WriteValue = fn(&[u8], &mut JsonBuffer) -> Option<()>;

enum Form<'t> {
    Plain(WriteValue),
    Array(&'t Type),
}

fn form_of(column: &Type) -> Option<Form<'_>> {
    let write: WriteValue = match (column, column.kind()) {
        (&Type::BOOL, _) => |raw, out| json(&(raw != [0]), out),
        (&Type::INT2, _) => |raw, out| json(&i16::from_be_bytes(raw.try_into().ok()?), out),
        (&Type::INT4, _) => |raw, out| json(&i32::from_be_bytes(raw.try_into().ok()?), out),
        (&Type::INT8, _) => |raw, out| json(&i64::from_be_bytes(raw.try_into().ok()?), out),
        (&Type::OID, _) => |raw, out| json(&u32::from_be_bytes(raw.try_into().ok()?), out),
        (&Type::FLOAT4, _) => |raw, out| {
            let float = f32::from_be_bytes(raw.try_into().ok()?);
            if float.is_finite() { json(&float, out) } else { not_finite(float.into(), out) }
        },
        (&Type::FLOAT8, _) => |raw, out| {
            let float = f64::from_be_bytes(raw.try_into().ok()?);
            if float.is_finite() { json(&float, out) } else { not_finite(float, out) }
        },
        (&Type::NUMERIC, _) => numeric,
        (&Type::TEXT | &Type::VARCHAR | &Type::BPCHAR | &Type::NAME | &Type::XML, _)
        | (_, Kind::Enum(_)) => text,
        (&Type::JSON, _) => |raw, out| out.write_all(raw.trim_ascii()).ok(),
        (&Type::JSONB, _) => |raw, out| out.write_all(raw.strip_prefix(&[1])?).ok(),
        (&Type::BYTEA, _) => |raw, out| json(raw, out),
        (&Type::UUID, _) => uuid,
        (&Type::DATE, _) => date,
        (&Type::TIME, _) => time,
        (&Type::TIMESTAMP, _) => |raw, out| timestamp(raw, "", out),
        (&Type::TIMESTAMPTZ, _) => |raw, out| timestamp(raw, "Z", out),
        (&Type::VOID, _) => |_, out| json(&(), out),
        (_, Kind::Array(item)) => return form_of(item).map(|_| Form::Array(item)),
        (_, Kind::Domain(base)) => return form_of(base),
        _ if column.name() == "citext" => text,
        _ => return None,
    };
    Some(Form::Plain(write))
}

/// Why rows with these columns cannot be read.
pub(super) fn check(columns: &[(String, Type)], is_direct: bool) -> Result<(), String> {
    for (index, (name, column)) in columns.iter().enumerate() {
        if columns[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(format!("two columns are called `{name}`; give each a name with `AS`"));
        }
        // The client looks any other type up by a statement that it prepares by name.
        let is_built_in = Type::from_oid(column.oid()).is_some();
        let problem = match form_of(column) {
            None => "has no JSON form",
            Some(_) if !is_direct && !is_built_in => "cannot be read behind a pooler",
            Some(_) => continue,
        };
        return Err(format!(
            "the column `{name}` has the type {}, which {problem}; cast it, as in `{name}::text`",
            column.name()
        ));
    }
    Ok(())
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// Writes the columns from `first` on as an object. The caller asks `out` whether all has fitted.
pub(super) fn write_object(
    row: &Row,
    first: usize,
    out: &mut JsonBuffer,
) -> Result<(), CamelError> {
    mark(b'{', out);
    for (index, column) in row.columns().iter().enumerate().skip(first) {
        if index > first {
            mark(b',', out);
        }
        json(column.name(), out);
        mark(b':', out);
        write_column(row, index, out)?;
    }
    mark(b'}', out);
    Ok(())
}

pub(super) fn write_column(
    row: &Row,
    index: usize,
    out: &mut JsonBuffer,
) -> Result<(), CamelError> {
    let Some(column) = row.columns().get(index) else {
        return Err(CamelError::InvalidMessage("the statement gave a row with no column".into()));
    };
    let raw = row.try_get::<_, Option<Raw<'_>>>(index).ok();
    raw.and_then(|raw| write_value(column.type_(), raw.map(|it| it.0), out)).ok_or_else(|| {
        let name = column.name();
        let problem = format!(
            "the column `{name}` has a value of the type {} that has no JSON form; cast it, as in `{name}::text`",
            column.type_().name()
        );
        CamelError::InvalidMessage(problem.into())
    })
}

fn write_value(column: &Type, raw: Option<&[u8]>, out: &mut JsonBuffer) -> Option<()> {
    let Some(mut raw) = raw else { return json(&(), out) };
    match form_of(column)? {
        Form::Plain(write) => write(raw, out),
        Form::Array(item) => {
            let [dimensions, _has_nulls, _item] = [(); 3].map(|()| take_i32(&mut raw));
            let length = |_| {
                let [length, _first_index] = [(); 2].map(|()| take_i32(&mut raw));
                length
            };
            let lengths: Vec<i32> = (0..dimensions?).map(length).collect::<Option<_>>()?;
            write_items(item, &lengths, &mut raw, out)
        }
    }
}

/// Writes one dimension of an array, whose length is the first of `lengths`.
fn write_items(item: &Type, lengths: &[i32], rest: &mut &[u8], out: &mut JsonBuffer) -> Option<()> {
    let (length, inner) = lengths.split_first().unwrap_or((&0, &[]));
    mark(b'[', out)?;
    for index in 0..*length {
        if index > 0 {
            mark(b',', out)?;
        }
        if inner.is_empty() {
            // A negative length stands for null.
            let raw = match usize::try_from(take_i32(rest)?) {
                Ok(length) => Some(rest.split_off(..length)?),
                Err(_) => None,
            };
            write_value(item, raw, out)?;
        } else {
            write_items(item, inner, rest, out)?;
        }
    }
    mark(b']', out)
}

fn take_i32(rest: &mut &[u8]) -> Option<i32> {
    Some(i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?))
}

fn mark(mark: u8, out: &mut JsonBuffer) -> Option<()> {
    out.write_all(&[mark]).ok()
}

fn json<T: serde::Serialize + ?Sized>(value: &T, out: &mut JsonBuffer) -> Option<()> {
    serde_json::to_writer(out, value).ok()
}

fn text(raw: &[u8], out: &mut JsonBuffer) -> Option<()> {
    json(str::from_utf8(raw).ok()?, out)
}

/// JSON has no such numbers, so they are strings, spelt as the server reads them.
fn not_finite(float: f64, out: &mut JsonBuffer) -> Option<()> {
    let infinity = if float > 0.0 { "Infinity" } else { "-Infinity" };
    json(if float.is_nan() { "NaN" } else { infinity }, out)
}

/// The server sends groups of four decimal digits, the power of 10,000 of the first group, a sign,
/// and how many digits follow the point.
fn numeric(raw: &[u8], out: &mut JsonBuffer) -> Option<()> {
    let ([_count, weight, sign, scale], groups) = raw.as_chunks::<2>().0.split_first_chunk()?;
    match u16::from_be_bytes(*sign) {
        0 => {}
        0x4000 => mark(b'-', out)?,
        0xd000 => return not_finite(f64::INFINITY, out),
        0xf000 => return not_finite(f64::NEG_INFINITY, out),
        _ => return not_finite(f64::NAN, out),
    }
    let weight = i32::from(i16::from_be_bytes(*weight));
    let group = |power: i32| {
        let found = usize::try_from(weight - power).ok().and_then(|index| groups.get(index));
        found.map_or(0, |group| u16::from_be_bytes(*group))
    };
    let highest = weight.max(0);
    write!(out, "{}", group(highest)).ok()?;
    (0..highest).rev().try_for_each(|power| write!(out, "{:04}", group(power))).ok()?;
    let scale = u16::from_be_bytes(*scale);
    if scale > 0 {
        mark(b'.', out)?;
    }
    for place in 1..=scale.div_ceil(4) {
        let digits = (scale - (place - 1) * 4).min(4);
        let shown = group(-i32::from(place)) / 10_u16.pow(u32::from(4 - digits));
        write!(out, "{shown:0width$}", width = usize::from(digits)).ok()?;
    }
    Some(())
}

fn uuid(raw: &[u8], out: &mut JsonBuffer) -> Option<()> {
    let hex = format!("{:032x}", u128::from_be_bytes(raw.try_into().ok()?));
    json(&[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"), out)
}

fn date(raw: &[u8], out: &mut JsonBuffer) -> Option<()> {
    match i32::from_be_bytes(raw.try_into().ok()?) {
        i32::MAX => json("infinity", out),
        i32::MIN => json("-infinity", out),
        days => {
            let midnight =
                EPOCH.checked_add(SignedDuration::from_hours(i64::from(days) * 24)).ok()?;
            write!(out, "\"{}\"", midnight.date()).ok()
        }
    }
}

fn time(raw: &[u8], out: &mut JsonBuffer) -> Option<()> {
    let since_midnight = SignedDuration::from_micros(i64::from_be_bytes(raw.try_into().ok()?));
    if since_midnight == SignedDuration::from_hours(24) {
        return json("24:00:00", out);
    }
    write!(out, "\"{}\"", EPOCH.checked_add(since_midnight).ok()?.time()).ok()
}

fn timestamp(raw: &[u8], zone: &str, out: &mut JsonBuffer) -> Option<()> {
    match i64::from_be_bytes(raw.try_into().ok()?) {
        i64::MAX => json("infinity", out),
        i64::MIN => json("-infinity", out),
        micros => {
            let moment = EPOCH.checked_add(SignedDuration::from_micros(micros)).ok()?;
            write!(out, "\"{moment}{zone}\"").ok()
        }
    }
}
