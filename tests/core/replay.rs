//! Replaying dead letters.

use std::time::Duration;

use camel_runtime::Stub;
use camel_runtime::endpoint::Replay;
use camel_runtime::prelude::*;
use support::{Flaky, Latch, Running, start_faults, text, with_id};
use tokio::time::sleep;

/// With the stub of a queue of dead letters, and the first dead letter.
async fn with_a_dead_letter(failures: usize) -> (Running, Stub, Message) {
    let context = CamelContext::new();
    let queue = context.stub("direct:dead_letters").unwrap();
    let routes = [
        route! {
            from("direct:in").route_id("orders").dead_letter("mock:dead")
                .idempotent_consumer(header("id")) { .step(Flaky::failing(failures)).to("mock:out") }
        },
        route! { from("direct:dead_letters").route_id("replay").dead_letter("mock:again").to(Replay::new()) },
    ];
    let running = Running::on(context, routes).await;
    running.send(with_id(1, "an order")).await.unwrap();
    let dead_letter = running.mock("dead").received().remove(0);
    (running, queue, dead_letter)
}

#[tokio::test]
async fn a_dead_letter_runs_as_the_message_that_it_was_and_only_once() {
    let (running, queue, dead_letter) = with_a_dead_letter(1).await;
    for _ in 0..2 {
        assert!(queue.send(dead_letter.clone()).await.unwrap().is_acknowledged());
    }
    assert_eq!(running.mock("out").received(), [with_id(1, "an order")]);
}

#[tokio::test]
async fn a_dead_letter_that_fails_again_is_the_replaying_routes_and_can_be_replayed_from_there() {
    let (running, queue, dead_letter) = with_a_dead_letter(2).await;
    queue.send(dead_letter).await.unwrap();
    assert_eq!(running.bodies("dead").len(), 1);
    let again = running.mock("again").received().remove(0);
    assert!(
        again
            .headers
            .parse::<String>("CamelFailureLocation")
            .unwrap()
            .starts_with("route `orders`, `step`")
    );
    queue.send(again).await.unwrap();
    assert_eq!(running.bodies("out"), ["an order"]);
}

#[tokio::test]
async fn a_route_that_is_suspended_is_an_outage_and_no_fault_of_the_dead_letter() {
    let (running, _, dead_letter) = with_a_dead_letter(1).await;
    running.suspend_route("orders").await.unwrap();
    let error = replayed(&running, Replay::new(), &dead_letter).await.unwrap_err();
    assert!(matches!(error, CamelError::Unavailable(_)), "{error}");
    running.resume_route("orders").await.unwrap();
    replayed(&running, Replay::new(), &dead_letter).await.unwrap();
    assert_eq!(running.bodies("out"), ["an order"]);
}

#[tokio::test(start_paused = true)]
async fn a_removed_route_is_an_outage_only_while_it_may_be_about_to_be_replaced() {
    let (running, _, dead_letter) = with_a_dead_letter(1).await;
    running.remove_route("orders").await.unwrap();
    let again = || replayed(&running, Replay::new(), &dead_letter);
    assert!(matches!(again().await, Err(CamelError::Unavailable(_))));
    sleep(Duration::from_secs(61)).await;
    assert!(matches!(again().await, Err(CamelError::InvalidMessage(_))));
}

#[tokio::test]
async fn a_header_reaches_only_a_route_that_makes_dead_letters() {
    let running =
        Running::route(route! { from("direct:in").route_id("private").to("mock:out") }).await;
    let replay = running.producer(Replay::new()).unwrap();
    let forged = Message::new("a").with_header("CamelFailureRouteId", "private");
    assert!(matches!(replay.send(forged).await, Err(CamelError::InvalidMessage(_))));
    assert!(matches!(replay.send(Message::new("a")).await, Err(CamelError::InvalidMessage(_))));
    assert!(running.bodies("out").is_empty());

    running.producer(Replay::for_route("private")).unwrap().send(Message::new("a")).await.unwrap();
    assert_eq!(text(&running.mock("out").received()[0]), "a");
}

#[tokio::test]
async fn a_route_that_is_named_must_exist_and_a_loop_ends() {
    let faults = start_faults([route! { from("direct:in").to(Replay::for_route("ordres")) }]).await;
    assert!(faults[0].contains("no route has the id `ordres`"), "{faults:?}");
    let running =
        Running::route(route! { from("direct:in").route_id("in").to(Replay::for_route("in")) })
            .await;
    assert!(matches!(running.send(Message::default()).await, Err(CamelError::LimitExceeded(_))));
}

async fn replayed(running: &Running, by: Replay, dead_letter: &Message) -> Result<(), CamelError> {
    running.producer(by)?.send(dead_letter.clone()).await.map(drop)
}

#[tokio::test]
async fn a_generated_id_is_not_followed_since_it_could_now_mean_another_route() {
    let route = route! { from("direct:in").dead_letter("mock:dead").step(Flaky::failing(1)).to("mock:out") };
    let running = Running::route(route).await;
    running.send(Message::new("refund")).await.unwrap();
    let dead_letter = running.mock("dead").received().remove(0);
    let error = replayed(&running, Replay::new(), &dead_letter).await.unwrap_err().to_string();
    assert!(
        error.starts_with("no route with a `dead_letter` has the `route_id` `route1`"),
        "{error}"
    );
    assert!(running.bodies("out").is_empty());

    running.remove_route("route1").await.unwrap();
    running.start_route(route! { from("direct:charges").stop() }).await.unwrap();
    assert_eq!(running.route_ids(), ["route2"]);
}

#[tokio::test]
async fn a_dead_letter_from_a_call_is_not_passed_off_as_the_whole_exchange() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:check").to("mock:shipped") },
        route! { from("direct:check").route_id("check").dead_letter("mock:dead").step(Flaky::failing(1)).to("mock:checked") },
    ])
    .await;
    running.send(Message::new("order")).await.unwrap();
    let dead_letter = running.mock("dead").received().remove(0);
    let error = replayed(&running, Replay::new(), &dead_letter).await.unwrap_err().to_string();
    assert!(error.contains("the rest of its caller would not run"), "{error}");
    assert!(running.bodies("checked").is_empty());
    replayed(&running, Replay::for_route("check"), &dead_letter).await.unwrap();
    assert_eq!(running.bodies("checked"), ["order"]);
}

#[tokio::test]
async fn a_route_that_the_replayed_one_calls_sets_its_own_failures_aside() {
    let running = Running::routes([
        route! {
            from("direct:in").route_id("file").dead_letter("mock:dead").step(Flaky::failing(1))
                .split(lines()) { .to("direct:line") }
        },
        route! { from("direct:line").dead_letter("mock:bad").validate("${body} != 'bad'").to("mock:out") },
    ])
    .await;
    running.send(Message::new("a\nbad\nc")).await.unwrap();
    let dead_letter = running.mock("dead").received().remove(0);
    replayed(&running, Replay::new(), &dead_letter).await.unwrap();
    assert_eq!(running.bodies("out"), ["a", "c"]);
    // `for_route` would take that dead letter back, and so could go round for ever.
    replayed(&running, Replay::for_route("file"), &dead_letter).await.unwrap_err();
    assert_eq!(running.bodies("bad"), ["bad"]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_that_cannot_reach_its_route_from_a_queue_is_kept_and_still_names_it() {
    let (running, _, dead_letter) = with_a_dead_letter(1).await;
    let replay = route! { from("seda:dead_letters").dead_letter("mock:again").step(Flaky::failing(1)).to(Replay::new()) };
    running.start_route(replay).await.unwrap();
    let queue = running.producer(endpoint!("seda:dead_letters")).unwrap();
    running.suspend_route("orders").await.unwrap();
    for _ in 0..2 {
        queue.send(dead_letter.clone()).await.unwrap();
    }
    sleep(Duration::from_secs(1)).await;
    running.remove_route("orders").await.unwrap();
    queue.send(dead_letter).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(running.bodies("again").len(), 3);
    for again in running.mock("again").received() {
        assert_eq!(again.headers.get("CamelFailureRouteId"), Some(&"orders".into()));
        assert_eq!(again.headers.get("CamelFailureSource"), Some(&"direct:in".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn removing_a_replay_flushes_the_batch_that_holds_its_dead_letter() {
    let running = Running::routes([
        route! { from("direct:in").route_id("sum").aggregate("all", completion_timeout = "1h") { .to("mock:out") } },
        route! { from("seda:dead_letters").route_id("replay").to(Replay::for_route("sum")) },
    ])
    .await;
    running.producer(endpoint!("seda:dead_letters")).unwrap().send(Message::new(1)).await.unwrap();
    running.remove_route("replay").await.unwrap();
    assert_eq!(running.bodies("out"), ["[1]"]);

    let _held = running.spawn(Message::new(2));
    let idle = route! { from("seda:dead_letters").route_id("replay").to(Replay::for_route("sum")) };
    running.start_route(idle).await.unwrap();
    sleep(Duration::from_secs(5)).await;
    running.remove_route("replay").await.unwrap();
    sleep(Duration::from_secs(5)).await;
    assert_eq!(running.bodies("out"), ["[1]"]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_that_is_cancelled_with_its_route_is_kept() {
    let latch = Latch::closed();
    let running = Running::routes([
        route! { from("direct:in").route_id("stuck").step(latch.clone()) },
        route! { from("seda:dead_letters").dead_letter("mock:again").to(Replay::for_route("stuck")) },
    ])
    .await;
    running
        .producer(endpoint!("seda:dead_letters"))
        .unwrap()
        .send(Message::new("a"))
        .await
        .unwrap();
    latch.reached_by(1).await;
    running.suspend_route("stuck").await.unwrap_err();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(running.bodies("again"), ["a"]);
}

#[tokio::test]
async fn a_failure_after_the_replay_is_not_laid_on_the_route_that_succeeded() {
    let (running, _, dead_letter) = with_a_dead_letter(1).await;
    let audited = route! { from("direct:audited").route_id("audited").dead_letter("mock:again").to(Replay::new()).fail("no") };
    running.start_route(audited).await.unwrap();
    running.producer(endpoint!("direct:audited")).unwrap().send(dead_letter).await.unwrap();
    let again = running.mock("again").received().remove(0);
    assert_eq!(again.headers.get("CamelFailureRouteId"), Some(&"audited".into()));
}

#[tokio::test(start_paused = true)]
async fn a_called_routes_dead_letter_is_marked_though_its_batch_fails_after_the_call() {
    let running = Running::routes([
        route! { from("direct:in").to("direct:sum") },
        route! { from("direct:sum").dead_letter("mock:dead").aggregate("all", completion_size = 1) { .fail("no") } },
    ])
    .await;
    running.send(Message::new(1)).await.unwrap();
    assert_eq!(
        running.mock("dead").received()[0].headers.get("CamelFailureInCall"),
        Some(&true.into())
    );
}
