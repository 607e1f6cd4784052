//! A ticket that is sent on has its payload, and a payload that is finished with is deleted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::MemoryClaimCheckRepository;
use camel_runtime::prelude::*;
use support::{Flaky, MemoryBroker, Running};

use super::{Down, bodies, deliver, start};

async fn holding(keys: &[&str]) -> Arc<MemoryClaimCheckRepository> {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    for key in keys {
        payloads.set(key, Message::new(format!("payload of {key}"))).await.unwrap();
    }
    payloads
}

#[tokio::test(start_paused = true)]
async fn a_ticket_that_a_handler_sends_on_keeps_its_payload() {
    type Make = fn(Arc<MemoryClaimCheckRepository>) -> Route;
    let routes: [Make; 6] = [
        |store| {
            route! {
                from("direct:in")
                    .circuit_breaker() { .claim_check(Get, body(), repository = store, remove_on_success = true).step(Down::always()) }
                    .on_fallback() { .to("mock:later") }
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .circuit_breaker() { .claim_check(GetAndRemove, body(), repository = store).step(Down::always()) }
                    .on_fallback() { .to("mock:later") }
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .do_try() { .timeout("1s") { .claim_check(GetAndRemove, body(), repository = store).delay("5s") } }
                    .do_catch(CamelError) { .to("mock:later") }
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .do_try() { .multicast() { .claim_check(GetAndRemove, body(), repository = store).fail("no") } }
                    .do_catch(CamelError) { .to("mock:later") }
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .on_exception(CamelError, handled = true) { .to("mock:later") }
                    .multicast() { .claim_check(Get, body(), repository = store, remove_on_success = true).fail("no") }
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .claim_check(Set, body(), repository = store.clone())
                    .circuit_breaker() { .step(Down::always()).claim_check(GetAndRemove, body(), repository = store) }
                    .on_fallback() { .multicast() { .to("mock:later") } }
                    .fail("a later step fails")
            }
        },
    ];
    for (index, make) in routes.into_iter().enumerate() {
        let store = holding(&["t"]).await;
        let running = Running::route(make(Arc::clone(&store))).await;
        _ = running.send(Message::new("t")).await;
        assert_eq!(running.bodies("later"), ["t"], "route {index}");
        assert!(store.get("t").await.is_ok(), "route {index}");
    }
}

#[tokio::test]
async fn a_failure_does_not_delete_a_sent_payload_that_the_route_would_not_have_taken() {
    type Make = fn(Arc<MemoryClaimCheckRepository>) -> Route;
    let routes: [Make; 2] = [
        |store| {
            route! {
                from("direct:in").claim_check(Set, body(), repository = store.clone()).to("mock:out")
                    .claim_check(Set, "inner ${exchangeId}", repository = store.clone())
                    .claim_check(GetAndRemove, body(), repository = store)
                    .fail("no")
            }
        },
        |store| {
            route! {
                from("direct:in")
                    .split(lines()) { .claim_check(Set, body(), repository = store.clone()).to("mock:out").fail("no") }
                    .claim_check(GetAndRemove, body(), repository = store)
            }
        },
    ];
    for make in routes {
        let store = holding(&[]).await;
        Running::route(make(Arc::clone(&store))).await.send(Message::new("t")).await.unwrap_err();
        assert!(store.get("t").await.is_ok());
    }
}

/// A put-back takes 50 ms.
#[derive(Debug)]
struct Slow(Arc<MemoryClaimCheckRepository>);

const CALL: Duration = Duration::from_millis(50);

#[async_trait]
impl ClaimCheckRepository for Slow {
    fn name(&self) -> &'static str {
        "slow"
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        tokio::time::sleep(CALL).await;
        self.0.set(key, payload).await
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        self.0.get(key).await
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.0.get_and_remove(key).await
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        self.0.push(key, payload).await
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        self.0.pop(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.0.remove(key).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_until_cancelled_parts_have_put_their_payloads_back() {
    for threads in [1, 2] {
        let store = holding(&["a", "b"]).await;
        let slow = Arc::new(Slow(Arc::clone(&store)));
        let route = route! {
            from("direct:in").redelivery(delay = "10ms").dead_letter("mock:dead")
                .timeout("1s") {
                    .split(lines(), threads = threads) {
                        .claim_check(GetAndRemove, body(), repository = slow)
                        .filter("${exchangeProperty.CamelRedeliveryCounter} == null") { .delay("5s") }
                        .to("mock:out")
                    }
                }
        };
        let running = Running::route(route).await;
        running.send(Message::new("a\nb")).await.unwrap();
        assert!(running.bodies("dead").is_empty());
        assert_eq!(running.bodies("out"), ["payload of a", "payload of b"]);
        assert_eq!(store.len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_payload_of_a_part_that_a_redelivery_skips_is_still_deleted() {
    let (broker, store) = (MemoryBroker::default(), holding(&["a", "b"]).await);
    let context = start([route! {
        from(broker.clone()).dead_letter("mock:dead")
            .split(lines())
            .idempotent_consumer(body())
            .claim_check(Get, body(), repository = store.clone(), remove_on_success = true)
            .step(Down::on(2..=3))
            .to("mock:out")
    }])
    .await;
    deliver(&broker, [Message::new("a\nb")]).await;
    context.stop().await.unwrap();
    assert_eq!(broker.handed_back().len(), 2);
    assert_eq!(bodies(&context, "out"), ["payload of a", "payload of b"]);
    assert_eq!(store.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_payload_of_a_part_that_a_retry_skips_is_still_deleted() {
    let store = holding(&["a", "b"]).await;
    let running = Running::routes([
        route! { from("direct:in").redelivery().to("direct:parts") },
        route! {
            from("direct:parts").split(lines()).idempotent_consumer(body())
                .claim_check(GetAndRemove, body(), repository = store.clone())
                .step(Down::on(2..=2))
        },
    ])
    .await;
    running.send(Message::new("a\nb")).await.unwrap();
    assert_eq!(store.len(), 0);
}

#[tokio::test]
async fn a_parent_that_becomes_a_dead_letter_keeps_the_payloads_of_all_its_parts() {
    let store = holding(&["a", "b"]).await;
    let route = route! {
        from("direct:in").dead_letter("mock:dead")
            .split(lines()) {
                .idempotent_consumer(body()) { .claim_check(Get, body(), repository = store.clone(), remove_on_success = true) }
            }
            .step(Flaky::broken())
    };
    let running = Running::route(route).await;
    running.send(Message::new("a\nb")).await.unwrap();
    assert_eq!(running.bodies("dead"), ["a\nb"]);
    assert_eq!(store.len(), 2);
}

#[tokio::test]
async fn a_payload_that_a_child_stores_outlives_an_earlier_read_of_its_key() {
    let store = holding(&["t"]).await;
    let route = route! {
        from("direct:in")
            .multicast() {
                .claim_check(Get, header("t"), repository = store.clone(), remove_on_success = true)
                .multicast() { .pipeline() { .set_body("new").claim_check(Set, header("t"), repository = store.clone()) } }
            }
    };
    Running::route(route).await.send(Message::new("").with_header("t", "t")).await.unwrap();
    assert_eq!(support::text(&store.get("t").await.unwrap()), "new");
}

static PAYLOADS_IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        b"payload"
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        PAYLOADS_IN_MEMORY.fetch_sub(1, SeqCst);
    }
}

/// Makes a payload for any key, as a remote store does when it reads one.
#[derive(Debug, Default)]
struct Remote {
    removed: AtomicUsize,
}

#[async_trait]
impl ClaimCheckRepository for Remote {
    fn name(&self) -> &'static str {
        "remote"
    }

    async fn get(&self, _: &str) -> Result<Message, CamelError> {
        PAYLOADS_IN_MEMORY.fetch_add(1, SeqCst);
        Ok(Message::new(bytes::Bytes::from_owner(Counted)))
    }

    async fn remove(&self, _: &str) -> Result<(), CamelError> {
        self.removed.fetch_add(1, SeqCst);
        Ok(())
    }

    async fn set(&self, _: &str, _: Message) -> Result<(), CamelError> {
        unreachable!()
    }

    async fn get_and_remove(&self, _: &str) -> Result<Message, CamelError> {
        unreachable!()
    }

    async fn push(&self, _: &str, _: Message) -> Result<(), CamelError> {
        unreachable!()
    }

    async fn pop(&self, _: &str) -> Result<Message, CamelError> {
        unreachable!()
    }
}

#[tokio::test]
async fn a_parent_holds_no_copy_of_what_its_parts_have_read() {
    let store = Arc::new(Remote::default());
    let route = route! {
        from("direct:in").split(lines()).idempotent_consumer(body())
            .claim_check(Get, body(), repository = store.clone(), remove_on_success = true)
            .validate(|_| PAYLOADS_IN_MEMORY.load(SeqCst) == 1)
    };
    let tickets: Vec<String> = (0..400).map(|ticket| ticket.to_string()).collect();
    Running::route(route).await.send(Message::new(tickets.join("\n"))).await.unwrap();
    assert_eq!(store.removed.load(SeqCst), 400);
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_does_not_delete_a_newer_payload_or_one_whose_ticket_it_sends() {
    for sends_ticket in [false, true] {
        let store = holding(&["t"]).await;
        let route = route! {
            from("direct:in")
                .split(lines()) {
                    .idempotent_consumer(body()) { .claim_check(Get, body(), repository = store.clone(), remove_on_success = true) }
                    .on_duplicate() { .filter(move |_| sends_ticket) { .to("mock:duplicates") } }
                }
                .step(Down::once())
        };
        let running = Running::route(route).await;
        running.send(Message::new("t")).await.unwrap_err();
        if !sends_ticket {
            store.set("t", Message::new("newer")).await.unwrap();
        }
        running.send(Message::new("t")).await.unwrap();
        assert!(store.get("t").await.is_ok());
    }
}

#[tokio::test]
async fn a_payload_that_a_handled_part_stores_outlives_an_earlier_read_of_its_key() {
    let store = holding(&["t"]).await;
    let route = route! {
        from("direct:in").on_exception(CamelError, handled = true) { .to("mock:out") }
            .claim_check(Get, header("t"), repository = store.clone(), remove_on_success = true)
            .split(lines()) { .claim_check(Set, header("t"), repository = store.clone()).fail("no") }
    };
    Running::route(route).await.send(Message::new("").with_header("t", "t")).await.unwrap();
    assert!(store.get("t").await.is_ok());
}
