//! A step that looks into a body which is surely empty, as that of a timer is.

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::{Expr, Pat};

use super::reads;
use super::walk::{self, Scope};
use crate::check::finding::Finding;
use crate::grammar::simple::Function;
use crate::tree::{Expression, Splitter, Step, Value};

/// Why the body is empty, or `None` if it may not be.
type Empty = Option<&'static str>;

pub(super) fn find(steps: &[Step], scope: &Scope<'_>, found: &mut Vec<Finding>) {
    // A handler that continues may replace the body between any two steps.
    if scope.has("error_handler") || scope.steps().any(|it| it.option("continued").is_some()) {
        return;
    }
    let is_scheduled =
        scope.source.is_some_and(|source| matches!(source.spec.scheme, "timer" | "cron"));
    block(steps, is_scheduled.then_some("a schedule gives none"), scope, found);
}

fn block(steps: &[Step], mut empty: Empty, scope: &Scope<'_>, found: &mut Vec<Finding>) {
    for step in steps {
        // Later reads of the same body are the same mistake, so this takes `empty`.
        if let Some(span) = look_inside(step, scope.is_strict)
            && let Some(reason) = empty.take()
        {
            let message = format!(
                "this reads the body, but the body is empty here, because {reason}. Fetch or set the body first"
            );
            found.push(Finding { span, name: "empty_body", message });
        }
        let count = found.len();
        match step.spec.name {
            "choice" | "multicast" => {
                step.block.chunks(1).for_each(|branch| block(branch, empty, scope, found));
            }
            "do_try" | "circuit_breaker" => block(&step.block, empty, scope, found),
            _ => block(&step.block, empty.filter(|_| reads::keeps_body(step)), scope, found),
        }
        step.clauses.iter().for_each(|clause| block(&clause.block, None, scope, found));
        let keeps_it = |step: &Step| reads::keeps_body(step) || step.spec.name == "body_as";
        empty = if empties(step) {
            Some("a `set_body` has emptied it")
        } else {
            let is_kept = walk::all_in(std::slice::from_ref(step)).into_iter().all(keeps_it);
            empty.filter(|_| is_kept && found.len() == count)
        };
    }
}

fn empties(step: &Step) -> bool {
    step.spec.name == "set_body"
        && matches!(step.arguments.first(),
            Some(Value::Expression(Expression::Template(template))) if template.0.is_empty())
}

/// Where the step itself needs something in the body.
fn look_inside(step: &Step, is_strict: bool) -> Option<Span> {
    let first = step.arguments.first();
    let needs_content = match step.spec.name {
        // Its first test may be meant to find nothing, and its later ones what the block has fetched.
        "loop_while" => return None,
        "unmarshal" => true,
        "split" => match first {
            Some(Value::Splitter(Splitter::Items(items))) => items.body_path().is_some(),
            other => matches!(other, Some(Value::Splitter(Splitter::Form(_) | Splitter::XPath(_)))),
        },
        "body_as" | "map_body" => first.is_some_and(|named| cannot_be_empty(named, is_strict)),
        _ => false,
    };
    if needs_content {
        return Some(step.argument_span());
    }
    let is_xpath = |value| matches!(reads::expression(value), Some(Expression::XPath(_)));
    let xpath = reads::values(step).find(|(_, value)| is_xpath(value)).map(|(span, _)| span);
    let mut read = reads::located_functions(step).into_iter();
    let field = read.find(|(_, it)| matches!(it, Function::Body(path) if !path.is_empty()));
    field.map(|(span, _)| span).or(xpath)
}

/// Whether the type that `body_as` or `map_body` names needs some content. A type of the user's own
/// may be a unit struct or wrap a string, so it counts only in a strict route.
fn cannot_be_empty(argument: &Value, is_strict: bool) -> bool {
    const COLLECTIONS: [&str; 6] =
        ["Vec", "VecDeque", "HashMap", "BTreeMap", "HashSet", "BTreeSet"];
    const MAY_BE_EMPTY: [&str; 8] =
        ["Option", "String", "Value", "RawValue", "Bytes", "Body", "IgnoredAny", "u8"];
    let tokens = match argument {
        Value::Rust(Expr::Verbatim(named)) => named.clone(),
        Value::Rust(Expr::Closure(closure)) => match closure.inputs.first() {
            Some(Pat::Type(typed)) => typed.ty.to_token_stream(),
            _ => return false,
        },
        _ => return false,
    };
    let words = tokens.into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
    let words: Vec<String> = words.map(|word| word.to_string()).collect();
    let has = |names: &[&str]| words.iter().any(|word| names.contains(&word.as_str()));
    if has(&COLLECTIONS) {
        return !has(&["Option", "u8"]);
    }
    is_strict
        && !has(&MAY_BE_EMPTY)
        && words.last().is_some_and(|it| it.starts_with(char::is_uppercase))
}
