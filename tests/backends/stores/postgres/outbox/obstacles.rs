//! Rows that the server will not let a relay take or delete.

use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::Client;
use support::servers::{Postgres, eventually};
use support::{Latch, Logs, or_skip};

use super::super::impatient;
use super::{Destination, Shop, insert, relaying, source_check, until_empty};

const REFER_TO_FIRST: &str = "
    CREATE TABLE audit (name text, position bigint, FOREIGN KEY (name, position) REFERENCES camel_outbox);
    INSERT INTO audit VALUES ('paid', 1);";

/// The lock lasts until the client is dropped.
async fn lock_first(shop: &Shop) -> Client {
    let client = Postgres::client(&shop.url).await;
    let lock = "BEGIN; SELECT FROM camel_outbox WHERE position = 1 FOR UPDATE";
    client.batch_execute(lock).await.unwrap();
    client
}

async fn until_unready(relay: &CamelContext, cause: &str) {
    eventually(&format!("its problem was `{cause}`"), async || {
        source_check(relay).await.problem.is_some_and(|problem| problem.contains(cause))
    })
    .await;
}

async fn until_ready(relay: &CamelContext) {
    eventually("it was ready", async || relay.health().await.is_ready()).await;
}

async fn assert_stays_unready(relay: &CamelContext) {
    for _ in 0..25 {
        assert!(!relay.health().await.is_ready());
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn assert_unready_until(lease: Duration, remedy: &str) {
    // Like a commit that waits for a synchronous standby, the take goes through once it is cancelled.
    const STALL: &str = "
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN PERFORM pg_sleep(600); RETURN NEW; EXCEPTION WHEN query_canceled THEN RETURN NEW; END';
        CREATE TRIGGER stall BEFORE UPDATE ON camel_outbox FOR EACH ROW EXECUTE FUNCTION stall();";
    let mut shop = or_skip!(Shop::open().await);
    shop.store = impatient(&shop.url).await;
    // The second row waits, so that the outbox is not empty once the first has been relayed.
    let rows = insert(2, "NULL", "")
        + "UPDATE camel_outbox SET available_at = now() + interval '1 day' WHERE position = 2;";
    Postgres::column(&shop.url, &(rows + STALL)).await;
    let source = endpoint::Outbox::new("paid").lease(lease);
    let relay = relaying(&shop, route! { from(source).allow(poison_message).to("mock:out") }).await;
    let leased = "camel_outbox WHERE owner IS NOT NULL";
    eventually("a take went through", async || shop.count(leased).await == 1).await;
    until_unready(&relay, "cannot receive").await;
    assert_stays_unready(&relay).await;
    Postgres::column(&shop.url, &format!("DROP TRIGGER stall ON camel_outbox; {remedy}")).await;
    until_ready(&relay).await;
}

#[tokio::test]
async fn a_relay_whose_takes_time_out_is_unready_until_one_works_or_none_is_needed() {
    let _quiet = Logs::capture();
    let (long, short) = (Duration::from_hours(1), Duration::from_secs(3));
    tokio::join!(
        assert_unready_until(
            long,
            "UPDATE camel_outbox SET available_at = now() WHERE position = 1"
        ),
        assert_unready_until(long, "DELETE FROM camel_outbox"),
        assert_unready_until(short, "DELETE FROM camel_outbox WHERE position = 1"),
    );
}

#[tokio::test]
async fn a_locked_row_holds_up_neither_the_renewal_nor_the_deletion_of_others() {
    let _quiet = Logs::capture();
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    Postgres::column(&shop.url, &insert(50, "NULL", "")).await;
    let route = route! {
        from("outbox:paid?prefetch=10&lease=4s").threads(10).allow(poison_message).step(latch.clone())
    };
    let relay = relaying(&shop, route).await;
    latch.reached_by(10).await;
    let lock = lock_first(&shop).await;
    let renewed = "camel_outbox WHERE available_at > (SELECT available_at FROM camel_outbox WHERE position = 1)";
    eventually("the others were renewed", async || shop.count(renewed).await == 9).await;
    latch.open();
    eventually("only it was left", async || shop.count("camel_outbox").await == 1).await;
    until_unready(&relay, "locked").await;
    drop(lock);
    until_empty(&shop).await;
    until_ready(&relay).await;
    assert_eq!(latch.arrivals(), 50);
}

#[tokio::test]
async fn a_row_whose_deletion_is_refused_holds_up_no_other() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    let rows = insert(5, "NULL", "healthy") + &insert(1, "NULL", "limited");
    Postgres::column(&shop.url, &(rows + &insert(45, "NULL", "healthy") + REFER_TO_FIRST)).await;
    let route = route! {
        from("outbox:paid?prefetch=10").threads(10).allow(poison_message).step(destination.clone())
    };
    let relay = relaying(&shop, route).await;
    eventually("the others were settled", async || {
        shop.count("camel_outbox").await == 2
            && shop.count("camel_outbox WHERE owner = 'outages 1'").await == 1
    })
    .await;
    until_unready(&relay, "foreign key").await;
    Postgres::column(&shop.url, &insert(1, "NULL", "healthy")).await;
    assert_stays_unready(&relay).await;
    Postgres::column(&shop.url, "DELETE FROM audit").await;
    eventually("it was deleted", async || shop.count("camel_outbox").await == 1).await;
    until_ready(&relay).await;
    assert_eq!(destination.requests("healthy"), 51);
}

#[tokio::test]
async fn a_locked_head_of_a_long_outbox_is_tried_once_a_poll() {
    const COUNT_TAKES: &str = "
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO ledger VALUES (gen_random_uuid()); RETURN NULL; END';
        CREATE TRIGGER note AFTER UPDATE ON camel_outbox EXECUTE FUNCTION note();";
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    Postgres::column(&shop.url, &(insert(1100, "'a'", "limited") + COUNT_TAKES)).await;
    let lock = lock_first(&shop).await;
    let began = Instant::now();
    let route =
        route! { from("outbox:paid?poll=500ms").allow(poison_message).step(destination.clone()) };
    let _relay = relaying(&shop, route).await;
    eventually("it kept trying", async || shop.count("ledger").await >= 10).await;
    let takes = shop.count("ledger").await as u128;
    assert!(takes <= 6 + began.elapsed().as_millis() / 250, "{takes} in {:?}", began.elapsed());
    drop(lock);
    destination.has_had(1, "limited").await;
}

#[tokio::test]
async fn an_acknowledgement_from_before_a_suspension_spares_the_row_once_it_is_taken_again() {
    let _quiet = Logs::capture();
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    Postgres::column(&shop.url, &(insert(1, "'a'", "") + REFER_TO_FIRST)).await;
    let route = route! { from("outbox:paid?lease=1h").allow(poison_message).step(latch.clone()) };
    let relay = relaying(&shop, route).await;
    latch.admit(1);
    until_unready(&relay, "foreign key").await;
    let id = &relay.route_ids()[0];
    relay.suspend_route(id).await.unwrap();
    Postgres::column(&shop.url, "UPDATE camel_outbox SET available_at = now()").await;
    relay.resume_route(id).await.unwrap();
    latch.reached_by(2).await;

    Postgres::column(&shop.url, "DELETE FROM audit").await;
    // Nothing shows when the old acknowledgement has been tried again, which is once a second.
    for _ in 0..25 {
        assert_eq!(shop.count("camel_outbox").await, 1);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    latch.open();
    until_empty(&shop).await;
    until_ready(&relay).await;
}
