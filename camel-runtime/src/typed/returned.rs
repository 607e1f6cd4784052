//! What a user's function has returned: a value, a `Result` or a future.
//!
//! No bound can tell those apart, but method lookup can, where the types are known. It tries the
//! receivers `Returned<T>`, `&Returned<T>` and `&mut Returned<T>` in that order, and for each an
//! inherent method before that of a trait. So the most specific conversion comes first.

use std::cell::Cell;
use std::future::{Ready, ready};

use serde::Serialize;

use crate::expression::Output;
use crate::{Body, BoxError, CamelError, Json, Value};

pub struct Returned<T>(Cell<Option<T>>);

#[inline]
pub fn returned<T>(value: T) -> Returned<T> {
    Returned(Some(value).into())
}

/// Runs the body of a user's closure, so that its `return` and `?` end only that body.
#[inline]
pub fn evaluate<R>(body: impl FnOnce() -> R) -> R {
    body()
}

impl<T> Returned<T> {
    #[inline]
    fn take(&self) -> T {
        self.0.take().expect("generated code takes the value once")
    }
}

impl<F: Future> Returned<F> {
    #[inline]
    pub fn camel_await(self) -> F {
        self.take()
    }
}

impl<T, E: Into<BoxError>> Returned<Result<T, E>> {
    #[inline]
    pub fn camel_result(self) -> Result<T, BoxError> {
        self.take().map_err(Into::into)
    }
}

impl<T: Output> Returned<T> {
    #[inline]
    pub fn camel_output(self) -> AsOutput<T> {
        AsOutput(self.take())
    }
}

/// What an expression yields if its last line ends in `;`. It is refused by that name.
pub struct Nothing;

impl Returned<()> {
    #[allow(clippy::unused_self, reason = "method lookup goes by it")]
    pub fn camel_output(self) -> Nothing {
        Nothing
    }
}

impl<T: ?Sized + AsList> Returned<&T> {
    pub fn camel_owned(self) -> Vec<T::Item> {
        self.take().to_list()
    }
}

pub trait AsList {
    type Item;

    fn to_list(&self) -> Vec<Self::Item>;
}

impl<T: Clone> AsList for [T] {
    type Item = T;

    fn to_list(&self) -> Vec<T> {
        self.to_vec()
    }
}

impl<T: Clone> AsList for Vec<T> {
    type Item = T;

    fn to_list(&self) -> Self {
        self.clone()
    }
}

/// An `Err` that is not an `Error` is a failure too. Its JSON becomes the error's text.
pub trait FailsWithData<T> {
    fn camel_result(self) -> Result<T, BoxError>;
}

impl<T, E: Serialize> FailsWithData<T> for &Returned<Result<T, E>> {
    fn camel_result(self) -> Result<T, BoxError> {
        self.take().map_err(|error| {
            let shown = serde_json::to_string(&error)
                .unwrap_or_else(|_| format!("a value of type {}", std::any::type_name::<E>()));
            format!("the function returned an error: {shown}").into()
        })
    }
}

/// What is left when no other conversion applies.
pub trait Plain<T>: Sized {
    /// The value as it is.
    fn camel_owned(self) -> T;

    #[inline]
    fn camel_await(self) -> Ready<T> {
        ready(self.camel_owned())
    }

    #[inline]
    fn camel_result(self) -> Result<T, BoxError> {
        Ok(self.camel_owned())
    }

    #[inline]
    fn camel_output(self) -> T {
        self.camel_owned()
    }
}

impl<T> Plain<T> for &mut Returned<T> {
    #[inline]
    fn camel_owned(self) -> T {
        self.take()
    }
}

pub struct AsOutput<T>(T);

/// An expression's result: `Ok` for a value, and `Err` for a body.
pub type Yielded = Result<Result<Value, Body>, BoxError>;

#[diagnostic::on_unimplemented(
    message = "an expression cannot yield `{Self}`",
    label = "this is not a value that a message can hold",
    note = "use text, bytes, a number, a bool or a type that implements `Serialize`, or an `Option` or `Result` of one",
    note = "a closure yields nothing if its last line ends in `;`"
)]
pub trait CanBeYielded {
    fn into_value(self) -> Yielded;
}

#[diagnostic::do_not_recommend]
impl<T: Output> CanBeYielded for AsOutput<T> {
    #[inline]
    fn into_value(self) -> Yielded {
        Ok(self.0.into_output()?)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> CanBeYielded for T {
    fn into_value(self) -> Yielded {
        Ok(Ok(Json::serialize(&self)?.into()))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as the body",
    label = "this returns a value that does not implement `Serialize`",
    note = "give it `#[derive(Serialize)]`; in a `Result`, the error must implement `std::error::Error`"
)]
pub trait CanBeEncoded {
    fn into_body(self) -> Result<Body, CamelError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> CanBeEncoded for T {
    fn into_body(self) -> Result<Body, CamelError> {
        Body::encoding(&self)
    }
}
