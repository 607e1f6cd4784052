//! The contract for sources and sinks, on quorum queues.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::endpoint::QueueType;
use camel_runtime::prelude::*;
use support::servers::Rabbitmq;

struct Queues {
    broker: &'static Rabbitmq,
    /// If not, the queues are the operator's, and the user has only the least rights.
    are_declared_by_us: bool,
}

fn queues(are_declared_by_us: bool) -> Option<Arc<Queues>> {
    Some(Arc::new(Queues { broker: Rabbitmq::shared()?, are_declared_by_us }))
}

impl Server for Queues {
    type Source = endpoint::Rabbitmq;
    type Sink = endpoint::Rabbitmq;

    async fn context(&self, queue: &str) -> CamelContext {
        if self.are_declared_by_us {
            return self.broker.context();
        }
        super::signed_in(self.broker.port, queue)
    }

    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> Self::Source {
        self.sink(queue).prefetch(prefetch).redelivery_delay(redelivery_delay)
    }

    fn sink(&self, queue: &str) -> Self::Sink {
        let endpoint = endpoint::Rabbitmq::queue(queue);
        if self.are_declared_by_us { endpoint.declare(QueueType::Quorum) } else { endpoint }
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(2)
    }

    async fn shorten_timeout(&self, queue: &str) {
        self.broker.ask("timeout_2s", queue);
    }

    async fn create(&self, queue: &str) {
        if !self.are_declared_by_us {
            self.broker.ask("unlimited", queue);
        }
    }

    async fn delete(&self, queue: &str) {
        self.broker.ask("delete", queue);
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        (self.broker.ask("exists", queue) == 1).then(|| self.broker.ask("count", queue))
    }

    async fn set_rights(&self, queue: &str, are_granted: bool) {
        self.broker.ask(if are_granted { "grant" } else { "revoke" }, queue);
    }
}

contract::tests!(queues(false));

mod declared_by_us {
    camel_runtime::backend::contract::tests!(super::queues(true);
        restarts_during_an_outage_lose_nothing
        a_queue_that_is_deleted_and_made_again_is_read_whole
        a_sink_whose_queue_is_gone_loses_nothing
    );
}
