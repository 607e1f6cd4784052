//! Topics that come and go, and sources that read several.

use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};
use support::{Latch, Logs, arrived, or_skip, texts};

use super::{backlog, context_of, context_with, grant, read, until_ready, until_unready};
use crate::{numbers, refusal};

/// Replaces the topic with one of 25 records.
fn make_again(broker: &Kafka, topic: &str) {
    broker.ask("delete", topic);
    broker.ask("create", topic);
    broker.ask("send", &format!("{topic} 25"));
}

async fn until_all_25_arrive(context: &CamelContext) {
    eventually("the whole new topic was read", async || {
        texts(&context.mock("out").received()).ends_with(&numbers(0..25))
    })
    .await;
}

#[tokio::test]
async fn a_topic_that_is_made_again_at_once_is_read_whole() {
    let (broker, logs) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("remade", (0..15).map(|_| Message::new("old"))).await;
    // A client that fetched from the new topic while it was empty would start again by itself.
    let patient =
        KafkaConnection::new(&broker.url()).unwrap().set("fetch.error.backoff.ms", "3000");
    let context = read(context_with(patient), broker.queue("remade")).await;
    broker.until_holding("remade", 0).await;
    make_again(broker, "remade");
    until_all_25_arrive(&context).await;
    until_ready(&context).await;
    assert!(context.incidents().lost_offsets > 0);
    assert!(logs.text().contains("`remade` was deleted and made again"), "{}", logs.text());
}

#[tokio::test]
async fn offsets_of_a_deleted_topic_do_not_count_in_its_successor() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let work = Latch::closed();
    broker.send("succeeded", (0..15).map(|_| Message::new("old"))).await;
    let source = broker.queue("succeeded");
    let route = route! { from(source).allow(poison_message).step(work.clone()).to("mock:out") };
    let context = broker.run([route]).await;
    work.reached_by(1).await;
    make_again(broker, "succeeded");
    work.open();
    until_all_25_arrive(&context).await;
}

#[tokio::test]
async fn a_topic_that_comes_back_with_more_partitions_is_read_whole() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    let work = Latch::closed();
    broker.send("widened", (0..15).map(|_| Message::new("old"))).await;
    let source = broker.queue("widened");
    let route = route! { from(source).allow(poison_message).step(work.clone()).to("mock:out") };
    let context = broker.run([route]).await;
    work.reached_by(1).await;
    broker.ask("delete", "widened");
    broker.ask("create", "widened 2");
    broker.ask("send", "widened 25");
    work.open();
    until_all_25_arrive(&context).await;
}

#[tokio::test]
async fn a_topic_that_a_pattern_has_matched_and_is_then_forbidden_is_not_taken_for_deleted() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("withheld", [Message::new("first")]).await;
    grant(broker, "withheld", &["read-topic", "read-group"]);
    let source = endpoint!("kafka:withhel*?group=withheld");
    let context = read(context_of(broker, "withheld"), source).await;
    arrived(&context, "out", 1).await;
    broker.ask("revoke-read-topic", "withheld");
    until_unready(&context, "the cluster refused the topic `withheld`").await;
    grant(broker, "withheld", &["read-topic"]);
    broker.send("withheld", [Message::new("second")]).await;
    assert_eq!(arrived(&context, "out", 2).await.last().unwrap(), "second");
    until_ready(&context).await;
}

#[tokio::test]
async fn a_deleted_topic_makes_the_source_unready_and_start_at_does_not_skip_its_successor() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("deleted", (0..15).map(|_| Message::new("old"))).await;
    let source = broker.queue("deleted").start_at(endpoint::StartAt::Latest);
    let context = read(broker.context(), source).await;
    broker.until_holding("deleted", 0).await;
    broker.ask("delete", "deleted");
    until_unready(&context, "Unknown topic").await;
    broker.until_read_by("deleted", 0).await;
    broker.ask("create", "deleted");
    broker.ask("send", "deleted 25");
    until_all_25_arrive(&context).await;
    until_ready(&context).await;
}

fn sorted_topics(context: &CamelContext) -> Vec<String> {
    let topic = |record: &Message| record.headers.parse("CamelKafkaTopic").unwrap();
    let mut topics: Vec<String> = context.mock("out").received().iter().map(topic).collect();
    topics.sort();
    topics
}

#[tokio::test]
async fn each_of_several_topics_keeps_its_own_offsets() {
    let broker = or_skip!(Kafka::shared());
    broker.send("listed.a", (0..2).map(Message::new)).await;
    broker.send("listed.b", (0..1).map(Message::new)).await;
    let source = endpoint!("kafka:listed.a,listed.b?group=listed");
    let context = read(broker.context(), source).await;
    arrived(&context, "out", 3).await;
    eventually("both had a lag", async || {
        backlog(&context).await.lag.keys().eq(["listed.a-0", "listed.b-0"])
    })
    .await;
    context.stop().await.unwrap();
    broker.send("listed.b", [Message::new("later")]).await;
    context.start().await.unwrap();
    assert_eq!(arrived(&context, "out", 4).await[3], "later");
    assert_eq!(sorted_topics(&context), ["listed.a", "listed.a", "listed.b", "listed.b"]);

    let source = endpoint::Kafka::new("listed.a,listed.c").group("listed");
    let error =
        refusal(broker.context(), route! { from(source).allow(poison_message).stop() }).await;
    assert!(error.contains("`listed.c`") && error.contains("Unknown topic"), "{error}");
}

#[tokio::test]
async fn a_pattern_follows_the_topics_that_match_it() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("shopXeu.orders", [Message::new("no match")]).await;
    broker.send("shop.eu.orders.dead", [Message::new("no match")]).await;
    let source = endpoint!("kafka:shop.*.orders?group=shops&start_at=latest");
    let context = read(broker.context(), source).await;
    until_unready(&context, "no topic matches").await;
    broker.send("shop.eu.orders", [Message::new("first")]).await;
    arrived(&context, "out", 1).await;
    until_ready(&context).await;
    broker.send("shop.us.orders", [Message::new("second")]).await;
    assert_eq!(arrived(&context, "out", 2).await, ["first", "second"]);

    broker.ask("delete", "shop.eu.orders");
    eventually("only the other topic was left", async || {
        backlog(&context).await.lag.keys().eq(["shop.us.orders-0"])
    })
    .await;
    until_ready(&context).await;
    context.stop().await.unwrap();
}
