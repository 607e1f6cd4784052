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

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_chosen = |name: &str| only.as_deref().is_none_or(|only| only == name);
    if is_chosen("http") {
        http::compare().await?;
    }
    if is_chosen("kafka") {
        brokers::compare::<KafkaKind, _>(100_000, bare_kafka::forward).await?;
    }
    if is_chosen("rabbitmq") {
        brokers::compare::<RabbitmqKind, _>(10_000, bare_rabbitmq::forward).await?;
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
