//! Tables that this build did not make.

use std::process::Command;

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{or_skip, with_id};

use super::super::running;
use super::insert;
use crate::fixture;

/// What `pg_dump --schema-only` writes, without the commands that only `psql` knows.
fn schema_of(url: &str) -> String {
    let dumped = Command::new("pg_dump").args(["--schema-only", url]).output().unwrap();
    assert!(dumped.status.success(), "{dumped:?}");
    let text = String::from_utf8(dumped.stdout).unwrap();
    text.split_inclusive('\n').filter(|line| !line.starts_with('\\')).collect()
}

/// The URL for a new role, which has only these `rights`.
async fn with_only(url: &str, rights: &str) -> String {
    let role = format!("role_{}", url.rsplit('/').next().unwrap());
    let grants = rights.replace(';', &format!(" TO {role};"));
    Postgres::column(url, &format!("CREATE ROLE {role}; {grants}")).await;
    format!("{url}?options=-c%20role%3D{role}")
}

#[tokio::test]
async fn an_outbox_of_format_1_is_relayed_unchanged_with_no_right_to_change_it() {
    let url = or_skip!(Postgres::database().await);
    Postgres::column(&url, &std::fs::read_to_string(fixture("postgres-1.sql")).unwrap()).await;
    let rows = [("'b'", "b0"), ("'b'", "b1"), ("NULL", "failed"), ("'c'", "c0"), ("'c'", "c1")];
    // A relay has died with `b0`, has handed back `failed`, and another is working on `c0`.
    let states = "
        UPDATE camel_outbox SET owner = 'dead', available_at = now() + interval '1 s' WHERE position = 2;
        UPDATE camel_outbox SET failures = 3, available_at = now() + interval '1 s' WHERE position = 4;
        UPDATE camel_outbox SET owner = 'alive', available_at = now() + interval '1 hour' WHERE position = 5";
    Postgres::column(&url, &(rows.map(|(key, body)| insert(1, key, body)).concat() + states)).await;
    let rights =
        "GRANT SELECT ON camel_format; GRANT SELECT, INSERT, UPDATE, DELETE ON camel_outbox;";
    let limited = with_only(&url, rights).await;
    let schema = schema_of(&url);

    let routes = [
        route! { from("direct:in").to("outbox:paid?key=${header.id}") },
        route! {
            from("outbox:paid").allow(poison_message).filter("${header.Shop} == null") {
                .set_body("${body}/${header.CamelOutboxFailures}").to("mock:out")
            }
        },
    ];
    let running = running(&PostgresStore::connect(&limited).await.unwrap(), routes).await;
    running.send(with_id("b", "b2")).await.unwrap();
    eventually("only `c` was left", async || Postgres::count(&url, "camel_outbox").await == 2)
        .await;
    Postgres::column(&url, "DELETE FROM camel_outbox WHERE position = 5").await;
    let mut relayed = support::arrived(&running, "out", 5).await;
    relayed.sort_by_key(|body| body.chars().next());
    assert_eq!(relayed, ["b0/0", "b1/0", "b2/0", "c1/0", "failed/3"]);
    assert_eq!(schema_of(&url), schema);
}

#[tokio::test]
async fn tables_restored_without_their_rows_start_or_name_the_missing_row() {
    let original = or_skip!(Postgres::database().await);
    PostgresStore::connect(&original).await.unwrap();
    let url = or_skip!(Postgres::database().await);
    Postgres::column(&url, &schema_of(&original)).await;

    let limited = with_only(&url, "GRANT SELECT ON camel_format;").await;
    let by_hand = PostgresStore::builder(&url).create_schema(false);
    for refused in [by_hand.connect().await, PostgresStore::connect(&limited).await] {
        let error = refused.unwrap_err().to_string();
        assert!(error.contains("run `INSERT INTO camel_format VALUES (1)"), "{error}");
    }

    let routes = [
        route! { from("direct:in").to("outbox:paid") },
        route! { from("outbox:paid").allow(poison_message).to("mock:out") },
    ];
    let running = running(&PostgresStore::connect(&url).await.unwrap(), routes).await;
    running.send(Message::new("order")).await.unwrap();
    assert_eq!(support::arrived(&running, "out", 1).await, ["order"]);
    assert_eq!(Postgres::column(&url, "SELECT version FROM camel_format").await, ["1"]);
}
