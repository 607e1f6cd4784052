use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::BodyStream;
use camel_runtime::prelude::*;
use support::{Fault, Faulty, Flaky, Running, start_faults, text, unlocated, with_id};
use tokio::io::AsyncReadExt;

#[tokio::test(start_paused = true)]
async fn only_the_innermost_step_is_retried_with_the_message_as_it_was() {
    let flaky = Flaky::failing(2);
    let running = Running::route(route! {
        from("direct:in").redelivery()
            .to("mock:before")
            .idempotent_consumer(header("id")) {
                .step(steps! { .to("mock:inside").filter("${body}") { .step(flaky.clone()) } })
            }
    })
    .await;
    let exchange = running.send(with_id(1, "order")).await.unwrap();
    assert_eq!(exchange.input, with_id(1, "order"));
    assert_eq!(exchange.property("spoilt"), None);
    assert_eq!(exchange.property("CamelRedeliveryCounter"), Some(&2.into()));
    assert_eq!(
        (flaky.runs(), running.bodies("before").len(), running.bodies("inside").len()),
        (3, 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn waits_grow_to_their_limit_and_no_block_around_the_step_tries_again() {
    let [default, tuned, slow, none] = [(); 4].map(|()| Flaky::broken());
    for route in [
        route! { from("direct:in").redelivery().filter("${body}").filter("${body}").step(default.clone()) },
        route! { from("direct:in").redelivery(max = 4, delay = "10ms", backoff = 3, max_delay = "100ms").step(tuned.clone()) },
        route! { from("direct:in").redelivery(max = 2, delay = "5m").step(slow.clone()) },
        route! { from("direct:in").redelivery(max = 0).step(none.clone()) },
    ] {
        let error = Running::route(route).await.send(Message::new("a")).await.unwrap_err();
        assert_eq!(unlocated(&error), "flaky");
    }
    let waits = default.waits();
    assert!(matches!(waits[..], [1000..=1125, 2000..=2250, 4000..=4500]), "{waits:?}");
    assert_ne!(waits, [1000, 2000, 4000], "the default has no jitter");
    assert_eq!(tuned.waits(), [10, 30, 90, 100]);
    assert_eq!(slow.waits(), [300_000, 300_000]);
    assert_eq!(none.runs(), 1);
}

#[tokio::test]
async fn computed_settings_are_checked_at_start() {
    let (max, backoff) = (-1, f64::NAN);
    let faults = start_faults([
        route! { from("direct:in").redelivery(max = max, backoff = backoff).stop() },
    ])
    .await;
    assert!(faults[0].contains("`max`") && faults[1].contains("`backoff`"), "{faults:?}");
}

#[tokio::test(start_paused = true)]
async fn what_a_retry_cannot_cure_is_not_retried() {
    for route in [
        route! { from("direct:in").redelivery().idempotent_consumer(header("missing")) {} },
        route! { from("direct:in").redelivery().set_body(json_path("$.id")) },
        route! { from("direct:in").redelivery().claim_check(Get, body()) },
        route! { from("direct:in").redelivery().process(|exchange| Ok(exchange.input.body.json()?)) },
    ] {
        let (running, began) = (Running::route(route).await, tokio::time::Instant::now());
        running.send(Message::new("not json")).await.unwrap_err();
        assert_eq!(began.elapsed(), Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_and_an_outage_are_retried() {
    let (keys, has_panicked) =
        (Faulty::over(MemoryIdempotentRepository::new()), AtomicBool::new(false));
    keys.fail("claim", Fault::LostReply, 2);
    let running = Running::route(route! {
        from("direct:in").redelivery().idempotent_consumer(body(), repository = keys)
            .process(move |_| {
                assert!(has_panicked.swap(true, SeqCst), "planned");
                Ok(())
            })
            .to("mock:out")
    })
    .await;
    for _ in 0..2 {
        running.send(Message::new("1")).await.unwrap();
    }
    assert_eq!(running.bodies("out"), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn a_take_with_an_unknown_outcome_is_not_retried_even_through_direct() {
    let payloads = Faulty::over(MemoryClaimCheckRepository::new());
    payloads.inner.push("k", Message::new("first")).await.unwrap();
    payloads.inner.push("k", Message::new("second")).await.unwrap();
    payloads.fail("pop", Fault::LostReply, 1);
    let running = Running::routes([
        route! { from("direct:in").redelivery().to("direct:pop") },
        route! { from("direct:pop").claim_check(Pop, body(), repository = payloads) },
    ])
    .await;
    running.send(Message::new("k")).await.unwrap_err();
    assert_eq!(payloads.calls(), ["pop"]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_of_a_call_finds_the_payloads_that_the_failed_try_took() {
    let (payloads, flaky) = (Arc::new(MemoryClaimCheckRepository::new()), Flaky::failing(2));
    payloads.push("1", Message::new("foreign")).await.unwrap();
    let running = Running::routes([
        route! { from("direct:in").redelivery().claim_check(Set, header("id"), repository = payloads).to("direct:take") },
        route! {
            from("direct:take")
                .claim_check(Pop, header("id"), repository = payloads)
                .claim_check(GetAndRemove, header("id"), repository = payloads)
                .step(flaky.clone())
        },
    ])
    .await;
    assert_eq!(running.reply(with_id(1, "own")).await, "own");
    assert!(payloads.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_retry_reads_the_same_stream_or_gets_a_clear_error_over_its_limit() {
    let running = Running::route(route! {
        from("direct:in").redelivery()
            .process(async |exchange| {
                let Body::Stream(stream) = &exchange.input.body else { panic!("not a stream") };
                let mut read = String::new();
                stream.open().await?.read_to_string(&mut read).await?;
                exchange.input.body = read.into();
                exchange.property("CamelRedeliveryCounter").map(drop).ok_or("the first try fails".into())
            })
    })
    .await;
    let stream = |limit| Message::new(BodyStream::once(Cursor::new("payload"), limit));
    assert_eq!(running.reply(stream(7)).await, "payload");
    assert!(matches!(running.send(stream(6)).await, Err(CamelError::LimitExceeded(_))));
}

#[tokio::test(start_paused = true)]
async fn across_direct_only_the_innermost_policy_retries() {
    let flaky = Flaky::broken();
    let running = Running::routes([
        route! { from("direct:in").redelivery(max = 5).dead_letter("mock:dead").to("direct:next") },
        route! { from("direct:next").redelivery(max = 2).step(flaky.clone()) },
    ])
    .await;
    running.send(Message::new("a")).await.unwrap();
    assert_eq!(flaky.runs(), 3);
    assert_eq!(
        running.mock("dead").received()[0].headers.parse::<u32>("CamelFailureAttempts").unwrap(),
        3
    );
}

/// A caller with a policy, and a called route with an idempotent block and none. Apache Camel
/// gives the same results.
mod of_a_called_consumer {
    use super::*;

    fn caller() -> Route {
        route! { from("direct:in").redelivery(max = 2).dead_letter("mock:dead").to("direct:once") }
    }

    /// How many results and dead letters one message gives, and whether its key is kept.
    async fn outcome(caller: Route, consumer: Route) -> (usize, usize, bool) {
        let running = Running::routes([caller, consumer]).await;
        running.send(with_id(1, "one")).await.unwrap();
        let is_kept = running.idempotent_repository("memory").unwrap().contains("1").await.unwrap();
        let results = running.mock("result").received();
        assert!(results.iter().all(|result| *result == with_id(1, "one")), "{results:?}");
        (results.len(), running.bodies("dead").len(), is_kept)
    }

    fn called(
        work: &Flaky,
        completion_eager: bool,
        skip_duplicate: bool,
        remove_on_failure: bool,
    ) -> Route {
        route! {
            from("direct:once")
                .idempotent_consumer(header("id"), completion_eager = completion_eager,
                    skip_duplicate = skip_duplicate, remove_on_failure = remove_on_failure)
                .step(work.clone()).to("mock:result")
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_retry_enters_the_block_again_and_is_not_a_duplicate() {
        for (completion_eager, skip_duplicate) in [(false, true), (true, true), (false, false)] {
            let work = Flaky::failing(1);
            assert_eq!(
                outcome(caller(), called(&work, completion_eager, skip_duplicate, true)).await,
                (1, 0, true)
            );
            assert_eq!(work.runs(), 2);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn so_does_a_second_call_from_a_catch() {
        let work = Flaky::failing(1);
        let caller = route! {
            from("direct:in").do_try() { .to("direct:once") }
                .do_catch(CamelError) { .set_body("one").remove_header("spoilt").to("direct:once") }
        };
        assert_eq!(outcome(caller, called(&work, false, true, true)).await, (1, 0, true));
        assert_eq!(work.runs(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn when_the_retries_run_out_the_key_is_released() {
        let work = Flaky::broken();
        assert_eq!(outcome(caller(), called(&work, false, true, true)).await, (0, 1, false));
        assert_eq!(work.runs(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn without_remove_on_failure_the_retry_is_a_duplicate() {
        let work = Flaky::failing(1);
        assert_eq!(outcome(caller(), called(&work, false, true, false)).await, (0, 0, true));
        assert_eq!(work.runs(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_block_that_had_finished_is_not_repeated() {
        let (block, later) = (Flaky::failing(0), Flaky::failing(1));
        let called = route! {
            from("direct:once").idempotent_consumer(header("id")) { .step(block.clone()) }
                .step(later.clone()).to("mock:result")
        };
        assert_eq!(outcome(caller(), called).await, (1, 0, true));
        assert_eq!((block.runs(), later.runs()), (1, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn and_what_it_did_stands_and_is_not_taken_for_a_duplicate() {
        let payloads = Arc::new(MemoryClaimCheckRepository::new());
        payloads.set("ticket", Message::new("payload")).await.unwrap();
        let called = route! {
            from("direct:once")
                .idempotent_consumer(body()) { .claim_check(GetAndRemove, body(), repository = payloads) }
                .on_duplicate() { .stop() }
                .step(Flaky::failing(2)).to("mock:result")
        };
        let running = Running::routes([caller(), called]).await;
        running.send(Message::new("ticket")).await.unwrap();
        assert_eq!(running.bodies("result"), ["payload"]);
        assert!(payloads.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn between_tries_the_key_is_still_in_flight_for_a_concurrent_duplicate() {
        let work = Flaky::failing(1);
        let called = route! {
            from("direct:once").idempotent_consumer(header("id"), in_flight = Skip).step(work.clone()).to("mock:result")
        };
        let running = Running::routes([caller(), called]).await;
        let first = running.spawn(with_id(1, "first"));
        tokio::time::sleep(Duration::from_millis(500)).await;
        let concurrent_duplicate = running.send(with_id(1, "duplicate")).await.unwrap();
        assert!(concurrent_duplicate.property("CamelDuplicateMessage").is_some());
        assert_eq!(text(&first.await.unwrap().unwrap().input), "first");
        assert_eq!(running.bodies("result"), ["first"]);
    }
}
