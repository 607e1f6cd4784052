//! A source or a sink that cannot work says why.

use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};
use support::{Latch, Logs, arrived, or_skip, texts};

use super::{context_of, context_with, grant, read, until_ready, until_unready};
use crate::refusal;

#[tokio::test]
async fn a_source_names_each_right_that_it_lacks_and_goes_on_when_it_has_them() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("forbidden", [Message::new("order")]).await;
    let source = || broker.queue("forbidden");
    let route = route! { from(source()).allow(poison_message).stop() };
    let error = refusal(context_of(broker, "forbidden"), route).await;
    assert!(error.contains("Topic authorization failed"), "{error}");

    grant(broker, "forbidden", &["describe-topic"]);
    let context = read(context_of(broker, "forbidden"), source()).await;
    until_unready(&context, "Group authorization failed").await;
    grant(broker, "forbidden", &["read-group"]);
    until_unready(&context, "Topic authorization failed").await;
    grant(broker, "forbidden", &["read-topic"]);
    assert_eq!(arrived(&context, "out", 1).await, ["order"]);
    until_ready(&context).await;
}

#[tokio::test]
async fn an_idle_source_is_unready_for_as_long_as_it_may_not_read() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("idle", [Message::new("before")]).await;
    grant(broker, "idle", &["describe-topic", "read-topic", "read-group"]);
    let context = read(context_of(broker, "idle"), broker.queue("idle")).await;
    broker.until_holding("idle", 0).await;
    broker.ask("revoke-read-topic", "idle");
    until_unready(&context, "Topic authorization failed").await;
    // The client reports a refused fetch only once, which must not be taken for its end.
    for _ in 0..30 {
        tokio::time::sleep(Duration::from_millis(250)).await;
        assert!(!context.health().await.is_ready());
    }
    grant(broker, "idle", &["read-topic"]);
    until_ready(&context).await;
    broker.send("idle", [Message::new("after")]).await;
    assert_eq!(arrived(&context, "out", 2).await, ["before", "after"]);
}

#[tokio::test]
async fn a_source_whose_group_has_another_assignor_is_unready_until_it_can_join() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let member = async |assignor| {
        let connection = KafkaConnection::new(&broker.url()).unwrap();
        let context = context_with(connection.set("partition.assignment.strategy", assignor));
        read(context, broker.queue("assignors")).await
    };
    let first = member("cooperative-sticky").await;
    broker.until_read_by("assignors", 1).await;
    let second = member("range").await;
    until_unready(&second, "Inconsistent group protocol").await;
    first.stop().await.unwrap();
    until_ready(&second).await;
    broker.send("assignors", [Message::new("order")]).await;
    assert_eq!(arrived(&second, "out", 1).await, ["order"]);
}

#[tokio::test]
async fn a_session_timeout_that_the_broker_refuses_makes_the_source_unready() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let connection = KafkaConnection::new(&broker.url()).unwrap();
    let hasty = connection.set("session.timeout.ms", "500").set("heartbeat.interval.ms", "100");
    let context = read(context_with(hasty), broker.queue("hasty")).await;
    until_unready(&context, "Invalid session timeout").await;
}

#[tokio::test]
async fn refused_commits_are_counted_and_fail_readiness_and_the_stop() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let work = Latch::closed();
    broker.send("refused", (0..2).map(Message::new)).await;
    grant(broker, "refused", &["describe-topic", "read-topic", "read-group"]);
    let context = context_of(broker, "refused");
    let route = route! { from(broker.queue("refused")).allow(poison_message).step(work.clone()) };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    work.reached_by(1).await;

    broker.ask("revoke-read-topic", "refused");
    work.admit(1);
    until_unready(&context, "cannot acknowledge").await;
    assert!(context.incidents().failed_acknowledgements > 0);
    grant(broker, "refused", &["read-topic"]);
    broker.until_holding("refused", 1).await;
    until_ready(&context).await;

    work.reached_by(2).await;
    broker.ask("revoke-read-topic", "refused");
    work.open();
    let error = context.stop().await.unwrap_err().with_causes().to_string();
    assert!(error.contains("commit") && error.contains("Topic authorization failed"), "{error}");
    assert_eq!(texts(&broker.drain("refused").await), ["1"]);
}

#[tokio::test]
async fn a_send_with_no_right_to_write_says_so() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let sink = broker.queue("read-only");
    grant(broker, "read-only", &["read-topic"]);
    let context = context_of(broker, "read-only");
    let producer = context.producer(sink).unwrap();
    context.start().await.unwrap();
    let error = producer.send(Message::new("order")).await.unwrap_err().with_causes().to_string();
    assert!(error.contains("right to write"), "{error}");
    grant(broker, "read-only", &["write-topic"]);
    eventually("a send went through", async || producer.send(Message::new("a")).await.is_ok())
        .await;
}

#[tokio::test]
async fn missing_credentials_are_named() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let url = format!("kafka://127.0.0.1:{}", broker.ask("port", "guarded"));
    let context =
        || context_with(KafkaConnection::new(&url).unwrap().timeout(Duration::from_secs(4)));
    let errors = tokio::join!(
        refusal(context(), route! { from("kafka:any?group=any").allow(poison_message).stop() }),
        refusal(context(), route! { from("direct:in").to("kafka:any") }),
    );
    for error in <[String; 2]>::from(errors) {
        assert!(error.contains("require SASL authentication"), "{error}");
    }
}

#[tokio::test]
async fn a_refused_setting_is_explained_without_its_value() {
    for (name, value, cause) in [
        ("linger.mss", "hunter2", "is unknown"),
        ("session.timeout.ms", "0", "outside allowed range 1..3600000"),
        ("compression.type", "hunter2", "Invalid value"),
        ("enable.partition.eof", "hunter2", "true or false"),
        ("sasl.oauthbearer.token.endpoint.url", "hunter2", "`oidc`"),
    ] {
        let connection = KafkaConnection::new("kafka://127.0.0.1").unwrap().set(name, value);
        let context = context_with(connection);
        let error = refusal(context, route! { from("direct:in").to("kafka:any") }).await;
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
