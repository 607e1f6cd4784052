mod exactly_once;
mod health;
mod offsets;
mod partitions;
mod records;
mod shipped_contract;
mod signing_in;
mod topics;

crate::contract::suite!(support::servers::KafkaKind);

use std::time::Duration;

use camel_runtime::Backlog;
use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};

const SESSION_TIMEOUT: Duration = Duration::from_secs(4);
/// The rights that the manual lists for a source and for a sink.
const LEAST_RIGHTS: [&str; 3] = ["read-topic", "read-group", "write-topic"];

/// A connection with no credentials, to the listener `guarded` or `expiring`.
fn connection_to(broker: &Kafka, listener: &str) -> KafkaConnection {
    KafkaConnection::new(&format!("kafka://127.0.0.1:{}", broker.ask("port", listener)))
        .unwrap()
        .set("session.timeout.ms", SESSION_TIMEOUT.as_millis().to_string())
        .set("heartbeat.interval.ms", "200")
        .set("reconnect.backoff.max.ms", "500")
}

fn context_with(connection: KafkaConnection) -> CamelContext {
    let context = CamelContext::new();
    context.register_connection("kafka", connection).unwrap();
    context
}

/// A context that signs in as the user who has the name of a topic and of its group.
fn context_of(broker: &Kafka, user: &str) -> CamelContext {
    context_with(connection_to(broker, "guarded").credentials(user, "secret-0"))
}

fn grant(broker: &Kafka, user: &str, rights: &[&str]) {
    for right in rights {
        broker.ask(&format!("grant-{right}"), user);
    }
}

/// Starts a route from `source` to `mock:out`.
async fn read(context: CamelContext, source: endpoint::Kafka) -> CamelContext {
    context.add_route(route! { from(source).allow(poison_message).to("mock:out") }).unwrap();
    context.start().await.unwrap();
    context
}

async fn backlog(context: &CamelContext) -> Backlog {
    context.health().await.checks.remove(0).backlog.expect("the source reports its backlog")
}

async fn until_ready(context: &CamelContext) {
    eventually("the source was ready", async || context.health().await.is_ready()).await;
}

async fn until_unready(context: &CamelContext, cause: &str) {
    eventually(&format!("the source was unready for `{cause}`"), async || {
        let problem = context.health().await.checks.remove(0).problem;
        problem.is_some_and(|problem| problem.contains(cause))
    })
    .await;
}

async fn send_keyed(
    broker: &Kafka,
    topic: &str,
    records: impl IntoIterator<Item = (String, usize)>,
) {
    let context = broker.context();
    context
        .add_route(route! { from("direct:in").to("kafka:${header.topic}?key=${header.key}") })
        .unwrap();
    let producer = context.producer(endpoint!("direct:in")).unwrap();
    context.start().await.unwrap();
    for (key, body) in records {
        producer
            .send(Message::new(body).with_header("topic", topic).with_header("key", key))
            .await
            .unwrap();
    }
}
