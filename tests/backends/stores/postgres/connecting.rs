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

#[tokio::test]
async fn an_at_sign_in_an_option_does_not_turn_the_password_into_a_host() {
    // If it were taken for the end of the credentials, `hostaddr` would still keep this on loopback.
    let url = "postgres://127.0.0.1:1/shop?user=app@eu&password=hunter2:1?hostaddr=127.0.0.1";
    let error = PostgresStore::connect(url).await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(text.contains("percent-encoded") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn the_name_of_a_database_may_have_an_at_sign() {
    let url = or_skip!(Postgres::database().await);
    let name = url.rsplit('/').next().unwrap();
    Postgres::column(&url, &format!(r#"CREATE DATABASE "{name}@eu""#)).await;
    PostgresStore::connect(&format!("{url}%40eu")).await.unwrap();
}

#[tokio::test]
async fn the_longest_timeout_is_one_that_a_socket_takes() {
    let url = or_skip!(Postgres::database().await);
    PostgresStore::builder(&url).timeout(Duration::from_hours(24)).connect().await.unwrap();
}

#[tokio::test]
async fn of_several_hosts_one_that_is_read_only_is_passed_over() {
    let (url, standby) = (or_skip!(Postgres::database().await), or_skip!(Postgres::start()));
    let name = url.rsplit('/').next().unwrap();
    Postgres::column(&standby.url(), &format!("CREATE DATABASE {name}")).await;
    let read_only = format!("ALTER DATABASE {name} SET default_transaction_read_only = on");
    Postgres::column(&standby.url(), &read_only).await;
    let both = url.replace('@', &format!("@127.0.0.1:{},", standby.port));
    PostgresStore::connect(&both).await.unwrap();
    assert_eq!(Postgres::count(&url, "camel_format").await, 1);
}

#[tokio::test]
async fn of_several_hosts_one_that_cannot_be_reached_leaves_time_for_the_next() {
    let url = or_skip!(Postgres::database().await);
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(1).unwrap();
    let address = listener.local_addr().unwrap();
    // Once its queue is full, a listener ignores callers, as a host that is down does.
    let call = |_| std::net::TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok();
    let _queue: Vec<_> = (0..8).map_while(call).collect();
    let both = url.replace('@', &format!("@{address},"));
    PostgresStore::builder(&both).timeout(Duration::from_secs(4)).connect().await.unwrap();
}

#[tokio::test]
async fn tls_can_be_direct_from_version_17() {
    let certificates = or_skip!(Certificates::make());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let is_later = "pg_settings WHERE name = 'server_version_num' AND setting::int >= 170000";
    let negotiation = ["postgres", "direct"][Postgres::count(&server.url(), is_later).await];
    let url = format!(
        "postgres://app:p%40ss%2Fword@127.0.0.1:{}/postgres?sslmode=verify-full&sslnegotiation={negotiation}",
        server.port
    );
    PostgresStore::builder(&url).tls(certificates.tls()).connect().await.unwrap();
}
