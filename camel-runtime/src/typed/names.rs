//! The names that serde reads a type by, learnt from what the type asks a deserializer for.

use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, SeqAccess, Visitor};
use serde_json::Error;

pub(crate) type Names = &'static [&'static str];

#[derive(Default)]
struct Asked {
    fields: Names,
    variants: Names,
}

/// The fields of `T`, or of each item of it. There are none if it is not a struct, or has a field with
/// `flatten`.
pub(crate) fn of_fields<T: DeserializeOwned>() -> Names {
    asked::<T>().fields
}

/// The variants of `T`. There are none if it is not an enum, or has a `tag` or is `untagged`.
pub(crate) fn of_variants<T: DeserializeOwned>() -> Names {
    asked::<T>().variants
}

fn asked<T: DeserializeOwned>() -> Asked {
    let mut asked = Asked::default();
    _ = T::deserialize(Recorder(&mut asked));
    asked
}

/// Notes what a type asks for, and gives it nothing.
struct Recorder<'a>(&'a mut Asked);

impl<'de> Deserializer<'de> for Recorder<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only names are recorded"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.fields = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.variants = variants;
        self.deserialize_any(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct tuple tuple_struct map identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Recorder<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        item: S,
    ) -> Result<Option<S::Value>, Error> {
        item.deserialize(Recorder(self.0)).map(|_| None)
    }
}
