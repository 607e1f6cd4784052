use std::time::Duration;

use camel_runtime::prelude::*;
use support::or_skip;
use support::servers::{Certificates, Postgres, Proxy, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn processes_that_start_together_make_the_schema_once() {
    let url = or_skip!(Postgres::database().await)
        + "?options=-c%20default_transaction_isolation%3Dserializable";
    let connect = |_| {
        let url = url.clone();
        async move { PostgresStore::connect(&url).await.unwrap() }
    };
    (0..20).map(connect).collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(Postgres::count(&url, "camel_format").await, 1);
}

#[tokio::test]
async fn the_schema_can_be_made_by_hand() {
    let url = or_skip!(Postgres::database().await);
    let connect = || PostgresStore::builder(&url).create_schema(false).connect();
    assert!(connect().await.unwrap_err().to_string().contains("PostgresStore::SCHEMA"));
    Postgres::column(&url, PostgresStore::SCHEMA).await;
    assert!(
        connect().await.unwrap().idempotent_repository("shop").unwrap().add("a").await.unwrap()
    );
}

#[tokio::test]
async fn tls_and_passwords_work_and_no_error_shows_a_password() {
    let certificates = or_skip!(Certificates::make());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let url = |password: &str| {
        format!("postgres://app:{password}@127.0.0.1:{}/postgres?sslmode=require", server.port)
    };
    let secure = |url: String| PostgresStore::builder(&url).tls(certificates.tls());
    secure(url("p%40ss%2Fword")).connect().await.unwrap();
    secure(url("hunter2")).credentials("app", "p@ss/word").connect().await.unwrap();
    for (settings, reason) in [
        (secure(url("hunter2")), "password authentication failed"),
        (PostgresStore::builder(&url("hunter2")), "certificate"),
        (secure(url("hunter2").replace("require", "disable")), "sslmode=disable"),
        (secure(url("hunter2") + "&hunter2"), "expected a URL"),
        (secure(url("a@hunter2")), "percent-encoded"),
    ] {
        let error = settings.connect().await.unwrap_err();
        assert!(
            error.to_string().contains(reason) && !format!("{error:?}").contains("hunter2"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn it_recovers_from_a_restart_and_from_silence() {
    let mut server = or_skip!(Postgres::start());
    let proxy = Proxy::to(server.port).await;
    let url = format!("postgres://camel@127.0.0.1:{}/postgres", proxy.port);
    let store =
        PostgresStore::builder(&url).timeout(Duration::from_secs(3)).connect().await.unwrap();
    let (keys, payloads) = (
        store.idempotent_repository("shop").unwrap(),
        store.claim_check_repository("shop").unwrap(),
    );
    keys.add("a").await.unwrap();
    server.kill();
    assert!(matches!(payloads.get("a").await, Err(CamelError::Repository(_))));
    server.revive();
    eventually("it was back", async || keys.contains("a").await.unwrap_or(false)).await;
    proxy.go_silent();
    assert!(matches!(keys.contains("a").await, Err(CamelError::Repository(_))));
    assert!(keys.contains("a").await.unwrap());
}
