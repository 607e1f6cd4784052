//! Parts that come from a JSON array, or from the user's own iterator or stream.

use std::future::poll_fn;
use std::pin::Pin;

use futures_core::Stream;
use serde_json::value::RawValue;

use crate::engine::task::BoxFuture;
use crate::expression::{Expression, Output};
use crate::format::{Listed, Part, Parts, Splitter};
use crate::{Body, BoxError, CamelError, Exchange, Json, Setup, Value};

/// The items of the array that `array` gives.
pub fn json_items<E: Expression>(array: E) -> JsonItems<E> {
    JsonItems(array)
}

pub struct JsonItems<E>(E);

impl<E: Expression> Splitter for JsonItems<E> {
    fn prepare(&mut self, setup: &mut Setup) {
        self.0.prepare(setup);
    }

    async fn open(&self, exchange: &Exchange) -> Result<Box<dyn Parts>, CamelError> {
        exchange.input.body.load().await?;
        let items: Vec<Body> = match &*self.0.value(exchange)? {
            Value::Json(array) if array.as_str().starts_with('[') => {
                let items: Vec<&RawValue> = array.deserialize()?;
                // An item that is a string becomes a text body. Other items stay JSON.
                items
                    .into_iter()
                    .map(|item| Value::from(Json::from_valid(item.get())).into())
                    .collect()
            }
            // Treating this as no items would let a misspelt path drop the whole message.
            _ => {
                return Err(CamelError::InvalidMessage(
                    format!("cannot split `{}`, which is not an array", self.0.shape()).into(),
                ));
            }
        };
        Ok(Box::new(Listed::from(items)))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be split into parts",
    label = "expected an iterator, a collection or a stream, or a `Result` of one",
    note = "it must own its items, each a value that a body can be made of, or a `Result` of one"
)]
pub trait IntoParts<Kind> {
    fn into_parts(self) -> Result<Box<dyn Parts>, CamelError>;
}

pub struct IsIterator;
pub struct IsVec;
pub struct IsStream;
pub struct IsFallible<Kind>(Kind);

#[diagnostic::do_not_recommend]
impl<I: Iterator<Item: Output> + Send + 'static> IntoParts<IsIterator> for I {
    fn into_parts(self) -> Result<Box<dyn Parts>, CamelError> {
        Ok(Box::new(Iterated(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Output + Send + 'static> IntoParts<IsVec> for Vec<T> {
    fn into_parts(self) -> Result<Box<dyn Parts>, CamelError> {
        Ok(Box::new(Iterated(self.into_iter())))
    }
}

#[diagnostic::do_not_recommend]
impl<S: Stream<Item: Output> + Send + 'static> IntoParts<IsStream> for S {
    fn into_parts(self) -> Result<Box<dyn Parts>, CamelError> {
        Ok(Box::new(Streamed(Box::pin(self))))
    }
}

#[diagnostic::do_not_recommend]
impl<Kind, T: IntoParts<Kind>, E: Into<BoxError>> IntoParts<IsFallible<Kind>> for Result<T, E> {
    fn into_parts(self) -> Result<Box<dyn Parts>, CamelError> {
        self.map_err(|error| CamelError::from_processor(error.into()))?.into_parts()
    }
}

pub fn parts_function<Kind, R: IntoParts<Kind>>(
    function: impl Fn(&Exchange) -> R + Send + Sync + 'static,
) -> Given {
    Given(Box::new(move |exchange| function(exchange).into_parts()))
}

type Opener = dyn Fn(&Exchange) -> Result<Box<dyn Parts>, CamelError> + Send + Sync;

pub struct Given(Box<Opener>);

impl Splitter for Given {
    async fn open(&self, exchange: &Exchange) -> Result<Box<dyn Parts>, CamelError> {
        self.0(exchange)
    }
}

fn push(item: Option<impl Output>, parts: &mut Vec<Part>) -> Result<(), CamelError> {
    if let Some(item) = item {
        let body = item.into_output()?.map_or_else(|body| body, Body::from);
        parts.push(Part { body, line: None, fault: None });
    }
    Ok(())
}

struct Iterated<I>(I);

impl<I: Iterator<Item: Output> + Send> Parts for Iterated<I> {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        Box::pin(async { push(self.0.next(), parts) })
    }
}

struct Streamed<S>(Pin<Box<S>>);

impl<S: Stream<Item: Output> + Send> Parts for Streamed<S> {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        Box::pin(poll_fn(|context| {
            self.0.as_mut().poll_next(context).map(|item| push(item, parts))
        }))
    }
}
