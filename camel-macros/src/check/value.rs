//! Checking one argument against its kind.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit, LitStr, UnOp};

use super::{closure, endpoint, expression, forms};
use crate::diagnostics::Diagnostics;
use crate::grammar::{duration, filter, pattern};
use crate::suggest::advice;
use crate::syntax::unwrapped;
use crate::table::endpoints::Side;
use crate::table::steps::{Kind, Words};
use crate::tree::{Name, Value};

const MOST_THREADS: usize = 1_000_000;
const MOST_RETRIES: usize = 1_000_000;

/// `None` once its mistake has been reported.
pub(super) fn check(
    kind: Kind,
    given: &Expr,
    has_state: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let given = unwrapped(given).clone();
    match kind {
        Kind::Expression => expression::expression(given, diagnostics).map(Value::Expression),
        Kind::MessageKey => expression::message_key(&given, diagnostics).map(Value::Expression),
        Kind::ClaimKey => expression::claim_key(&given, diagnostics).map(Value::Expression),
        Kind::Predicate => expression::predicate(given, diagnostics).map(Value::Predicate),
        Kind::Name => name(given, diagnostics).map(Value::Name),
        Kind::Count => count(given, diagnostics),
        Kind::Retries => {
            let is_good = |number: &Lit| matches!(number, Lit::Int(count) if count.base10_parse().is_ok_and(|count: usize| count <= MOST_RETRIES));
            number(
                given,
                "retries",
                is_good,
                &format!("a whole number from 0 to {MOST_RETRIES}"),
                diagnostics,
            )
        }
        Kind::Status => {
            let is_good = |number: &Lit| matches!(number, Lit::Int(status) if status.base10_parse().is_ok_and(|status: u16| (200..600).contains(&status)));
            number(given, "count", is_good, "a status from 200 to 599", diagnostics)
        }
        Kind::Factor => {
            number(given, "factor", is_at_least_one, "a number of at least 1", diagnostics)
        }
        Kind::ErrorType if !matches!(given, Expr::Verbatim(_)) => refuse(
            &given,
            "expected an error type, such as `io::Error`; `CamelError` selects every error, and `matches = ..` a variant",
            diagnostics,
        ),
        Kind::Flag => match literal(&given) {
            None | Some(Lit::Bool(_)) => Some(Value::Flag(given)),
            Some(_) => refuse(&given, "expected `true` or `false`", diagnostics),
        },
        Kind::Period | Kind::Duration => {
            time_span(given, matches!(kind, Kind::Duration), diagnostics)
        }
        Kind::Word(words) => word(words, &given, diagnostics),
        Kind::Filter => {
            let text = string(&given, "a filter", diagnostics)?;
            diagnostics.parse(text, filter::parse).map(Value::Filter)
        }
        Kind::Pattern => header_pattern(&given, diagnostics).map(Value::Pattern),
        Kind::Patterns => {
            let Expr::Array(list) = &given else {
                return refuse(
                    &given,
                    "expected a list of patterns, as in `[\"id\", \"x-*\"]`",
                    diagnostics,
                );
            };
            let patterns: Vec<_> =
                list.elems.iter().map(|item| header_pattern(item, diagnostics)).collect();
            patterns.into_iter().collect::<Option<_>>().map(Value::Patterns)
        }
        Kind::Source => endpoint::check(given, Side::Source, diagnostics).map(Value::Endpoint),
        Kind::Sink => endpoint::check(given, Side::Sink, diagnostics).map(Value::Endpoint),
        Kind::Sinks => endpoint::list(&given, diagnostics).map(Value::Endpoints),
        Kind::Assertion => {
            let written = match literal(&given) {
                Some(Lit::Str(text)) => text.value(),
                _ => given.to_token_stream().to_string(),
            };
            expression::predicate(given, diagnostics)
                .map(|condition| Value::Assertion(condition, written))
        }
        Kind::Splitter => forms::splitter(given, diagnostics).map(Value::Splitter),
        Kind::Format(formats) => forms::form(&given, formats, diagnostics).map(Value::Format),
        Kind::Combine => forms::combine(given, diagnostics).map(Value::Combine),
        Kind::Mapper => closure::mapper(given, diagnostics).map(Value::Rust),
        Kind::Size => forms::byte_count(given, diagnostics),
        Kind::Text => forms::text(&given, diagnostics).map(Value::Text),
        Kind::Names => forms::names(&given, diagnostics).map(Value::Names),
        Kind::Letter => forms::letter(&given, diagnostics).map(Value::Letter),
        Kind::Encoding => forms::encoding(&given, diagnostics).map(Value::Text),
        Kind::Repository(function) => {
            if literal(&given).is_some() {
                name(given.clone(), diagnostics)?;
            }
            Some(Value::Repository(function, given))
        }
        Kind::Handler if closure::is_closure(&given) => {
            closure::handler(given, has_state, diagnostics).map(Value::Closure)
        }
        Kind::Handler if literal(&given).is_some() => {
            refuse(&given, "expected a function or closure over `&mut Exchange`", diagnostics)
        }
        Kind::Handler
        | Kind::Processor
        | Kind::ErrorHandler
        | Kind::ErrorType
        | Kind::RustPattern
        | Kind::Rust => Some(Value::Rust(given)),
    }
}

pub(super) fn refuse<T>(
    given: impl ToTokens,
    message: impl std::fmt::Display,
    diagnostics: &mut Diagnostics,
) -> Option<T> {
    diagnostics.error_on(given, message);
    None
}

pub(super) fn literal(given: &Expr) -> Option<&Lit> {
    if let Expr::Lit(ExprLit { lit, .. }) = unwrapped(given) { Some(lit) } else { None }
}

/// The literal of `-literal`.
pub(super) fn negated_literal(given: &Expr) -> Option<&Lit> {
    match unwrapped(given) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => literal(&unary.expr),
        _ => None,
    }
}

/// `what` has its article.
pub(super) fn string<'a>(
    given: &'a Expr,
    what: &str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a LitStr> {
    match literal(given) {
        Some(Lit::Str(text)) => Some(text),
        _ => refuse(
            given,
            format!("{what} must be a string literal, because it is checked at compile time"),
            diagnostics,
        ),
    }
}

pub(super) fn name(given: Expr, diagnostics: &mut Diagnostics) -> Option<Name> {
    match literal(&given) {
        None => Some(Name::Computed(given)),
        Some(Lit::Str(text)) => match text.value() {
            name if name.trim().is_empty() => refuse(text, "a name cannot be empty", diagnostics),
            name if name.contains("${") || name.contains("{{") => refuse(
                text,
                "a name is not a template; write it out, or give it as a Rust expression",
                diagnostics,
            ),
            name if name.contains(char::is_control) => {
                refuse(text, "a name cannot hold a control character", diagnostics)
            }
            name => Some(Name::Literal(name)),
        },
        Some(_) => {
            refuse(&given, "expected a name: a string literal, a `&str` or a `String`", diagnostics)
        }
    }
}

fn count(given: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let is_good = |number: &Lit| matches!(number, Lit::Int(count) if count.base10_parse().is_ok_and(|count: usize| (1..=MOST_THREADS).contains(&count)));
    number(
        given,
        "count",
        is_good,
        &format!("a whole number from 1 to {MOST_THREADS}"),
        diagnostics,
    )
}

fn is_at_least_one(number: &Lit) -> bool {
    let value: syn::Result<f64> = match number {
        Lit::Int(whole) => whole.base10_parse(),
        Lit::Float(fraction) => fraction.base10_parse(),
        _ => return false,
    };
    value.is_ok_and(|value| value >= 1.0)
}

/// A literal must be good; anything else is for the runtime's `function` and `start()` to check.
fn number(
    given: Expr,
    function: &'static str,
    is_good: impl Fn(&Lit) -> bool,
    expected: &str,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    if literal(&given).is_none_or(is_good) && negated_literal(&given).is_none() {
        Some(Value::Number(function, given))
    } else {
        refuse(&given, format!("expected {expected}"), diagnostics)
    }
}

fn time_span(given: Expr, may_be_zero: bool, diagnostics: &mut Diagnostics) -> Option<Value> {
    match literal(&given) {
        None => Some(Value::ComputedDuration(given)),
        Some(Lit::Str(text)) => match diagnostics.parse(text, duration::parse)? {
            zero if zero.is_zero() && !may_be_zero => {
                refuse(text, "this must be at least \"1ms\"", diagnostics)
            }
            duration => Some(Value::Duration(duration)),
        },
        Some(_) => refuse(
            &given,
            "a duration is a string with a unit, such as \"30s\", or a `Duration`",
            diagnostics,
        ),
    }
}

fn word(words: &'static Words, given: &Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let written = given.to_token_stream().to_string().replace(' ', "");
    if let Some(word) = words.names.iter().find(|word| **word == written) {
        return Some(Value::Word(words, word, given.span()));
    }
    // Java writes `LoggingLevel.INFO`, and a habit of Rust `Level::Info`.
    let last = written.trim_matches('"').rsplit([':', '.']).next().unwrap_or_default();
    refuse(
        given,
        format!(
            "unknown {} `{written}`; {}",
            words.what,
            advice(last, words.names.iter().copied())
        ),
        diagnostics,
    )
}

fn header_pattern(given: &Expr, diagnostics: &mut Diagnostics) -> Option<pattern::Pattern> {
    let text = string(given, "a pattern", diagnostics)?;
    diagnostics.parse(text, pattern::parse)
}
