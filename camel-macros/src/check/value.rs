//! Checking one argument, by handing it to the module for its kind.

use quote::ToTokens;
use syn::{Expr, Lit};

use super::literal::{literal, string};
use super::{closure, endpoint, expression, forms, placeholder, plain, url};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::{filter, sql};
use crate::syntax::unwrapped;
use crate::table::endpoints::Side;
use crate::table::steps::Kind;
use crate::tree::{Expression, Value};

/// Returns `None` if the argument is invalid, after reporting why.
pub(super) fn check(
    kind: Kind,
    expr: &Expr,
    has_state: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let expr = unwrapped(expr).clone();
    if let Some(text) = placeholder::find(kind, &expr) {
        return placeholder::check(kind, text, check, diagnostics);
    }
    match kind {
        Kind::Expression => expression::expression(expr, diagnostics).map(Value::Expression),
        Kind::MessageKey => expression::message_key(&expr, diagnostics).map(Value::Expression),
        Kind::ClaimKey => expression::claim_key(&expr, diagnostics).map(Value::Expression),
        Kind::Predicate => expression::predicate(expr, diagnostics).map(Value::Predicate),
        Kind::Name => plain::name(expr, diagnostics).map(Value::Name),
        Kind::Count => plain::count(expr, diagnostics),
        Kind::Retries => plain::retries(expr, diagnostics),
        Kind::Status if expression::is_from_message(&expr) => {
            expression::expression(expr, diagnostics).map(Value::Expression)
        }
        Kind::Status => plain::status(expr, diagnostics),
        Kind::Factor => plain::factor(expr, diagnostics),
        Kind::ErrorType if !matches!(expr, Expr::Verbatim(_)) => refuse(
            &expr,
            "expected an error type, such as `io::Error`; `CamelError` selects every error, and `matches = ..` a variant",
            diagnostics,
        ),
        Kind::Flag => match literal(&expr) {
            None | Some(Lit::Bool(_)) => Some(Value::Flag(expr)),
            Some(_) => refuse(&expr, "expected `true` or `false`", diagnostics),
        },
        Kind::Period | Kind::Duration | Kind::Wait => {
            plain::time_span(expr, !matches!(kind, Kind::Period), diagnostics)
        }
        Kind::Word(words) => plain::word(words, &expr, diagnostics),
        Kind::Filter => {
            let text = string(&expr, "a filter", diagnostics)?;
            diagnostics.parse(text, filter::parse).map(Value::Filter)
        }
        Kind::Statement => {
            let text = string(&expr, "a statement", diagnostics)?;
            diagnostics.parse(text, sql::parse).map(Expression::Statement).map(Value::Expression)
        }
        Kind::Pattern => plain::header_pattern(&expr, diagnostics).map(Value::Pattern),
        Kind::Patterns => header_patterns(&expr, diagnostics),
        Kind::Source => endpoint::check(expr, Side::Source, diagnostics).map(Value::Endpoint),
        Kind::Sink if let Some(call) = url::as_form(&expr) => {
            url::form(call, check, diagnostics).map(Value::Endpoint)
        }
        Kind::Sink => endpoint::check(expr, Side::Sink, diagnostics).map(Value::Endpoint),
        Kind::Readable => endpoint::check(expr, Side::Read, diagnostics).map(Value::Endpoint),
        Kind::Sinks => endpoint::list(&expr, diagnostics).map(Value::Endpoints),
        Kind::Assertion => {
            let written = match literal(&expr) {
                Some(Lit::Str(text)) => text.value(),
                _ => expr.to_token_stream().to_string(),
            };
            expression::predicate(expr, diagnostics)
                .map(|condition| Value::Assertion(condition, written))
        }
        Kind::Splitter => forms::splitter(expr, check, diagnostics).map(Value::Splitter),
        Kind::Format(formats) => forms::form(&expr, formats, check, diagnostics).map(Value::Format),
        Kind::Combine => forms::combine(expr, diagnostics).map(Value::Combine),
        Kind::Mapper => closure::mapper(expr, diagnostics).map(Value::Rust),
        Kind::Transform if has_state => {
            closure::transform(expr, 2, "|order, state| ..", diagnostics).map(Value::Rust)
        }
        Kind::Transform => closure::transform(expr, 1, "|order| ..", diagnostics).map(Value::Rust),
        Kind::BodyType if !matches!(expr, Expr::Verbatim(_)) => {
            refuse(&expr, "expected a Rust type, such as `Order` or `Vec<Order>`", diagnostics)
        }
        Kind::Size => plain::byte_count(expr, diagnostics),
        Kind::Text => plain::text(&expr, diagnostics).map(Value::Text),
        Kind::Names => plain::names(&expr, diagnostics).map(Value::Names),
        Kind::AsciiChar => plain::ascii_char(&expr, diagnostics).map(Value::AsciiChar),
        Kind::Encoding => plain::encoding(&expr, diagnostics).map(Value::Text),
        Kind::Repository(function) => {
            if literal(&expr).is_some() {
                plain::name(expr.clone(), diagnostics)?;
            }
            Some(Value::Repository(function, expr))
        }
        Kind::Handler if closure::is_closure(&expr) => {
            closure::handler(expr, has_state, diagnostics).map(Value::Closure)
        }
        Kind::Handler if literal(&expr).is_some() => {
            refuse(&expr, "expected a function or closure over `&mut Exchange`", diagnostics)
        }
        Kind::Processor if matches!(literal(&expr), Some(Lit::Str(_))) => refuse(
            &expr,
            "`step` runs a `steps!` fragment or a `Processor`, and takes no name. To group steps, write `.pipeline() { .. }`",
            diagnostics,
        ),
        Kind::Handler
        | Kind::Processor
        | Kind::ErrorHandler
        | Kind::ErrorType
        | Kind::BodyType
        | Kind::RustPattern
        | Kind::Url
        | Kind::Rust => Some(Value::Rust(expr)),
    }
}

fn header_patterns(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Value> {
    let Expr::Array(list) = expr else {
        return refuse(expr, "expected a list of patterns, as in `[\"id\", \"x-*\"]`", diagnostics);
    };
    let patterns: Vec<_> =
        list.elems.iter().map(|item| plain::header_pattern(item, diagnostics)).collect();
    patterns.into_iter().collect::<Option<_>>().map(Value::Patterns)
}
