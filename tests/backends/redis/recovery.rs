use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, LeaseOwner, Leases};
use support::servers::{Proxy, Redis, eventually};
use support::{Logs, Running, or_skip};

use crate::{keys, payloads};

const HOUR: Duration = Duration::from_hours(1);

#[tokio::test]
async fn a_restart_between_calls_goes_unnoticed() {
    let mut redis = or_skip!(Redis::durable());
    let (keys, payloads) = (keys(&redis.url()).await, payloads(&redis.url()).await);
    keys.confirm("a").await.unwrap();
    payloads.push("a", Message::new("payload")).await.unwrap();
    redis.kill();
    redis.revive();
    eventually("it loaded its data", async || redis.try_ask::<u32>("DBSIZE").is_ok()).await;
    // Long enough for a connection to be tried before a `pop`.
    tokio::time::sleep(Duration::from_millis(150)).await;
    assert_eq!(keys.claim("a", LeaseOwner::unique(), HOUR).await.unwrap(), Claim::Done);
    assert_eq!(payloads.pop("a").await.unwrap(), Message::new("payload"));
}

#[tokio::test]
async fn an_outage_is_not_a_missing_payload_and_ends_with_the_server_back() {
    let mut redis = or_skip!(Redis::durable());
    let payloads = payloads(&redis.url()).await;
    payloads.set("a", Message::default()).await.unwrap();
    redis.kill();
    assert!(matches!(payloads.get("a").await, Err(CamelError::Repository(_))));
    redis.revive();
    eventually("it answered", async || payloads.get("a").await.is_ok()).await;
}

#[tokio::test]
async fn a_silent_connection_is_replaced_and_a_take_on_it_is_not_repeated() {
    let redis = or_skip!(Redis::start());
    let proxy = Proxy::to(redis.port).await;
    let url = format!("redis://127.0.0.1:{}", proxy.port);
    let payloads = RedisClaimCheckRepository::builder(&url, "shop")
        .timeout(Duration::from_secs(1))
        .connect()
        .await
        .unwrap();
    for number in 0..4 {
        payloads.push("a", Message::new(number)).await.unwrap();
    }
    payloads.pop("a").await.unwrap();
    proxy.go_silent();
    // On a slow machine the connection is tried first, and the take then succeeds on another.
    if let Err(error) = payloads.pop("a").await {
        assert!(
            matches!(error, CamelError::Repository(_))
                && error.to_string().contains("no answer within 1s"),
            "{error}"
        );
    }
    assert_eq!(payloads.pop("a").await.unwrap(), Message::new(1));
}

#[tokio::test]
async fn readiness_fails_while_the_server_is_away_and_liveness_holds() {
    let (mut redis, _quiet) = (or_skip!(Redis::start()), Logs::capture());
    let (keys, payloads) = (keys(&redis.url()).await, payloads(&redis.url()).await);
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(body(), repository = keys).claim_check(Set, body(), repository = payloads)
    })
    .await;
    assert!(running.health().await.is_ready());
    assert_eq!(redis.ask::<usize>("DBSIZE"), 0);

    redis.kill();
    // Liveness goes by the time between the first failed check and the last.
    for _ in 0..2 {
        let health = running.health().await;
        let failing = health.checks.iter().filter(|check| check.problem.is_some());
        assert_eq!(
            failing.map(|check| &check.name).collect::<Vec<_>>(),
            ["idempotent repository `redis:shop`", "claim-check repository `redis:shop`"]
        );
        assert!(!health.is_ready() && running.is_live());
    }

    redis.revive();
    eventually("it was ready", async || running.health().await.is_ready()).await;
    assert!(running.is_live());
    running.send(Message::new("order")).await.unwrap();
}
