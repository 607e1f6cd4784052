//! A change to a part, a batch or a copy, whose message nothing goes on with.

use super::reads::{self, Uri};
use super::walk::{Scope, Visit};
use crate::check::finding::Finding;
use crate::grammar::simple::Function;
use crate::tree::{Combine, Step, Value};

pub(super) fn find(visit: &Visit<'_>, scope: &Scope<'_>) -> Vec<Finding> {
    let step = visit.step;
    if !matches!(step.option("collect"), None | Some((_, Value::Combine(Combine::Nothing)))) {
        return Vec::new();
    }
    let last_change = |steps| last_change(steps).filter(|last| !is_read_later(last, visit));
    let found = match step.spec.name {
        "multicast" => {
            let but_last = step.block.split_last().map_or(&[][..], |(_, others)| others);
            return but_last.iter().filter_map(|branch| in_branch(branch, visit, scope)).collect();
        }
        "split" => last_change(&step.block)
            .map(|last| {
                finding(last, "changes a part that is then dropped, and the route goes on with the whole message. Send the part inside the block, or give the `split` `collect = true`")
            })
            .or_else(|| {
                uncollected_answer(visit).or_else(|| uncollected_map(step)).filter(|_| scope.is_strict)
            }),
        "aggregate" => last_change(&step.block).map(|last| {
            finding(last, "changes a batch that is then dropped, and the steps after the block get each input. Send the batch inside the block")
        })
        .or_else(|| unsent_batch(visit).filter(|_| scope.is_strict)),
        _ => None,
    };
    found.into_iter().collect()
}

fn finding(step: &Step, rest: &str) -> Finding {
    let message = format!("this `{}` {rest}", step.spec.name);
    Finding { span: step.span, name: "dropped_result", message }
}

/// A read of the lost name after the block is the same mistake, and has a warning of its own.
fn is_read_later(change: &Step, owner: &Visit<'_>) -> bool {
    reads::name_set_by(change)
        .is_some_and(|name| owner.later().into_iter().any(|it| reads::reads_name(it, name)))
}

fn in_branch(branch: &Step, owner: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    const ALONE: &str = "is a branch of its own, so it changes a copy that the next branch does not get. Put it in a `.pipeline() { .. }` with the steps that need its result";
    // A function may be there for what else it does. A `pipeline` around it says so.
    if scope.is_strict && matches!(branch.spec.name, "map" | "map_body") {
        return Some(finding(branch, ALONE));
    }
    let last = last_change(std::slice::from_ref(branch)).filter(|it| !is_read_later(it, owner))?;
    let at_end = "changes a copy that is then dropped, since only the last branch's message goes on. Move it before the step that needs its result";
    Some(finding(last, if branch.block.is_empty() { ALONE } else { at_end }))
}

/// A step with which `steps` can end, and that does nothing but change the message. One that decodes
/// may be there to refuse a bad body.
fn last_change(steps: &[Step]) -> Option<&Step> {
    let last = steps.last()?;
    match last.spec.name {
        "set_body" | "set_header" | "set_property" | "remove_header" | "remove_headers"
        | "remove_property" | "marshal" => {
            Some(last).filter(|last| !reads::may_read_anything(last))
        }
        "pipeline" | "filter" | "when" | "otherwise" | "timeout" => last_change(&last.block),
        "choice" => last.block.chunks(1).find_map(last_change),
        _ => None,
    }
}

/// A split whose parts end with a result, straight before a `reply` with the body. The reply may be
/// meant to echo the request, which `collect = false` says.
fn uncollected_answer(visit: &Visit<'_>) -> Option<Finding> {
    let last = visit.step.block.last().filter(|_| visit.step.option("collect").is_none())?;
    let has_result = match last.spec.name {
        "to" => Uri::of(last).is_none_or(|sink| !sink.is_one_way()),
        name => matches!(name, "enrich" | "poll_enrich" | "request" | "map" | "map_body"),
    };
    let reply = visit.rest().first().filter(|next| next.spec.name == "reply")?;
    (has_result && reads::functions(reply) == [Function::Body(Vec::new())]).then(|| {
        finding(visit.step, "drops the results of its parts, so the `reply` has the body from before it. Give it `collect = true` (`false` if that is meant)")
    })
}

/// A split whose parts end with a function's result. The function may be there for what else it does,
/// which `collect = false` says.
fn uncollected_map(split: &Step) -> Option<Finding> {
    let last = split.block.last().filter(|_| split.option("collect").is_none())?;
    matches!(last.spec.name, "map" | "map_body").then(|| {
        finding(last, "changes a part that is then dropped. Send the part inside the block, or give the `split` `collect = true` (`false` if that is meant)")
    })
}

/// A batch that is only logged, straight before a send. The batch may be a progress report.
fn unsent_batch(visit: &Visit<'_>) -> Option<Finding> {
    let block = &visit.step.block;
    let only_logs = |step: &Step| step.spec.name == "log" && !reads::may_read_anything(step);
    let is_sent_after = visit.rest().first().is_some_and(|next| next.spec.name == "to");
    (is_sent_after && !block.is_empty() && block.iter().all(only_logs)).then(|| {
        finding(visit.step, "only logs its batch, and the `to` after the block gets each input. Move the `to` into the block, or before the `aggregate` if that is meant")
    })
}
