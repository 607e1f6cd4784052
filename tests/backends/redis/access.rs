//! Certificates that need a setting, passwords that rotate, and the least rights.

use std::sync::Arc;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::servers::{Certificates, Redis, eventually};
use support::{Logs, or_skip};

use crate::topologies::{assert_follows_a_stack_to_a_new_node, cluster};
use crate::{assert_both_keep_their_contracts, keys};

const MANUAL: &str = include_str!("../../../docs/redis.md");

#[tokio::test]
async fn a_self_signed_certificate_and_one_for_another_host_each_need_their_own_setting() {
    let certificates = or_skip!(Certificates::self_signed());
    let [ca, leaf, key] = ["ca.pem", "leaf.pem", "leaf.key"].map(|name| certificates.path(name));
    let redis = or_skip!(Redis::with(&format!(
        "port 0\ntls-port {{port}}\ntls-ca-cert-file {ca}\ntls-cert-file {leaf}\ntls-key-file {key}\nrequirepass a"
    )));
    let connect = |url: &str, tls| {
        let url = url.replace("PORT", &redis.port.to_string());
        RedisIdempotentRepository::builder(&url, "shop").credentials("", "a").tls(tls).connect()
    };
    let self_signed = || certificates.tls().allow_self_signed();
    for (url, tls) in [
        ("rediss://127.0.0.1:PORT", self_signed()),
        ("redis://127.0.0.1:PORT/1?ssl=true", self_signed()),
        ("valkeys://localhost:PORT/2", self_signed().allow_any_host_name()),
    ] {
        assert!(connect(url, tls).await.unwrap().add("a").await.unwrap(), "{url}");
    }
    let stranger = or_skip!(Certificates::self_signed()).tls();
    for (url, tls, reason) in [
        ("rediss://127.0.0.1:PORT", certificates.tls(), "invalid peer"),
        ("rediss://localhost:PORT", self_signed(), "`Tls::allow_any_host_name`"),
        ("rediss://127.0.0.1:PORT", stranger.allow_self_signed(), "invalid peer"),
        ("rediss+cluster://127.0.0.1:PORT", self_signed(), "`allow_self_signed` is not supported"),
    ] {
        let error = connect(url, tls).await.unwrap_err().to_string();
        assert!(error.contains(reason), "{url}: {error}");
    }
}

async fn assert_follows_a_password_that_rotates(nodes: &[Redis], url: &str) {
    let on_all = |command: &str| nodes.iter().for_each(|node| node.ask::<()>(command));
    on_all("ACL SETUSER app on >first ~* +@all");
    let password = Arc::new(Mutex::new("first"));
    let vault = Arc::clone(&password);
    let builder = RedisIdempotentRepository::builder(url, "shop").credentials_from(move || {
        std::future::ready(Ok(("app".to_owned(), (*vault.lock()).to_owned())))
    });
    let keys = builder.connect().await.unwrap();
    keys.add("before").await.unwrap();
    on_all("ACL SETUSER app resetpass >second");
    on_all("CLIENT KILL USER app");
    keys.contains("before").await.unwrap_err();
    *password.lock() = "second";
    eventually("it signed in again", async || keys.contains("before").await.unwrap_or(false)).await;
}

#[tokio::test]
async fn a_callback_gives_the_password_of_each_new_connection() {
    let redis = or_skip!(Redis::start());
    let url = redis.url();
    assert_follows_a_password_that_rotates(&[redis], &url).await;
    let (nodes, url) = or_skip!(cluster("").await);
    assert_follows_a_password_that_rotates(&nodes, &url).await;

    let builder = RedisIdempotentRepository::builder(&url, "shop");
    let error =
        builder.credentials_from(async || Err("sealed".into())).connect().await.unwrap_err();
    assert!(error.to_string().contains("`credentials_from` failed: sealed"), "{error}");
}

/// Makes the manual's user, with the rights of the table's row that starts with `place`.
fn make_user(redis: &Redis, place: Option<&str>) {
    let line = |start: &str| MANUAL.lines().find(|line| line.starts_with(start)).unwrap();
    redis.ask::<()>(&line("ACL SETUSER app").replace("orders", "shop"));
    if let Some(place) = place {
        let rights = line(&format!("| {place}")).split('`').nth(1).unwrap().replace('\\', "");
        redis.ask::<()>(&format!("ACL SETUSER app {rights}"));
    }
}

async fn assert_nothing_is_refused(nodes: &[Redis], url: &str) {
    let logs = Logs::capture();
    assert_both_keep_their_contracts(url).await;
    keys(url).await.lifecycle().unwrap().start().await.unwrap();
    assert_eq!(logs.text(), "");
    for node in nodes {
        let mut refusals: Vec<redis::Value> = node.ask("ACL LOG");
        // A cluster's client offers its name, and goes on if that is refused.
        refusals.retain(|refusal| !format!("{refusal:?}").contains("client|setinfo"));
        assert_eq!(refusals, []);
    }
}

#[tokio::test]
async fn the_manuals_rights_are_enough_for_one_server_a_database_and_sentinels() {
    for (place, path) in [(None, ""), (Some("In a database"), "/2")] {
        let redis = or_skip!(Redis::start());
        make_user(&redis, place);
        let url = format!("redis://app:password@127.0.0.1:{}{path}", redis.port);
        assert_nothing_is_refused(&[redis], &url).await;
    }
    let master = or_skip!(Redis::start());
    make_user(&master, Some("Behind sentinels"));
    let sentinel = or_skip!(Redis::sentinel(&master, ""));
    let url = format!("redis+sentinel://app:password@127.0.0.1:{}/main", sentinel.port);
    assert_nothing_is_refused(&[master], &url).await;
}

#[tokio::test]
async fn the_manuals_rights_are_enough_for_a_cluster() {
    let (nodes, url) = or_skip!(cluster("").await);
    for node in &nodes {
        make_user(node, Some("On a cluster"));
    }
    let url = url.replace("://", "://app:password@");
    assert_nothing_is_refused(&nodes, &url).await;
    assert_follows_a_stack_to_a_new_node(&nodes, &url).await;
}

#[tokio::test]
async fn the_manuals_rights_are_enough_to_put_a_payload_back_on_a_full_server() {
    let redis = or_skip!(Redis::start());
    make_user(&redis, None);
    let payloads = crate::payloads(&redis.url().replace("://", "://app:password@")).await;
    payloads.set("a", Message::new(1)).await.unwrap();
    payloads.push("a", Message::new(2)).await.unwrap();
    redis.ask::<()>("CONFIG SET maxmemory 1");
    payloads.set("a", payloads.get_and_remove("a").await.unwrap()).await.unwrap();
    payloads.push("a", payloads.pop("a").await.unwrap()).await.unwrap();
    assert_eq!(redis.ask::<usize>("DBSIZE"), 2);
}
