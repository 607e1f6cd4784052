//! Calls that Redis did not run are retried. Calls that it may have run are not.

use camel_runtime::BodyStream;
use camel_runtime::prelude::*;
use support::servers::{Redis, eventually, free_port};
use support::{Logs, or_skip};

use crate::claim_checks::{ALL, ClaimChecks, KEY};

async fn claim_checks(redis: &Redis) -> ClaimChecks<RedisClaimCheckRepository> {
    ClaimChecks::on(RedisClaimCheckRepository::connect(&redis.url(), "shop").await.unwrap()).await
}

#[tokio::test]
async fn a_call_whose_connection_is_refused_is_retried() {
    let mut redis = or_skip!(Redis::durable());
    let _quiet = Logs::capture();
    let checks = claim_checks(&redis).await;
    redis.kill();
    // This finds the old connection broken.
    checks.repository.get(KEY).await.unwrap_err();
    checks.assert_retried(&ALL).await;
    redis.revive();
    eventually("it answered", async || checks.repository.get(KEY).await.is_ok()).await;
    checks.assert_untouched().await;
}

#[tokio::test]
async fn a_call_that_the_server_refuses_is_retried() {
    let _quiet = Logs::capture();
    let demotion = format!("REPLICAOF 127.0.0.1 {}", free_port());
    for (refuse, allow) in [
        (demotion.as_str(), "REPLICAOF NO ONE"),
        ("ACL SETUSER default -getdel -@scripting", "ACL SETUSER default +@all"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
    ] {
        let redis = or_skip!(Redis::start());
        let checks = claim_checks(&redis).await;
        redis.ask::<()>(refuse);
        checks.assert_retried(&ALL).await;
        redis.ask::<()>(allow);
        checks.assert_untouched().await;
    }
}

#[tokio::test]
async fn a_script_that_is_refused_halfway_is_retried_only_if_it_cannot_have_written() {
    let redis = or_skip!(Redis::start());
    let _quiet = Logs::capture();
    let checks = claim_checks(&redis).await;
    redis.ask::<()>("ACL SETUSER default -rpop -pttl");
    checks.assert_retried(&["Pop"]).await;
    checks.assert_in_doubt("Push").await;
    assert_eq!(redis.ask::<usize>("LLEN camel:shop:stack:ticket"), 2);
}

#[tokio::test]
async fn an_unreadable_payload_that_cannot_be_written_back_is_an_incident() {
    let redis = or_skip!(Redis::start());
    let _quiet = Logs::capture();
    let checks = claim_checks(&redis).await;
    redis.ask::<()>("SET camel:shop:payload:ticket junk");
    redis.ask::<()>("ACL SETUSER default -set");
    checks.assert_in_doubt("GetAndRemove").await;
}

#[tokio::test]
async fn a_push_whose_body_cannot_be_read_is_retried_and_is_no_outage() {
    let redis = or_skip!(Redis::start());
    let _quiet = Logs::capture();
    let checks = claim_checks(&redis).await;
    let open = || std::future::ready(Err::<&[u8], _>(std::io::Error::other("gone")));
    let (error, calls, incidents) =
        checks.fail("Push", BodyStream::reopening(open, 10).into()).await;
    assert!(matches!(error, CamelError::Endpoint(_)), "{error:?}");
    assert_eq!((error.class(), calls, incidents), (camel_runtime::ErrorClass::FailedAttempt, 2, 0));
}

#[tokio::test]
async fn a_command_that_the_server_does_not_know_is_shown_without_its_arguments() {
    let redis = or_skip!(Redis::with("rename-command EVALSHA ''"));
    let payloads = crate::payloads(&redis.url()).await;
    let errors = [
        payloads.push("a", Message::new("hunter2")).await.unwrap_err(),
        payloads.pop("a").await.unwrap_err(),
    ];
    for shown in errors.map(|error| format!("{error:?}")) {
        assert!(shown.contains("unknown command") && !shown.contains("with args"), "{shown}");
    }
}

#[tokio::test]
async fn a_call_whose_server_dies_and_then_refuses_connections_is_not_retried() {
    let _quiet = Logs::capture();
    for operation in ALL {
        let mut redis = or_skip!(Redis::start());
        let checks = claim_checks(&redis).await;
        redis.ask::<()>("CLIENT PAUSE 60000 WRITE");
        let dying = async {
            let is_sent = || redis.ask::<String>("INFO clients").contains("blocked_clients:1");
            eventually("the call was sent", async || is_sent()).await;
            redis.kill();
        };
        tokio::join!(checks.assert_in_doubt(operation), dying);
    }
}
