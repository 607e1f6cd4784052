//! The memory repositories and the registries.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{
    ClaimCheckRegistry, IdempotentRegistry, KeyState, LeaseOwner, Leases, NamedRegistry,
    SharedClaimCheckRegistry, SharedIdempotentRegistry, contract,
};
use support::Logs;
use tokio::time::advance;

const SECOND: Duration = Duration::from_secs(1);

fn is_missing(read: &Result<Message, CamelError>) -> bool {
    matches!(read, Err(CamelError::RouteError(_)))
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

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn both_keep_their_contracts() {
    contract::claim_check_repository(Arc::new(MemoryClaimCheckRepository::new())).await;
    contract::idempotent_repository(Arc::new(MemoryIdempotentRepository::new())).await;
    contract::idempotent_revoking(Arc::new(MemoryIdempotentRepository::new())).await;
}

#[tokio::test(start_paused = true)]
async fn both_forget_by_their_retention() {
    contract::claim_check_retention(
        Arc::new(MemoryClaimCheckRepository::new().retention(SECOND)),
        SECOND,
    )
    .await;
    contract::idempotent_retention(
        Arc::new(MemoryIdempotentRepository::new().retention(SECOND)),
        SECOND,
    )
    .await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "`remove` must remove no other key")]
async fn the_contract_catches_a_repository_that_forgets_too_soon() {
    contract::idempotent_repository(Arc::new(MemoryIdempotentRepository::new().max_keys(3))).await;
}

#[tokio::test(start_paused = true)]
async fn the_memory_keys_follow_a_plain_list_through_removal_expiry_and_eviction() {
    let (mut random, _quiet) = (fastrand::Rng::with_seed(2026), Logs::capture());
    let keys = MemoryIdempotentRepository::new().max_keys(40).retention(Duration::from_mins(5));
    let mut model: Vec<(String, tokio::time::Instant)> = Vec::new();
    for step in 0..30_000 {
        // Some are too long to be kept inline.
        let number = random.usize(..60);
        let key = format!("{number:0number$}");
        model.retain(|(_, added)| added.elapsed() < Duration::from_mins(5));
        let is_held = model.iter().any(|(held, _)| *held == key);
        assert_eq!(keys.contains(&key).await.unwrap(), is_held, "at step {step}");
        if number > 5 && random.u8(..10) < [1, 7][step / 3000 % 2] {
            keys.remove(&key).await.unwrap();
            model.retain(|(held, _)| *held != key);
        } else {
            assert_eq!(keys.add(&key).await.unwrap(), !is_held);
            model.extend((!is_held).then(|| (key, tokio::time::Instant::now())));
            model.drain(..model.len().saturating_sub(40));
        }
        tokio::time::advance(Duration::from_secs(u64::from(step % 12_000 < 6000))).await;
    }
    assert!(keys.evicted() > 0);
}

#[tokio::test]
async fn a_large_repository_keeps_its_max_keys_and_few_more() {
    let (keys, _quiet) = (MemoryIdempotentRepository::new().max_keys(70_000), Logs::capture());
    for number in 0..100_000 {
        keys.add(&number.to_string()).await.unwrap();
        assert!(number >= 70_000 || keys.evicted() == 0);
    }
    assert!((26_500..=30_000).contains(&keys.evicted()));
}

#[tokio::test]
async fn room_that_was_freed_under_any_key_can_be_used_under_any_other() {
    let payloads = MemoryClaimCheckRepository::new().max_payloads(3);
    for round in 0..100 {
        let names = [0, 1, 2].map(|number| format!("{round}-{number}"));
        for name in &names {
            payloads.set(name, Message::new("a")).await.unwrap();
        }
        assert!(matches!(
            payloads.push("more", Message::new("a")).await,
            Err(CamelError::RepositoryFull(_))
        ));
        for name in &names {
            payloads.get_and_remove(name).await.unwrap();
        }
    }
}

#[test]
fn room_that_was_freed_on_any_thread_can_be_used_on_any_other() {
    let payloads = MemoryClaimCheckRepository::new().max_payloads(3);
    let fill_and_empty = async || {
        for name in ["a", "b", "c"] {
            payloads.set(name, Message::new("a")).await.unwrap();
        }
        let refused = payloads.set("d", Message::new("a")).await;
        assert!(matches!(refused, Err(CamelError::RepositoryFull(_))), "{refused:?}");
        for name in ["a", "b", "c"] {
            payloads.remove(name).await.unwrap();
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for _ in 0..20 {
        std::thread::scope(|scope| {
            scope.spawn(|| runtime.block_on(fill_and_empty()));
        });
    }
}
