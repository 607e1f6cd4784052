//! An error names the route, the step and the line.

use camel_runtime::prelude::*;
use support::{Flaky, Logs, Running, start_faults};

fn location(route: &str, step: &str, line: u32) -> String {
    format!("route `{route}`, `{step}` at {}:{line}", file!())
}

#[tokio::test]
async fn a_producers_error_keeps_its_variant_and_its_bare_text() {
    let line = line!() + 4;
    let running = Running::route(route! {
        from("direct:in").route_id("orders")
            .filter("${body}") {
                .fail("no stock")
            }
    })
    .await;
    let error = running.send(Message::new("a")).await.unwrap_err();
    assert_eq!(error.to_string(), format!("no stock ({})", location("orders", "fail", line)));
    assert!(matches!(error, CamelError::Failed(text) if text == "no stock"));
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_error_is_located() {
    let routes = [
        ("claim_check", line!(), route! { from("direct:in").claim_check(Get, body()) }),
        ("step", line!(), route! { from("direct:in").step(Flaky::broken()) }),
        ("process", line!(), route! { from("direct:in").process(|_| panic!("bad")) }),
        ("set_body", line!(), route! { from("direct:in").set_body("${body.total}") }),
        ("delay", line!(), route! { from("direct:in").timeout("1s") { .delay("1h") } }),
        ("threads", line!(), route! { from("direct:in").threads(2, ordered_by = header("id")) }),
        ("fail", line!(), route! { from("direct:in").split(lines(), threads = 2) { .fail("a") } }),
        ("aggregate", line!(), route! { from("direct:in").aggregate("all") { .fail("a") } }),
        ("map_body", line!(), route! { from("direct:in").map_body(|count: u32| count) }),
    ];
    for (step, line, route) in routes {
        let error = Running::route(route).await.send(Message::new("a")).await.unwrap_err();
        assert!(
            error.to_string().ends_with(&format!("({})", location("route1", step, line))),
            "{error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn behind_a_call_it_is_the_inner_route_in_the_log_and_the_dead_letter() {
    let (logs, line) = (Logs::capture(), line!() + 1);
    let fragment = steps! { .process(|_| panic!("bad")) };
    let running = Running::routes([
        route! { from("direct:in").route_id("outer").redelivery(max = 1).dead_letter("mock:dead").to("direct:middle") },
        route! { from("direct:middle").split(lines()) { .to("direct:inner") } },
        route! { from("direct:inner").route_id("inner").step(fragment) },
    ])
    .await;
    running.send(Message::new("a")).await.unwrap();
    let wanted = location("inner", "process", line);
    let dead_letter = running.mock("dead").received().remove(0);
    assert_eq!(dead_letter.headers.parse::<String>("CamelFailureLocation").unwrap(), wanted);
    assert_eq!(dead_letter.headers.parse::<String>("CamelFailureRouteId").unwrap(), "outer");
    assert_eq!(logs.lines_with(&format!("failed in {wanted}, and went to `mock:dead`")).len(), 1);
}

#[tokio::test]
async fn an_error_that_was_caught_does_not_lend_its_place_to_the_next() {
    let line = line!() + 4;
    let running = Running::routes([
        route! {
            from("direct:in").route_id("outer").do_try() { .to("direct:inner") }.do_catch(CamelError) {
                .fail("second")
            }
        },
        route! { from("direct:inner").fail("first") },
    ])
    .await;
    let error = running.send(Message::default()).await.unwrap_err();
    assert_eq!(error.to_string(), format!("second ({})", location("outer", "fail", line)));
}

#[tokio::test]
async fn a_fault_at_start_has_its_line() {
    let line = line!() + 3;
    let faults = start_faults([route! {
        from("direct:in").route_id("orders")
            .dead_letter("direct:nowhere")
            .claim_check(Get, body(), repository = "none")
    }])
    .await;
    assert!(faults[0].starts_with(&location("orders", "claim_check", line + 1)), "{faults:?}");
    assert!(faults[1].starts_with(&location("orders", "dead_letter", line)), "{faults:?}");
}
