//! Seeded programs, built from small `direct:` routes. Each has one probe, a step that needs
//! something of the message. If `start()` warns of the probe, it must never get what it needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use camel_runtime::Sink;
use camel_runtime::endpoint::Direct;
use camel_runtime::prelude::*;
use parking_lot::Mutex;
use support::{Logs, Running};

const SEEDS: u64 = 500;

/// Each probe: the word of its warning, and the step at which that is given.
const PROBES: [(&str, &str); 7] = [
    ("missing_name", "`set_property`"),
    ("missing_name", "`set_property`"),
    ("no_exception", "`set_property`"),
    ("ticket_read", "`set_property`"),
    ("wrong_format", "`set_property`"),
    ("unreachable_step", "`set_property`"),
    ("missed_claim", "`claim_check`"),
];

struct Program {
    random: fastrand::Rng,
    probe: usize,
    routes: Vec<Route>,
    /// The choices made, innermost first, from which a failure can be read.
    choices: Vec<String>,
    /// What the probe has got, each time that it got something.
    successes: Arc<Mutex<Vec<Value>>>,
}

impl Program {
    fn add(&mut self, choice: String, make: impl FnOnce(Direct) -> Route) -> Direct {
        let name = Direct::new(self.routes.len().to_string());
        self.choices.push(choice);
        self.routes.push(make(name.clone()));
        name
    }

    fn step(&mut self) -> Direct {
        let choice = self.random.u8(..12);
        self.add(format!("step {choice}"), |me| match choice {
            0 => route! { from(me).set_header("x", 1).set_property("p", 1) },
            1 => route! { from(me).remove_header("x") },
            2 => route! { from(me).remove_headers("x*") },
            3 => route! { from(me).set_body("plain") },
            4 => route! { from(me).set_body(constant(r#"{"id":1}"#)) },
            5 => route! { from(me).claim_check(Set, header("id")) },
            6 => {
                route! { from(me).claim_check(GetAndRemove, header("id"), filter = "body,headers") }
            }
            7 => route! { from(me).claim_check(Push, scope = Exchange) },
            8 => route! { from(me).claim_check(Pop, scope = Exchange) },
            9 => route! { from(me).validate("${header.b}") },
            10 => route! { from(me).stop() },
            _ => route! { from(me).fail("on purpose") },
        })
    }

    fn probe(&mut self, before: Direct) -> Direct {
        let successes = Arc::clone(&self.successes);
        let count = steps! {
            .process(move |exchange| {
                successes.lock().extend(exchange.remove_property("got").filter(|it| !it.is_null()));
                Ok(())
            })
        };
        let probe = self.probe;
        self.add(format!("probe {probe}"), |me| match probe {
            0 => route! { from(me).to(before).set_property("got", header("x")).step(count) },
            1 => route! { from(me).to(before).set_property("got", property("p")).step(count) },
            2 => route! { from(me).to(before).set_property("got", "${exception.message}").step(count) },
            3 | 4 => route! { from(me).to(before).set_property("got", "${body.id}").step(count) },
            5 => route! { from(me).to(before).set_property("got", 1).step(count) },
            _ => route! { from(me).claim_check(Set, header("id")).to(before).claim_check(Get, header("id")).set_property("got", 1).step(count) },
        })
    }

    fn block(&mut self, depth: u8, has_probe: bool) -> Direct {
        if has_probe && (depth == 0 || self.random.bool()) {
            let before = self.block(depth, false);
            return self.probe(before);
        }
        if !has_probe && (depth == 0 || self.random.u8(..4) == 0) {
            return self.step();
        }
        let is_first = self.random.u8(..4) == 0;
        let a = self.block(depth - 1, has_probe && is_first);
        let b = self.block(depth - 1, has_probe && !is_first);
        let choice = self.random.u8(..22);
        let namespace = format!("n{}", self.routes.len());
        let uri = Sink::uri(&a);
        self.add(format!("block {choice}"), |me| match choice {
            0 => route! { from(me).filter("${header.a}") { .to(a) }.to(b) },
            1 => route! { from(me).choice() { .when("${header.a}") { .to(a) } .otherwise() { .to(b) } } },
            2 => route! { from(me).loop(2) { .to(b).to(a) } },
            3 => route! { from(me).do_try() { .to(a) } .do_catch(CamelError) { .to(b) } },
            4 => route! { from(me).do_try() { .to(a) } .do_finally() { .to(b) } },
            5 => route! { from(me).circuit_breaker() { .to(a) } .on_fallback() { .to(b) } },
            6 => route! { from(me).split(delimiter("!")) { .to(a) }.to(b) },
            7 => route! { from(me).split(delimiter("!"), collect = lines()) { .to(a) }.to(b) },
            8 => route! { from(me).multicast() { .to(a).to(b) } },
            9 => route! { from(me).enrich(a).to(b) },
            10 => route! { from(me).on_exception(CamelError, handled = true) { .to(b) }.to(a) },
            11 => route! { from(me).timeout("1s") { .to(a) }.to(b) },
            12 => route! { from(me).idempotent_consumer(header("a"), namespace = namespace) { .to(a) } .on_duplicate() { .to(b) } },
            13 => route! { from(me).recipient_list(constant(uri), [a]).to(b) },
            _ => route! { from(me).to(a).to(b) },
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_warned_of_never_gets_what_it_needs() {
    let mut warned = BTreeMap::new();
    let mut unwarned_successes = 0;
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let probe = random.usize(..PROBES.len());
        let successes = Arc::default();
        let mut program =
            Program { random, probe, routes: Vec::new(), choices: Vec::new(), successes };
        let root = program.block(3, true);
        program.routes.push(route! { from("direct:in").to(root) });

        let logs = Logs::capture();
        let running = Running::routes(program.routes).await;
        for id in 0..4 {
            let message = Message::new(r#"{"id":1}"#).with_header("id", format!("key {id}"));
            let message = message.with_header("x", 0).with_header("a", id % 2 == 0);
            _ = running.send(message.with_header("b", id < 2)).await;
        }
        running.stop().await.unwrap();

        let (word, step) = PROBES[probe];
        let mut successes = program.successes.lock();
        let warnings = logs.lines_with(&format!("mistake `{word}`"));
        if let Some(warning) = warnings.iter().find(|line| line.contains(&format!(" {step} at "))) {
            if warning.contains("that value is gone") {
                // The message's own header is still there, and is not what the route has set.
                successes.retain(|value| *value != Value::from(0));
            }
            assert_eq!(*successes, [], "seed {seed}, {:?}: {warning}", program.choices);
            *warned.entry(word).or_insert(0) += 1;
        } else {
            unwarned_successes += successes.len();
        }
    }
    assert!(PROBES.iter().all(|(word, _)| warned.contains_key(word)), "{warned:?}");
    assert!(unwarned_successes > 100, "the probes count nothing");
}
