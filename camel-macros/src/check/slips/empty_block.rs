//! A block with no steps, where that makes its step pointless.
//!
//! Many empty blocks have a use: a `when` shields the branches after it, a handler swallows an
//! error, a `pipeline` hands on the original, and an idempotent consumer records keys.

use super::reads;
use super::walk::{Scope, Visit};
use crate::check::finding::Finding;
use crate::tree::{Combine, Step, Value};

pub(super) fn find(visit: &Visit<'_>, scope: &Scope<'_>) -> Option<Finding> {
    let step = visit.step;
    let (culprit, message) = match step.spec.name {
        "choice" => (
            last_empty_when(step)?,
            "this `when` is empty and shields no later branch, so it changes nothing: the message goes on after the `choice`. To drop the message, put `.stop()` in the braces",
        ),
        _ if !step.block.is_empty() => return None,
        "filter" => (
            step,
            "this `filter` guards only its empty block, so every message goes on to the steps after it. Move those steps into the braces",
        ),
        "split" if !collects(step) => (
            step,
            "the parts go only into this empty block, and the steps after it get the whole message. Move the steps for a part into the braces",
        ),
        "aggregate" => (
            step,
            "each batch goes only into this empty block, so it is dropped, and the steps after it get single messages. Move the steps for a batch into the braces",
        ),
        "loop" | "loop_while" | "timeout" | "transaction" | "circuit_breaker" => (
            step,
            "this applies only to its block, which is empty. Move the steps that it is for into the braces",
        ),
        "idempotent_consumer" if lets_duplicates_through(visit) => (
            step,
            "a duplicate skips only this empty block, and runs the steps after it. Move those steps into the braces",
        ),
        "on_exception" if is_idle_handler(visit, scope) => (
            step,
            "this handler is empty and has no option that acts, so the error still fails the exchange. To swallow it, add `handled = true`",
        ),
        _ => return None,
    };
    Some(Finding { span: culprit.span, name: "empty_block", message: message.to_owned() })
}

/// The first `when` of those at the end of the choice that have no steps.
fn last_empty_when(choice: &Step) -> Option<&Step> {
    let empty = choice.block.iter().rev().take_while(|branch| branch.block.is_empty());
    empty.last().filter(|branch| branch.spec.name == "when")
}

fn collects(split: &Step) -> bool {
    split.option("collect").is_some_and(|(_, how)| !matches!(how, Value::Combine(Combine::Nothing)))
}

/// Whether a send follows that cannot tell a duplicate from a new message.
fn lets_duplicates_through(visit: &Visit<'_>) -> bool {
    let is_deliberate = !visit.step.clauses.is_empty()
        || ["skip_duplicate", "completion_eager", "transactional"]
            .iter()
            .any(|option| visit.step.option(option).is_some());
    let may_tell = |step: &&Step| {
        let read = reads::functions(step);
        reads::may_read_anything(step)
            || step.spec.name == "idempotent_consumer"
            || read.iter().filter_map(reads::name_in).any(|name| name == "CamelDuplicateMessage")
    };
    let later = visit.later();
    !is_deliberate && later.iter().any(|step| step.spec.name == "to") && !later.iter().any(may_tell)
}

/// A handler with no effect of its own may still keep an error from a later one.
fn is_idle_handler(visit: &Visit<'_>, scope: &Scope<'_>) -> bool {
    let mut later = scope.steps().skip(visit.index + 1);
    visit.step.options.iter().all(|(option, _)| option == "matches" || option == "when")
        && !scope.has("error_handler")
        && !later.any(|step| step.spec.name == "on_exception")
}
