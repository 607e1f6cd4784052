//! A `tower` service as a step.

use std::future::poll_fn;

use parking_lot::Mutex;
use tower_service::Service;

use crate::{BoxError, Exchange, Message, Processor};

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
