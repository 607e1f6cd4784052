//! A hazard is a warning, so that this compiles is the test.

#![deny(warnings)]

use camel_runtime::prelude::*;

#[allow(dead_code)]
fn each_hazard_can_be_allowed() {
    let _: Route = route! {
        from("jms:queue:in").allow(racing_duplicates)
            .dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), eager = false) { .to("log:a") }
    };
    let _: Route = route! {
        from("jms:queue:in").allow(early_completion)
            .dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), completion_eager = true) { .to("log:a") }
            .to("log:b")
    };
    let _: Route = route! {
        from("jms:queue:in").allow(poison_message)
            .to("log:a")
    };
    let _: Route = route! {
        from("jms:queue:in?ack=auto").allow(ack_on_receipt)
            .to("log:a")
    };
    let _: Route = route! {
        from("jms:queue:in").allow(discarded_retry)
            .dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), remove_on_failure = false) {}
            .idempotent_consumer(body(), namespace = "a", in_flight = Skip) {}
    };
    let _: Route = route! {
        from("jms:queue:in").allow(volatile_handoff)
            .dead_letter("jms:queue:dead")
            .to("seda:later")
    };
    let _: Route = route! {
        from("jms:queue:in").allow(volatile_payload)
            .dead_letter("jms:queue:dead")
            .claim_check(Set, header("id"))
            .to("jms:queue:out")
    };
    let _: Route = route! {
        from("jms:queue:in").allow(payload_lost_on_crash)
            .dead_letter("jms:queue:dead")
            .claim_check(GetAndRemove, body(), repository = "redis")
    };
}
