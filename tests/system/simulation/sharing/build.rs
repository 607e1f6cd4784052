//! Turns a case into real routes.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::Source;
use camel_runtime::endpoint::Direct;
use camel_runtime::prelude::*;
use support::InBatches;

use super::endpoints::{Arrivals, Recorder, number_of};
use super::generate::{BlockKind, CallKind, Case, ConsumerKind, Head, Step};
use crate::build::{Fragment, fragment};
use crate::route::Operation;

#[derive(Clone)]
pub struct Builder {
    pub case: Arc<Case>,
    pub arrivals: Arrivals,
    pub payloads: Arc<InBatches<MemoryClaimCheckRepository>>,
    keys: Arc<InBatches<MemoryIdempotentRepository>>,
}

fn direct(route: usize) -> Direct {
    Direct::new(format!("r{route}"))
}

/// Calls `$make!` with the header of this number. The rules compare keys by how they are written.
macro_rules! with_key {
    ($number:expr, $make:ident) => {
        if $number == 0 { $make!("${header.key0}") } else { $make!("${header.key1}") }
    };
}

impl Builder {
    pub fn new(case: &Case) -> Self {
        let delay = Duration::from_millis(1);
        Self {
            case: Arc::new(case.clone()),
            arrivals: Arrivals::default(),
            payloads: InBatches::over(MemoryClaimCheckRepository::default(), 0, delay),
            keys: InBatches::over(MemoryIdempotentRepository::default(), 0, delay),
        }
    }

    pub fn routes(&self, source: impl Source, window: Option<usize>) -> Vec<Route> {
        let (steps, policy) = (self.block(&self.case.steps), self.policy());
        let entry = if let Some(size) = window {
            route! { from(source).window(size).error_handler(&policy).step(steps) }
        } else {
            route! { from(source).threads(1).error_handler(&policy).step(steps) }
        };
        let called = self.case.called.iter().enumerate().map(|(id, (head, steps))| {
            let steps = self.block(steps);
            match head {
                Head::Plain => route! { from(direct(id)).step(steps) },
                Head::Threads => route! { from(direct(id)).threads(1).step(steps) },
                Head::DeadLetter(to) => {
                    route! { from(direct(id)).dead_letter(direct(*to)).step(steps) }
                }
                Head::Window => route! { from(direct(id)).window(2).step(steps) },
            }
        });
        called.chain([entry]).collect()
    }

    fn policy(&self) -> ErrorHandler {
        let builder = self.clone();
        let block = move || builder.block(builder.case.handler.as_ref().unwrap());
        match (self.case.handler.is_some(), self.case.dead_letters) {
            (true, Some(id)) => error_handler! {
                .on_exception(CamelError) { .step(block()) }.dead_letter(direct(id))
            },
            (true, None) => {
                error_handler! { .on_exception(CamelError, handled = true) { .step(block()) } }
            }
            (false, Some(id)) => error_handler! { .dead_letter(direct(id)) },
            (false, None) => error_handler! { .redelivery(max = 0) },
        }
    }

    fn block(&self, steps: &[Step]) -> Fragment {
        let each = steps.iter().map(|step| self.step(step));
        each.reduce(|first, second| fragment! { .step(first).step(second) }).unwrap()
    }

    fn step(&self, step: &Step) -> Fragment {
        let payloads = &self.payloads;
        match step {
            Step::Send { sink, refuses } => {
                let fails_once = self.case.reads_partition;
                fragment! { .to(Recorder::new(&self.arrivals, *sink, *refuses, fails_once)) }
            }
            Step::ClaimCheck(operation, key) => self.claim_check(*operation, *key),
            Step::Consume(key) => {
                macro_rules! make {
                    ($key:tt) => {
                        fragment! { .claim_check(Get, $key, repository = payloads, remove_on_success = true) }
                    };
                }
                with_key!(*key, make)
            }
            Step::Ticket(key, send) => fragment! {
                .step(self.claim_check(Operation::Set, *key)).step(self.step(send))
                .claim_check(GetAndRemove, body(), repository = payloads)
            },
            Step::Consumer(kind, key, steps) => self.consumer(*kind, *key, self.block(steps)),
            Step::Block(kind, steps) => around(*kind, self.block(steps)),
            Step::Call(CallKind::To, id) => fragment! { .to(direct(*id)) },
            Step::Call(CallKind::Enrich, id) => fragment! { .enrich(direct(*id)) },
            Step::Call(CallKind::RecipientList, id) => {
                fragment! { .recipient_list(constant(format!("direct:r{id}")), [direct(*id)]) }
            }
        }
    }

    fn claim_check(&self, operation: Operation, key: usize) -> Fragment {
        let payloads = &self.payloads;
        macro_rules! make {
            ($key:tt) => {
                match operation {
                    Operation::Set => fragment! {
                        .set_body("of ${header.number}").claim_check(Set, $key, repository = payloads)
                    },
                    Operation::Push => fragment! {
                        .set_body("of ${header.number}").claim_check(Push, $key, repository = payloads)
                    },
                    Operation::Get => fragment! { .claim_check(Get, $key, repository = payloads) },
                    Operation::GetAndRemove => {
                        fragment! { .claim_check(GetAndRemove, $key, repository = payloads) }
                    }
                    Operation::Pop => fragment! { .claim_check(Pop, $key, repository = payloads) },
                }
            };
        }
        with_key!(key, make)
    }

    fn consumer(&self, kind: ConsumerKind, key: usize, block: Fragment) -> Fragment {
        let name = format!("key{key}");
        let key = move |exchange: &Exchange| exchange.input.headers.get(&name).unwrap().to_string();
        macro_rules! make {
            ($($option:tt)*) => {
                fragment! {
                    .idempotent_consumer(move |exchange| key(exchange), repository = self.keys, namespace = "all", $($option)*) {
                        .step(block)
                    }
                }
            };
        }
        match kind {
            ConsumerKind::Plain => make!(eager = true),
            ConsumerKind::Lazy => make!(eager = false),
            ConsumerKind::KeepsKeyOnFailure => make!(remove_on_failure = false),
            ConsumerKind::SkipsInFlight => make!(in_flight = Skip),
        }
    }
}

fn around(kind: BlockKind, block: Fragment) -> Fragment {
    match kind {
        BlockKind::Filter(remainder) => {
            fragment! { .filter(move |exchange| number_of(exchange) % 2 == remainder) { .step(block) } }
        }
        BlockKind::Timeout => fragment! { .timeout("1h") { .step(block) } },
        BlockKind::Loop => fragment! { .loop(2) { .step(block) } },
        BlockKind::Try => fragment! { .do_try() { .step(block) }.do_finally() { .log("tried") } },
        BlockKind::Multicast { parallel } => {
            fragment! { .multicast(parallel = parallel) { .step(block) } }
        }
    }
}
