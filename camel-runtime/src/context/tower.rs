//! A route as a `tower` service.

use std::task::{Context, Poll};

use tower_service::Service;

use crate::engine::task::BoxFuture;
use crate::{CamelError, Message, Producer};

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
