//! What the arguments of a step need of the body.

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::{Expr, ExprClosure};

use super::walk::Walk;
use super::{Check, Relation, Witness};
use crate::closure_syntax::{copy_of_literal, head, mentions, takes_only_exchange};
use crate::grammar::simple::Function;
use crate::grammar::uri::Part;
use crate::tree::{Condition, Endpoint, Expression, Setting, Splitter, Step, Value};

enum Need {
    /// A closure over the body, or the columns of `marshal`.
    Type,
    /// A path into the body.
    Fields,
    /// A function by name, which may be over the exchange alone.
    TypeIfAny,
    /// A parser, such as `xpath`.
    Text,
}

impl Walk<'_> {
    /// Finds the type that the step's closures and paths read.
    pub(super) fn read_arguments(&mut self, step: &mut Step) {
        let argument = step.argument_span();
        let needs: Vec<(Need, Span)> =
            step.values().filter_map(|(value, span)| Some((need(step, value)?, span))).collect();
        let closures: Vec<ExprClosure> =
            step.values().filter_map(|(value, _)| reader(value)).collect();
        let checks = &mut step.typing.before;
        let mut read = Witness::UNTYPED;
        if let Some((_, span)) =
            needs.iter().find(|(need, _)| matches!(need, Need::Type | Need::Fields))
        {
            read = self.agreed(*span, checks);
        } else if needs.iter().any(|(need, _)| matches!(need, Need::TypeIfAny)) {
            read = self.common(&self.paths.clone(), argument, checks);
        }
        if let Some((_, span)) = needs.iter().find(|(need, _)| matches!(need, Need::Text)) {
            let typed = self.paths.reachable().iter().filter(|path| **path != Witness::UNTYPED);
            checks.extend(typed.map(|path| (Relation::Holds("IsText", *path), *span)));
        }
        let path = needs.iter().find(|(need, _)| matches!(need, Need::Fields));
        if let Some((_, span)) =
            path.filter(|_| self.refuses_unchecked_paths && self.paths.has_been_typed)
        {
            read = self.require_type(read, *span, checks);
        }
        if let Some((_, span)) = step.values().find(|(value, _)| value.is_json_query())
            && self.refuses_unchecked_paths
            && self.paths.has_been_typed
        {
            let problem = "this path reads the typed body as JSON, so its names cannot be checked. Use a \
                           closure, or accept it with `.allow(unchecked_path)` after `from(..)`";
            self.refuse(Ident::new("path", span), problem);
        }
        step.typing.read = Some(read).filter(|read| *read != Witness::UNTYPED);
        for closure in closures {
            self.check_parameters(&closure, read);
        }
    }

    /// In a route that has had a type, a path that silently went back to JSON would seem to be checked.
    fn require_type(&mut self, read: Witness, span: Span, checks: &mut Vec<Check>) -> Witness {
        if read == Witness::UNTYPED {
            let problem = "an earlier step may have replaced the typed body, so this path cannot be checked. Put \
                           `.body_as(Type)` before it, or accept it with `.allow(unchecked_path)` after `from(..)`";
            self.refuse(Ident::new("path", span), problem);
        }
        if read == Witness::UNTYPED || read.is_surely_typed {
            return read;
        }
        let typed = self.checked("HasType", read, span, checks);
        self.paths.set(typed);
        typed
    }

    fn check_parameters(&mut self, closure: &ExprClosure, read: Witness) {
        let uses = |name: &str| mentions(closure.body.to_token_stream(), name);
        let only = closure.inputs.first().filter(|_| closure.inputs.len() == 1);
        let is_over_exchange = only
            .is_some_and(|only| only.to_token_stream().to_string() == "exchange")
            && (uses("input") || uses("property"));
        if read == Witness::UNTYPED && closure.inputs.len() == 2 {
            let problem = "the body has no type here, so this closure takes only the exchange: `|exchange| ..`; \
                           for `|body, exchange| ..`, put `.body_as(Type)` before it";
            self.refuse(head(closure), problem);
        } else if read.is_surely_typed && is_over_exchange {
            let problem =
                "the body is typed here, so a closure takes it first: write `|_, exchange| ..`";
            self.refuse(head(closure), problem);
        }
    }
}

fn need(step: &Step, value: &Value) -> Option<Need> {
    if let Some(closure) = reader(value) {
        return Some(if takes_only_exchange(&closure) { Need::TypeIfAny } else { Need::Type });
    }
    let reads_path = |does: bool| does.then_some(Need::Fields);
    match value {
        Value::Expression(Expression::XPath(_))
        | Value::Predicate(Condition::XPath(_))
        | Value::Assertion(Condition::XPath(_), _)
        | Value::Splitter(Splitter::XPath(_) | Splitter::Form(_)) => Some(Need::Text),
        Value::Expression(Expression::Function(_) | Expression::KeyArgument(_))
        | Value::Predicate(Condition::Function(_))
        | Value::Assertion(Condition::Function(_), _)
        | Value::Splitter(Splitter::Rust(_)) => Some(Need::TypeIfAny),
        Value::Splitter(Splitter::Items(list)) if let Some(path) = list.body_path() => {
            Some(if path.is_empty() { Need::Type } else { Need::Fields })
        }
        Value::Expression(expression) | Value::Splitter(Splitter::Items(expression)) => {
            match expression {
                Expression::JsonPath(path) => reads_path(!path.is_empty()),
                other => reads_path(other.template()?.sources().any(is_path)),
            }
        }
        Value::Predicate(Condition::Simple(predicate))
        | Value::Assertion(Condition::Simple(predicate), _) => {
            reads_path(predicate.any_source(is_path))
        }
        Value::Endpoint(endpoint) => reads_path(has_path(endpoint)),
        Value::Endpoints(endpoints) => reads_path(endpoints.iter().any(has_path)),
        Value::Format(format) if step.spec.name == "marshal" => {
            format.option("columns").map(|_| Need::Type)
        }
        Value::Format(format) => {
            (step.spec.name == "unmarshal" || format.spec.name != "json").then_some(Need::Text)
        }
        _ => None,
    }
}

/// The closure, if the value is one that reads the message.
fn reader(value: &Value) -> Option<ExprClosure> {
    match value {
        Value::Expression(Expression::Closure(closure))
        | Value::Predicate(Condition::Closure(closure))
        | Value::Assertion(Condition::Closure(closure), _) => copy_of_literal(&closure.expression),
        Value::Splitter(Splitter::Rust(function)) => copy_of_literal(function),
        _ => None,
    }
}

fn is_path(function: &Function) -> bool {
    matches!(function, Function::Body(path) if !path.is_empty())
}

fn has_path(endpoint: &Endpoint) -> bool {
    fn in_setting(setting: &Setting) -> bool {
        match setting {
            Setting::Named(_, value) => in_setting(value),
            Setting::Parts(parts) => parts.iter().any(
                |part| matches!(part, Part::Function(function, _) if is_path(function.source())),
            ),
            _ => false,
        }
    }
    let Endpoint::Uri { path, options, .. } = endpoint else { return false };
    in_setting(path) || options.iter().any(|(_, value)| in_setting(value))
}

/// Whether the step's endpoint or fragment is a Rust value that could be a typed one.
pub(super) fn may_have_types(step: &Step) -> bool {
    match step.arguments.first() {
        Some(Value::Endpoint(Endpoint::Value(Expr::Macro(call)))) => {
            !call.mac.path.is_ident("endpoint")
        }
        Some(Value::Endpoint(Endpoint::Value(_)) | Value::Rust(_)) => true,
        _ => false,
    }
}

pub(super) fn is_rust_value(step: &Step) -> bool {
    matches!(step.arguments.first(), Some(Value::Endpoint(Endpoint::Value(_))))
}

/// Whether a `to` leaves the body as it was. A mock can be told to reply, but is taken not to, so
/// that a test can look into a typed stretch.
pub(super) fn sink_keeps_body(step: &Step) -> bool {
    match step.arguments.first() {
        Some(Value::Endpoint(Endpoint::Uri { spec, .. })) => {
            !matches!(spec.scheme, "direct" | "http" | "https")
        }
        // The URI has had an error.
        other => matches!(other, Some(Value::Absent)),
    }
}

/// Whether the step, or one in its blocks, may leave another body than it found.
pub(super) fn may_replace_body(step: &Step) -> bool {
    let replaces = match step.spec.name {
        "to" => !sink_keeps_body(step),
        "split" => return step.option("collect").is_some(),
        "aggregate" => return false,
        "sql" => step.gives_rows(),
        "set_body" | "process" | "step" | "map_body" | "marshal" | "unmarshal"
        | "recipient_list" | "enrich" | "poll_enrich" | "request" | "body_as" | "map"
        | "claim_check" => true,
        _ => step.option("collect").is_some(),
    };
    replaces || step.block.iter().chain(&step.clauses).any(may_replace_body)
}
