//! The memory repositories and the registries.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{
    Claim, ClaimCheckRegistry, IdempotentRegistry, KeyState, LeaseOwner, Leases, NamedRegistry,
    SharedClaimCheckRegistry, SharedIdempotentRegistry,
};
use support::{Logs, text, with_id};
use tokio::time::advance;

const SECOND: Duration = Duration::from_secs(1);

fn is_missing(read: &Result<Message, CamelError>) -> bool {
    matches!(read, Err(CamelError::RouteError(_)))
}

#[tokio::test]
async fn a_payload_keeps_its_headers_and_set_replaces_it() {
    let payloads = MemoryClaimCheckRepository::new();
    assert_eq!(payloads.name(), "memory");
    for id in [1, 2] {
        payloads.set("k", with_id(id, "body")).await.unwrap();
        assert_eq!(payloads.get("k").await.unwrap(), with_id(id, "body"));
    }
    assert_eq!(payloads.get_and_remove("k").await.unwrap(), with_id(2, "body"));
    assert!(is_missing(&payloads.get("k").await));
    assert!(is_missing(&payloads.get_and_remove("k").await));
}

#[tokio::test]
async fn removing_what_is_not_there_succeeds() {
    let (payloads, keys) = (MemoryClaimCheckRepository::new(), MemoryIdempotentRepository::new());
    payloads.set("k", Message::default()).await.unwrap();
    keys.add("k").await.unwrap();
    for _ in 0..2 {
        payloads.remove("k").await.unwrap();
        keys.remove("k").await.unwrap();
    }
    assert!(is_missing(&payloads.get("k").await));
    assert!(!keys.contains("k").await.unwrap());
}

#[tokio::test]
async fn stacks_are_per_key_and_apart_from_single_values() {
    let payloads = MemoryClaimCheckRepository::new();
    for (key, body) in [("a", "a1"), ("b", "b1"), ("a", "a2")] {
        payloads.push(key, Message::new(body)).await.unwrap();
    }
    assert!(is_missing(&payloads.get("a").await));
    payloads.set("a", Message::new("single")).await.unwrap();
    payloads.remove("b").await.unwrap();
    for (key, body) in [("a", "a2"), ("a", "a1"), ("b", "b1")] {
        assert_eq!(text(&payloads.pop(key).await.unwrap()), body);
    }
    assert!(is_missing(&payloads.pop("a").await));
    assert_eq!(text(&payloads.get("a").await.unwrap()), "single");
}

#[tokio::test(start_paused = true)]
async fn payloads_expire_after_their_retention() {
    for (payloads, retention) in [
        (MemoryClaimCheckRepository::new().retention(SECOND), SECOND),
        (MemoryClaimCheckRepository::new(), Duration::from_hours(24)),
    ] {
        payloads.set("k", Message::default()).await.unwrap();
        payloads.push("k", Message::default()).await.unwrap();
        advance(retention / 2).await;
        payloads.get("k").await.unwrap();
        advance(retention / 2).await;
        assert!(is_missing(&payloads.get("k").await));
        assert!(is_missing(&payloads.pop("k").await));
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_repository_refuses_and_evicts_nothing_until_payloads_expire() {
    let payloads = MemoryClaimCheckRepository::new().max_payloads(2).retention(SECOND * 60);
    payloads.set("a", Message::new("a")).await.unwrap();
    payloads.push("b", Message::new("b")).await.unwrap();
    for refused in
        [payloads.set("c", Message::default()).await, payloads.push("b", Message::default()).await]
    {
        assert!(matches!(refused, Err(CamelError::RepositoryFull(_))), "{refused:?}");
    }
    payloads.set("a", Message::new("replaced")).await.unwrap();
    assert_eq!(payloads.len(), 2);

    advance(SECOND * 60).await;
    payloads.set("c", Message::default()).await.unwrap();
    assert_eq!(payloads.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_its_owners_until_it_lapses() {
    let (keys, lease) = (MemoryIdempotentRepository::new(), SECOND / 2);
    let (first, second) = (LeaseOwner::unique(), LeaseOwner::unique());
    assert_eq!(keys.claim("k", first, lease).await.unwrap(), Claim::Acquired);
    advance(SECOND / 10).await;
    assert_eq!(keys.claim("k", second, lease).await.unwrap(), Claim::InFlight);
    assert!(keys.contains("k").await.unwrap());
    assert!(!keys.add("k").await.unwrap());
    assert!(!keys.renew("k", second, lease).await.unwrap());
    assert!(!keys.release("k", second).await.unwrap());

    advance(SECOND).await;
    assert!(!keys.renew("k", first, lease).await.unwrap());
    assert_eq!(keys.claim("k", second, lease).await.unwrap(), Claim::Acquired);
    for _ in 0..2 {
        keys.confirm("k").await.unwrap();
    }
    assert!(!keys.release("k", second).await.unwrap());
    assert_eq!(keys.claim("k", first, lease).await.unwrap(), Claim::Done);
}

#[tokio::test(start_paused = true)]
async fn a_done_key_is_kept_for_a_day() {
    let keys = MemoryIdempotentRepository::new();
    assert!(keys.add("k").await.unwrap());
    advance(Duration::from_hours(23)).await;
    assert!(!keys.add("k").await.unwrap());
    advance(Duration::from_hours(1)).await;
    assert!(keys.add("k").await.unwrap());
}

#[tokio::test]
async fn past_max_keys_the_oldest_done_key_goes_and_never_one_in_flight() {
    let (keys, logs) = (MemoryIdempotentRepository::new().max_keys(2), Logs::capture());
    keys.claim("flying", LeaseOwner::unique(), SECOND * 3600).await.unwrap();
    for key in ["a", "b", "c"] {
        keys.add(key).await.unwrap();
    }
    let expected = [("flying", KeyState::InFlight), ("a", KeyState::Absent), ("b", KeyState::Done)];
    for (key, state) in expected {
        assert_eq!(keys.inspect(key).await.unwrap(), state, "{key}");
    }
    assert_eq!(keys.evicted(), 1);
    assert_eq!(logs.lines_with("`max_keys`").len(), 1);
}

#[test]
fn a_registry_refuses_a_name_twice_and_keeps_the_first() {
    let registry: NamedRegistry<str> = NamedRegistry::new();
    registry.register("a", "first".into()).unwrap();
    let error = registry.register("a", "second".into()).unwrap_err();
    assert!(error.to_string().contains("`a`"), "{error}");
    assert_eq!(registry.get("a").as_deref(), Some("first"));
    assert!(registry.get("b").is_none());
}

#[test]
fn the_registry_aliases_hold_repositories() {
    let payloads: SharedClaimCheckRegistry = Arc::new(ClaimCheckRegistry::new());
    let keys: SharedIdempotentRegistry = Arc::new(IdempotentRegistry::new());
    payloads.register("a", Arc::new(MemoryClaimCheckRepository::new())).unwrap();
    keys.register("a", Arc::new(MemoryIdempotentRepository::new())).unwrap();
    assert_eq!(payloads.get("a").unwrap().name(), keys.get("a").unwrap().name());
}

#[test]
fn a_context_starts_with_memory_repositories_and_refuses_a_name_twice() {
    let context = CamelContext::builder().build();
    assert!(context.claim_check_repository("memory").is_some());
    assert!(context.idempotent_repository("memory").is_some());
    assert!(context.claim_check_repository("other").is_none());

    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    let keys = Arc::new(MemoryIdempotentRepository::new());
    assert!(context.register_claim_check_repository("memory", payloads.clone()).is_err());
    assert!(context.register_idempotent_repository("memory", keys).is_err());
    context.clone().register_claim_check_repository("other", payloads).unwrap();
    assert!(context.claim_check_repository("other").is_some());

    context.register_connection("broker", 1).unwrap();
    assert!(context.register_connection("broker", 2).is_err());
}
