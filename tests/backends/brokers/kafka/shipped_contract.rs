//! The contract that the kit ships, for a user who has only the rights that the manual lists.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::prelude::*;
use support::servers::Kafka;

use super::{LEAST_RIGHTS, SESSION_TIMEOUT, context_of};

struct Guarded(&'static Kafka);

impl Server for Guarded {
    type Source = endpoint::Kafka;
    type Sink = endpoint::Kafka;

    async fn context(&self, topic: &str) -> CamelContext {
        let context = context_of(self.0, topic);
        context.set_property("topic", topic);
        context
    }

    fn source(&self, topic: &str, prefetch: usize, delay: Duration) -> endpoint::Kafka {
        endpoint::Kafka::new(topic).group(topic).prefetch(prefetch).redelivery_delay(delay)
    }

    fn sink(&self, _: &str) -> endpoint::Kafka {
        endpoint!("kafka:{{topic}}?key=${header.key}")
    }

    fn timeout(&self) -> Duration {
        SESSION_TIMEOUT
    }

    /// With four partitions, the keys `stuck` and `healthy` fall in different ones.
    async fn create(&self, topic: &str) {
        self.0.ask("create", &format!("{topic} 4"));
    }

    async fn delete(&self, topic: &str) {
        self.0.ask("delete", topic);
    }

    async fn count(&self, topic: &str) -> Option<usize> {
        (self.0.ask("exists", topic) == 1).then(|| self.0.ask("count", topic))
    }

    async fn set_rights(&self, topic: &str, are_granted: bool) {
        let verb = if are_granted { "grant" } else { "revoke" };
        for right in LEAST_RIGHTS {
            self.0.ask(&format!("{verb}-{right}"), topic);
        }
    }
}

contract::tests!(Kafka::shared().map(Guarded).map(Arc::new));
