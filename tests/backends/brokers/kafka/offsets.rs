use std::collections::HashSet;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Kafka, eventually};
use support::{Flaky, Latch, Logs, arrived, or_skip, text, texts};

use super::send_keyed;
use crate::numbers;

async fn past_a_commit() {
    tokio::time::sleep(Duration::from_millis(700)).await;
}

#[tokio::test]
async fn nothing_is_committed_past_a_record_that_is_still_running() {
    let (broker, work, _quiet) = (or_skip!(Kafka::shared()), Latch::closed(), Logs::capture());
    broker.send("gap", (0..5).map(Message::new)).await;
    let context = CamelContext::builder().stop_timeout(Duration::from_millis(50)).build();
    context.register_connection("kafka", KafkaConnection::new(&broker.url()).unwrap()).unwrap();
    let route = route! {
        from("kafka:gap?group=gap").threads(4).allow(poison_message).filter("${body} == 1") { .step(work.clone()) }.to("mock:out")
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    arrived(&context, "out", 4).await;
    broker.until_holding("gap", 4).await;
    past_a_commit().await;
    context.stop().await.unwrap_err();
    assert_eq!(texts(&broker.drain("gap").await), numbers(1..5));
}

#[tokio::test]
async fn a_failed_record_is_retried_in_place_and_alone() {
    let (broker, flaky, _quiet) = (or_skip!(Kafka::shared()), Flaky::failing(1), Logs::capture());
    broker.send("in-place", (0..5).map(Message::new)).await;
    let route = route! {
        from(broker.queue("in-place")).allow(poison_message).to("mock:tried").filter("${body} == 5") { .step(flaky.clone()) }
    };
    let context = broker.run([route]).await;
    arrived(&context, "tried", 5).await;
    broker.send("in-place", (5..8).map(Message::new)).await;
    broker.until_holding("in-place", 0).await;
    assert_eq!(arrived(&context, "tried", 9).await, [numbers(0..6), numbers(5..8)].concat());
}

#[tokio::test]
async fn each_partition_keeps_its_own_position() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.ask("create", "positions 2");
    // Java's hash puts `a` in partition 0, and `d` in 1.
    send_keyed(
        broker,
        "positions",
        [("a", 100), ("d", 6)]
            .into_iter()
            .flat_map(|(key, count)| (0..count).map(|body| (key.to_owned(), body))),
    )
    .await;
    let route = route! {
        from(broker.queue("positions")).allow(poison_message)
            .filter("${header.CamelKafkaPartition} == 1 && ${header.CamelKafkaOffset} == 3") { .fail("no") }
    };
    let context = broker.run([route]).await;
    broker.until_holding("positions", 3).await;
    context.stop().await.unwrap();
    assert_eq!(
        [broker.ask("committed", "positions 0"), broker.ask("committed", "positions 1")],
        [100, 3]
    );
    assert_eq!(texts(&broker.drain("positions").await), numbers(3..6));
}

#[tokio::test]
async fn keys_run_side_by_side_and_each_in_order_through_failures() {
    let (broker, work, _quiet) = (or_skip!(Kafka::shared()), Latch::closed(), Logs::capture());
    let source = broker.queue("ordered");
    send_keyed(broker, "ordered", (0..200).map(|number| (format!("key-{}", number % 4), number)))
        .await;
    let random = parking_lot::Mutex::new(fastrand::Rng::with_seed(7));
    let route = route! {
        from(source).threads(8).allow(poison_message).step(work.clone())
            .filter(move |_| random.lock().u8(..5) == 0) { .fail("no") }.to("mock:out")
    };
    let context = broker.run([route]).await;
    work.reached_by(4).await;
    past_a_commit().await;
    assert_eq!(work.arrivals(), 4);
    work.open();
    let seen: Vec<usize> =
        arrived(&context, "out", 200).await.iter().map(|body| body.parse().unwrap()).collect();
    for key in 0..4 {
        assert!(
            seen.iter().copied().filter(|number| number % 4 == key).eq((key..200).step_by(4)),
            "{seen:?}"
        );
    }
}

#[tokio::test]
async fn a_step_slower_than_the_poll_interval_keeps_its_partitions() {
    let (broker, work, context) = (or_skip!(Kafka::shared()), Latch::closed(), CamelContext::new());
    broker.send("slow", (0..10).map(Message::new)).await;
    let connection =
        KafkaConnection::new(&broker.url()).unwrap().set("heartbeat.interval.ms", "200");
    context
        .register_connection(
            "kafka",
            connection.set("session.timeout.ms", "2500").set("max.poll.interval.ms", "2500"),
        )
        .unwrap();
    context.add_route(route! { from("kafka:slow?group=slow&prefetch=2").allow(poison_message).step(work.clone()).to("mock:out") }).unwrap();
    context.start().await.unwrap();
    work.reached_by(1).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert_eq!(broker.ask("consumers", "slow"), 1);
    work.open();
    broker.until_holding("slow", 0).await;
    assert_eq!(arrived(&context, "out", 10).await, numbers(0..10));
}

#[tokio::test]
async fn members_share_the_partitions_and_hand_them_over_under_load() {
    let broker = or_skip!(Kafka::shared());
    broker.ask("create", "shared 4");
    send_keyed(broker, "shared", (0..600).map(|number| (number.to_string(), number))).await;
    let member = async || {
        broker.run([route! { from(broker.queue("shared")).allow(poison_message).delay("10ms").to("mock:out") }]).await
    };
    let first = member().await;
    arrived(&first, "out", 20).await;
    let second = member().await;
    arrived(&second, "out", 20).await;
    first.stop().await.unwrap();
    broker.until_holding("shared", 0).await;
    let all = [first, second].map(|member| member.mock("out").received()).concat();
    assert_eq!(all.iter().map(text).collect::<HashSet<_>>().len(), 600);
    assert!(all.len() < 650, "{} were repeated", all.len() - 600);
}

#[tokio::test]
async fn a_new_group_that_starts_at_the_latest_record_skips_only_once() {
    let broker = or_skip!(Kafka::shared());
    broker.send("latest", [Message::new("old")]).await;
    let context = broker.run([route! { from("kafka:latest?group=latest&start_at=latest").allow(poison_message).to("mock:out") }]).await;
    broker.until_holding("latest", 0).await;
    context.stop().await.unwrap();
    broker.send("latest", [Message::new("meanwhile")]).await;
    context.start().await.unwrap();
    assert_eq!(arrived(&context, "out", 1).await, ["meanwhile"]);
}

#[tokio::test]
async fn a_partition_added_while_the_group_was_away_is_read_whole() {
    let broker = or_skip!(Kafka::shared());
    broker.send("grown", [Message::new("old")]).await;
    let context = broker.run([route! { from("kafka:grown?group=grown&start_at=latest").allow(poison_message).to("mock:out") }]).await;
    broker.until_holding("grown", 0).await;
    context.stop().await.unwrap();
    broker.ask("grow", "grown 2");
    eventually("a record went to the new partition", async || {
        send_keyed(broker, "grown", [("d".to_owned(), 1)]).await;
        context.start().await.unwrap();
        broker.until_holding("grown", 0).await;
        context.stop().await.unwrap();
        broker.ask("committed", "grown 1") == 1
    })
    .await;
    let last = context.mock("out").received().pop().unwrap();
    assert_eq!(last.headers.parse("CamelKafkaPartition").ok(), Some(1));
}

#[tokio::test]
async fn a_record_that_waits_for_a_thread_does_not_run_once_its_partition_has_gone() {
    let (broker, work) = (or_skip!(Kafka::shared()), Latch::closed());
    broker.ask("create", "revoked 2");
    send_keyed(broker, "revoked", [("a".to_owned(), 0), ("d".to_owned(), 1)]).await;
    let member = async |work: Latch| {
        broker.run([route! { from(broker.queue("revoked")).allow(poison_message).step(work).to("mock:out") }]).await
    };
    let first = member(work.clone()).await;
    work.reached_by(1).await;
    past_a_commit().await;
    let second = member(Latch::closed()).await;
    broker.until_read_by("revoked", 2).await;
    work.open();
    // The one that was running, and the record of the partition that it was given anew.
    broker.until_holding("revoked", 1).await;
    past_a_commit().await;
    assert_eq!(first.mock("out").received().len(), 2);
    drop(second);
}

#[tokio::test]
async fn an_offset_beyond_the_end_of_the_log_is_replaced() {
    let (broker, _quiet) = (or_skip!(Kafka::shared()), Logs::capture());
    broker.send("shortened", (0..3).map(Message::new)).await;
    broker.ask("commit", "shortened 1000");
    let context = broker
        .run([route! { from(broker.queue("shortened")).allow(poison_message).to("mock:out") }])
        .await;
    assert_eq!(arrived(&context, "out", 3).await, numbers(0..3));
    eventually("it went back", async || broker.ask("committed", "shortened 0") == 3).await;
    assert_eq!(context.incidents().lost_offsets, 1);
}

#[tokio::test]
async fn payloads_go_after_their_commits_however_small_the_prefetch() {
    let (broker, payloads) =
        (or_skip!(Kafka::shared()), std::sync::Arc::new(MemoryClaimCheckRepository::new()));
    for ticket in numbers(0..400) {
        payloads.set(&ticket, Message::new("payload")).await.unwrap();
    }
    broker.send("tickets", (0..400).map(Message::new)).await;
    let route = route! {
        from("kafka:tickets?group=tickets&prefetch=5").threads(5).allow(poison_message)
            .claim_check(Get, body(), repository = payloads, remove_on_success = true)
    };
    let _context = broker.run([route]).await;
    eventually("the payloads were deleted", async || payloads.is_empty()).await;
    assert_eq!(broker.ask("count", "tickets"), 0);
}
