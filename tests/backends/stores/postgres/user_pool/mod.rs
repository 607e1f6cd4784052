//! A store on the user's own pool of sqlx.

mod transactions;

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::sqlx::postgres::PgPoolOptions;
use camel_runtime::sqlx::{self, Connection, PgPool};
use camel_runtime::{ErrorClass, contract};
use support::servers::{Pooler, Postgres, eventually};
use support::{Running, or_skip, text, with_id};

use super::{Shop, context, running};

const SLEEPING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

pub(super) fn pool(url: &str, size: u32) -> PgPool {
    PgPoolOptions::new().max_connections(size).connect_lazy(url).unwrap()
}

/// A shop whose store is on a pool of this size.
async fn shop_on_pool(size: u32) -> Option<(Shop, PgPool)> {
    let url = Shop::open().await?.url;
    let pool = pool(&url, size);
    Some((Shop { store: PostgresStore::from_sqlx(pool.clone()).await.unwrap(), url }, pool))
}

/// Writes the body in the ledger.
pub(super) async fn book(exchange: &mut Exchange) -> Result<(), BoxError> {
    let entry = exchange.input.body.to_text()?;
    let insert = sqlx::query("INSERT INTO ledger VALUES ($1)").bind(&*entry).persistent(false);
    insert.execute(&mut *exchange.sqlx_transaction().await?).await?;
    Ok(())
}

/// Checks every connection that the pool can give. Each must be as a new one is.
async fn assert_is_clean(pool: &PgPool) {
    const STATE: &str = "SELECT concat_ws(' ',
        now() = statement_timestamp(), current_setting('idle_in_transaction_session_timeout'), current_setting('lock_timeout'),
        current_setting('enable_sort'), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
    let mut all = Vec::new();
    for _ in 0..pool.options().get_max_connections() {
        let mut connection = pool.acquire().await.unwrap();
        let state = sqlx::raw_sql(STATE).fetch_one(&mut *connection).await.unwrap();
        assert_eq!(sqlx::Row::get::<&str, _>(&state, 0), "t 0 0 on 0 0");
        assert!(!connection.is_in_transaction());
        all.push(connection);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn both_repositories_keep_their_contracts_whatever_the_isolation_level() {
    let url = or_skip!(Shop::at_level("serializable").await).url;
    let pool = pool(&url, 8);
    let store = PostgresStore::from_sqlx(pool.clone()).await.unwrap();
    contract::idempotent_repository(store.idempotent_repository("shop").unwrap()).await;
    contract::idempotent_revoking(store.idempotent_repository("shop").unwrap()).await;
    contract::claim_check_repository(store.claim_check_repository("shop").unwrap()).await;
    assert_is_clean(&pool).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_of_each_kind_shares_the_keys_and_the_outbox_in_order() {
    let shop = or_skip!(Shop::open().await);
    let own = PostgresStore::connect(&shop.url).await.unwrap();
    let pool = pool(&shop.url, 6);
    let on_pool = PostgresStore::from_sqlx(pool.clone()).await.unwrap();
    let mut both = Vec::new();
    for store in [own, on_pool] {
        let pay = route! {
            from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true)
                .process(super::book).to("outbox:paid?key=${header.id}")
        };
        let relay = route! {
            from("outbox:paid?prefetch=2&poll=10ms&redelivery_delay=10ms").threads(2).allow(poison_message)
                .validate("${header.CamelOutboxFailures} > 0 || ${body} !endsWith '7'")
                .to("mock:out")
        };
        both.push(running(&store, [pay, relay]).await);
    }
    let order = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    for running in &both {
        let order = std::sync::Arc::clone(&order);
        running.mock("out").reply_with(move |exchange| {
            order.lock().push(text(&exchange.input).parse::<usize>()?);
            Ok(())
        });
    }
    for number in 0..60 {
        let message = with_id(number % 5, &number.to_string());
        for sent in both.iter().map(|it| it.spawn(message.clone())).collect::<Vec<_>>() {
            sent.await.unwrap().unwrap();
        }
    }
    eventually("all were relayed", async || shop.count("camel_outbox").await == 0).await;
    assert_eq!(shop.count("ledger").await, 60);
    let mut order = order.lock().clone();
    order.sort_by_key(|number| number % 5);
    assert!(order.into_iter().eq((0..5).flat_map(|key| (key..60).step_by(5))));
    both[1].stop().await.unwrap();
    assert_is_clean(&pool).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pool_of_two_serves_a_relay_and_many_blocks_that_each_need_a_second_connection() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let context = context(&shop.store);
    let payloads = shop.store.claim_check_repository("shop").unwrap();
    context.register_claim_check_repository("postgres", payloads).unwrap();
    let users_pool = pool.clone();
    let work = route! {
        from("outbox:in?poll=10ms").threads(10).allow(poison_message)
            .idempotent_consumer(body(), repository = "postgres", transactional = true) {
                .process(book)
                .step(Queries(users_pool))
                .claim_check(Set, body(), repository = "postgres")
            }
    };
    let running = Running::on(context, [route! { from("direct:in").to("outbox:in") }, work]).await;
    for sent in (0..40).map(|number| running.spawn(Message::new(number))).collect::<Vec<_>>() {
        sent.await.unwrap().unwrap();
    }
    eventually("all were relayed", async || shop.count("camel_outbox").await == 0).await;
    assert_eq!((shop.count("ledger").await, shop.count("camel_payloads").await), (40, 40));
    running.stop().await.unwrap();
    assert_is_clean(&pool).await;
}

/// Uses the pool outside the transaction.
struct Queries(PgPool);

impl Processor for Queries {
    async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
        Ok(sqlx::raw_sql("SELECT").execute(&self.0).await.map(drop)?)
    }
}

#[tokio::test]
async fn a_pool_that_would_leave_no_connection_beside_the_blocks_is_refused() {
    let url = "postgres://camel@127.0.0.1/unused";
    let error = PostgresStore::from_sqlx(pool(url, 1)).await.unwrap_err();
    assert!(error.to_string().contains("at least 2"), "{error}");
    let greedy = PostgresStore::sqlx_builder(pool(url, 4)).max_transactions(4);
    let error = greedy.connect().await.unwrap_err();
    assert!(error.to_string().contains("from 1 to 3"), "{error}");
}

#[tokio::test]
async fn a_statement_that_is_given_up_on_is_cancelled_and_a_full_pool_is_an_outage() {
    let (shop, pool) = or_skip!(shop_on_pool(2).await);
    let slow = "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NULL; END';
        CREATE TRIGGER slow AFTER INSERT ON camel_keys FOR EACH ROW EXECUTE FUNCTION slow()";
    Postgres::column(&shop.url, slow).await;
    let impatient = PostgresStore::sqlx_builder(pool.clone()).timeout(Duration::from_secs(1));
    let keys = impatient.connect().await.unwrap().idempotent_repository("shop").unwrap();
    assert_eq!(keys.add("a").await.unwrap_err().class(), ErrorClass::Outage);
    eventually("it was cancelled", async || shop.count(SLEEPING).await == 0).await;
    assert_is_clean(&pool).await;

    let _all = (pool.acquire().await.unwrap(), pool.acquire().await.unwrap());
    let error = keys.contains("a").await.unwrap_err();
    assert!(error.class() == ErrorClass::Outage && error.to_string().contains("all are in use"));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_works_behind_a_transaction_mode_pooler() {
    let shop = or_skip!(Shop::open().await);
    let pooler = or_skip!(Pooler::before(&shop.url));
    // The pooler refuses a setting that it does not know.
    let options = pooler.url.parse::<sqlx::postgres::PgConnectOptions>().unwrap();
    let pool = PgPool::connect_lazy_with(options.extra_float_digits(None));
    let store = PostgresStore::from_sqlx(pool).await.unwrap();
    let pay = route! { from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(book).to("outbox:paid") };
    let relay = route! { from("outbox:paid").allow(poison_message).idempotent_consumer(body(), repository = "postgres", namespace = "relayed").to("mock:paid") };
    let running = running(&store, [pay, relay]).await;
    for sent in (0..60).map(|id| running.spawn(Message::new(id % 20))).collect::<Vec<_>>() {
        sent.await.unwrap().unwrap();
    }
    eventually("all were relayed", async || shop.count("camel_outbox").await == 0).await;
    assert_eq!((shop.ledger().await.len(), running.bodies("paid").len()), (20, 20));
}

#[tokio::test]
async fn each_kind_of_transaction_says_which_method_gives_it() {
    let (shop, _) = or_skip!(shop_on_pool(2).await);
    let own = PostgresStore::connect(&shop.url).await.unwrap();
    let route = || {
        route! {
            from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true).process(async |exchange| {
                let _first = exchange.sqlx_transaction().await?;
                if text(&exchange.input) == "twice" {
                    exchange.sqlx_transaction().await?;
                }
                Ok(exchange.transaction().await.map(drop)?)
            })
        }
    };
    for (store, body, advice) in [
        (&own, "once", "use `exchange.transaction()`"),
        (&shop.store, "once", "use `exchange.sqlx_transaction()`"),
        (&shop.store, "twice", "drop the last result"),
    ] {
        let error = running(store, [route()]).await.send(Message::new(body)).await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}
