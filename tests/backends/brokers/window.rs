//! `window(n)` between real queues.

use std::collections::HashSet;

use camel_runtime::prelude::*;
use support::servers::{Broker, Kind, eventually};
use support::{Logs, or_skip, texts};

use crate::numbers;

/// The broker's own `send` keeps the order of only so many.
async fn send_in_order<K: Kind>(broker: &Broker<K>, queue: &str, bodies: &[String]) {
    for some in bodies.chunks(200) {
        broker.send(queue, some.iter().cloned().map(Message::new)).await;
    }
}

/// What a reader that drops repeats would see.
async fn first_arrivals<K: Kind>(broker: &Broker<K>, queue: &str) -> Vec<String> {
    let (mut bodies, mut seen) = (texts(&broker.drain(queue).await), HashSet::new());
    bodies.retain(|body| seen.insert(body.clone()));
    bodies
}

pub async fn a_window_keeps_the_order<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    let twice: Vec<String> = numbers(0..200).into_iter().flat_map(|it| [it.clone(), it]).collect();
    send_in_order(broker, "window.in", &twice).await;
    let route = route! {
        from(broker.queue("window.in")).window(64).dead_letter("mock:dead")
            .idempotent_consumer(body()) { .to(broker.queue("window.out")) }
    };
    let _context = broker.run([route]).await;
    broker.until_holding("window.in", 0).await;
    assert_eq!(texts(&broker.drain("window.out").await), numbers(0..200));
}

pub async fn a_stop_in_mid_window_loses_and_repeats_nothing<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    send_in_order(broker, "paused.in", &numbers(0..200)).await;
    let route = route! {
        from(broker.queue("paused.in")).window(32).dead_letter("mock:dead")
            .delay("2ms").to(broker.queue("paused.out")).to("mock:sent")
    };
    let context = broker.run([route]).await;
    eventually("some were sent", async || context.mock("sent").received().len() > 5).await;
    context.stop().await.unwrap();
    context.start().await.unwrap();
    broker.until_holding("paused.in", 0).await;
    let mut sent = texts(&broker.drain("paused.out").await);
    // A quorum queue can put the messages that were on their way at its back.
    if K::NAME == "rabbitmq" {
        sent.sort_by_key(|body| body.parse::<usize>().unwrap());
    }
    assert_eq!(sent, numbers(0..200));
}

mod kafka {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::time::Duration;

    use support::servers::{Kafka, Reading};
    use support::text;

    use super::*;

    #[tokio::test]
    async fn records_that_are_handed_back_keep_the_order_of_their_partition() {
        static RUNS: AtomicU32 = AtomicU32::new(1);
        let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
        send_in_order(broker, "retried.in", &numbers(0..400)).await;
        let reading = Reading { redelivery_delay: Duration::from_millis(5), ..Reading::USUAL };
        let flaky = |_: &mut Exchange| -> Result<(), BoxError> {
            if RUNS.fetch_add(1, SeqCst).is_multiple_of(97) {
                Err("not now".into())
            } else {
                Ok(())
            }
        };
        let route = route! {
            from(broker.reading("retried.in", reading)).window(32).allow(poison_message)
                .process(move |exchange| flaky(exchange)).to(broker.queue("retried.first"))
                .process(move |exchange| flaky(exchange)).to(broker.queue("retried.second"))
        };
        let _context = broker.run([route]).await;
        broker.until_holding("retried.in", 0).await;
        assert_eq!(first_arrivals(broker, "retried.first").await, numbers(0..400));
        assert_eq!(texts(&broker.drain("retried.second").await), numbers(0..400));
    }

    #[tokio::test]
    async fn a_key_that_is_kept_on_failure_is_not_kept_for_a_record_that_only_came_back() {
        let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
        send_in_order(broker, "kept.in", &numbers(0..20)).await;
        let route = route! {
            from(broker.queue("kept.in")).window(32).allow(poison_message).allow(discarded_retry)
                .idempotent_consumer(body(), remove_on_failure = false) {
                    .to(broker.queue("kept.out")).step(support::Flaky::failing(1)).to("mock:done")
                }
        };
        let context = broker.run([route]).await;
        broker.until_holding("kept.in", 0).await;
        assert_eq!(texts(&context.mock("done").received()), numbers(1..20));
    }

    #[tokio::test]
    async fn a_record_that_the_broker_refuses_is_the_only_dead_letter() {
        let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
        broker.ask("create-small", "picky.out");
        let mut bodies = numbers(0..150);
        // The client itself refuses the last of these.
        for (place, size) in [(40, 30_000), (41, 30_000), (100, 2_000_000)] {
            bodies.insert(place, format!("large {size}"));
        }
        send_in_order(broker, "picky.in", &bodies).await;
        let enlarge = |body: String| match body.strip_prefix("large ") {
            Some(size) => "x".repeat(size.parse().unwrap()),
            None => body,
        };
        let route = route! {
            from(broker.queue("picky.in")).window(64).dead_letter("mock:dead")
                .set_body(move |exchange| enlarge(text(&exchange.input)))
                .to("kafka:picky.out")
        };
        let context = broker.run([route]).await;
        broker.until_holding("picky.in", 0).await;
        assert_eq!(first_arrivals(broker, "picky.out").await, numbers(0..150));
        assert_eq!(context.mock("dead").received().len(), 3);
    }

    #[tokio::test]
    async fn the_order_holds_through_a_restart_of_the_broker() {
        let (broker, _quiet) = (or_skip!(Kafka::start()), Logs::capture());
        send_in_order(&broker, "in", &numbers(0..600)).await;
        let route = route! {
            from(broker.queue("in")).window(64).dead_letter("mock:dead")
                .delay("2ms").to(broker.queue("out")).to("mock:sent")
        };
        let context = broker.context();
        context.add_route(route).unwrap();
        context.start().await.unwrap();
        eventually("some were sent", async || context.mock("sent").received().len() > 20).await;
        broker.kill();
        tokio::time::sleep(Duration::from_secs(1)).await;
        broker.revive();
        broker.until_holding("in", 0).await;
        assert_eq!(first_arrivals(&broker, "out").await, numbers(0..600));
        assert!(context.mock("dead").received().is_empty());
    }
}

mod rabbitmq {
    use std::time::Duration;

    use support::servers::{Proxy, Rabbitmq};
    use support::{Running, arrived};

    use super::*;

    #[tokio::test]
    async fn a_message_that_no_queue_takes_is_the_only_dead_letter() {
        let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
        broker.send("routed.out", []).await;
        let queue = |number: usize| if number % 50 == 7 { "nowhere" } else { "out" };
        let messages = (0..150).map(|number| Message::new(number).with_header("to", queue(number)));
        broker.send("routed.in", messages).await;
        let route = route! {
            from(broker.queue("routed.in")).window(64).dead_letter("mock:dead")
                .to("rabbitmq:queue:routed.${header.to}")
        };
        let context = broker.run([route]).await;
        broker.until_holding("routed.in", 0).await;
        assert_eq!(arrived(&context, "dead", 3).await, ["7", "57", "107"]);
        let routable = (0..150).filter(|number| number % 50 != 7).map(|it| it.to_string());
        assert_eq!(texts(&broker.drain("routed.out").await), routable.collect::<Vec<_>>());
    }

    #[tokio::test]
    async fn a_return_is_noticed_after_another_sink_has_replaced_the_connection() {
        let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
        broker.send("replaced.out", []).await;
        let (proxy, context) = (Proxy::to(broker.port).await, CamelContext::new());
        let connection = RabbitmqConnection::new(&format!("amqp://127.0.0.1:{}", proxy.port));
        let connection = connection.unwrap().timeout(Duration::from_secs(2));
        context.register_connection("rabbitmq", connection).unwrap();
        let other = context.producer(endpoint!("rabbitmq:queue:replaced.out")).unwrap();
        let route = route! { from("direct:in").window(8).to("rabbitmq:queue:replaced.${body}") };
        let running = Running::on(context, [route]).await;
        running.send(Message::new("out")).await.unwrap();

        // The send that times out makes the sinks leave a connection that then works again.
        proxy.hold_answers(true);
        other.send(Message::new("slow")).await.unwrap_err();
        proxy.hold_answers(false);
        let error = running.send(Message::new("nowhere")).await.unwrap_err();
        assert!(error.with_causes().to_string().contains("unroutable"), "{error}");
    }
}
