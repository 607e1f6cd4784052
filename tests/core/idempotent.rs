//! The four flags, duplicates and namespaces. Apache Camel gives the same results.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::{Fault, Faulty, Running, start_faults, with_id};

const DUPLICATE: &str = "CamelDuplicateMessage";

/// Sends the ids 1, 2, 1, 2, 1, 3, and returns the bodies of those that failed.
async fn send_series(running: &Running) -> Vec<&'static str> {
    let mut failed = Vec::new();
    for (id, body) in [(1, "one"), (2, "two"), (1, "one"), (2, "two"), (1, "one"), (3, "three")] {
        if running.send(with_id(id, body)).await.is_err() {
            failed.push(body);
        }
    }
    failed
}

fn fail_on_two() -> impl Processor {
    steps! { .filter("${header.id} == 2") { .fail("two is bad") } }
}

#[tokio::test]
async fn each_key_runs_the_block_once() {
    for route in [
        route! { from("direct:in").idempotent_consumer(header("id")).to("mock:out") },
        route! { from("direct:in").idempotent_consumer("${header.id}", eager = false).to("mock:out") },
        route! {
            from("direct:in")
                .idempotent_consumer(|exchange| exchange.input.headers.parse::<u8>("id"))
                .to("mock:out")
        },
    ] {
        let running = Running::route(route).await;
        assert!(send_series(&running).await.is_empty());
        assert_eq!(running.bodies("out"), ["one", "two", "three"]);
    }
}

#[tokio::test]
async fn a_duplicate_runs_on_duplicate_and_goes_on_after_the_block_with_a_property() {
    let running = Running::route(route! {
        from("direct:in")
            .idempotent_consumer(header("id")) { .to("mock:block") }
            .on_duplicate() { .to("mock:duplicates") }
            .set_body("${exchangeProperty.CamelDuplicateMessage}|${header.CamelDuplicateMessage}")
            .to("mock:after")
    })
    .await;
    send_series(&running).await;
    assert_eq!(running.bodies("block"), ["one", "two", "three"]);
    assert_eq!(running.bodies("duplicates"), ["one", "two", "one"]);
    assert_eq!(running.bodies("after"), ["|", "|", "true|", "true|", "true|", "|"]);
}

#[tokio::test]
async fn without_skip_duplicate_every_message_runs_and_duplicates_are_flagged() {
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id"), skip_duplicate = false) {
            .to("mock:all")
            .filter("${exchangeProperty.CamelDuplicateMessage}") { .to("mock:duplicates").stop() }
            .to("mock:new")
        }
    })
    .await;
    send_series(&running).await;
    let all = running.mock("all").received();
    let flagged: Vec<bool> = all.iter().map(|sent| sent.headers.get(DUPLICATE).is_some()).collect();
    assert_eq!(flagged, [false, false, true, true, true, false]);
    assert_eq!(running.bodies("duplicates"), ["one", "two", "one"]);
    assert_eq!(running.bodies("new"), ["one", "two", "three"]);
}

#[tokio::test]
async fn a_duplicate_that_fails_leaves_the_key_done() {
    let keys = Faulty::over(MemoryIdempotentRepository::new());
    keys.inner.add("2").await.unwrap();
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id"), repository = keys, skip_duplicate = false)
            .step(fail_on_two())
    })
    .await;
    running.send(with_id(2, "two")).await.unwrap_err();
    assert_eq!(keys.calls(), ["claim"]);
    assert!(keys.inner.contains("2").await.unwrap());
}

#[tokio::test]
async fn a_failed_key_is_tried_again() {
    for eager in [true, false] {
        let running = Running::route(route! {
            from("direct:in").idempotent_consumer(header("id"), eager = eager)
                .step(fail_on_two()).to("mock:out")
        })
        .await;
        assert_eq!(send_series(&running).await, ["two", "two"]);
        assert_eq!(running.bodies("out"), ["one", "three"]);
    }
}

#[tokio::test]
async fn without_remove_on_failure_a_failed_key_is_done() {
    for eager in [true, false] {
        let running = Running::route(route! {
            from("direct:in")
                .idempotent_consumer(header("id"), eager = eager, remove_on_failure = false)
                .step(fail_on_two()).to("mock:out")
        })
        .await;
        assert_eq!(send_series(&running).await, ["two"]);
        assert_eq!(running.bodies("out"), ["one", "three"]);
    }
}

#[tokio::test]
async fn the_repository_holds_the_key_inside_the_block_only_if_eager() {
    for eager in [true, false] {
        let keys = Arc::new(MemoryIdempotentRepository::new());
        let running = Running::route(route! {
            from("direct:in").idempotent_consumer(header("id"), repository = keys, eager = eager)
                .process(async |exchange, keys| {
                    exchange.input.body = keys.contains("1").await?.into();
                    Ok(())
                }, state = keys.clone())
        })
        .await;
        assert_eq!(running.reply(with_id(1, "")).await, eager.to_string());
        assert!(keys.contains("1").await.unwrap());
    }
}

#[tokio::test]
async fn completion_eager_keeps_the_key_when_a_later_step_fails() {
    for (completion_eager, block) in
        [(true, &["one", "two", "three"][..]), (false, &["one", "two", "two", "three"])]
    {
        let running = Running::route(route! {
            from("direct:in").allow(early_completion)
                .idempotent_consumer(header("id"), completion_eager = completion_eager) { .to("mock:block") }
                .step(fail_on_two())
                .to("mock:end")
        })
        .await;
        assert_eq!(send_series(&running).await, ["two", "two"]);
        assert_eq!(running.bodies("block"), block);
        assert_eq!(running.bodies("end"), ["one", "one", "one", "three"]);
    }
}

#[tokio::test]
async fn stop_inside_the_block_confirms_the_key() {
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id")) { .to("mock:out").stop() }.to("mock:after")
    })
    .await;
    send_series(&running).await;
    assert_eq!(running.bodies("out"), ["one", "two", "three"]);
    assert_eq!(running.bodies("after"), ["one", "two", "one"]);
}

#[tokio::test]
async fn a_key_stored_beforehand_is_a_duplicate_until_it_is_cleared() {
    let (context, keys) = (CamelContext::new(), Arc::new(MemoryIdempotentRepository::new()));
    keys.add("4").await.unwrap();
    context.register_idempotent_repository("mine", keys.clone()).unwrap();
    let route = route! {
        from("direct:in").idempotent_consumer(header("id"), repository = "mine").to("mock:out")
    };
    let running = Running::on(context, [route]).await;
    send_series(&running).await;
    running.send(with_id(4, "four")).await.unwrap();
    assert_eq!(running.bodies("out"), ["one", "two", "three"]);
    for key in ["1", "2", "3", "4"] {
        assert!(keys.contains(key).await.unwrap());
    }

    keys.clear().await.unwrap();
    running.send(with_id(4, "four")).await.unwrap();
    assert_eq!(running.bodies("out"), ["one", "two", "three", "four"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn ten_senders_of_the_same_hundred_ids_give_a_hundred_runs() {
    let running = Running::route(route! {
        from("direct:in").idempotent_consumer(header("id"))
            .process(async |_| {
                tokio::time::sleep(Duration::from_millis(1)).await;
                Ok(())
            })
            .to("mock:out")
    })
    .await;
    let sends: Vec<_> = (0..1000).map(|count| running.spawn(with_id(count % 100, ""))).collect();
    for send in sends {
        send.await.unwrap().unwrap();
    }
    assert_eq!(running.bodies("out").len(), 100);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_a_thousand_racing_tasks_one_wins_each_key() {
    let running =
        Running::route(route! { from("direct:in").idempotent_consumer(body()).to("mock:out") })
            .await;
    let keys = ["a", "b", "c", "d", "e"];
    for key in keys {
        let sends: Vec<_> = (0..1000).map(|_| running.spawn(Message::new(key))).collect();
        for send in sends {
            send.await.unwrap().unwrap();
        }
    }
    assert_eq!(running.bodies("out"), keys);
}

#[tokio::test]
async fn an_outage_fails_the_exchange_and_the_redelivery_runs_the_block() {
    for (eager, call) in [(true, "claim"), (false, "inspect")] {
        let keys = Faulty::over(MemoryIdempotentRepository::new());
        keys.fail(call, Fault::Outage, 1);
        let running = Running::route(route! {
            from("direct:in").idempotent_consumer(header("id"), repository = keys, eager = eager)
                .to("mock:out")
        })
        .await;
        let error = running.send(with_id(1, "first")).await.unwrap_err();
        assert!(matches!(error, CamelError::Repository(_)), "{error:?}");
        running.send(with_id(1, "again")).await.unwrap();
        assert_eq!(running.bodies("out"), ["again"]);
    }
}

#[tokio::test]
async fn two_consumers_on_one_repository_are_refused_by_name() {
    let faults = start_faults([
        route! { from("direct:a").route_id("billing").idempotent_consumer(body()).to("mock:a") },
        route! { from("direct:b").route_id("shipping").idempotent_consumer(body()).to("mock:b") },
    ])
    .await;
    assert_eq!(faults.len(), 1);
    for part in ["`billing`", "`shipping`", "`namespace`"] {
        assert!(faults[0].contains(part), "{faults:?}");
    }
}

#[tokio::test]
async fn namespaces_keep_keys_apart_and_equal_ones_share_them() {
    let running = Running::route(route! {
        from("direct:in")
            .idempotent_consumer(body()) { .to("mock:unnamed") }
            .idempotent_consumer(body(), namespace = "a") { .to("mock:a") }
            .idempotent_consumer(body(), namespace = "b") { .to("mock:b") }
            .idempotent_consumer(body(), namespace = "a") { .to("mock:a-again") }
    })
    .await;
    running.send(Message::new("1")).await.unwrap();
    let counts = ["unnamed", "a", "b", "a-again"].map(|mock| running.bodies(mock).len());
    assert_eq!(counts, [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_key_taken_in_a_called_route_settles_with_the_caller() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:once").to("mock:later") },
        route! { from("direct:once").idempotent_consumer(body()).to("mock:block") },
    ])
    .await;
    running.mock("later").fail_next(1, "not now");
    running.send(Message::new("1")).await.unwrap_err();
    for _ in 0..2 {
        running.send(Message::new("1")).await.unwrap();
    }
    assert_eq!(running.bodies("block"), ["1", "1"]);
}

#[tokio::test]
async fn a_new_key_is_not_flagged_by_an_earlier_consumer() {
    let running = Running::route(route! {
        from("direct:in").allow(missing_name)
            .idempotent_consumer(header("id"), namespace = "customers") {}
            .idempotent_consumer(body()) { .set_body("[${exchangeProperty.CamelDuplicateMessage}]") }
    })
    .await;
    for order in ["first", "second"] {
        assert_eq!(running.reply(with_id(1, order)).await, "[]");
    }
}
