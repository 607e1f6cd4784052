//! Traces, changes to running routes, and replay, on every broker.

use std::cell::Cell;
use std::time::Duration;

use camel_runtime::RouteState;
use camel_runtime::endpoint::Replay;
use camel_runtime::prelude::*;
use support::servers::{Broker, Kind, eventually};
use support::{Flaky, Latch, Logs, Running, arrived, assert_a_trace_crosses, or_skip, texts};

use crate::numbers;

pub async fn a_trace_goes_from_request_to_request<K: Kind>() {
    let broker = or_skip!(Broker::<K>::shared());
    let queue = broker.queue("traced");
    assert_a_trace_crosses(broker.context(), queue.clone(), queue).await;
}

pub async fn changes_to_a_route_under_load_lose_nothing_and_spare_other_senders<K: Kind>() {
    const BATCH: usize = 20;
    let (broker, work) = (or_skip!(Broker::<K>::shared()), Latch::closed());
    let [input, output] = ["changed.in", "changed.out"].map(|name| broker.queue(name));
    broker.send("changed.in", (0..BATCH).map(Message::new)).await;
    let mover = || {
        route! {
            from(input.clone()).route_id("mover").allow(poison_message).step(work.clone()).to(output.clone())
        }
    };
    let routes = [route! { from("direct:in").to(input.clone()) }, mover()];
    let running = Running::on(broker.context(), routes).await;

    let (sent, is_over) = (Cell::new(BATCH), Cell::new(false));
    let load = async {
        let mut pace = tokio::time::interval(Duration::from_millis(10));
        while !is_over.get() {
            running.send(Message::new(sent.replace(sent.get() + 1))).await.unwrap();
            pace.tick().await;
        }
    };
    let until_moved = async |more| {
        let goal = work.arrivals() + more;
        eventually("the route moved messages", async || work.arrivals() >= goal).await;
    };
    let changes = async {
        work.reached_by(1).await;
        let finishing = async {
            let is_suspended = async || running.route_state("mover") == Some(RouteState::Suspended);
            eventually("it was suspended", is_suspended).await;
            work.open();
        };
        tokio::join!(running.suspend_route("mover"), finishing).0.unwrap();

        let other = broker
            .run([route! { from(input.clone()).allow(poison_message).to("mock:taken") }])
            .await;
        eventually("another consumer took what was prefetched", async || {
            let taken = texts(&other.mock("taken").received());
            numbers(1..BATCH).iter().all(|number| taken.contains(number))
        })
        .await;
        other.stop().await.unwrap();
        assert_eq!(work.arrivals(), 1);

        running.resume_route("mover").await.unwrap();
        until_moved(BATCH).await;
        running.remove_route("mover").await.unwrap();
        broker.until_read_by("changed.in", 0).await;
        let goal = sent.get() + BATCH;
        eventually("more were sent", async || sent.get() >= goal).await;
        running.start_route(mover()).await.unwrap();
        until_moved(2 * BATCH).await;
        is_over.set(true);
        other.mock("taken").received()
    };
    let ((), taken) = tokio::join!(load, changes);
    broker.until_holding("changed.in", 0).await;
    running.stop().await.unwrap();

    let mut all = texts(&[taken, broker.drain("changed.out").await].concat());
    all.sort_by_key(|number| number.parse::<usize>().unwrap());
    assert_eq!(all, numbers(0..sent.get()));
}

pub async fn a_dead_letter_waits_for_its_route_and_is_replayed_into_it<K: Kind>() {
    let (broker, _quiet) = (or_skip!(Broker::<K>::shared()), Logs::capture());
    let [orders, dead] = ["replayed", "replayed.dead"].map(|name| broker.queue(name));
    broker.send("replayed", [Message::new("order").with_header("customer", "Zoë")]).await;
    let route = route! {
        from(orders).route_id("orders").dead_letter(dead.clone())
            .set_body("packed ${body}").step(Flaky::failing(1)).to("mock:out")
    };
    let context = broker.run([route]).await;
    broker.until_holding("replayed.dead", 1).await;

    context.suspend_route("orders").await.unwrap();
    let replay = route! { from(dead).dead_letter("mock:again").to("mock:tried").to(Replay::new()) };
    context.start_route(replay).await.unwrap();
    arrived(&context, "tried", 2).await;
    assert_eq!(broker.ask("count", "replayed.dead"), 1);

    context.resume_route("orders").await.unwrap();
    broker.until_holding("replayed.dead", 0).await;
    context.stop().await.unwrap();
    let out = context.mock("out").received();
    assert_eq!(texts(&out), ["packed order"]);
    assert_eq!(out[0].headers.get("customer"), Some(&"Zoë".into()));
    assert!(!out[0].headers.iter().any(|(name, _)| name.starts_with("CamelFailure")), "{out:?}");
    assert!(context.mock("again").received().is_empty());
}
