//! What the type of `into` says of the rows, learnt from what it asks a deserializer for.

use std::any::type_name;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::StrDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor,
};
use serde_json::Error;

use crate::backend::sql::SqlRows;
use crate::setup::listing;
use crate::typed::BodyValue;
use crate::typed::decode::misfit;
use crate::typed::names::Names;
use crate::{Body, CamelError};

#[derive(Clone, Copy)]
pub(super) struct RowType {
    name: &'static str,
    count: Count,
    row: Row,
    field_of: fn(&str) -> Option<u64>,
    read: fn(&str) -> Result<Body, CamelError>,
}

#[derive(Clone, Copy, PartialEq)]
enum Count {
    One,
    AtMostOne,
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum Row {
    /// A struct. These are the names and the aliases of its fields.
    Fields(Names),
    /// A map, or a struct with `flatten`, whose names cannot be seen.
    Object,
    /// The value of the only column.
    Value,
    Tuple,
}

impl RowType {
    pub(super) fn of<T: BodyValue + DeserializeOwned>() -> Self {
        let Asked { count, row, .. } = asked::<T>(None);
        let field_of = |column: &str| asked::<T>(Some(column)).field;
        Self { name: type_name::<T>(), count, row, field_of, read: read::<T> }
    }

    pub(super) fn is_value(self) -> bool {
        self.row == Row::Value
    }

    /// Why no statement can fill it.
    pub(super) fn problem(self) -> Option<String> {
        (self.row == Row::Tuple).then(|| {
            format!("columns are read by name, so `{}` cannot hold a row; use a struct", self.name)
        })
    }

    /// Checks the columns that the server has described. A field with no column is refused even if
    /// it is optional, since a misspelt one would silently be empty.
    pub(super) fn check(self, columns: &[&str]) -> Result<(), String> {
        let name = self.name;
        let given = listing(columns);
        if self.row == Row::Value && columns.len() != 1 {
            return Err(format!("`{name}` takes one column, and the statement gives {given}"));
        }
        let Row::Fields(fields) = self.row else { return Ok(()) };
        if let Some(column) = columns.iter().find(|column| (self.field_of)(column).is_none()) {
            return Err(format!("`{name}` refuses the column `{column}`; leave it out"));
        }
        let filled: Vec<_> = columns.iter().map(|column| (self.field_of)(column)).collect();
        match fields.iter().find(|field| !filled.contains(&(self.field_of)(field))) {
            Some(field) => Err(format!(
                "`{name}` has the field `{field}`, and the statement gives {given}; name a column with `AS \"{field}\"`, or give the field `#[serde(skip)]`"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn decode(&self, rows: SqlRows) -> Result<Body, CamelError> {
        let count = rows.count();
        let array = rows.into_array()?;
        let advice = match (self.count, count) {
            (Count::Any, _) => return (self.read)(&array),
            (_, 1) => return (self.read)(&array[1..array.len() - 1]),
            (Count::AtMostOne, 0) => return (self.read)("null"),
            (_, 0) => "an `Option`",
            _ => "a `Vec`",
        };
        let name = self.name;
        let problem = format!(
            "the statement gave {count} rows, and `{name}` holds one; if that is no fault, make `into` {advice}"
        );
        Err(CamelError::InvalidMessage(problem.into()))
    }
}

fn read<T: BodyValue + DeserializeOwned>(json: &str) -> Result<Body, CamelError> {
    let value: T = serde_json::from_str(json).map_err(|error| {
        let reader = &mut serde_json::Deserializer::from_str(json);
        let tracked = serde_path_to_error::deserialize::<_, T>(reader).err();
        let path = tracked.as_ref().map(serde_path_to_error::Error::path);
        misfit::<T>("the statement's result", path, &error)
    })?;
    Ok(Body::typed(value, json.len()))
}

struct Asked<'c> {
    count: Count,
    row: Row,
    /// The name that a struct is offered as its first key.
    column: Option<&'c str>,
    /// Which of its fields the struct took that for. A field and its aliases have one number.
    field: Option<u64>,
}

fn asked<T: DeserializeOwned>(column: Option<&str>) -> Asked<'_> {
    let mut asked = Asked { count: Count::One, row: Row::Value, column, field: None };
    _ = T::deserialize(&mut asked);
    asked
}

fn stop<T>() -> Result<T, Error> {
    Err(Error::custom("only what is asked for is recorded"))
}

macro_rules! values {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            stop()
        }
    )+};
}

impl<'de> Deserializer<'de> for &mut Asked<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.row = Row::Object;
        stop()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.count != Count::One {
            return stop();
        }
        self.count = Count::AtMostOne;
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.count != Count::One {
            return stop();
        }
        self.count = Count::Any;
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.row = Row::Fields(fields);
        visitor.visit_map(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Error> {
        self.row = Row::Tuple;
        stop()
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: Names,
        _: V,
    ) -> Result<V::Value, Error> {
        stop()
    }

    values! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_unit
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_bytes deserialize_byte_buf
    }

    serde::forward_to_deserialize_any! { unit_struct map identifier ignored_any }
}

impl<'de> SeqAccess<'de> for Asked<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        item: S,
    ) -> Result<Option<S::Value>, Error> {
        item.deserialize(self).and_then(|_| stop())
    }
}

impl<'de> MapAccess<'de> for Asked<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        key: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(column) = self.column else { return stop() };
        // A derived `Deserialize` reads a key as an enum with a variant for each field.
        let field = key.deserialize(StrDeserializer::<Error>::new(column))?;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.field = Some(hasher.hash_one(std::mem::discriminant(&field)));
        stop()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, _: S) -> Result<S::Value, Error> {
        stop()
    }
}
