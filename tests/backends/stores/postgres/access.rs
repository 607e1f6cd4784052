//! Certificates that need a setting, passwords that rotate, and the least rights.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Tls, contract};
use parking_lot::Mutex;
use support::servers::{Certificates, Postgres, arrived, eventually};
use support::{Flaky, Logs, or_skip};

use super::running;
use super::urls::refusal;

#[tokio::test]
async fn a_self_signed_certificate_and_one_for_another_host_each_need_their_own_setting() {
    let certificates = or_skip!(Certificates::self_signed());
    let server = or_skip!(Postgres::secure(&certificates).await);
    let root = certificates.path("ca.pem");
    let at = |host: &str, options: &str| {
        let port = server.port;
        PostgresStore::builder(&format!(
            "postgres://camel@{host}:{port}/postgres?hostaddr=127.0.0.1&{options}"
        ))
    };
    let trusting = || Tls::new().root_certificates(std::fs::read(&root).unwrap());
    for builder in [
        at("127.0.0.1", &format!("sslmode=verify-full&sslrootcert={root}")),
        at("localhost", &format!("sslmode=verify-ca&sslrootcert={root}")),
        at("127.0.0.1", "").tls(trusting().allow_self_signed()),
        at("localhost", "").tls(trusting().allow_self_signed().allow_any_host_name()),
    ] {
        builder.connect().await.unwrap();
    }
    let stranger = or_skip!(Certificates::self_signed()).tls();
    for (host, tls, reason) in [
        ("127.0.0.1", trusting(), "`Tls::allow_self_signed`"),
        ("127.0.0.1", trusting().allow_any_host_name(), "`Tls::allow_self_signed`"),
        ("localhost", trusting().allow_self_signed(), "`Tls::allow_any_host_name`"),
        ("127.0.0.1", stranger.allow_self_signed().allow_any_host_name(), "invalid peer"),
        ("127.0.0.1", Tls::new().allow_any_host_name(), "needs `root_certificates`"),
        ("127.0.0.1", Tls::new().allow_self_signed(), "in `root_certificates`"),
    ] {
        let refusal = refusal(at(host, "").tls(tls)).await;
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[tokio::test]
async fn a_callback_gives_the_password_of_each_new_connection() {
    let url = or_skip!(Postgres::database().await);
    let _quiet = Logs::capture();
    let make = "CREATE USER rotating PASSWORD 'first'; GRANT CREATE ON SCHEMA public TO rotating";
    Postgres::column(&url, make).await;
    let password = Arc::new(Mutex::new("first"));
    let vault = Arc::clone(&password);
    let builder = PostgresStore::builder(&url).credentials_from(move || {
        std::future::ready(Ok(("rotating".to_owned(), (*vault.lock()).to_owned())))
    });
    let store = builder.connect().await.unwrap();
    let keys = store.idempotent_repository("shop").unwrap();
    keys.add("before").await.unwrap();

    Postgres::column(&url, "ALTER USER rotating PASSWORD 'second'").await;
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'rotating'";
    eventually("the old password was refused", async || {
        Postgres::column(&url, end).await;
        keys.contains("before").await.is_err_and(|error| error.to_string().contains("28P01"))
    })
    .await;
    *password.lock() = "second";
    assert!(keys.contains("before").await.unwrap());
    let running = running(&store, [route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {}
    }]).await;
    running.send(Message::new("after")).await.unwrap();
}

#[tokio::test]
async fn a_callback_that_fails_panics_or_hangs_is_named() {
    let _quiet = Logs::capture();
    let builder =
        || PostgresStore::builder("postgres://127.0.0.1:1").timeout(Duration::from_millis(50));
    for (builder, reason) in [
        (builder().credentials_from(async || Err("sealed".into())), "sealed"),
        (builder().credentials_from(async || panic!("sealed")), "panicked"),
        (builder().credentials_from(std::future::pending), "no answer within 50ms"),
    ] {
        let refusal = refusal(builder).await;
        assert!(refusal.contains("`credentials_from`") && refusal.contains(reason), "{refusal}");
    }
}

/// A store whose user has the manual's first line of grants and the line for `part`, and no more.
async fn store_with_rights_for(part: &str) -> Option<(PostgresStore, String)> {
    const MANUAL: &str = include_str!("../../../../docs/postgres.md");
    let url = Postgres::database().await?;
    let user = format!("user_of_{}", url.rsplit('/').next().unwrap());
    let grants = MANUAL.lines().filter(|line| line.starts_with("GRANT "));
    let grants: Vec<&str> =
        grants.filter(|line| !line.contains("--") || line.ends_with(part)).collect();
    assert_eq!(grants.len(), 2);
    let script = format!(
        "{} REVOKE ALL ON SCHEMA public FROM PUBLIC; CREATE USER {user} PASSWORD 'a'; {}",
        PostgresStore::SCHEMA,
        grants.join("\n").replace("TO app", &format!("TO {user}")),
    );
    Postgres::column(&url, &script).await;
    // Hashing a password is slow in a debug build, so there are few connections.
    let builder = PostgresStore::builder(&url).credentials(user, "a").pool_size(2);
    Some((builder.connect().await.unwrap(), url))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manuals_grants_are_enough_for_keys() {
    let (store, _) = or_skip!(store_with_rights_for("keys").await);
    contract::idempotent_repository(store.idempotent_repository("shop").unwrap()).await;
    contract::idempotent_revoking(store.idempotent_repository("shop").unwrap()).await;
    let running = running(&store, [route! {
        from("direct:in").idempotent_consumer(body(), repository = "postgres", transactional = true) {}
    }]).await;
    running.send(Message::new("order")).await.unwrap();
    let error = store.claim_check_repository("shop").unwrap().get("a").await.unwrap_err();
    assert!(error.to_string().contains("permission denied for table camel_payloads"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manuals_grants_are_enough_for_payloads() {
    let (store, url) = or_skip!(store_with_rights_for("payloads").await);
    contract::claim_check_repository(store.claim_check_repository("shop").unwrap()).await;
    let brief = store.retention(Duration::from_secs(1)).claim_check_repository("brief").unwrap();
    brief.set("a", Message::default()).await.unwrap();
    brief.push("a", Message::default()).await.unwrap();
    for table in ["camel_payloads", "camel_stacks"] {
        let rows = format!("{table} WHERE namespace = 'brief'");
        eventually("it was swept", async || Postgres::count(&url, &rows).await == 0).await;
    }
}

#[tokio::test]
async fn the_manuals_grants_are_enough_for_the_outbox() {
    let (store, url) = or_skip!(store_with_rights_for("the outbox").await);
    let logs = Logs::capture();
    let context = CamelContext::new();
    context.register_connection("postgres", store).unwrap();
    let routes = [
        route! { from("direct:in").to("outbox:paid?key=one").to("outbox:paid") },
        route! { from("outbox:paid?redelivery_delay=10ms").allow(poison_message).step(Flaky::failing(1)).to("mock:paid") },
    ];
    let running = support::Running::on(context, routes).await;
    for body in ["first", "second"] {
        running.send(Message::new(body)).await.unwrap();
    }
    arrived(&running, "paid", 4).await;
    eventually("all were deleted", async || Postgres::count(&url, "camel_outbox").await == 0).await;
    assert!(running.health().await.is_ready());
    running.stop().await.unwrap();
    assert_eq!(logs.lines_with("permission denied").first(), None);
}
