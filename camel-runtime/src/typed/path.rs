//! `${body.a.b}` and `json_path(..)` as fields of the body's type.
//!
//! The macro writes a closure with the field accesses, so that the compiler checks them. Between two
//! of them it calls `camel_present`, which looks through an `Option`. The traits take their item's
//! type as a parameter, because the compiler would report a missing associated type a second time.

use std::any::Any;
use std::borrow::{Borrow, Cow};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;

use super::{BodyType, Untyped, Witness};
use crate::expression::Expression;
use crate::expression::lookup::{JsonPath, WholeBody};
use crate::message::json_path::Segment;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Json, Value};

/// What a path starts from if the body turns out to be [`Untyped`]. No value of it exists, so the
/// closure never runs, but it must compile. The macro therefore declares a struct `Fields` with
/// every name that the route's paths use, each again an `Unknown`.
pub struct Unknown<Fields>(Untyped, PhantomData<fn() -> Fields>);

impl<Fields> Clone for Unknown<Fields> {
    fn clone(&self) -> Self {
        match self.0 {}
    }
}

impl<Fields> Deref for Unknown<Fields> {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        match self.0 {}
    }
}

impl<Fields> Serialize for Unknown<Fields> {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        match self.0 {}
    }
}

/// A value on the way along a path.
pub struct Found<'a, T>(pub &'a T);

pub trait Optional {
    type Inner;

    fn as_option(&self) -> Option<&Self::Inner>;
}

impl<T> Optional for Option<T> {
    type Inner = T;

    #[inline]
    fn as_option(&self) -> Option<&T> {
        self.as_ref()
    }
}

impl<'a, T: Optional> Found<'a, T> {
    #[inline]
    pub fn camel_present(self) -> Option<&'a T::Inner> {
        self.0.as_option()
    }
}

impl<'a, T> Found<'a, Vec<T>> {
    pub fn camel_rows(self) -> &'a [T] {
        self.0
    }
}

/// What is left when no inherent method of [`Found`] applies.
pub trait AnyFound<'a, T> {
    fn camel_present(self) -> Option<&'a T>;

    fn camel_rows(self) -> &'a [T];
}

impl<'a, T> AnyFound<'a, T> for Found<'a, T> {
    #[inline]
    fn camel_present(self) -> Option<&'a T> {
        Some(self.0)
    }

    fn camel_rows(self) -> &'a [T] {
        std::slice::from_ref(self.0)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list, so it has no index",
    label = "this path takes an item of it",
    note = "name a field, as in `.id`"
)]
pub trait HasItems<Item> {
    fn count(&self) -> usize;

    fn item(&self, index: usize) -> Option<&Item>;

    /// `item_from_end(1)` is the last.
    fn item_from_end(&self, back: usize) -> Option<&Item> {
        self.item(self.count().checked_sub(back)?)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<T, $($generics)*> HasItems<T> for $list {
            fn count(&self) -> usize {
                self.len()
            }

            fn item(&self, index: usize) -> Option<&T> {
                self.get(index)
            }
        }
    )+};
}

lists!([] Vec<T>, [] VecDeque<T>, [] Box<[T]>, [const N: usize] [T; N]);

#[diagnostic::do_not_recommend]
impl HasItems<Self> for serde_json::Value {
    fn count(&self) -> usize {
        self.as_array().map_or(0, Vec::len)
    }

    fn item(&self, index: usize) -> Option<&Self> {
        self.get(index)
    }
}

#[diagnostic::do_not_recommend]
impl<Fields> HasItems<Self> for Unknown<Fields> {
    fn count(&self) -> usize {
        match self.0 {}
    }

    fn item(&self, _: usize) -> Option<&Self> {
        match self.0 {}
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a map, so it has no keys",
    label = "this looks up a key in it",
    note = "a field is written by its Rust name, as in `.order_id`, whatever serde calls it"
)]
pub trait HasKeys<Item> {
    fn entry(&self, key: &str) -> Option<&Item>;
}

macro_rules! maps {
    ($([$($generics:tt)*] $map:ty => $item:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> HasKeys<$item> for $map {
            fn entry(&self, key: &str) -> Option<&$item> {
                self.get(key)
            }
        }
    )+};
}

maps!(
    [K: Borrow<str> + Hash + Eq, V, S: BuildHasher] HashMap<K, V, S> => V,
    [K: Borrow<str> + Ord, V] BTreeMap<K, V> => V,
    [] serde_json::Map<String, serde_json::Value> => serde_json::Value,
    [] serde_json::Value => serde_json::Value
);

#[diagnostic::do_not_recommend]
impl<Fields> HasKeys<Self> for Unknown<Fields> {
    fn entry(&self, _: &str) -> Option<&Self> {
        match self.0 {}
    }
}

#[diagnostic::on_unimplemented(
    message = "this field is a `{Self}`, which does not implement `Serialize`",
    label = "a path gives the field as serde writes it",
    note = "use a closure that returns text or a number"
)]
pub trait FieldValue {
    /// What the same path would give from the body's JSON.
    fn to_value(&self) -> Result<Value, CamelError>;

    fn to_json(&self) -> Result<Json, CamelError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + 'static> FieldValue for T {
    #[inline]
    fn to_value(&self) -> Result<Value, CamelError> {
        // The compiler keeps only the branch that applies.
        let field: &dyn Any = self;
        let integer = (field.downcast_ref::<i64>().copied())
            .or_else(|| field.downcast_ref::<u64>().and_then(|&whole| whole.try_into().ok()))
            .or_else(|| field.downcast_ref::<u32>().map(|&whole| whole.into()))
            .or_else(|| field.downcast_ref::<i32>().map(|&whole| whole.into()));
        match (field.downcast_ref::<String>(), integer) {
            (Some(text), _) => Ok(text.into()),
            (_, Some(integer)) => Ok(integer.into()),
            _ => self.to_json().map(Value::from),
        }
    }

    fn to_json(&self) -> Result<Json, CamelError> {
        Json::serialize(self)
    }
}

type Read<Root> = fn(&Root) -> Option<Result<Value, CamelError>>;

pub fn field<T: BodyType, Fields>(
    _: Witness<T>,
    _: Witness<Fields>,
    path: &'static [Segment],
    read: Read<T::Root<Fields>>,
) -> Field<T, Fields> {
    Field { path, read, is_in_address: false }
}

pub struct Field<T: BodyType, Fields: 'static> {
    path: &'static [Segment],
    read: Read<T::Root<Fields>>,
    is_in_address: bool,
}

impl<T: BodyType, Fields> Field<T, Fields> {
    /// For a path in a sink's URI. The sink reads it when the body has been encoded.
    #[must_use]
    pub fn in_address(self) -> Self {
        Self { is_in_address: true, ..self }
    }
}

impl<T: BodyType, Fields> Expression for Field<T, Fields> {
    fn shape(&self) -> KeyShape {
        JsonPath(WholeBody, self.path).shape()
    }

    #[inline]
    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        let lent: Option<&Body> = exchange.lent_body().filter(|_| self.is_in_address);
        let value = match T::root(lent.unwrap_or(&exchange.input.body)) {
            Some(root) => (self.read)(root?).transpose()?.unwrap_or_default(),
            None => JsonPath(WholeBody, self.path).value(exchange)?.into_owned(),
        };
        Ok(Cow::Owned(value))
    }
}

/// Has the compiler check the `columns` that are read into a `T`. The closure never runs.
pub fn columns<T>(_: Witness<T>, _: fn(&T)) {}
