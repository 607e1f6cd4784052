//! From one Kafka partition to another, beside the first release, mq-bridge and Apache Camel. Each side
//! is a process of its own. Run it with `scripts/bench-servers`; `docs/performance.md` gives the method.

#[path = "../peers/kafka/src/deduplicate.rs"]
mod deduplicate;
mod topics;

use std::fmt::Debug;
use std::process::{Command, Stdio};

use camel_runtime::prelude::*;
use support::{Worker, ids_with_duplicates};
use workloads::key_store::KeyStore;
use workloads::rounds;

use crate::topics::{Order, Topics};

const CASES: [&str; 6] =
    ["release-redis", "release-postgres", "mq-bridge", "mq-bridge-large", "camel", "camel-large"];
const TARGET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target");
const RECORDS: usize = 100_000;
/// How many records a side may have in flight.
const USUAL: usize = 500;
const LARGE: usize = 10_000;
/// These come before a peer's settings are tried.
const WARM_UP_ROUNDS: usize = 3;
const MQ_BRIDGE_SETTINGS: [&[&str]; 3] =
    [&[], &["linger.ms=0", "max.in.flight=1"], &["linger.ms=0.3"]];
const CAMEL_SETTINGS: [&str; 4] = [
    "lingerMs=0&producerBatchSize=262144",
    "lingerMs=0&producerBatchSize=524288&maxInFlightRequest=1",
    "lingerMs=1&producerBatchSize=131072",
    "lingerMs=1&producerBatchSize=524288",
];

/// Our side with no store. It runs until standard input closes.
async fn forward(broker: &str, output: &str, window: usize) -> Result<(), BoxError> {
    let context = CamelContext::new();
    context.register_connection("kafka", KafkaConnection::new(&format!("kafka://{broker}"))?)?;
    context.add_route(route! {
        from(endpoint::Kafka::new("in").group(output)).window(window).dead_letter("log:dead")
            .to(endpoint::Kafka::new(output))
    })?;
    context.start().await?;
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await?;
    Ok(context.stop().await?)
}

fn ours(mode: &str) -> Result<Command, BoxError> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(mode);
    Ok(command)
}

fn peer(name: &str) -> Command {
    Command::new(format!("{TARGET}/peers/{name}"))
}

/// `side` gets the broker and the output, and then `arguments`.
async fn round(topics: &Topics, mut side: Command, arguments: &[&str]) -> Result<f64, BoxError> {
    let output = topics.new_output().await?;
    side.arg(topics.address()).arg(&output).args(arguments);
    let process = Worker::with_log(&mut side, Stdio::inherit());
    topics.until_forwarded(&output).await?;
    drop(process);
    topics.rate_of(&output)
}

async fn beside_the_release(name: &str, store: KeyStore, count: usize) -> Result<(), BoxError> {
    let topics = Topics::fill(&ids_with_duplicates(count).0, Order::Any).await?;
    let run = async |side| round(&topics, side, &[&store.emptied().await?]).await;
    rounds::compare(
        name,
        async || run(ours("deduplicate")?).await,
        async || run(peer("release-route")).await,
    )
    .await
}

async fn in_order() -> Result<Topics, BoxError> {
    let ids: Vec<usize> = (0..RECORDS).collect();
    Topics::fill(&ids, Order::Kept).await
}

/// Compares our side with a peer that has the fastest of `settings`.
async fn compare<T: Copy + Debug>(
    name: &str,
    topics: &Topics,
    window: usize,
    settings: &[T],
    mut by_peer: impl AsyncFnMut(T) -> Result<f64, BoxError>,
) -> Result<(), BoxError> {
    for _ in 0..WARM_UP_ROUNDS {
        by_peer(settings[0]).await?;
    }
    let best = rounds::fastest(settings, &mut by_peer).await?;
    let by_us = async || round(topics, ours("forward")?, &[&window.to_string()]).await;
    rounds::compare(name, by_us, async || by_peer(best).await).await
}

async fn beside_mq_bridge(name: &str, window: usize, delayed_ack: bool) -> Result<(), BoxError> {
    let topics = in_order().await?;
    let (batch_size, delayed_ack) = (USUAL.to_string(), delayed_ack.to_string());
    compare(name, &topics, window, &MQ_BRIDGE_SETTINGS, async |settings| {
        let arguments = [&[batch_size.as_str(), delayed_ack.as_str()], settings].concat();
        round(&topics, peer("mq-bridge-route"), &arguments).await
    })
    .await
}

async fn beside_camel(name: &str, in_flight: usize) -> Result<(), BoxError> {
    let topics = in_order().await?;
    let mut java = Command::new("java");
    java.args(["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"]);
    java.args(["-XX:+UseTransparentHugePages", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]);
    java.args(["-cp", &format!("{TARGET}/jars/peer:{TARGET}/jars/peer/*")]);
    java.args(["peer.Forwarder", &topics.address(), &in_flight.to_string()]);
    let mut camel = Worker::with_log(&mut java, Stdio::inherit());
    compare(name, &topics, in_flight, &CAMEL_SETTINGS, async |settings| {
        let output = topics.new_output().await?;
        camel.tell(&format!("{output} {settings}"));
        camel.next_line();
        topics.until_forwarded(&output).await?;
        camel.tell("");
        camel.next_line();
        topics.rate_of(&output)
    })
    .await
}

async fn run(case: &str) -> Result<(), BoxError> {
    match case {
        "release-redis" => beside_the_release(case, KeyStore::redis()?, 20_000).await,
        "release-postgres" => beside_the_release(case, KeyStore::Postgres, 4_000).await,
        "mq-bridge" => beside_mq_bridge(case, USUAL, false).await,
        "mq-bridge-large" => beside_mq_bridge(case, LARGE, true).await,
        "camel" => beside_camel(case, USUAL).await,
        "camel-large" => beside_camel(case, LARGE).await,
        _ => unreachable!("each of the cases has an arm"),
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["forward", broker, output, window] => forward(broker, output, window.parse()?).await,
        ["deduplicate", broker, output, store] => deduplicate::run(broker, output, store).await,
        _ => {
            for case in rounds::chosen(&CASES)? {
                Box::pin(run(case)).await?;
            }
            Ok(())
        }
    }
}
