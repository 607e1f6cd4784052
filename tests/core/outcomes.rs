//! A fault at every repository and broker call of a route with both patterns, checked against the
//! table of outcomes in `docs/guarantees.md`.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Acknowledgement, HandBack, Intake, KeyState, Leases, Sink, Source};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use support::{Fault, Faults, Faulty, Logs};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

const CALLS: [&str; 13] = [
    "claim",
    "confirm",
    "release",
    "set",
    "get",
    "get_and_remove",
    "pop",
    "push",
    "remove",
    "out",
    "dead",
    "acknowledge",
    "hand_back",
];
const FAULTS: [Fault; 4] = [Fault::Outage, Fault::LostReply, Fault::Panic, Fault::Silence];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Well,
    Handled,
    DeadLetter,
}

/// A broker with one message, which it delivers once.
#[derive(Clone)]
struct Broker {
    faults: Arc<Faults>,
    ending: Ending,
    delivered: UnboundedSender<()>,
}

impl Source for Broker {
    fn uri(&self) -> String {
        "broker:in".into()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        intake.deliver(Message::new(format!("{:?}", self.ending)), self.clone()).await?;
        Ok(self.delivered.send(())?)
    }
}

#[async_trait]
impl Acknowledgement for Broker {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        Ok(self.faults.call("acknowledge", async { Ok(()) }).await?)
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(self.faults.call("hand_back", async { Ok(()) }).await?)
    }
}

struct Queue(&'static str, Arc<Faults>);

impl Sink for Queue {
    fn uri(&self) -> String {
        format!("broker:{}", self.0)
    }

    async fn send(&self, _: &mut Exchange) -> Result<(), BoxError> {
        Ok(self.1.call(self.0, async { Ok(()) }).await?)
    }
}

/// Runs one delivery, and checks what took effect, in its order.
async fn check(ending: Ending, planned: &[(&'static str, Fault, usize)]) {
    let (faults, _quiet) = (Arc::new(Faults::default()), Logs::capture());
    let keys = Faulty::sharing(MemoryIdempotentRepository::new(), &faults);
    let payloads = Faulty::sharing(MemoryClaimCheckRepository::new(), &faults);
    payloads.inner.set("read", Message::default()).await.unwrap();
    payloads.inner.set("taken", Message::default()).await.unwrap();
    payloads.inner.push("popped", Message::default()).await.unwrap();
    for (call, fault, times) in planned {
        // Nothing cancels settling, so there a call that never returns is a matter for timeouts.
        let is_a_step = ["claim", "get", "get_and_remove", "pop", "out", "dead"].contains(call);
        if *fault != Fault::Silence || is_a_step {
            faults.fail(call, *fault, *times);
        }
    }
    let (delivered, mut until) = unbounded_channel();
    let context = CamelContext::builder().stop_timeout(Duration::from_secs(20)).build();
    let route = route! {
        from(Broker { faults: faults.clone(), ending, delivered })
            .on_exception(CamelError, when = "${exception.message} == 'Handled'", handled = true) {}
            .dead_letter(Queue("dead", faults.clone()))
            .set_property("ending", body())
            .idempotent_consumer(body(), repository = keys, lease = "1h") {
                .claim_check(Get, "read", repository = payloads, remove_on_success = true)
                .claim_check(GetAndRemove, "taken", repository = payloads)
                .claim_check(Pop, "popped", repository = payloads)
                .to(Queue("out", faults.clone()))
                .filter("${exchangeProperty.ending} != 'Well'") { .fail("${exchangeProperty.ending}") }
            }
    };
    context.add_route(route).unwrap();
    // The deadline of `stop()` is what cancels a silent call.
    _ = context.run_until(until.recv()).await;

    let (calls, answered) = (faults.calls(), faults.answered());
    let case = format!("{ending:?} with {planned:?} made {calls:?}");
    let made = |call| calls.contains(&call);
    assert_in_order(&calls, &case);
    assert_eq!(
        calls.iter().filter(|call| ["acknowledge", "hand_back"].contains(call)).count(),
        1,
        "{case}"
    );

    let steps_ran = answered.contains(&"out");
    let went_well = steps_ran && ending == Ending::Well;
    let may_forget =
        went_well || (steps_ran && ending == Ending::Handled) || answered.contains(&"dead");
    assert_eq!(made("acknowledge"), may_forget, "{case}");
    assert_eq!((made("confirm"), made("release")), (went_well, !went_well), "{case}");
    let may_delete = answered.contains(&"confirm") && answered.contains(&"acknowledge");
    assert_eq!(made("remove"), may_delete, "{case}");

    let incidents = context.incidents();
    let state = keys.inner.inspect(&format!("{ending:?}")).await.unwrap();
    if incidents.unconfirmed_keys + incidents.unreleased_keys == 0 {
        assert_eq!(state, if went_well { KeyState::Done } else { KeyState::Absent }, "{case}");
    }
    let admitted = incidents.unknown_outcomes + incidents.failed_put_backs;
    let left = payloads.inner.len() as u64;
    assert!(if went_well { left <= 1 } else { left <= 3 && left + admitted >= 3 }, "{case}");
}

fn assert_in_order(calls: &[&str], case: &str) {
    let stage = |call: &&str| match *call {
        "set" | "push" => 1,
        "dead" => 2,
        "confirm" | "release" => 3,
        "acknowledge" | "hand_back" => 4,
        "remove" => 5,
        _ => 0,
    };
    assert!(calls.iter().map(stage).is_sorted(), "out of order: {case}");
}

const ENDINGS: [Ending; 3] = [Ending::Well, Ending::Handled, Ending::DeadLetter];

#[tokio::test(start_paused = true)]
async fn each_fault_at_each_call_settles_by_the_table() {
    for ending in ENDINGS {
        check(ending, &[]).await;
        for call in CALLS {
            for fault in FAULTS {
                for times in [1, usize::MAX] {
                    check(ending, &[(call, fault, times)]).await;
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn several_faults_at_once_settle_by_the_table(
        ending in prop::sample::select(&ENDINGS),
        planned in prop::collection::vec((prop::sample::select(&CALLS), prop::sample::select(&FAULTS), 1..10_usize), 2..6),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(check(ending, &planned));
    }
}
