//! Usage: mq-bridge-route BROKER OUTPUT BATCH_SIZE DELAYED_ACK [PRODUCER_SETTING=VALUE...]. From the topic
//! `in` to OUTPUT, which also names the group. It runs until standard input closes.
//!
//! By default its producer is idempotent and waits for all replicas, and it has one worker, which keeps
//! the order. With `delayed_ack` it does not wait for each batch, but still commits only what is confirmed.

use mq_bridge::Route;
use mq_bridge::anyhow::{Result, bail};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, broker, output, batch_size, delayed_ack, settings @ ..] = &arguments[..] else {
        bail!("usage: BROKER OUTPUT BATCH_SIZE DELAYED_ACK [PRODUCER_SETTING=VALUE...]");
    };
    let mut settings: Vec<(&str, &str)> =
        settings.iter().filter_map(|setting| setting.split_once('=')).collect();
    // No side compresses, since these bodies would shrink to almost nothing.
    settings.push(("compression.type", "none"));
    let route: Route = serde_json::from_value(json!({
        "input": { "kafka": {
            "url": broker,
            "topic": "in",
            "group_id": output,
            // By default librdkafka stops fetching for a second whenever its queue is full.
            "consumer_options": [["fetch.queue.backoff.ms", "10"]],
        } },
        "output": { "kafka": {
            "url": broker,
            "topic": output,
            "create_topic": false,
            "delayed_ack": delayed_ack.parse::<bool>()?,
            "producer_options": settings,
        } },
        "batch_size": batch_size.parse::<usize>()?,
        "required_delivery": "at_least_once",
    }))?;
    let running = route.run("forward").await?;
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await?;
    running.stop().await;
    Ok(running.join().await?)
}
