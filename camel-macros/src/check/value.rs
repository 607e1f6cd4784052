//! Checking one argument, by handing it to the module for its kind.

use quote::ToTokens;
use syn::{Expr, Lit};

use super::literal::{literal, string};
use super::{closure, endpoint, expression, forms, plain};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::filter;
use crate::syntax::unwrapped;
use crate::table::endpoints::Side;
use crate::table::steps::Kind;
use crate::tree::Value;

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
        Kind::Name => plain::name(given, diagnostics).map(Value::Name),
        Kind::Count => plain::count(given, diagnostics),
        Kind::Retries => plain::retries(given, diagnostics),
        Kind::Status => plain::status(given, diagnostics),
        Kind::Factor => plain::factor(given, diagnostics),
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
            plain::time_span(given, matches!(kind, Kind::Duration), diagnostics)
        }
        Kind::Word(words) => plain::word(words, &given, diagnostics),
        Kind::Filter => {
            let text = string(&given, "a filter", diagnostics)?;
            diagnostics.parse(text, filter::parse).map(Value::Filter)
        }
        Kind::Pattern => plain::header_pattern(&given, diagnostics).map(Value::Pattern),
        Kind::Patterns => {
            let Expr::Array(list) = &given else {
                return refuse(
                    &given,
                    "expected a list of patterns, as in `[\"id\", \"x-*\"]`",
                    diagnostics,
                );
            };
            let patterns: Vec<_> =
                list.elems.iter().map(|item| plain::header_pattern(item, diagnostics)).collect();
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
        Kind::Splitter => forms::splitter(given, check, diagnostics).map(Value::Splitter),
        Kind::Format(formats) => {
            forms::form(&given, formats, check, diagnostics).map(Value::Format)
        }
        Kind::Combine => forms::combine(given, diagnostics).map(Value::Combine),
        Kind::Mapper => closure::mapper(given, diagnostics).map(Value::Rust),
        Kind::Size => plain::byte_count(given, diagnostics),
        Kind::Text => plain::text(&given, diagnostics).map(Value::Text),
        Kind::Names => plain::names(&given, diagnostics).map(Value::Names),
        Kind::Letter => plain::letter(&given, diagnostics).map(Value::Letter),
        Kind::Encoding => plain::encoding(&given, diagnostics).map(Value::Text),
        Kind::Repository(function) => {
            if literal(&given).is_some() {
                plain::name(given.clone(), diagnostics)?;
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
