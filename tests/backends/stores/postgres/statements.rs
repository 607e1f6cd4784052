//! Which errors of a user's statement count against the message, and what they say.

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::types::{ToSql, Type};
use support::servers::{Postgres, arrived, eventually};
use support::{Logs, or_skip};

use super::{Shop, book, running};

/// Each body that `run_faulty_statement` knows, with part of its error.
const FAULTS: [(&str, &str); 12] = [
    ("too many typed parameters", "65,535 parameters"),
    ("too many parameters", "65,535 parameters"),
    ("too few typed parameters", "08P01"),
    ("too few parameters", "expected 2 parameters but got 1"),
    ("a NUL in a statement", "embedded null"),
    ("a NUL in a script", "embedded null"),
    ("a NUL in a value", "22021"),
    ("a large sort", "temp_file_limit"),
    ("a missing file", "58P01"),
    ("a wide parameter", "the Rust type `i64` and the Postgres type `int4`"),
    ("a narrow column", "the Rust type `i64` and the Postgres type `int4`"),
    ("a null column", "`NULL`"),
];

async fn run_faulty_statement(exchange: &mut Exchange) -> Result<(), BoxError> {
    const MANY: usize = 65_536;
    const SORT: &str = "SET LOCAL temp_file_limit = '64kB'; SET LOCAL work_mem = '64kB';
        SELECT n FROM generate_series(1, 100000) AS n ORDER BY -n";
    let client = exchange.transaction().await?;
    let one: &(dyn ToSql + Sync) = &1_i32;
    let many = || {
        let parameters: Vec<String> = (1..=MANY).map(|index| format!("${index}::int")).collect();
        format!("SELECT ARRAY[{}]", parameters.join(","))
    };
    match &*exchange.input.body.to_text()? {
        "too many typed parameters" => {
            client.query_typed(&many(), &vec![(one, Type::INT4); MANY]).await?;
        }
        "too many parameters" => _ = client.execute(&many(), &vec![one; MANY]).await?,
        "too few typed parameters" => {
            client.query_typed("SELECT $1::int, $2::int", &[(one, Type::INT4)]).await?;
        }
        "too few parameters" => _ = client.execute("SELECT $1::int, $2::int", &[one]).await?,
        "a NUL in a statement" => _ = client.execute("SELECT '\0'", &[]).await?,
        "a NUL in a script" => client.batch_execute("SELECT '\0'").await?,
        "a NUL in a value" => _ = client.execute("SELECT $1::text", &[&"\0"]).await?,
        "a large sort" => client.batch_execute(SORT).await?,
        "a missing file" => client.batch_execute("SELECT pg_read_file('absent')").await?,
        "a wide parameter" => _ = client.execute("SELECT $1::int4", &[&1_i64]).await?,
        "a narrow column" => _ = client.query_one("SELECT 1", &[]).await?.try_get::<_, i64>(0)?,
        "a null column" => {
            client.query_one("SELECT NULL::int8", &[]).await?.try_get::<_, i64>(0)?;
        }
        _ => {}
    }
    Ok(())
}

#[tokio::test]
async fn a_statement_that_can_never_run_is_no_outage_and_its_error_says_why() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(run_faulty_statement)
    }).await;
    let mut wrong = Vec::new();
    for (fault, reason) in FAULTS {
        let error = running.send(Message::new(fault)).await.unwrap_err();
        if error.class() == ErrorClass::Outage || !error.to_string().contains(reason) {
            wrong.push(format!("{fault}: {:?}: {error}", error.class()));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn a_statement_that_can_never_run_makes_a_dead_letter_and_does_not_block_its_key() {
    let shop = or_skip!(Shop::open().await);
    let _quiet = Logs::capture();
    let relay = route! {
        from("outbox:paid").dead_letter("mock:dead")
            .idempotent_consumer(body(), repository = "postgres", transactional = true).process(run_faulty_statement).process(book)
    };
    let running =
        running(&shop.store, [route! { from("direct:in").to("outbox:paid?key=one") }, relay]).await;
    let faults = FAULTS.map(|(fault, _)| fault);
    for body in faults.into_iter().chain(["healthy"]) {
        running.send(Message::new(body)).await.unwrap();
    }
    assert_eq!(arrived(&running, "dead", faults.len()).await, faults);
    eventually("the last was booked", async || shop.ledger().await == ["healthy"]).await;
}

#[tokio::test]
async fn the_transaction_goes_on_after_such_an_error_is_caught() {
    let shop = or_skip!(Shop::open().await);
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {
            .do_try() { .process(run_faulty_statement) }
            .do_catch(camel_runtime::tokio_postgres::Error) { .process(book) }
        }
    }).await;
    for (fault, _) in FAULTS {
        running.send(Message::new(fault)).await.unwrap();
    }
    assert_eq!(shop.count("ledger").await, FAULTS.len());
}

#[tokio::test]
async fn a_server_that_lacks_disk_memory_or_a_peer_is_still_an_outage() {
    let shop = or_skip!(Shop::open().await);
    let raise = "CREATE PROCEDURE raise(code text) LANGUAGE plpgsql AS 'BEGIN RAISE USING ERRCODE = code; END'";
    Postgres::column(&shop.url, raise).await;
    let running = shop.run(route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(async |exchange| {
            let call = format!("CALL raise('{}')", exchange.input.body.to_text()?);
            Ok(exchange.transaction().await?.batch_execute(&call).await?)
        })
    }).await;
    for code in ["53100", "53200", "53300", "58030", "08006", "25006"] {
        let error = running.send(Message::new(code)).await.unwrap_err();
        assert!(error.class() == ErrorClass::Outage && error.to_string().contains(code), "{error}");
    }
}
