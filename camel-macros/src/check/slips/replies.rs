//! A `reply` that a later one always replaces.

use super::reads::{self, Uri};
use super::walk::{self, Scope, Visit};
use crate::check::finding::Finding;
use crate::tree::Step;

pub(super) fn replaced(visit: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    // Where an error can be caught, as by the caller of a `direct:` route, the first reply may stand.
    if visit.step.spec.name != "reply"
        || scope.source.is_none_or(|source| source.spec.scheme == "direct")
        || scope.may_continue()
        || scope.has("dead_letter")
    {
        return None;
    }
    // A clause, or the next round of a loop, may end the route before the steps after the block.
    let may_divert = |outer: &Step| {
        matches!(outer.spec.name, "do_try" | "circuit_breaker" | "loop" | "loop_while")
            && walk::with_inner(outer).into_iter().any(|it| std::ptr::eq(it, visit.step))
    };
    (always_replies(visit.onward()) && !scope.steps().any(may_divert)).then(|| Finding {
        span: visit.step.span,
        name: "dropped_result",
        message: "this answer is never sent: the route goes on after a `reply`, and a later one replaces it. Put `.stop()` after it, or remove it".to_owned(),
    })
}

fn always_replies<'t>(steps: impl IntoIterator<Item = &'t Step>) -> bool {
    let goes_on = |step: &Step| {
        reads::keeps_body(step)
            || reads::changes_only_body(step)
            || step.spec.name == "claim_check"
            || Uri::of(step).is_some_and(|uri| uri.is_http())
    };
    let replies = |step: &Step| {
        step.spec.name == "reply"
            || (step.block.last().is_some_and(|last| last.spec.name == "otherwise")
                && step.block.iter().all(|branch| always_replies(&branch.block)))
    };
    let mut steps = steps.into_iter();
    steps
        .find(|it| replies(it) || !walk::with_inner(it).into_iter().all(goes_on))
        .is_some_and(replies)
}
