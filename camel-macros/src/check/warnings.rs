//! Reports what the flow checks, the hazards and the slips find in a macro call that compiles.

use std::cell::RefCell;

use proc_macro2::Span;

use super::finding::Finding;
use crate::diagnostics::Diagnostics;
use crate::flow::describe::{self, Parts};
use crate::flow::endpoints;
use crate::flow::rules::outline::{Program, Route, Site};
use crate::flow::rules::{finding, hazards, walk};
use crate::tree::Step;

/// Warns of each finding that is not allowed, and returns their words. In a strict route they are
/// errors. `home` says where an `allow` goes.
pub(super) fn report(
    parts: Parts<'_>,
    home: &str,
    diagnostics: &mut Diagnostics,
) -> Vec<&'static str> {
    // After a mistake the tree has gaps, which could look like more mistakes.
    if diagnostics.error_count() > 0 {
        return Vec::new();
    }
    let (risks, mut mistakes) = follow(parts);
    let slips = super::slips::find(parts.source, parts.options, parts.steps);
    mistakes.extend(slips.into_iter().filter(|it| !parts.warnings.allowed.contains(&it.name)));

    let risks = risks.into_iter().map(|risk| (risk, "the risk"));
    let mut reported = Vec::new();
    for (Finding { span, name, message }, it) in
        risks.chain(mistakes.into_iter().map(|m| (m, "it")))
    {
        // An `allow` would only put this one off until `start()`, so it is not offered.
        let text = if name == "small_prefetch" {
            message
        } else {
            format!("{message}, or accept {it} with `.allow({name})` {home}")
        };
        if parts.option("strict").is_some() {
            diagnostics.error(span, text);
        } else {
            diagnostics.warning(span, name, &text);
        }
        if !reported.contains(&name) {
            reported.push(name);
        }
    }
    reported
}

/// The hazards, and the findings of the flow checks.
fn follow(parts: Parts<'_>) -> (Vec<Finding>, Vec<Finding>) {
    let spans = RefCell::new(Vec::new());
    let locate = |_: &Step, span: Span| {
        spans.borrow_mut().push(span);
        Site(spans.borrow().len() - 1)
    };
    let outline = describe::outline(parts, &locate);
    let route = Route { source: endpoints::source(parts, &locate), outline: &outline };
    let program = Program { routes: vec![route], regex_matches };
    // A fragment's hazards are left to `start()`, which knows what its route allows.
    let mut risks = if parts.source.is_some() { hazards::find(&program, 0) } else { Vec::new() };
    let mistakes = walk::follow(&program, 0).findings;
    // A read that misses the route's own payload only seems to take that of another route.
    let misses = |at| mistakes.iter().any(|it| it.word == "missed_claim" && it.place.at == at);
    risks.retain(|risk| risk.word != "payload_lost_on_crash" || !misses(risk.place.at));

    let spans = spans.into_inner();
    let located = |findings| {
        let convert = |it: finding::Finding| Finding {
            span: spans[it.place.at.0],
            name: it.word,
            message: it.message,
        };
        finding::without_repeats(findings).into_iter().map(convert).collect()
    };
    (located(risks), located(mistakes))
}

fn regex_matches(regex: &str, name: &str) -> Option<bool> {
    // The walk asks of one regex many times in a row, and building it is the slow part.
    thread_local!(static LAST: RefCell<Option<regex::Regex>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        if last.as_ref().is_none_or(|last| last.as_str() != regex) {
            *last = regex::Regex::new(regex).ok();
        }
        last.as_ref().map(|regex| regex.is_match(name))
    })
}
