use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Postgres, eventually};
use support::{Latch, or_skip, with_id};

use super::{Shop, book, context};

#[tokio::test(flavor = "multi_thread")]
async fn twenty_twins_write_one_row_at_every_isolation_level() {
    for level in ["read committed", "repeatable read", "serializable"] {
        let shop = or_skip!(Shop::at_level(level).await);
        let route = || route! { from("direct:in").idempotent_consumer(header("id"), repository = "postgres", transactional = true).process(book) };
        let both = [shop.run(route()).await, shop.run(route()).await];
        let mut duplicates = 0;
        for twin in (0..20)
            .map(|number| both[number % 2].spawn(with_id(1, &number.to_string())))
            .collect::<Vec<_>>()
        {
            duplicates += usize::from(
                twin.await.unwrap().unwrap().property("CamelDuplicateMessage").is_some(),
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
