//! Turns a generated tree into real routes, through the public API alone.
//!
//! Each step is a `steps!` fragment whose blocks are `.step(..)` of other fragments. So blocks nest
//! directly, in any order that a seed asks for, and nothing is compiled at run time.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::endpoint::{Direct, Seda};
use camel_runtime::prelude::*;
use camel_runtime::{Setup, Source};
use support::InBatches;

use crate::body;
use crate::history::Event;
use crate::route::{self, Condition, Kind, Node, NodeId, Operation, RouteId, TYPED, reachable};
use crate::world::Link;
use crate::world::broker::{Inputs, delivery_of};
use crate::world::keys::KeyStore;
use crate::world::payloads::PayloadStore;
use crate::world::steps::{DeadLetters, Service, Wrapper, key_property};

pub fn routes(link: &Link) -> Vec<Route> {
    let max_batches = link.world.scenario.max_store_batches;
    let builder = Builder {
        link: link.clone(),
        keys: InBatches::over(KeyStore(link.clone()), max_batches, Duration::ZERO),
        payloads: InBatches::over(PayloadStore(link.clone()), max_batches, Duration::ZERO),
        consumers: Vec::new(),
    };
    let trees = &link.world.scenario.routes;
    let build = |(id, sender): (RouteId, Option<Kind>)| match sender {
        None => builder.route(id, Inputs(link.clone()), &trees[id]),
        Some(kind) if kind.is_seda() => builder.route(id, seda(id), &trees[id]),
        Some(_) => builder.route(id, direct(id), &trees[id]),
    };
    reachable(trees).into_iter().map(build).collect()
}

pub fn route_name(id: RouteId) -> String {
    format!("r{id}")
}

fn direct(id: RouteId) -> Direct {
    Direct::new(route_name(id))
}

fn seda(id: RouteId) -> Seda {
    Seda::new(route_name(id))
}

/// A fragment with its type erased.
pub struct Fragment(Box<dyn AnyProcessor>);

impl Fragment {
    pub fn of(steps: impl Processor) -> Self {
        Self(Box::new(steps))
    }
}

type Processing<'a> = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send + 'a>>;

trait AnyProcessor: Send + Sync {
    fn prepare_any(&mut self, setup: &mut Setup) -> Result<(), BoxError>;

    fn process_any<'a>(&'a self, exchange: &'a mut Exchange) -> Processing<'a>;
}

impl<P: Processor> AnyProcessor for P {
    fn prepare_any(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.prepare(setup)
    }

    fn process_any<'a>(&'a self, exchange: &'a mut Exchange) -> Processing<'a> {
        Box::pin(self.process(exchange))
    }
}

impl Processor for Fragment {
    const IS_FRAGMENT: bool = true;

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.0.prepare_any(setup)
    }

    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.0.process_any(exchange).await
    }
}

/// A step that only observes, and cannot fail. Printed routes leave it out.
struct Probe<F>(F);

impl<F: Fn(&mut Exchange) + Send + Sync + 'static> Processor for Probe<F> {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.0(exchange);
        Ok(())
    }
}

fn probe(observe: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Fragment {
    Fragment(Box::new(Probe(observe)))
}

macro_rules! fragment {
    ($($steps:tt)*) => { Fragment::of(steps! { $($steps)* }) };
}
pub(crate) use fragment;

/// Calls `$make!` with the options whose conditions hold. `route!` needs to see at compile time
/// which options there are, so this expands to a call for each combination.
macro_rules! with_options {
    ($make:ident [$($chosen:tt)*]) => { $make!($($chosen)*) };
    ($make:ident [$($chosen:tt)*] $($condition:expr => { $($option:tt)* })else+, $($rest:tt)*) => {
        with_options!(@choose $make [$($chosen)*] [$($rest)*] $($condition => { $($option)* })+)
    };
    (@choose $make:ident [$($chosen:tt)*] [$($rest:tt)*]) => {
        with_options!($make [$($chosen)*] $($rest)*)
    };
    (@choose $make:ident [$($chosen:tt)*] [$($rest:tt)*] $condition:expr => { $($option:tt)* } $($others:tt)*) => {
        if $condition {
            with_options!($make [$($chosen)* $($option)*] $($rest)*)
        } else {
            with_options!(@choose $make [$($chosen)*] [$($rest)*] $($others)*)
        }
    };
}

mod typed;
mod watched_take;

use watched_take::WatchedTake;

#[derive(Clone)]
struct Builder {
    link: Link,
    keys: Arc<InBatches<KeyStore>>,
    payloads: Arc<InBatches<PayloadStore>>,
    /// The consumers around the step that is being built which hold a lease in their blocks.
    consumers: Vec<NodeId>,
}

impl Builder {
    fn route(&self, id: RouteId, source: impl Source, tree: &route::Route) -> Route {
        let name = route_name(id);
        let mut steps = self.block(&tree.steps);
        if id == route::ENTRY && self.link.world.scenario.has_requests() {
            steps = then(fragment!(.reply("done")), steps);
        }
        let policy = self.policy(tree);
        let (threads, window) = (tree.threads(), tree.window());
        macro_rules! make {
            ($($options:tt)*) => { route! { from(source).route_id(name) $($options)* .step(steps) } };
        }
        with_options!(make []
            tree.is_ordered() => { .threads(threads.unwrap(), ordered_by = header("account")) }
            else threads.is_some() => { .threads(threads.unwrap()) },
            window.is_some() => { .window(window.unwrap()) },
            policy.is_some() => { .error_handler(policy.as_ref().unwrap()) },
        )
    }

    fn policy(&self, tree: &route::Route) -> Option<ErrorHandler> {
        let redelivery = tree.option(Kind::Redelivery);
        let max = redelivery.map_or(0, |node| node.count("max"));
        let delay = redelivery.map_or(Duration::ZERO, |node| node.duration("delay"));
        let letters = tree.option(Kind::DeadLetter).map(|node| DeadLetters(self.service(node)));
        let clause = tree.option(Kind::OnException);
        let handled = clause.is_some_and(|node| node.flag("handled", false));
        let continued = clause.is_some_and(|node| node.flag("continued", false));
        let (builder, node) = (self.clone(), clause.cloned());
        let block = move || builder.handler(node.as_ref().unwrap());
        macro_rules! make {
            () => { None };
            ($($options:tt)*) => { Some(error_handler! { $($options)* }) };
        }
        with_options!(make []
            redelivery.is_some() => { .redelivery(max = max, delay = delay) },
            clause.is_some_and(|node| node.has("matches")) => {
                .on_exception(
                    CamelError,
                    matches = CamelError::Endpoint(_) | CamelError::Failed(_) | CamelError::TimedOut(_),
                    handled = handled,
                    continued = continued
                ) { .step(block()) }
            } else clause.is_some() => {
                .on_exception(CamelError, handled = handled, continued = continued) { .step(block()) }
            },
            letters.is_some() => { .dead_letter(letters.unwrap()) },
        )
    }

    fn service(&self, node: &Node) -> Service {
        let (link, consumers) = (self.link.clone(), self.consumers.clone());
        Service { link, id: node.id, consumers, failed_round: Arc::default() }
    }

    fn block(&self, steps: &[Node]) -> Fragment {
        match steps {
            [] => probe(|_| {}),
            [only] => self.step(only),
            [first, rest @ ..] => then(self.step(first), self.block(rest)),
        }
    }

    /// A block that first records the event that `began` makes of the body.
    fn observed(
        &self,
        steps: &[Node],
        began: impl Fn(String) -> Event + Send + Sync + 'static,
    ) -> Fragment {
        let link = self.link.clone();
        let observe = probe(move |exchange| link.record(began(body::of(exchange))));
        if steps.is_empty() { observe } else { then(observe, self.block(steps)) }
    }

    fn handler(&self, clause: &Node) -> Fragment {
        let handler = clause.id;
        self.observed(&clause.steps, move |body| Event::HandlerBegan { handler, body })
    }

    fn step(&self, node: &Node) -> Fragment {
        let step = self.unwatched_step(node);
        if node.kind == Kind::ClaimCheck(Operation::GetAndRemove) {
            return Fragment::of(WatchedTake { step, link: self.link.clone() });
        }
        step
    }

    fn unwatched_step(&self, node: &Node) -> Fragment {
        if node.flag(TYPED, false) {
            return self.typed_step(node);
        }
        let id = node.id;
        let block = || self.block(&node.steps);
        match node.kind {
            Kind::To => fragment! { .to(self.service(node)) },
            Kind::Process => {
                fragment! { .process(Service::mark_and_call, state = self.service(node)) }
            }
            Kind::SetBody => {
                fragment! { .set_body(move |exchange| body::marked(&body::of(exchange), id)) }
            }
            Kind::MapBody => {
                let service = self.service(node);
                fragment! { .map_body(move |body: String| service.mark_or_refuse(&body)) }
            }
            Kind::SetHeader => fragment! { .set_header("note", body()) },
            Kind::SetProperty => fragment! { .set_property("note", body()) },
            Kind::RemoveHeader => fragment! { .remove_header("note") },
            Kind::RemoveHeaders => fragment! { .remove_headers("no*") },
            Kind::RemoveProperty => fragment! { .remove_property("note") },
            Kind::Log => fragment! { .log("${body}") },
            Kind::Validate(condition) => {
                fragment! { .validate(move |exchange| holds(condition, exchange)) }
            }
            Kind::Stop => fragment! { .stop() },
            Kind::Fail => fragment! { .fail("refused") },
            // `start()` refuses the option in a window that keeps order, so there it is left out.
            Kind::Delay(millis)
                if node.has("release_thread")
                    && !self.link.world.scenario.routes[route::ENTRY].has_ordered_window() =>
            {
                fragment! {
                    .delay(move |_| millis, max = "1h", release_thread = true, max_waiting = node.count("max_waiting"))
                }
            }
            Kind::Delay(millis) => fragment! { .delay(Duration::from_millis(millis)) },
            Kind::Throttle(count) => fragment! { .throttle(count, per = node.duration("per")) },
            Kind::ClaimCheck(operation) => self.claim_check(node, operation),
            Kind::PrivateClaimCheck => fragment! {
                .claim_check(Set, constant(id), scope = Exchange)
                .step(block())
                .claim_check(Get, constant(id), scope = Exchange)
            },
            Kind::Direct(route) => fragment! { .to(direct(route)) },
            Kind::Seda(route) => fragment! { .to(seda(route)) },
            Kind::WrappedSeda(route) => fragment! { .to(Wrapper(seda(route))) },
            Kind::Enrich(route) if node.has("combine") => {
                fragment! { .enrich(direct(route), combine = |_, _| Ok(())) }
            }
            Kind::Enrich(route) => fragment! { .enrich(direct(route)) },
            Kind::WireTap(route) => {
                fragment! { .wire_tap(direct(route), max_pending = node.count("max_pending")) }
            }
            Kind::Filter(condition) => {
                fragment! { .filter(move |exchange| holds(condition, exchange)) { .step(block()) } }
            }
            Kind::Choice(condition) => {
                let otherwise =
                    node.clause(Kind::Otherwise).map_or(&[][..], |clause| &clause.steps);
                fragment! {
                    .choice() {
                        .when(move |exchange| holds(condition, exchange)) { .step(block()) }
                        .otherwise() { .step(self.block(otherwise)) }
                    }
                }
            }
            Kind::DoTry => self.do_try(node),
            Kind::Split(_) | Kind::Multicast | Kind::RecipientList(_) => self.fan_out(node),
            Kind::Timeout(millis) => {
                fragment! { .timeout(Duration::from_millis(millis)) { .step(block()) } }
            }
            Kind::CircuitBreaker => self.circuit_breaker(node),
            Kind::Aggregate => fragment! {
                .aggregate(
                    "all",
                    combine = body::join,
                    completion_size = node.count("completion_size"),
                    completion_timeout = node.duration("completion_timeout"),
                    max_age = node.duration("max_age")
                ) { .step(block()) }
            },
            Kind::IdempotentConsumer => self.idempotent_consumer(node),
            Kind::Loop(count) => fragment! { .loop(count) { .step(block()) } },
            Kind::LoopWhile(count) => loop_while(id, count, block()),
            Kind::Otherwise
            | Kind::DoCatch
            | Kind::DoFinally
            | Kind::Pipeline
            | Kind::OnFallback
            | Kind::OnDuplicate
            | Kind::Threads(_)
            | Kind::Window(_)
            | Kind::Redelivery
            | Kind::OnException
            | Kind::DeadLetter => unreachable!("{:?} is not a step", node.kind),
        }
    }

    fn claim_check(&self, node: &Node, operation: Operation) -> Fragment {
        let (id, link, payloads) = (node.id, self.link.clone(), &self.payloads);
        let ticket = move |exchange: &Exchange| {
            body::ticket(&body::of(exchange), id, link.new_ticket_serial())
        };
        let removes = node.flag("remove_on_success", false);
        match operation {
            Operation::Set => {
                fragment! { .claim_check(Set, move |exchange| ticket(exchange), repository = payloads) }
            }
            Operation::Push => {
                fragment! { .claim_check(Push, move |exchange| ticket(exchange), repository = payloads) }
            }
            Operation::Get => {
                fragment! { .claim_check(Get, body(), repository = payloads, remove_on_success = removes) }
            }
            Operation::GetAndRemove => {
                fragment! { .claim_check(GetAndRemove, body(), repository = payloads) }
            }
            Operation::Pop => fragment! { .claim_check(Pop, body(), repository = payloads) },
        }
    }

    fn do_try(&self, node: &Node) -> Fragment {
        let catch = node.clause(Kind::DoCatch);
        let finally = node.clause(Kind::DoFinally);
        macro_rules! make {
            () => { unreachable!("a `do_try` has a clause") };
            ($($clauses:tt)*) => { fragment! { .do_try() { .step(self.block(&node.steps)) } $($clauses)* } };
        }
        with_options!(make []
            catch.is_some_and(|catch| catch.has("matches")) => {
                .do_catch(
                    CamelError,
                    matches = CamelError::Endpoint(_) | CamelError::Failed(_) | CamelError::TimedOut(_)
                ) { .step(self.handler(catch.unwrap())) }
            } else catch.is_some() => { .do_catch(CamelError) { .step(self.handler(catch.unwrap())) } },
            finally.is_some() => { .do_finally() { .step(self.block(&finally.unwrap().steps)) } },
        )
    }

    fn fan_out(&self, node: &Node) -> Fragment {
        let parallel = node.flag("parallel", false);
        let branch = |index: usize| self.block(&node.clauses[index].steps);
        macro_rules! make {
            ($($options:tt)*) => {
                match (node.kind, node.clauses.len()) {
                    (Kind::Split(count), _) => fragment! {
                        .split(move |exchange| body::parts(&body::of(exchange), count), threads = node.count("threads"), $($options)*) {
                            .step(self.block(&node.steps))
                        }
                    },
                    (Kind::RecipientList([first, second]), _) => fragment! {
                        .recipient_list(
                            constant(format!("direct:r{first},direct:r{second}")),
                            [direct(first), direct(second)],
                            parallel = parallel,
                            $($options)*
                        )
                    },
                    (_, 1) => fragment! { .multicast(parallel = parallel, $($options)*) { .step(branch(0)) } },
                    (_, 2) => fragment! {
                        .multicast(parallel = parallel, $($options)*) { .step(branch(0)).step(branch(1)) }
                    },
                    _ => fragment! {
                        .multicast(parallel = parallel, $($options)*) { .step(branch(0)).step(branch(1)).step(branch(2)) }
                    },
                }
            };
        }
        with_options!(make [
            settle_with_parent = node.flag("settle_with_parent", false),
            stop_on_error = node.flag("stop_on_error", false)
        ]
            node.has("collect") => { , collect = body::join },
        )
    }

    fn circuit_breaker(&self, node: &Node) -> Fragment {
        let fallback = node.clause(Kind::OnFallback);
        with_options!(fragment [
            .circuit_breaker(failures = node.count("failures"), reset_after = node.duration("reset_after")) {
                .step(self.block(&node.steps))
            }
        ] fallback.is_some() => { .on_fallback() { .step(self.handler(fallback.unwrap())) } },)
    }

    fn idempotent_consumer(&self, node: &Node) -> Fragment {
        let consumer = node.id;
        let eager = node.flag("eager", true);
        let skip_duplicate = node.flag("skip_duplicate", true);
        let mut block = self.clone();
        if eager && skip_duplicate {
            block.consumers.push(consumer);
        }
        let link = self.link.clone();
        let note_key = move |exchange: &mut Exchange| {
            if delivery_of(exchange).is_none() {
                link.record(Event::KeyOfBatch { body: body::of(exchange) });
            }
            let stored = format!("{consumer}\u{1f}{}", key(exchange));
            exchange.set_property(key_property(consumer), stored);
        };
        let block = then(probe(note_key.clone()), block.block(&node.steps));
        let steps = node.clause(Kind::OnDuplicate).map_or(&[][..], |clause| &clause.steps);
        let on_duplicate = then(
            probe(note_key),
            self.observed(steps, move |body| Event::Duplicate { consumer, body }),
        );
        macro_rules! make {
            ($($options:tt)*) => {
                fragment! {
                    .idempotent_consumer(
                        key,
                        repository = self.keys,
                        namespace = consumer.to_string(),
                        lease = node.duration("lease"),
                        eager = eager,
                        skip_duplicate = skip_duplicate,
                        completion_eager = node.flag("completion_eager", false),
                        remove_on_failure = node.flag("remove_on_failure", true)
                        $($options)*
                    ) { .step(block) }
                    .on_duplicate() { .step(on_duplicate) }
                }
            };
        }
        with_options!(make []
            node.word("in_flight") == Some("Fail") => { , in_flight = Fail }
            else node.word("in_flight") == Some("Skip") => { , in_flight = Skip },
        )
    }
}

fn then(first: Fragment, second: Fragment) -> Fragment {
    fragment! { .step(first).step(second) }
}

fn holds(condition: Condition, exchange: &Exchange) -> bool {
    exchange.input.headers.parse("message").is_ok_and(|message| condition.holds(message))
}

/// Equal keys mean equal bodies, so it does not matter which of two duplicates runs the block.
fn key(exchange: &Exchange) -> String {
    format!("[{}]", body::without_serials(&body::of(exchange)))
}

/// Counts its rounds in a property, since a loop inside it would overwrite `CamelLoopIndex`.
fn loop_while(id: NodeId, count: u32, block: Fragment) -> Fragment {
    let name = move || format!("rounds-{id}");
    let rounds = move |exchange: &Exchange| {
        exchange.property(&name()).map_or(0, |rounds| rounds.to_string().parse().unwrap())
    };
    let reset = probe(move |exchange| exchange.set_property(name(), 0));
    let advance = probe(move |exchange| exchange.set_property(name(), rounds(exchange) + 1));
    fragment! {
        .step(reset)
        .loop_while(move |exchange| count > rounds(exchange)) { .step(advance).step(block) }
    }
}
