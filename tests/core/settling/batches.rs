//! Inputs and their duplicates share the outcomes of their batches, and no batch waits for itself.

use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Latch, MemoryBroker, Running, with_id};
use tokio::time::{Instant, sleep};

use super::{Down, bodies, deliver, start};

#[tokio::test(start_paused = true)]
async fn a_duplicate_shares_the_outcome_of_every_batch_of_the_exchange_that_holds_its_key() {
    // It is repeated, so that a duplicate which joined just one of the batches cannot pass by chance.
    for _ in 0..20 {
        let first_batch = Latch::closed();
        let route = route! {
            from("direct:in").idempotent_consumer(header("id")).split(lines())
                .aggregate("all", completion_size = 2, completion_timeout = "1s", combine = lines()) {
                    .step(first_batch.clone()).step(Down::on(2..=2)).to("mock:out")
                }
        };
        let running = Running::route(route).await;
        let first = running.spawn(with_id(1, "a\nb\nc"));
        first_batch.reached_by(1).await;
        let duplicate = running.spawn(with_id(1, "a\nb\nc"));
        sleep(Duration::from_millis(100)).await;
        first_batch.open();
        assert!(first.await.unwrap().is_err());
        assert!(duplicate.await.unwrap().is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn an_eager_key_waits_for_a_batch_that_its_block_has_joined() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).dead_letter("mock:dead")
            .idempotent_consumer(body(), completion_eager = true)
            .aggregate("all", completion_size = 1) { .step(Down::once()).to("mock:out") }
    }])
    .await;
    deliver(&broker, [Message::new("a")]).await;
    assert_eq!(bodies(&context, "out"), [r#"["a"]"#]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_meets_the_key_of_its_own_input_settles() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:once").aggregate("all", completion_size = 1) { .to("direct:once").to("mock:out") } },
        route! { from("direct:once").idempotent_consumer(header("id")) { .to("mock:once") } },
    ])
    .await;
    let began = Instant::now();
    running.send(with_id(1, "a")).await.unwrap();
    assert_eq!((running.bodies("once").len(), running.bodies("out").len()), (1, 1));
    assert!(began.elapsed() < Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn two_batches_that_each_meet_a_key_of_the_other_settle() {
    let running = Running::routes([
        route! {
            from("direct:in").to("direct:once").aggregate(header("id"), completion_timeout = "1s") {
                .set_header("id", header("other")).to("direct:once").to("mock:out")
            }
        },
        route! { from("direct:once").idempotent_consumer(header("id")) {} },
    ])
    .await;
    let first = running.spawn(with_id(1, "a").with_header("other", 2));
    let second = running.spawn(with_id(2, "b").with_header("other", 1));
    let both = async { (first.await.unwrap().unwrap(), second.await.unwrap().unwrap()) };
    tokio::time::timeout(Duration::from_secs(5), both).await.unwrap();
    assert_eq!(running.bodies("out").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_feeds_its_own_aggregator_does_not_wait_for_room_in_it() {
    let route = route! {
        from("direct:in").aggregate("all", completion_size = 1, combine = lines()) {
            .choice() {
                .when("${body} contains 'first'") { .set_body("1,2,3,4,5").split(delimiter(",")) { .to("direct:in") } }
                .otherwise() { .to("mock:out") }
            }
        }
    };
    let running = Running::route(route).await;
    let sending = tokio::time::timeout(Duration::from_secs(5), running.send(Message::new("first")));
    sending.await.unwrap().unwrap();
    assert_eq!(running.bodies("out").len(), 5);
}

#[tokio::test(start_paused = true)]
async fn an_input_that_fails_both_in_its_batch_and_after_it_is_one_dead_letter() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).dead_letter("mock:dead")
            .aggregate("all", completion_size = 1) { .fail("the batch fails") }
            .fail("a later step fails")
    }])
    .await;
    deliver(&broker, [Message::new("a")]).await;
    assert_eq!(bodies(&context, "dead"), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_does_not_collide_with_itself_for_ever() {
    let routes: [fn(MemoryBroker) -> Route; 3] = [
        |broker| route! { from(broker).aggregate("all", completion_size = 1) { .to("direct:once") }.to("direct:once") },
        |broker| route! { from(broker).multicast(parallel = true, settle_with_parent = true) { .to("direct:once").to("direct:once") } },
        |broker| {
            route! {
                from(broker).dead_letter("mock:dead").on_exception(CamelError) { .to("direct:once") }
                    .aggregate("all", completion_timeout = "1s") { .fail("in the batch") }.fail("after it")
            }
        },
    ];
    for route in routes {
        let broker = MemoryBroker::default();
        let once = route! { from("direct:once").idempotent_consumer(header("id"), in_flight = Fail) { .delay("1ms") } };
        let _context = start([route(broker.clone()), once]).await;
        deliver(&broker, [with_id(1, "a")]).await;
        assert_eq!(broker.handed_back(), []);
    }
}

fn batching_dead_letters() -> Route {
    route! {
        from("direct:dead").aggregate("all", completion_size = 3, completion_timeout = "1m") { .to("mock:dead") }
    }
}

#[tokio::test(start_paused = true)]
async fn dead_letters_fill_a_batch_on_one_thread() {
    let broker = MemoryBroker::default();
    let route = route! { from(broker.clone()).dead_letter("direct:dead").fail("no") };
    let context = start([route, batching_dead_letters()]).await;
    deliver(&broker, ["a", "b", "c"].map(Message::new)).await;
    assert_eq!(bodies(&context, "dead"), [r#"["a","b","c"]"#]);
}

#[tokio::test(start_paused = true)]
async fn the_dead_letters_of_parts_fill_a_batch_that_their_parent_waits_for() {
    let broker = MemoryBroker::default();
    let context = start([
        route! { from(broker.clone()).split(lines()).to("direct:row") },
        route! { from("direct:row").dead_letter("direct:dead").fail("no") },
        batching_dead_letters(),
    ])
    .await;
    context.mock("dead").fail_next(1, "down");
    deliver(&broker, [Message::new("a\nb\nc")]).await;
    assert_eq!(broker.handed_back().len(), 1);
    assert_eq!(bodies(&context, "dead"), [r#"["a","b","c"]"#]);
}

/// A search of the batch for each duplicate would make this take minutes.
#[tokio::test(start_paused = true)]
async fn many_duplicates_of_rows_in_an_open_batch_are_dropped() {
    let route = route! {
        from("direct:in").split(lines()).idempotent_consumer(body())
            .aggregate("all", completion_timeout = "1s") { .set_body("${exchangeProperty.CamelAggregatedSize}").to("mock:out") }
    };
    let running = Running::route(route).await;
    let rows: Vec<String> = (0..2).flat_map(|_| 0..20_000).map(|row| row.to_string()).collect();
    running.send(Message::new(rows.join("\n"))).await.unwrap();
    assert_eq!(running.bodies("out"), ["20000"]);
}

#[tokio::test(start_paused = true)]
async fn a_handled_input_whose_batch_is_cancelled_is_handed_back() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone())
            .on_exception(CamelError, handled = true) { .aggregate("all", completion_size = 1) { .delay("1h") } }
            .fail("no")
    }])
    .await;
    broker.publish(Message::new("a"));
    sleep(Duration::from_secs(1)).await;
    context.stop().await.unwrap_err();
    assert_eq!(broker.handed_back(), [("a".to_owned(), false)]);
}

#[tokio::test(start_paused = true)]
async fn a_parent_waits_for_the_batch_of_a_part_of_a_cancelled_part() {
    let broker = MemoryBroker::default();
    let context = start([route! {
        from(broker.clone()).dead_letter("mock:dead")
            .do_try() {
                .timeout("10ms") {
                    .split(lines()) { .split(lines(), threads = 2) { .aggregate("all", completion_timeout = "1s") { .fail("no") }.delay("1s") } }
                }
            }
            .do_catch(CamelError) {}
    }])
    .await;
    deliver(&broker, [Message::new("a")]).await;
    assert_eq!(bodies(&context, "dead"), ["a"]);
}

/// Copying the keys for each batch, or the batches for each duplicate, would make this take minutes.
#[tokio::test(start_paused = true)]
async fn a_file_that_settles_whole_and_its_duplicate_fill_many_batches() {
    let batches = Latch::closed();
    let route = route! {
        from("direct:in").split(lines(), settle_with_parent = true).idempotent_consumer(body())
            .aggregate(body(), completion_timeout = "1s") { .step(batches.clone()) }
    };
    let running = Running::route(route).await;
    let rows: Vec<String> = (0..5000).map(|row| row.to_string()).collect();
    let first = running.spawn(Message::new(rows.join("\n")));
    batches.reached_by(1).await;
    let duplicate = running.spawn(Message::new(rows.join("\n")));
    sleep(Duration::from_millis(10)).await;
    assert!(!duplicate.is_finished());
    batches.open();
    first.await.unwrap().unwrap();
    duplicate.await.unwrap().unwrap();
    assert_eq!(batches.arrivals(), 5000);
}

#[tokio::test(start_paused = true)]
async fn an_input_and_its_batch_can_take_two_keys_in_opposite_orders() {
    let broker = MemoryBroker::default();
    let _context = start([
        route! {
            from(broker.clone()).aggregate("all", completion_size = 1) { .to("direct:a").to("direct:b") }
                .to("direct:b").to("direct:a")
        },
        route! { from("direct:a").idempotent_consumer(header("id"), namespace = "a") { .delay("1ms") } },
        route! { from("direct:b").idempotent_consumer(header("id"), namespace = "b") { .delay("1ms") } },
    ])
    .await;
    deliver(&broker, [with_id(1, "a")]).await;
    assert_eq!(broker.handed_back(), []);
}
