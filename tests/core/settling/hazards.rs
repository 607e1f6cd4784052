//! A route that cannot keep an invariant says so at `start()`.
//!
//! The source is a value and the consumers are in other routes, so the compiler cannot warn first.

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::{Logs, MemoryBroker};

use super::start;

async fn hazards(routes: impl IntoIterator<Item = Route>) -> Vec<String> {
    let logs = Logs::capture();
    start(routes).await.stop().await.unwrap();
    logs.hazards()
}

fn broker() -> MemoryBroker {
    MemoryBroker::default()
}

#[tokio::test]
async fn a_key_that_is_done_before_its_result_is_used_is_early_completion() {
    let risky = [
        route! { from(broker()).split(lines(), collect = true) { .to("direct:once") }.to("mock:out") },
        route! { from(broker()).multicast() { .to("mock:first").to("direct:once") }.to("mock:out") },
        route! { from(broker()).recipient_list(body(), ["direct:once", "mock:other"]).to("mock:out") },
        route! { from(broker()).to("direct:collects").to("mock:out") },
        route! {
            from(broker())
                .split(lines(), collect = true) { .multicast(settle_with_parent = true) { .to("direct:once") } }
                .to("mock:out")
        },
    ];
    let safe = [
        route! { from(broker()).split(lines()) { .to("direct:once") }.to("mock:out") },
        route! { from(broker()).multicast() { .to("direct:once").to("mock:last") }.to("mock:out") },
        route! { from(broker()).to("direct:collects") },
        route! { from(broker()).split(lines(), collect = true, settle_with_parent = true) { .to("direct:once") }.to("mock:out") },
        route! { from(broker()).split(lines(), collect = true) { .wire_tap("direct:once") }.to("mock:out") },
    ];
    for (routes, expected) in [(risky, &["early_completion"][..]), (safe, &[])] {
        for (index, route) in routes.into_iter().enumerate() {
            let once =
                route! { from("direct:once").idempotent_consumer(body()) { .set_body("new") } };
            let collects = route! { from("direct:collects").split(lines(), collect = true) { .to("direct:once") } };
            assert_eq!(hazards([route, once, collects]).await, expected, "route {index}");
        }
    }
}

#[tokio::test]
async fn the_next_round_of_a_loop_or_a_finally_comes_after_an_eager_key() {
    let once =
        || route! { from("direct:once").idempotent_consumer(body(), completion_eager = true) {} };
    let twice = route! { from(broker()).loop(2) { .to("mock:out").to("direct:once") } };
    assert_eq!(hazards([once(), twice]).await, ["early_completion"]);
    let finally =
        route! { from(broker()).do_try() { .to("direct:once") }.do_finally() { .to("mock:out") } };
    assert_eq!(hazards([once(), finally]).await, ["early_completion"]);
}

#[tokio::test]
async fn a_payload_that_another_branch_stored_is_not_the_routes_own() {
    let stores = route! { from("direct:stores").claim_check(Set, "${exchangeId}") };
    let takes = route! { from("direct:takes").claim_check(GetAndRemove, body()) };
    let both = route! { from(broker()).multicast() { .to("direct:stores").to("direct:takes") } };
    assert_eq!(hazards([stores, takes, both]).await, ["payload_lost_on_crash"]);
}

#[tokio::test]
async fn going_on_after_every_error_swallows_an_outage() {
    let risky =
        route! { from(broker()).on_exception(CamelError, continued = true) {}.to("mock:out") };
    assert_eq!(hazards([risky]).await, ["swallowed_outage"]);
    let safe = route! {
        from(broker())
            .on_exception(CamelError, matches = error if error.class() != ErrorClass::Outage, continued = true) {}
            .to("mock:out")
    };
    let volatile =
        route! { from("seda:in").on_exception(CamelError, continued = true) {}.to("mock:out") };
    assert!(hazards([safe, volatile]).await.is_empty());
}

#[tokio::test]
async fn an_order_that_a_hand_back_can_break_is_a_reordered_retry() {
    let risky = [
        route! { from(broker()).threads(2, ordered_by = body()).to("mock:out") },
        route! { from(broker()).threads(2, ordered_by = body()).dead_letter("mock:dead").aggregate("all") { .to("mock:out") } },
    ];
    for route in risky {
        assert_eq!(hazards([route]).await, ["reordered_retry"]);
    }
    let safe = route! { from(broker()).threads(2, ordered_by = body()).dead_letter("mock:dead").to("mock:out") };
    assert!(hazards([safe]).await.is_empty());
}
