//! What a block did is taken back when the block is given up.

use camel_runtime::Sink;
use camel_runtime::prelude::*;
use support::{Flaky, Running};

#[tokio::test(start_paused = true)]
async fn a_look_up_that_times_out_leaves_the_original_message() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .do_try() { .timeout("1s") { .enrich("direct:price") } }
                .do_catch(CamelError) { .set_header("priced", false) }
                .to("mock:out")
        },
        route! { from("direct:price").set_body("query").delay("5s") },
    ])
    .await;
    running.send(Message::new("order")).await.unwrap();
    assert_eq!(running.bodies("out"), ["order"]);
}

#[tokio::test]
async fn a_look_up_that_panics_leaves_the_original_message() {
    struct Spoils;
    impl Sink for Spoils {
        fn uri(&self) -> String {
            "spoils:it".to_owned()
        }

        async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
            exchange.input.body = "query".into();
            panic!("the look-up panics");
        }
    }

    let route = route! { from("direct:in").do_try() { .enrich(Spoils) }.do_catch(CamelError) {} };
    assert_eq!(Running::route(route).await.reply(Message::new("order")).await, "order");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_in_a_handler_leaves_no_trace_of_that_handler() {
    let route = route! {
        from("direct:in")
            .do_try() {
                .timeout("1s") { .do_try() { .fail("no") }.do_catch(CamelError) { .delay("5s") } }
            }
            .do_catch(CamelError) {}
            .validate(|exchange| exchange.error().is_none())
    };
    assert_eq!(Running::route(route).await.reply(Message::new("a")).await, "a");
}

#[tokio::test(start_paused = true)]
async fn an_error_after_a_stop_is_still_retried_or_handled() {
    let callers = [
        route! { from("direct:in").redelivery().to("direct:stops") },
        route! { from("direct:in").do_try() { .to("direct:stops") }.do_catch(CamelError) { .to("mock:out") } },
        route! { from("direct:in").on_exception(CamelError, handled = true) { .to("mock:out") }.to("direct:stops") },
    ];
    for caller in callers {
        let stops =
            route! { from("direct:stops").do_try() { .stop() }.do_finally() { .to("mock:out") } };
        let running = Running::routes([caller, stops]).await;
        running.mock("out").fail_next(1, "refused");
        running.send(Message::new("a")).await.unwrap();
        assert_eq!(running.bodies("out"), ["a"]);
    }
}

#[tokio::test]
async fn a_clause_runs_once_for_a_step_that_fails_in_a_fallback() {
    let route = route! {
        from("direct:in").on_exception(CamelError) { .to("mock:seen") }
            .circuit_breaker() { .fail("first") }.on_fallback() { .fail("second") }
    };
    let running = Running::route(route).await;
    running.send(Message::new("a")).await.unwrap_err();
    assert_eq!(running.bodies("seen"), ["a"]);
}

#[tokio::test]
async fn a_multicast_whose_last_branch_was_handled_goes_on_with_the_message_that_entered() {
    for parallel in [false, true] {
        let route = route! {
            from("direct:in")
                .allow(dropped_result)
                .on_exception(CamelError, handled = true) {}
                .multicast(parallel = parallel) { .set_body("first").fail("the last fails") }
        };
        assert_eq!(Running::route(route).await.reply(Message::new("order")).await, "order");
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_retries_a_call_whatever_block_failed_in_it() {
    let blocks: [fn(Flaky) -> Route; 4] = [
        |flaky| route! { from("direct:called").split(lines()) { .step(flaky) } },
        |flaky| route! { from("direct:called").multicast() { .step(flaky) } },
        |flaky| route! { from("direct:called").do_try() { .step(flaky) }.do_finally() {} },
        |flaky| route! { from("direct:called").circuit_breaker() { .fail("no") }.on_fallback() { .step(flaky) } },
    ];
    for called in blocks {
        let flaky = Flaky::failing(1);
        let caller = route! { from("direct:in").redelivery().to("direct:called") };
        let running = Running::routes([caller, called(flaky.clone())]).await;
        assert_eq!(running.reply(Message::new("a")).await, "a");
        assert_eq!(flaky.runs(), 2);
    }
}

#[tokio::test]
async fn a_route_that_calls_itself_inside_blocks_is_refused_before_the_stack_overflows() {
    let route = route! {
        from("direct:in").redelivery(max = 0).dead_letter("log:dead")
            .do_try() { .timeout("1m") { .circuit_breaker() { .multicast() { .loop(1) { .to("direct:in") } } } } }
            .do_finally() {}
    };
    let running = Running::route(route).await;
    let logs = support::Logs::capture();
    running.send(Message::new("a")).await.unwrap();
    assert_eq!(logs.lines_with("nested more than 64 deep").len(), 1, "{}", logs.text());
}

#[tokio::test(start_paused = true)]
async fn a_deep_call_returns_its_message_and_can_be_cancelled() {
    let running = Running::routes([
        route! {
            from("direct:in")
                .do_try() { .timeout("1s") { .to("direct:deep") } }
                .do_catch(CamelError) { .set_body("${body} timed out") }
        },
        route! {
            from("direct:deep").set_body("${body}.")
                .choice() {
                    .when(|exchange| exchange.input.body.to_text().unwrap().len() < 40) { .to("direct:deep") }
                    .when("${header.slow} == true") { .delay("5s").to("mock:late") }
                }
        },
    ])
    .await;
    assert_eq!(running.reply(Message::new("")).await, ".".repeat(40));
    assert_eq!(running.reply(Message::new("a").with_header("slow", true)).await, "a timed out");
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    assert!(running.bodies("late").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_bad_message_does_not_use_up_the_trial_of_a_circuit_breaker() {
    let route = route! {
        from("direct:in").circuit_breaker(failures = 1, reset_after = "1s") {
            .validate("${body} != 'bad'").step(Flaky::failing(1))
        }
    };
    let running = Running::route(route).await;
    running.send(Message::new("opens it")).await.unwrap_err();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    running.send(Message::new("bad")).await.unwrap_err();
    assert_eq!(running.reply(Message::new("good")).await, "good");
}
