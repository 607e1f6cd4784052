//! An expression or a template where a step takes a value that is fixed when the route starts, as
//! in `delay(header("wait"))`; and the names from Java that only rustc can tell from the user's own.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr, Lit, Member};

use super::literal::literal;
use super::{closure, expression, unresolved};
use crate::diagnostics::Diagnostics;
use crate::syntax::unwrapped;
use crate::table::java;
use crate::table::steps::{Kind, StepSpec};

/// An argument's place in a call.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub(super) step: &'static StepSpec,
    pub(super) kind: Kind,
    /// What an error calls the argument: "`max`", or "the count of `threads`".
    pub(super) name: &'a str,
}

/// Returns the argument to check further, or `None` after reporting it.
pub(super) fn check(slot: Slot<'_>, expr: Expr, diagnostics: &mut Diagnostics) -> Option<Expr> {
    if matches!(slot.kind, Kind::Status) && expression::is_from_message(&expr) {
        return Some(expr);
    }
    if let Some(problem) = certain_problem(slot, &expr) {
        diagnostics.error_on(&expr, problem);
        return None;
    }
    if let (Kind::ErrorType, Expr::Verbatim(named)) = (slot.kind, &expr)
        && let Some(TokenTree::Ident(name)) = named.clone().into_iter().last()
        && let Some(advice) = java::error_advice(&name.to_string())
    {
        let note = format!("there are no Java exceptions here: {advice}");
        diagnostics.add_statement(unresolved::of_type(named, name.span(), &note));
    }
    let (Some(way), Some((form, span))) = (way_to_write(slot), expression::exact_form(&expr))
    else {
        return Some(expr);
    };
    let note = if form == "constant" {
        format!("{} is a Rust value already, so leave out `constant(..)`", slot.name)
    } else if matches!(slot.kind, Kind::Status) {
        format!("{} cannot be `{form}(..)`; {way}", slot.name)
    } else {
        format!(
            "{} is fixed when the route starts, so it cannot come from the message; {way}",
            slot.name
        )
    };
    Some(Expr::Verbatim(unresolved::of_call(&expr, span, &note)))
}

/// The error for an argument that cannot compile, whatever is in scope.
fn certain_problem(slot: Slot<'_>, expr: &Expr) -> Option<String> {
    if let Some((owner, member)) = java_member(expr) {
        match slot.kind {
            Kind::ErrorType if member == "class" => {
                return java::error_advice(&owner)
                    .map(|advice| format!("there are no Java exceptions here: {advice}"));
            }
            Kind::Name
                if (owner == "Exchange" || owner.ends_with("Constants"))
                    && owner.starts_with(char::is_uppercase)
                    && member == member.to_uppercase() =>
            {
                return Some("Camel's constants are not here, and no header steers a sink or a reply: use an option of the URI, or `.reply(..)`. For any other header, write its name as a string".to_owned());
            }
            _ => {}
        }
    }
    // A URI may hold both kinds of markup, and has its own checks.
    let way = way_to_write(slot).filter(|_| !matches!(slot.kind, Kind::Source | Kind::Sink))?;
    let text = if let Some(Lit::Str(text)) = literal(expr) { text.value() } else { String::new() };
    let reason = if closure::is_closure(expr) {
        "is fixed when the route starts, so it cannot be a closure"
    } else if text.contains("${") {
        "is fixed when the route starts, so it cannot hold `${..}`"
    } else if text.contains("{{") {
        "cannot hold a `{{placeholder}}`, which is for URIs"
    } else {
        return None;
    };
    Some(format!("{} {reason}; {way}", slot.name))
}

/// The last two names of `java.io.IOException.class` or `Exchange.HTTP_METHOD`.
fn java_member(expr: &Expr) -> Option<(String, String)> {
    let Expr::Field(access) = unwrapped(expr) else { return None };
    let Member::Named(member) = &access.member else { return None };
    let owner = access.base.to_token_stream().into_iter().last()?;
    Some((owner.to_string(), member.to_string()))
}

/// What to write instead, if the argument is of a kind that is fixed when the route starts.
fn way_to_write(slot: Slot<'_>) -> Option<&'static str> {
    Some(match (slot.step.name, slot.kind) {
        ("delay", Kind::Duration) => {
            "write \"1s\" or a `Duration`. For a wait that differs by message, sleep in `.process(..)`"
        }
        ("loop", Kind::Retries) => {
            "write a number. To repeat as the message says, use `loop_while`"
        }
        (_, Kind::Status) => {
            "write a number, a template such as \"${header.status}\", or a closure"
        }
        (_, Kind::Count | Kind::Retries | Kind::Factor) => "write a number, or any Rust value",
        (_, Kind::Duration | Kind::Period) => "write \"30s\", or a `Duration`",
        (_, Kind::Size) => "write \"256KiB\", or a Rust count of bytes",
        ("on_exception", Kind::Flag) => {
            "write `true` or `false`, and select by the message with `when = predicate`"
        }
        (_, Kind::Flag) => "write `true`, `false`, or any Rust value",
        (_, Kind::Name | Kind::Repository(_)) => "write it out, or give it as a Rust value",
        (_, Kind::Source) => "write a URI",
        (_, Kind::Sink) => "write a URI. To pick among endpoints, use `choice` or `recipient_list`",
        _ => return None,
    })
}
