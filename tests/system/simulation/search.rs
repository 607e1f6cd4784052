//! Runs many seeds, on every core, and reports those that fail.

use std::fmt::Write as _;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::history::History;
use crate::oracle::{self, Violation};
use crate::run::run;
use crate::scenario::Scenario;
use crate::shrink::shrink;

/// Runs the scenario and its reference, and judges the first.
pub fn examine(scenario: &Scenario) -> (History, Vec<Violation>) {
    let history = run(scenario);
    let violations = oracle::check(scenario, &history, &run(&scenario.reference()));
    (history, violations)
}

/// The seeds that fail, in order, each with its first violation.
pub fn failures(seeds: Range<u64>) -> Vec<(u64, Violation)> {
    let next = AtomicU64::new(seeds.start);
    let failures = Mutex::new(Vec::new());
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|seed| *seed < seeds.end)
        {
            let (_, violations) = examine(&Scenario::from_seed(seed));
            failures.lock().extend(violations.into_iter().next().map(|first| (seed, first)));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut failures = failures.into_inner();
    failures.sort_by_key(|(seed, _)| *seed);
    failures
}

/// Shrinks a failing seed, and describes what is left.
pub fn report(seed: u64, violation: &Violation, with_history: bool) -> String {
    let original = Scenario::from_seed(seed);
    let hazards = run(&original).hazards;
    // A smaller route that raised a new hazard would seem to be at fault itself.
    let same_failure = |scenario: &Scenario| {
        let (history, violations) = examine(scenario);
        let same = violations.into_iter().find(|other| other.rule == violation.rule)?;
        history.hazards.is_subset(&hazards).then_some((history, same))
    };
    let small = shrink(original, |scenario| same_failure(scenario).is_some());
    let Some((history, violation)) = same_failure(&small) else {
        return format!("seed {seed} breaks {violation}, but not in every run\n{small}");
    };
    let mut text =
        format!("seed {seed} breaks {violation}\n{small}hazards: {:?}\n", history.hazards);
    for record in history.records.iter().filter(|_| with_history).take(300) {
        writeln!(text, "{:>6} ms  worker {}  {:?}", record.at, record.worker, record.event)
            .unwrap();
    }
    text
}
