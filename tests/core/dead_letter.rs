use std::sync::Arc;

use camel_runtime::prelude::*;
use camel_runtime::{Settlement, Stub};
use support::{Fault, Faulty, Flaky, Running, bodies, text, with_id};

async fn stubbed(context: &CamelContext, route: Route) -> Stub {
    context.add_route(route).unwrap();
    let source = context.stub("seda:in").unwrap();
    context.start().await.unwrap();
    source
}

#[tokio::test(start_paused = true)]
async fn it_is_the_message_as_it_entered_with_what_went_wrong() {
    let running = Running::route(route! {
        from("direct:in").route_id("orders").redelivery(max = 2).dead_letter("mock:dead")
            .on_exception(CamelError) { .log("a step of a handler") }
            .set_body("changed").remove_header("id").filter("${body}") { .step(Flaky::broken()) }
    })
    .await;
    running.send(with_id(1, "order")).await.unwrap();
    let mut dead_letter = running.mock("dead").received().remove(0);
    let time = dead_letter.headers.remove("CamelFailureTime").unwrap().to_string();
    assert!(time.starts_with("20") && time.ends_with('Z') && time.len() == 24, "{time}");
    let location = dead_letter.headers.remove("CamelFailureLocation").unwrap().to_string();
    assert!(location.starts_with("route `orders`, `step` at "), "{location}");
    let expected = with_id(1, "order")
        .with_header("CamelFailureRouteId", "orders")
        .with_header("CamelFailureStep", "step")
        .with_header("CamelFailureError", "flaky")
        .with_header("CamelFailureAttempts", 3)
        .with_header("CamelFailureSource", "direct:in");
    assert_eq!(dead_letter, expected);
}

#[tokio::test]
async fn its_headers_are_bounded_and_a_panic_is_one_too() {
    let running = Running::route(route! {
        from("direct:in").dead_letter("mock:dead").process(|_| Err("é".repeat(100_000).into()))
    })
    .await;
    running.send(Message::default()).await.unwrap();
    assert_eq!(
        running.mock("dead").received()[0]
            .headers
            .parse::<String>("CamelFailureError")
            .unwrap()
            .len(),
        1024
    );

    let running = Running::route(
        route! { from("direct:in").dead_letter("mock:dead").process(|_| panic!("planned")) },
    )
    .await;
    running.send(Message::new("a")).await.unwrap();
    assert_eq!(running.bodies("dead"), ["a"]);
}

/// Apache Camel gives the same results.
#[tokio::test(start_paused = true)]
async fn a_dead_letter_frees_its_key_unless_completion_eager_has_confirmed_it() {
    let inside = route! {
        from("direct:in").redelivery(max = 2).dead_letter("mock:dead")
            .idempotent_consumer(header("id")) { .filter("${header.id} == 2") { .fail("no") }.to("mock:block") }
    };
    let after = |completion_eager| {
        route! {
            from("direct:in").dead_letter("mock:dead").allow(early_completion)
                .idempotent_consumer(header("id"), completion_eager = completion_eager) { .to("mock:block") }
                .filter("${header.id} == 2") { .fail("no") }
        }
    };
    for (route, block) in [(inside, "1 3"), (after(true), "1 2 3"), (after(false), "1 2 2 3")] {
        let running = Running::route(route).await;
        for id in [1, 2, 1, 2, 1, 3] {
            running.send(with_id(id, &id.to_string())).await.unwrap();
        }
        assert_eq!(running.bodies("block").join(" "), block);
        assert_eq!(running.bodies("dead"), ["2", "2"]);
    }
}

#[tokio::test]
async fn one_that_cannot_be_sent_is_handed_back_with_no_attempt_counted() {
    let context = CamelContext::new();
    let source =
        stubbed(&context, route! { from("seda:in").dead_letter("mock:dead").fail("first") }).await;
    context.mock("dead").fail_next(1, "second");
    let Settlement::HandedBack(reason) = source.send(Message::default()).await.unwrap() else {
        panic!("a message that went nowhere was acknowledged");
    };
    let error = reason.error().to_string();
    assert!(
        error.contains("first") && error.contains("second") && !reason.counts_as_attempt(),
        "{error}"
    );
    assert!(source.send(Message::default()).await.unwrap().is_acknowledged());
}

#[tokio::test]
async fn a_dangling_ticket_is_one_and_an_outage_only_if_the_source_cannot_keep_the_message() {
    let (context, payloads) =
        (CamelContext::new(), Faulty::over(MemoryClaimCheckRepository::new()));
    let policy = error_handler! { .dead_letter("mock:dead") };
    let route = route! { from("direct:in").error_handler(policy).claim_check(Get, body(), repository = payloads) };
    context.add_route(route).unwrap();
    let route = route! { from(Redelivering).error_handler(policy).claim_check(Get, body(), repository = payloads) };
    let source = stubbed(&context, route).await;

    assert!(source.send(Message::new("dangling")).await.unwrap().is_acknowledged());
    payloads.fail("get", Fault::Outage, 2);
    assert!(!source.send(Message::new("kept")).await.unwrap().is_acknowledged());
    context.producer(endpoint!("direct:in")).unwrap().send(Message::new("direct")).await.unwrap();
    assert_eq!(bodies(&context.mock("dead")), ["dangling", "direct"]);
}

#[tokio::test]
async fn a_clause_that_handles_everything_leaves_an_outage_to_the_source() {
    let (context, payloads) =
        (CamelContext::new(), Faulty::over(MemoryClaimCheckRepository::new()));
    let route = route! {
        from(Redelivering)
            .on_exception(CamelError, matches = CamelError::Repository(_), when = "${body} == 'named'", handled = true) {}
            .on_exception(CamelError, handled = true) {}
            .claim_check(Get, body(), repository = payloads)
    };
    let source = stubbed(&context, route).await;
    payloads.fail("get", Fault::Outage, 2);
    for (ticket, is_acknowledged) in [("healthy", false), ("named", true), ("dangling", true)] {
        assert_eq!(
            source.send(Message::new(ticket)).await.unwrap().is_acknowledged(),
            is_acknowledged
        );
    }
}

struct Redelivering;

impl camel_runtime::Source for Redelivering {
    fn uri(&self) -> String {
        "seda:in".into()
    }

    async fn run(&self, _: camel_runtime::Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

#[tokio::test]
async fn the_ticket_in_the_dead_letter_of_a_called_route_stays_good() {
    let payloads = Arc::new(MemoryClaimCheckRepository::new());
    let running = Running::routes([
        route! {
            from("direct:in").dead_letter("mock:never")
                .claim_check(Set, header("id"), repository = payloads).to("direct:next")
                .claim_check(GetAndRemove, header("id"), repository = payloads)
        },
        route! {
            from("direct:next").dead_letter("direct:dead")
                .filter("${header.id} == 2") { .claim_check(GetAndRemove, body(), repository = payloads) }
                .fail("no")
        },
        route! { from("direct:dead").claim_check(Get, body(), repository = payloads).set_body("${body}: ${exception.message}").to("mock:dead") },
    ])
    .await;
    for id in [1, 2] {
        running.send(with_id(id, "payload")).await.unwrap();
    }
    assert_eq!(running.bodies("dead"), ["payload: no", "payload: no"]);
    assert!(running.bodies("never").is_empty());
}

#[tokio::test]
async fn a_message_with_no_key_to_order_it_by_is_one() {
    let context = CamelContext::new();
    let route = route! { from("seda:in").threads(2, ordered_by = header("id")).dead_letter("mock:dead").to("mock:out") };
    assert!(
        stubbed(&context, route).await.send(Message::new("no id")).await.unwrap().is_acknowledged()
    );
    assert_eq!(text(&context.mock("dead").received()[0]), "no id");
    assert!(context.mock("out").received().is_empty());
}

#[tokio::test]
#[allow(deprecated, reason = "the dead letters loop on purpose")]
async fn dead_letters_that_lead_back_to_their_route_end_in_an_error() {
    let running =
        Running::route(route! { from("direct:in").dead_letter("direct:in").fail("no") }).await;
    let error = running.send(Message::default()).await.unwrap_err();
    assert!(error.to_string().contains("cannot send the dead letter"), "{error}");
}
