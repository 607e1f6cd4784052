//! Mocks and stubs.

use std::time::Duration;

use camel_runtime::Settlement;
use camel_runtime::prelude::*;
use support::Running;

pub async fn failure_of(mock: MockEndpoint) -> String {
    let failed = tokio::spawn(async move { mock.assert_is_satisfied().await }).await.unwrap_err();
    *failed.into_panic().downcast().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_late_duplicate_fails_the_assertion() {
    let running = Running::routes([
        route! { from("direct:in").to("mock:out").to("seda:slow") },
        route! {
            from("seda:slow")
                .process(async |_| {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                    Ok(())
                })
                .to("mock:out")
        },
    ])
    .await;
    running.mock("out").expected_message_count(1);
    running.send(Message::new("twice")).await.unwrap();
    let failure = failure_of(running.mock("out")).await;
    assert_eq!(failure.matches("twice").count(), 2, "{failure}");
}

#[tokio::test(start_paused = true)]
async fn a_failed_assertion_prints_expected_beside_received() {
    let running = Running::route(route! { from("direct:in").to("mock:out") }).await;
    running.mock("out").expected_bodies_received(["apple", "pear"]);
    running.send(Message::new("plum")).await.unwrap();
    let failure = failure_of(running.mock("out")).await;
    let expected =
        "mock:out is not satisfied\n  expected: 2 [`apple`, `pear`]\n  received: 1 [`plum`]";
    assert_eq!(failure, expected);
}

#[tokio::test]
async fn a_mock_can_fail_and_reply() {
    let running = Running::route(route! { from("direct:in").to("mock:service") }).await;
    let service = running.mock("service");
    service.fail_next(1, "busy");
    service.reply_with(|exchange| {
        exchange.input.body = "reply".into();
        Ok(())
    });
    assert!(running.send(Message::default()).await.unwrap_err().to_string().contains("busy"));
    assert_eq!(running.reply(Message::default()).await, "reply");
}

#[tokio::test]
async fn stubs_stand_in_for_a_source_and_a_sink_and_tell_how_a_message_settled() {
    let context = CamelContext::new();
    let route =
        route! { from("seda:{{unset.queue}}?size=5").set_body("${body}!").to("direct:elsewhere") };
    context.add_route(route).unwrap();
    let source = context.stub("seda:{{unset.queue}}").unwrap();
    let sink = context.stub("direct:elsewhere").unwrap();
    context.start().await.unwrap();

    assert!(source.send(Message::new("a")).await.unwrap().is_acknowledged());
    sink.expected_bodies_received(["a!"]);
    sink.assert_is_satisfied().await;

    sink.fail_next(1, "down");
    let Settlement::HandedBack(reason) = source.send(Message::new("b")).await.unwrap() else {
        panic!("a failed message was acknowledged");
    };
    assert!(reason.counts_as_attempt() && reason.error().to_string().contains("down"));
    assert!(context.stub("mock:late").is_err());
}

#[tokio::test]
async fn a_stub_that_matches_nothing_fails_start() {
    let context = CamelContext::new();
    context.add_route(route! { from("seda:in").to("mock:out") }).unwrap();
    context.stub("seda:inn").unwrap();
    let error = context.start().await.unwrap_err().to_string();
    assert!(error.contains("`seda:inn`") && error.contains("`seda:in`"), "{error}");
}
