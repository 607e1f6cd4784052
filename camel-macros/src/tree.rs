//! A checked route. Whatever was wrong has been reported and replaced, so expanding cannot fail.

use std::time::Duration;

use proc_macro2::{Ident, Span};
use syn::Expr;

use crate::grammar::filter::Filter;
use crate::grammar::json_path::Segment;
use crate::grammar::json_query::Query;
use crate::grammar::pattern::Pattern;
use crate::grammar::simple::json::JsonTemplate;
use crate::grammar::simple::predicate::Predicate;
use crate::grammar::simple::{Function, Piece, Template};
use crate::grammar::uri::Part;
use crate::grammar::xpath::XPath;
use crate::table::endpoints::SchemeSpec;
use crate::table::steps::{StepSpec, Words};
use crate::typing::{Types, Typing};

/// The name of the step, and of the constructor of its endpoint. Once checked, the step is a `to`.
pub(crate) const TO_URL: &str = "to_url";

pub(crate) struct Route {
    pub(crate) source: Step,
    pub(crate) options: Vec<Step>,
    pub(crate) fragment: Fragment,
}

/// The words of warnings, as `allow` takes them.
#[derive(Default)]
pub(crate) struct Warnings {
    pub(crate) allowed: Vec<&'static str>,
    /// Those that the compiler has given, and that `start()` need not log again.
    pub(crate) reported: Vec<&'static str>,
}

pub(crate) struct Fragment {
    pub(crate) steps: Vec<Step>,
    /// Closures and steps from calls that were rejected. They are still expanded, so that the
    /// compiler checks their types.
    pub(crate) recovered_closures: Vec<Closure>,
    pub(crate) recovered_steps: Vec<Step>,
    pub(crate) types: Types,
    pub(crate) warnings: Warnings,
}

/// A step, clause, branch or route option.
pub(crate) struct Step {
    pub(crate) spec: &'static StepSpec,
    pub(crate) span: Span,
    /// The span of the `.` or `(` next to the step's name.
    pub(crate) punctuation: Span,
    /// The text that a diagram shows next to the step's name.
    pub(crate) label: String,
    /// One value for each parameter of `spec`.
    pub(crate) arguments: Vec<Value>,
    pub(crate) options: Vec<(Ident, Value)>,
    pub(crate) block: Vec<Step>,
    pub(crate) clauses: Vec<Step>,
    /// Where each of `arguments` is written, and then the value of each of `options`.
    pub(crate) value_spans: Vec<Span>,
    pub(crate) typing: Typing,
}

pub(crate) enum Value {
    Expression(Expression),
    Predicate(Condition),
    Name(Name),
    /// The name of the runtime's function that converts the number, and the number.
    Number(&'static str, Expr),
    Flag(Expr),
    Duration(Duration),
    ComputedDuration(Expr),
    Word(&'static Words, &'static str, Span),
    Filter(Filter),
    Pattern(Pattern),
    Patterns(Vec<Pattern>),
    Endpoint(Endpoint),
    Repository(&'static str, Expr),
    Closure(Closure),
    /// A predicate, and its source text for the error message.
    Assertion(Condition, String),
    Endpoints(Vec<Endpoint>),
    Splitter(Splitter),
    Format(Box<Step>),
    Combine(Combine),
    Size(usize),
    Text(String),
    Names(Vec<String>),
    AsciiChar(u8),
    Rust(Expr),
    /// An optional argument that was left out, or one that was wrong.
    Absent,
}

pub(crate) enum Splitter {
    Form(Box<Step>),
    /// An expression that gives a JSON array, whose items are the parts. A query that gives an
    /// empty one has found nothing.
    Items(Expression),
    XPath(XPath),
    Rust(Expr),
}

pub(crate) enum Combine {
    Nothing,
    /// The name of a variant of the runtime's `Combine`.
    Named(&'static str),
    Rust(Expr),
}

pub(crate) enum Name {
    Literal(String),
    Computed(Expr),
}

pub(crate) enum Expression {
    Template(Template),
    JsonTemplate(JsonTemplate),
    /// `json_path(..)`, which reads the body as JSON even if the path is only `$`.
    JsonPath(Vec<Segment>),
    /// `json_path(..)` with more than names and indexes.
    JsonQuery(Query),
    XPath(XPath),
    /// `ticket()`, as a claim-check key.
    Ticket,
    Header(Name),
    Property(Name),
    /// A number or bool that Rust can hold.
    Literal(Expr),
    /// An integer literal too large for `i64` or `u64`, kept as text.
    Digits(String),
    Constant(Expr),
    Closure(Closure),
    Function(Expr),
    /// A claim-check key that may be a function or a value. Only its type can tell, which a macro
    /// cannot see.
    KeyArgument(Expr),
}

pub(crate) enum Condition {
    Simple(Predicate),
    JsonQuery(Query),
    XPath(XPath),
    Closure(Closure),
    Function(Expr),
}

/// A closure literal, perhaps as the tail of a block.
pub(crate) struct Closure {
    pub(crate) expression: Expr,
    pub(crate) is_async: bool,
}

pub(crate) enum Endpoint {
    Uri {
        spec: &'static SchemeSpec,
        span: Span,
        /// The whole URI, with its `%` escapes.
        written: String,
        /// The builder's constructor: the kind that starts the path, such as `queue`, or else
        /// `new`.
        constructor: &'static str,
        path: Setting,
        options: Vec<(&'static str, Setting)>,
    },
    Value(Expr),
}

pub(crate) enum Setting {
    Text(String),
    Count(usize),
    Duration(Duration),
    Flag(bool),
    Word(&'static Words, &'static str),
    /// Text with placeholders or `${..}`, whose value is known only at start or for each message.
    Parts(Vec<Part>),
    /// The `NAME` and the value of an option such as `query.NAME`.
    Named(String, Box<Setting>),
}

impl Endpoint {
    pub(crate) fn is_to_url(&self) -> bool {
        matches!(self, Self::Uri { constructor: TO_URL, .. })
    }
}

impl Step {
    /// What the route calls the step, and so errors, diagrams and the runtime do.
    pub(crate) fn written_name(&self) -> &'static str {
        match (self.spec.name, self.arguments.first()) {
            ("to", Some(Value::Endpoint(sink))) if sink.is_to_url() => TO_URL,
            (name, _) => name,
        }
    }

    pub(crate) fn option(&self, name: &str) -> Option<(&Ident, &Value)> {
        self.options
            .iter()
            .find(|(option, _)| option == name)
            .map(|(option, value)| (option, value))
    }

    /// Each argument, and then the value of each option, with its span.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&Value, Span)> {
        let options = self.options.iter().map(|(_, value)| value);
        self.arguments.iter().chain(options).zip(self.value_spans.iter().copied())
    }

    /// Where the first argument is written.
    pub(crate) fn argument_span(&self) -> Span {
        self.value_spans.first().copied().unwrap_or(self.span)
    }

    pub(crate) fn option_span(&self, name: &str) -> Span {
        let index = self.options.iter().position(|(option, _)| option == name);
        index.map_or(self.span, |index| self.value_spans[self.arguments.len() + index])
    }

    pub(crate) fn word_option(&self, name: &str) -> Option<&'static str> {
        self.option(name)?.1.as_word()
    }

    /// The span of the option `name`, if its value is the literal `wanted`.
    pub(crate) fn flag_set_to(&self, name: &str, wanted: bool) -> Option<Span> {
        let (option, Value::Flag(Expr::Lit(literal))) = self.option(name)? else { return None };
        matches!(&literal.lit, syn::Lit::Bool(flag) if flag.value == wanted).then(|| option.span())
    }
}

impl Value {
    pub(crate) fn as_word(&self) -> Option<&'static str> {
        if let Self::Word(_, word, _) = self { Some(word) } else { None }
    }

    pub(crate) fn is_json_query(&self) -> bool {
        matches!(
            self,
            Self::Expression(Expression::JsonQuery(_))
                | Self::Splitter(Splitter::Items(Expression::JsonQuery(_)))
                | Self::Predicate(Condition::JsonQuery(_))
                | Self::Assertion(Condition::JsonQuery(_), _)
        )
    }

    /// Whether the macro can tell that this value reads the body. It cannot see into closures.
    pub(crate) fn reads_body(&self) -> bool {
        let is_body = |function: &Function| matches!(function, Function::Body(_));
        match self {
            Self::Expression(expression) if let Some(template) = expression.template() => {
                template.sources().any(is_body)
            }
            Self::Expression(
                Expression::JsonPath(_) | Expression::JsonQuery(_) | Expression::XPath(_),
            )
            | Self::Predicate(Condition::JsonQuery(_) | Condition::XPath(_))
            | Self::Assertion(Condition::JsonQuery(_) | Condition::XPath(_), _) => true,
            Self::Predicate(Condition::Simple(predicate))
            | Self::Assertion(Condition::Simple(predicate), _) => predicate.any_source(is_body),
            _ => false,
        }
    }
}

impl Expression {
    /// The pieces of a template of either kind.
    pub(crate) fn template(&self) -> Option<&Template> {
        match self {
            Self::Template(template) => Some(template),
            Self::JsonTemplate(json) => Some(&json.template),
            _ => None,
        }
    }

    /// The path, if the expression is just one path into the body.
    pub(crate) fn body_path(&self) -> Option<&[Segment]> {
        match self {
            Self::JsonPath(path) => Some(path),
            Self::Template(template) => match template.0.as_slice() {
                [Piece::Function(Function::Body(path))] => Some(path),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn is_constant(&self) -> bool {
        match self {
            Self::Template(template) => template.is_constant(),
            Self::JsonTemplate(json) => json.template.is_constant(),
            Self::Literal(_) | Self::Digits(_) | Self::Constant(_) => true,
            _ => false,
        }
    }
}
