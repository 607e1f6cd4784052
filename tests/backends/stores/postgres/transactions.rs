use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Latch, or_skip, with_id};

use super::{Shop, book, context, impatient};

#[tokio::test(flavor = "multi_thread")]
async fn twenty_concurrent_duplicates_write_one_row_at_every_isolation_level() {
    for level in ["read committed", "repeatable read", "serializable"] {
        let shop = or_skip!(Shop::at_level(level).await);
        let route = || route! { from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true).process(book) };
        let both = [shop.run(route()).await, shop.run(route()).await];
        let mut duplicates = 0;
        for duplicate in (0..20)
            .map(|number| both[number % 2].spawn(with_id(1, &number.to_string())))
            .collect::<Vec<_>>()
        {
            duplicates += usize::from(
                duplicate.await.unwrap().unwrap().property("CamelDuplicateMessage").is_some(),
            );
        }
        assert_eq!((shop.ledger().await.len(), duplicates), (1, 19), "{level}");
    }
}

#[tokio::test]
async fn an_error_a_panic_or_a_dropped_future_rolls_back_the_row_the_key_and_the_outbox() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .process(book)
            .to("outbox:paid")
            .filter("${body} == 'fails'") { .fail("no") }
            .filter("${body} == 'panics'") { .process(|_| panic!("no")) }
            .filter("${body} == 'hangs'") { .step(latch.clone()) }
            .stop()
        }
    }).await;
    for body in ["fails", "panics"] {
        running.send(with_id(1, body)).await.unwrap_err();
    }
    let hanging = running.spawn(with_id(1, "hangs"));
    latch.reached_by(1).await;
    assert_eq!(shop.count("camel_keys").await + shop.count("camel_outbox").await, 0);
    hanging.abort();
    for body in ["works", "duplicate"] {
        running.send(with_id(1, body)).await.unwrap();
    }
    assert_eq!(
        (shop.ledger().await, shop.count("camel_outbox").await),
        (vec!["works".to_owned()], 1)
    );
}

async fn book_then_break_twice(exchange: &mut Exchange) -> Result<(), BoxError> {
    book(exchange).await?;
    if exchange.property("CamelRedeliveryCounter").and_then(Value::as_i64) != Some(2) {
        exchange.transaction().await?.batch_execute("SELECT 1 / 0").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_retry_starts_from_a_savepoint() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").redelivery(max = 2, delay = "1ms").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .process(book).set_body("retried").process(book_then_break_twice).set_body("then").process(book)
        }
    }).await;
    running.send(Message::new("first")).await.unwrap();
    assert_eq!(shop.ledger().await, ["first", "retried", "then"]);
}

#[tokio::test]
async fn a_caught_error_undoes_only_its_own_block() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .process(book)
            .do_try() { .set_body("tried").process(book).process(book) }
            .do_catch(camel_runtime::tokio_postgres::Error) { .set_body("caught").process(book) }
        }
    }).await;
    running.send(Message::new("before")).await.unwrap();
    assert_eq!(shop.ledger().await, ["before", "caught"]);
}

async fn swallow_an_error(exchange: &mut Exchange) -> Result<(), BoxError> {
    book(exchange).await?;
    _ = book(exchange).await;
    Ok(())
}

#[tokio::test]
async fn a_swallowed_sql_error_does_not_pass_for_a_commit() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! { from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(swallow_an_error) }).await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert!(error.to_string().contains("did not return the error"), "{error}");
    assert_eq!(shop.count("camel_keys").await, 0);
}

#[tokio::test]
async fn parts_called_routes_and_inner_consumers_share_the_transaction() {
    let shop = or_skip!(Shop::open().await);
    let outer = route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true) {
            .split(lines(), threads = 4) { .to("direct:line") }
        }
    };
    let inner = route! {
        from("direct:line").idempotent_consumer(body(), repository = "postgres", namespace = "lines", transactional = true) {
            .process(book).validate("${body} != 'bad'")
        }
    };
    let running = super::running(&shop.store, [outer, inner]).await;
    running.send(with_id(1, "a\nbad\nb")).await.unwrap_err();
    assert_eq!(shop.count("camel_keys").await, 0);
    running.send(with_id(1, "a\nb\na")).await.unwrap();
    running.send(with_id(2, "b\nc")).await.unwrap();
    assert_eq!(shop.ledger().await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_slow_block_outlives_its_lease_and_a_lost_connection_is_an_outage() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true, lease = "1s").process(book).step(latch.clone())
    }).await;
    let slow = running.spawn(Message::new("slow"));
    latch.reached_by(1).await;
    tokio::time::sleep(Duration::from_millis(2500)).await;
    latch.admit(1);
    slow.await.unwrap().unwrap();

    let cut = running.spawn(Message::new("cut"));
    latch.reached_by(2).await;
    Postgres::column(&shop.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL").await;
    assert!(matches!(cut.await.unwrap(), Err(CamelError::Repository(_))));
    assert_eq!(shop.ledger().await, ["slow"]);
}

#[tokio::test]
async fn a_dead_letter_to_the_outbox_survives_the_rollback() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").dead_letter("outbox:dead")
            .idempotent_consumer(body(), repository = "postgres", transactional = true).process(book).to("outbox:paid").fail("no")
    }).await;
    running.send(Message::new("a")).await.unwrap();
    eventually("only it was stored", async || {
        Postgres::column(&shop.url, "SELECT name FROM camel_outbox").await == ["dead"]
    })
    .await;
    assert_eq!(shop.count("ledger").await + shop.count("camel_keys").await, 0);
}

#[tokio::test]
async fn start_refuses_what_a_transaction_could_not_undo() {
    let shop = or_skip!(Shop::open().await);
    let context = context(&shop.store);
    context.register_connection("other", PostgresStore::connect(&shop.url).await.unwrap()).unwrap();
    for route in [
        route! { from("direct:a").idempotent_consumer(body(), repository = "postgres", transactional = true).to("outbox:paid?connection=other").to("direct:b") },
        route! { from("direct:b").idempotent_consumer(body(), namespace = "b") {} },
        route! { from("direct:c").idempotent_consumer(body(), repository = "memory", transactional = true) {} },
    ] {
        context.add_route(route).unwrap();
    }
    let error = context.start().await.unwrap_err().to_string();
    for reason in [
        "its `connection` is not",
        "would not be rolled back",
        "needs a `repository` of a `PostgresStore`",
    ] {
        assert!(error.contains(reason), "{error}");
    }
    let outside = Exchange::new(Message::default()).transaction().await.map(drop).unwrap_err();
    assert!(outside.to_string().contains("transactional = true"));
}

async fn book_and_hang(exchange: &mut Exchange) -> Result<(), BoxError> {
    book(exchange).await?;
    Ok(exchange.transaction().await?.batch_execute("SELECT pg_sleep(600)").await?)
}

#[tokio::test]
async fn a_timeout_cancels_its_statement_and_a_fallback_or_a_clause_goes_on_from_the_savepoint() {
    let shop = or_skip!(Shop::open().await);
    let running = shop
        .run(route! {
            from("direct:in")
                .on_exception(CamelError, continued = true) { .set_body("continued").process(book) }
                .idempotent_consumer(body(), repository = "postgres", transactional = true) {
                    .circuit_breaker() { .timeout("200ms") { .process(book_and_hang) } }
                    .on_fallback() { .set_body("fallback").process(book) }
                    .set_body("undone")
                    .timeout("200ms") { .process(book_and_hang) }
                }
        })
        .await;
    running.send(Message::new("first")).await.unwrap();
    assert_eq!(shop.ledger().await, ["continued", "fallback"]);
}

const SLEEPING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

#[tokio::test]
async fn an_exchange_that_is_dropped_during_a_statement_frees_its_key() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true, max_wait = "10s") {
            .filter("${body} == 'hangs'") { .process(book_and_hang) }
            .process(book)
        }
    }).await;
    let hanging = running.spawn(with_id(1, "hangs"));
    eventually("its statement ran", async || shop.count(SLEEPING).await == 1).await;
    hanging.abort();
    running.send(with_id(1, "works")).await.unwrap();
    assert_eq!(shop.ledger().await, ["works"]);
}

#[tokio::test]
async fn a_connection_that_a_cancellation_may_still_reach_is_not_used_again() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .timeout("500ms") { .process(book_and_hang) }
        }
    }).await;
    running.send(Message::new("a")).await.unwrap_err();
    let kept = "pg_stat_activity WHERE datname = current_database() AND query = 'ROLLBACK'";
    eventually("it was closed", async || shop.count(kept).await == 0).await;
}

#[tokio::test]
async fn a_commit_that_is_late_is_left_to_finish() {
    let shop = or_skip!(Shop::open().await);
    let slow = "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()";
    Postgres::column(&shop.url, slow).await;
    let running = super::running(&impatient(&shop.url).await, [route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(book)
    }]).await;
    assert!(matches!(running.send(Message::new("late")).await, Err(CamelError::Repository(_))));
    eventually("it was committed", async || shop.ledger().await == ["late"]).await;
}

#[tokio::test]
async fn the_servers_limit_on_a_transaction_is_an_outage() {
    // What `transaction_timeout` raises, from version 17.
    const TIMED_OUT: &str = "DO 'BEGIN RAISE SQLSTATE ''25P04''; END'";
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true)
            .process(async |exchange| Ok(exchange.transaction().await?.batch_execute(TIMED_OUT).await?))
    }).await;
    assert!(matches!(running.send(Message::new("a")).await, Err(CamelError::Repository(_))));
}

#[tokio::test]
async fn the_servers_limit_on_a_statement_is_an_error_that_can_be_caught() {
    const SLOW: &str = "SET LOCAL statement_timeout = 50; SELECT pg_sleep(5)";
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .do_try() { .process(async |exchange| Ok(exchange.transaction().await?.batch_execute(SLOW).await?)) }
            .do_catch(camel_runtime::tokio_postgres::Error) { .process(book) }
        }
    }).await;
    running.send(Message::new("caught")).await.unwrap();
    assert_eq!(shop.ledger().await, ["caught"]);
}

#[tokio::test]
async fn a_clause_that_is_cancelled_leaves_the_transaction_in_place() {
    let shop = or_skip!(Shop::open().await);
    let running = super::running(&shop.store, [
        route! {
            from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
                .do_try() { .timeout("50ms") { .to("direct:slow") } }.do_catch(CamelError) { .process(book) }
            }
        },
        route! { from("direct:slow").on_exception(CamelError, handled = true) { .delay("1h") }.fail("no") },
    ]).await;
    running.send(Message::new("caught")).await.unwrap();
    assert_eq!(shop.ledger().await, ["caught"]);
}

#[tokio::test]
async fn a_transaction_that_has_ended_makes_no_dead_letter_and_still_runs_do_finally() {
    let shop = or_skip!(Shop::open().await);
    let context = context(&shop.store);
    context.add_route(route! {
        from("outbox:in").allow(poison_message).idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .do_try() { .to("direct:inner") }.do_finally() { .to("mock:finally") }
        }
    }).unwrap();
    context.add_route(route! {
        from("direct:inner").dead_letter("mock:dead")
            .process(async |exchange| Ok(exchange.transaction().await?.batch_execute("SELECT pg_terminate_backend(pg_backend_pid())").await?))
    }).unwrap();
    let queue = context.stub("outbox:in").unwrap();
    context.start().await.unwrap();
    assert!(!queue.send(Message::new("healthy")).await.unwrap().is_acknowledged());
    assert_eq!(["dead", "finally"].map(|name| context.mock(name).received().len()), [0, 1]);
}

#[tokio::test]
async fn the_keys_of_one_transaction_are_bounded() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true)
            .split(lines()) { .to("outbox:parts?key=${body}") }
    }).await;
    let lines = |count: usize| {
        with_id(1, &(0..count).map(|line| line.to_string()).collect::<Vec<_>>().join("\n"))
    };
    assert!(running.send(lines(1001)).await.unwrap_err().to_string().contains("at most 1000 keys"));
    running.send(lines(1000)).await.unwrap();
    assert_eq!(shop.count("camel_outbox").await, 1000);
}

#[tokio::test]
async fn a_send_that_gave_up_waiting_for_its_key_writes_nothing_later() {
    let (shop, latch) = (or_skip!(Shop::open().await), Latch::closed());
    let store = impatient(&shop.url).await;
    let running = super::running(&store, [route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).to("outbox:paid?key=a").step(latch.clone())
    }]).await;
    let holder = running.spawn(Message::new("holder"));
    latch.reached_by(1).await;
    let error = running
        .producer(endpoint!("outbox:paid?key=a"))
        .unwrap()
        .send(Message::new("late"))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("lock timeout"), "{error}");
    latch.open();
    holder.await.unwrap().unwrap();
    assert_eq!(shop.count("camel_outbox").await, 1);
}

#[tokio::test]
async fn a_step_after_the_commit_is_a_hazard_and_one_after_an_inner_consumer_is_not() {
    let (shop, logs, is_on) = (or_skip!(Shop::open().await), support::Logs::capture(), true);
    shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .idempotent_consumer(body(), repository = "postgres", namespace = "inner", transactional = true) {}.process(book)
        }
    }).await;
    assert!(logs.hazards().is_empty());
    shop.run(route! { from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = is_on) {}.to("mock:after") }).await;
    assert_eq!(logs.hazards(), ["early_completion"]);
}

#[tokio::test]
async fn a_delay_cannot_release_its_thread_in_a_transaction() {
    let shop = or_skip!(Shop::open().await);
    let context = context(&shop.store);
    let caller = route! {
        from("seda:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .to("direct:wait")
        }
    };
    context.add_route(caller).unwrap();
    context.add_route(route! { from("direct:wait").delay("1s", release_thread = true) }).unwrap();
    let error = context.start().await.unwrap_err().to_string();
    assert!(error.contains("`delay` at") && error.contains("remove `release_thread`"), "{error}");
}
