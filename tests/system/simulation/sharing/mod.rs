//! Runs routes whose steps share sinks and keys, with a window and without, and compares the results.

mod build;
mod endpoints;
mod generate;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::Running;
use tokio::sync::Notify;

use build::Builder;
use endpoints::Partition;
use generate::{Case, KEYS};

/// What has not ended by this time is stuck.
const HORIZON: Duration = Duration::from_hours(24);

#[derive(Debug, PartialEq)]
struct Results {
    arrivals: BTreeMap<u32, Vec<(u32, String)>>,
    /// Whether each caller was told of a success.
    answers: Vec<bool>,
    /// What is stored under each key at the end.
    payloads: Vec<Option<String>>,
}

fn messages(case: &Case) -> Vec<Message> {
    let message = |(number, [first, second]): (u32, &[u32; 2])| {
        Message::new(format!("m{number}"))
            .with_header("number", number)
            .with_header("key0", format!("k{first}"))
            .with_header("key1", format!("k{second}"))
    };
    (0..).zip(&case.keys).map(message).collect()
}

async fn call_with_each(builder: &Builder, window: Option<usize>) -> Vec<bool> {
    let running = Running::routes(builder.routes(endpoint!("direct:in"), window)).await;
    let calls: Vec<_> = messages(&builder.case).into_iter().map(|it| running.spawn(it)).collect();
    let mut answers = Vec::new();
    for call in calls {
        answers.push(call.await.unwrap().is_ok());
    }
    answers
}

async fn read_partition(builder: &Builder, window: Option<usize>) {
    let (context, drained) = (CamelContext::new(), Arc::new(Notify::new()));
    let source = Partition { messages: messages(&builder.case), drained: Arc::clone(&drained) };
    for route in builder.routes(source, window) {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();
    drained.notified().await;
    // The steps that a message had passed run again when it comes again.
    for arrivals in builder.arrivals.lock().values_mut() {
        let mut seen = BTreeSet::new();
        arrivals.retain(|(number, _)| seen.insert(*number));
    }
}

async fn results(case: &Case, window: Option<usize>) -> Results {
    let builder = Builder::new(case);
    let store = &builder.payloads.inner;
    let keys = || (0..KEYS).map(|key| format!("k{key}"));
    for key in keys() {
        store.set(&key, Message::new("old")).await.unwrap();
        store.push(&key, Message::new("old")).await.unwrap();
    }
    let mut answers = Vec::new();
    if case.reads_partition {
        read_partition(&builder, window).await;
    } else {
        answers = call_with_each(&builder, window).await;
    }
    let mut payloads = Vec::new();
    for key in keys() {
        payloads.push(store.get(&key).await.ok().as_ref().map(support::text));
    }
    let arrivals = builder.arrivals.lock().clone();
    Results { arrivals, answers, payloads }
}

/// `None` if it is stuck.
fn run(case: &Case, window: Option<usize>) -> Option<Results> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let mut ended = None;
    crate::hazards::raised_by(|| {
        ended = runtime
            .block_on(async { tokio::time::timeout(HORIZON, results(case, window)).await.ok() });
    });
    ended
}

#[test]
fn a_window_gives_the_results_that_the_route_gives_without_it() {
    let mut failures = Vec::new();
    for seed in crate::seeds() {
        let case = Case::from_seed(seed);
        let (without, with) = (run(&case, None), run(&case, Some(4)));
        if without.is_none() || with != without {
            let text = format!("{case:?}\nwithout: {without:?}\nwith:    {with:?}");
            failures.push((seed, text));
        }
    }
    let seeds: Vec<u64> = failures.iter().map(|(seed, _)| *seed).collect();
    if let Some((seed, text)) = failures.iter().min_by_key(|(_, text)| text.len()) {
        panic!("{} seeds differ: {seeds:?}\nThe shortest is {seed}: {text}", seeds.len());
    }
}
