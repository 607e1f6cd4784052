use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{CamelContext, Producer};
use crate::endpoint::Direct;
use crate::typed::decode;
use crate::{Body, CamelError, Exchange, Headers, Message, Untyped};

/// Calls the route behind a typed [`Direct`] from ordinary code. Made by
/// [`CamelContext::typed_producer`], and cheap to clone.
pub struct TypedProducer<In, Out = Untyped> {
    producer: Producer,
    types: PhantomData<fn(In) -> Out>,
}

impl CamelContext {
    /// A producer that takes and gives the endpoint's types.
    ///
    /// # Errors
    /// As [`producer`](Self::producer).
    pub fn typed_producer<In: 'static, Out: 'static>(
        &self,
        endpoint: Direct<In, Out>,
    ) -> Result<TypedProducer<In, Out>, CamelError> {
        Ok(TypedProducer { producer: self.producer(endpoint)?, types: PhantomData })
    }
}

impl<In: Serialize + Send + Sync + 'static, Out> TypedProducer<In, Out> {
    /// Sends a value with these headers, and returns the finished exchange, whose body is encoded.
    ///
    /// # Errors
    /// As [`Producer::send`].
    pub async fn send(&self, value: In, headers: Headers) -> Result<Exchange, CamelError> {
        let mut exchange = self.run(value, headers).await?;
        exchange.input.body.encode().map_err(|error| *error)?;
        Ok(exchange)
    }

    async fn run(&self, value: In, headers: Headers) -> Result<Exchange, CamelError> {
        self.producer.send_value(Message { body: Body::typed(value, 0), headers }).await
    }
}

impl<In: Serialize + Send + Sync + 'static, Out: Clone + DeserializeOwned + 'static>
    TypedProducer<In, Out>
{
    /// Sends a value with no headers, and returns the route's answer.
    ///
    /// # Errors
    /// As [`call_with_headers`](Self::call_with_headers).
    pub async fn call(&self, value: In) -> Result<Out, CamelError> {
        self.call_with_headers(value, Headers::new()).await
    }

    /// Sends a value with these headers, and returns the route's answer.
    ///
    /// # Errors
    /// As [`Producer::send`], or [`CamelError::InvalidMessage`] if the route has ended with no answer:
    /// as a dead letter, by a handler that leaves the body alone, or by `stop()` with another type.
    pub async fn call_with_headers(&self, value: In, headers: Headers) -> Result<Out, CamelError> {
        let mut exchange = self.run(value, headers).await?;
        let is_unanswered = exchange.was_handled && !exchange.failure().has_answer;
        let body = &mut exchange.input.body;
        if is_unanswered || (matches!(body, Body::Typed(_)) && !body.holds::<Out>()) {
            let text = format!("the route has ended before it made a `{}`", type_name::<Out>());
            return Err(CamelError::InvalidMessage(text.into()));
        }
        if body.holds::<Out>() {
            return body.take_value(false);
        }
        body.load().await?;
        decode::read(body)
    }
}

impl<In, Out> Clone for TypedProducer<In, Out> {
    fn clone(&self) -> Self {
        Self { producer: self.producer.clone(), types: PhantomData }
    }
}

impl<In, Out> fmt::Debug for TypedProducer<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedProducer").field(&self.producer).finish()
    }
}
