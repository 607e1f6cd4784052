//! Placeholders in arguments, `suspended`, `log_fields`, and the options of `delay`.
//!
//! Later releases must compile and run this file unchanged.

use std::time::Duration;

use camel_runtime::RouteState;
use camel_runtime::prelude::*;
use tokio::time::Instant;

use crate::program::{Program, order};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn a_placeholder_of_each_kind() {
    let context = CamelContext::new();
    context.set_property("rounds", 3);
    let route = route! {
        from("direct:in")
            .threads("{{shop.workers:2}}", ordered_by = header("id"))
            .window("{{shop.window:10}}")
            .redelivery(max = "{{shop.retries:0}}", delay = "{{shop.wait:1}}s", backoff = "{{shop.backoff:1.5}}")
            .loop("{{rounds}}") { .timeout("{{shop.limit:5s}}") { .set_body("${body}!") } }
            .split(lines(max_length = "{{shop.line:1KiB}}"), stop_on_error = "{{shop.stops:true}}") { .log("a line") }
            .circuit_breaker(failures = "{{shop.failures:2}}") { .log("a call") }.on_fallback() { .stop() }
            .idempotent_consumer(body(), lease = "{{shop.lease:9s}}") { .log("new") }.on_duplicate() { .stop() }
            .reply("{{shop.status:201}}", body())
    };
    assert_eq!(Program::on(context, vec![route]).await.answer(order(1, "a")).await, "a!!!");
}

#[tokio::test(start_paused = true)]
async fn delays_from_the_message_and_on_no_thread() {
    // With no `max`, this is the program's own function.
    fn header(_: &str) -> Duration {
        SECOND
    }

    let (releases, places) = (true, 10_u8);
    let program = Program::of(route! {
        from("direct:in")
            .threads(1)
            .delay(header("id"))
            .delay(header("id"), max = "1m", release_thread = true, max_waiting = 10)
            .delay("${body}", max = SECOND * 2, release_thread = releases, max_waiting = places)
            .delay(|_| SECOND * 4, max = "1m")
    })
    .await;
    let began = Instant::now();
    program.send(order(500, "1h")).await.unwrap();
    assert_eq!(began.elapsed().as_millis(), 7500);
}

#[tokio::test]
async fn routes_that_start_suspended_and_have_log_fields() {
    let is_standby = false;
    let routes = vec![
        route! { from("direct:in").route_id("a").suspended().log_fields(order = header("id"), shop = "north") },
        route! { from("seda:b").route_id("b").suspended(true) },
        route! { from("seda:c").route_id("c").suspended(is_standby) },
    ];
    let program = Program::on(CamelContext::new(), routes).await;
    assert_eq!(program.context.health().await.suspended_routes, ["a", "b"]);
    assert_eq!(program.context.route_state("c"), Some(RouteState::Running));
    program.context.resume_route("a").await.unwrap();
    assert_eq!(program.answer(order(1, "a")).await, "a");
}
