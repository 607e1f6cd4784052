//! Stubs that behave as their endpoints do, expected headers, and watching a real endpoint.

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, Settlement, StubQueue};
use support::{Logs, Running, texts};

use crate::testing::failure_of;

const PATIENCE: Duration = Duration::from_mins(1);

#[tokio::test(start_paused = true)]
async fn a_stub_evaluates_its_uri_and_touches_no_folder() {
    let (context, _quiet) = (CamelContext::new(), Logs::capture());
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("out");
    context.set_property("out", folder.to_str().unwrap());
    context
        .add_route(route! { from("seda:in").to("file:{{out}}?file_name=${header.id}.txt") })
        .unwrap();
    let [input, output] = ["seda:in", "file:{{out}}"].map(|uri| context.stub(uri).unwrap());
    context.start().await.unwrap();

    let with = |name: &str, value: &str| Message::new("order").with_header(name, value);
    assert!(input.send(with("id", "7")).await.unwrap().is_acknowledged());
    for bad in [with("di", "7"), with("id", "../7")] {
        assert!(!input.send(bad).await.unwrap().is_acknowledged());
    }
    let [target] = output.targets().try_into().unwrap();
    assert_eq!((target.name.as_deref(), target.key.as_deref()), (folder.to_str(), Some("7.txt")));
    assert!(!folder.exists());
}

#[tokio::test(start_paused = true)]
async fn a_stubbed_outage_is_handed_back_and_makes_no_dead_letter() {
    let (context, _quiet) = (CamelContext::new(), Logs::capture());
    let route = route! { from("file:in").dead_letter("mock:dead").to("file:out") };
    context.add_route(route).unwrap();
    let [input, output] = ["file:in", "file:out"].map(|uri| context.stub(uri).unwrap());
    context.start().await.unwrap();

    output.fail_next_as(1, ErrorClass::Outage, "the disk is full");
    let Settlement::HandedBack(reason) = input.send(Message::new("first")).await.unwrap() else {
        panic!("an outage must not be acknowledged");
    };
    assert!(!reason.counts_as_attempt());
    output.fail_next(1, "a bad name");
    assert!(input.send(Message::new("second")).await.unwrap().is_acknowledged());
    assert_eq!(texts(&context.mock("dead").received()), ["second"]);
}

#[tokio::test(start_paused = true)]
async fn a_queue_carries_what_one_route_sends_to_the_route_that_reads() {
    let (context, queue, _quiet) = (CamelContext::new(), StubQueue::new(), Logs::capture());
    context
        .add_route(route! { from("direct:in").to("file:spool?file_name=new/${body}.txt") })
        .unwrap();
    context.add_route(route! { from("file:spool").allow(poison_message).to("mock:out") }).unwrap();
    context.stub("file:spool").unwrap().connect(&queue);
    let input = context.producer(endpoint!("direct:in")).unwrap();
    context.mock("out").fail_next(2, "busy");
    context.start().await.unwrap();

    input.send(Message::new("order")).await.unwrap();
    queue.assert_is_drained(PATIENCE).await;
    let out = context.mock("out");
    out.expected_bodies_received(["order"]);
    out.expected_header_received("CamelFileName", "new/order.txt");
    out.expected_header_received("CamelFileNameOnly", "order.txt");
    out.expected_header_received("CamelFileLength", 5);
    out.assert_is_satisfied().await;
    context.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_queue_behind_a_source_that_cannot_redeliver_drops_what_fails() {
    let (context, queue, _quiet) = (CamelContext::new(), StubQueue::new(), Logs::capture());
    context.add_route(route! { from("seda:in").to("mock:out") }).unwrap();
    context.stub("seda:in").unwrap().connect(&queue);
    context.mock("out").fail_next(1, "busy");
    ["lost", "kept"].map(Message::new).into_iter().for_each(|message| queue.push(message));
    context.start().await.unwrap();
    queue.assert_is_drained(PATIENCE).await;
    assert_eq!(texts(&context.mock("out").received()), ["kept"]);
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "1 messages are not acknowledged")]
async fn a_queue_with_a_message_left_is_not_drained() {
    let queue = StubQueue::new();
    queue.push(Message::new("order"));
    queue.assert_is_drained(PATIENCE).await;
}

#[tokio::test(start_paused = true)]
async fn headers_can_be_expected() {
    let running = Running::route(route! { from("direct:in").to("mock:out") }).await;
    let out = running.mock("out");
    out.expected_header_received("shop", "bonn");
    assert!(failure_of(out.clone()).await.contains("received []"), "no message has had the header");

    for id in [1, 2] {
        let message = Message::new("order").with_header("shop", "bonn").with_header("id", id);
        running.send(message.with_header("api-token", "hunter2")).await.unwrap();
    }
    out.expected_header_values_received("id", ["1", "2"]);
    out.expected_header_received("absent", Value::Null);
    out.assert_is_satisfied().await;

    out.expected_header_values_received("id", [2, 1]);
    let failure = failure_of(out.clone()).await;
    assert!(failure.contains("header `id`: expected [`2`, `1`], received [`1`, `2`]"), "{failure}");
    out.expected_header_values_received("id", [1]);
    failure_of(out.clone()).await;
    out.expected_header_values_received("id", [1, 2]);
    out.expected_header_received("api-token", "other");
    assert!(!failure_of(out).await.contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn a_watched_endpoint_goes_on_working() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Order {
        id: u32,
    }
    let (context, _quiet) = (CamelContext::new(), Logs::capture());
    let routes = [
        route! { from("seda:in").body_as(Order).to("direct:price").to("mock:out") },
        route! { from("direct:price").validate("${body.id} > 0").set_body("priced ${body.id}") },
    ];
    for route in routes {
        context.add_route(route).unwrap();
    }
    let [queue, price] = ["seda:in", "direct:price"].map(|uri| context.watch(uri).unwrap());
    let input = context.producer(endpoint!("seda:in")).unwrap();
    let direct = context.producer(endpoint!("direct:price")).unwrap();
    context.start().await.unwrap();

    let [refused, first, second] = [r#"{"id":0}"#, r#"{"id":1}"#, r#"{"id":2}"#];
    direct.send(Message::new(first)).await.unwrap();
    input.send(Message::new(refused)).await.unwrap();
    input.send(Message::new(second)).await.unwrap();
    queue.expected_bodies_received([refused, second]);
    queue.assert_is_satisfied().await;
    assert_eq!(texts(&price.received()), [first, second]);
    assert_eq!(texts(&context.mock("out").received()), ["priced 2"]);
}

#[tokio::test(start_paused = true)]
async fn watching_what_nothing_sends_to_fails_the_start() {
    let context = CamelContext::new();
    context.add_route(route! { from("seda:in").to("log:out") }).unwrap();
    context.watch("log:uot").unwrap();
    let fault = context.start().await.unwrap_err().to_string();
    assert!(
        fault.contains("`log:uot` is watched, but nothing sends to it; there is `log:out`"),
        "{fault}"
    );
}
