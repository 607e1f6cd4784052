//! The stubs of brokers keep the brokers' contract, and refuse what the brokers' sinks refuse.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::endpoint::{Jms, Kafka, Rabbitmq};
use camel_runtime::prelude::*;
use camel_runtime::{ErrorClass, Sink, Source, StubQueue, template};
use parking_lot::Mutex;
use support::servers::{self, ArtemisKind, Broker, Kind};
use support::{Logs, or_skip, texts};

const PATIENCE: Duration = Duration::from_mins(1);

struct Stubbed<E> {
    source: fn(&str, usize, Duration) -> E,
    sink: fn(&str) -> E,
    queues: Mutex<HashMap<String, StubQueue>>,
}

impl<E: Source + Sink> Server for Stubbed<E> {
    type Source = E;
    type Sink = E;

    async fn context(&self, queue: &str) -> CamelContext {
        let context = CamelContext::new();
        let stub = context.stub(&Sink::uri(&self.sink(queue))).unwrap();
        stub.connect(&self.queues.lock()[queue]);
        context
    }

    fn source(&self, queue: &str, prefetch: usize, delay: Duration) -> E {
        (self.source)(queue, prefetch, delay)
    }

    fn sink(&self, queue: &str) -> E {
        (self.sink)(queue)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(6)
    }

    async fn create(&self, queue: &str) {
        self.queues.lock().entry(queue.to_owned()).or_default();
    }

    async fn delete(&self, queue: &str) {
        self.queues.lock().remove(queue);
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        Some(self.queues.lock().get(queue)?.messages().len())
    }

    async fn set_rights(&self, _: &str, are_granted: bool) {
        assert!(are_granted, "a stub has no rights to take away");
    }
}

/// The rules that are left out need a server that times a client out, deletes a queue or checks rights.
macro_rules! keeps_the_contract {
    ($($module:ident: $source:expr, $sink:expr;)+) => {$(
        keeps_the_contract!($module, $source, $sink,
            messages_cross_and_are_acknowledged
            a_backlog_shows_in_the_health_report
            a_stuck_message_holds_up_no_other_key
            a_long_outage_loses_nothing
            restarts_during_an_outage_lose_nothing
            retry_after_is_obeyed
            waits_grow_through_an_outage
            a_consumer_slower_than_the_timeout_loses_nothing
        );
    )+};
    ($module:ident, $source:expr, $sink:expr, $($rule:ident)+) => {
        mod $module {
            use super::*;

            $(#[tokio::test(start_paused = true)]
            async fn $rule() {
                let _logs = contract::capture_logs();
                let server = Stubbed { source: $source, sink: $sink, queues: Mutex::default() };
                contract::$rule(Arc::new(server)).await;
            })+
        }
    };
}

keeps_the_contract! {
    of_jms:
        |name, prefetch, delay| Jms::queue(name).prefetch(prefetch).redelivery_delay(delay),
        |name| Jms::queue(name);
    of_kafka:
        |name, prefetch, delay| Kafka::new(name).group(name).prefetch(prefetch).redelivery_delay(delay),
        |name| Kafka::new(name).key(template!("${header.key}"));
    of_rabbitmq:
        |name, prefetch, delay| Rabbitmq::queue(name).prefetch(prefetch).redelivery_delay(delay),
        |name| Rabbitmq::queue(name);
}

/// Sends each message to the broker and to a stub. Both must take the good one, and refuse the others
/// with the same words.
async fn outcomes_agree<K: Kind>(sink: K::Endpoint, bad_headers: &[(&str, &str)]) {
    let broker = or_skip!(Broker::<K>::shared());
    broker.send("alike-shop", [Message::new("makes the queue")]).await;
    let [real, stubbed] = [broker.context(), CamelContext::new()];
    let stub = stubbed.stub(&Sink::uri(&sink)).unwrap();
    let producers = [&real, &stubbed].map(|context| context.producer(sink.clone()).unwrap());
    real.start().await.unwrap();
    stubbed.start().await.unwrap();

    let mut good = Message::new("order").with_header("to", "shop").with_header("x-id", "7");
    good.headers.insert("unlisted", "1");
    good.headers.append_secret("authorization", "hunter2");
    let names = ["a.b", "*", "", &"n".repeat(129)].map(|name| good.clone().with_header("to", name));
    let headers = bad_headers.iter().map(|(name, value)| good.clone().with_header(*name, *value));
    for bad in names.into_iter().chain(headers).chain([Message::new("with no header")]) {
        let mut refusals: Vec<(ErrorClass, String)> = Vec::new();
        for producer in &producers {
            let error = producer.send(bad.clone()).await.unwrap_err();
            refusals.push((error.class(), error.with_causes().to_string()));
        }
        assert_eq!(refusals[0], refusals[1]);
    }
    for producer in &producers {
        producer.send(good.clone()).await.unwrap();
    }
    real.stop().await.unwrap();

    let mut arrived = broker.drain("alike-shop").await;
    arrived.retain(|message| support::text(message) != "makes the queue");
    for messages in [arrived, stub.received()] {
        assert_eq!(texts(&messages), ["order"]);
        let has = |name| messages[0].headers.get(name).is_some();
        assert_eq!(["x-id", "unlisted", "authorization"].map(has), [true, false, false]);
    }
    assert_eq!(stub.targets()[0].name.as_deref(), Some("alike-shop"));
}

mod jms {
    #[tokio::test]
    async fn a_stub_and_the_broker_give_the_same_outcomes() {
        let sink = camel_runtime::endpoint!("jms:queue:alike-${header.to}?headers=x-*");
        let bad = [("JMSPriority", "high"), ("JMSExpiration", "soon")];
        super::outcomes_agree::<super::ArtemisKind>(sink, &bad).await;
    }
}

mod kafka {
    #[tokio::test]
    async fn a_stub_and_the_broker_give_the_same_outcomes() {
        let sink = camel_runtime::endpoint!("kafka:alike-${header.to}?headers=x-*");
        super::outcomes_agree::<super::servers::KafkaKind>(sink, &[("to", "ö")]).await;
    }
}

mod rabbitmq {
    #[tokio::test]
    async fn a_stub_and_the_broker_give_the_same_outcomes() {
        let sink = camel_runtime::endpoint!("rabbitmq:queue:alike-${header.to}?headers=x-*");
        let bad = [("CamelRabbitmqExpiration", "soon"), ("CamelRabbitmqPriority", "high")];
        super::outcomes_agree::<super::servers::RabbitmqKind>(sink, &bad).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stub_shows_the_topic_the_exchange_and_their_keys() {
    let context = CamelContext::new();
    context.set_property("exchange", "events");
    let route = route! {
        from("direct:in")
            .to("kafka:{{topics.prefix}}-${header.shop}?key=${body}")
            .to("rabbitmq:exchange:{{exchange}}?routing_key=paid.${header.shop}")
            .to("s3:archive?key=2026/${body}.json")
    };
    context.add_route(route).unwrap();
    let uris =
        ["kafka:{{topics.prefix}}-${header.shop}", "rabbitmq:exchange:{{exchange}}", "s3:archive"];
    let stubs = uris.map(|uri| context.stub(uri).unwrap());
    let input = context.producer(endpoint!("direct:in")).unwrap();
    context.start().await.unwrap();
    input.send(Message::new("a/b").with_header("shop", "bonn")).await.unwrap();

    let targets = stubs.map(|stub| stub.targets().remove(0));
    assert_eq!(
        targets.map(|target| [target.name.unwrap(), target.key.unwrap()]),
        [["topics.prefix-bonn", "a/b"], ["events", "paid.bonn"], ["archive", "2026/a%2Fb.json"]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_stubbed_topic_keeps_a_key_in_order_through_a_failure_and_a_queue_does_not() {
    async fn order_behind(source: impl Source) -> (Vec<String>, Message) {
        let (context, queue, _quiet) = (CamelContext::new(), StubQueue::new(), Logs::capture());
        context.stub(&source.uri()).unwrap().connect(&queue);
        context.add_route(route! { from(source).allow(poison_message).to("mock:out") }).unwrap();
        context.mock("out").fail_next(1, "busy");
        for (key, body) in [("a", "a1"), ("a", "a2"), ("b", "b1")] {
            queue.push_with_key(key, Message::new(body));
        }
        context.start().await.unwrap();
        queue.assert_is_drained(PATIENCE).await;
        let mut received = context.mock("out").received();
        (texts(&received), received.pop().unwrap())
    }
    let (order, last) = order_behind(endpoint!("kafka:orders?group=billing")).await;
    assert_eq!(order, ["b1", "a1", "a2"]);
    let shown = |name| last.headers.get(name).unwrap().to_string();
    assert_eq!(
        ["CamelKafkaTopic", "CamelKafkaKey", "CamelKafkaOffset"].map(shown),
        ["orders", "a", "1"]
    );

    let (order, last) = order_behind(endpoint!("jms:queue:orders")).await;
    assert_eq!(order, ["a2", "b1", "a1"]);
    assert_eq!(last.headers.parse::<u32>("JMSXDeliveryCount").unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_stubbed_source_has_the_faults_of_its_options() {
    let context = CamelContext::new();
    context.stub("jms:queue:orders").unwrap();
    context.set_property("prefetch", "0");
    let route = route! { from("jms:queue:orders?prefetch={{prefetch}}").allow(poison_message).to("mock:out") };
    assert!(crate::refusal(context, route).await.contains("`prefetch` must be from 1"));
}

#[tokio::test(start_paused = true)]
async fn a_stub_needs_none_of_the_properties_of_its_endpoint() {
    let context = CamelContext::new();
    let [input, output] =
        ["jms:queue:{{in}}", "jms:queue:{{out}}"].map(|uri| context.stub(uri).unwrap());
    let route = route! {
        from("jms:queue:{{in}}?prefetch={{in.prefetch}}")
            .allow(poison_message)
            .to("jms:queue:{{out}}?time_to_live={{out.life}}")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    assert!(input.send(Message::new("order")).await.unwrap().is_acknowledged());
    assert_eq!(texts(&output.received()), ["order"]);
}
