//! A file or an object whose name is the same for each part or message, so that only the last is left.

use super::reads::{self, Uri};
use super::time;
use super::walk::{self, Scope};
use crate::check::finding::Finding;
use crate::grammar::simple::Function;
use crate::table::endpoints::Reach;
use crate::tree::Step;

pub(super) fn find(scope: &Scope<'_>, found: &mut Vec<Finding>) {
    let in_splits: Vec<&Step> = scope.steps().flat_map(same_for_each_part).collect();
    // An `enrich` from a file has a warning of its own.
    for step in
        scope.steps().filter(|step| !matches!(step.spec.name, "from" | "enrich" | "poll_enrich"))
    {
        let is_in_split = in_splits.iter().any(|other| std::ptr::eq(*other, step));
        for sink in Uri::all_of(step) {
            let Some(name) = name_of(sink) else { continue };
            let message = match sink.spec.scheme {
                "file" if is_in_split => {
                    "this name is the same for every part of the `split`, so each part overwrites the last. Put something of the part in it, such as `${exchangeProperty.CamelSplitIndex}`, or add `if_exists=append`"
                }
                _ if is_in_split => {
                    "this key is the same for every part of the `split`, so each part overwrites the last. Put something of the part in it, such as `${exchangeProperty.CamelSplitIndex}`"
                }
                "file" if scope.is_strict && ignores_message(&name, scope) => {
                    "this name does not depend on the message, so each message overwrites the last. Put something of the message in it, or add `if_exists=append` (`overwrite` if that is meant)"
                }
                _ => continue,
            };
            let message = message.to_owned();
            found.push(Finding { span: sink.span, name: "overwritten_file", message });
        }
    }
}

/// What the name reads, if the sink overwrites without having been told to. With no name it takes the
/// exchange's id, which is new each time.
fn name_of(sink: Uri<'_>) -> Option<Vec<Function>> {
    let name = match sink.spec.scheme {
        "file" if sink.option("if_exists").is_none() => sink.option("file_name"),
        "s3" => sink.option("key"),
        _ => None,
    };
    name.map(reads::functions_of_setting)
}

fn ignores_message(name: &[Function], scope: &Scope<'_>) -> bool {
    name.iter().all(|function| match function {
        // The time is all that tells one run of a schedule from another, and any route in the
        // process may be fed by a schedule.
        Function::Now(_) => scope.source.is_some_and(|source| source.spec.reach != Reach::Process),
        other => is_fixed(other),
    })
}

fn is_fixed(function: &Function) -> bool {
    matches!(function, Function::RouteId | Function::Environment(_) | Function::Setting { .. })
}

/// The sends that every part of `split` comes to, with one name.
fn same_for_each_part(split: &Step) -> Vec<&Step> {
    if !reads::has_plain_parts(split) {
        return Vec::new();
    }
    let is_same = |(index, step): &(usize, &Step)| {
        let Some(name) = Uri::of(step).and_then(name_of) else { return false };
        let before = walk::all_in(&split.block[..*index]);
        let is_period = |it: &Function| matches!(it, Function::Now(_)) && !time::is_moment(it);
        // A later step may use the file before the next part replaces it.
        let may_be_used = walk::all_in(&split.block[index + 1..]).into_iter().any(|later| {
            reads::may_read_anything(later)
                || !reads::keeps_body(later)
                || later.spec.name == "delay"
        });
        // A step before it may let only one part through.
        let may_be_one = before.iter().any(|it| matches!(it.spec.name, "stop" | "fail" | "step"));
        matches!(step.spec.name, "to" | "wire_tap")
            && !may_be_used
            && !may_be_one
            && name
                .iter()
                .all(|it| is_fixed(it) || is_period(it) || reads::is_inherited(it, &before))
    };
    split.block.iter().enumerate().filter(is_same).map(|(_, step)| step).collect()
}
