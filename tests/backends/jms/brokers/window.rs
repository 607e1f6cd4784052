//! Sends that overlap in a `window`. A proxy holds the broker's answers, so what a queue has meanwhile
//! was sent without waiting for them.

use std::collections::HashSet;
use std::time::Duration;

use camel_runtime::endpoint::Jms;
use camel_runtime::prelude::*;
use support::servers::{Broker, ClassicKind, GuardedArtemisKind, JmsRabbitmqKind, Proxy};
use support::{Latch, Logs, or_skip};

use super::unknown::hiding;
use super::{Product, started};
use crate::texts;

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// Runs a route whose sink's connection, `slow`, goes to this port.
async fn sending_to(
    port: u16,
    timeout: Duration,
    context: CamelContext,
    route: Route,
) -> CamelContext {
    let slow = JmsConnection::new(&format!("amqp://127.0.0.1:{port}")).unwrap();
    context.register_connection("slow", slow.timeout(timeout)).unwrap();
    started(context, [route]).await
}

/// Starts a route with one thread, whose messages wait at the latch.
async fn in_order<P: Product>(
    broker: &Broker<P>,
    name: &str,
    (port, timeout): (u16, Duration),
    gate: &Latch,
) -> CamelContext {
    broker.send(&format!("{name}.in"), numbers(100).into_iter().map(Message::new)).await;
    let sink = broker.queue(&format!("{name}.out")).connection("slow");
    let source = broker.queue(&format!("{name}.in"));
    let route = route! {
        from(source).window(100).allow(poison_message).redelivery(max = 5, delay = "100ms")
            .step(gate.clone()).to(sink)
    };
    sending_to(port, timeout, broker.context(), route).await
}

/// Lets one of the queue's messages through, so that the link has its credit, and then the rest with no
/// answers.
async fn hold_after_first<P: Product>(
    broker: &Broker<P>,
    (queue, count): (&str, usize),
    proxy: &Proxy,
    gate: &Latch,
) {
    gate.admit(1);
    broker.until_holding(queue, count - 1).await;
    proxy.hold_answers(true);
    gate.open();
}

async fn sends_overlap_in_order<P: Product>() {
    let broker = or_skip!(Broker::<P>::shared());
    let (proxy, gate) = (Proxy::to(broker.port).await, Latch::closed());
    let _context = in_order(broker, "overlap", (proxy.port, Duration::from_mins(2)), &gate).await;
    hold_after_first(broker, ("overlap.in", 100), &proxy, &gate).await;
    broker.until_holding("overlap.out", 100).await;
    proxy.hold_answers(false);
    broker.until_holding("overlap.in", 0).await;
    assert_eq!(texts(&broker.drain("overlap.out").await), numbers(100));
}

#[tokio::test]
async fn sends_to_artemis_overlap_in_order() {
    sends_overlap_in_order::<GuardedArtemisKind>().await;
}

#[tokio::test]
async fn sends_to_classic_overlap_in_order() {
    sends_overlap_in_order::<ClassicKind>().await;
}

#[tokio::test]
async fn sends_to_rabbitmq_overlap_in_order() {
    sends_overlap_in_order::<JmsRabbitmqKind>().await;
}

#[tokio::test]
async fn sends_to_an_unknown_broker_do_not_overlap() {
    let (broker, _quiet) = (or_skip!(Broker::<GuardedArtemisKind>::shared()), Logs::capture());
    let (proxy, gate) = (Proxy::to(hiding(broker.port, &["artemis"]).await).await, Latch::closed());
    let _context = in_order(broker, "stranger", (proxy.port, Duration::from_mins(2)), &gate).await;
    hold_after_first(broker, ("stranger.in", 100), &proxy, &gate).await;
    broker.until_holding("stranger.out", 2).await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(broker.ask("count", "stranger.out"), 2);
    proxy.hold_answers(false);
    broker.until_holding("stranger.in", 0).await;
    assert_eq!(texts(&broker.drain("stranger.out").await), numbers(100));
}

#[tokio::test]
async fn the_order_holds_when_the_connection_is_lost() {
    let (broker, _quiet) = (or_skip!(Broker::<GuardedArtemisKind>::shared()), Logs::capture());
    let (proxy, gate) = (Proxy::to(broker.port).await, Latch::closed());
    let _context = in_order(broker, "lost", (proxy.port, Duration::from_secs(2)), &gate).await;
    proxy.go_silent();
    gate.open();
    broker.until_holding("lost.in", 0).await;
    let (mut bodies, mut seen) = (texts(&broker.drain("lost.out").await), HashSet::new());
    bodies.retain(|body| seen.insert(body.clone()));
    assert_eq!(bodies, numbers(100));
}

#[tokio::test]
async fn with_many_threads_a_whole_window_is_received_and_sent_with_no_answer() {
    let broker = or_skip!(Broker::<GuardedArtemisKind>::shared());
    let (proxy, gate) = (Proxy::to(broker.port).await, Latch::closed());
    broker.send("wide.in", numbers(1200).into_iter().map(Message::new)).await;
    let route = route! {
        from(Jms::queue("wide.in")).threads(10).window(500).allow(poison_message).step(gate.clone())
            .idempotent_consumer(body()).to(broker.queue("wide.out").connection("slow"))
    };
    let _context = sending_to(proxy.port, Duration::from_mins(2), broker.context(), route).await;
    hold_after_first(broker, ("wide.in", 1200), &proxy, &gate).await;
    broker.until_holding("wide.out", 501).await;
    proxy.hold_answers(false);
    broker.until_holding("wide.in", 0).await;
    assert_eq!(broker.ask("count", "wide.out"), 1200);
}
