//! Request and reply.

use camel_runtime::prelude::*;
use support::servers::{Rabbitmq, RabbitmqKind};
use support::{Logs, arrived, or_skip};

use crate::request_reply::{a_rejected_reply_counts_an_attempt, relay_for_java};

crate::request_reply::suite!(RabbitmqKind);

#[tokio::test]
async fn java_is_answered_on_each_kind_of_address_and_answers_us() {
    let broker = or_skip!(Rabbitmq::shared());
    relay_for_java(broker, Rabbitmq::java("Requester"), "java").await;
}

#[tokio::test]
async fn a_reply_to_a_missing_queue_is_dropped_and_one_that_is_forbidden_keeps_its_request() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let request = || Message::new("a").with_header("CamelRabbitmqReplyTo", "rr.missing");
    broker.send("rr.rights", [request()]).await;
    broker.ask("grant_read", "rr.rights");
    let connection = RabbitmqConnection::new(&broker.url()).unwrap();
    let context = CamelContext::new();
    context.register_connection("rabbitmq", connection.credentials("rr.rights", "secret")).unwrap();
    let route = route! {
        from("rabbitmq:queue:rr.rights?redelivery_delay=10ms").allow(delivery_limit).dead_letter("mock:dead")
            .to("mock:tried").reply("b")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    arrived(&context, "tried", 3).await;
    assert_eq!(broker.ask("count", "rr.rights"), 1);

    broker.ask("grant", "rr.rights");
    broker.until_holding("rr.rights", 0).await;
    assert_eq!(logs.lines_with("the requester may have gone").len(), 1);
    assert_eq!(context.mock("dead").received(), []);
}

#[tokio::test]
async fn a_request_whose_reply_queue_is_full_becomes_a_dead_letter() {
    a_rejected_reply_counts_an_attempt(or_skip!(Rabbitmq::shared())).await;
}
