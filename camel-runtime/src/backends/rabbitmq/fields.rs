//! The values of AMQP headers. Tables and arrays are JSON here.

use lapin::types::{AMQPValue, FieldTable};
use serde_json::Value as JsonValue;

use super::topology::short;
use crate::{CamelError, Float, Integer, Json, Value};

pub(super) fn to_value(field: &AMQPValue) -> Value {
    match field {
        AMQPValue::Void => Value::Null,
        AMQPValue::Boolean(value) => (*value).into(),
        AMQPValue::ShortShortInt(value) => (*value).into(),
        AMQPValue::ShortShortUInt(value) => (*value).into(),
        AMQPValue::ShortInt(value) => (*value).into(),
        AMQPValue::ShortUInt(value) => (*value).into(),
        AMQPValue::LongInt(value) => (*value).into(),
        AMQPValue::LongUInt(value) => (*value).into(),
        AMQPValue::LongLongInt(value) => (*value).into(),
        AMQPValue::Timestamp(seconds) => (*seconds).into(),
        AMQPValue::Float(value) => (*value).into(),
        AMQPValue::Double(value) => (*value).into(),
        AMQPValue::DecimalValue(number) => Value::Json(Json::from_valid(&format!(
            "{}e-{}",
            number.value.cast_signed(),
            number.scale
        ))),
        AMQPValue::ShortString(text) => text.as_str().into(),
        AMQPValue::LongString(text) => std::str::from_utf8(text.as_bytes())
            .map_or_else(|_| text.as_bytes().into(), Value::from),
        AMQPValue::ByteArray(bytes) => bytes.as_slice().into(),
        AMQPValue::FieldArray(_) | AMQPValue::FieldTable(_) => to_json(field).into(),
    }
}

/// The recursion is bounded, since the client limits how deep fields nest.
fn to_json(field: &AMQPValue) -> JsonValue {
    match field {
        AMQPValue::FieldArray(items) => items.into_iter().map(to_json).collect(),
        AMQPValue::FieldTable(table) => {
            table.into_iter().map(|(name, field)| (name.to_string(), to_json(field))).collect()
        }
        scalar => match to_value(scalar) {
            text @ (Value::Text(_) | Value::Bytes(_)) => text.to_string().into(),
            other => other.to_string().parse().unwrap_or_default(),
        },
    }
}

pub(super) fn from_value(value: &Value) -> Result<AMQPValue, CamelError> {
    let text = || AMQPValue::LongString(value.to_string().into());
    Ok(match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(value) => AMQPValue::Boolean(*value),
        Value::Integer(Integer::I8(value)) => AMQPValue::ShortShortInt(*value),
        Value::Integer(Integer::I16(value)) => AMQPValue::ShortInt(*value),
        Value::Integer(Integer::I32(value)) => AMQPValue::LongInt(*value),
        Value::Integer(Integer::U8(value)) => AMQPValue::ShortShortUInt(*value),
        Value::Integer(Integer::U16(value)) => AMQPValue::ShortUInt(*value),
        Value::Integer(Integer::U32(value)) => AMQPValue::LongUInt(*value),
        Value::Integer(_) => value.as_i64().map_or_else(text, AMQPValue::LongLongInt),
        // Erlang has no NaN or infinity, and the broker would close the connection on one.
        Value::Float(_) if !value.as_f64().is_some_and(f64::is_finite) => text(),
        Value::Float(Float::F32(value)) => AMQPValue::Float(*value),
        Value::Float(Float::F64(value)) => AMQPValue::Double(*value),
        Value::Bytes(bytes) => AMQPValue::ByteArray(bytes.to_vec().into()),
        Value::Json(json) if json.as_str().starts_with(['{', '[']) => from_json(json)?,
        Value::Json(json) => decimal(json.as_str()).unwrap_or_else(text),
        _ => text(),
    })
}

fn decimal(number: &str) -> Option<AMQPValue> {
    let (digits, scale) = number.split_once("e-")?;
    Some(AMQPValue::DecimalValue(lapin::types::DecimalValue {
        scale: scale.parse().ok()?,
        value: digits.parse::<i32>().ok()?.cast_unsigned(),
    }))
}

fn from_json(json: &Json) -> Result<AMQPValue, CamelError> {
    use serde_json::value::RawValue;
    // Parsing the whole value enforces a limit on depth, which raw values do not have.
    json.deserialize::<JsonValue>()?;
    let item = |raw: &RawValue| from_value(&Json::from_valid(raw.get()).into());
    if json.as_str().starts_with('[') {
        let items = json.deserialize::<Vec<&RawValue>>()?.into_iter().map(item);
        return Ok(AMQPValue::FieldArray(items.collect::<Result<Vec<_>, _>>()?.into()));
    }
    let mut table = FieldTable::default();
    for (name, raw) in json.deserialize::<std::collections::BTreeMap<String, &RawValue>>()? {
        table.insert(short(name, "a name within a header")?, item(raw)?);
    }
    Ok(AMQPValue::FieldTable(table))
}
