//! The order in which messages go back to their broker, and which of them count as attempts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use support::servers::{Broker, Kind, Reading};
use support::{Latch, Logs, arrived, or_skip, texts};

use crate::numbers;

/// How many earlier attempts the broker has counted. Kafka counts none.
fn attempts(message: &Message) -> u32 {
    let jms = message.headers.parse("JMSXDeliveryCount").map(|deliveries: u32| deliveries - 1);
    jms.or_else(|_| message.headers.parse("x-delivery-count")).unwrap_or(0)
}

/// Nothing signals that messages have been prefetched, or that a source has seen its route stop.
async fn a_while() {
    tokio::time::sleep(Duration::from_millis(500)).await;
}

pub async fn messages_that_had_not_begun_at_a_stop_or_suspension_come_again_in_order<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    let _quiet = Logs::capture();
    let of_one_account = |number: usize| Message::new(number).with_header("account", "a");
    // With the larger count, some messages wait for their key, some are only prefetched, and some
    // are still with the broker.
    for (queue, count) in [("waiting.stopped", 20), ("waiting.suspended", 320)] {
        for first in (0..count).step_by(20) {
            broker.send(queue, (first..first + 20).map(of_one_account)).await;
        }
        let work = Latch::closed();
        let has_run = Arc::new(AtomicBool::new(false));
        let source = broker.reading(queue, Reading { prefetch: 300, ..Reading::USUAL });
        let route = route! {
            from(source).route_id("reader").threads(4, ordered_by = header("account")).dead_letter("mock:dead")
                .step(work.clone())
                .process(move |_| if has_run.swap(true, SeqCst) { Err(CamelError::NotRunning.into()) } else { Ok(()) })
        };
        let context = broker.run([route]).await;
        work.reached_by(1).await;
        a_while().await;
        let stopping = async {
            if count == 20 { context.stop().await } else { context.suspend_route("reader").await }
        };
        let finishing = async {
            a_while().await;
            work.open();
        };
        tokio::join!(biased; stopping, finishing).0.unwrap();

        let again = broker.drain(queue).await;
        assert_eq!(texts(&again), numbers(1..count));
        // Before RabbitMQ 4.3, a quorum queue counts every message that it gets back.
        let unavoidable = u32::from(K::NAME == "rabbitmq");
        assert!(again.iter().all(|message| attempts(message) <= unavoidable));
        assert!(context.mock("dead").received().is_empty());
    }
}

pub async fn a_message_that_the_deadline_cancels_comes_again_before_later_ones<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    let _quiet = Logs::capture();
    broker.send("overdue", (0..10).map(Message::new)).await;
    let work = Latch::closed();
    let context = CamelContext::builder().stop_timeout(Duration::from_millis(300)).build();
    K::connect(&context, &broker.url(), None, Duration::from_secs(30));
    let route =
        route! { from(broker.queue("overdue")).dead_letter("mock:dead").step(work.clone()) };
    context.add_route(route).unwrap();
    let prefetched = async {
        work.reached_by(1).await;
        a_while().await;
    };
    assert!(matches!(context.run_until(prefetched).await, Err(CamelError::StopTimedOut { .. })));
    assert_eq!(texts(&broker.drain("overdue").await), numbers(0..10));
}

pub async fn a_dead_letter_that_can_never_be_sent_counts_an_attempt<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    let _quiet = Logs::capture();
    broker.send("unsendable", [Message::new("order")]).await;
    let routes = [
        route! { from(broker.queue("unsendable")).dead_letter("direct:dead").to("mock:tried").fail("no") },
        route! { from("direct:dead").process(|_| Err(ErrorClass::MessageFault.of("too large").into())) },
    ];
    let context = broker.run(routes).await;
    arrived(&context, "tried", 3).await;
    let counted: Vec<u32> = context.mock("tried").received()[..3].iter().map(attempts).collect();
    assert_eq!(counted, if K::NAME == "kafka" { [0, 0, 0] } else { [0, 1, 2] });
}
