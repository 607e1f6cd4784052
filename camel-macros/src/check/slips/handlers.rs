//! An `on_exception` or `do_catch` whose errors an earlier one always takes.

use quote::ToTokens;

use super::walk::Scope;
use crate::check::finding::Finding;
use crate::tree::{Condition, Step, Value};

/// `siblings` is any list of steps. The handlers among them are tried in order.
pub(super) fn find(siblings: &[Step], scope: &Scope<'_>, found: &mut Vec<Finding>) {
    let handlers: Vec<&Step> = siblings.iter().filter(|step| step.spec.selects_errors()).collect();
    for (index, later) in handlers.iter().enumerate() {
        let hides = |earlier: &&&Step| {
            selects_all_of(earlier, later) && !may_be_skipped_for(earlier, later, scope)
        };
        let Some(earlier) = handlers[..index].iter().find(hides) else { continue };
        let name = later.spec.name;
        let cure =
            if selects_all_of(later, earlier) { "Join the two" } else { "Put this one first" };
        found.push(Finding {
            span: later.span,
            name: "unreachable_branch",
            message: format!(
                "this `{name}` never runs: the first that selects an error takes it, and the earlier one for `{}` selects all of its errors. {cure}",
                error_type(earlier)
            ),
        });
    }
}

fn code(value: Option<&Value>) -> Option<String> {
    let Value::Rust(code) = value? else { return None };
    Some(code.to_token_stream().to_string().replace(" :: ", "::"))
}

fn error_type(handler: &Step) -> String {
    code(handler.arguments.first()).unwrap_or_default()
}

fn pattern(handler: &Step) -> Option<String> {
    code(handler.option("matches").map(|(_, pattern)| pattern))
}

fn is_catch_all(handler: &Step) -> bool {
    error_type(handler).rsplit("::").next() == Some("CamelError") && pattern(handler).is_none()
}

fn selects_all_of(earlier: &Step, later: &Step) -> bool {
    let covers_type = is_catch_all(earlier)
        || (error_type(earlier) == error_type(later)
            && (pattern(earlier).is_none() || pattern(earlier) == pattern(later)));
    // A `when` that fails counts as false, so a wider one may still let an error pass.
    let covers_when = match (earlier.option("when"), later.option("when")) {
        (None, _) => true,
        (
            Some((_, Value::Predicate(Condition::Simple(first)))),
            Some((_, Value::Predicate(Condition::Simple(second)))),
        ) => first == second,
        _ => false,
    };
    covers_type && covers_when
}

/// In an outage a catch-all with `handled` is skipped if the source can keep the message, and the
/// later handlers then get their turn.
fn may_be_skipped_for(earlier: &Step, later: &Step, scope: &Scope<'_>) -> bool {
    let may_be_handled =
        earlier.option("handled").is_some() && earlier.flag_set_to("handled", false).is_none();
    let may_keep_message =
        scope.source.is_none_or(|source| !["seda", "timer", "cron"].contains(&source.spec.scheme));
    let is_skipped_too = is_catch_all(later) && later.flag_set_to("handled", true).is_some();
    let is_never_an_outage = pattern(later).is_some_and(|pattern| {
        let pattern = pattern.replace(' ', "");
        ["CamelError::Failed(_)", "CamelError::InvalidMessage(_)"].contains(&pattern.as_str())
    });
    is_catch_all(earlier)
        && may_be_handled
        && may_keep_message
        && !is_skipped_too
        && !is_never_an_outage
}
