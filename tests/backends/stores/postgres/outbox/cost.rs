//! An outbox with many rows behind one blocked key.

use std::time::Instant;

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Logs, or_skip};

use super::super::context;
use super::{Destination, Shop, insert, relaying, source_check};

const BLOCKED: usize = 100_000;

/// How many rows and index entries of the outbox have been read. A session reports them as it ends.
async fn rows_read(url: &str) -> u64 {
    const OTHERS: &str =
        "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    const READ: &str = "
        SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'camel_outbox')
        FROM pg_stat_user_tables WHERE relname = 'camel_outbox'";
    eventually("every session ended", async || Postgres::count(url, OTHERS).await == 0).await;
    Postgres::column(url, READ).await[0].parse().unwrap()
}

/// `before` and `after` run around the insertion of the blocked rows, to set the statistics.
async fn assert_blocked_rows_are_read_once(before: &str, after: &str) {
    const WAVES: usize = 10;
    let _quiet = Logs::capture();
    let (url, destination) = (or_skip!(Postgres::database().await), Destination::default());
    let manual = "ALTER TABLE camel_outbox SET (autovacuum_enabled = false)";
    let setup = [PostgresStore::SCHEMA, manual].into_iter().chain(before.split_inclusive(';'));
    for sql in setup.chain([&*insert(BLOCKED, "'blocked'", "limited"), after]) {
        Postgres::column(&url, sql).await;
    }

    let began = Instant::now();
    let relay = context(&PostgresStore::connect(&url).await.unwrap());
    let route =
        route! { from("outbox:paid").threads(50).allow(poison_message).step(destination.clone()) };
    relay.add_route(route).unwrap();
    relay.start().await.unwrap();
    let wave = insert(50, "NULL", "healthy") + &insert(50, "'key ' || n % 25", "healthy");
    for number in 1..=WAVES {
        Postgres::column(&url, &wave).await;
        destination.has_had(100 * number, "healthy").await;
    }
    relay.stop().await.unwrap();
    let seconds = began.elapsed().as_secs() + 1;
    drop(relay);

    // Each poll reads two windows, each count ten, and each message is looked up a few times.
    let allowed = BLOCKED as u64 + 25_000 * seconds + 50 * 100 * WAVES as u64;
    let read = rows_read(&url).await;
    assert!((1000..allowed).contains(&read), "{read} rows were read in {seconds} s");
    assert_eq!(destination.requests("limited"), 1);
}

#[tokio::test]
async fn blocked_rows_are_read_once_with_no_statistics() {
    assert_blocked_rows_are_read_once("", "").await;
}

#[tokio::test]
async fn blocked_rows_are_read_once_after_analyze() {
    assert_blocked_rows_are_read_once("", "ANALYZE camel_outbox").await;
}

#[tokio::test]
async fn blocked_rows_are_read_once_when_the_statistics_know_only_another_outbox() {
    let other = insert(1000, "n::text", "").replace("'paid'", "'other'");
    assert_blocked_rows_are_read_once(&(other + "ANALYZE camel_outbox;"), "").await;
}

#[tokio::test]
async fn blocked_rows_are_read_once_when_the_statistics_say_that_the_table_is_empty() {
    let emptied = "DELETE FROM camel_outbox; VACUUM (ANALYZE, TRUNCATE false) camel_outbox;";
    assert_blocked_rows_are_read_once(&(insert(1000, "NULL", "") + emptied), "").await;
}

#[tokio::test]
async fn a_message_that_commits_long_after_later_ones_is_relayed() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    let mut transactions = Vec::new();
    // These end up beyond the short sweep, within it, and in the newest window.
    for behind in [30_000, 3000, 10] {
        let client = Postgres::client(&shop.url).await;
        let rows = insert(1, "NULL", "late") + &insert(1, &format!("'{behind}'"), "late");
        client.batch_execute(&format!("BEGIN; {rows}")).await.unwrap();
        transactions.push(client);
        Postgres::column(&shop.url, &insert(behind, "'blocked'", "limited")).await;
    }
    Postgres::column(&shop.url, &insert(1, "NULL", "last")).await;
    let route = route! { from("outbox:paid").allow(poison_message).step(destination.clone()) };
    let _relay = relaying(&shop, route).await;
    destination.has_had(1, "last").await;
    for client in transactions {
        client.batch_execute("COMMIT").await.unwrap();
    }
    destination.has_had(6, "late").await;
}

#[tokio::test]
async fn a_key_goes_on_once_its_stuck_message_is_deleted_by_hand() {
    let _quiet = Logs::capture();
    let (shop, destination) = (or_skip!(Shop::open().await), Destination::default());
    let rows = insert(1, "'a'", "limited") + &insert(3, "'a'", "healthy");
    Postgres::column(&shop.url, &(rows + &insert(3000, "'b'", "limited"))).await;
    let route = route! { from("outbox:paid").allow(poison_message).step(destination.clone()) };
    let _relay = relaying(&shop, route).await;
    destination.has_had(2, "limited").await;
    Postgres::column(&shop.url, "DELETE FROM camel_outbox WHERE position = 1").await;
    destination.has_had(3, "healthy").await;
}

#[tokio::test]
async fn the_depth_of_a_long_outbox_is_the_estimate_of_the_server() {
    let _quiet = Logs::capture();
    let shop = or_skip!(Shop::open().await);
    Postgres::column(&shop.url, &(insert(20_000, "'a'", "limited") + "ANALYZE camel_outbox")).await;
    let route = route! { from("outbox:paid").allow(poison_message).step(Destination::default()) };
    let relay = relaying(&shop, route).await;
    eventually("the depth showed", async || {
        source_check(&relay).await.backlog.unwrap().depth == Some(20_000)
    })
    .await;
}
