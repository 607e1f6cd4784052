//! How partitions are fetched, and what their lag shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};
use support::{Latch, Logs, arrived, or_skip};

use super::{backlog, context_with, read, send_keyed};
use crate::numbers;

async fn until_lagging(context: &CamelContext, expected: &[(&str, u64)]) {
    eventually(&format!("the lag was {expected:?}"), async || {
        let lag = backlog(context).await.lag;
        lag.iter().map(|(name, lag)| (name.as_str(), *lag)).eq(expected.iter().copied())
    })
    .await;
}

#[tokio::test]
async fn the_offset_passes_markers_and_aborted_records() {
    let broker = or_skip!(Kafka::shared());
    let source = broker.queue("aborted");
    broker.ask("send-committed", "aborted 3");
    broker.ask("send-aborted", "aborted 1000");
    let context = read(broker.context(), source).await;
    eventually("the last marker was committed", async || {
        broker.ask("committed", "aborted 0") == 1005
    })
    .await;
    until_lagging(&context, &[("aborted-0", 0)]).await;
    context.stop().await.unwrap();

    // A run that gets no record at all must pass them too.
    broker.ask("send-aborted", "aborted 10");
    context.start().await.unwrap();
    eventually("the new marker was committed", async || {
        broker.ask("committed", "aborted 0") == 1016
    })
    .await;
    context.stop().await.unwrap();

    broker.ask("trim", "aborted 1016");
    broker.send("aborted", [Message::new(3)]).await;
    context.start().await.unwrap();
    assert_eq!(arrived(&context, "out", 4).await, numbers(0..4));
    assert_eq!(context.incidents().lost_offsets, 0);
}

#[tokio::test]
async fn records_behind_a_transaction_that_hangs_show_as_lag() {
    let broker = or_skip!(Kafka::shared());
    let context = read(broker.context(), broker.queue("hanging")).await;
    broker.ask("send-open", "hanging");
    broker.ask("send", "hanging 5");
    until_lagging(&context, &[("hanging-0", 6)]).await;
    assert!(context.mock("out").received().is_empty());
}

#[tokio::test]
async fn a_marker_does_not_carry_the_offset_past_a_running_record() {
    let (broker, work) = (or_skip!(Kafka::shared()), Latch::closed());
    let source = broker.queue("marked");
    broker.ask("send-committed", "marked 2");
    let context =
        broker.run([route! { from(source).allow(poison_message).step(work.clone()) }]).await;
    work.admit(1);
    until_lagging(&context, &[("marked-0", 2)]).await;
    assert_eq!(broker.ask("committed", "marked 0"), 1);
    work.open();
    broker.until_holding("marked", 0).await;
}

#[tokio::test]
async fn a_backlog_behind_a_slow_step_is_fetched_once() {
    const RECORDS: usize = 2000;
    const SIZE: usize = 1000;
    let broker = or_skip!(Kafka::shared());
    broker.send("backlog", (0..RECORDS).map(|_| Message::new("x".repeat(SIZE)))).await;
    let route = route! {
        from("kafka:backlog?group=backlog&prefetch=5").allow(poison_message).delay("1500ms").to("mock:out")
    };
    let context = broker.run([route]).await;
    arrived(&context, "out", 4).await;
    let fetched = broker.ask("fetched", "backlog");
    assert!((SIZE..RECORDS * SIZE * 3 / 2).contains(&fetched), "{fetched} bytes were fetched");
}

#[tokio::test]
async fn a_backlog_beyond_its_queue_is_read_in_order_beside_idle_partitions() {
    const RECORDS: usize = 10_000;
    let broker = or_skip!(Kafka::shared());
    broker.ask("create", "skewed 16");
    broker.ask("send", &format!("skewed {RECORDS}"));
    let next = Arc::new(AtomicUsize::new(0));
    let expected = Arc::clone(&next);
    let route = route! {
        from("kafka:skewed?group=skewed").allow(poison_message).process(move |exchange| {
            let number = exchange.input.body.to_text()?.parse()?;
            _ = expected.compare_exchange(number, number + 1, SeqCst, SeqCst);
            Ok(())
        })
    };
    let connection = KafkaConnection::new(&broker.url()).unwrap();
    let small =
        connection.set("queued.min.messages", "100").set("max.partition.fetch.bytes", "10000");
    let context = context_with(small);
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    eventually("each record followed the last", async || next.load(SeqCst) == RECORDS).await;
}

#[tokio::test]
async fn a_stuck_partition_shows_and_the_others_flow() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.ask("create", "stuck 2");
    let to_partition = async |key: &str| {
        send_keyed(broker, "stuck", (0..100).map(|body| (key.to_owned(), body))).await;
    };
    to_partition("a").await;
    let route = route! {
        from("kafka:stuck?group=stuck&prefetch=10&redelivery_delay=50ms").allow(poison_message)
            .filter("${header.CamelKafkaPartition} == 0") { .to("mock:tried").fail("no") }
            .to("mock:out")
    };
    let context = broker.run([route]).await;
    arrived(&context, "tried", 3).await;
    to_partition("d").await;
    assert_eq!(arrived(&context, "out", 100).await, numbers(0..100));
    until_lagging(&context, &[("stuck-0", 100), ("stuck-1", 0)]).await;
    assert!(backlog(&context).await.oldest_unsettled >= Duration::from_millis(100));
}

#[tokio::test]
async fn a_partition_flows_however_many_others_are_stuck() {
    let (broker, work) = (or_skip!(Kafka::shared()), Latch::closed());
    broker.ask("create", "mostly-stuck 4");
    let route = route! {
        from("kafka:mostly-stuck?group=mostly-stuck&prefetch=4").threads(50).allow(poison_message)
            .filter("${header.CamelKafkaKey} != 'healthy'") { .step(work.clone()) }
            .to("mock:out")
    };
    // These keys fall in the partitions 0, 1 and 3.
    let records = |key: &'static str| (0..20).map(move |body| (key.to_owned(), body));
    send_keyed(broker, "mostly-stuck", records("a").chain(records("d"))).await;
    let context = broker.run([route]).await;
    work.reached_by(2).await;
    send_keyed(broker, "mostly-stuck", records("healthy")).await;
    assert_eq!(arrived(&context, "out", 20).await, numbers(0..20));
}

/// The wait for a message gives up after a minute, and the client's own default is five.
#[tokio::test]
async fn a_partition_that_is_added_is_soon_read() {
    let broker = or_skip!(Kafka::shared());
    let context = read(broker.context(), broker.queue("growing")).await;
    broker.until_read_by("growing", 1).await;
    broker.ask("grow", "growing 2");
    send_keyed(broker, "growing", [("d".to_owned(), 1)]).await;
    assert_eq!(arrived(&context, "out", 1).await, ["1"]);
    let record = context.mock("out").received().remove(0);
    assert_eq!(record.headers.parse("CamelKafkaPartition").ok(), Some(1));
}

#[tokio::test]
async fn partitions_are_handed_over_one_by_one_without_loss() {
    let broker = or_skip!(Kafka::shared());
    let hand_over = async |topic: &str, name: &str, value: &str| {
        broker.ask("create", &format!("{topic} 2"));
        let member = async || {
            let connection = KafkaConnection::new(&broker.url()).unwrap().set(name, value);
            read(context_with(connection), broker.queue(topic)).await
        };
        let send = async |body| {
            send_keyed(broker, topic, ["a", "d"].map(|key| (key.to_owned(), body))).await;
        };
        let first = member().await;
        send(0).await;
        broker.until_holding(topic, 0).await;
        let second = member().await;
        eventually("it had a partition", async || backlog(&second).await.lag.len() == 1).await;
        send(1).await;
        assert_eq!(arrived(&second, "out", 1).await, ["1"]);
        second.stop().await.unwrap();
        send(2).await;
        assert_eq!(arrived(&first, "out", 5).await, ["0", "0", "1", "2", "2"]);
        first.stop().await.unwrap();
        assert_eq!(broker.ask("count", topic), 0);
    };
    tokio::join!(
        hand_over("cooperative", "partition.assignment.strategy", "cooperative-sticky"),
        hand_over("new-protocol", "group.protocol", "consumer"),
    );
}
