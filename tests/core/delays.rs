//! `delay`: a wait that comes from the message, and one that gives up its thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use support::{Flaky, Latch, Logs, MemoryBroker, Running, bodies, start_faults, with_id};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

async fn millis_of(running: &Running, message: Message) -> u128 {
    let began = Instant::now();
    running.send(message).await.unwrap();
    began.elapsed().as_millis()
}

fn waiting(wait: impl Into<Value>) -> Message {
    Message::default().with_header("wait", wait)
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_milliseconds_or_has_a_unit_and_ends_at_max() {
    let running =
        Running::route(route! { from("direct:in").delay(header("wait"), max = "1m") }).await;
    for (wait, millis) in [
        (Value::from(1500), 1500),
        (250.0.into(), 250),
        (" 40 ".into(), 40),
        ("5s".into(), 5000),
        (b"2s".as_slice().into(), 2000),
        ((-5).into(), 0),
        ("7d".into(), 60_000),
        ("9".repeat(400).into(), 60_000),
    ] {
        assert_eq!(millis_of(&running, waiting(wait.clone())).await, millis, "{wait}");
    }
    for (wait, found) in [
        (Value::Null, "is missing"),
        ("".into(), "is ``"),
        ("soon".into(), "is `soon`"),
        ("inf".into(), "is `inf`"),
        (f64::NAN.into(), "is `NaN`"),
        (true.into(), "is `true`"),
    ] {
        let error = running.send(waiting(wait)).await.unwrap_err();
        let is_named = |text: &str| text.contains(found) && text.contains("header.wait");
        assert!(matches!(&error, CamelError::InvalidMessage(text) if is_named(text)), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_can_come_from_a_template_a_function_or_a_typed_body() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Job {
        millis: u64,
        pause: Duration,
    }

    fn doubled(exchange: &Exchange) -> Result<Duration, CamelError> {
        Ok(SECOND * 2 * exchange.input.headers.parse::<u32>("wait")?)
    }

    let job = r#"{"millis": 30, "pause": {"secs": 4, "nanos": 0}}"#;
    for (route, millis) in [
        (route! { from("direct:in").delay("${header.wait}s", max = "1m") }, 3000),
        (route! { from("direct:in").delay("${body.millis}", max = "1m") }, 30),
        (route! { from("direct:in").delay(doubled, max = "1m") }, 6000),
        (route! { from("direct:in").delay(|_| Duration::MAX, max = "1m") }, 60_000),
        (route! { from("direct:in").delay(|_| Some(SECOND), max = "1m") }, 1000),
        (
            route! { from("direct:in").delay(|exchange| exchange.input.headers.len(), max = "1m") },
            1,
        ),
        (route! { from("direct:in").body_as(Job).delay("${body.pause}", max = "1m") }, 4000),
        (route! { from("direct:in").body_as(Job).delay(|job| job.pause * 2, max = "1m") }, 8000),
        (route! { from("direct:in").body_as(Job).delay(doubled, max = "1m") }, 6000),
    ] {
        let running = Running::route(route).await;
        assert_eq!(millis_of(&running, Message::new(job).with_header("wait", 3)).await, millis);
    }
}

/// A started context whose broker has a message for each id and body.
async fn reading(
    messages: &[(&str, &str)],
    routes: impl FnOnce(MemoryBroker) -> Vec<Route>,
) -> (CamelContext, MemoryBroker) {
    let broker = MemoryBroker::default();
    let context = CamelContext::new();
    for route in routes(broker.clone()) {
        context.add_route(route).unwrap();
    }
    for (id, body) in messages {
        broker.publish(with_id(*id, body));
    }
    context.start().await.unwrap();
    (context, broker)
}

async fn seconds_to_drain(broker: &MemoryBroker) -> u64 {
    let began = Instant::now();
    broker.drained().await;
    began.elapsed().as_secs()
}

const THREE: &[(&str, &str)] = &[("a", "3s"), ("b", "2s"), ("c", "1s")];

#[tokio::test(start_paused = true)]
async fn messages_begin_in_order_wait_side_by_side_and_are_acknowledged_only_afterwards() {
    for (releases, order, seconds) in
        [(false, ["3s", "2s", "1s"], 6), (true, ["1s", "2s", "3s"], 3)]
    {
        let (context, broker) = reading(THREE, |broker| {
            vec![route! { from(broker).to("mock:begun").delay(body(), max = "1m", release_thread = releases) }]
        })
        .await;
        assert_eq!(seconds_to_drain(&broker).await, seconds);
        assert_eq!(bodies(&context.mock("begun")), ["3s", "2s", "1s"]);
        assert_eq!(broker.acknowledged(), order);
    }
}

#[tokio::test(start_paused = true)]
async fn an_exchange_takes_a_thread_again_also_after_a_timeout() {
    for limit in [SECOND * 9, SECOND / 2] {
        let work = Latch::closed();
        let (_context, broker) = reading(THREE, |broker| {
            vec![route! {
                from(broker)
                    .do_try() { .timeout(limit) { .delay(body(), max = "1m", release_thread = true) } }
                    .do_catch(CamelError) { .log("late") }
                    .step(work.clone())
            }]
        })
        .await;
        for arrivals in 1..=3 {
            sleep(SECOND * 5).await;
            assert_eq!(work.arrivals(), arrivals);
            work.admit(1);
        }
        broker.drained().await;
    }
}

#[tokio::test(start_paused = true)]
async fn max_waiting_or_a_window_bounds_the_exchanges_in_flight() {
    let routes: [fn(MemoryBroker) -> Route; 2] = [
        |broker| route! { from(broker).to("mock:begun").delay("2s", release_thread = true, max_waiting = 3) },
        |broker| route! { from(broker).threads(2).window(4).to("mock:begun").delay("2s", release_thread = true) },
    ];
    for route in routes {
        let (context, broker) = reading(&[("a", ""); 10], |broker| vec![route(broker)]).await;
        sleep(SECOND).await;
        for begun in [4, 8, 10] {
            assert_eq!(context.mock("begun").received().len(), begun);
            sleep(SECOND * 2).await;
        }
        assert_eq!(broker.acknowledged().len(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn equal_keys_keep_their_order_also_through_a_failure() {
    let flaky = Flaky::failing(1);
    let messages = [("a", "3s"), ("a", "1s"), ("b", "2s")];
    let (_context, broker) = reading(&messages, |broker| {
        vec![route! {
            from(broker).threads(1, ordered_by = header("id")).allow(reordered_retry)
                .step(flaky)
                .delay(body(), max = "1m", release_thread = true)
        }]
    })
    .await;
    assert_eq!(seconds_to_drain(&broker).await, 4);
    assert_eq!(broker.acknowledged(), ["2s", "3s", "1s"]);
}

#[tokio::test(start_paused = true)]
async fn the_key_stays_leased_and_its_duplicate_does_not_keep_the_thread_from_it() {
    let (context, broker) = reading(&[("a", "first"), ("a", "again")], |broker| {
        vec![route! {
            from(broker).idempotent_consumer(header("id"), max_wait = "1h") {
                .delay("5s", release_thread = true).to("mock:out")
            }
        }]
    })
    .await;
    assert_eq!(seconds_to_drain(&broker).await, 5);
    assert_eq!(bodies(&context.mock("out")), ["first"]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_that_needs_its_key_does_not_keep_the_thread_from_it() {
    let (_context, broker) = reading(&[("a", "good"), ("a", "bad")], |broker| {
        vec![
            route! { from(broker).dead_letter("direct:once").validate("${body} == 'good'").to("direct:once") },
            route! { from("direct:once").idempotent_consumer(header("id")) { .delay("5s", release_thread = true) } },
        ]
    })
    .await;
    assert_eq!(seconds_to_drain(&broker).await, 5);
}

#[tokio::test(start_paused = true)]
async fn a_called_route_or_a_part_releases_the_threads_of_all_routes_around_it() {
    let wait = || steps! { .delay(body(), max = "1m", release_thread = true) };
    for called in [
        route! { from("direct:wait").step(wait()) },
        route! { from("direct:wait").threads(1).step(wait()) },
        route! { from("direct:wait").threads(2).window(5).step(wait()) },
        route! { from("direct:wait").split(lines()) { .step(wait()) } },
        route! { from("direct:wait").multicast(parallel = true) { .step(wait()).step(wait()) } },
    ] {
        let routes = |broker: MemoryBroker| vec![route! { from(broker).to("direct:wait") }, called];
        let (_context, broker) = reading(THREE, routes).await;
        assert_eq!(seconds_to_drain(&broker).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn parallel_parts_that_call_a_route_with_one_thread_do_not_deadlock() {
    let parts = |releases: bool| {
        steps! {
            .split(lines(), threads = 3) {
                .delay(body(), max = "1s", release_thread = releases).to("direct:narrow")
            }
            .to("direct:narrow")
        }
    };
    for (has_window, releases) in [(false, true), (true, true), (true, false)] {
        let (_context, broker) = reading(&[("a", "1\n2\n3"); 4], |broker| {
            let caller = if has_window {
                route! { from(broker).threads(2).window(4).step(parts(releases)) }
            } else {
                route! { from(broker).step(parts(releases)) }
            };
            vec![caller, route! { from("direct:narrow").threads(1).delay("1s") }]
        })
        .await;
        assert_eq!(seconds_to_drain(&broker).await, 16);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn on_many_cores_one_thread_still_runs_one_step_at_a_time() {
    let inside = Arc::new(AtomicUsize::new(0));
    let context = CamelContext::new();
    let route = route! {
        from("seda:in")
            .to("mock:begun")
            .loop(3) {
                .delay("1ms", release_thread = true, max_waiting = 20)
                .process(async |_, inside| {
                    let others = inside.fetch_add(1, SeqCst);
                    tokio::task::yield_now().await;
                    inside.fetch_sub(1, SeqCst);
                    if others == 0 { Ok(()) } else { Err("two steps ran at once".into()) }
                }, state = inside)
            }
            .to("mock:out")
    };
    context.add_route(route).unwrap();
    let producer = context.producer(endpoint!("seda:in")).unwrap();
    context.start().await.unwrap();
    let sent: Vec<String> = (0..300).map(|number| number.to_string()).collect();
    for body in &sent {
        producer.send(Message::new(body.as_str())).await.unwrap();
    }
    context.stop().await.unwrap();
    assert_eq!(bodies(&context.mock("begun")), sent);
    assert_eq!(context.mock("out").received().len(), sent.len());
}

#[tokio::test(start_paused = true)]
async fn a_suspension_or_a_stop_waits_until_its_deadline_and_hands_the_rest_back() {
    for suspends in [true, false] {
        let (context, broker) = reading(&[("a", "1h"), ("b", "10s")], |broker| {
            vec![route! { from(broker).route_id("jobs").delay(body(), max = "1h", release_thread = true) }]
        })
        .await;
        sleep(SECOND).await;
        let ended =
            if suspends { context.suspend_route("jobs").await } else { context.stop().await };
        assert!(matches!(ended, Err(CamelError::StopTimedOut { cancelled: 1, unsettled: 0, .. })));
        assert_eq!(broker.acknowledged(), ["10s"]);
        assert_eq!(broker.handed_back(), [("1h".to_owned(), false)]);
    }
}

#[tokio::test]
async fn a_window_that_keeps_order_refuses_it_unless_it_is_in_the_background() {
    let called = || route! { from("direct:wait").delay("1s", release_thread = true) };
    let ordered = route! { from("seda:in").route_id("ordered").window(10).to("direct:wait") };
    let faults = start_faults([ordered, called()]).await;
    let is_named = |fault: &str| fault.contains("`delay` at") && fault.contains("route `ordered`");
    assert!(faults.len() == 1 && is_named(&faults[0]), "{faults:?}");

    let tapping = route! { from("direct:in").window(10).wire_tap("direct:wait") };
    Running::routes([tapping, called()]).await;
}

#[tokio::test]
async fn duplicates_can_race_on_one_thread_that_is_released() {
    let logs = Logs::capture();
    let context = CamelContext::new();
    let route = route! {
        from("seda:in").idempotent_consumer(body(), eager = false) { .delay("1s", release_thread = true) }
    };
    context.add_route(route).unwrap();
    context.start().await.unwrap();
    assert_eq!(logs.hazards(), ["racing_duplicates"]);
}
