use std::time::{Duration, Instant};

use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use support::servers::{Artemis, Broker, ClassicKind, UnscheduledClassicKind, eventually};
use support::{Flaky, Logs, or_skip, with_id};

use super::{Product, assert_refused, reader, send_to_bare_address, signed_in, writer};
use crate::{arrived, texts};

type Classic = Broker<ClassicKind>;

impl Product for ClassicKind {
    const SOURCE_OUTLASTS_QUEUE: bool = true;
    const COUNT_AFTER_RESTART: u32 = 1;
}

super::common::suite!(support::servers::ClassicKind);

const DELAY: Duration = Duration::from_millis(1500);

#[tokio::test]
async fn a_durable_name_is_one_subscription_with_one_reader() {
    let broker = or_skip!(Classic::shared());
    let route = || reader(Jms::topic("sole").durable("sole"), "out");
    for _ in 0..3 {
        broker.run([route()]).await.stop().await.unwrap();
    }
    let first = broker.run([route()]).await;
    assert_refused(broker.context(), route(), "the `durable` subscription `sole` has a reader")
        .await;
    assert_eq!(broker.ask("subscriptions", "sole"), 1);
    broker.send_to(Jms::topic("sole"), [Message::new("news")]).await;
    assert_eq!(arrived(&first, "out", 1).await, ["news"]);
}

#[tokio::test]
async fn readers_share_a_virtual_topic_through_its_queue() {
    let broker = or_skip!(Classic::shared());
    let share = |mock| reader(Jms::queue("Consumer.audit.VirtualTopic.news"), mock);
    let context = broker.run([share("left"), share("right")]).await;
    broker.send_to(Jms::topic("VirtualTopic.news"), (0..20).map(Message::new)).await;
    let shares = || ["left", "right"].map(|mock| context.mock(mock).received().len());
    eventually("the two shared the messages", async || shares().iter().sum::<usize>() == 20).await;
}

#[tokio::test]
async fn a_selector_applies_to_a_queue_and_to_a_durable_subscription() {
    let broker = or_skip!(Classic::shared());
    let [queue, topic] = [Jms::queue("selected"), Jms::topic("selected")];
    let routes = [
        reader(queue.clone().selector("id > 5"), "queue"),
        reader(topic.clone().durable("selected").selector("id > 5"), "topic"),
    ];
    let context = broker.run(routes).await;
    context.stop().await.unwrap();
    for sink in [queue, topic] {
        broker.send_to(sink, [with_id(1, "low"), with_id(9, "high")]).await;
    }
    context.start().await.unwrap();
    for mock in ["queue", "topic"] {
        assert_eq!(arrived(&context, mock, 1).await, ["high"]);
    }
    context.stop().await.unwrap();
    assert_eq!(texts(&broker.drain("selected").await), ["low"]);
    assert_refused(broker.context(), reader(Jms::queue("any").selector("id >"), "out"), "id >")
        .await;
}

#[tokio::test]
async fn delivery_delay_holds_a_message_back_whatever_its_headers() {
    let broker = or_skip!(Classic::shared());
    let context = broker.run([reader(Jms::queue("delayed"), "out")]).await;
    let delayed = context.producer(Jms::queue("delayed").delivery_delay(DELAY)).unwrap();
    for (count, header) in [(1, "id"), (2, "scheduledJobId")] {
        let began = Instant::now();
        delayed.send(Message::new("order").with_header(header, "7")).await.unwrap();
        arrived(&context, "out", count).await;
        // The scheduler rounds down to half a second.
        assert!(began.elapsed() >= DELAY / 2, "{header}: {:?}", began.elapsed());
    }
}

#[tokio::test]
async fn delivery_delay_is_refused_if_the_scheduler_is_off() {
    let broker = or_skip!(Broker::<UnscheduledClassicKind>::start());
    for sink in [Jms::queue("out"), endpoint!("jms:queue:out.${header.id}")] {
        let route = writer(sink.delivery_delay(DELAY));
        assert_refused(broker.context(), route, "ignores `delivery_delay`").await;
    }
    let context = broker.run([]).await;
    let late = context.producer(Jms::queue("out").delivery_delay(DELAY)).unwrap();
    let error = late.send(Message::new("early")).await.unwrap_err();
    assert!(error.with_causes().to_string().contains("`schedulerSupport`"), "{error}");
}

#[tokio::test]
async fn a_user_who_cannot_try_the_scheduler_is_warned() {
    let (broker, logs) = (or_skip!(Classic::shared()), Logs::capture());
    broker.ask("provide", "untried");
    broker.ask("grant", "untried");
    let context = signed_in(broker, "untried");
    let delayed = context.producer(Jms::queue("untried").delivery_delay(DELAY)).unwrap();
    context.start().await.unwrap();
    delayed.send(Message::new("order")).await.unwrap();
    broker.until_holding("untried", 1).await;
    assert_eq!(logs.lines_with("`schedulerSupport`").len(), 1, "{}", logs.text());
}

#[tokio::test]
async fn a_name_with_a_prefix_is_taken_as_it_is() {
    let broker = or_skip!(Classic::shared());
    let context = broker.run([reader(Jms::topic("prefixed"), "out")]).await;
    for sink in [Jms::queue("topic://prefixed"), Jms::topic("topic://prefixed")] {
        broker.send_to(sink, [Message::new("news")]).await;
    }
    assert_eq!(arrived(&context, "out", 2).await, ["news", "news"]);
}

#[tokio::test]
async fn what_was_sent_to_a_topics_bare_name_is_in_the_queue_of_that_name() {
    let broker = or_skip!(Classic::shared());
    send_to_bare_address(broker, "bare", "left behind").await;
    assert_eq!(texts(&broker.drain("bare").await), ["left behind"]);
}

#[tokio::test]
async fn a_message_that_keeps_failing_is_never_dropped_and_holds_up_no_other() {
    let (broker, flaky) = (or_skip!(Classic::shared()), Flaky::broken());
    broker.send("poisoned", [Message::new("poison")]).await;
    let route = route! {
        from("jms:queue:poisoned?redelivery_delay=1ms&prefetch=2").allow(poison_message)
            .filter("${body} == 'poison'") { .step(flaky.clone()) }.to("mock:out")
    };
    let context = broker.run([route]).await;
    eventually("it had failed often", async || flaky.runs() > 30).await;
    broker.send("poisoned", (0..50).map(Message::new)).await;
    arrived(&context, "out", 50).await;
    context.stop().await.unwrap();
    assert_eq!(texts(&broker.drain("poisoned").await), ["poison"]);
}

#[tokio::test]
async fn messages_cross_intact_to_and_from_qpid_jms() {
    let broker = or_skip!(Classic::shared());
    let route =
        route! { from("jms:queue:java.out").allow(poison_message).to("jms:queue:java.back") };
    let _context = broker.run([route]).await;
    let mut peer = Artemis::java("Peer");
    peer.args(["qpid", &broker.port.to_string(), "java.out", "java.back"]);
    let report = tokio::task::spawn_blocking(move || peer.output().unwrap()).await.unwrap();
    let errors = String::from_utf8_lossy(&report.stderr);
    assert_eq!(String::from_utf8_lossy(&report.stdout), "checked\n", "{errors}");
}
