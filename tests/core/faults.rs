//! A fault at any point leaves no key stuck and no payload lost.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{KeyState, Leases};
use parking_lot::Mutex;
use support::{Fault, Faulty, Logs, Running, text};
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Error,
    Panic,
    /// The step never ends, and the sender drops its future.
    Dropped,
}

type Plan = Arc<Mutex<Option<(u8, Mishap)>>>;

/// A step that goes wrong once, if the plan names it.
struct Trap(u8, Plan);

impl Processor for Trap {
    async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
        let sprung = self.1.lock().take_if(|(place, _)| *place == self.0);
        match sprung {
            None => Ok(()),
            Some((_, Mishap::Error)) => Err("planned".into()),
            Some((_, Mishap::Panic)) => panic!("planned"),
            Some((_, Mishap::Dropped)) => pending().await,
        }
    }
}

/// A route that uses every repository call, with a trap between each two steps.
struct Rig {
    running: Running,
    keys: Arc<Faulty<MemoryIdempotentRepository>>,
    payloads: Arc<Faulty<MemoryClaimCheckRepository>>,
    plan: Plan,
}

const TRAPS: u8 = 10;

impl Rig {
    async fn new() -> Self {
        let keys = Faulty::over(MemoryIdempotentRepository::new());
        let payloads = Faulty::over(MemoryClaimCheckRepository::new());
        payloads.inner.set("taken", Message::new("a")).await.unwrap();
        payloads.inner.push("popped", Message::new("b")).await.unwrap();
        payloads.inner.set("read", Message::new("c")).await.unwrap();
        let plan = Plan::default();
        let trap = |place| Trap(place, plan.clone());
        let outer = route! {
            from("direct:in").allow(shared_constant_key)
                .step(trap(0))
                .idempotent_consumer("outer-${body}", repository = keys, namespace = "n") {
                    .step(trap(1))
                    .claim_check(Set, "own-${routeId}", repository = payloads)
                    .step(trap(2))
                    .claim_check(Get, "read", repository = payloads, remove_on_success = true)
                    .step(trap(3))
                    .to("direct:inner")
                    .step(trap(7))
                    .claim_check(GetAndRemove, "own-${routeId}", repository = payloads)
                    .step(trap(8))
                }
                .step(trap(9))
                .to("mock:out")
        };
        let inner = route! {
            from("direct:inner").idempotent_consumer(body(), repository = keys) {
                .step(trap(4))
                .claim_check(GetAndRemove, "taken", repository = payloads)
                .step(trap(5))
                .claim_check(Pop, "popped", repository = payloads)
                .step(trap(6))
            }
        };
        Self { running: Running::routes([outer, inner]).await, keys, payloads, plan }
    }

    /// True if the exchange succeeded. It returns once settling has ended, and no lease has lapsed.
    async fn attempt(&self) -> bool {
        let sent = timeout(Duration::from_secs(5), self.running.send(Message::new("1"))).await;
        sleep(Duration::from_secs(5)).await;
        matches!(sent, Ok(Ok(_)))
    }

    async fn key_states(&self) -> [KeyState; 2] {
        let keys = &self.keys.inner;
        [keys.inspect("n\u{1f}outer-1").await.unwrap(), keys.inspect("c").await.unwrap()]
    }

    async fn assert_the_retry_does_it_all(&self, case: &str) {
        assert_eq!(self.key_states().await, [KeyState::Absent; 2], "{case}");
        assert!(self.attempt().await, "{case}");
        self.assert_done(case).await;
    }

    async fn assert_done(&self, case: &str) {
        assert_eq!(self.running.bodies("out"), ["1"], "{case}");
        assert_eq!(self.key_states().await, [KeyState::Done; 2], "{case}");
        assert!(self.payloads.inner.is_empty(), "{case}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_a_panic_or_a_dropped_future_at_any_step_is_undone() {
    for place in 0..TRAPS {
        for mishap in [Mishap::Error, Mishap::Panic, Mishap::Dropped] {
            let (rig, case) = (Rig::new().await, format!("{mishap:?} at {place}"));
            *rig.plan.lock() = Some((place, mishap));
            assert!(!rig.attempt().await, "{case}");
            assert_eq!(rig.payloads.inner.len(), 3, "{case}");
            rig.assert_the_retry_does_it_all(&case).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn any_fault_in_a_call_that_can_be_repeated_is_undone() {
    for call in ["claim", "set", "get"] {
        for fault in [Fault::Outage, Fault::LostReply, Fault::Panic, Fault::Silence] {
            let (rig, case) = (Rig::new().await, format!("{fault:?} in {call}"));
            rig.keys.fail(call, fault, 1);
            rig.payloads.fail(call, fault, 1);
            assert!(!rig.attempt().await, "{case}");
            rig.assert_the_retry_does_it_all(&case).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_take_that_fails_with_no_effect_is_undone() {
    for call in ["get_and_remove", "pop"] {
        for fault in [Fault::Outage, Fault::Panic] {
            let (rig, case) = (Rig::new().await, format!("{fault:?} in {call}"));
            rig.payloads.fail(call, fault, 1);
            assert!(!rig.attempt().await, "{case}");
            rig.assert_the_retry_does_it_all(&case).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_take_with_an_unknown_outcome_is_not_repeated_and_is_reported() {
    for call in ["get_and_remove", "pop"] {
        for fault in [Fault::LostReply, Fault::Silence] {
            let (rig, logs) = (Rig::new().await, Logs::capture());
            rig.payloads.fail(call, fault, 1);
            assert!(!rig.attempt().await);
            assert_eq!(rig.payloads.calls().iter().filter(|made| **made == call).count(), 1);
            assert_eq!(rig.key_states().await, [KeyState::Absent; 2]);
            assert_eq!(rig.running.incidents().unknown_outcomes, 1);
            assert_eq!(logs.lines_with("may have taken effect").len(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_fault_while_settling_is_ridden_out() {
    for fault in [Fault::Outage, Fault::LostReply, Fault::Panic] {
        for call in ["confirm", "remove"] {
            let rig = Rig::new().await;
            rig.keys.fail(call, fault, 2);
            rig.payloads.fail(call, fault, 2);
            assert!(rig.attempt().await);
            rig.assert_done(&format!("{fault:?} in {call}")).await;
        }
        let rig = Rig::new().await;
        rig.keys.fail("release", fault, 2);
        *rig.plan.lock() = Some((9, Mishap::Error));
        assert!(!rig.attempt().await);
        rig.assert_the_retry_does_it_all(&format!("{fault:?} in release")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_sender_that_leaves_while_its_exchange_settles_does_not_cut_that_short() {
    let rig = Rig::new().await;
    rig.keys.fail("confirm", Fault::Outage, 3);
    timeout(Duration::from_millis(10), rig.running.send(Message::new("1"))).await.unwrap_err();
    rig.running.stop().await.unwrap();
    rig.assert_done("dropped while confirming").await;
}

#[tokio::test(start_paused = true)]
async fn a_key_that_cannot_be_released_lapses() {
    let rig = Rig::new().await;
    rig.keys.fail("release", Fault::Outage, usize::MAX);
    *rig.plan.lock() = Some((1, Mishap::Error));
    assert!(!rig.attempt().await);
    assert_eq!(rig.running.incidents().unreleased_keys, 1);
    sleep(Duration::from_secs(30)).await;
    rig.assert_the_retry_does_it_all("after the lease").await;
}

#[tokio::test(start_paused = true)]
async fn a_put_back_that_fails_is_logged_and_counted() {
    let (rig, logs) = (Rig::new().await, Logs::capture());
    rig.payloads.fail("push", Fault::Outage, 1);
    *rig.plan.lock() = Some((6, Mishap::Error));
    assert!(!rig.attempt().await);
    assert_eq!(rig.running.incidents().failed_put_backs, 1);
    assert_eq!(logs.lines_with("cannot put back the payload under the key `popped`").len(), 1);
    assert_eq!(text(&rig.payloads.get("taken").await.unwrap()), "a");
}

#[tokio::test]
async fn a_step_that_replaces_its_exchange_fails_and_frees_the_key() {
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id")) {
            .filter("${body} == 'replace'") {
                .process(|exchange| {
                    *exchange = Exchange::new(Message::default());
                    Ok(())
                })
            }
            .to("mock:out")
        }
    })
    .await;
    let error = running.send(support::with_id(1, "replace")).await.unwrap_err();
    assert!(error.to_string().contains("exchange.input"), "{error}");
    running.send(support::with_id(1, "retry")).await.unwrap();
    assert_eq!(running.bodies("out"), ["retry"]);
}
