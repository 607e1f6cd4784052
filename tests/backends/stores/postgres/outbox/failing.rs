//! Messages that fail: how often they are tried, and what becomes of the healthy ones among them.

use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Logs, or_skip};

use super::{Destination, Shop, insert, relaying};

async fn relay_to(shop: &Shop, destination: &Destination, delay: Duration) -> CamelContext {
    let source = endpoint::Outbox::new("paid").redelivery_delay(delay);
    let route = route! { from(source).threads(10).allow(poison_message).step(destination.clone()) };
    relaying(shop, route).await
}

#[tokio::test]
async fn failing_messages_do_not_starve_the_healthy_ones_among_them() {
    let _quiet = Logs::capture();
    for key in ["NULL", "gen_random_uuid()::text"] {
        let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
        let rows = insert(300, key, "down") + &insert(20, key, "healthy");
        Postgres::column(&shop.url, &rows.repeat(2)).await;
        // With no delay, the failing ones can always be taken.
        let relay = relay_to(&shop, &destination, Duration::ZERO).await;
        destination.has_had(40, "healthy").await;
        relay.stop().await.unwrap();
    }
}

#[tokio::test]
async fn a_total_outage_is_met_slowly_and_a_new_healthy_message_passes_its_backlog() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    Postgres::column(&shop.url, &insert(30_000, "NULL", "down")).await;
    let began = Instant::now();
    let _relay = relay_to(&shop, &destination, Duration::from_secs(1)).await;
    destination.has_had(500, "down").await;
    // The first hundred fail while up to a prefetch more are taken. Then each second takes a hundred.
    let requests = destination.requests("down") as u64;
    assert!(requests <= 300 + 100 * began.elapsed().as_secs(), "{requests}");

    Postgres::column(&shop.url, &(insert(20, "NULL", "healthy") + &insert(20, "'a'", "healthy")))
        .await;
    destination.has_had(40, "healthy").await;
    assert!(destination.requests("down") < 10_000);
}

#[tokio::test]
async fn retry_after_is_obeyed_by_every_relay() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    Postgres::column(&shop.url, &insert(100, "NULL", "limited")).await;
    let first = relay_to(&shop, &destination, Duration::ZERO).await;
    let waiting = "camel_outbox WHERE available_at > now() + interval '1 minute' AND failures = 0";
    eventually("all waited as asked", async || shop.count(waiting).await == 100).await;
    first.stop().await.unwrap();

    Postgres::column(&shop.url, &insert(1, "NULL", "healthy")).await;
    let _second = relay_to(&shop, &destination, Duration::ZERO).await;
    destination.has_had(1, "healthy").await;
    assert_eq!(destination.requests("limited"), 100);
}

#[tokio::test]
async fn a_backoff_carries_on_from_relay_to_relay() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    Postgres::column(&shop.url, &insert(1, "'a'", "down")).await;
    let first = relay_to(&shop, &destination, Duration::from_millis(1)).await;
    destination.has_had(5, "down").await;
    first.stop().await.unwrap();

    let before = destination.requests("down");
    let second = relay_to(&shop, &destination, Duration::from_secs(3)).await;
    destination.has_had(before + 1, "down").await;
    second.stop().await.unwrap();
    assert_eq!(shop.count("camel_outbox WHERE available_at > now() + interval '4 s'").await, 1);
}
