//! Hazards that only `start()` can see. Those that the compiler sees are in `ui/hazard/`.

use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Intake, Sink, Source};
use support::Logs;

#[derive(Clone)]
struct Broker;

impl Source for Broker {
    fn uri(&self) -> String {
        "broker:in".into()
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

struct Queue(AckMode);

impl Source for Queue {
    fn uri(&self) -> String {
        "queue:in".into()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(self.0)
    }

    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

impl Sink for Broker {
    fn uri(&self) -> String {
        "broker:out".into()
    }

    async fn send(&self, _: &mut Exchange) -> Result<(), BoxError> {
        Ok(())
    }
}

async fn hazards_of(route: Route) -> Vec<String> {
    let (context, logs) = (CamelContext::new(), Logs::capture());
    context.add_route(route).unwrap();
    context.add_route(route! { from("direct:hand-off").to("seda:later") }).unwrap();
    context.add_route(route! { from("seda:later").stop() }).unwrap();
    context.run_until(async {}).await.unwrap();
    logs.hazards()
}

macro_rules! assert_raised_unless_allowed {
    ($hazard:ident, from($source:expr) $($rest:tt)*) => {
        assert_eq!(hazards_of(route! { from($source) $($rest)* }).await, [stringify!($hazard)]);
        assert!(hazards_of(route! { from($source).allow($hazard) $($rest)* }).await.is_empty());
    };
}

#[tokio::test]
async fn racing_duplicates() {
    let workers = 2;
    assert_raised_unless_allowed!(racing_duplicates, from(Broker).idempotent_consumer(body(), eager = false) {});
    assert_raised_unless_allowed!(racing_duplicates,
        from("seda:in").threads(workers).idempotent_consumer(body(), eager = false) {});
}

#[tokio::test]
async fn early_completion() {
    assert_raised_unless_allowed!(
        early_completion,
        from("seda:in")
            .step(steps! { .idempotent_consumer(body(), completion_eager = true) {} })
            .to("mock:out")
    );
}

#[tokio::test]
async fn poison_message() {
    let (without, with) =
        (error_handler! { .redelivery() }, error_handler! { .dead_letter(Broker) });
    assert_raised_unless_allowed!(
        poison_message,
        from(Queue(AckMode::Manual)).error_handler(without).stop()
    );
    assert!(
        hazards_of(route! { from(Queue(AckMode::Manual)).error_handler(with).stop() })
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn ack_on_receipt() {
    assert_raised_unless_allowed!(ack_on_receipt,
        from(Queue(AckMode::Auto)).idempotent_consumer(body(), remove_on_failure = false) {});
}

#[tokio::test]
async fn discarded_retry() {
    assert_raised_unless_allowed!(discarded_retry,
        from(Broker).idempotent_consumer(body(), remove_on_failure = false) {});
    assert_raised_unless_allowed!(discarded_retry, from(Broker).idempotent_consumer(body(), in_flight = Skip) {});
}

#[tokio::test]
async fn volatile_handoff() {
    assert_raised_unless_allowed!(volatile_handoff, from(Broker).to("seda:later"));
    assert_raised_unless_allowed!(volatile_handoff, from(Broker).to("direct:hand-off"));
}

#[tokio::test]
async fn volatile_payload() {
    assert_raised_unless_allowed!(
        volatile_payload,
        from("seda:in").claim_check(Set, header("id")).to(Broker)
    );
}

#[tokio::test]
async fn shared_constant_key() {
    let key = "one-for-all";
    assert_raised_unless_allowed!(
        shared_constant_key,
        from("seda:in").claim_check(Set, key).claim_check(Get, key)
    );
}

#[tokio::test]
async fn payload_lost_on_crash() {
    assert_raised_unless_allowed!(
        payload_lost_on_crash,
        from(Broker).claim_check(GetAndRemove, body())
    );
    assert_raised_unless_allowed!(payload_lost_on_crash, from(Broker).claim_check(Pop, body()));
}

#[tokio::test]
async fn safe_routes_raise_nothing() {
    for route in [
        route! {
            from(Broker).threads(10).idempotent_consumer(header("id"))
                .claim_check(Set, "${header.id}").claim_check(GetAndRemove, "${header.id}").to(Broker)
        },
        route! { from(Broker).claim_check(Get, body(), remove_on_success = true).to(Broker) },
        route! { from("seda:in").idempotent_consumer(body(), eager = false, completion_eager = true).to("seda:later") },
    ] {
        assert_eq!(hazards_of(route).await, [""; 0]);
    }
}
