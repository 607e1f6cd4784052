//! What `start()` finds out about a queue, and the arguments that it is declared with.

use camel_runtime::endpoint::QueueType;
use camel_runtime::prelude::*;
use support::servers::Rabbitmq;
use support::{Logs, arrived, or_skip};

use super::{signed_in, tap};
use crate::refusal;

/// The hazards that reading `source` raises. A message must cross all the same.
async fn hazards_of(broker: &Rabbitmq, source: endpoint::Rabbitmq) -> Vec<String> {
    let logs = Logs::capture();
    let route = route! { from(source.clone()).dead_letter("mock:dead").to("mock:out") };
    let context = broker.run([route]).await;
    let hazards = logs.hazards();
    broker.send_to(source, [Message::new("order")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["order"]);
    context.stop().await.unwrap();
    hazards
}

fn quorum(name: &str, arguments: &[(&str, &str)]) -> endpoint::Rabbitmq {
    let queue = endpoint::Rabbitmq::queue(name).declare(QueueType::Quorum);
    arguments.iter().fold(queue, |queue, (name, value)| queue.argument(*name, *value))
}

#[tokio::test]
async fn a_quorum_queue_that_the_first_release_declared_works_and_is_warned_of() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("quorum", "released");
    assert_eq!(hazards_of(broker, quorum("released", &[])).await, ["delivery_limit"]);

    let logs = Logs::capture();
    let route = route! {
        from("rabbitmq:queue:released?declare=quorum").allow(delivery_limit).dead_letter("mock:dead").stop()
    };
    broker.run([route]).await.stop().await.unwrap();
    assert_eq!(logs.hazards(), [""; 0]);
}

#[tokio::test]
async fn a_name_that_the_broker_cannot_quote_still_works() {
    let broker = or_skip!(Rabbitmq::shared());
    for name in ["ü".repeat(120), format!("a{}", "ü".repeat(120))] {
        assert_eq!(hazards_of(broker, quorum(&name, &[])).await, ["delivery_limit"]);
    }
}

#[tokio::test]
async fn only_a_queue_that_may_drop_messages_is_a_hazard() {
    let broker = or_skip!(Rabbitmq::shared());
    let undeclared = endpoint::Rabbitmq::queue;
    broker.send_to(endpoint!("rabbitmq:exchange:7?exchange_type=fanout"), []).await;
    let dead_letters = ("x-dead-letter-exchange", "7");
    let nowhere = ("x-dead-letter-exchange", "missing");
    let unknown_to_quorum = ("x-overflow", "reject-publish-dlx");
    for (source, expected) in [
        (quorum("hazard.new", &[]), None),
        (undeclared("hazard.new"), Some("delivery_limit")),
        (undeclared("hazard.classic").declare(QueueType::Classic), None),
        (undeclared("hazard.classic"), None),
        (quorum("hazard.limit", &[("x-delivery-limit", "5")]), Some("delivery_limit")),
        (quorum("hazard.kept", &[("x-delivery-limit", "5"), dead_letters]), None),
        (quorum("hazard.expiring", &[("x-message-ttl", "60000")]), Some("dropping_queue")),
        (quorum("hazard.moved", &[("x-message-ttl", "60000"), dead_letters]), None),
        (quorum("hazard.unused", &[("x-expires", "60000"), dead_letters]), Some("dropping_queue")),
        (quorum("hazard.short", &[("x-max-length", "9")]), Some("dropping_queue")),
        (quorum("hazard.full", &[("x-max-length", "9"), ("x-overflow", "reject-publish")]), None),
        (quorum("hazard.nowhere", &[("x-delivery-limit", "5"), nowhere]), Some("delivery_limit")),
        (
            quorum("hazard.head", &[("x-max-length", "9"), unknown_to_quorum]),
            Some("dropping_queue"),
        ),
        (quorum("hazard.single", &[("x-single-active-consumer", "true")]), None),
    ] {
        let described = format!("{source:?}");
        assert_eq!(hazards_of(broker, source).await, expected.as_slice(), "{described}");
    }
}

#[tokio::test]
async fn a_queue_that_has_arguments_is_declared_with_them() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("bounded", "bounded");
    let route = route! { from("direct:in").to("rabbitmq:queue:bounded?declare=quorum") };
    assert!(refusal(broker.context(), route).await.contains("x-max-length"));

    let source = endpoint!("rabbitmq:queue:bounded?declare=quorum&argument.x-max-length=5");
    assert_eq!(hazards_of(broker, source).await, ["dropping_queue", "delivery_limit"]);
}

#[tokio::test]
async fn start_names_an_argument_that_cannot_work() {
    let broker = or_skip!(Rabbitmq::shared());
    for (sink, cause) in [
        (quorum("wrong", &[("x-max-length", "many")]), "x-max-length"),
        (quorum("wrong", &[("x-queue-type", "stream")]), "given by `declare`"),
        (endpoint::Rabbitmq::queue("wrong").argument("x-max-length", "5"), "needs `declare`"),
    ] {
        let error = refusal(broker.context(), route! { from("direct:in").to(sink) }).await;
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_stream_can_be_sent_to_but_not_read() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("stream", "stream");
    broker.send_to(endpoint!("rabbitmq:queue:stream"), [Message::new("event")]).await;
    let route = route! { from("rabbitmq:queue:stream").dead_letter("mock:dead").stop() };
    let error = refusal(broker.context(), route).await;
    assert!(error.contains("`stream` is a stream"), "{error}");
}

#[tokio::test]
async fn start_fails_without_the_right_to_read() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("unlimited", "forbidden");
    broker.ask("grant", "outsider");
    let route = route! { from("rabbitmq:queue:forbidden").dead_letter("mock:dead").stop() };
    let error = refusal(signed_in(broker.port, "outsider"), route).await;
    assert!(error.contains("read access to queue 'forbidden'"), "{error}");
}

/// Makes each passive `queue.declare` of `name` an active one. The broker then asks for the right to
/// configure, as RabbitMQ 4.2.6 and 4.3.0 do for a passive one.
fn demand_the_right_to_configure(name: &str) -> impl FnMut(&mut [u8]) + use<> {
    let start = [&[0, 50, 0, 10, 0, 0, name.len().try_into().unwrap()], name.as_bytes()].concat();
    move |bytes| {
        let found = bytes.windows(start.len()).position(|window| window == start);
        if let Some(flags) = found.and_then(|at| bytes.get_mut(at + start.len())) {
            *flags &= !1;
        }
    }
}

#[tokio::test]
async fn a_user_who_may_not_look_at_a_queue_still_sends_and_reads() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("unlimited", "unseen");
    broker.ask("grant", "unseen");
    let connect = async || {
        signed_in(tap(broker.port, demand_the_right_to_configure("unseen")).await.0, "unseen")
    };
    let (reader, sender) = (connect().await, connect().await);
    let route = route! { from("rabbitmq:queue:unseen").dead_letter("mock:dead").to("mock:out") };
    reader.add_route(route).unwrap();
    reader.start().await.unwrap();
    let queue = sender.producer(endpoint!("rabbitmq:queue:unseen")).unwrap();
    sender.start().await.unwrap();

    queue.send(Message::new("order")).await.unwrap();
    assert_eq!(arrived(&reader, "out", 1).await, ["order"]);
    let mut health = reader.health().await;
    assert!(health.is_ready(), "{health:?}");
    assert_eq!(health.checks.remove(0).backlog.unwrap().depth, None);
}
