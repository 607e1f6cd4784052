//! What the arguments of a step read.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr, Pat};

use super::describe::Locate;
use super::rules::outline::{Content, Format, Kind, Name, Op, Site, Usage};
use crate::grammar::json_path::Segment;
use crate::grammar::simple::predicate::{Operand, Predicate};
use crate::grammar::simple::{Function, Piece, Template};
use crate::grammar::uri::Part;
use crate::table::steps::Place;
use crate::tree::{self, Condition, Endpoint, Expression, Setting, Splitter, Step, Value};

/// The reads of a step's arguments and options. Those of a sink are left to [`of_endpoint`].
pub(super) fn of_step(step: &Step, locate: Locate<'_>) -> Vec<Op> {
    let mut ops = Vec::new();
    for (value, span) in step.values() {
        let mut reads = Reads { ops: &mut ops, locate: &|| locate(step, span) };
        match value {
            Value::Expression(expression) => reads.expression(expression),
            Value::Predicate(condition) | Value::Assertion(condition, _) => {
                reads.condition(condition);
            }
            Value::Splitter(splitter) => reads.splitter(splitter),
            Value::Endpoint(source) if step.spec.place == Place::Source => reads.endpoint(source),
            _ => {}
        }
    }
    with_failure(unless_typed(step, ops))
}

/// rustc checks the paths into a typed body, and one error is enough for one mistake.
pub(super) fn unless_typed(step: &Step, mut ops: Vec<Op>) -> Vec<Op> {
    if step.typing.read.is_some_and(|body| body.is_surely_typed) {
        for op in ops.iter_mut().filter(|op| matches!(op, Op::ReadBody { .. })) {
            *op = Op::ReadAnything;
        }
    }
    ops
}

/// The reads of the `${..}` in a URI.
pub(super) fn of_endpoint(endpoint: &Endpoint, at: Site) -> Vec<Op> {
    let mut ops = Vec::new();
    Reads { ops: &mut ops, locate: &|| at }.endpoint(endpoint);
    ops
}

/// Looking inside a body can fail, and so can Rust code. Reading a name cannot.
fn with_failure(mut ops: Vec<Op>) -> Vec<Op> {
    if ops.iter().any(|op| matches!(op, Op::ReadBody { .. } | Op::ReadAnything)) {
        ops.push(Op::MayFail);
    }
    ops
}

/// The read of a `body_as` or `map_body`, if it names a type that a ticket cannot be.
pub(super) fn of_decoding(step: &Step, at: Site) -> Option<Op> {
    const MAY_BE_A_KEY: [&str; 9] =
        ["Ticket", "String", "Text", "Value", "Key", "Id", "Uuid", "Byte", "Box"];
    let tokens = match step.arguments.first()? {
        Value::Rust(Expr::Closure(closure)) => {
            let Pat::Type(typed) = closure.inputs.first()? else { return None };
            typed.ty.to_token_stream()
        }
        Value::Rust(named) if step.spec.name == "body_as" => named.to_token_stream(),
        _ => return None,
    };
    let words = tokens.into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
    let words: Vec<String> = words.map(|word| word.to_string()).collect();
    let is_payload = words.last()?.starts_with(char::is_uppercase)
        && !words.iter().any(|word| MAY_BE_A_KEY.iter().any(|part| word.contains(part)));
    is_payload.then(|| Op::ReadBody { at, format: Format::Other, what: step.spec.name.to_owned() })
}

/// What the body is once it has been set to `value`, or `None` if it stays as it is.
pub(super) fn content(value: Option<&Value>) -> Option<Content> {
    let template = match value {
        Some(Value::Expression(Expression::Template(template))) => template,
        Some(Value::Expression(Expression::JsonTemplate(_))) => return Some(Content::Json),
        _ => return Some(Content::Unknown),
    };
    let start = match template.0.as_slice() {
        [Piece::Function(Function::Body(path))] if path.is_empty() => return None,
        [Piece::Text(text), ..] => text.trim_start(),
        _ => "",
    };
    let may_be_json_word = |word: &&str| start.starts_with(word) || word.starts_with(start);
    let is_text = start.starts_with(char::is_alphabetic)
        && !["true", "false", "null"].iter().any(may_be_json_word);
    Some(if is_text { Content::Text } else { Content::Unknown })
}

/// The text of a string that has no `${..}`.
pub(super) fn plain_text(value: Option<&Value>) -> Option<String> {
    let Value::Expression(Expression::Template(template)) = value? else { return None };
    if let [Piece::Text(text)] = template.0.as_slice() { Some(text.clone()) } else { None }
}

/// A path as Simple writes it after `body`.
pub(super) fn path_text(path: &[Segment]) -> String {
    let segment = |segment: &Segment| match segment {
        Segment::Field(name) => format!(".{}", name.text),
        Segment::Index(index) => format!("[{index}]"),
        Segment::FromEnd(back) => format!("[last-{back}]"),
    };
    path.iter().map(segment).collect()
}

struct Reads<'a> {
    ops: &'a mut Vec<Op>,
    locate: &'a dyn Fn() -> Site,
}

impl Reads<'_> {
    fn name(&mut self, kind: Kind, name: &str) {
        let at = (self.locate)();
        self.ops.push(Op::Read { at, name: Name::new(kind, name), usage: Usage::Value });
    }

    fn body(&mut self, format: Format, what: impl Into<String>) {
        self.ops.push(Op::ReadBody { at: (self.locate)(), format, what: what.into() });
    }

    fn function(&mut self, function: &Function) {
        match function {
            Function::Body(path) if function.needs_json_body() => {
                self.body(Format::Json, format!("${{body{}}}", path_text(path)));
            }
            Function::Header(name) => self.name(Kind::Header, name),
            Function::Property(name, _) => self.name(Kind::Property, name),
            Function::Body(path) if !path.is_empty() => self.ops.push(Op::MayFail),
            Function::Headers => self.ops.push(Op::ReadAnything),
            Function::Error { .. } => self.ops.push(Op::ReadError((self.locate)())),
            Function::Derived(derived) => {
                match &derived.dotted_header {
                    Some(name) => self.ops.push(Op::ReadDotted((self.locate)(), name.clone())),
                    None => self.function(&derived.source),
                }
                self.ops.push(Op::MayFail);
            }
            _ => {}
        }
    }

    fn template(&mut self, template: &Template) {
        template.functions().for_each(|function| self.function(function));
    }

    fn expression(&mut self, expression: &Expression) {
        match expression {
            Expression::Template(template) => self.template(template),
            Expression::JsonTemplate(json) => self.template(&json.template),
            Expression::Statement(statement) => self.template(&statement.parameters),
            Expression::JsonPath(path) => {
                self.body(Format::Json, format!("json_path(\"${}\")", path_text(path)));
            }
            Expression::JsonQuery(_) => self.body(Format::Json, "json_path(..)"),
            Expression::XPath(_) => self.body(Format::Xml, "xpath(..)"),
            Expression::Header(tree::Name::Literal(name)) => self.name(Kind::Header, name),
            Expression::Property(tree::Name::Literal(name)) => self.name(Kind::Property, name),
            Expression::Ticket => {}
            other if other.is_constant() => {}
            _ => self.ops.push(Op::ReadAnything),
        }
    }

    fn condition(&mut self, condition: &Condition) {
        match condition {
            Condition::Simple(predicate) => self.predicate(predicate),
            Condition::JsonQuery(_) => self.body(Format::Json, "json_path(..)"),
            Condition::XPath(_) => self.body(Format::Xml, "xpath(..)"),
            _ => self.ops.push(Op::ReadAnything),
        }
    }

    fn predicate(&mut self, predicate: &Predicate) {
        match predicate {
            Predicate::Truthy(value)
            | Predicate::Regex(value, _)
            | Predicate::OneOf(value, _)
            | Predicate::Within(value, ..) => self.operand(value),
            Predicate::Compare(left, _, right) => {
                self.operand(left);
                self.operand(right);
            }
            Predicate::Not(inner) => self.predicate(inner),
            Predicate::All(terms) | Predicate::Any(terms) => {
                for term in terms {
                    self.predicate(term);
                }
            }
        }
    }

    fn operand(&mut self, operand: &Operand) {
        if let Operand::Template(template) = operand {
            self.template(template);
        }
    }

    fn splitter(&mut self, splitter: &Splitter) {
        match splitter {
            // A key may hold the delimiter on purpose.
            Splitter::Form(form) if form.spec.name == "delimiter" => {}
            Splitter::Form(form) => self.body(Format::Other, format!("{}()", form.spec.name)),
            Splitter::Items(array) => self.expression(array),
            Splitter::XPath(_) => self.body(Format::Xml, "xpath(..)"),
            Splitter::Rust(_) => self.ops.push(Op::ReadAnything),
        }
    }

    fn endpoint(&mut self, endpoint: &Endpoint) {
        if let Endpoint::Uri { path, options, .. } = endpoint {
            self.setting(path);
            for (_, value) in options {
                self.setting(value);
            }
        }
    }

    fn setting(&mut self, setting: &Setting) {
        match setting {
            Setting::Named(_, value) => self.setting(value),
            Setting::Parts(parts) => {
                for part in parts {
                    if let Part::Function(function, _) = part {
                        self.function(function);
                    }
                }
            }
            _ => {}
        }
    }
}
