//! Matching a call's arguments to the parameters and options in the table.

use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;
use syn::{Expr, Lit};

use super::fixed::{self, Slot};
use super::literal::literal;
use super::{closure, label};
use crate::diagnostics::Diagnostics;
use crate::suggest::{advice, normalized};
use crate::syntax::{Argument, Call, unwrapped};
use crate::table::java;
use crate::table::steps::{Kind, Parameter, StepSpec};
use crate::tree::{Closure, Step, Value};
use crate::typing::Typing;

/// Checks one argument against its kind. The `bool` says whether the call has a `state` option.
///
/// This is always `value::check`. It is passed in because an argument such as `csv(..)` has arguments
/// of its own, so `value` depends on this module.
pub(super) type CheckValue = fn(Kind, &Expr, bool, &mut Diagnostics) -> Option<Value>;

/// A step whose arguments are all [`Value::Absent`].
pub(super) fn absent(spec: &'static StepSpec, span: Span) -> Step {
    let arguments = spec.parameters.iter().map(|_| Value::Absent).collect();
    Step {
        spec,
        span,
        punctuation: span,
        label: String::new(),
        arguments,
        options: Vec::new(),
        block: Vec::new(),
        clauses: Vec::new(),
        value_spans: vec![span; spec.parameters.len()],
        typing: Typing::default(),
    }
}

/// Returns the step, and whether all its arguments were valid. Closures from invalid arguments go
/// to `recovered`.
pub(super) fn check(
    spec: &'static StepSpec,
    call: Call,
    check_value: CheckValue,
    recovered: &mut Vec<Closure>,
    diagnostics: &mut Diagnostics,
) -> (Step, bool) {
    let errors_before = diagnostics.error_count();
    let mut step = Step {
        label: label::of(spec, &call),
        punctuation: call.punctuation,
        ..absent(spec, call.name.span())
    };
    let mut positional = Vec::new();
    let mut named = Vec::new();
    for Argument { name, value } in call.arguments {
        match name {
            Some(name) => named.push((name, value)),
            None if named.is_empty() => positional.push(value),
            None => {
                diagnostics.error_on(&value, "arguments go before options");
                positional.push(value);
            }
        }
    }

    let has_state = named.iter().any(|(name, _)| name == "state");
    let has_max = named.iter().any(|(name, _)| name == "max");
    let mut checked = |kind: Kind, name: &str, expr: Expr, diagnostics: &mut Diagnostics| {
        let kind = if let Kind::Wait = kind { kind_of_wait(&expr, has_max) } else { kind };
        let kept = closure::recover(&expr);
        let slot = Slot { step: spec, kind, name };
        let value = fixed::check(slot, expr, diagnostics).and_then(|expr| {
            naming_slot(slot, &expr, diagnostics, |diagnostics| {
                check_value(kind, &expr, has_state, diagnostics)
            })
        });
        recovered.extend(kept.filter(|_| value.is_none()));
        value
    };

    let mut spare = positional
        .len()
        .saturating_sub(spec.parameters.iter().filter(|parameter| !parameter.is_optional).count());
    let mut positional = positional.into_iter().peekable();
    let mut missing = Vec::new();
    let slots = step.arguments.iter_mut().zip(&mut step.value_spans);
    for (parameter, (slot, span)) in spec.parameters.iter().zip(slots) {
        let is_supplied = |next: &Expr| {
            !parameter.is_optional
                || spare > 0
                || is_word_for(parameter, next)
                || is_status_for(parameter, next)
        };
        match positional.next_if(is_supplied) {
            Some(expr) => {
                spare = spare.saturating_sub(parameter.is_optional.into());
                *span = expr.span();
                let noun = parameter.name.split_once(' ').map_or(parameter.name, |(_, noun)| noun);
                let name = format!("the {noun} of `{}`", spec.name);
                *slot = checked(parameter.kind, &name, expr, diagnostics).unwrap_or(Value::Absent);
            }
            None if parameter.is_optional => {}
            None => missing.push(parameter.name),
        }
    }
    // An unknown option is probably the missing argument with a name put before it. That option is
    // reported below, so one error is enough.
    let is_known = |name: &Ident| spec.option_kind(&name.to_string()).is_some();
    if !missing.is_empty() && named.iter().all(|(name, _)| is_known(name)) {
        diagnostics.error(
            step.span,
            format!("`{}` needs {}, as in `{}`", spec.name, missing.join(" and "), spec.example),
        );
    }
    let mut unplaced: Vec<Expr> = positional.collect();
    if let Some(extra) = unplaced.first() {
        diagnostics
            .error_on(extra, format!("too many arguments; write it as in `{}`", spec.example));
    }

    let mut seen: Vec<Ident> = Vec::new();
    for (name, expr) in named {
        match spec.option_kind(&name.to_string()) {
            Some(kind) if !seen.contains(&name) => {
                seen.push(name.clone());
                let span = expr.span();
                if let Some(value) = checked(kind, &format!("`{name}`"), expr, diagnostics) {
                    step.options.push((name, value));
                    step.value_spans.push(span);
                }
                continue;
            }
            Some(_) => {
                diagnostics.error(name.span(), format!("`{name}` is given twice; remove one"));
            }
            None => diagnostics.error(name.span(), unknown_option(spec, &name.to_string())),
        }
        unplaced.push(expr);
    }
    recovered.extend(unplaced.iter().filter_map(closure::recover));
    (step, diagnostics.error_count() == errors_before)
}

/// A macro cannot tell `header("wait")` from a function of the user's that returns a `Duration`, nor a
/// function's name from a variable's. So `max`, which a wait from the message must have, decides.
fn kind_of_wait(expr: &Expr, has_max: bool) -> Kind {
    let is_plain_text = matches!(literal(expr), Some(Lit::Str(it)) if !it.value().contains("${"));
    if has_max && !is_plain_text { Kind::Expression } else { Kind::Duration }
}

/// Runs `check`. The errors about a number, flag, duration or size say only what is expected, so
/// this adds which argument they are about.
fn naming_slot(
    slot: Slot<'_>,
    expr: &Expr,
    diagnostics: &mut Diagnostics,
    check: impl FnOnce(&mut Diagnostics) -> Option<Value>,
) -> Option<Value> {
    use Kind::{Count, Duration, Factor, Flag, Period, Retries, Size, Status};
    if !matches!(slot.kind, Count | Retries | Status | Factor | Flag | Period | Duration | Size) {
        return check(diagnostics);
    }
    let mut unnamed = Diagnostics::default();
    let value = check(&mut unnamed);
    for message in unnamed.into_messages() {
        let name = slot.name.trim_start_matches("the ");
        diagnostics.error_on(expr, format!("invalid {name}; {message}"));
    }
    value
}

/// Whether `expr` is one of the parameter's words. This lets `log(Info)` be read as a level with
/// its text missing, and not as a text in a variable called `Info`.
fn is_word_for(parameter: &Parameter, expr: &Expr) -> bool {
    let (Kind::Word(words), Expr::Path(path)) = (parameter.kind, unwrapped(expr)) else {
        return false;
    };
    words.names.iter().any(|word| path.path.is_ident(word))
}

/// This lets `reply(204)` be read as a status with its body missing, and not as the body `204`.
fn is_status_for(parameter: &Parameter, expr: &Expr) -> bool {
    matches!((parameter.kind, literal(expr)), (Kind::Status, Some(Lit::Int(_))))
}

fn unknown_option(spec: &StepSpec, name: &str) -> String {
    let options = spec.options.iter().map(|(option, _)| *option);
    match options.clone().find(|option| normalized(option) == normalized(name)) {
        Some(ours) => format!("`{name}` is spelt `{ours}` here"),
        None if let Some(advice) = java::option_advice(name) => {
            format!("there is no `{name}`: {advice}")
        }
        None if spec.options.is_empty() => {
            format!("`{}` has no options; write it as in `{}`", spec.name, spec.example)
        }
        None => format!("unknown option `{name}` of `{}`; {}", spec.name, advice(name, options)),
    }
}
