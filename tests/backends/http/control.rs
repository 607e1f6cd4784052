//! Changing the routes of a server that is running.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;

use crate::Served;

async fn with_a_neighbour(route: Route) -> Served {
    Served::on(CamelContext::new(), [route, route! { from("http:/neighbour") }]).await
}

async fn assert_is_away(served: &Served, line: &str) {
    let answer = served.ask(line, &[], "").await;
    assert!(answer.status == 503 && answer.header("retry-after").is_some(), "{answer:?}");
    assert_eq!(served.status("POST /neighbour", "").await, 204);
}

#[tokio::test]
async fn a_suspended_or_removed_route_answers_503_until_one_runs_on_its_path() {
    let orders = |answer: &'static str| {
        route! { from("http:/orders").route_id("orders").reply(200, constant(answer)) }
    };
    let served = with_a_neighbour(orders("first")).await;
    let context = &served.context;

    context.suspend_route("orders").await.unwrap();
    assert_is_away(&served, "POST /orders").await;
    assert!(context.start_route(route! { from("http:/orders") }).await.is_err());
    context.resume_route("orders").await.unwrap();
    assert_eq!(served.ask("POST /orders", &[], "").await.body, "first");

    context.remove_route("orders").await.unwrap();
    assert_is_away(&served, "POST /orders").await;
    context.start_route(orders("second")).await.unwrap();
    assert_eq!(served.ask("POST /orders", &[], "").await.body, "second");

    assert_eq!(served.status("POST /refunds", "").await, 404);
    context.start_route(route! { from("http:/refunds") }).await.unwrap();
    assert_eq!(served.status("POST /refunds", "").await, 204);
}

#[tokio::test]
async fn a_route_that_starts_suspended_answers_503_without_waiting_for_room() {
    let first = route! { from("http:/first?max_wait=1h").route_id("first").suspended() };
    let served = with_a_neighbour(first).await;
    let second = route! { from("http:/second?max_wait=1h").route_id("second").suspended() };
    served.context.start_route(second).await.unwrap();
    for id in ["first", "second"] {
        let line = format!("POST /{id}");
        let away = tokio::time::timeout(Duration::from_mins(1), assert_is_away(&served, &line));
        away.await.expect("the request waits");
        served.context.resume_route(id).await.unwrap();
        assert_eq!(served.status(&line, "").await, 204);
    }
}

#[tokio::test]
async fn a_removed_route_gives_way_to_another_spelling_of_its_path() {
    let served = with_a_neighbour(route! { from("http:/orders/{id}").route_id("old") }).await;
    let respelt = || route! { from("http:/orders/{number}").reply(200, "${header.number}") };
    assert!(served.context.start_route(respelt()).await.is_err());
    served.context.remove_route("old").await.unwrap();
    served.context.start_route(respelt()).await.unwrap();
    assert_eq!(served.ask("POST /orders/7", &[], "").await.body, "7");
}

#[tokio::test]
async fn the_server_keeps_no_hold_on_a_removed_route() {
    let keys = Arc::new(MemoryIdempotentRepository::new());
    let served = with_a_neighbour(route! {
        from("http:/orders").route_id("orders").idempotent_consumer(body(), repository = keys).stop()
    })
    .await;
    assert_eq!(served.status("POST /orders", "order").await, 204);
    served.context.remove_route("orders").await.unwrap();
    assert_eq!(Arc::strong_count(&keys), 1);
}
