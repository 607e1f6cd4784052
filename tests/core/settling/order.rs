//! `ordered_by` keeps its order through failures and stops.

use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Flaky, Latch, Logs, MemoryBroker};

use super::{Down, bodies, deliver, start};

fn of_account(account: u32, body: &str) -> Message {
    Message::new(body).with_header("account", account)
}

#[tokio::test(start_paused = true)]
async fn a_message_keeps_its_place_through_an_outage_while_other_keys_go_on() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).threads(1, ordered_by = header("account")).dead_letter("mock:dead")
            .filter("${body} == 'open'") { .step(Down::on(1..=6)) }
            .to("mock:out")
    }])
    .await;
    let own = ["open", "pay", "close"].map(|body| of_account(1, body));
    deliver(&broker, own.into_iter().chain([of_account(2, "other")])).await;
    assert_eq!(bodies(&context, "out"), ["other", "open", "pay", "close"]);
    assert!(broker.handed_back().is_empty());
}

#[tokio::test(start_paused = true)]
async fn with_no_dead_letter_a_message_is_handed_back_after_five_attempts() {
    let (broker, flaky) = (MemoryBroker::default(), Flaky::failing(5));
    let _context = start([route! {
        from(broker.clone()).threads(4, ordered_by = header("account")).allow(reordered_retry).step(flaky.clone())
    }])
    .await;
    deliver(&broker, [of_account(1, "open")]).await;
    assert_eq!(broker.handed_back(), [("open".to_owned(), true)]);
    assert_eq!(flaky.runs(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_stop_hands_back_in_order_the_exchanges_that_have_not_begun() {
    let (broker, latch) = (MemoryBroker::default(), Latch::closed());
    let context = start([route! {
        from(broker.clone()).threads(4, ordered_by = header("account")).dead_letter("mock:dead")
            .step(latch.clone()).delay("1s")
    }])
    .await;
    let sent: Vec<String> = (0..256).map(|number| number.to_string()).collect();
    for body in &sent {
        broker.publish(of_account(1, body));
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    latch.open();
    context.stop().await.unwrap();
    assert_eq!(broker.acknowledged(), sent[..1]);
    let waiting: Vec<_> = sent[1..].iter().map(|body| (body.clone(), false)).collect();
    assert_eq!(broker.handed_back(), waiting);
}

#[tokio::test(start_paused = true)]
async fn a_stop_ends_the_wait_of_a_message_that_keeps_its_place() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).threads(4, ordered_by = header("account")).dead_letter("mock:dead").step(Down::always())
    }])
    .await;
    broker.publish(of_account(1, "open"));
    broker.publish(of_account(1, "pay"));
    tokio::time::sleep(Duration::from_mins(5)).await;
    context.stop().await.unwrap();
    assert_eq!(broker.handed_back(), [("open".to_owned(), false), ("pay".to_owned(), false)]);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_its_source_has_withdrawn_gives_up_its_place() {
    let broker = MemoryBroker::default();
    let _context = start([route! {
        from(broker.clone()).threads(4, ordered_by = header("account")).dead_letter("mock:dead").step(Down::always())
    }])
    .await;
    broker.publish(of_account(1, "open"));
    tokio::time::sleep(Duration::from_mins(1)).await;
    assert!(broker.handed_back().is_empty());
    broker.rebalance();
    tokio::time::sleep(Duration::from_mins(1)).await;
    assert_eq!(broker.handed_back(), [("open".to_owned(), false)]);
}

#[tokio::test(start_paused = true)]
async fn a_message_keeps_its_place_while_its_cancelled_parts_settle() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).threads(2, ordered_by = header("account")).dead_letter("mock:dead")
            .timeout("1s") {
                .split(lines(), threads = 2) { .do_try() { .step(Down::once()) }.do_catch(CamelError) { .delay("5s") }.to("mock:out") }
            }
    }])
    .await;
    context.mock("dead").fail_next(1, "down");
    deliver(&broker, ["open", "pay"].map(|body| of_account(1, body))).await;
    assert_eq!(bodies(&context, "out"), ["open", "pay"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_keeps_its_place_waits_for_as_long_as_its_error_asks() {
    const ASKED: Duration = Duration::from_mins(2);
    let (broker, _quiet) = (MemoryBroker::default(), Logs::capture());
    let busy = || camel_runtime::ErrorClass::Outage.of("busy").retry_after(ASKED);
    let context = CamelContext::new();
    let route = route! {
        from(broker.clone()).threads(2, ordered_by = header("account")).dead_letter("mock:dead")
            .to("mock:tried")
            .process(move |_| Err(busy().into()))
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    broker.publish(Message::new("order").with_header("account", "a"));
    tokio::time::sleep(ASKED * 5 / 2).await;
    assert_eq!(context.mock("tried").received().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_withdrawn_while_it_waits_for_a_thread_does_not_start() {
    let (broker, latch) = (MemoryBroker::default(), Latch::closed());
    let _context =
        start([route! { from(broker.clone()).dead_letter("mock:dead").step(latch.clone()) }]).await;
    broker.publish(Message::new("running"));
    broker.publish(Message::new("waiting"));
    tokio::time::sleep(Duration::from_secs(1)).await;
    broker.rebalance();
    latch.open();
    broker.drained().await;
    assert_eq!(broker.handed_back(), [("waiting".to_owned(), false)]);
    assert_eq!(latch.arrivals(), 2);
}
