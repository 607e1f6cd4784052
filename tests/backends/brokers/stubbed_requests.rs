//! The stubs of brokers treat requests as the brokers' endpoints do.

use std::time::Duration;

use camel_runtime::StubQueue;
use camel_runtime::prelude::*;
use support::{Logs, Running, bodies};

#[tokio::test]
async fn a_stubbed_source_refuses_the_addresses_that_the_real_one_does() {
    let _quiet = Logs::capture();
    let on_jms = route! {
        from("jms:queue:in?reply_addresses=good*").dead_letter("mock:dead").to("mock:ran").reply("b")
    };
    let on_rabbitmq = route! {
        from("rabbitmq:queue:in?reply_addresses=good").dead_letter("mock:dead").to("mock:ran").reply("b")
    };
    for (route, uri, header) in [
        (on_jms, "jms:queue:in", "JMSReplyTo"),
        (on_rabbitmq, "rabbitmq:queue:in", "CamelRabbitmqReplyTo"),
    ] {
        let (context, queue) = (CamelContext::new(), StubQueue::new());
        context.add_route(route).unwrap();
        let stub = context.stub(uri).unwrap();
        stub.connect(&queue);
        context.start().await.unwrap();
        let request = |to: &str| Message::new(to).with_header(header, to);
        for (address, is_answered) in [("good", true), ("bad", false), ("good,bad", false)] {
            assert_eq!(stub.ask(request(address)).await.unwrap().is_some(), is_answered);
            stub.send(request(address)).await.unwrap();
            queue.push(request(address));
            queue.assert_is_drained(Duration::from_mins(1)).await;
        }
        assert_eq!(bodies(&context.mock("ran")), ["good"; 3]);
        assert_eq!(context.mock("dead").received().len(), 6);
    }
}

#[tokio::test]
async fn a_stubbed_request_has_a_temporary_address_that_its_responder_does_not_pass_on() {
    let context = CamelContext::new();
    for uri in ["jms:queue:a", "rabbitmq:queue:b"] {
        context.stub(uri).unwrap().connect(&StubQueue::new());
    }
    let orders = context.stub("rabbitmq:queue:orders").unwrap();
    let routes = [
        route! { from("direct:in").request("jms:queue:a") },
        route! {
            from("jms:queue:a?reply_addresses=temp-queue:*").dead_letter("mock:dead")
                .request("rabbitmq:queue:b").reply(body())
        },
        route! {
            from("rabbitmq:queue:b?reply_addresses=amq.gen-*").dead_letter("mock:dead")
                .to("rabbitmq:queue:orders").reply("accepted")
        },
    ];
    assert_eq!(Running::on(context, routes).await.reply(Message::new("a")).await, "accepted");
    let order = orders.received().remove(0).headers;
    let names = ["JMSReplyTo", "JMSExpiration", "CamelRabbitmqReplyTo", "CamelRabbitmqExpiration"];
    assert_eq!(names.map(|name| order.get(name)), [None; 4]);
}

#[tokio::test(start_paused = true)]
async fn the_timeout_of_a_request_may_be_a_placeholder_and_must_outlast_the_delivery_delay() {
    let _quiet = Logs::capture();
    let route =
        || route! { from("direct:in").request("jms:queue:a?delivery_delay=1s", timeout = "{{t}}") };
    let context_with = |timeout: &str| {
        let context = CamelContext::new();
        context.set_property("t", timeout);
        context.stub("jms:queue:a").unwrap();
        context
    };
    let running = Running::on(context_with("7s"), [route()]).await;
    let error = running.send(Message::new("a")).await.unwrap_err().to_string();
    assert!(error.contains("no reply within 7s"), "{error}");

    let context = context_with("1s");
    context.add_route(route()).unwrap();
    let error = context.start().await.unwrap_err().to_string();
    assert!(error.contains("longer than `delivery_delay`"), "{error}");
}
