//! The value of each metric, as a recorder gets it.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use camel_runtime::prelude::*;
use metrics::set_default_local_recorder;
use support::{Fault, Faulty, Flaky, Latch, Running, Series, with_id};
use tokio::time::sleep;

#[tokio::test(start_paused = true)]
async fn outcomes_retries_dead_letters_and_duplicates_are_counted() {
    let series = Series::default();
    let _installed = set_default_local_recorder(&series);
    let running = Running::routes([
        route! {
            from("direct:in").route_id("in").redelivery(max = 2).dead_letter("mock:dead")
                .idempotent_consumer(header("id")) { .to("direct:inner") }
        },
        route! { from("direct:inner").route_id("inner").step(Flaky::failing(3)) },
    ])
    .await;
    for _ in 0..5 {
        running.send(with_id(1, "a")).await.unwrap();
    }
    running.mock("dead").fail_next(1, "down");
    running.send(Message::new("no id")).await.unwrap_err();
    assert_eq!(
        series.counted(),
        [
            "camel_dead_letters_total in: 1",
            "camel_duplicates_total in: 3",
            "camel_exchanges_total in failed: 1",
            "camel_exchanges_total in handled: 1",
            "camel_exchanges_total in succeeded: 4",
            "camel_exchanges_total inner failed: 3",
            "camel_exchanges_total inner succeeded: 1",
            "camel_redeliveries_total in: 2",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn the_gauges_follow_a_queue_and_the_histogram_has_each_duration() {
    let (series, latch) = (Series::default(), Latch::closed());
    let _installed = set_default_local_recorder(&series);
    let routes = [
        route! { from("direct:in").to("seda:work") },
        route! { from("seda:work").route_id("work").threads(2).step(latch.clone()) },
    ];
    let running = Running::routes(routes).await;
    for _ in 0..5 {
        running.send(Message::default()).await.unwrap();
    }
    let gauges =
        || [series.gauge("camel_exchanges_in_flight work"), series.gauge("camel_queue_depth work")];
    sleep(Duration::from_secs(3)).await;
    assert_eq!(gauges(), ["2", "3"]);
    latch.open();
    running.stop().await.unwrap();
    assert_eq!(gauges(), ["0", "0"]);
    let mut durations =
        series.samples.lock()["camel_exchange_duration_seconds work"].0.lock().clone();
    durations.sort_by(f64::total_cmp);
    assert_eq!(format!("{durations:?}"), "[0.0, 0.0, 0.0, 3.0, 3.0]");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_exchange_fails_its_payload_is_put_back_and_a_concurrent_duplicate_takes_over() {
    let (series, latch) = (Series::default(), Latch::closed());
    let _installed = set_default_local_recorder(&series);
    let running = Running::route(route! {
        from("direct:in").route_id("in").idempotent_consumer(header("id")).claim_check(GetAndRemove, body()).step(latch.clone())
    })
    .await;
    running
        .claim_check_repository("memory")
        .unwrap()
        .set("ticket", Message::new("a"))
        .await
        .unwrap();
    let first = running.spawn(with_id(1, "ticket"));
    let concurrent_duplicate = running.spawn(with_id(1, "ticket"));
    sleep(Duration::from_secs(1)).await;
    first.abort();
    latch.reached_by(2).await;
    latch.open();
    concurrent_duplicate.await.unwrap().unwrap();
    assert_eq!(
        series.counted(),
        [
            "camel_exchanges_total in failed: 1",
            "camel_exchanges_total in succeeded: 1",
            "camel_lease_takeovers_total in: 1",
            "camel_payloads_put_back_total in: 1",
        ]
    );
    assert_eq!(series.gauge("camel_exchanges_in_flight in"), "0");
}

#[tokio::test(start_paused = true)]
async fn an_incident_is_counted_by_its_kind() {
    let (series, keys) = (Series::default(), Faulty::over(MemoryIdempotentRepository::new()));
    let _installed = set_default_local_recorder(&series);
    let running = Running::route(
        route! { from("direct:in").idempotent_consumer(body(), repository = keys).stop() },
    )
    .await;
    assert_eq!(series.numbers.lock()["camel_incidents_total unconfirmed_keys"].load(SeqCst), 0);
    keys.fail("confirm", Fault::Outage, usize::MAX);
    running.send(Message::new("a")).await.unwrap();
    assert_eq!(series.counted()[1..], ["camel_incidents_total unconfirmed_keys: 1"]);
}
