//! Sends to an outbox that overlap in a `window`.

use support::{Logs, arrived};

use super::*;

const COUNT: usize = 200;

/// One message has a key of its own.
fn key_of(number: usize) -> usize {
    if number == 150 { 9 } else { number % 7 }
}

/// Sends the numbers in order, all at once, and returns those that have failed.
async fn send_all(running: &Running) -> Vec<usize> {
    let send = |number: usize| running.spawn(with_id(key_of(number), &number.to_string()));
    let calls: Vec<_> = (0..COUNT).map(send).collect();
    let mut failed = Vec::new();
    for (number, call) in calls.into_iter().enumerate() {
        failed.extend(call.await.unwrap().is_err().then_some(number));
    }
    failed
}

async fn writing(shop: &Shop) -> Running {
    shop.run(route! { from("direct:in").window(COUNT).to("outbox:paid?key=${header.id}") }).await
}

/// Asserts that the messages of each key are relayed once, in order.
async fn assert_relayed(shop: &Shop, expected: impl Iterator<Item = usize>) {
    let mut expected: Vec<usize> = expected.collect();
    let relay = relaying(shop, route! { from("outbox:paid").allow(poison_message).to("mock:out") });
    let bodies = arrived(&relay.await, "out", expected.len()).await;
    let mut relayed: Vec<usize> = bodies.iter().map(|body| body.parse().unwrap()).collect();
    relayed.sort_by_key(|number| key_of(*number));
    expected.sort_by_key(|number| key_of(*number));
    assert_eq!(relayed, expected);
}

#[tokio::test]
async fn the_sends_of_one_thread_share_statements_and_keep_their_order() {
    let shop = or_skip!(Shop::open().await);
    assert_eq!(send_all(&writing(&shop).await).await, [0; 0]);
    let transactions = shop.count("(SELECT DISTINCT xmin::text FROM camel_outbox) AS each").await;
    assert!(transactions < COUNT / 4, "{transactions}");
    assert_relayed(&shop, 0..COUNT).await;
}

#[tokio::test]
async fn a_row_that_is_refused_fails_only_its_own_message() {
    let (shop, _quiet) = (or_skip!(Shop::open().await), Logs::capture());
    let running = writing(&shop).await;
    let refuse = "ALTER TABLE camel_outbox ADD CHECK (key <> '9')";
    Postgres::column(&shop.url, refuse).await;
    assert_eq!(send_all(&running).await, [150]);
    assert_relayed(&shop, (0..COUNT).filter(|number| *number != 150)).await;
}

#[tokio::test]
async fn no_message_overtakes_one_whose_key_a_transaction_has_locked() {
    let (shop, gate) = (or_skip!(Shop::open().await), Latch::closed());
    let holder = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .to("outbox:paid?key=3").step(gate.clone()).fail("rolled back")
        }
    });
    let holder = holder.await;
    let holding = holder.spawn(Message::new("held"));
    gate.reached_by(1).await;
    let running = writing(&shop).await;
    let releasing = async {
        let waiters = "pg_locks JOIN pg_database ON database = pg_database.oid \
                       WHERE NOT granted AND datname = current_database()";
        eventually("a send waited", async || shop.count(waiters).await > 0).await;
        assert_eq!(shop.count("camel_outbox").await, 3);
        gate.open();
    };
    assert_eq!(tokio::join!(send_all(&running), releasing).0, [0; 0]);
    holding.await.unwrap().unwrap_err();
    assert_relayed(&shop, 0..COUNT).await;
}
