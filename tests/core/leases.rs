//! Keys in flight: concurrent duplicates, renewals, and owners that die.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, KeyState, LeaseOwner, Leases};
use support::{Fault, Faulty, Latch, Logs, Running, start_faults};
use tokio::time::{Instant, sleep};

type Keys = Arc<Faulty<MemoryIdempotentRepository>>;

const SECOND: Duration = Duration::from_secs(1);

fn keys() -> Keys {
    Faulty::over(MemoryIdempotentRepository::new())
}

fn one() -> Message {
    Message::new("1")
}

/// A context of its own, as another process would have.
async fn worker(keys: &Keys, work: &Latch) -> Running {
    Running::route(route! {
        from("direct:in").idempotent_consumer(body(), repository = keys, lease = "300ms", max_wait = "1h")
            .step(work.clone())
            .to("mock:out")
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn a_concurrent_duplicate_waits_and_then_skips_the_block() {
    let (keys, work) = (keys(), Latch::closed());
    let (first, second) = (worker(&keys, &work).await, worker(&keys, &work).await);
    let original = first.spawn(one());
    sleep(SECOND).await;
    let concurrent_duplicate = second.spawn(one());
    sleep(SECOND).await;
    assert_eq!(work.arrivals(), 1, "renewals keep the key for many times the lease");
    assert!(!concurrent_duplicate.is_finished());

    work.open();
    original.await.unwrap().unwrap();
    assert!(
        concurrent_duplicate.await.unwrap().unwrap().property("CamelDuplicateMessage").is_some()
    );
    assert_eq!(work.arrivals(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_concurrent_duplicate_takes_over_when_the_first_fails() {
    let (keys, work) = (keys(), Latch::closed());
    let (first, second) = (worker(&keys, &work).await, worker(&keys, &work).await);
    first.mock("out").fail_next(1, "no");
    let original = first.spawn(one());
    work.reached_by(1).await;
    let concurrent_duplicate = second.spawn(one());
    sleep(SECOND).await;

    work.open();
    original.await.unwrap().unwrap_err();
    concurrent_duplicate.await.unwrap().unwrap();
    assert_eq!(second.bodies("out"), ["1"]);
    assert_eq!(keys.inspect("1").await.unwrap(), KeyState::Done);
}

#[tokio::test(start_paused = true)]
async fn the_lease_of_a_dead_worker_lapses_and_the_redelivery_runs() {
    let (keys, work) = (keys(), Latch::closed());
    keys.claim("1", LeaseOwner::unique(), SECOND).await.unwrap();
    work.open();
    let (running, began) = (worker(&keys, &work).await, Instant::now());
    running.send(one()).await.unwrap();
    assert!(began.elapsed() >= SECOND);
    assert_eq!(running.bodies("out"), ["1"]);
    assert_eq!(keys.inspect("1").await.unwrap(), KeyState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_concurrent_duplicate_gives_up_after_twice_the_lease_or_as_in_flight_says() {
    let keys = keys();
    keys.claim("1", LeaseOwner::unique(), SECOND * 3600).await.unwrap();
    let waits =
        route! { from("direct:in").idempotent_consumer(body(), repository = keys).to("mock:out") };
    let fails = route! {
        from("direct:in").idempotent_consumer(body(), repository = keys, in_flight = Fail).to("mock:out")
    };
    let skips = route! {
        from("direct:in").idempotent_consumer(body(), repository = keys, in_flight = Skip).to("mock:out")
    };
    for (route, seconds, is_refused) in [(waits, 60, true), (fails, 0, true), (skips, 0, false)] {
        let (running, began) = (Running::route(route).await, Instant::now());
        let sent = running.send(one()).await;
        assert_eq!(began.elapsed().as_secs(), seconds);
        assert_eq!(matches!(sent, Err(CamelError::KeyInFlight(_))), is_refused, "{sent:?}");
        assert!(running.bodies("out").is_empty());
        assert_eq!(keys.inspect("1").await.unwrap(), KeyState::InFlight);
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_lost_its_lease_starts_no_further_step_and_cannot_release_the_key() {
    let (keys, work) = (keys(), Latch::closed());
    let running = worker(&keys, &work).await;
    keys.fail("renew", Fault::Outage, usize::MAX);
    let original = running.spawn(one());
    sleep(SECOND).await;
    assert_eq!(keys.claim("1", LeaseOwner::unique(), SECOND * 60).await.unwrap(), Claim::Acquired);

    work.open();
    assert!(matches!(original.await.unwrap(), Err(CamelError::LeaseLost(_))));
    assert!(running.bodies("out").is_empty());
    assert_eq!(keys.inspect("1").await.unwrap(), KeyState::InFlight);
    assert_eq!(running.incidents().lost_leases, 1);
}

#[tokio::test(start_paused = true)]
async fn a_few_failed_renewals_do_not_lose_the_lease() {
    let (keys, work) = (keys(), Latch::closed());
    let running = worker(&keys, &work).await;
    keys.fail("renew", Fault::Outage, 3);
    let original = running.spawn(one());
    sleep(SECOND * 2).await;
    work.open();
    original.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_lease_under_a_millisecond_is_refused_at_start() {
    for lease in [Duration::ZERO, Duration::from_micros(999)] {
        let route = route! { from("direct:in").idempotent_consumer(body(), lease = lease) {} };
        let faults = start_faults([route]).await;
        assert!(faults[0].contains("`lease`"), "{faults:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_cannot_be_confirmed_is_acknowledged_counted_and_not_released() {
    let (keys, logs) = (keys(), Logs::capture());
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    payloads.set("1", Message::new("payload")).await.unwrap();
    keys.fail("confirm", Fault::Outage, usize::MAX);
    let context = CamelContext::new();
    let source = context.stub("seda:in").unwrap();
    let route = route! {
        from("seda:in").idempotent_consumer(body(), repository = keys)
            .claim_check(Get, body(), repository = payloads, remove_on_success = true)
    };
    context.add_route(route).unwrap();

    let settled = context.run_until(source.send(one())).await.unwrap().unwrap();
    assert!(settled.is_acknowledged());
    assert!(!keys.calls().contains(&"release"));
    assert!(payloads.get("1").await.is_ok());
    assert_eq!(context.incidents().unconfirmed_keys, 1);
    assert_eq!(logs.lines_with("cannot confirm the key `1`").len(), 1);
}

/// A third party's repository, with the five required methods only.
#[derive(Debug, Default)]
struct Plain(MemoryIdempotentRepository);

#[async_trait]
impl IdempotentRepository for Plain {
    fn name(&self) -> &'static str {
        "plain"
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.0.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.0.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.0.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.0.clear().await
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_leases_concurrent_duplicates_wait_in_the_process_and_the_key_is_added_last() {
    let (keys, work, logs) = (Arc::new(Plain::default()), Latch::closed(), Logs::capture());
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(body(), repository = keys).step(work.clone())
    })
    .await;
    assert_eq!(logs.lines_with("duplicates in other processes can race").len(), 1);
    let sends = [running.spawn(one()), running.spawn(one())];
    sleep(SECOND * 45).await;
    assert!(!keys.contains("1").await.unwrap(), "a crash now must not leave the key");

    work.open();
    for send in sends {
        send.await.unwrap().unwrap();
    }
    assert_eq!(work.arrivals(), 1);
    assert!(keys.contains("1").await.unwrap());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_step_that_blocks_its_thread_is_still_renewed() {
    let keys = keys();
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(body(), repository = keys, lease = "2s")
            .process(async |_| {
                sleep(SECOND / 100).await;
                Ok(())
            })
            .process(|_, keys| {
                let began = std::time::Instant::now();
                while !keys.calls().contains(&"renew") {
                    assert!(began.elapsed() < SECOND * 30, "no renewal came");
                    std::thread::sleep(SECOND / 100);
                }
                Ok(())
            }, state = keys.clone())
    })
    .await;
    running.spawn(one()).await.unwrap().unwrap();
}

/// A route on a memory repository whose steps need not wait runs with no future, until one must.
mod with_no_future {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use support::with_id;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_concurrent_duplicate_waits_and_no_earlier_step_runs_twice() {
        let keys = Arc::new(MemoryIdempotentRepository::new());
        keys.claim("1", LeaseOwner::unique(), SECOND).await.unwrap();
        let running = Running::route(route! {
            from("direct:in")
                .set_body("${body} before")
                .idempotent_consumer(header("id"), repository = &keys) { .set_body("${body} inside") }
                .set_body("${body} after")
        })
        .await;
        let began = Instant::now();
        for expected in ["a before inside after", "a before after"] {
            let sent = running.send(with_id(1, "a")).await.unwrap();
            assert_eq!(sent.input.body.to_text().unwrap(), expected);
        }
        assert!(began.elapsed() >= SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_function_runs_once_for_a_message_that_has_to_wait() {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let keys = Arc::new(MemoryIdempotentRepository::new());
        keys.claim("1", LeaseOwner::unique(), SECOND).await.unwrap();
        let running = Running::route(route! {
            from("direct:in")
                .idempotent_consumer(|_| { CALLS.fetch_add(1, SeqCst); "1" }, repository = &keys) {}
        })
        .await;
        running.send(one()).await.unwrap();
        assert_eq!(CALLS.load(SeqCst), 1);
    }

    #[tokio::test]
    async fn a_panic_releases_the_key_and_removes_the_payload() {
        let keys = Arc::new(MemoryIdempotentRepository::new());
        let payloads = Arc::new(MemoryClaimCheckRepository::new());
        let running = Running::route(route! {
            from("direct:in")
                .claim_check(Set, header("id"), repository = &payloads)
                .idempotent_consumer(header("id"), repository = &keys) { .process(|_| panic!("on purpose")) }
                .claim_check(GetAndRemove, header("id"), repository = &payloads)
        })
        .await;
        let error = running.send(with_id(1, "a")).await.unwrap_err();
        assert!(error.to_string().contains("on purpose"), "{error}");
        assert_eq!(keys.inspect("1").await.unwrap(), KeyState::Absent);
        assert!(payloads.is_empty());
    }

    /// The runtime has one thread, so nothing renews the lease while the first step blocks it.
    #[tokio::test]
    async fn no_step_starts_after_one_that_has_outlasted_the_lease() {
        let running = Running::route(route! {
            from("direct:in").idempotent_consumer(header("id"), lease = "1ms") {
                .process(|_| {
                    std::thread::sleep(Duration::from_millis(2));
                    Ok(())
                })
                .set_body("too late")
            }
        })
        .await;
        let sent = running.send(with_id(1, "a")).await;
        assert!(matches!(sent, Err(CamelError::LeaseLost(_))), "{sent:?}");
    }
}
