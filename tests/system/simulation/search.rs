//! Runs many seeds, on every core, and reports those that fail.

use std::fmt::Write as _;
use std::ops::Range;
use std::panic::{catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::history::History;
use crate::oracle::{self, Violation};
use crate::run::run;
use crate::scenario::Scenario;
use crate::shrink::shrink;

/// The most real time that one seed may take.
const MAX_REAL_TIME: Duration = Duration::from_mins(1);

/// Runs the scenario and its reference, and judges the first.
pub fn examine(scenario: &Scenario) -> (History, Vec<Violation>) {
    let history = run(scenario);
    let violations = oracle::check(scenario, &history, &run(&scenario.reference()));
    (history, violations)
}

/// The seeds that fail, in order, each with its first violation.
///
/// # Panics
/// With the seed, if one panics or never ends. Paused time cannot interrupt a loop that never waits.
pub fn failures(seeds: Range<u64>) -> Vec<(u64, Violation)> {
    let next = Arc::new(AtomicU64::new(seeds.start));
    let start = |_| Searcher::start(Arc::clone(&next), seeds.end);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let searchers: Vec<Searcher> = (0..cores).map(start).collect();
    while !searchers.iter().all(|searcher| searcher.thread.is_finished()) {
        thread::sleep(Duration::from_millis(20));
        for (seed, began) in searchers.iter().filter_map(|searcher| *searcher.current.lock()) {
            assert!(
                began.elapsed() < MAX_REAL_TIME,
                "seed {seed} does not end\n{}",
                Scenario::from_seed(seed)
            );
        }
    }
    let mut failures: Vec<_> = searchers.into_iter().flat_map(Searcher::finish).collect();
    failures.sort_by_key(|(seed, _)| *seed);
    failures
}

struct Searcher {
    thread: JoinHandle<Vec<(u64, Violation)>>,
    /// The seed that it is running, and since when.
    current: Arc<Mutex<Option<(u64, Instant)>>>,
}

impl Searcher {
    fn start(next: Arc<AtomicU64>, end: u64) -> Self {
        let current = Arc::new(Mutex::new(None));
        let running = Arc::clone(&current);
        let first_violation = move |seed| {
            *running.lock() = Some((seed, Instant::now()));
            let examined = catch_unwind(|| examine(&Scenario::from_seed(seed)));
            *running.lock() = None;
            let (_, violations) = examined.unwrap_or_else(|_| panic!("seed {seed} panics"));
            Some((seed, violations.into_iter().next()?))
        };
        let seeds = std::iter::repeat_with(move || next.fetch_add(1, Relaxed));
        let search =
            move || seeds.take_while(|seed| *seed < end).filter_map(first_violation).collect();
        Self { thread: thread::spawn(search), current }
    }

    fn finish(self) -> Vec<(u64, Violation)> {
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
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
