//! Two processes take payments in transactional mode, and relay their outbox.

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{crash_test_size, ids_with_duplicates, is_full_size, or_skip, worker};

#[tokio::test]
async fn each_payment_has_one_row_in_the_ledger_and_is_relayed() {
    pay_through_crashes("tokio-postgres", crash_test_size()).await;
}

#[tokio::test]
async fn the_same_through_sqlx() {
    // Each payment takes more round trips, so the small size has fewer.
    let (count, kills) = crash_test_size();
    pay_through_crashes("sqlx", (if is_full_size() { count } else { count / 2 }, kills)).await;
}

async fn pay_through_crashes(client: &str, (count, kills): (usize, usize)) {
    let mut server = or_skip!(Postgres::start());
    let (url, (ids, distinct)) = (server.url(), ids_with_duplicates(count));
    // No constraint, so that a repeat would show.
    Postgres::column(
        &url,
        "CREATE TABLE ledger (payment bigint); CREATE TABLE relayed (payment bigint, id text)",
    )
    .await;
    let context = CamelContext::new();
    context
        .register_connection(
            "postgres",
            PostgresStore::connect(&format!("{url}?options=-c%20synchronous_commit%3Doff"))
                .await
                .unwrap(),
        )
        .unwrap();
    let queue = context.producer(endpoint!("outbox:in")).unwrap();
    context.start().await.unwrap();
    for id in ids {
        queue.send(Message::new(id)).await.unwrap();
    }
    Postgres::column(&url, "CHECKPOINT").await;

    let (mut workers, mut random) = (
        [worker!("pay", url, client), worker!("pay", url, client)],
        fastrand::Rng::with_seed(2026),
    );
    let stretch = distinct * 7 / 10 / (kills + 1);
    for index in 0..=kills {
        let moment = index * stretch + random.usize(1..stretch);
        eventually("it got further", async || Postgres::count(&url, "ledger").await >= moment)
            .await;
        assert!(
            Postgres::count(&url, "ledger").await < distinct,
            "the work ended before fault {index}"
        );
        if index == kills / 2 {
            server.kill();
            server.revive();
        } else {
            let victim = &mut workers[random.usize(..2)];
            victim.kill();
            *victim = worker!("pay", url, client);
            assert_eq!(victim.next_line(), "started");
        }
    }
    let work_left = async || {
        Postgres::column(
            &url,
            "SELECT coalesce(sum(CASE name WHEN 'in' THEN 2 ELSE 1 END), 0) FROM camel_outbox",
        )
        .await[0]
            .parse::<usize>()
            .unwrap()
    };
    while let left @ 1.. = work_left().await {
        eventually("it got further", async || work_left().await < left).await;
    }

    let mut found = Vec::new();
    for rows in [
        "ledger",
        "(SELECT DISTINCT payment FROM ledger) AS rows",
        "(SELECT DISTINCT payment FROM relayed) AS rows",
        "(SELECT DISTINCT payment, id FROM relayed) AS rows",
    ] {
        found.push(Postgres::count(&url, rows).await);
    }
    let repeats = Postgres::count(&url, "relayed").await.saturating_sub(distinct);
    println!(
        "{client}: {count} payments, {distinct} distinct, {kills} kills: {} ledger rows, {} relayed, {repeats} again with the same id",
        found[0], found[2]
    );
    assert_eq!(found, [distinct; 4]);
}
