//! Kafka, RabbitMQ and HTTP, each beside its bare library. Run it with `scripts/bench-servers`;
//! `docs/performance.md` gives the method.

mod bare_kafka;
mod bare_rabbitmq;
mod brokers;
mod http;
mod stalled;

use camel_runtime::prelude::*;
use support::servers::{ArtemisKind, KafkaKind, RabbitmqKind};
use workloads::rounds;

fn kafka(context: &CamelContext, url: &str) -> Result<(), CamelError> {
    context.register_connection("kafka", KafkaConnection::new(url)?)
}

/// The bare client is fastest without it.
fn lingering(context: &CamelContext, url: &str) -> Result<(), CamelError> {
    context.register_connection("kafka", KafkaConnection::new(url)?.set("linger.ms", "0.3"))
}

fn rabbitmq(context: &CamelContext, url: &str) -> Result<(), CamelError> {
    context.register_connection("rabbitmq", RabbitmqConnection::new(url)?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_chosen = |name: &str| only.as_deref().is_none_or(|only| only == name);
    if is_chosen("http") {
        http::compare().await?;
    }
    if is_chosen("kafka") {
        brokers::compare::<KafkaKind, _>("kafka", 100_000, kafka, bare_kafka::forward).await?;
    }
    if is_chosen("kafka-lingering") {
        brokers::compare::<KafkaKind, _>(
            "kafka-lingering",
            100_000,
            lingering,
            bare_kafka::forward,
        )
        .await?;
    }
    if is_chosen("rabbitmq") {
        brokers::compare::<RabbitmqKind, _>("rabbitmq", 10_000, rabbitmq, bare_rabbitmq::forward)
            .await?;
    }
    if is_chosen("stalled-kafka") {
        stalled::measure::<KafkaKind>().await?;
    }
    if is_chosen("stalled-rabbitmq") {
        stalled::measure::<RabbitmqKind>().await?;
    }
    if is_chosen("stalled-jms") {
        stalled::measure::<ArtemisKind>().await?;
    }
    Ok(())
}
