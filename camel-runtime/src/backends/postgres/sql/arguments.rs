//! Values as parameters. All but `bytea` go as text, which the server reads as the type that it has
//! inferred. So no digit is lost, and any type can be given, the user's own too.

use std::borrow::Cow;
use std::fmt::{self, Write};

use bytes::{BufMut, BytesMut};
use serde_json::value::RawValue;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::backend::sql::SqlArgument;
use crate::{Body, BoxError, CamelError, Value};

/// The server closes the connection on a request of 1 GiB, which would look like an outage.
const MAX_BYTES: usize = 256 << 20;
/// The server has the same limit.
const MAX_DIMENSIONS: usize = 6;

#[derive(Debug)]
pub(super) struct Bound<'a> {
    pub(super) argument: &'a SqlArgument<'a>,
    pub(super) written: &'static str,
    /// Its type at `start()`, for a statement that is not prepared by name.
    pub(super) described: &'a Type,
}

enum Form<'t> {
    Bytes,
    Json,
    Array(&'t Type),
    Text,
}

fn form_of(wanted: &Type) -> Form<'_> {
    match (wanted, wanted.kind()) {
        (&Type::BYTEA, _) => Form::Bytes,
        (&Type::JSON | &Type::JSONB, _) => Form::Json,
        (_, Kind::Array(item)) => Form::Array(item),
        (_, Kind::Domain(base)) => form_of(base),
        _ => Form::Text,
    }
}

impl Bound<'_> {
    fn wanted<'t>(&'t self, given: &'t Type) -> &'t Type {
        if *given == Type::UNKNOWN { self.described } else { given }
    }

    fn write(&self, wanted: &Type, out: &mut BytesMut) -> Result<(), BoxError> {
        let SqlArgument { value, is_whole } = self.argument;
        match (form_of(wanted), &**value) {
            (Form::Bytes, Value::Bytes(bytes)) => out.put_slice(bytes),
            // This is how serde writes a `Vec<u8>`.
            (Form::Bytes, Value::Json(json)) if !is_whole => {
                out.put_slice(&bytes_of(json.as_str())?);
            }
            (Form::Json, Value::Text(text)) if !is_whole => {
                serde_json::to_writer(out.writer(), text.as_str())?;
            }
            (Form::Array(item), value) => {
                let may_be_json = *is_whole || matches!(value, Value::Json(_));
                with_text(value, |text| {
                    write_array(if may_be_json { text } else { "" }, item, 1, out)
                })?;
            }
            (_, Value::Bool(_) | Value::Integer(_) | Value::Float(_)) => write!(out, "{value}")?,
            (_, value) => with_text(value, |text| Ok(out.write_str(text)?))?,
        }
        Ok(())
    }
}

fn with_text(
    value: &Value,
    read: impl FnOnce(&str) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    match value {
        // Only a body knows how its bytes are to be read as text.
        Value::Bytes(bytes) => read(&Body::Bytes(bytes.clone()).to_text()?),
        other => read(&other.displayed()),
    }
}

fn bytes_of(json: &str) -> Result<Vec<u8>, BoxError> {
    serde_json::from_str(json)
        .or_else(|_| serde_json::from_str(json).map(String::into_bytes))
        .map_err(|_| "expected bytes, text, or an array of numbers from 0 to 255".into())
}

/// Writes a JSON array as the server reads one: `{"a",NULL}`.
fn write_array(
    json: &str,
    wanted: &Type,
    depth: usize,
    out: &mut BytesMut,
) -> Result<(), BoxError> {
    if depth > MAX_DIMENSIONS {
        return Err(format!("an array has at most {MAX_DIMENSIONS} dimensions").into());
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| "expected a JSON array")?;
    out.put_u8(b'{');
    for (index, item) in items.iter().map(|item| item.get()).enumerate() {
        if index > 0 {
            out.put_u8(b',');
        }
        match (form_of(wanted), item.as_bytes().first()) {
            (_, Some(b'n')) => out.put_slice(b"NULL"),
            (Form::Json, _) => write_quoted(item, out),
            (Form::Bytes, _) => {
                out.put_slice(br#""\\x"#);
                bytes_of(item)?.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
                out.put_u8(b'"');
            }
            (_, Some(b'[')) => write_array(item, wanted, depth + 1, out)?,
            (_, Some(b'"')) => write_quoted(&serde_json::from_str::<Cow<'_, str>>(item)?, out),
            _ => write_quoted(item, out),
        }
    }
    out.put_u8(b'}');
    Ok(())
}

fn write_quoted(text: &str, out: &mut BytesMut) {
    out.put_u8(b'"');
    for byte in text.bytes() {
        if matches!(byte, b'"' | b'\\') {
            out.put_u8(b'\\');
        }
        out.put_u8(byte);
    }
    out.put_u8(b'"');
}

/// How an error names a parameter.
pub(super) fn misfit(written: &str, wanted: &Type, problem: impl fmt::Display) -> String {
    format!("`{written}` does not fit the SQL type {}: {problem}", wanted.name())
}

impl ToSql for Bound<'_> {
    /// Each of its errors is a [`CamelError`].
    fn to_sql(&self, given: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        if self.argument.value.is_null() {
            return Ok(IsNull::Yes);
        }
        let wanted = self.wanted(given);
        if let Err(problem) = self.write(wanted, out) {
            return Err(
                CamelError::InvalidMessage(misfit(self.written, wanted, problem).into()).into()
            );
        }
        if out.len() > MAX_BYTES {
            let problem =
                format!("the parameters of a statement have at most {} MiB", MAX_BYTES >> 20);
            return Err(CamelError::LimitExceeded(problem.into()).into());
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, given: &Type) -> Format {
        if matches!(form_of(self.wanted(given)), Form::Bytes) {
            Format::Binary
        } else {
            Format::Text
        }
    }

    to_sql_checked!();
}
