//! A `reply` that is never sent: its source does not send it, or a later one always replaces it.

use super::reads::{self, Uri};
use super::walk::{self, Scope, Visit};
use crate::check::finding::Finding;
use crate::table::endpoints::{PathKind, Reach};
use crate::tree::Step;

pub(super) fn unsent(step: &Step, scope: &Scope<'_>) -> Option<Finding> {
    let source = scope.source.filter(|_| step.spec.name == "reply")?.spec;
    let scheme = source.scheme;
    let never_answers = source.reach != Reach::Process && source.path != PathKind::Served;
    let message = match (source.has_reply_addresses(), step.is_reply_without_status()) {
        (true, false) => format!(
            "a `reply` with a status is for `http:`, so `{scheme}:` does not send it. To answer the request, take the status out"
        ),
        (false, true) if never_answers => format!(
            "`{scheme}:` has nobody to answer, so this reply is never sent. Send the answer with `.to(..)`"
        ),
        _ => return None,
    };
    Some(Finding { span: step.span, name: "no_reply", message })
}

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
