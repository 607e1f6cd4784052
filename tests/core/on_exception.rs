use std::io;
use std::num::ParseIntError;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{LeaseOwner, Leases};
use support::{Flaky, Logs, Running, unlocated, with_id};

#[tokio::test]
async fn the_first_clause_that_selects_the_error_runs() {
    let running = Running::route(route! {
        from("direct:in")
            .on_exception(ParseIntError, when = "${header.id} == 1", handled = true) { .set_body("number, for 1") }
            .on_exception(io::Error, matches = error if error.kind() == io::ErrorKind::Other, handled = true) {
                .set_body("io")
            }
            .on_exception(CamelError, matches = CamelError::RouteError(_) | CamelError::Failed(_), handled = true) {
                .set_body("ours: ${exception.message}")
            }
            .filter("${body} == 'fail'") { .fail("asked to") }
            .filter("${body} == 'flaky'") { .step(Flaky::broken()) }
            .process(|exchange| Ok(exchange.input.body.to_text()?.parse::<u8>().map(drop).map_err(io::Error::other)?))
            .set_body("no error")
    })
    .await;
    assert_eq!(running.reply(with_id(1, "x")).await, "number, for 1");
    assert_eq!(running.reply(with_id(2, "x")).await, "io");
    assert_eq!(running.reply(with_id(1, "fail")).await, "ours: asked to");
    assert_eq!(running.reply(with_id(1, "7")).await, "no error");
    running.send(with_id(1, "flaky")).await.unwrap_err();
}

#[tokio::test]
async fn handled_ends_the_whole_exchange_releases_its_key_and_puts_its_payload_back() {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    payloads.set("1", Message::new("payload")).await.unwrap();
    let running = Running::routes([
        route! {
            from("direct:in").dead_letter("mock:never").on_exception(CamelError) { .to("mock:never") }
                .idempotent_consumer(header("id"), completion_eager = true) {
                    .claim_check(GetAndRemove, header("id"), repository = payloads)
                    .do_try() { .to("direct:next") }
                    .do_catch(CamelError) { .to("mock:never") }
                    .do_finally() { .to("mock:finally") }
                    .to("mock:never")
                }
        },
        route! { from("direct:next").on_exception(CamelError, handled = true) { .to("mock:handler") }.fail("no") },
    ])
    .await;
    for _ in 0..2 {
        let exchange = running.send(with_id(1, "")).await.unwrap();
        assert_eq!(exchange.property("CamelExceptionCaught"), Some(&"no".into()));
        assert!(exchange.error().is_none());
    }
    assert_eq!(running.bodies("handler"), ["payload", "payload"]);
    assert_eq!(running.bodies("finally").len(), 2);
    assert!(running.bodies("never").is_empty());
}

#[tokio::test]
async fn continued_goes_on_after_the_step_and_confirms_the_key() {
    let running = Running::route(route! {
        from("direct:in").on_exception(CamelError, continued = true) { .set_body("${body} ${exception.message}") }
            .idempotent_consumer(header("id")) { .fail("one").filter("${body}") { .fail("two").set_body("${body}!") } }
    })
    .await;
    assert_eq!(running.reply(with_id(1, "past")).await, "past one two!");
    assert_eq!(running.reply(with_id(1, "duplicate")).await, "duplicate");
}

#[tokio::test]
async fn a_clause_that_does_not_handle_runs_once_and_the_error_goes_on() {
    let running = Running::routes([
        route! {
            from("direct:in").on_exception(CamelError, handled = true) { .to("mock:outer") }.to("direct:next")
        },
        route! {
            from("direct:next").on_exception(io::Error) { .to("mock:inner").stop() }
                .filter("${body} == 'io'") { .filter("${body}") { .step(Flaky::broken()) } }
                .fail("other")
        },
    ])
    .await;
    running.send(Message::new("io")).await.unwrap_err();
    running.send(Message::new("other")).await.unwrap();
    assert_eq!(
        (running.bodies("inner").len(), running.bodies("outer")),
        (1, vec!["other".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_clause_runs_after_the_retries_and_may_have_its_own() {
    let (inherits, own) = (Flaky::broken(), Flaky::broken());
    let running = Running::route(route! {
        from("direct:in").redelivery(max = 1, delay = "10ms")
            .on_exception(io::Error, when = "${header.id} == 1", handled = true) { .to("mock:handler") }
            .on_exception(io::Error, max = 3, handled = true) { .to("mock:handler") }
            .filter("${header.id} == 1") { .step(inherits.clone()) }
            .step(own.clone())
    })
    .await;
    for id in [1, 2] {
        running.send(with_id(id, "")).await.unwrap();
    }
    assert_eq!((inherits.waits(), own.waits()), (vec![10], vec![10, 20, 40]));
    assert_eq!(running.bodies("handler").len(), 2);
}

#[tokio::test]
async fn a_handler_that_fails_or_panics_has_handled_nothing() {
    let logs = Logs::capture();
    let running = Running::route(route! {
        from("direct:in")
            .on_exception(CamelError, when = "${body} == 'fail'", handled = true) { .fail("second") }
            .on_exception(CamelError, handled = true) { .process(|_| panic!("second")) }
            .fail("first")
    })
    .await;
    for body in ["fail", "panic"] {
        assert_eq!(unlocated(&running.send(Message::new(body)).await.unwrap_err()), "first");
    }
    assert_eq!(logs.lines_with("second").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_concurrent_duplicate_that_gives_up_goes_past_every_handler() {
    let keys = Arc::new(MemoryIdempotentRepository::new());
    keys.claim("1", LeaseOwner::unique(), Duration::from_hours(1)).await.unwrap();
    let running = Running::route(route! {
        from("direct:in").redelivery().dead_letter("mock:never")
            .on_exception(CamelError, handled = true) { .to("mock:never") }
            .do_try() { .idempotent_consumer(body(), repository = keys) {} }
            .do_catch(CamelError) { .to("mock:never") }
    })
    .await;
    assert!(matches!(running.send(Message::new("1")).await, Err(CamelError::KeyInFlight(_))));
    assert!(running.bodies("never").is_empty());
}

#[tokio::test]
async fn a_ticket_that_a_handler_sends_out_stays_good() {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    let running = Running::route(route! {
        from("direct:in").allow(unreachable_step)
            .on_exception(CamelError, handled = true) { .filter("${header.id} == 1").to("mock:review") }
            .claim_check(Set, header("id"), repository = payloads).fail("no")
            .claim_check(GetAndRemove, header("id"), repository = payloads)
    })
    .await;
    for id in [1, 2] {
        running.send(with_id(id, "payload")).await.unwrap();
    }
    assert!(payloads.get("1").await.is_ok());
    assert_eq!(payloads.len(), 1);
}

fn policy(dead: &str) -> ErrorHandler {
    let dead = endpoint::Mock::new(dead);
    error_handler! {
        .redelivery(max = 1)
        .on_exception(CamelError, matches = CamelError::Failed(_), handled = true) { .set_body("shared, in ${routeId}") }
        .dead_letter(dead)
    }
}

#[tokio::test(start_paused = true)]
async fn routes_share_an_error_handler_and_their_own_options_come_first() {
    let (shared, flaky) = (policy("dead"), Flaky::broken());
    let first = Running::route(route! {
        from("direct:in").route_id("first").error_handler(shared)
            .filter("${body} == 'fail'") { .fail("no") }.step(flaky.clone())
    })
    .await;
    assert_eq!(first.reply(Message::new("fail")).await, "shared, in first");
    first.send(Message::new("flaky")).await.unwrap();
    assert_eq!((flaky.runs(), first.bodies("dead")), (2, vec!["flaky".to_owned()]));

    let second = Running::route(route! {
        from("direct:in").error_handler(&shared).on_exception(CamelError, handled = true) { .set_body("own") }.fail("no")
    })
    .await;
    assert_eq!(second.reply(Message::default()).await, "own");
}
