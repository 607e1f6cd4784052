//! A busy pool and a slow statement are waited for. A server that has gone silent is not.

use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::servers::{Pooler, Postgres, Proxy, eventually};
use support::{Latch, Logs, or_skip};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::{Shop, book, running};

const TIMEOUT: Duration = Duration::from_secs(2);
const SLEEPING: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

async fn store(url: &str, pool_size: usize) -> PostgresStore {
    PostgresStore::builder(url).timeout(TIMEOUT).pool_size(pool_size).connect().await.unwrap()
}

/// Sleeps on the server for the seconds that the header `sleep` gives.
async fn sleep_and_book(exchange: &mut Exchange) -> Result<(), BoxError> {
    let seconds: u32 = exchange.input.headers.parse("sleep")?;
    exchange.transaction().await?.batch_execute(&format!("SELECT pg_sleep({seconds})")).await?;
    book(exchange).await
}

fn sleeper(number: u32, seconds: u32) -> Message {
    Message::new(number).with_header("sleep", seconds)
}

fn sleeping_route(lease: Duration) -> Route {
    route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true, lease = lease).process(sleep_and_book)
    }
}

async fn assert_ends_as_an_outage(sent: JoinHandle<Result<Exchange, CamelError>>) {
    let ended = tokio::time::timeout(Duration::from_mins(1), sent).await.expect("it never ended");
    let error = ended.unwrap().unwrap_err();
    assert!(matches!(error, CamelError::Repository(_)), "{error:?}");
    assert_eq!(error.class(), ErrorClass::Outage);
}

#[tokio::test]
async fn more_threads_than_connections_wait_for_the_pool_however_long_the_blocks_take() {
    let shop = or_skip!(Shop::open().await);
    let logs = Logs::capture();
    let latch = Latch::closed();
    let work = route! {
        from("seda:work").threads(200)
            .idempotent_consumer(body(), repository = "postgres", transactional = true).process(book).step(latch.clone())
    };
    let store = store(&shop.url, 4).await;
    let running = running(&store, [route! { from("direct:in").to("seda:work") }, work]).await;
    for number in 0..200 {
        running.send(Message::new(number)).await.unwrap();
    }
    latch.reached_by(4).await;
    tokio::time::sleep(TIMEOUT * 2).await;
    latch.open();
    eventually("all were booked", async || {
        assert_eq!(logs.lines_with("no connection").first(), None);
        shop.count("ledger").await == 200
    })
    .await;
}

#[tokio::test]
async fn a_server_that_freezes_fails_the_running_statement_and_all_who_wait_for_the_pool() {
    let server = or_skip!(Postgres::start());
    let _quiet = Logs::capture();
    let url = server.url();
    Postgres::column(&url, "CREATE TABLE ledger (entry text)").await;
    // With time to spare for making the tables.
    PostgresStore::connect(&url).await.unwrap();
    let running = running(&store(&url, 1).await, [sleeping_route(Duration::from_hours(1))]).await;
    // If each waited for its own timeout in turn, these would take over three minutes.
    let sent: Vec<_> = (0..100).map(|number| running.spawn(sleeper(number, 600))).collect();
    eventually("a statement ran", async || Postgres::count(&url, SLEEPING).await == 1).await;
    let frozen = server.freeze().await;
    let ending = async {
        for sent in sent {
            assert_ends_as_an_outage(sent).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(50), ending).await.expect("they still wait");
    drop(frozen);
    eventually("it was back", async || running.send(sleeper(100, 0)).await.is_ok()).await;
    assert_eq!(Postgres::column(&url, "SELECT entry FROM ledger").await, ["100"]);
}

#[tokio::test]
async fn a_connection_that_goes_silent_during_a_statement_is_an_outage() {
    let shop = or_skip!(Shop::open().await);
    let _quiet = Logs::capture();
    let (port, name) = shop.url.rsplit(':').next().unwrap().split_once('/').unwrap();
    let proxy = Proxy::to(port.parse().unwrap()).await;
    let store = store(&format!("postgres://camel@127.0.0.1:{}/{name}", proxy.port), 1).await;
    let running = running(&store, [sleeping_route(Duration::from_secs(3))]).await;
    let sent = running.spawn(sleeper(1, 3));
    eventually("its statement ran", async || shop.count(SLEEPING).await == 1).await;
    proxy.go_silent();
    assert_ends_as_an_outage(sent).await;
    eventually("it was booked", async || running.send(sleeper(1, 0)).await.is_ok()).await;
    assert_eq!(shop.ledger().await, ["1"]);
}

#[tokio::test]
async fn a_statement_may_outlast_the_timeout_and_the_lease_even_behind_a_pooler_that_is_full() {
    let shop = or_skip!(Shop::open().await);
    let pooler = or_skip!(Pooler::before(&shop.url));
    let mut sent = Vec::new();
    let mut contexts = Vec::new();
    for (url, numbers) in [(&shop.url, 0..1), (&pooler.url, 1..5)] {
        let running = running(&store(url, 4).await, [sleeping_route(Duration::from_secs(3))]).await;
        sent.extend(numbers.map(|number| running.spawn(sleeper(number, 7))));
        contexts.push(running);
    }
    for sent in sent {
        sent.await.unwrap().unwrap();
    }
    assert_eq!(shop.count("ledger").await, 5);
}

#[tokio::test]
async fn a_slow_statement_goes_on_while_new_connections_fail_in_their_handshake() {
    let shop = or_skip!(Shop::open().await);
    let (port, name) = shop.url.rsplit(':').next().unwrap().split_once('/').unwrap();
    let port: u16 = port.parse().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://camel@{}/{name}", listener.local_addr().unwrap());
    let (hang_up, is_closing) = watch::channel(false);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            if !*is_closing.borrow() {
                let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    let running = running(&store(&url, 1).await, [sleeping_route(Duration::from_hours(1))]).await;
    let sent = running.spawn(sleeper(1, 5));
    eventually("its statement ran", async || shop.count(SLEEPING).await == 1).await;
    hang_up.send_replace(true);
    sent.await.unwrap().unwrap();
    assert_eq!(shop.ledger().await, ["1"]);
}
