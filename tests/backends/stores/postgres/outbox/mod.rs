mod contract;
mod cost;
mod failing;
mod leases;
mod obstacles;
mod tables;
mod window;

use std::fmt::Write;
use std::sync::Arc;

use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, HealthCheck};
use parking_lot::Mutex;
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

/// The SQL that adds `count` messages with this body. `key` is text, and may use their number `n`.
fn insert(count: usize, key: &str, body: &str) -> String {
    let mut message = String::new();
    for byte in Message::new(body).encode().unwrap() {
        write!(message, "{byte:02x}").unwrap();
    }
    format!(
        r"INSERT INTO camel_outbox (name, key, message)
          SELECT 'paid', convert_to({key}, 'UTF8'), '\x{message}' FROM generate_series(1, {count}) AS n;"
    )
}

async fn source_check(context: &CamelContext) -> HealthCheck {
    context.health().await.checks.into_iter().find(|check| check.route_id.is_some()).unwrap()
}

/// Has an outage for the body `down`, asks for two minutes for `limited`, and takes any other.
#[derive(Clone, Default)]
struct Destination(Arc<Mutex<Vec<String>>>);

impl Destination {
    fn requests(&self, body: &str) -> usize {
        self.0.lock().iter().filter(|request| *request == body).count()
    }

    async fn has_had(&self, count: usize, body: &str) {
        eventually(&format!("{count} of `{body}` came"), async || self.requests(body) >= count)
            .await;
    }
}

impl Processor for Destination {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let body = text(&exchange.input);
        self.0.lock().push(body.clone());
        let outage = ErrorClass::Outage.of("the destination is down");
        match &*body {
            "down" => Err(outage.into()),
            "limited" => Err(outage.retry_after(std::time::Duration::from_mins(2)).into()),
            _ => Ok(()),
        }
    }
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

#[tokio::test]
async fn with_no_failure_a_backlog_of_unkeyed_messages_is_relayed_oldest_first() {
    let shop = or_skip!(Shop::open().await);
    Postgres::column(&shop.url, &insert(1200, "NULL", "")).await;
    let ids = Postgres::column(&shop.url, "SELECT id FROM camel_outbox ORDER BY position").await;
    let route = route! { from("outbox:paid").threads(50).allow(poison_message).to("mock:out") };
    let relay = relaying(&shop, route).await;
    until_empty(&shop).await;
    let id = |message: &Message| message.headers.parse::<String>("CamelOutboxId").unwrap();
    assert!(relay.mock("out").received().iter().map(id).eq(ids));
}

#[tokio::test]
async fn acknowledgements_that_wait_together_are_one_statement() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    let count_deletes = "
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO ledger VALUES (gen_random_uuid()); RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE ON camel_outbox EXECUTE FUNCTION note();";
    Postgres::column(&shop.url, &(insert(50, "NULL", "") + count_deletes)).await;
    let route =
        route! { from("outbox:paid").threads(50).allow(poison_message).step(latch.clone()) };
    let _relay = relaying(&shop, route).await;
    latch.reached_by(50).await;
    latch.open();
    until_empty(&shop).await;
    assert!(shop.count("ledger").await <= 5);
}

#[tokio::test]
async fn a_relay_that_cannot_delete_is_unready_and_repeats_nothing() {
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    let refuse = "
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not today'; END$$;
        CREATE TRIGGER refuse BEFORE DELETE ON camel_outbox FOR EACH ROW EXECUTE FUNCTION refuse();";
    Postgres::column(&shop.url, &(insert(20, "NULL", "healthy") + refuse)).await;
    let route = route! {
        from("outbox:paid?prefetch=5&lease=4s").allow(poison_message).step(destination.clone())
    };
    let relay = relaying(&shop, route).await;
    eventually("every acknowledgement failed", async || {
        relay.incidents().failed_acknowledgements == 5
    })
    .await;
    // Renewals succeed meanwhile, and must not hide the problem.
    for _ in 0..20 {
        let problem = source_check(&relay).await.problem.unwrap();
        assert!(problem.contains("cannot acknowledge") && problem.contains("not today"));
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert_eq!(destination.requests("healthy"), 5);
    Postgres::column(&shop.url, "DROP TRIGGER refuse ON camel_outbox").await;
    until_empty(&shop).await;
    eventually("it was ready", async || relay.health().await.is_ready()).await;
    assert_eq!(destination.requests("healthy"), 20);
}

#[tokio::test]
async fn a_message_keeps_its_bodys_type_and_only_the_listed_headers() {
    let shop = or_skip!(Shop::open().await);
    let running =
        shop.run(route! { from("direct:in").marshal(csv()).to("outbox:paid?headers=id") }).await;
    running.send(with_id(7, r#"{"a":1}"#).with_header("signature", "b")).await.unwrap();
    let relay =
        relaying(&shop, route! { from("outbox:paid").allow(poison_message).to("mock:out") }).await;
    until_empty(&shop).await;
    let Message { body, headers, .. } = relay.mock("out").received().remove(0);
    assert_eq!(body.media_type(), Some("text/csv; charset=utf-8"));
    assert_eq!(["id", "signature"].map(|name| headers.get(name).is_some()), [true, false]);
}
