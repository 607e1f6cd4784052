//! Predicates joined at random, and the spellings that only one side takes.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::predicates::routes;
use super::{pairs, pick};
use crate::case::{Case, Id, Input, input};

const COUNT: usize = 400;

const TERMS: &[&str] = &[
    "${header.n} > 5",
    "${header.n} <= 10",
    "${header.n} == 7",
    "${header.n} != 1",
    "${header.n} range '2..9'",
    "${header.n} in '1,12'",
    "${header.tier} == 'gold'",
    "${header.tier} != \"gold\"",
    "${header.tier} =~ 'GOLD'",
    "${header.tier} contains 'l'",
    "${header.tier} !contains 'v'",
    "${header.tier} in 'gold,tin'",
    "${header.tier} regex '[gs].*'",
    "${body} startsWith ${header.tier}",
    "${body} == '${header.tier} bar'",
    "${body} endsWith 'bar'",
    "${header.absent} == null",
    "${body} != 'a && b'",
];

/// Rarer forms, and mistakes that both sides refuse.
const ODD: &[&str] = &[
    "${header.n}  >  5",
    "${header.n} > 5 && ${header.tier}",
    "${header.absent} || ${header.n} > 5",
    "true",
    "false",
    "!${header.absent}",
    "${header.n} = 7",
    "${header.n} >",
    "${header.n} > 5 and ${header.n} < 9",
    "${header.n} == 'a",
    "${header.n} range 2..9",
];

/// What only we take, with the same for Camel.
const LENIENT: &[(&str, &str)] = &[
    ("${header.n}>5", "${header.n} > 5"),
    ("${header.n} > 5&&${header.n} < 9", "${header.n} > 5 && ${header.n} < 9"),
    ("5 < ${header.n}", "${header.n} > 5"),
    ("(${header.n} > 5)", "${header.n} > 5"),
    ("(${header.n} > 5 && ${header.n} < 9) || ${header.n} == 1", "${header.n} in '1,7'"),
    ("${header.n} > 5 && (${header.n} < 9 || ${header.n} == 1)", "${header.n} == 7"),
];

/// What only Camel takes, with words from our error.
const REFUSED: &[(&str, Id, &str)] = &[
    (
        "${header.n} > 5 && ${header.n} < 9 || ${header.n} == 1",
        "simple-precedence",
        "cannot be mixed",
    ),
    (
        "${header.n} == 1 || ${header.n} > 5 && ${header.n} < 9",
        "simple-precedence",
        "cannot be mixed",
    ),
    ("${header.tier} == gold", "simple-spelling", "must be quoted"),
    ("${header.tier} not contains 'v'", "simple-spelling", "write `!contains`"),
    ("${header.tier} not in 'gold'", "simple-spelling", "write `!in`"),
    ("${header.tier} starts with 'g'", "simple-spelling", "write `startsWith`"),
    ("${header.tier} ends with 'd'", "simple-spelling", "write `endsWith`"),
    ("${header.n > 5}", "simple-spelling", "goes outside the braces"),
    ("'a'", "simple-mistakes", "the same for every message"),
    ("${header.n} range '9..2'", "simple-mistakes", "this range is empty"),
    ("${header.tier} is 'String'", "simple-functions", "is not an operator here"),
    ("${body} regex '${header.tier}.*'", "simple-regex", "checked at compile time"),
    ("${body} regex '(?!gold).*'", "simple-regex", "look-around"),
];

pub fn cases(rng: &mut Rng) -> Vec<Case> {
    let mut predicates: BTreeSet<String> =
        TERMS.iter().chain(ODD).map(ToString::to_string).collect();
    while predicates.len() < COUNT {
        let terms: Vec<_> = (0..rng.u8(2..=4)).map(|_| pick(rng, TERMS)).collect();
        predicates.insert(terms.join(pick(rng, &[" && ", " || "])));
    }
    let case = |predicate: &str| Case::new(inputs(), &routes(predicate));
    let refused = REFUSED.iter().map(|(text, id, words)| case(text).refused_as([(*id, *words)]));
    let lenient = LENIENT.iter().map(|(ours, camel)| {
        Case::rewritten(inputs(), &["simple-leniency"], |ids| {
            routes(if ids.is_empty() { ours } else { camel })
        })
    });
    predicates.iter().map(|predicate| case(predicate)).chain(refused).chain(lenient).collect()
}

fn inputs() -> Vec<Input> {
    let values =
        pairs(&["int:1", "int:7", "text:7", "int:12"], &["text:gold", "text:silver", "text:tin"]);
    let message = |(n, tier)| input(&[("body", "text:gold bar"), ("n", n), ("tier", tier)]);
    values.into_iter().map(message).collect()
}
