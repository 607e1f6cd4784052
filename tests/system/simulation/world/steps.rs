//! The sinks and functions that generated routes call.

use camel_runtime::{BoxError, CamelError, Exchange, Setup, Sink};

use super::Link;
use super::broker::delivery_of;
use crate::body;
use crate::faults::{Effect, Failure, Site};
use crate::history::Event;
use crate::route::NodeId;

/// The property in which a consumer's block finds its stored key.
pub fn key_property(consumer: NodeId) -> String {
    format!("key-{consumer}")
}

/// A step that calls out of the process.
#[derive(Clone)]
pub struct Service {
    pub link: Link,
    pub id: NodeId,
    /// The consumers whose blocks it is in, and whose leases must therefore hold when it begins.
    pub consumers: Vec<NodeId>,
}

/// An error that is `Serialize` and not `Error`, as the errors of many web APIs are.
#[derive(serde::Serialize)]
pub struct Refusal(&'static str);

impl Service {
    async fn call(&self, exchange: &Exchange, effect: Option<Event>) -> Result<(), BoxError> {
        let key =
            |consumer: &NodeId| Some(exchange.property(&key_property(*consumer))?.to_string());
        let keys: Vec<String> = self.consumers.iter().filter_map(key).collect();
        if !keys.is_empty() {
            self.link.record(Event::StepBegan { step: self.id, keys });
        }
        // Sinks differ in speed, so that parallel branches end in different orders.
        let millis = self.link.world.scenario.sink_millis * u64::from(1 + self.id % 2);
        let work = || effect.into_iter().for_each(|event| self.link.record(event));
        self.link.call(Site::Step(self.id), millis, work).await.map_err(Failure::of_step)
    }

    /// Changes the body before it can fail, so that a retry has something to undo.
    pub async fn mark_and_call(exchange: &mut Exchange, service: &Self) -> Result<(), BoxError> {
        exchange.input.body = body::marked(&body::of(exchange), service.id).into();
        service.call(exchange, None).await
    }

    pub fn mark_or_refuse(&self, body: &str) -> Result<String, Refusal> {
        match self.link.next_fault(Site::Step(self.id)) {
            Some(Effect::Fails(_)) => Err(Refusal("refused")),
            _ => Ok(body::marked(body, self.id)),
        }
    }
}

impl Sink for Service {
    fn uri(&self) -> String {
        format!("sink:{}", self.id)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let (body, delivery) = (body::of(exchange), delivery_of(exchange));
        self.call(exchange, Some(Event::Sent { sink: self.id, body, delivery })).await
    }
}

#[derive(Clone)]
pub struct DeadLetters(pub Service);

impl Sink for DeadLetters {
    fn uri(&self) -> String {
        self.0.uri()
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let error = exchange.input.headers.parse("CamelFailureError")?;
        let letter = Event::DeadLetter { sink: self.0.id, body: body::of(exchange), error };
        self.0.call(exchange, Some(letter)).await.inspect_err(|error| {
            if matches!(error.downcast_ref(), Some(CamelError::InvalidMessage(_))) {
                self.0.link.record(Event::LetterRefused { body: body::of(exchange) });
            }
        })
    }
}

/// A user's sink that forwards every documented method to one of the library's.
pub struct Wrapper<S>(pub S);

impl<S: Sink> Sink for Wrapper<S> {
    fn uri(&self) -> String {
        self.0.uri()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.0.prepare(setup)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.0.send(exchange).await
    }
}
