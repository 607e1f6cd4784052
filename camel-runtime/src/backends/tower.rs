//! A route as a `tower` service, and a service as a step.

use std::future::poll_fn;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tower_service::Service;

use crate::engine::task::BoxFuture;
use crate::{BoxError, CamelError, Exchange, Message, Processor, Producer};

/// The service is always ready. Backpressure comes from each call waiting for room in the route.
impl Service<Message> for Producer {
    type Response = Message;
    type Error = CamelError;
    type Future = BoxFuture<'static, Result<Message, CamelError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), CamelError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, message: Message) -> Self::Future {
        let producer = self.clone();
        Box::pin(async move { Ok(producer.send(message).await?.input) })
    }
}

/// A service as a step: `.step(ServiceStep::new(service))`. Each message waits until a clone of the
/// service is ready, and is replaced by its response.
#[derive(Debug)]
pub struct ServiceStep<S>(Mutex<S>);

impl<S> ServiceStep<S> {
    /// Wraps the service.
    pub fn new(service: S) -> Self {
        Self(Mutex::new(service))
    }
}

impl<S> Processor for ServiceStep<S>
where
    S: Service<Message, Response = Message, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
{
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let mut service = self.0.lock().clone();
        poll_fn(|context| service.poll_ready(context).map_err(Into::into)).await?;
        exchange.input = service.call(exchange.input.clone()).await.map_err(Into::into)?;
        Ok(())
    }
}
