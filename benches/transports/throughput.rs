//! A route beside a client that keeps 500 messages in flight, in order.

use camel_runtime::prelude::*;
use support::ids_with_duplicates;
use support::servers::{KafkaKind, RabbitmqKind};
use workloads::key_store::{KeyStore, repository};
use workloads::rounds;

use crate::batched_kafka::{self, InPostgres, InRedis};
use crate::brokers::{Setup, Shape, by_route};
use crate::network::Network;
use crate::{bare_kafka, bare_rabbitmq};

type Tuning = &'static [(&'static str, &'static str)];

/// With one request in flight, records gather into batches with no lingering. That is the fastest
/// on loopback.
const ONE_REQUEST: Tuning = &[("max.in.flight", "1")];
const TUNINGS: [Tuning; 3] =
    [ONE_REQUEST, &[("max.in.flight", "5")], &[("max.in.flight", "5"), ("linger.ms", "0.5")]];

/// With a delay, the bare Kafka producer gets the settings that are fastest in a trial.
async fn compare_on_kafka(
    name: &str,
    network: Network,
    route: impl AsyncFn() -> Result<f64, BoxError>,
    bare: impl AsyncFn(Tuning) -> Result<f64, BoxError>,
) -> Result<(), BoxError> {
    let tuning = if network == Network::Delayed {
        // These warm the broker, or the first to be tried would lose.
        route().await?;
        bare(ONE_REQUEST).await?;
        rounds::fastest(&TUNINGS, &bare).await?
    } else {
        ONE_REQUEST
    };
    rounds::compare(name, route, async || bare(tuning).await).await
}

pub async fn on_kafka(name: &str, network: Network, shape: fn() -> Shape) -> Result<(), BoxError> {
    let count = if network == Network::Delayed { 50_000 } else { 100_000 };
    let setup = Setup::<KafkaKind>::start(network, (0..count).collect())?;
    let route = async || setup.round(|job| by_route::<KafkaKind>(job, shape())).await;
    let bare = async |tuning| setup.round(|job| bare_kafka::forward(job, tuning)).await;
    compare_on_kafka(name, network, route, bare).await
}

pub async fn with_keys(name: &str, network: Network, store: KeyStore) -> Result<(), BoxError> {
    let is_redis = matches!(store, KeyStore::Redis(_));
    let (ids, _) = ids_with_duplicates(if is_redis { 50_000 } else { 30_000 });
    let setup = Setup::<KafkaKind>::start(network, ids)?;
    let empty_store = async || network.reach(&store.emptied().await?);
    let route = async || {
        let shape = Shape::WindowWithKeys(repository(&empty_store().await?).await?);
        setup.round(|job| by_route::<KafkaKind>(job, shape)).await
    };
    let bare = async |tuning| {
        let url = empty_store().await?;
        if is_redis {
            let keys = InRedis(redis::Client::open(url)?.get_multiplexed_async_connection().await?);
            setup.round(|job| batched_kafka::forward(job, keys, tuning)).await
        } else {
            let keys = InPostgres::new(&url).await?;
            setup.round(|job| batched_kafka::forward(job, keys, tuning)).await
        }
    };
    compare_on_kafka(name, network, route, bare).await
}

pub async fn on_rabbitmq(
    name: &str,
    network: Network,
    shape: fn() -> Shape,
) -> Result<(), BoxError> {
    let setup = Setup::<RabbitmqKind>::start(network, (0..10_000).collect())?;
    let route = async || setup.round(|job| by_route::<RabbitmqKind>(job, shape())).await;
    rounds::compare(name, route, async || setup.round(bare_rabbitmq::forward).await).await
}
