//! Request and reply on stubbed brokers. Nothing connects.
//!
//! Later releases must compile and run this file unchanged.

use std::time::Duration;

use camel_runtime::prelude::*;

use crate::program::{Program, headers, order, start, text};

#[tokio::test]
async fn a_request_goes_on_with_its_reply() {
    let route = route! {
        from("direct:in")
            .strict()
            .body_as(Vec<u32>)
            .request("jms:queue:sums", timeout = "5s", sets = ["unit"])
            .body_as(u32)
            .map(|sum| sum + 1)
            .request(endpoint::Rabbitmq::queue("labels"))
            .set_body("${body} ${header.unit}")
    };
    let context = CamelContext::new();
    let sums = context.stub("jms:queue:sums").unwrap();
    sums.reply_with(|exchange| {
        exchange.input = Message::new("3").with_header("unit", "kg");
        Ok(())
    });
    context.stub("rabbitmq:queue:labels").unwrap().reply_with(|exchange| {
        exchange.input.body = format!("about {}", text(&exchange.input)).into();
        Ok(())
    });
    let program = Program::on(context, vec![route]).await;
    let done = program.send(order(7, "[1,2]")).await.unwrap().input;
    assert_eq!((text(&done), headers(&done)), ("about 4 kg".into(), "id=7 unit=kg".into()));
    let request = sums.received().remove(0);
    assert!(["JMSReplyTo", "JMSCorrelationID"].iter().all(|it| request.headers.get(it).is_some()));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_nobody_answers_times_out_and_leaves_the_message_as_it_was() {
    let route = route! {
        from("direct:in")
            .do_try() { .request("rabbitmq:exchange:quotes?routing_key=eu", timeout = Duration::from_secs(5)) }
            .do_catch(CamelError, matches = CamelError::TimedOut(_)) { .set_header("late", true) }
    };
    let context = CamelContext::new();
    context.stub("rabbitmq:exchange:quotes").unwrap();
    let program = Program::on(context, vec![route]).await;
    let began = tokio::time::Instant::now();
    let done = program.send(order(7, "tea")).await.unwrap().input;
    assert_eq!((text(&done), headers(&done)), ("tea".into(), "id=7 late=true".into()));
    assert_eq!(began.elapsed().as_secs(), 5);
}

#[tokio::test]
async fn a_broker_sends_only_a_reply_with_no_status() {
    let routes = vec![
        route! {
            from("jms:queue:quotes?reply_addresses=quotes.reply,temp-queue:*").dead_letter("mock:dead")
                .reply("a quote for ${body}", headers = ["id"])
        },
        route! {
            from("rabbitmq:queue:orders?reply_addresses=amq.gen-*").dead_letter("mock:dead").to("direct:order")
        },
        route! { from("direct:order").reply(201, "made") },
        route! { from("http:/quotes").reply("a quote") },
    ];
    let context = CamelContext::new();
    let [quotes, orders, web] = ["jms:queue:quotes", "rabbitmq:queue:orders", "http:/quotes"]
        .map(|uri| context.stub(uri).unwrap());
    start(&context, routes).await;
    let quote = quotes.ask(order(7, "tea")).await.unwrap().unwrap();
    assert_eq!((text(&quote), headers(&quote)), ("a quote for tea".into(), "id=7".into()));
    assert_eq!(orders.ask(order(7, "tea")).await.unwrap(), None);
    assert_eq!(web.call(Message::default()).await.unwrap().reply().unwrap().status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_route_answers_a_request_through_a_stub_queue() {
    let routes = vec![
        route! { from("direct:in").request("jms:queue:quotes") },
        route! { from("jms:queue:quotes").dead_letter("mock:dead").reply("a quote for ${body}") },
    ];
    let context = CamelContext::new();
    context.stub("jms:queue:quotes").unwrap().connect(&camel_runtime::StubQueue::new());
    let program = Program::on(context, routes).await;
    let both = tokio::join!(program.answer(order(1, "tea")), program.answer(order(2, "milk")));
    assert_eq!([both.0, both.1], ["a quote for tea", "a quote for milk"]);
}
