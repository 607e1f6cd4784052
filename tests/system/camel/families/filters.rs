//! Claim-check filters: every rule, every pair of kinds, and longer ones at random.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::{pairs, pick};
use crate::case::{Case, Id, input};
use crate::code::{Code, escaped, probe, route, set_body, set_header, to};

const COUNT: usize = 1200;
const SIGNS: &[&str] = &["", "+", "-", "--"];
const PARTS: &[&str] = &["body", "headers", "header:foo*", "attachments"];
const PATTERNS: &[&str] = &[
    "foo",
    "FOO",
    "foo*",
    "Fo*",
    "bar",
    "ba*",
    "new",
    "*",
    "x-id",
    "a.b",
    "(foo|bar)",
    "foo.*",
    ".*1",
    "[a-f]+",
    "absent",
    "f.o",
];

/// Each with words from our error.
const MISTAKES: &[(&str, &str)] = &[
    ("", "the filter is empty"),
    ("body,", "rule is empty"),
    ("*,body", "must stand alone"),
    ("Body", "unknown filter rule"),
    ("header", "unknown filter rule"),
    ("heder:foo", "unknown filter rule"),
    ("header:", "expected a pattern"),
    ("header:*1", "only at the end of a name"),
    ("body headers", "expected a comma"),
    ("header:(foo", "invalid regex"),
];

/// Rules that cannot stand together. `header:` is any rule with a pattern.
const CONTRADICTIONS: &[(&str, &str)] = &[
    ("body", "-body"),
    ("body", "--body"),
    ("headers", "-headers"),
    ("headers", "--headers"),
    ("header:", "-header:"),
    ("header:", "--headers"),
    ("-headers", "-header:"),
];

const DIFFERENCES: &[Id] = &["filter-spaces", "filter-dots", "filter-attachments", "filter-except"];

pub fn cases(rng: &mut Rng) -> Vec<Case> {
    let kinds: Vec<_> =
        pairs(SIGNS, PARTS).iter().map(|(sign, part)| [*sign, *part].concat()).collect();
    let kinds: Vec<&str> = kinds.iter().map(String::as_str).collect();
    let mut filters: BTreeSet<String> = kinds.iter().map(ToString::to_string).collect();
    filters.extend(pairs(&kinds, &kinds).iter().map(|(first, second)| format!("{first},{second}")));
    filters.extend(["*", "header:fo{1,2}", "header: foo"].map(str::to_owned));
    while filters.len() < COUNT {
        let rules: Vec<_> = (0..rng.u8(1..=4)).map(|_| rule(rng)).collect();
        filters.insert(rules.join(pick(rng, &[",", ",", ",", ", "])));
    }
    let valid = filters.iter().map(|filter| case(filter).refused_as(contradiction(filter)));
    let mistaken =
        MISTAKES.iter().map(|(text, words)| case(text).refused_as([("filter-mistakes", *words)]));
    valid.chain(mistaken).collect()
}

fn rule(rng: &mut Rng) -> String {
    let sign = pick(rng, SIGNS);
    match rng.u8(..6) {
        0 | 1 => format!("{sign}body"),
        2 => format!("{sign}headers"),
        _ => format!("{sign}header:{}", pick(rng, PATTERNS)),
    }
}

fn case(filter: &str) -> Case {
    let stored =
        ["body", "foo", "Foo1", "bar", "baz", "x-id", "a.b", "a-b"].map(|name| (name, "text:old"));
    let store = Code::new(
        r#".claim_check(Set, "k", scope = Exchange).remove_headers("*")"#,
        r#"<claimCheck operation="Set" key="k"/><removeHeaders pattern="*"/>"#,
    );
    let change: Code =
        ["foo", "bar", "new", "foo2"].iter().map(|name| set_header(name, "now")).sum();
    let around = route("in", &(store + set_body("now") + change + to("restore") + probe("end")));
    Case::rewritten(vec![input(&stored)], DIFFERENCES, |ids| {
        let for_camel = escaped(&rewrite(filter, ids));
        let restore = Code::new(
            format!(r#".claim_check(Get, "k", scope = Exchange, filter = {filter:?})"#),
            format!(r#"<claimCheck operation="Get" key="k" filter="{for_camel}"/>"#),
        );
        vec![route("restore", &restore), around.clone()]
    })
}

fn has_rule(filter: &str, kind: &str) -> bool {
    let mut rules = filter.split(',').map(|rule| rule.trim().trim_start_matches('+'));
    rules.any(|rule| rule.split_inclusive(':').next() == Some(kind))
}

fn contradiction(filter: &str) -> Option<(Id, &'static str)> {
    let clashes = |(one, other): &(&str, &str)| has_rule(filter, one) && has_rule(filter, other);
    CONTRADICTIONS.iter().any(clashes).then_some(("filter-contradictions", "contradicts"))
}

fn rewrite(filter: &str, ids: &[Id]) -> String {
    let mut filter = filter.to_owned();
    let without = |filter: &str, kind: &str| {
        let rules = filter.split(',').filter(|rule| !has_rule(rule, kind));
        rules.collect::<Vec<_>>().join(",")
    };
    for id in ids {
        filter = match *id {
            "filter-spaces" => filter.replace(' ', "").replace("fo{1,2}", "foo?"),
            "filter-dots" => filter.replace("a.b", r"a\.b").replace("f.o", r"f\.o"),
            "filter-attachments" => without(&filter, "attachments"),
            "filter-except" if has_rule(&filter, "headers") && has_rule(&filter, "-header:") => {
                // `headers` was also what kept the body from being restored.
                let body = if has_rule(&filter, "body") { "" } else { ",-body" };
                without(&filter, "headers") + body
            }
            _ => filter,
        };
    }
    filter
}
