//! Steps that wait, limit or repeat.

use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Flaky, Latch, Running, with_id};
use tokio::time::{sleep, timeout};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn throttle_lets_its_count_pass_in_any_period_and_a_cancelled_wait_uses_none() {
    let passed = Flaky::failing(0);
    let running =
        Running::route(route! { from("direct:in").throttle(2, per = "1s").step(passed.clone()) })
            .await;
    running.send(Message::default()).await.unwrap();
    sleep(SECOND * 9 / 10).await;
    running.send(Message::default()).await.unwrap();
    timeout(SECOND / 100, running.send(Message::default())).await.unwrap_err();
    for _ in 0..3 {
        running.send(Message::default()).await.unwrap();
    }
    assert_eq!(passed.waits(), [900, 100, 900, 100]);
}

#[tokio::test(start_paused = true)]
async fn stop_waits_for_a_delay_until_its_deadline() {
    for (wait, finishes) in [(SECOND * 20, true), (SECOND * 40, false)] {
        let running = Running::route(route! { from("direct:in").throttle(1).delay(wait) }).await;
        let sent = running.spawn(Message::default());
        sleep(SECOND).await;
        assert_eq!(
            (running.stop().await.is_ok(), sent.await.unwrap().is_ok()),
            (finishes, finishes)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn timeout_cancels_its_block_which_is_retried_from_the_start_and_frees_its_key() {
    let work = Latch::closed();
    let running = Running::route(route! {
        from("direct:in").redelivery(max = 1)
            .timeout("5s") { .idempotent_consumer(header("id")).set_body("${body}!").to("mock:seen").step(work.clone()) }
    })
    .await;
    assert!(matches!(running.send(with_id(1, "a")).await, Err(CamelError::TimedOut(_))));
    work.open();
    assert_eq!(running.reply(with_id(1, "a")).await, "a!");
    assert_eq!(running.bodies("seen"), ["a!"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_circuit_opens_lets_one_trial_through_and_closes() {
    let service = Flaky::failing(3);
    let running = Running::route(route! {
        from("direct:in").redelivery()
            .circuit_breaker(failures = 2, reset_after = "10s") { .validate("${body} != 'bad'").step(service.clone()).set_body("live") }
            .on_fallback() { .set_body("${body}: ${exception.message}") }
    })
    .await;
    let open = "a: endpoint `circuit_breaker`: the circuit is open";
    for _ in 0..3 {
        assert!(running.reply(Message::new("bad")).await.contains("not valid"));
    }
    for replies in [&["a: flaky", "a: flaky", open][..], &["a: flaky", open], &["live", "live"]] {
        for reply in replies {
            assert_eq!(running.reply(Message::new("a")).await, *reply);
        }
        sleep(SECOND * 10).await;
    }
    assert_eq!(service.runs(), 5);
}

#[tokio::test(start_paused = true)]
async fn with_no_fallback_an_open_circuit_is_an_outage_and_a_cancelled_trial_blocks_nothing() {
    let work = Latch::closed();
    let running = Running::route(route! {
        from("direct:in").circuit_breaker(failures = 1, reset_after = "10s") { .timeout("2s") { .step(work.clone()) } }
    })
    .await;
    running.send(Message::default()).await.unwrap_err();
    assert!(matches!(running.send(Message::default()).await, Err(CamelError::Unavailable(_))));
    sleep(SECOND * 10).await;
    timeout(SECOND, running.send(Message::default())).await.unwrap_err();
    sleep(SECOND * 10).await;
    work.open();
    running.send(Message::default()).await.unwrap();
}

#[tokio::test]
async fn validate_quotes_its_predicate_or_says_what_it_is_told() {
    let running = Running::route(route! {
        from("direct:in").validate("${body} > 0").validate("${body} < 10", message = "${body} is too many")
    })
    .await;
    for (sent, error) in
        [(0, "the message is not valid: expected ${body} > 0"), (10, "10 is too many")]
    {
        assert!(
            matches!(running.send(Message::new(sent)).await, Err(CamelError::InvalidMessage(text)) if text == error)
        );
    }
}

#[tokio::test]
async fn a_loop_ends_at_a_stop_an_error_or_its_bound() {
    let running = Running::route(route! {
        from("direct:in")
            .loop(3) { .set_body("${body}x").filter("${body} == 'stopxx'") { .stop() }.validate("${body} != 'failx'") }
            .loop_while("${body} startsWith 'endless'", max = 5) { .to("mock:rounds") }
    })
    .await;
    assert_eq!(running.reply(Message::new("")).await, "xxx");
    assert_eq!(running.reply(Message::new("stop")).await, "stopxx");
    running.send(Message::new("fail")).await.unwrap_err();
    assert!(matches!(
        running.send(Message::new("endless")).await,
        Err(CamelError::LimitExceeded(_))
    ));
    assert_eq!(running.bodies("rounds").len(), 5);
}
