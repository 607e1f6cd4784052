//! The runtime's part in `exactly_once`: which held sends stand after retries and hand-backs.
//!
//! Every fault here passes. So whatever is retried or handed back, the run that is acknowledged must
//! hold just the sends of a run with no faults.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use camel_runtime::__private::{StepAttempt, held_sends};
use camel_runtime::endpoint::Direct;
use camel_runtime::prelude::*;
use camel_runtime::{
    AckMode, Acknowledgement, HandBack, Intake, MemoryIdempotentRepository, Sink, Source,
    async_trait,
};
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::build::Fragment;

const MAX_DEPTH: u32 = 3;

/// Bit `n` says whether a step's call number `n` fails.
type Calls = u8;

#[derive(Debug)]
enum Node {
    Send(u32),
    Faulty(Fault, Calls),
    /// An idempotent consumer. `start()` refuses a held send in its block.
    Key(Calls),
    Timeout(Vec<Node>),
    CircuitBreaker(Vec<Node>),
    /// Into two parts, which are then collected.
    Split {
        threads: usize,
        collecting: Calls,
        block: Vec<Node>,
    },
    Multicast(Vec<Node>, Vec<Node>),
    PrivateClaimCheck(Vec<Node>),
    /// A block that always ends in an error, and the handler of that.
    Caught(Vec<Node>, Vec<Node>),
    /// A route with this many retries.
    Call(u32, Vec<Node>),
    Enrich(Calls, Vec<Node>),
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Outage,
    Slow,
    ReplacesExchange,
}

fn generate(rng: &mut Rng, depth: u32) -> Vec<Node> {
    let node = |rng: &mut Rng| {
        let calls = rng.u8(..8);
        let inner = |rng: &mut Rng| generate(rng, depth + 1);
        match rng.u8(..if depth < MAX_DEPTH { 20 } else { 10 }) {
            0..4 => Node::Send(rng.u32(..10_000)),
            4 => Node::Faulty(Fault::Outage, calls),
            5 | 6 => Node::Faulty(Fault::Slow, calls),
            7 => Node::Faulty(Fault::ReplacesExchange, calls),
            8 | 9 => Node::Key(calls & rng.u8(..)),
            10..13 => Node::Timeout(inner(rng)),
            13 => Node::CircuitBreaker(inner(rng)),
            14 => Node::Split { threads: rng.usize(1..3), collecting: calls, block: inner(rng) },
            15 => Node::Multicast(inner(rng), inner(rng)),
            16 => Node::PrivateClaimCheck(inner(rng)),
            17 => Node::Caught(inner(rng), inner(rng)),
            18 => Node::Call(rng.u32(..3), inner(rng)),
            _ => Node::Enrich(calls, inner(rng)),
        }
    };
    (0..rng.u8(1..5)).map(|_| node(rng)).collect()
}

/// What the nodes send if nothing fails.
fn sends(nodes: &[Node]) -> Vec<u32> {
    let of_node = |node: &Node| match node {
        Node::Send(sink) => vec![*sink],
        Node::Faulty(..) | Node::Key(_) => Vec::new(),
        Node::Split { block, .. } => sends(block).repeat(2),
        Node::Multicast(first, second) | Node::Caught(first, second) => {
            [sends(first), sends(second)].concat()
        }
        Node::Timeout(block)
        | Node::CircuitBreaker(block)
        | Node::PrivateClaimCheck(block)
        | Node::Call(_, block)
        | Node::Enrich(_, block) => sends(block),
    };
    nodes.iter().flat_map(of_node).collect()
}

#[derive(Default)]
struct Buffer(Mutex<Vec<(u32, StepAttempt)>>);

struct HeldSink(u32);

impl Sink for HeldSink {
    fn uri(&self) -> String {
        format!("held:{}", self.0)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let (buffer, attempt) = held_sends::<Buffer>(exchange).ok_or("it has no buffer")?;
        buffer.0.lock().push((self.0, attempt.clone()));
        Ok(())
    }
}

/// Delivers one message until it is acknowledged, and reports the sends that then stand.
struct Record(mpsc::UnboundedSender<Vec<u32>>);

struct Receipt(Arc<Buffer>, oneshot::Sender<Vec<u32>>);

impl Source for Record {
    fn uri(&self) -> String {
        "record".to_owned()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        loop {
            let (settle, settled) = oneshot::channel();
            if intake.deliver(Message::new("a"), Receipt(Arc::default(), settle)).await.is_err() {
                return Ok(());
            }
            if let Ok(standing) = settled.await {
                self.0.send(standing)?;
                intake.stopping().await;
                return Ok(());
            }
            sleep(Duration::from_secs(1)).await;
        }
    }
}

#[async_trait]
impl Acknowledgement for Receipt {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let mut held = self.0.0.lock();
        held.retain(|(_, attempt)| !attempt.is_taken_back());
        _ = self.1.send(held.iter().map(|(sink, _)| *sink).collect());
        Ok(())
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(())
    }

    fn hold_sends(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.0 = Arc::default();
        Some(self.0.clone())
    }
}

struct Faulty {
    fault: Fault,
    failing: Calls,
    calls: AtomicU32,
}

impl Faulty {
    fn new(fault: Fault, failing: Calls) -> Self {
        Self { fault, failing, calls: 0.into() }
    }

    fn call(&self) -> Result<(), BoxError> {
        let bits = self.failing.checked_shr(self.calls.fetch_add(1, SeqCst)).unwrap_or(0);
        if bits & 1 == 0 { Ok(()) } else { Err(CamelError::unavailable("it", "a fault").into()) }
    }
}

impl Processor for Faulty {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let Err(outage) = self.call() else { return Ok(()) };
        match self.fault {
            Fault::Outage => return Err(outage),
            Fault::Slow => sleep(Duration::from_mins(1)).await,
            Fault::ReplacesExchange => *exchange = Exchange::new(Message::new("a")),
        }
        Ok(())
    }
}

#[derive(Default)]
struct Routes {
    called: Vec<Route>,
    keys: u32,
}

macro_rules! fragment {
    ($($steps:tt)*) => { Fragment::of(steps! { $($steps)* }) };
}

impl Routes {
    fn block(&mut self, nodes: &[Node]) -> Fragment {
        let steps: Vec<Fragment> = nodes.iter().map(|node| self.step(node)).collect();
        let then = |first: Fragment, second: Fragment| fragment! { .step(first).step(second) };
        steps.into_iter().reduce(then).expect("no block is empty")
    }

    fn called(&mut self, retries: u32, nodes: &[Node]) -> Direct {
        let (steps, direct) = (self.block(nodes), Direct::new(format!("r{}", self.called.len())));
        self.called.push(if retries == 0 {
            route! { from(direct.clone()).step(steps) }
        } else {
            route! { from(direct.clone()).redelivery(max = retries, delay = "1ms").step(steps) }
        });
        direct
    }

    fn step(&mut self, node: &Node) -> Fragment {
        match node {
            Node::Send(sink) => fragment! { .to(HeldSink(*sink)) },
            Node::Faulty(fault, calls) => fragment! { .step(Faulty::new(*fault, *calls)) },
            Node::Key(calls) => {
                self.keys += 1;
                let (key, keys) = (self.keys, Arc::new(MemoryIdempotentRepository::new()));
                fragment! {
                    .idempotent_consumer(move |exchange| format!("{key} {}", exchange.id()), repository = keys) {
                        .step(Faulty::new(Fault::Outage, *calls))
                    }
                }
            }
            Node::Timeout(block) => fragment! { .timeout("10s") { .step(self.block(block)) } },
            Node::CircuitBreaker(block) => fragment! {
                .circuit_breaker(failures = 2, reset_after = "500ms") { .step(self.block(block)) }
            },
            Node::Split { threads, collecting, block } => {
                let faulty = Faulty::new(Fault::Outage, *collecting);
                let collect = move |_: Vec<Message>| faulty.call().map(|()| Message::new("a"));
                fragment! {
                    .split(|_| vec!["a".to_owned(); 2], threads = *threads, collect = collect) {
                        .step(self.block(block))
                    }
                }
            }
            Node::Multicast(first, second) => fragment! {
                .multicast(parallel = true) { .step(self.block(first)).step(self.block(second)) }
            },
            Node::PrivateClaimCheck(block) => fragment! {
                .claim_check(Set, "kept", scope = Exchange)
                .step(self.block(block))
                .claim_check(Get, "kept", scope = Exchange)
            },
            Node::Caught(block, handler) => fragment! {
                .do_try() { .step(self.block(block)).fail("refused") }
                .do_catch(CamelError, matches = CamelError::Failed(_)) { .step(self.block(handler)) }
            },
            Node::Call(retries, block) => fragment! { .to(self.called(*retries, block)) },
            Node::Enrich(calls, block) => {
                let faulty = Faulty::new(Fault::Outage, *calls);
                fragment! { .enrich(self.called(0, block), combine = move |_, _| faulty.call()) }
            }
        }
    }
}

/// The sends that stand when the message is acknowledged, or `None` if it never is.
async fn run(retries: u32, nodes: &[Node]) -> Option<Vec<u32>> {
    let (report, mut reports) = mpsc::unbounded_channel();
    let (context, mut routes) = (CamelContext::new(), Routes::default());
    let steps = routes.block(nodes);
    let entry =
        route! { from(Record(report)).redelivery(max = retries, delay = "1ms").step(steps) };
    for route in routes.called.into_iter().chain([entry]) {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();
    let standing = timeout(Duration::from_hours(10), reports.recv()).await.ok().flatten();
    context.stop().await.unwrap();
    standing
}

#[test]
fn the_held_sends_that_stand_are_those_of_a_run_with_no_faults() {
    let mut failures = Vec::new();
    for seed in crate::seeds() {
        fastrand::seed(seed);
        let mut rng = Rng::with_seed(seed);
        let (retries, nodes) = (rng.u32(1..4), generate(&mut rng, 0));
        let runtime =
            Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (mut expected, mut standing) = (sends(&nodes), None);
        // This keeps the log off the terminal.
        crate::hazards::raised_by(|| standing = runtime.block_on(run(retries, &nodes)));
        expected.sort_unstable();
        if let Some(standing) = &mut standing {
            standing.sort_unstable();
        }
        if standing.as_ref() != Some(&expected) {
            failures.push(format!(
                "seed {seed}, {retries} retries: {standing:?} and not {expected:?} from {nodes:?}"
            ));
        }
    }
    failures.sort_by_key(String::len);
    let shortest = failures[..failures.len().min(6)].join("\n");
    assert!(failures.is_empty(), "{} seeds fail. The shortest:\n{shortest}", failures.len());
}
