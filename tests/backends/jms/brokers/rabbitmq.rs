use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use support::servers::{Broker, JmsRabbitmqKind, eventually};
use support::{Logs, or_skip, with_id};

use super::{Product, assert_refused, reader, send_to_bare_address, signed_in, started, writer};
use crate::{arrived, texts};

type Rabbitmq = Broker<JmsRabbitmqKind>;

impl Product for JmsRabbitmqKind {
    const PROVIDE: &str = "unlimited";
    const REPORTS_DEPTH: bool = true;
    const COUNT_AFTER_RESTART: u32 = 3;

    fn provide_topic(_: &Rabbitmq) {}

    fn has_let_subscribers_go(broker: &Rabbitmq) -> bool {
        broker.ask("bindings", "least.topic") == 2
    }
}

super::common::suite!(support::servers::JmsRabbitmqKind);

fn failing(source: Jms) -> Route {
    route! {
        from(source.redelivery_delay(Duration::from_millis(1))).dead_letter("mock:dead").to("mock:tried")
            .process(|_| Err(ErrorClass::Outage.of("it is down").into()))
    }
}

#[tokio::test]
async fn an_outage_uses_none_of_a_quorum_queues_delivery_limit_which_is_a_hazard() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("quorum", "limited");
    broker.send("limited", [Message::new("order")]).await;
    let context = broker.run([failing(Jms::queue("limited"))]).await;
    arrived(&context, "tried", 30).await;
    context.stop().await.unwrap();
    assert_eq!(logs.hazards(), ["delivery_limit"]);
    assert_eq!(texts(&broker.drain("limited").await), ["order"]);
}

#[tokio::test]
async fn what_we_make_drops_nothing_after_many_restarts() {
    let broker = or_skip!(Rabbitmq::shared());
    let sources = [Jms::queue("restarted"), Jms::topic("restarted.news").durable("restarted")];
    for source in sources {
        let context = broker.run([failing(source.clone())]).await;
        broker.send_to(source.clone(), [Message::new("order")]).await;
        for _ in 0..25 {
            arrived(&context, "tried", context.mock("tried").received().len() + 1).await;
            context.stop().await.unwrap();
            context.start().await.unwrap();
        }
        context.stop().await.unwrap();
        assert_eq!(arrived(&broker.run([reader(source, "out")]).await, "out", 1).await, ["order"]);
    }
}

#[tokio::test]
async fn what_the_broker_would_ignore_is_refused_by_name() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("stream", "events");
    let day = Duration::from_hours(24);
    for (route, cause) in [
        (reader(Jms::queue("refused").selector("id > 5"), "out"), "`selector`"),
        (reader(Jms::topic("refused").selector("id > 5"), "out"), "`selector`"),
        (writer(Jms::queue("refused").delivery_delay(day)), "`delivery_delay`"),
        (writer(endpoint!("jms:topic:${header.id}?delivery_delay=1s")), "`delivery_delay`"),
        (writer(Jms::queue("refused").time_to_live(day * 50)), "`time_to_live`"),
        (reader(Jms::queue("events"), "out"), "is a stream"),
        (reader(Jms::topic("/topic/news").durable("audit"), "out"), "`durable`"),
        (reader(Jms::queue("long".repeat(64).as_str()), "out"), "255 bytes"),
        (writer(Jms::queue("/queues/refused")), "refused"),
    ] {
        assert_refused(broker.context(), route, cause).await;
    }
    assert_eq!(broker.ask("exists", "refused"), 0);
}

#[tokio::test]
async fn all_who_give_a_durable_name_share_it_and_another_topic_is_another_subscription() {
    let broker = or_skip!(Rabbitmq::shared());
    let share = |topic, mock| reader(Jms::topic(topic).durable("shared"), mock);
    let context = broker.run([share("shared.a", "left"), share("shared.a", "right")]).await;
    let other = broker.run([share("shared.b", "out")]).await;
    broker.send_to(Jms::topic("shared.a"), (0..20).map(Message::new)).await;
    broker.send_to(Jms::topic("shared.b"), [Message::new("b")]).await;
    broker.until_holding("jms.durable.shared|shared.a", 0).await;
    let shares = ["left", "right"].map(|mock| context.mock(mock).received().len());
    assert_eq!(shares.iter().sum::<usize>(), 20);
    assert_eq!(arrived(&other, "out", 1).await, ["b"]);
}

#[tokio::test]
async fn the_brokers_own_addresses_are_taken_as_they_are() {
    let broker = or_skip!(Rabbitmq::shared());
    for name in ["own/é", "own%2Fé", "/queue/own%2Fé", "/amq/queue/own%2Fé", "/queues/own%2F%C3%A9"]
    {
        broker.send_to(Jms::queue(name), [Message::new(name)]).await;
    }
    let context = broker.run([reader(Jms::queue("/queues/own%2F%C3%A9"), "out")]).await;
    arrived(&context, "out", 5).await;

    let exchange = Jms::topic("/exchanges/amq.topic/own");
    let unrouted = context.producer(exchange.clone()).unwrap().send(Message::new("lost")).await;
    assert_eq!(unrouted.unwrap_err().class(), ErrorClass::Outage);
    let context = broker.run([reader(Jms::topic("own"), "out")]).await;
    broker.send_to(exchange, [Message::new("news")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["news"]);
}

#[tokio::test]
async fn a_transient_queue_that_a_bare_name_has_made_is_read_and_warned_of() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    send_to_bare_address(broker, "bare", "left behind").await;
    broker.until_holding("bare", 1).await;
    broker.run([reader(Jms::topic("bare"), "out")]).await.stop().await.unwrap();
    assert_eq!(logs.lines_with("read it with `jms:queue:bare`").len(), 1, "{}", logs.text());

    broker.send("bare", [Message::new("new")]).await;
    assert_eq!(texts(&broker.drain("bare").await), ["left behind", "new"]);
    assert_eq!(logs.hazards(), ["dropping_queue"; 2]);
    assert_eq!(logs.lines_with("is transient").len(), 2);
}

#[tokio::test]
async fn a_queue_that_drops_when_it_is_full_is_a_hazard() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("bounded", "bounded");
    broker.run([writer(Jms::queue("bounded"))]).await;
    assert_eq!(logs.hazards(), ["dropping_queue"]);
}

#[tokio::test]
async fn a_send_to_a_queue_that_refuses_when_it_is_full_is_an_outage() {
    let broker = or_skip!(Rabbitmq::shared());
    let queue = broker.run([]).await.producer(Jms::queue("full")).unwrap();
    let mut refused = None;
    eventually("the queue was full", async || {
        refused = queue.send(Message::new("order")).await.err();
        refused.is_some()
    })
    .await;
    let refused = refused.unwrap();
    assert_eq!(refused.class(), ErrorClass::Outage, "{refused}");
    assert!(refused.with_causes().to_string().contains("full"), "{refused}");
}

#[tokio::test]
async fn a_name_that_cannot_be_made_fails_only_its_own_message() {
    let broker = or_skip!(Rabbitmq::shared());
    broker.ask("unlimited", "named.known");
    broker.ask("grant", "named.known");
    let context = started(signed_in(broker, "named.known"), []).await;
    let named = context.producer(endpoint!("jms:queue:named.${header.id}")).unwrap();
    for _ in 0..3 {
        let error = named.send(with_id("other", "")).await.unwrap_err();
        assert!(matches!(error, CamelError::Endpoint(_)), "{error}");
        assert!(error.with_causes().to_string().contains("no queue `named.other`"), "{error}");
        named.send(with_id("known", "order")).await.unwrap();
    }
    broker.until_holding("named.known", 3).await;
}

#[tokio::test]
async fn a_queue_that_a_message_names_is_a_hazard_too_if_it_drops() {
    let (broker, logs) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("bounded", "chosen.bounded");
    let chosen = broker.run([]).await.producer(endpoint!("jms:queue:chosen.${header.id}")).unwrap();
    for _ in 0..2 {
        chosen.send(with_id("bounded", "order")).await.unwrap();
    }
    assert_eq!(logs.hazards(), ["dropping_queue"]);
}

#[tokio::test]
async fn a_forbidden_destination_counts_against_no_other_message() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    broker.ask("unlimited", "mixed.allowed");
    broker.ask("grant", "mixed.allowed");
    let context = started(signed_in(broker, "mixed.allowed"), []).await;
    let queues = context.producer(endpoint!("jms:queue:mixed.${header.id}")).unwrap();
    // This user may not send to a topic, and the broker says so by ending the session.
    let topics = context.producer(endpoint!("jms:topic:mixed.${header.id}")).unwrap();
    let healthy = || queues.send(with_id("allowed", "order"));
    for _ in 0..10 {
        eventually("a send went through", async || healthy().await.is_ok()).await;
        let (forbidden, first, second) =
            tokio::join!(topics.send(with_id("forbidden", "")), healthy(), healthy());
        forbidden.unwrap_err();
        for error in [first.err(), second.err()].into_iter().flatten() {
            assert_eq!(error.class(), ErrorClass::Outage, "{error}");
        }
    }
}

#[tokio::test]
async fn a_quorum_queue_with_no_leader_makes_its_source_unready() {
    let (broker, _quiet) = (or_skip!(Rabbitmq::shared()), Logs::capture());
    let context = broker.run([reader(Jms::queue("leaderless"), "out")]).await;
    broker.until_read_by("leaderless", 1).await;
    broker.ask("halt", "leaderless");
    eventually("it was unready", async || !context.health().await.is_ready()).await;
    broker.ask("resume", "leaderless");
    eventually("it was ready again", async || context.health().await.is_ready()).await;
    broker.send("leaderless", [Message::new("after")]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["after"]);
}
