//! Endpoints that wrap ours, and dead letters that are replayed.

use camel_runtime::endpoint::{Direct, Replay, Seda};
use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Intake, Setup, Sink, Source};
use support::{Flaky, Logs, MemoryBroker, Running, start_faults};

use super::{bodies, start};

/// Forwards every documented method, and marks what it sends.
struct Wrapped<E>(E);

impl<E: Sink> Sink for Wrapped<E> {
    fn uri(&self) -> String {
        self.0.uri()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.0.prepare(setup)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        exchange.input.headers.insert("wrapped", true);
        self.0.send(exchange).await
    }
}

impl<E: Source> Source for Wrapped<E> {
    fn uri(&self) -> String {
        self.0.uri()
    }

    fn redelivers(&self) -> bool {
        self.0.redelivers()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        self.0.ack_mode()
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.0.prepare(setup)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.0.run(intake).await
    }
}

#[tokio::test]
async fn a_wrapped_sink_is_checked_as_if_it_were_not() {
    let faults =
        start_faults([route! { from("direct:in").to(Wrapped(Direct::new("misspelt"))) }]).await;
    assert!(faults[0].contains("no route reads from `direct:misspelt`"), "{faults:?}");

    let logs = Logs::capture();
    let hands_off = route! { from(MemoryBroker::default()).to(Wrapped(Seda::new("next"))) };
    start([hands_off, route! { from("seda:next").to("mock:out") }]).await;
    assert_eq!(logs.hazards(), ["volatile_handoff"]);
}

#[tokio::test]
async fn a_wrapped_source_and_a_wrapped_producer_carry_messages() {
    let context = start([
        route! { from(Wrapped(Direct::new("in"))).to("seda:next") },
        route! { from(Wrapped(Seda::new("next"))).set_body("${header.wrapped}").to("mock:out") },
    ])
    .await;
    context.producer(Wrapped(Direct::new("in"))).unwrap().send(Message::new("a")).await.unwrap();
    context.stop().await.unwrap();
    assert_eq!(bodies(&context, "out"), ["true"]);
}

/// Stands for an `http:` source, which this binary is built without.
struct Hooks;

impl Source for Hooks {
    fn uri(&self) -> String {
        "http:/hooks".to_owned()
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

/// Makes a dead letter of a request that has the secret, and replays it.
async fn replay_in(route: Route) -> (Result<Exchange, CamelError>, Vec<String>) {
    let context = CamelContext::new();
    context.add_route(route).unwrap();
    let requests = context.stub("http:/hooks").unwrap();
    context.mock("out").fail_next(1, "refused");
    context.start().await.unwrap();
    requests.send(Message::new("order").with_header("token", "secret")).await.unwrap();
    let mut dead_letter = context.mock("dead").received().remove(0);
    dead_letter.headers.remove("token");
    (context.producer(Replay::new()).unwrap().send(dead_letter).await, bodies(&context, "out"))
}

#[tokio::test]
async fn a_dead_letter_that_a_check_of_its_secret_turns_away_is_not_acknowledged() {
    let routes = [
        route! { from(Hooks).route_id("hooks").dead_letter("mock:dead").filter("${header.token} != 'secret'") { .stop() }.to("mock:out") },
        route! { from(Hooks).route_id("hooks").dead_letter("mock:dead").to("log:arrived").filter("${header.token} == 'secret'") { .to("mock:out") } },
        route! {
            from(Hooks).route_id("hooks").dead_letter("mock:dead")
                .filter("${header.token} != 'secret'") { .to("log:refused").reply(401, "who?").stop() }
                .to("mock:out")
        },
    ];
    for route in routes {
        let error = replay_in(route).await.0.unwrap_err().to_string();
        assert!(error.contains("was not replayed") && error.contains("CamelReplayed"), "{error}");
    }
}

#[tokio::test]
async fn a_route_can_skip_the_check_of_its_secret_for_a_replay() {
    let (replayed, sent) = replay_in(route! {
        from(Hooks).route_id("hooks").dead_letter("mock:dead")
            .filter("${exchangeProperty.CamelReplayed} != true && ${header.token} != 'secret'") { .stop() }
            .to("mock:out")
    })
    .await;
    replayed.unwrap();
    assert_eq!(sent, ["order"]);
}

#[tokio::test]
async fn a_replay_that_any_other_route_stops_is_logged() {
    let route = route! {
        from("direct:in").route_id("orders").dead_letter("mock:dead").step(Flaky::failing(1)).stop()
    };
    let (running, logs) = (Running::route(route).await, Logs::capture());
    running.send(Message::new("order")).await.unwrap();
    let dead_letter = running.mock("dead").received().remove(0);
    running.producer(Replay::new()).unwrap().send(dead_letter).await.unwrap();
    assert_eq!(logs.lines_with("is acknowledged, although the route").len(), 1);
}
