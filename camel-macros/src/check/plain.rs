//! Arguments that are plain data: names, numbers, durations, sizes, words, patterns and text.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, Lit};

use super::literal::{literal, negated_literal, string};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::{Fault, duration, pattern, size};
use crate::suggest::advice;
use crate::table::steps::Words;
use crate::tree::{Name, Value};

const MAX_COUNT: usize = 1_000_000;
const MAX_RETRIES: usize = 1_000_000;

pub(super) fn name(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Name> {
    match literal(&expr) {
        None => Some(Name::Computed(expr)),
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
            refuse(&expr, "expected a name: a string literal, a `&str` or a `String`", diagnostics)
        }
    }
}

pub(super) fn count(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let is_valid = |number: &Lit| matches!(number, Lit::Int(count) if count.base10_parse().is_ok_and(|count: usize| (1..=MAX_COUNT).contains(&count)));
    number(expr, "count", is_valid, &format!("a whole number from 1 to {MAX_COUNT}"), diagnostics)
}

pub(super) fn retries(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let is_valid = |number: &Lit| matches!(number, Lit::Int(count) if count.base10_parse().is_ok_and(|count: usize| count <= MAX_RETRIES));
    number(
        expr,
        "retries",
        is_valid,
        &format!("a whole number from 0 to {MAX_RETRIES}"),
        diagnostics,
    )
}

pub(super) fn status(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let is_valid = |number: &Lit| matches!(number, Lit::Int(status) if status.base10_parse().is_ok_and(|status: u16| (200..600).contains(&status)));
    number(expr, "count", is_valid, "a number from 200 to 599", diagnostics)
}

pub(super) fn factor(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    number(expr, "factor", is_at_least_one, "a number of at least 1", diagnostics)
}

fn is_at_least_one(number: &Lit) -> bool {
    let value: syn::Result<f64> = match number {
        Lit::Int(whole) => whole.base10_parse(),
        Lit::Float(fraction) => fraction.base10_parse(),
        _ => return false,
    };
    value.is_ok_and(|value| value >= 1.0)
}

/// Checks a literal number with `is_valid`. Any other expression is passed to the runtime's
/// `function`, which checks its type, and `start()` checks its value.
fn number(
    expr: Expr,
    function: &'static str,
    is_valid: impl Fn(&Lit) -> bool,
    expected: &str,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    if literal(&expr).is_none_or(is_valid) && negated_literal(&expr).is_none() {
        Some(Value::Number(function, expr))
    } else {
        refuse(&expr, format!("expected {expected}"), diagnostics)
    }
}

pub(super) fn time_span(
    expr: Expr,
    may_be_zero: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    match literal(&expr) {
        None => Some(Value::ComputedDuration(expr)),
        Some(Lit::Str(text)) => match diagnostics.parse(text, duration::parse)? {
            zero if zero.is_zero() && !may_be_zero => {
                refuse(text, "expected at least \"1ms\"", diagnostics)
            }
            duration => Some(Value::Duration(duration)),
        },
        Some(_) => refuse(
            &expr,
            "a duration is a string with a unit, such as \"30s\", or a `Duration`",
            diagnostics,
        ),
    }
}

pub(super) fn word(
    words: &'static Words,
    expr: &Expr,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let written = expr.to_token_stream().to_string().replace(' ', "");
    if let Some(word) = words.names.iter().find(|word| **word == written) {
        return Some(Value::Word(words, word, expr.span()));
    }
    // Suggest from the last segment alone, since people write `LoggingLevel.INFO` as in Java, or
    // `Level::Info` as in Rust.
    let last = written.trim_matches('"').rsplit([':', '.']).next().unwrap_or_default();
    refuse(
        expr,
        format!(
            "unknown {} `{written}`; {}",
            words.what,
            advice(last, words.names.iter().copied())
        ),
        diagnostics,
    )
}

pub(super) fn header_pattern(
    expr: &Expr,
    diagnostics: &mut Diagnostics,
) -> Option<pattern::Pattern> {
    let text = string(expr, "a pattern", diagnostics)?;
    diagnostics.parse(text, pattern::parse)
}

pub(super) fn text(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<String> {
    let text = string(expr, "this", diagnostics)?.value();
    if text.is_empty() { refuse(expr, "this cannot be empty", diagnostics) } else { Some(text) }
}

pub(super) fn names(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Vec<String>> {
    let Expr::Array(list) = expr else {
        return refuse(expr, "expected a list of names, as in `[\"id\", \"total\"]`", diagnostics);
    };
    let mut names = Vec::new();
    for item in &list.elems {
        let name = text(item, diagnostics)?;
        if names.contains(&name) {
            return refuse(item, format!("`{name}` is given twice; remove one"), diagnostics);
        }
        names.push(name);
    }
    Some(names)
}

pub(super) fn ascii_char(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<u8> {
    let text = match literal(expr) {
        Some(Lit::Str(text)) => text.value(),
        Some(Lit::Char(character)) => character.value().to_string(),
        _ => String::new(),
    };
    match text.as_bytes() {
        [character] if !b"\"\r\n".contains(character) => Some(*character),
        _ => refuse(
            expr,
            "expected one ASCII character, such as ';', that is not a quote or a line break",
            diagnostics,
        ),
    }
}

pub(super) fn encoding(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<String> {
    let label = string(expr, "an encoding", diagnostics)?;
    diagnostics.parse(label, |label| {
        let unknown = || vec![Fault::new(0..label.len(), "unknown encoding; expected one such as \"utf-8\", \"utf-16le\" or \"windows-1252\"")];
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(|_| label.to_owned()).ok_or_else(unknown)
    })
}

pub(super) fn byte_count(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    match literal(&expr) {
        Some(Lit::Str(text)) => diagnostics.parse(text, size::parse).map(Value::Size),
        _ => Some(Value::Number("count", expr)),
    }
}
