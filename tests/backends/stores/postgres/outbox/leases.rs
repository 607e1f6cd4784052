//! A relay that has lost its lease, or its table.

use std::sync::mpsc;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Postgres, eventually};
use support::{Latch, or_skip};
use tokio::sync::oneshot;

use super::super::context;
use super::{Destination, Shop, insert, relaying, until_empty};

/// A relay on a runtime of its own, whose only thread is blocked in its first exchange.
struct Frozen {
    thaw: mpsc::Sender<()>,
    stopped: oneshot::Receiver<u64>,
}

impl Frozen {
    async fn relaying_to(shop: &Shop, destination: &Destination) -> Self {
        let (thaw, thawed) = mpsc::channel();
        let (has_stopped, stopped) = oneshot::channel();
        let (url, sink, thawed) = (shop.url.clone(), destination.clone(), Mutex::new(thawed));
        let before = destination.0.lock().len();
        let run = async move || {
            let relay = context(&PostgresStore::connect(&url).await.unwrap());
            let route = route! {
                from("outbox:paid?lease=1s").allow(poison_message).step(sink).process(move |_| {
                    _ = thawed.lock().recv();
                    Ok(())
                })
            };
            relay.add_route(route).unwrap();
            relay.start().await.unwrap();
            // The relay has been through all that it had taken once it has a message from later.
            let failures = || relay.incidents().failed_acknowledgements;
            eventually("the late acknowledgement failed", async || failures() > 0).await;
            Postgres::column(&url, &insert(1, "NULL", "after")).await;
            let after = "camel_outbox WHERE key IS NULL";
            eventually("it worked again", async || Postgres::count(&url, after).await == 0).await;
            relay.stop().await.unwrap();
            _ = has_stopped.send(failures());
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(run());
        });
        eventually("it froze", async || destination.0.lock().len() > before).await;
        Self { thaw, stopped }
    }

    /// Lets it relay the message `after` and stop. Returns how many acknowledgements failed.
    async fn thaw(self) -> u64 {
        drop(self.thaw);
        self.stopped.await.unwrap()
    }
}

#[tokio::test]
async fn a_relay_that_was_frozen_past_its_lease_starts_nothing_that_it_had_taken() {
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    let rows = [("'a'", "a0"), ("'b'", "b0"), ("'c'", "c0"), ("'b'", "b1"), ("'b'", "b2")];
    Postgres::column(&shop.url, &rows.map(|(key, body)| insert(1, key, body)).concat()).await;
    let frozen = Frozen::relaying_to(&shop, &destination).await;
    let route = route! { from("outbox:paid").allow(poison_message).step(destination.clone()) };
    let other = relaying(&shop, route).await;
    until_empty(&shop).await;
    other.stop().await.unwrap();

    assert_eq!(frozen.thaw().await, 1);
    let mut seen = destination.0.lock().clone();
    seen.sort_by_key(|body| body.chars().next());
    assert_eq!(seen, ["a0", "a0", "after", "b0", "b1", "b2", "c0"]);
}

#[tokio::test]
async fn a_late_acknowledgement_does_not_let_a_key_pass_the_relay_that_now_holds_it() {
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    Postgres::column(&shop.url, &(insert(1, "'a'", "a0") + &insert(1, "'a'", "a1"))).await;
    let frozen = Frozen::relaying_to(&shop, &destination).await;
    let latch = Latch::closed();
    let route = route! {
        from("outbox:paid?prefetch=1").allow(poison_message).step(latch.clone()).step(destination.clone())
    };
    let _other = relaying(&shop, route).await;
    latch.reached_by(1).await;
    frozen.thaw().await;
    latch.open();
    until_empty(&shop).await;
    assert_eq!(*destination.0.lock(), ["a0", "after", "a0", "a1"]);
}

#[tokio::test]
async fn an_acknowledgement_spares_a_new_message_at_the_same_position() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    Postgres::column(&shop.url, &insert(1, "NULL", "old")).await;
    let route =
        route! { from("outbox:paid").allow(poison_message).step(latch.clone()).to("mock:out") };
    let relay = relaying(&shop, route).await;
    latch.reached_by(1).await;
    let anew = format!("TRUNCATE camel_outbox RESTART IDENTITY; {}", insert(1, "NULL", "new"));
    Postgres::column(&shop.url, &anew).await;
    latch.open();
    assert_eq!(support::arrived(&relay, "out", 2).await, ["old", "new"]);
}

#[tokio::test]
async fn the_shortest_lease_still_relays() {
    let shop = or_skip!(Shop::open().await);
    Postgres::column(&shop.url, &insert(3, "'a'", "")).await;
    let route = route! { from("outbox:paid?lease=1ms").allow(poison_message).to("mock:out") };
    let relay = relaying(&shop, route).await;
    until_empty(&shop).await;
    assert_eq!(relay.mock("out").received().len(), 3);
}
