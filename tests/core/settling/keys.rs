//! A key is done only when its work is, and no step runs under a lease that may have lapsed.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, KeyState, LeaseOwner, Leases, MemoryIdempotentRepository};
use parking_lot::Mutex;
use support::{Fault, Faulty, Flaky, MemoryBroker, Running, with_id};

use super::{Down, bodies, deliver, start};

#[tokio::test(start_paused = true)]
async fn a_child_runs_a_block_that_has_failed_in_its_parent() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .do_try() { .to("direct:charge") }
                .do_catch(CamelError) { .multicast() { .to("log:retrying").to("direct:charge") } }
        },
        route! { from("direct:charge").idempotent_consumer(header("id")) { .step(Down::once()).to("mock:charged") } },
    ])
    .await;
    for _ in 0..2 {
        running.send(with_id(1, "order")).await.unwrap();
        assert_eq!(running.bodies("charged"), ["order"]);
    }
}

#[tokio::test]
async fn a_block_whose_result_a_fallback_has_replaced_is_not_done() {
    let route = route! {
        from("direct:in")
            .circuit_breaker() { .idempotent_consumer(header("id")) { .set_body("priced") }.step(Down::once()).to("mock:out") }
            .on_fallback() { .to("mock:later") }
    };
    let running = Running::route(route).await;
    running.send(with_id(1, "order")).await.unwrap();
    running.send(running.mock("later").received().remove(0)).await.unwrap();
    assert_eq!(running.bodies("out"), ["priced"]);
}

/// Time passes with no timer firing, as it does for a process that has had SIGSTOP.
#[allow(clippy::unnecessary_wraps)]
fn freeze(_: &mut Exchange) -> Result<(), BoxError> {
    std::thread::sleep(Duration::from_millis(250));
    Ok(())
}

#[tokio::test]
async fn a_worker_that_wakes_after_its_lease_starts_no_further_step() {
    let routes = [
        route! { from("direct:in").idempotent_consumer(body(), lease = "200ms") { .process(freeze).to("mock:out") } },
        route! { from("direct:in").idempotent_consumer(body(), lease = "200ms") { .split(lines()) { .process(freeze).to("mock:out") } } },
        route! {
            from("direct:in").idempotent_consumer(body(), lease = "200ms") {
                .aggregate("all", completion_size = 1) { .process(freeze).to("mock:out") }
            }
        },
    ];
    for route in routes {
        let running = Running::route(route).await;
        let error = running.send(Message::new("a")).await.unwrap_err();
        assert!(matches!(error, CamelError::LeaseLost(_)), "{error}");
        assert!(running.bodies("out").is_empty());
        assert_eq!(running.incidents().lost_leases, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn parts_that_settle_with_their_parent_run_again_when_it_is_redelivered() {
    for threads in [1, 3] {
        let broker = MemoryBroker::default();
        let context = start([route! {
            from(broker.clone()).dead_letter("mock:dead")
                .split(lines(), collect = true, settle_with_parent = true, threads = threads) {
                    .idempotent_consumer(body()) { .delay("1ms").set_body("${body}!") }
                }
                .step(Down::once())
                .to("mock:out")
        }])
        .await;
        deliver(&broker, [Message::new("a\nb\na")]).await;
        deliver(&broker, [Message::new("a\nc")]).await;
        assert_eq!(bodies(&context, "out"), [r#"["a!","b!","a"]"#, r#"["a","c!"]"#]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_branch_that_settles_with_its_parent_runs_again_when_the_call_is_retried() {
    let running = Running::routes([
        route! { from("direct:in").redelivery().to("direct:copies") },
        route! {
            from("direct:copies")
                .multicast(settle_with_parent = true) { .idempotent_consumer(body()) { .set_body("${body}!") } }
                .step(Down::once())
        },
    ])
    .await;
    assert_eq!(running.reply(Message::new("a")).await, "a!");
    assert_eq!(running.reply(Message::new("a")).await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_does_not_wait_for_the_key_of_its_own_exchange() {
    let broker = MemoryBroker::default();
    let context = start([
        route! { from(broker.clone()).dead_letter("direct:dead").idempotent_consumer(body(), namespace = "n").step(Flaky::broken()) },
        route! { from("direct:dead").idempotent_consumer(body(), namespace = "n").to("mock:dead") },
    ])
    .await;
    deliver(&broker, [Message::new("a")]).await;
    assert_eq!(bodies(&context, "dead"), ["a"]);
}

/// Takes a second to confirm, and records how many keys each call had.
#[derive(Debug, Default)]
struct SlowToConfirm {
    keys: MemoryIdempotentRepository,
    calls: Mutex<Vec<usize>>,
}

#[async_trait]
impl IdempotentRepository for SlowToConfirm {
    fn name(&self) -> &'static str {
        "slow"
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.keys.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.keys.clear().await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl Leases for SlowToConfirm {
    async fn claim(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<Claim, CamelError> {
        self.keys.claim(key, by, lease).await
    }

    async fn renew(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<bool, CamelError> {
        self.keys.renew(key, by, lease).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.confirm_all(&[key]).await
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        self.calls.lock().push(keys.len());
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.keys.confirm_all(keys).await
    }

    async fn release(&self, key: &str, by: LeaseOwner) -> Result<bool, CamelError> {
        self.keys.release(key, by).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        self.keys.inspect(key).await
    }
}

#[tokio::test(start_paused = true)]
async fn confirmations_that_wait_together_go_together() {
    let store = Arc::new(SlowToConfirm::default());
    let route =
        route! { from("direct:in").idempotent_consumer(body(), repository = store.clone()) {} };
    let running = Running::route(route).await;
    let sent: Vec<_> = (0..100).map(|key| running.spawn(Message::new(key.to_string()))).collect();
    for (key, sending) in sent.into_iter().enumerate() {
        sending.await.unwrap().unwrap();
        assert_eq!(store.inspect(&key.to_string()).await.unwrap(), KeyState::Done);
    }
    assert_eq!(*store.calls.lock(), [[1; 16].as_slice(), &[84]].concat());
}

#[tokio::test(start_paused = true)]
async fn parts_that_take_keys_in_opposite_orders_do_not_wait_for_each_other() {
    let routes: [fn(MemoryBroker) -> Route; 2] = [
        |broker| {
            route! {
                from(broker).split(lines(), threads = 2, settle_with_parent = true)
                    .split(delimiter(","), settle_with_parent = true).to("direct:once")
            }
        },
        |broker| {
            route! {
                from(broker).split(lines(), threads = 2).split(delimiter(","), settle_with_parent = true).to("direct:once")
            }
        },
    ];
    for route in routes {
        let broker = MemoryBroker::default();
        let once = route! { from("direct:once").idempotent_consumer(body()) { .delay("10ms").to("mock:out") } };
        let context = start([route(broker.clone()), once]).await;
        deliver(&broker, [Message::new("a,b\nb,a")]).await;
        let sent = bodies(&context, "out");
        assert!(sent.contains(&"a".to_owned()) && sent.contains(&"b".to_owned()), "{sent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_the_stop_of_a_block_that_had_finished() {
    let running = Running::routes([
        route! { from("direct:in").redelivery().to("direct:stops") },
        route! {
            from("direct:stops")
                .do_try() { .idempotent_consumer(body()) { .stop() }.to("mock:never") }
                .do_finally() { .step(Down::once()) }
        },
    ])
    .await;
    running.send(Message::new("a")).await.unwrap();
    assert!(running.bodies("never").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_message_is_handed_back_if_a_step_has_replaced_its_exchange_and_a_handler_went_on() {
    let broker = MemoryBroker::default();
    let _context = start([route! {
        from(broker.clone())
            .do_try() { .process(|exchange| { *exchange = Exchange::new(Message::new("other")); Ok(()) }) }
            .do_catch(CamelError) {}
    }])
    .await;
    broker.publish(Message::new("a"));
    tokio::time::sleep(Duration::from_millis(5)).await;
    assert_eq!(broker.handed_back(), [("a".to_owned(), true)]);
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_failed_is_not_released_once_a_later_one_has_the_key() {
    let keys = Faulty::over(MemoryIdempotentRepository::new());
    keys.fail("claim", Fault::Outage, 1);
    let route = route! { from("direct:in").redelivery().idempotent_consumer(body(), repository = keys.clone()) {} };
    Running::route(route).await.send(Message::new("a")).await.unwrap();
    assert_eq!(keys.calls(), ["claim", "claim", "confirm"]);
}
