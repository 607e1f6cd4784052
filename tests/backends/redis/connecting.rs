use std::time::Duration;

use camel_runtime::Tls;
use camel_runtime::prelude::*;
use support::or_skip;
use support::servers::{Certificates, Redis, free_port};

pub async fn refusal(url: &str) -> String {
    let error = RedisIdempotentRepository::connect(url, "shop").await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(!text.contains("hunter2"), "{text}");
    text
}

#[tokio::test]
async fn a_password_a_user_and_a_database_come_from_the_url_or_the_builder() {
    let redis = or_skip!(Redis::with("requirepass p@ss/word\nuser app on >other ~camel:* +@all"));
    let url = |user_info: &str| format!("redis://{user_info}127.0.0.1:{}/3", redis.port);
    assert!(crate::keys(&url(":p%40ss%2Fword@")).await.add("a").await.unwrap());
    let builder =
        RedisIdempotentRepository::builder(&url(":hunter2@"), "shop").credentials("app", "other");
    assert!(!format!("{builder:?}").contains("hunter2"));
    assert!(builder.connect().await.unwrap().contains("a").await.unwrap());
    assert!(!crate::keys(&url("app:other@").replace("/3", "")).await.contains("a").await.unwrap());

    for user_info in [":hunter2@", "app:hunter2@", ""] {
        let refusal = refusal(&url(user_info)).await;
        assert!(
            ["auth", "password"].iter().any(|word| refusal.to_lowercase().contains(word)),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_wrong_url_or_setting_is_explained() {
    for (url, explanation) in [
        ("http://:hunter2@host", "`redis://`"),
        ("redis://:hunter2@a,b", "redis+cluster://"),
        ("redis+sentinel://:hunter2@a", "master's name"),
        ("redis://:hunter2@a/one", "database"),
        (&format!("redis://:hunter2@127.0.0.1:{}", free_port()), "cannot connect to 127.0.0.1"),
    ] {
        assert!(refusal(url).await.contains(explanation), "{url}");
    }
    let builder = |namespace| RedisIdempotentRepository::builder("redis://127.0.0.1:1", namespace);
    for (builder, explanation) in [
        (builder(""), "namespace"),
        (builder("a").retention(Duration::ZERO), "`retention`"),
        (builder("a").tls(Tls::new()), "`tls`"),
    ] {
        assert!(builder.connect().await.unwrap_err().to_string().contains(explanation));
    }
}

#[tokio::test]
async fn tls_checks_the_server_and_presents_a_certificate() {
    let certificates = or_skip!(Certificates::make());
    let [ca, leaf, key] = ["ca.pem", "leaf.pem", "leaf.key"].map(|name| certificates.path(name));
    let settings = format!(
        "port 0\ntls-port {{port}}\ntls-ca-cert-file {ca}\ntls-cert-file {leaf}\ntls-key-file {key}"
    );
    let redis = or_skip!(Redis::with(&settings));
    let url = format!("rediss://127.0.0.1:{}", redis.port);
    let keys = RedisIdempotentRepository::builder(&url, "shop")
        .tls(certificates.tls())
        .connect()
        .await
        .unwrap();
    assert!(keys.add("a").await.unwrap());
    assert!(refusal(&url).await.contains("certificate"));
}

#[tokio::test]
async fn a_server_without_auth_does_not_get_the_password_quoted() {
    let redis = or_skip!(Redis::with("rename-command AUTH ''"));
    for scheme in ["redis", "redis+cluster"] {
        let refusal = refusal(&format!("{scheme}://:hunter2@127.0.0.1:{}", redis.port)).await;
        assert!(refusal.contains("AUTH"), "{refusal}");
    }
}
