use camel_runtime::endpoint::Sql;
use camel_runtime::prelude::*;
use support::servers::{Pooler, arrived, eventually};
use support::{Latch, bodies, or_skip};

use super::super::{Shop, context, impatient};
use super::{assert_says, refusal};

async fn with_jobs(count: usize) -> Option<Shop> {
    Shop::with(&format!(
        "CREATE TABLE jobs (id int, state text DEFAULT 'new'); INSERT INTO jobs SELECT generate_series(1, {count})"
    ))
    .await
}

fn jobs() -> Sql {
    endpoint!(
        "sql:jobs?key=id&poll=20ms&query=SELECT id FROM jobs WHERE state LIKE 'n%' AND id&0 = 0 ORDER BY id DESC\
            &on_consume=UPDATE jobs SET state = 'done' WHERE id = ${body.id} AND state = 'new'"
    )
}

async fn start(store: &PostgresStore, route: Route) -> CamelContext {
    let context = context(store);
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    context
}

async fn until_none_is_new(shop: &Shop) {
    eventually("all were consumed", async || shop.count("jobs WHERE state = 'new'").await == 0)
        .await;
}

#[tokio::test]
async fn rows_come_in_the_order_of_the_query_and_are_consumed_as_they_were_read() {
    let shop = or_skip!(with_jobs(12).await);
    let route = route! {
        from(jobs().prefetch(5)).allow(poison_message).set_body("job ${body.id}").to("mock:jobs")
    };
    let context = start(&shop.store, route).await;
    until_none_is_new(&shop).await;
    context.stop().await.unwrap();
    let expected: Vec<String> = (1..=12).rev().map(|id| format!("job {id}")).collect();
    assert_eq!(bodies(&context.mock("jobs")), expected);
    assert_eq!(shop.count("camel_keys").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn sources_that_race_never_take_the_same_row() {
    for level in ["read committed", "repeatable read"] {
        let shop = or_skip!(Shop::at_level(level).await);
        shop.column("CREATE TABLE jobs (id int PRIMARY KEY, state text DEFAULT 'new')").await;
        let pooler = or_skip!(Pooler::before(&shop.url));
        let mut contexts = Vec::new();
        for url in [&shop.url, &shop.url, &pooler.url] {
            let route = route! { from(jobs().prefetch(8)).threads(4).allow(poison_message).to("mock:jobs") };
            contexts.push(start(&PostgresStore::connect(url).await.unwrap(), route).await);
        }
        shop.column("INSERT INTO jobs SELECT generate_series(1, 300)").await;
        until_none_is_new(&shop).await;
        let mut all = Vec::new();
        for context in contexts {
            context.stop().await.unwrap();
            all.extend(bodies(&context.mock("jobs")));
        }
        assert_eq!(all.len(), 300, "{level}");
        all.sort();
        all.dedup();
        assert_eq!(all.len(), 300, "{level}");
    }
}

#[tokio::test]
async fn rows_that_keep_failing_hold_up_no_others_and_are_tried_again() {
    let shop = or_skip!(with_jobs(30).await);
    let source = jobs().prefetch(2).redelivery_delay(std::time::Duration::ZERO);
    let route = route! {
        from(source).allow(poison_message)
            .filter("${body.id} > 5") { .sql("SELECT entry FROM ledger", into = String) }
    };
    let context = start(&shop.store, route).await;
    eventually("the healthy ones passed", async || {
        shop.count("jobs WHERE state = 'done'").await == 5
    })
    .await;
    shop.column("INSERT INTO ledger VALUES ('mended')").await;
    until_none_is_new(&shop).await;
    context.stop().await.unwrap();
}

#[tokio::test]
async fn a_row_that_cannot_be_delivered_stays_and_holds_up_no_others() {
    let shop = or_skip!(Shop::with(
        "CREATE TABLE notes (id text, n text);
         INSERT INTO notes VALUES (NULL, '1'), (repeat('k', 600), '1'), ('twice', '1'), ('twice', '2'), ('bad', 'x'), ('a,\"''{', '7')"
    ).await);
    let context = start(&shop.store, route! {
        from("sql:notes?key=id&query=SELECT id, n::int FROM notes&on_consume=DELETE FROM notes WHERE id = ${body.id}")
            .allow(poison_message).set_body("${body.n}").to("mock:notes")
    }).await;
    arrived(&context, "notes", 1).await;
    context.stop().await.unwrap();
    assert_eq!(
        (bodies(&context.mock("notes")), shop.count("notes").await),
        (vec!["7".to_owned()], 5)
    );
}

#[tokio::test]
async fn equal_numbers_are_one_key_and_a_huge_row_is_not_written_out() {
    let shop = or_skip!(
        Shop::with(
            "CREATE TABLE notes (id numeric, n int);
         INSERT INTO notes VALUES (1.0, 1), (1.00, 1), (2, 100000), (100, 0), (10.50, 0), (0.0, 0)"
        )
        .await
    );
    let context = start(&shop.store, route! {
        from("sql:notes?key=id&prefetch=1&query=SELECT id, array_fill(1e131071, ARRAY[n]) FROM notes\
              &on_consume=DELETE FROM notes WHERE id = ${body.id}")
            .allow(poison_message).to("mock:notes")
    }).await;
    arrived(&context, "notes", 3).await;
    context.stop().await.unwrap();
    assert_eq!(shop.column("SELECT id::text FROM notes ORDER BY 1").await, ["1.0", "1.00", "2"]);
}

#[tokio::test]
async fn the_source_is_unready_while_its_rows_are_not_read_in_time() {
    // Taking a lease reads only the key, so it does not call the function.
    let shop = or_skip!(with_jobs(1).await);
    shop.column(
        "INSERT INTO ledger VALUES ('slow');
         CREATE FUNCTION slow(int) RETURNS int STABLE LANGUAGE plpgsql
         AS 'BEGIN PERFORM pg_sleep(600) FROM ledger; RETURN 1; END'",
    )
    .await;
    let context = start(&impatient(&shop.url).await, route! {
        from("sql:jobs?key=id&query=SELECT id, slow(id) FROM jobs&on_consume=DELETE FROM jobs WHERE id = ${body.id}")
            .allow(poison_message).to("mock:jobs")
    }).await;
    eventually("it could not read", async || {
        let health = context.health().await;
        health.checks[0].problem.as_ref().is_some_and(|it| it.contains("cannot receive"))
    })
    .await;
    shop.column("DELETE FROM ledger").await;
    until_none_is_new(&shop).await;
    context.stop().await.unwrap();
}

#[tokio::test]
async fn steps_and_handlers_may_change_the_row_and_a_dead_letter_consumes_it() {
    let shop = or_skip!(with_jobs(3).await);
    let context = start(
        &shop.store,
        route! {
            from(jobs()).dead_letter("mock:dead")
                .on_exception(CamelError, when = "${body.id} == 2", handled = true) {
                    .sql("UPDATE jobs SET state = 'failed' WHERE id = ${body.id}")
                }
                .transaction("postgres") {
                    .sql("UPDATE jobs SET state = 'booked' WHERE id = ${body.id}")
                    .validate("${body.id} == 1")
                }
        },
    )
    .await;
    until_none_is_new(&shop).await;
    context.stop().await.unwrap();
    assert_eq!(
        shop.column("SELECT state FROM jobs ORDER BY id").await,
        ["booked", "failed", "done"]
    );
    assert_eq!(bodies(&context.mock("dead")), [r#"{"id":3}"#]);
}

#[tokio::test]
async fn a_suspended_route_finishes_what_has_begun_and_gives_the_rest_back() {
    let (shop, latch) = (or_skip!(with_jobs(10).await), Latch::closed());
    let source = jobs().lease(std::time::Duration::from_hours(1));
    let route = route! { from(source).route_id("jobs").allow(poison_message).step(latch.clone()) };
    let context = start(&shop.store, route).await;
    latch.reached_by(1).await;
    let depth = async || context.health().await.checks[0].backlog.as_ref().unwrap().depth;
    eventually("the rows were counted", async || depth().await == Some(10)).await;
    let opening = async {
        let taken = "camel_keys WHERE owner NOT LIKE 'outages %'";
        eventually("the others were given back", async || shop.count(taken).await == 1).await;
        latch.open();
    };
    tokio::join!(context.suspend_route("jobs"), opening).0.unwrap();
    assert_eq!((latch.arrivals(), shop.count("jobs WHERE state = 'done'").await), (1, 1));
    context.resume_route("jobs").await.unwrap();
    until_none_is_new(&shop).await;
    context.stop().await.unwrap();
    assert_eq!(latch.arrivals(), 10);
}

#[tokio::test]
async fn rows_in_a_batch_are_consumed_with_it() {
    let shop = or_skip!(with_jobs(5).await);
    let context = start(&shop.store, route! {
        from(jobs().prefetch(3)).allow(poison_message)
            .to("mock:rows")
            .aggregate(constant("all"), completion_size = 3, completion_timeout = "1h") { .to("mock:batches") }
    }).await;
    arrived(&context, "rows", 5).await;
    assert_eq!(shop.count("jobs WHERE id < 3 AND state = 'new'").await, 2);
    context.stop().await.unwrap();
    assert_eq!(
        (context.mock("batches").received().len(), shop.count("jobs WHERE state = 'new'").await),
        (2, 0)
    );
}

#[tokio::test]
async fn the_source_is_unready_while_it_cannot_read_or_consume() {
    let shop = or_skip!(with_jobs(1).await);
    shop.column("ALTER TABLE jobs ADD CONSTRAINT stuck CHECK (state = 'new')").await;
    let source = jobs().redelivery_delay(std::time::Duration::from_millis(20));
    let context =
        start(&shop.store, route! { from(source).allow(poison_message).to("mock:jobs") }).await;
    let says = async |part: &str| {
        context.health().await.checks[0].problem.as_ref().is_some_and(|it| it.contains(part))
    };
    eventually("it could not consume", async || says("cannot acknowledge").await).await;
    shop.column("ALTER TABLE jobs RENAME TO away").await;
    eventually("it could not read", async || says("cannot receive").await).await;
    shop.column("ALTER TABLE away DROP CONSTRAINT stuck; ALTER TABLE away RENAME TO jobs").await;
    until_none_is_new(&shop).await;
    eventually("it was ready", async || context.health().await.is_ready()).await;
    context.stop().await.unwrap();
}

#[tokio::test]
async fn start_refuses_a_source_that_can_never_work() {
    let shop = or_skip!(with_jobs(0).await);
    for (source, said) in [
        (jobs().key("state"), "compare `${body.state}` in its `WHERE`"),
        (
            endpoint!(
                "sql:a?key=number&query=SELECT id FROM jobs&on_consume=SELECT ${body.number}"
            ),
            "the `key` is `number`, and the query gives `id`",
        ),
        (
            endpoint!("sql:a?key=id&query=SELECT * FROM job&on_consume=SELECT ${body.id}"),
            "does not exist",
        ),
        (
            endpoint!("sql:a?key=id&query=SELECT now() id&on_consume=SELECT ${body.id}"),
            "has the type timestamptz",
        ),
        (
            endpoint!(
                "sql:a?key=id&query=SELECT * FROM jobs&on_consume=SELECT ${body.id}, ${body.ld}"
            ),
            "reads `${body.ld}`",
        ),
        (
            endpoint!(
                "sql:a?key=id&query=SELECT * FROM jobs&on_consume=DELETE jobs WHERE ${body.id}"
            ),
            "syntax error",
        ),
    ] {
        let route = route! { from(source).allow(poison_message).log("a") };
        assert_says(&refusal(&shop.store, route).await, said);
    }
}
