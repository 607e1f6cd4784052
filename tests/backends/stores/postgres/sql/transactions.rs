use camel_runtime::prelude::*;
use support::servers::eventually;
use support::{Latch, or_skip, with_id};

use super::super::{Shop, book, context, impatient, running};
use super::{assert_says, refusal};

#[tokio::test]
async fn all_that_a_block_writes_is_committed_together_or_not_at_all() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    let running = shop.run(route! {
        from("direct:in").transaction("postgres") {
            .sql("INSERT INTO ledger VALUES ('sql ' || ${body})")
            .process(book)
            .idempotent_consumer(header("id"), repository = "postgres", transactional = true) { .to("outbox:paid") }
            .filter("${body} == 'fails'") { .fail("no") }
            .filter("${body} == 'panics'") { .process(|_| panic!("no")) }
            .filter("${body} == 'hangs'") { .step(latch.clone()) }
        }
    }).await;
    for body in ["fails", "panics"] {
        running.send(with_id(1, body)).await.unwrap_err();
    }
    let hanging = running.spawn(with_id(1, "hangs"));
    latch.reached_by(1).await;
    assert_eq!(shop.count("ledger").await + shop.count("camel_keys").await, 0);
    hanging.abort();
    for body in ["a", "b"] {
        running.send(with_id(1, body)).await.unwrap();
    }
    assert_eq!(shop.ledger().await, ["a", "b", "sql a", "sql b"]);
    assert_eq!(shop.count("camel_outbox").await, 1);
}

#[tokio::test]
async fn a_failure_that_is_handled_inside_goes_back_to_a_savepoint() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .sql("INSERT INTO ledger VALUES (${body})")
            .do_try() {
                .transaction("postgres") {
                    .sql("INSERT INTO ledger VALUES ('undone')")
                    .sql("INSERT INTO ledger VALUES (${body})")
                }
            } .do_catch(CamelError) { .sql("INSERT INTO ledger VALUES ('caught')") }
            .transaction("postgres") { .sql("SELECT entry FROM ledger ORDER BY 1", into = Vec<String>) }
        }
    }).await;
    assert_eq!(running.reply(with_id(1, "a")).await, r#"["a","caught"]"#);
    running.send(with_id(1, "duplicate")).await.unwrap();
    assert_eq!(shop.ledger().await, ["a", "caught"]);
}

#[tokio::test]
async fn a_conflict_runs_the_whole_block_again_and_a_handler_writes_outside_it() {
    let shop = or_skip!(Shop::with("CREATE SEQUENCE tries").await);
    let running = shop.run(route! {
        from("direct:in")
            .redelivery(max = 1, delay = "1ms")
            .on_exception(CamelError, handled = true) { .sql("INSERT INTO ledger VALUES ('failed ' || ${body})") }
            .transaction("postgres") {
                .sql("INSERT INTO ledger VALUES (${body} || nextval('tries'))")
                .sql("DO $$ BEGIN IF currval('tries') = 1 THEN RAISE serialization_failure; END IF; END $$")
                .validate("${body} == 'a'")
            }
    }).await;
    for body in ["a", "b"] {
        running.send(Message::new(body)).await.unwrap();
    }
    assert_eq!(shop.ledger().await, ["a2", "failed b"]);
}

#[tokio::test]
async fn a_handler_runs_once_after_the_retries_and_the_rollback() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in")
            .redelivery(max = 2, delay = "1ms")
            .on_exception(CamelError, when = "${body} == 'skipped'", continued = true) {}
            .on_exception(CamelError, handled = true) { .sql("INSERT INTO ledger VALUES (${body})").to("mock:handled") }
            .transaction("postgres") {
                .sql("INSERT INTO ledger VALUES (${body})")
                .filter("${body} != 'whole'") { .to("mock:failing") }
                .filter("${body} == 'whole'") { .set_body("part").split(lines()) { .to("mock:failing") } }
            }
    }).await;
    running.mock("failing").reply_with(|_| Err("no".into()));
    for body in ["failed", "skipped", "whole"] {
        running.send(Message::new(body)).await.unwrap();
    }
    // A part's handler ends only that part, so the rest of its transaction commits.
    assert_eq!(shop.ledger().await, ["failed", "part", "skipped", "whole"]);
    assert_eq!(running.bodies("handled"), ["failed", "part"]);
    assert_eq!(running.bodies("failing").len(), 9);
}

#[tokio::test]
async fn a_handler_that_waits_for_a_lock_of_its_own_transaction_fails() {
    let shop = or_skip!(Shop::open().await);
    let route = route! {
        from("direct:in")
            .on_exception(CamelError, handled = true) {
                .filter("${body} == 'plain'") { .sql("INSERT INTO ledger VALUES (${body})") }
                .filter("${body} == 'split'") { .split(lines()) { .sql("INSERT INTO ledger VALUES (${body})") } }
                .filter("${body} == 'client'") { .transaction("postgres") { .process(book) } }
            }
            .idempotent_consumer(body(), repository = "postgres", transactional = true) {
                .sql("INSERT INTO ledger VALUES (${body})")
                .fail("no")
            }
    };
    let running = running(&impatient(&shop.url).await, [route]).await;
    for sent in ["plain", "split", "client"].map(|body| running.spawn(Message::new(body))) {
        assert!(matches!(sent.await.unwrap(), Err(CamelError::Failed(_))));
    }
}

#[tokio::test]
async fn a_dead_letter_that_waits_for_a_lock_of_its_parents_transaction_fails() {
    let shop = or_skip!(Shop::open().await);
    let routes = [
        route! {
            from("direct:in").transaction("postgres") {
                .sql("INSERT INTO ledger VALUES (${body})")
                .split(lines()) { .to("direct:part") }
            }
        },
        route! { from("direct:part").dead_letter("direct:dead").fail("no") },
        route! { from("direct:dead").sql("INSERT INTO ledger VALUES (${body})") },
    ];
    let running = running(&impatient(&shop.url).await, routes).await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert_says(&error.with_causes(), "whose transaction is still open");
}

#[tokio::test]
async fn a_local_setting_holds_in_its_transaction_and_is_an_error_outside_one() {
    let shop = or_skip!(Shop::open().await);
    let inside = shop.run(route! {
        from("direct:in").transaction("postgres") {
            .sql("SELECT set_config('app.tenant', ${body}, true)")
            .sql("SET LOCAL lock_timeout = 5")
            .sql("SELECT current_setting('app.tenant') || current_setting('lock_timeout')", into = String)
        }
    }).await;
    assert_eq!(inside.reply(Message::new("a")).await, "a5ms");
    let outside = shop.run(route! { from("direct:in").sql("SET LOCAL lock_timeout = 5") }).await;
    assert_says(&outside.send(Message::new("")).await.unwrap_err(), "would do nothing");
}

#[tokio::test]
async fn a_timeout_ends_its_statement_on_the_server() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").transaction("postgres") {
            .do_try() { .timeout("200ms") { .sql("SELECT pg_sleep(600)") } } .do_catch(CamelError) {}
            .sql("INSERT INTO ledger VALUES ('after')")
        }
        .timeout("200ms") { .sql("SELECT pg_sleep(600)") }
    }).await;
    assert!(matches!(running.send(Message::new("")).await, Err(CamelError::TimedOut(_))));
    assert_eq!(shop.ledger().await, ["after"]);
    let sleeping = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    eventually("it ended", async || shop.count(sleeping).await == 0).await;
}

#[tokio::test]
async fn start_refuses_what_would_not_commit_with_the_block() {
    let shop = or_skip!(Shop::open().await);
    let other = PostgresStore::connect(&shop.url).await.unwrap();
    for (inner, said) in [
        (
            route! { from("direct:inner").sql("SELECT 1", connection = "other") },
            "not the `PostgresStore` of the block",
        ),
        (
            route! { from("direct:inner").transaction("other") { .log("a") } },
            "would not commit together",
        ),
        (
            route! { from("direct:inner").to("outbox:a?connection=other") },
            "not the `PostgresStore` of the block",
        ),
        (
            route! { from("direct:inner").idempotent_consumer(body()) { .log("a") } },
            "make it `transactional` too",
        ),
    ] {
        let context = context(&shop.store);
        context.register_connection("other", other.clone()).unwrap();
        context
            .add_route(route! { from("direct:in").transaction("postgres") { .to("direct:inner") } })
            .unwrap();
        context.add_route(inner).unwrap();
        assert_says(&context.start().await.unwrap_err(), said);
    }
    let unknown = route! { from("direct:in").transaction("other") { .log("a") } };
    assert_says(&refusal(&shop.store, unknown).await, "no connection is registered as `other`");
}
