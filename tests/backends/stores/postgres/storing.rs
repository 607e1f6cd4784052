use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Leases, contract};
use support::servers::{Certificates, Pooler, Postgres, eventually};
use support::{or_skip, with_id};

use super::{Shop, book, impatient, running};
use crate::{RETENTION, assert_has_sample_keys, assert_has_sample_payloads, fixture, sample};

async fn assert_both_keep_their_contracts(store: &PostgresStore) {
    let neighbour = store.idempotent_repository("shop2").unwrap();
    neighbour.add("a").await.unwrap();
    contract::idempotent_repository(store.idempotent_repository("shop").unwrap()).await;
    contract::idempotent_revoking(store.idempotent_repository("shop").unwrap()).await;
    contract::claim_check_repository(store.claim_check_repository("shop").unwrap()).await;
    assert!(neighbour.contains("a").await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn both_keep_their_contracts_at_every_isolation_level() {
    for level in ["read committed", "repeatable read", "serializable"] {
        assert_both_keep_their_contracts(&or_skip!(Shop::at_level(level).await).store).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn everything_works_behind_a_transaction_mode_pooler() {
    let shop = or_skip!(Shop::open().await);
    let pooler = or_skip!(Pooler::before(&shop.url));
    let store = PostgresStore::connect(&pooler.url).await.unwrap();
    assert_both_keep_their_contracts(&store).await;
    let pay = route! { from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(book).to("outbox:paid") };
    let running = running(
        &store,
        [pay, route! { from("outbox:paid").allow(poison_message).to("mock:paid") }],
    )
    .await;
    for sent in (0..60).map(|id| running.spawn(Message::new(id % 20))).collect::<Vec<_>>() {
        sent.await.unwrap().unwrap();
    }
    eventually("all were relayed", async || shop.count("camel_outbox").await == 0).await;
    assert_eq!((shop.ledger().await.len(), running.bodies("paid").len()), (20, 20));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_has_expired_is_forgotten_and_then_deleted() {
    let shop = or_skip!(Shop::open().await);
    let brief = shop.store.retention(RETENTION);
    let (keys, payloads) =
        (brief.idempotent_repository("a").unwrap(), brief.claim_check_repository("a").unwrap());
    let many: Vec<String> = (0..2500).map(|key| key.to_string()).collect();
    keys.confirm_all(&many.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap();
    tokio::join!(
        contract::idempotent_retention(keys.clone(), RETENTION),
        contract::claim_check_retention(payloads.clone(), RETENTION)
    );
    for (table, leases) in [("camel_keys", 1), ("camel_payloads", 0), ("camel_stacks", 0)] {
        eventually("it was swept", async || shop.count(table).await == leases).await;
    }
}

#[tokio::test]
async fn tables_of_format_1_open() {
    let url = or_skip!(Postgres::database().await);
    Postgres::column(&url, &std::fs::read_to_string(fixture("postgres-1.sql")).unwrap()).await;
    let store = PostgresStore::connect(&url).await.unwrap();
    assert_has_sample_keys(&*store.idempotent_repository("shop").unwrap()).await;
    assert_has_sample_payloads(&*store.claim_check_repository("shop").unwrap()).await;
    let relay = route! { from("outbox:paid").allow(poison_message).remove_headers("CamelOutbox*").to("mock:paid") };
    let running = running(&store, [route! { from("direct:in") }, relay]).await;
    eventually("it was relayed", async || running.mock("paid").received() == [sample()]).await;
}

#[tokio::test]
async fn what_a_later_version_stored_is_an_error_and_stays() {
    let shop = or_skip!(Shop::open().await);
    let payloads = shop.store.retention(Duration::MAX).claim_check_repository("shop").unwrap();
    payloads.set("a", with_id(1, "")).await.unwrap();
    payloads.push("a", with_id(1, "")).await.unwrap();
    Postgres::column(&shop.url, r"UPDATE camel_payloads SET message = '\x02'; UPDATE camel_stacks SET message = '\x02'; UPDATE camel_format SET version = 2").await;
    for error in [
        payloads.get_and_remove("a").await.unwrap_err(),
        payloads.pop("a").await.unwrap_err(),
        PostgresStore::connect(&shop.url).await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("format version 2"), "{error}");
    }
    assert_eq!(shop.count("camel_payloads, camel_stacks").await, 1);
}

#[tokio::test]
async fn a_statement_that_was_given_up_on_does_not_stay_on_the_server() {
    let shop = or_skip!(Shop::open().await);
    let pooler = or_skip!(Pooler::before(&shop.url));
    for url in [&shop.url, &pooler.url] {
        assert_cancels_what_it_gives_up_on(&impatient(url).await, &shop.url).await;
    }
}

#[tokio::test]
async fn a_statement_is_cancelled_over_tls_too() {
    let certificates = or_skip!(Certificates::make());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let url = server.url();
    // With time to spare for making the tables.
    PostgresStore::connect(&url).await.unwrap();
    let settings = PostgresStore::builder(&url).tls(certificates.tls());
    let store = settings.timeout(Duration::from_secs(2)).connect().await.unwrap();
    assert_cancels_what_it_gives_up_on(&store, &url).await;
}

async fn assert_cancels_what_it_gives_up_on(store: &PostgresStore, url: &str) {
    let migration = Postgres::client(url).await;
    migration.batch_execute("BEGIN; LOCK camel_stacks").await.unwrap();
    store.claim_check_repository("shop").unwrap().push("a", Message::default()).await.unwrap_err();
    let waiting =
        "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("it was cancelled", async || Postgres::count(url, waiting).await == 0).await;
    migration.batch_execute("COMMIT").await.unwrap();
    assert_eq!(Postgres::count(url, "camel_stacks").await, 0);
}
