//! Kafka, RabbitMQ and HTTP, each beside its bare library. Run it with `scripts/bench-servers`;
//! `docs/performance.md` gives the method.

mod bare_kafka;
mod bare_rabbitmq;
mod batched_kafka;
mod brokers;
mod exactly_once;
mod http;
mod stalled;
mod window;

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
    let untuned = |job| bare_kafka::forward(job, &[]);
    if is_chosen("http") {
        http::compare().await?;
    }
    if is_chosen("kafka") {
        brokers::compare::<KafkaKind, _>("kafka", 100_000, kafka, untuned).await?;
    }
    if is_chosen("kafka-lingering") {
        brokers::compare::<KafkaKind, _>("kafka-lingering", 100_000, lingering, untuned).await?;
    }
    if is_chosen("rabbitmq") {
        brokers::compare::<RabbitmqKind, _>("rabbitmq", 10_000, rabbitmq, bare_rabbitmq::forward)
            .await?;
    }
    if is_chosen("window-kafka") {
        let tuned = |job| bare_kafka::forward(job, window::TUNING);
        window::with_no_store::<KafkaKind, _>("window-kafka", 100_000, kafka, tuned).await?;
    }
    if is_chosen("window-redis") {
        window::with_redis("window-redis").await?;
    }
    if is_chosen("window-postgres") {
        window::with_postgres("window-postgres").await?;
    }
    if is_chosen("window-rabbitmq") {
        let bare = bare_rabbitmq::forward;
        window::with_no_store::<RabbitmqKind, _>("window-rabbitmq", 10_000, rabbitmq, bare).await?;
    }
    if is_chosen("exactly-once") {
        exactly_once::compare("exactly-once").await?;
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
