use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Latch, Running, or_skip, text, with_id};

use super::{Shop, context};

async fn filled(shop: &Shop, keys: impl IntoIterator<Item = usize>) -> Running {
    let running = shop.run(route! { from("direct:in").to("outbox:paid?key=${header.id}") }).await;
    for (number, key) in keys.into_iter().enumerate() {
        running.send(with_id(key, &number.to_string())).await.unwrap();
    }
    running
}

async fn relaying(shop: &Shop, route: Route) -> CamelContext {
    let context = context(&shop.store);
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    context
}

async fn until_empty(shop: &Shop) {
    eventually("the outbox was empty", async || shop.count("camel_outbox").await == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn several_relays_keep_each_key_in_order_through_failures() {
    let shop = or_skip!(Shop::open().await);
    let mut random = fastrand::Rng::with_seed(1);
    let writer = filled(&shop, (0..600).map(|_| random.usize(..20))).await;
    let mut relays = Vec::new();
    for _ in 0..3 {
        relays.push(relaying(&shop, route! {
            from("outbox:paid?prefetch=6&poll=10ms&redelivery_delay=20ms").threads(4).allow(poison_message)
                .to("mock:tried")
                .validate("${header.CamelOutboxFailures} > 0 || ${body} !endsWith '7'")
                .step(Record(writer.producer(endpoint!("mock:all")).unwrap()))
        }).await);
    }
    until_empty(&shop).await;
    let key = |message: &Message| message.headers.parse::<usize>("id").unwrap();
    let mut all: Vec<(usize, usize)> = writer
        .mock("all")
        .received()
        .iter()
        .map(|message| (key(message), text(message).parse().unwrap()))
        .collect();
    all.sort_by_key(|(key, _)| *key);
    assert!(all.len() == 600 && all.is_sorted(), "{all:?}");

    let tried: Vec<Vec<Message>> =
        relays.iter().map(|relay| relay.mock("tried").received()).collect();
    let ids: std::collections::HashSet<String> = tried
        .iter()
        .flatten()
        .map(|message| message.headers.parse("CamelOutboxId").unwrap())
        .collect();
    assert_eq!((tried.concat().len(), ids.len()), (660, 600));
    assert!(tried.iter().all(|share| !share.is_empty()));
}

struct Record(Producer);

impl Processor for Record {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        Ok(self.0.send(exchange.input.clone()).await.map(drop)?)
    }
}

#[tokio::test]
async fn a_long_queue_behind_a_stuck_key_does_not_hold_up_the_others() {
    let shop = or_skip!(Shop::open().await);
    let writer = filled(&shop, [1]).await;
    Postgres::column(&shop.url, "INSERT INTO camel_outbox (name, key, message) SELECT name, key, message FROM camel_outbox, generate_series(1, 5000)").await;
    writer.send(with_id(2, "free")).await.unwrap();
    let relay = relaying(&shop, route! { from("outbox:paid").allow(poison_message).validate("${header.id} == 2").to("mock:out") }).await;
    eventually("the other key got through", async || {
        support::bodies(&relay.mock("out")) == ["free"]
    })
    .await;
}

#[tokio::test]
async fn a_slow_relay_keeps_its_message_and_one_that_stops_hands_back_the_rest() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    filled(&shop, 0..5).await;
    let route = || route! { from("outbox:paid?lease=1s").allow(poison_message).step(latch.clone()).to("mock:out") };
    let first = relaying(&shop, route()).await;
    latch.reached_by(1).await;
    let second = relaying(&shop, route()).await;
    tokio::time::sleep(std::time::Duration::from_millis(2500)).await;
    assert_eq!(latch.arrivals(), 1);
    let (stopped, ()) = tokio::join!(first.stop(), async { latch.open() });
    stopped.unwrap();
    until_empty(&shop).await;
    assert_eq!(first.mock("out").received().len() + second.mock("out").received().len(), 5);
}

#[tokio::test]
async fn a_row_that_cannot_be_read_is_a_dead_letter_with_its_bytes() {
    let shop = or_skip!(Shop::open().await);
    filled(&shop, [1, 1]).await;
    Postgres::column(&shop.url, "UPDATE camel_outbox SET message = 'junk' WHERE position = 1")
        .await;
    let relay =
        relaying(&shop, route! { from("outbox:paid").dead_letter("mock:dead").to("mock:out") })
            .await;
    until_empty(&shop).await;
    assert_eq!(["dead", "out"].map(|mock| support::bodies(&relay.mock(mock))), [["junk"], ["1"]]);
}

#[tokio::test]
async fn a_trace_goes_from_request_to_request() {
    let shop = or_skip!(Shop::open().await);
    let outbox = || endpoint!("outbox:traced");
    support::assert_a_trace_crosses(context(&shop.store), outbox(), outbox()).await;
}
