//! Kafka, RabbitMQ and HTTP, each beside its bare library. Run it with `scripts/bench-servers`;
//! `docs/performance.md` gives the method.

mod bare_kafka;
mod bare_rabbitmq;
mod batched_kafka;
mod brokers;
mod exactly_once;
mod http;
mod idle;
mod network;
mod stalled;
mod throughput;

use camel_runtime::prelude::*;
use support::servers::{ArtemisKind, KafkaKind, RabbitmqKind};
use workloads::key_store::KeyStore;
use workloads::rounds;

use crate::brokers::Shape;
use crate::network::Network;

const CASES: [&str; 19] = [
    "http",
    "threads-kafka",
    "threads-rabbitmq",
    "window-kafka",
    "window-redis",
    "window-postgres",
    "window-rabbitmq",
    "delayed-kafka",
    "delayed-redis",
    "delayed-postgres",
    "delayed-rabbitmq",
    "exactly-once",
    "idle-kafka",
    "idle-redis",
    "idle-postgres",
    "idle-rabbitmq",
    "stalled-kafka",
    "stalled-rabbitmq",
    "stalled-jms",
];

async fn run(case: &str) -> Result<(), BoxError> {
    let network = if case.starts_with("delayed") {
        network::print_added_delay()?;
        Network::Delayed
    } else {
        Network::Loopback
    };
    match case {
        "http" => http::compare().await,
        "threads-kafka" => throughput::on_kafka(case, network, || Shape::Threads).await,
        "threads-rabbitmq" => throughput::on_rabbitmq(case, network, || Shape::Threads).await,
        "window-kafka" | "delayed-kafka" => {
            throughput::on_kafka(case, network, || Shape::Window).await
        }
        "window-redis" | "delayed-redis" => {
            throughput::with_keys(case, network, KeyStore::redis()?).await
        }
        "window-postgres" | "delayed-postgres" => {
            throughput::with_keys(case, network, KeyStore::Postgres).await
        }
        "window-rabbitmq" | "delayed-rabbitmq" => {
            throughput::on_rabbitmq(case, network, || Shape::Window).await
        }
        "exactly-once" => exactly_once::compare(case).await,
        "idle-kafka" => idle::compare::<KafkaKind>(case, None).await,
        "idle-redis" => idle::compare::<KafkaKind>(case, Some(KeyStore::redis()?)).await,
        "idle-postgres" => idle::compare::<KafkaKind>(case, Some(KeyStore::Postgres)).await,
        "idle-rabbitmq" => idle::compare::<RabbitmqKind>(case, None).await,
        "stalled-kafka" => stalled::measure::<KafkaKind>().await,
        "stalled-rabbitmq" => stalled::measure::<RabbitmqKind>().await,
        "stalled-jms" => stalled::measure::<ArtemisKind>().await,
        _ => unreachable!("each of the cases has an arm"),
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    for case in rounds::chosen(&CASES)? {
        Box::pin(run(case)).await?;
    }
    Ok(())
}
