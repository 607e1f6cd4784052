//! The shipped contract, for a user who may only send to one queue and read it.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::Server;
use camel_runtime::prelude::*;
use support::servers::Broker;

use super::{Product, signed_in};

pub struct Queues<P: 'static>(&'static Broker<P>);

pub(super) fn queues<P: Product>() -> Option<Arc<Queues<P>>> {
    Some(Arc::new(Queues(Broker::shared()?)))
}

impl<P: Product> Server for Queues<P> {
    type Source = endpoint::Jms;
    type Sink = endpoint::Jms;

    async fn context(&self, queue: &str) -> CamelContext {
        signed_in(self.0, queue)
    }

    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> Self::Source {
        self.sink(queue).prefetch(prefetch).redelivery_delay(redelivery_delay)
    }

    fn sink(&self, queue: &str) -> Self::Sink {
        endpoint::Jms::queue(queue)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(4)
    }

    async fn create(&self, queue: &str) {
        self.0.ask(P::PROVIDE, queue);
    }

    async fn delete(&self, queue: &str) {
        self.0.ask("delete", queue);
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        // To a source that outlasts it, a deleted queue is an empty one.
        let exists = self.0.ask("exists", queue) == 1
            || P::SOURCE_OUTLASTS_QUEUE && self.0.ask("consumers", queue) > 0;
        exists.then(|| self.0.ask("count", queue))
    }

    async fn set_rights(&self, queue: &str, are_granted: bool) {
        self.0.ask(if are_granted { "grant" } else { "revoke" }, queue);
    }

    fn reports_backlog(&self) -> bool {
        P::REPORTS_DEPTH
    }
}
