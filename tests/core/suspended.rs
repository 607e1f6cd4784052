//! The route option `suspended`.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Intake, RouteState, Setup, Source};
use support::{MemoryBroker, Running, bodies, start_faults};
use tokio::time::sleep;

const MINUTE: Duration = Duration::from_mins(1);

#[tokio::test(start_paused = true)]
async fn the_route_takes_nothing_after_each_start_until_it_is_resumed() {
    let broker = MemoryBroker::default();
    let context = CamelContext::new();
    context.add_route(route! { from(broker.clone()).route_id("late").suspended() }).unwrap();
    for round in 0..2 {
        broker.publish(Message::new("a"));
        context.start().await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(context.route_state("late"), Some(RouteState::Suspended));
        assert_eq!((broker.acknowledged().len(), broker.handed_back().len()), (round, 0));
        let health = context.health().await;
        assert!(health.is_ready() && health.checks.is_empty());
        assert_eq!(health.suspended_routes, ["late"]);

        context.resume_route("late").await.unwrap();
        broker.drained().await;
        assert!(context.health().await.suspended_routes.is_empty());
        context.stop().await.unwrap();
        assert_eq!(context.route_state("late"), Some(RouteState::Stopped));
    }
}

/// A source whose server is away.
struct Unreachable;

impl Source for Unreachable {
    fn uri(&self) -> String {
        "queue:away".into()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        setup.register_lifecycle(Arc::new(Self));
        Ok(())
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

#[async_trait]
impl StepLifecycle for Unreachable {
    fn name(&self) -> &'static str {
        "connection"
    }

    async fn start(&self) -> Result<(), BoxError> {
        Err("no answer".into())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[tokio::test]
async fn its_source_does_not_connect_until_then() {
    let context = CamelContext::new();
    context.add_route(route! { from(Unreachable).route_id("first").suspended() }).unwrap();
    context.start().await.unwrap();
    context.start_route(route! { from(Unreachable).route_id("second").suspended() }).await.unwrap();
    for id in ["first", "second"] {
        context.resume_route(id).await.unwrap_err();
        assert_eq!(context.route_state(id), Some(RouteState::Suspended));
    }
    context.remove_route("second").await.unwrap();
    context.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_flag_or_a_property_decides() {
    let context = CamelContext::new();
    context.set_property("standby", true);
    context.start().await.unwrap();
    for (route, state) in [
        (route! { from("timer:a").suspended(1 > 2) }, RouteState::Running),
        (route! { from("timer:b").suspended("{{standby:false}}") }, RouteState::Suspended),
        (route! { from("timer:c").suspended("{{other.standby:false}}") }, RouteState::Running),
    ] {
        context.start_route(route).await.unwrap();
        assert_eq!(context.route_state(context.route_ids().last().unwrap()), Some(state));
    }
}

#[tokio::test(start_paused = true)]
async fn its_queue_fills_and_stop_drains_it() {
    let context = CamelContext::new();
    context.add_route(route! { from("seda:in").suspended().to("mock:out") }).unwrap();
    let producer = context.producer(endpoint!("seda:in")).unwrap();
    context.start().await.unwrap();
    producer.send(Message::new("a")).await.unwrap();
    sleep(MINUTE).await;
    assert!(context.mock("out").received().is_empty());
    context.stop().await.unwrap();
    assert_eq!(bodies(&context.mock("out")), ["a"]);
}

#[tokio::test]
async fn a_direct_route_turns_producers_away_and_cannot_have_callers() {
    let called = || route! { from("direct:in").route_id("called").suspended() };
    let running = Running::route(called()).await;
    assert!(matches!(running.send(Message::default()).await, Err(CamelError::Unavailable(_))));
    running.resume_route("called").await.unwrap();
    running.send(Message::default()).await.unwrap();

    let faults = start_faults([called(), route! { from("seda:in").to("direct:in") }]).await;
    assert!(
        faults.len() == 1 && faults[0].contains("`called` cannot be `suspended`"),
        "{faults:?}"
    );
}
