//! Each step that waits or holds a block, failed, cancelled or stopped in its middle.

use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Running, with_id};
use tokio::time::sleep;

/// `direct:work` takes an hour, and then fails if the message says so.
fn steps_around_work() -> Vec<(&'static str, Route)> {
    macro_rules! each {
        ($({ $($step:tt)* })+) => { vec![$((stringify!($($step)*), route! {
            from("direct:in").idempotent_consumer(header("id")) { $($step)* .to("mock:after") }
        })),+] };
    }
    each! {
        { .split(lines()) { .to("direct:work") } }
        { .split(lines(), threads = 2) { .to("direct:work") } }
        { .multicast() { .to("direct:work") } }
        { .multicast(parallel = true) { .to("direct:work").to("direct:work") } }
        { .recipient_list("direct:work", ["direct:work"]) }
        { .enrich("direct:work") }
        { .timeout("2h") { .to("direct:work") } }
        { .circuit_breaker() { .to("direct:work") } }
        { .circuit_breaker() { .fail("down") } .on_fallback() { .to("direct:work") } }
        { .loop(2) { .to("direct:work") } }
        { .loop_while("${body} != null") { .to("direct:work").set_body("${null}") } }
        { .throttle(1, per = "1h").loop(2) { .throttle(1, per = "1h") }.validate("${body} == 1") }
        { .map_body(async |number: u8| { sleep(Duration::from_hours(1)).await; if number == 1 { Ok(1) } else { Err("no") } }) }
    }
}

async fn started(route: Route) -> Running {
    let work = route! { from("direct:work").delay("1h").validate("${body} == 1") };
    Running::routes([route, work]).await
}

async fn assert_undone(running: &Running, step: &str) {
    sleep(Duration::from_hours(5)).await;
    let is_held = running.idempotent_repository("memory").unwrap().contains("7").await.unwrap();
    assert_eq!((is_held, running.bodies("after").len()), (false, 0), "{step}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_frees_the_key_and_the_next_message_passes() {
    for (step, route) in steps_around_work() {
        let running = started(route).await;
        running.send(with_id(7, "2")).await.unwrap_err();
        assert_undone(&running, step).await;
        running.send(with_id(7, "1")).await.unwrap();
        assert_eq!(running.bodies("after").len(), 1, "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_frees_the_key_and_leaves_nothing_running() {
    for (step, route) in steps_around_work() {
        let running = started(route).await;
        let sending = running.spawn(with_id(7, "1"));
        sleep(Duration::from_secs(1)).await;
        sending.abort();
        running.stop().await.unwrap();
        assert_undone(&running, step).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_of_a_stop_cancels_it_and_it_settles() {
    for (step, route) in steps_around_work() {
        let running = started(route).await;
        let sending = running.spawn(with_id(7, "1"));
        sleep(Duration::from_secs(1)).await;
        assert!(
            matches!(running.stop().await, Err(CamelError::StopTimedOut { unsettled: 0, .. })),
            "{step}"
        );
        assert!(matches!(sending.await.unwrap(), Err(CamelError::Cancelled)), "{step}");
        assert_undone(&running, step).await;
    }
}
