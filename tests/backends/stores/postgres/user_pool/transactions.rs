//! The user's sqlx queries in a transactional block.

use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use camel_runtime::sqlx::{self, AssertSqlSafe, Connection};
use support::servers::{Postgres, eventually};
use support::{Latch, or_skip, with_id};

use super::{SLEEPING, assert_is_clean, book, shop_on_pool};

async fn run(exchange: &Exchange, script: &str) -> Result<(), BoxError> {
    let mut transaction = exchange.sqlx_transaction().await?;
    Ok(sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut *transaction).await.map(drop)?)
}

async fn book_and_hang(exchange: &mut Exchange) -> Result<(), BoxError> {
    book(exchange).await?;
    run(exchange, "SELECT pg_sleep(600)").await
}

async fn book_and_swallow_an_error(exchange: &mut Exchange) -> Result<(), BoxError> {
    _ = book(exchange).await;
    Ok(())
}

#[tokio::test]
async fn whatever_ends_a_block_early_rolls_it_back_and_leaves_the_pool_clean() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .to("outbox:paid?key=a")
            .process(book)
            .filter("${body} == 'fails'") { .fail("no") }
            .filter("${body} == 'panics'") { .process(|_| panic!("no")) }
            .filter("${body} == 'swallows'") { .process(book_and_swallow_an_error) }
            .filter("${body} == 'hangs'") { .set_body("again").process(book_and_hang) }
        }
    }).await;
    for (body, reason) in
        [("fails", "no"), ("panics", "no"), ("swallows", "did not return the error")]
    {
        let error = running.send(with_id(1, body)).await.unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert_is_clean(&pool).await;
    }
    let hanging = running.spawn(with_id(1, "hangs"));
    eventually("its statement ran", async || shop.count(SLEEPING).await == 1).await;
    hanging.abort();
    for body in ["works", "duplicate"] {
        running.send(with_id(1, body)).await.unwrap();
    }
    assert_eq!(shop.ledger().await, ["works"]);
    assert_eq!(shop.count("camel_outbox").await, 1);
    assert_is_clean(&pool).await;
}

#[tokio::test]
async fn a_caught_error_or_a_timeout_goes_back_to_a_savepoint() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true, lease = "1s") {
            .process(book)
            .do_try() { .set_body("tried").process(book).to("outbox:paid").process(book) }
            .do_catch(sqlx::Error) { .set_body("caught").process(book) }
            .circuit_breaker() { .timeout("600ms") { .set_body("slow").process(book_and_hang) } }
            .on_fallback() { .set_body("fallback").process(book) }
        }
    }).await;
    running.send(Message::new("before")).await.unwrap();
    assert_eq!(shop.ledger().await, ["before", "caught", "fallback"]);
    assert_eq!(shop.count("camel_outbox").await + shop.count(SLEEPING).await, 0);
    assert_is_clean(&pool).await;
}

#[tokio::test]
async fn a_transaction_with_no_key_commits_or_rolls_back_queries_and_sends_together() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let running = shop.run(route! {
        from("direct:in").transaction("postgres") { .process(book).to("outbox:paid").validate("${body} == 'works'") }
    }).await;
    running.send(Message::new("fails")).await.unwrap_err();
    running.send(Message::new("works")).await.unwrap();
    assert_eq!(shop.ledger().await, ["works"]);
    assert_eq!(shop.count("camel_outbox").await, 1);
    assert_is_clean(&pool).await;
}

#[tokio::test]
async fn start_refuses_the_step_sql_and_its_source() {
    let (shop, _) = or_skip!(shop_on_pool(2).await);
    let context = super::context(&shop.store);
    context.add_route(route! {
        from("sql:entries?key=entry&query=SELECT entry FROM ledger&on_consume=DELETE FROM ledger WHERE entry = ${body.entry}")
            .allow(poison_message).sql("DELETE FROM ledger")
    }).unwrap();
    let Err(CamelError::Configuration(faults)) = context.start().await else {
        panic!("it started")
    };
    assert_eq!(faults.len(), 2, "{faults:?}");
    assert!(faults.iter().all(|fault| fault.contains("on a pool of sqlx")), "{faults:?}");
}

/// Of its three transactions, one is committed, one is dropped, and one is never ended.
async fn nest(exchange: &mut Exchange) -> Result<(), BoxError> {
    let insert =
        |entry| sqlx::query("INSERT INTO ledger VALUES ($1)").bind(entry).persistent(false);
    let mut transaction = exchange.sqlx_transaction().await?;
    for entry in ["committed", "dropped", "leaked"] {
        let mut nested = transaction.begin().await?;
        insert(entry).execute(&mut *nested).await?;
        match entry {
            "committed" => nested.commit().await?,
            "leaked" => std::mem::forget(nested),
            _ => {}
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_transaction_of_the_steps_own_is_a_savepoint_and_cannot_commit_the_block() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true)
            .process(nest).validate("${body} == 'works'")
    }).await;
    running.send(with_id(1, "fails")).await.unwrap_err();
    assert_eq!(shop.count("ledger").await + shop.count("camel_keys").await, 0);
    running.send(with_id(1, "works")).await.unwrap();
    assert_eq!(shop.ledger().await, ["committed", "leaked"]);
    assert_is_clean(&pool).await;
}

#[tokio::test]
async fn a_slow_block_outlives_its_lease_unless_a_step_sits_on_the_connection() {
    let ((shop, _), latch) = (or_skip!(shop_on_pool(4).await), Latch::closed());
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true, lease = "1s") {
            .process(book)
            .filter("${body} == 'slow'") { .step(latch.clone()) }
            .filter("${body} == 'sits'") {
                .process(async |exchange| {
                    let _transaction = exchange.sqlx_transaction().await?;
                    tokio::time::sleep(Duration::from_millis(2500)).await;
                    Ok(())
                })
            }
        }
    }).await;
    let slow = running.spawn(Message::new("slow"));
    latch.reached_by(1).await;
    let error = running.send(Message::new("sits")).await.unwrap_err();
    assert_eq!(error.class(), ErrorClass::Outage, "{error}");
    latch.open();
    slow.await.unwrap().unwrap();
    assert_eq!(shop.ledger().await, ["slow"]);
}

/// Runs the body as a script. The header `wrap` says what the error is made into.
async fn run_the_body(exchange: &mut Exchange) -> Result<(), BoxError> {
    let script = exchange.input.body.to_text()?;
    let mut transaction = exchange.sqlx_transaction().await?;
    let ran = sqlx::raw_sql(AssertSqlSafe(&*script)).execute(&mut *transaction).await.map(drop);
    match &*exchange.input.headers.parse::<String>("wrap")? {
        "anyhow" => Ok(ran.map_err(anyhow::Error::from)?),
        "text" => Ok(ran.map_err(|error| error.to_string())?),
        _ => Ok(ran?),
    }
}

#[tokio::test]
async fn an_error_has_the_class_that_it_has_on_our_own_connections_and_quotes_no_row() {
    use ErrorClass::{FailedAttempt, Outage};
    const CUT: &str = "SELECT pg_terminate_backend(pg_backend_pid())";
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    Postgres::column(&shop.url, "INSERT INTO ledger VALUES ('private')").await;
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("wrap"), repository = "postgres", transactional = true).process(run_the_body)
    }).await;
    let raise = |code: &str| format!("DO 'BEGIN RAISE SQLSTATE ''{code}''; END'");
    for (script, wrap, class, shown) in [
        ("INSERT INTO ledger VALUES ('private')", "no", FailedAttempt, "(23505)"),
        ("SET LOCAL statement_timeout = 10; SELECT pg_sleep(5)", "no", FailedAttempt, "(57014)"),
        ("SELECT '\0'", "no", FailedAttempt, "(08P01)"),
        (&raise("40001"), "no", Outage, "(40001)"),
        (&raise("40001"), "anyhow", Outage, "(40001)"),
        (&raise("53100"), "no", Outage, "(53100)"),
        (CUT, "no", Outage, "(57P01)"),
        (CUT, "text", Outage, "postgres://127.0.0.1"),
    ] {
        let sent = running.send(Message::new(script).with_header("wrap", wrap));
        let error = sent.await.unwrap_err();
        let text = error.with_causes().to_string();
        assert_eq!(error.class(), class, "{script}: {text}");
        assert!(text.contains(shown) && !text.contains("private"), "{script}: {text}");
    }
    assert_is_clean(&pool).await;
}
