//! The user's closures and functions over a typed body, as predicates and expressions.
//!
//! The macro turns each into a closure over the body and the exchange.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;

use super::returned::Yielded;
use super::{BodyType, BodyValue, Witness};
use crate::expression::fixed::Fixed;
use crate::expression::function::IsValue;
use crate::expression::{Expression, Output, Predicate};
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setup, Value};

/// A function that is passed by name. `Kind` is inferred from its parameters.
#[diagnostic::on_unimplemented(
    message = "this is not a function over the body, which is `{T}` here",
    label = "expected a function that takes `&{T}`, and perhaps `&Exchange` after it",
    note = "it may also take `&Exchange` alone; for a fixed value write `constant(..)`"
)]
pub trait ReadsBody<'a, T: BodyType, Kind> {
    type Output;

    fn read(&self, _: Witness<T>, body: &'a T::Subject, exchange: &'a Exchange) -> Self::Output;
}

pub struct OverBody;
pub struct OverTarget;
pub struct OverBoth;
pub struct OverExchange;

#[diagnostic::do_not_recommend]
impl<'a, T: BodyValue, F: Fn(&'a T) -> R, R> ReadsBody<'a, T, OverBody> for F {
    type Output = R;

    #[inline]
    fn read(&self, _: Witness<T>, body: &'a T, _: &'a Exchange) -> R {
        self(body)
    }
}

/// Such as a function over `&[Order]` for a batch, or over `&str` for a `String`.
#[diagnostic::do_not_recommend]
impl<'a, T: BodyValue + Deref, F: Fn(&'a T::Target) -> R, R> ReadsBody<'a, T, OverTarget> for F {
    type Output = R;

    #[inline]
    fn read(&self, _: Witness<T>, body: &'a T, _: &'a Exchange) -> R {
        self(body)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: BodyValue, F: Fn(&'a T, &'a Exchange) -> R, R> ReadsBody<'a, T, OverBoth> for F {
    type Output = R;

    #[inline]
    fn read(&self, _: Witness<T>, body: &'a T, exchange: &'a Exchange) -> R {
        self(body, exchange)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, T: BodyType, F: Fn(&'a Exchange) -> R, R> ReadsBody<'a, T, OverExchange> for F {
    type Output = R;

    #[inline]
    fn read(&self, _: Witness<T>, _: &'a T::Subject, exchange: &'a Exchange) -> R {
        self(exchange)
    }
}

pub fn predicate<T: BodyType, F>(_: Witness<T>, test: F) -> Typed<T, F>
where
    F: Fn(&T::Subject, &Exchange) -> bool + Send + Sync + 'static,
{
    Typed { function: test, source_text: "", body: PhantomData }
}

pub fn expression<T: BodyType, F>(_: Witness<T>, read: F, source_text: &'static str) -> Typed<T, F>
where
    F: Fn(&T::Subject, &Exchange) -> Yielded + Send + Sync + 'static,
{
    Typed { function: read, source_text, body: PhantomData }
}

pub struct Typed<T, F> {
    function: F,
    source_text: &'static str,
    body: PhantomData<fn() -> T>,
}

impl<T: BodyType, F> Predicate for Typed<T, F>
where
    F: Fn(&T::Subject, &Exchange) -> bool + Send + Sync + 'static,
{
    fn prepare(&mut self, _: &mut Setup) {}

    #[inline]
    fn matches(&self, exchange: &Exchange) -> Result<bool, CamelError> {
        Ok((self.function)(T::subject(exchange)?, exchange))
    }
}

impl<T: BodyType, F: Fn(&T::Subject, &Exchange) -> Yielded> Typed<T, F> {
    #[inline]
    fn evaluate(&self, exchange: &Exchange) -> Result<Result<Value, Body>, CamelError> {
        (self.function)(T::subject(exchange)?, exchange).map_err(CamelError::from_processor)
    }
}

impl<T: BodyType, F> Expression for Typed<T, F>
where
    F: Fn(&T::Subject, &Exchange) -> Yielded + Send + Sync + 'static,
{
    fn shape(&self) -> KeyShape {
        KeyShape::Computed(self.source_text.to_owned())
    }

    #[inline]
    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        self.evaluate(exchange)?.or_else(|body| body.to_value()).map(Cow::Owned)
    }

    #[inline]
    fn body(&self, exchange: &Exchange) -> Result<Body, CamelError> {
        Ok(self.evaluate(exchange)?.map_or_else(|body| body, Body::from))
    }
}

/// A claim-check key that is a bare Rust value, or a function that is passed by name.
#[diagnostic::on_unimplemented(
    message = "this is not a claim-check key",
    label = "expected text, a number, or a function over `&{T}` or `&Exchange` that returns an owned one"
)]
pub trait IsKeyOf<T, Kind> {
    type Key: Expression;

    fn to_key(body: Witness<T>, key: &Self, source_text: &'static str) -> Self::Key;
}

#[diagnostic::do_not_recommend]
impl<T, V: Output + Clone> IsKeyOf<T, IsValue> for V {
    type Key = Fixed;

    fn to_key(_: Witness<T>, key: &V, _: &'static str) -> Fixed {
        Fixed::from_output(key.clone())
    }
}

type BoxedRead<Subject> = Box<dyn Fn(&Subject, &Exchange) -> Yielded + Send + Sync>;

#[diagnostic::do_not_recommend]
impl<T: BodyType, F, Kind, R: Output> IsKeyOf<T, (Kind, R)> for F
where
    F: for<'a> ReadsBody<'a, T, Kind, Output = R> + Clone + Send + Sync + 'static,
{
    type Key = Typed<T, BoxedRead<T::Subject>>;

    fn to_key(body: Witness<T>, key: &F, source_text: &'static str) -> Self::Key {
        let function = key.clone();
        let read: BoxedRead<T::Subject> = Box::new(move |value, exchange| {
            Ok(function.read(body, value, exchange).into_output()?)
        });
        expression(body, read, source_text)
    }
}
