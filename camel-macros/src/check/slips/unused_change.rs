//! A change to the message that nothing gets to see. The step may be there only to fail on a bad
//! message, so only a strict route reports it.

use super::reads::{self, is_setter, name_set_by, reads_name};
use super::walk::{Scope, Visit};
use crate::check::finding::Finding;
use crate::table::endpoints::{PathKind, Reach};
use crate::tree::Step;

/// A name is set twice, with nothing between that could use the first value.
pub(super) fn set_again(visit: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    let name = name_set_by(visit.step).filter(|_| scope.is_strict && !scope.may_have_handlers())?;
    let mut unaware = visit.rest().iter().take_while(|it| is_setter(it) && !may_read(it, name));
    let is_same = |step: &&Step| {
        step.spec.name == visit.step.spec.name
            && name_set_by(step).is_some_and(|other| other == name)
    };
    unaware.find(is_same).map(|again| Finding {
        span: again.argument_span(),
        name: "dropped_result",
        message: format!(
            "`{name}` is set again before anything has used its first value. Correct one of the names, or remove the first step"
        ),
    })
}

/// A header is set after the last send of a route whose source takes no message back.
pub(super) fn set_too_late(steps: &[Step], scope: &Scope<'_>) -> Option<Finding> {
    let source = scope.source.filter(|it| scope.is_strict && it.spec.reach != Reach::Process)?;
    let sends_nothing = |step: &&Step| {
        is_setter(step) || (step.spec.name == "reply" && step.option("headers").is_none())
    };
    let is_unused = |step: &&Step| {
        step.spec.name == "set_header"
            && name_set_by(step).is_some_and(|name| !scope.steps().any(|it| reads_name(it, name)))
    };
    let last_steps: Vec<&Step> = steps.iter().rev().take_while(sends_nothing).collect();
    if scope.may_have_handlers() || last_steps.iter().any(|it| reads::may_read_anything(it)) {
        return None;
    }
    let step = last_steps.into_iter().rev().find(is_unused)?;
    let cure = match source.spec.path {
        PathKind::Served => "Name it in `reply(.., headers = [..])`, or move it before the send",
        _ if source.spec.has_reply_addresses() && scope.has("reply") => {
            "Name it in `reply(.., headers = [..])`"
        }
        _ => "Move it before the send",
    };
    Some(Finding {
        span: step.argument_span(),
        name: "dropped_result",
        message: format!("no later step sends or reads this header. {cure}"),
    })
}

fn may_read(step: &Step, name: &str) -> bool {
    reads::may_read_anything(step) || reads_name(step, name)
}
