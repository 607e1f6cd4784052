//! `"{{name}}"` and `"{{name:default}}"` in place of a number, duration, size or flag.

use proc_macro2::Span;
use syn::{Expr, ExprLit, Lit, LitBool, LitFloat, LitInt, LitStr};

use super::arguments::CheckValue;
use super::literal::literal;
use crate::diagnostics::Diagnostics;
use crate::grammar::uri::{self, Part};
use crate::table::steps::Kind;
use crate::tree::{Placeholder, Value};

/// The method of the runtime's `Placeholders` for this kind, if the kind takes placeholders.
pub(crate) fn reader_of(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Count => "count",
        Kind::Retries => "retries",
        Kind::Status => "status",
        Kind::Factor => "factor",
        Kind::Flag => "flag",
        Kind::Period => "period",
        Kind::Duration | Kind::Wait => "duration",
        Kind::Size => "size",
        _ => return None,
    })
}

/// The argument's text, if it has a placeholder and its kind takes one.
pub(super) fn find(kind: Kind, expr: &Expr) -> Option<&LitStr> {
    let Lit::Str(text) = literal(expr)? else { return None };
    (reader_of(kind).is_some() && text.value().contains("{{")).then_some(text)
}

/// Checks the text. What its defaults spell is checked as if the route had that literal.
pub(super) fn check(
    kind: Kind,
    text: &LitStr,
    check_value: CheckValue,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let parts = diagnostics.parse(text, uri::parse_template)?;
    if parts.iter().any(|part| matches!(part, Part::Function(..))) {
        let problem = "a `{{placeholder}}` fixes it when the route starts, so it cannot hold `${..}` too; in a template, write `${properties:name}` for the property";
        diagnostics.error(text.span(), problem);
        return None;
    }
    let default_of = |part: &Part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::Placeholder { default, .. } => default.clone(),
        Part::Function(..) => None,
    };
    let default = match parts.iter().map(default_of).collect::<Option<String>>() {
        Some(default) => {
            let lit = as_literal(kind, &default, text.span());
            let default = Expr::Lit(ExprLit { attrs: Vec::new(), lit });
            let mut faults = Diagnostics::default();
            let value = check_value(kind, &default, false, &mut faults);
            for message in faults.into_messages() {
                diagnostics.error(text.span(), format!("in the default: {message}"));
            }
            Some(Box::new(value?))
        }
        None => None,
    };
    Some(Value::Placeholder(Placeholder { reader: reader_of(kind)?, parts, default }))
}

/// Reads `text` as `start()` would, which knows nothing of Rust's `1_000` or `0x10`. What is no number
/// or flag stays a string, which the check of the kind then refuses.
fn as_literal(kind: Kind, text: &str, span: Span) -> Lit {
    let is_factor = |number: &f64| number.is_finite() && number.is_sign_positive();
    match kind {
        Kind::Count | Kind::Retries | Kind::Status if let Ok(number) = text.parse::<u64>() => {
            Lit::Int(LitInt::new(&number.to_string(), span))
        }
        Kind::Factor if let Some(number) = text.parse().ok().filter(is_factor) => {
            Lit::Float(LitFloat::new(&format!("{number:?}"), span))
        }
        Kind::Flag if let Ok(flag) = text.parse() => Lit::Bool(LitBool::new(flag, span)),
        _ => Lit::Str(LitStr::new(text, span)),
    }
}
