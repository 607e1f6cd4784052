//! Runs generated routes under generated faults, and checks the invariants of settling.
//! `docs/testing.md` says how to run it, how to read a failure, and how to add a step.

mod body;
mod build;
mod faults;
mod generate;
mod hazards;
mod held_sends;
mod history;
mod oracle;
mod print;
mod route;
mod run;
mod scenario;
mod search;
mod self_tests;
mod sharing;
mod shrink;
mod worker;
mod world;

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;

/// `SEEDS` is one seed or a range such as `0..2000`.
fn seeds() -> Range<u64> {
    let text = env::var("SEEDS").unwrap_or_else(|_| "0..200".to_owned());
    let number =
        |text: &str| text.parse::<u64>().expect("SEEDS is a number, or a range such as 0..2000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn every_seed_keeps_the_invariants() {
    let seeds = seeds();
    let count = seeds.end.saturating_sub(seeds.start);
    assert!(count > 0, "SEEDS is empty");
    let max_reports =
        env::var("REPORTS").map_or(2, |text| text.parse().expect("REPORTS is a count"));
    let failures = search::failures(seeds);
    let mut by_rule = BTreeMap::<_, Vec<u64>>::new();
    for (seed, violation) in &failures {
        let seeds = by_rule.entry(violation.rule).or_default();
        seeds.push(*seed);
        if seeds.len() <= max_reports {
            println!("{}", search::report(*seed, violation, count == 1));
        }
    }
    for (rule, seeds) in by_rule {
        println!("{rule:?}: {} seed(s), first {:?}", seeds.len(), &seeds[..seeds.len().min(10)]);
    }
    assert!(failures.is_empty(), "{} of {count} seeds fail", failures.len());
}
