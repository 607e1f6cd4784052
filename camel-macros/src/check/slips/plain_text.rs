//! Text that was meant as an expression, such as `"order {header.id}"` or `"$.id"`.

use syn::{Expr, Lit};

use super::reads::{self, Uri};
use super::walk::Scope;
use crate::check::finding::Finding;
use crate::check::literal::literal;
use crate::grammar::filter::Selection;
use crate::grammar::lookalike::{self, Lookalike};
use crate::grammar::pattern::Pattern;
use crate::grammar::simple::{self, Function, Piece, Template};
use crate::grammar::uri::Part;
use crate::table::endpoints::{OptionKind, PathKind, Reach};
use crate::table::java;
use crate::tree::{Expression, Name, Step, Value};

/// A header or property with one of these in its name may well hold a path as its value.
const HOLDERS_OF_PATHS: [&str; 10] =
    ["path", "query", "expr", "select", "field", "pointer", "location", "url", "uri", "link"];

pub(super) fn find(step: &Step, scope: &Scope<'_>) -> Vec<Finding> {
    let in_values = reads::values(step).filter_map(|(span, value)| {
        let message = in_whole_text(step, value)
            .or_else(|| in_templates(value))
            .or_else(|| in_chains(value))
            .or_else(|| in_patterns(value))
            .or_else(|| in_constant(value).filter(|_| scope.is_strict))?;
        Some((span, message))
    });
    let in_uris = Uri::all_of(step).filter_map(|uri| Some((uri.span, in_uri(step, uri)?)));
    let finding = |(span, message)| Finding { span, name: "plain_text", message };
    in_values.chain(in_uris).map(finding).collect()
}

fn explain(Lookalike { written, meant }: Lookalike<'_>) -> String {
    format!("`{written}` is plain text here, the same for every message. Write `{meant}`")
}

fn in_templates(value: &Value) -> Option<String> {
    let mut pieces = reads::templates(value).into_iter().flat_map(|template| &template.0);
    pieces.find_map(|piece| {
        let Piece::Text(text) = piece else { return None };
        lookalike::function_in(text).map(explain)
    })
}

/// In `${a} ~> ${body.trim()}` Camel gives the left value to the right function as its body. Before
/// any other function, a plain `~>` may well be an arrow in a line of a log.
fn in_chains(value: &Value) -> Option<String> {
    let mut triples = reads::templates(value).into_iter().flat_map(|it| it.0.windows(3));
    triples.find_map(|pieces| {
        let [_, Piece::Text(text), Piece::Function(right)] = pieces else { return None };
        let calls_on_body = matches!(right, Function::Derived(derived) if derived.source == Function::Body(Vec::new()));
        let is_chain = text == " ?~> " || (text == " ~> " && calls_on_body);
        let operator = text.trim();
        let advice = java::operator_advice(operator).filter(|_| is_chain)?;
        Some(format!("`{operator}` is plain text here, and no operator as it is in Camel: {advice}"))
    })
}

/// No header has a `;` in its name, so in a pattern it was meant to start the next rule.
fn in_patterns(value: &Value) -> Option<String> {
    let Value::Filter(filter) = value else { return None };
    let mut patterns = [&filter.restored, &filter.removed].into_iter().flat_map(|selection| {
        let (Selection::Only(patterns) | Selection::AllBut(patterns)) = selection;
        patterns
    });
    let runs_on = |regex: &str| {
        let mut rules =
            regex.split(';').skip(1).map(|rule| rule.trim_start_matches([' ', '+', '-']));
        rules.any(|rule| rule.starts_with("body") || rule.starts_with("header"))
    };
    patterns.any(|pattern| matches!(pattern, Pattern::Regex(regex) if runs_on(regex))).then(|| {
        "this `;` is part of the pattern before it, which then matches no header. Write `,` between filter rules".to_owned()
    })
}

/// Looks at an argument that is nothing but a path, where the step can have no use for the path
/// itself.
fn in_whole_text(step: &Step, value: &Value) -> Option<String> {
    let is_key = matches!(step.spec.name, "aggregate" | "claim_check");
    let text = match reads::expression(value)? {
        Expression::Template(Template(pieces)) => match pieces.as_slice() {
            [Piece::Text(text)] => text,
            _ => return None,
        },
        Expression::Constant(constant) if is_key => return in_constant_key(constant),
        _ => return None,
    };
    if is_key {
        return lookalike::key(text).map(explain);
    }
    match step.arguments.first() {
        Some(Value::Name(Name::Literal(name))) => {
            let name = name.to_lowercase();
            if HOLDERS_OF_PATHS.iter().any(|word| name.contains(word)) {
                return None;
            }
        }
        Some(Value::Name(Name::Computed(_))) => return None,
        _ => {}
    }
    lookalike::path(text).map(explain)
}

/// `constant("${..}")` is how a route writes those characters, so only a key is surely a mistake.
fn in_constant_key(constant: &Expr) -> Option<String> {
    let Lit::Str(text) = literal(constant)? else { return None };
    let text = text.value();
    (!simple::parse_template(&text).ok()?.is_constant()).then(|| {
        format!(
            "`constant(..)` does not fill in `${{..}}`, so every message has the same key. Write `{text:?}` alone"
        )
    })
}

/// Elsewhere the text may be a template for another program, so only a strict route is asked.
fn in_constant(value: &Value) -> Option<String> {
    let Expression::Constant(constant) = reads::expression(value)? else { return None };
    let Lit::Str(text) = literal(constant)? else { return None };
    let text = text.value();
    let reads_message = |function: &Function| {
        matches!(function, Function::Body(_) | Function::ExchangeId)
            || reads::name_in(function).is_some()
    };
    simple::parse_template(&text).ok()?.sources().any(reads_message).then(|| {
        format!(
            "`constant(..)` does not fill in `${{..}}`, so every message gets this very text. Write `{text:?}` alone"
        )
    })
}

/// Looks only where a `${..}` could stand, so that the cure compiles.
fn in_uri(step: &Step, uri: Uri<'_>) -> Option<String> {
    let path_may_vary = step.spec.name != "from"
        && (uri.spec.path == PathKind::Url || uri.spec.reach == Reach::Broker);
    let is_template = |name: &str| {
        let mut known = uri.spec.options.iter();
        known.any(|(known, kind, _)| *known == name && matches!(kind, OptionKind::Template(_)))
    };
    let options = uri.options.iter().filter(|(name, _)| is_template(name));
    let mut settings = path_may_vary
        .then_some(("", uri.path))
        .into_iter()
        .chain(options.map(|(name, value)| (*name, value)));
    settings.find_map(|(name, setting)| {
        let parts = reads::parts(setting);
        // A server may take a JSON path as a parameter or a header.
        if let [Part::Text(text)] = parts.as_slice()
            && !name.ends_with('.')
            && let Some(found) = lookalike::json_path_as_function(text)
        {
            return Some(explain(found));
        }
        parts.iter().find_map(|part| match part {
            Part::Text(text) => lookalike::function_in(text).map(explain),
            _ => None,
        })
    })
}
