//! What the arguments of one step show of it: what it reads, and where it sends.

use proc_macro2::Span;

use crate::grammar::simple::predicate::{Operand, Predicate};
use crate::grammar::simple::{Function, Template};
use crate::grammar::uri::Part;
use crate::table::endpoints::{PathKind, Reach, SchemeSpec};
use crate::tree::{Combine, Condition, Endpoint, Expression, Name, Setting, Splitter, Step, Value};

/// An endpoint that is written as a literal.
#[derive(Clone, Copy)]
pub(super) struct Uri<'t> {
    pub(super) spec: &'static SchemeSpec,
    pub(super) span: Span,
    pub(super) written: &'t str,
    /// `queue`, `topic` and the like, for a scheme that has kinds.
    pub(super) kind: &'static str,
    pub(super) path: &'t Setting,
    pub(super) options: &'t [(&'static str, Setting)],
}

impl<'t> Uri<'t> {
    /// The first endpoint of `step`.
    pub(super) fn of(step: &'t Step) -> Option<Self> {
        Self::all_of(step).next()
    }

    pub(super) fn all_of(step: &'t Step) -> impl Iterator<Item = Self> {
        endpoints(step).filter_map(|endpoint| match endpoint {
            Endpoint::Uri { spec, span, written, constructor, path, options } => {
                Some(Self { spec, span: *span, written, kind: constructor, path, options })
            }
            Endpoint::Value(_) => None,
        })
    }

    pub(super) fn option(&self, wanted: &str) -> Option<&'t Setting> {
        self.options.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    /// Whether, as a source, it surely delivers a message again after a failure or a crash. An HTTP
    /// client may never ask again.
    pub(super) fn redelivers(&self) -> bool {
        self.spec.reach != Reach::Process
            && self.spec.path != PathKind::Served
            && matches!(self.option("ack"), None | Some(Setting::Word(_, "Manual")))
    }

    pub(super) fn is_http(&self) -> bool {
        self.spec.path == PathKind::Url
    }

    /// Whether sending to it leaves the message as it was.
    pub(super) fn is_one_way(&self) -> bool {
        ["seda", "log", "file", "jms", "kafka", "rabbitmq", "outbox", "s3"]
            .contains(&self.spec.scheme)
    }
}

/// The endings, in lower case, of the files that `source` includes, if each of its globs is `*` and
/// an ending.
pub(super) fn included_endings(source: Uri<'_>) -> Option<Vec<String>> {
    let Setting::Text(globs) = source.option("include")? else { return None };
    let ending = |glob: &str| {
        let ending = glob.trim().strip_prefix('*')?;
        let is_plain = ending.chars().all(|it| it.is_ascii_alphanumeric() || ".-_".contains(it));
        is_plain.then(|| ending.to_lowercase())
    };
    globs.split(',').map(ending).collect()
}

fn endpoints(step: &Step) -> impl Iterator<Item = &Endpoint> {
    step.arguments.iter().flat_map(|value| match value {
        Value::Endpoint(endpoint) => std::slice::from_ref(endpoint),
        Value::Endpoints(endpoints) => endpoints,
        _ => &[],
    })
}

/// The text, placeholders and `${..}` of a path or an option.
pub(super) fn parts(setting: &Setting) -> Vec<Part> {
    match setting {
        Setting::Text(text) => vec![Part::Text(text.clone())],
        Setting::Parts(parts) => parts.clone(),
        Setting::Named(_, value) => parts(value),
        _ => Vec::new(),
    }
}

/// The arguments and options of `step`, each with the place for a warning about it.
pub(super) fn values(step: &Step) -> impl Iterator<Item = (Span, &Value)> {
    step.values().map(|(value, span)| (span, value))
}

pub(super) fn expression(value: &Value) -> Option<&Expression> {
    match value {
        Value::Expression(expression) | Value::Splitter(Splitter::Items(expression)) => {
            Some(expression)
        }
        _ => None,
    }
}

pub(super) fn condition(value: &Value) -> Option<&Condition> {
    match value {
        Value::Predicate(condition) | Value::Assertion(condition, _) => Some(condition),
        _ => None,
    }
}

/// The templates in an expression, or among the operands of a predicate.
pub(super) fn templates(value: &Value) -> Vec<&Template> {
    match (expression(value), condition(value)) {
        (Some(expression), _) => expression.template().into_iter().collect(),
        (_, Some(Condition::Simple(predicate))) => operands(predicate)
            .into_iter()
            .filter_map(|operand| match operand {
                Operand::Template(template) => Some(template),
                _ => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn operands(predicate: &Predicate) -> Vec<&Operand> {
    match predicate {
        Predicate::Truthy(value)
        | Predicate::Regex(value, _)
        | Predicate::OneOf(value, _)
        | Predicate::Within(value, ..) => vec![value],
        Predicate::Compare(left, _, right) => vec![left, right],
        Predicate::Not(inner) => operands(inner),
        Predicate::All(terms) | Predicate::Any(terms) => terms.iter().flat_map(operands).collect(),
    }
}

/// What the step itself can be seen to read, with `header("id")` and `${header.id.trim()}` given as
/// `${header.id}`, and so on.
pub(super) fn functions(step: &Step) -> Vec<Function> {
    located_functions(step).into_iter().map(|(_, function)| function).collect()
}

/// The same, each with the place of the argument that holds it.
pub(super) fn located_functions(step: &Step) -> Vec<(Span, Function)> {
    let mut read = Vec::new();
    for (span, value) in values(step) {
        read.extend(functions_of_value(value).into_iter().map(|function| (span, function)));
    }
    for uri in Uri::all_of(step) {
        let settings = uri.options.iter().map(|(_, value)| value).chain([uri.path]);
        read.extend(settings.flat_map(functions_of_setting).map(|function| (uri.span, function)));
    }
    read
}

pub(super) fn functions_of_value(value: &Value) -> Vec<Function> {
    let named = match expression(value) {
        Some(Expression::Header(Name::Literal(name))) => Some(Function::Header(name.clone())),
        Some(Expression::Property(Name::Literal(name))) => {
            Some(Function::Property(name.clone(), Vec::new()))
        }
        Some(Expression::JsonPath(path)) => Some(Function::Body(path.clone())),
        _ => None,
    };
    let functions = templates(value).into_iter().flat_map(Template::functions);
    functions.flat_map(Function::sources).chain(named).collect()
}

pub(super) fn functions_of_setting(setting: &Setting) -> Vec<Function> {
    let function =
        |part| if let Part::Function(function, _) = part { Some(function) } else { None };
    parts(setting).into_iter().filter_map(function).flat_map(|it| it.sources()).collect()
}

/// The name of the header or property that `function` reads.
pub(super) fn name_in(function: &Function) -> Option<&str> {
    match function {
        Function::Header(name) | Function::Property(name, _) => Some(name),
        _ => None,
    }
}

/// Whether the step itself can be seen to read a header or property called `name`.
pub(super) fn reads_name(step: &Step, name: &str) -> bool {
    functions(step).iter().filter_map(name_in).any(|read| read.eq_ignore_ascii_case(name))
}

pub(super) fn is_setter(step: &Step) -> bool {
    matches!(step.spec.name, "set_header" | "set_property")
}

/// The header or property that the step sets, if its name is written out.
pub(super) fn name_set_by(step: &Step) -> Option<&str> {
    match step.arguments.first() {
        Some(Value::Name(Name::Literal(name))) if is_setter(step) => Some(name),
        _ => None,
    }
}

/// Whether the step itself may read more than [`functions`] shows: it runs Rust code, computes a
/// name, reads all headers, or hands the message to another route.
pub(super) fn may_read_anything(step: &Step) -> bool {
    let is_opaque = |value: &Value| {
        matches!(
            expression(value),
            Some(
                Expression::Closure(_)
                    | Expression::Function(_)
                    | Expression::KeyArgument(_)
                    | Expression::Header(Name::Computed(_))
                    | Expression::Property(Name::Computed(_))
            )
        ) || matches!(condition(value), Some(Condition::Closure(_) | Condition::Function(_)))
            || matches!(
                value,
                Value::Splitter(Splitter::Rust(_)) | Value::Combine(Combine::Rust(_))
            )
    };
    let enters_route = |endpoint: &Endpoint| match endpoint {
        Endpoint::Uri { spec, .. } => matches!(spec.scheme, "direct" | "seda" | "outbox"),
        Endpoint::Value(_) => true,
    };
    matches!(step.spec.name, "process" | "step")
        || (matches!(step.spec.name, "enrich" | "poll_enrich") && step.option("combine").is_some())
        || values(step).any(|(_, value)| is_opaque(value))
        || endpoints(step).any(enters_route)
        || functions(step).contains(&Function::Headers)
}

/// Whether the step is a send that leaves the message as it was.
pub(super) fn is_one_way_send(step: &Step) -> bool {
    step.spec.name == "wire_tap"
        || (step.spec.name == "to" && Uri::of(step).is_some_and(|uri| uri.is_one_way()))
}

/// Whether the step itself, apart from its block, surely leaves the body as it was.
pub(super) fn keeps_body(step: &Step) -> bool {
    const KEEPERS: [&str; 17] = [
        "log",
        "set_header",
        "set_property",
        "remove_header",
        "remove_headers",
        "remove_property",
        "filter",
        "choice",
        "when",
        "otherwise",
        "validate",
        "idempotent_consumer",
        "throttle",
        "delay",
        "timeout",
        "pipeline",
        "reply",
    ];
    KEEPERS.contains(&step.spec.name)
        || is_one_way_send(step)
        || step.spec.name == "transaction"
        || (step.statement().is_some() && !step.gives_rows())
}

pub(super) fn changes_only_body(step: &Step) -> bool {
    matches!(step.spec.name, "set_body" | "body_as" | "map" | "map_body" | "marshal" | "unmarshal")
}

/// Whether `function` surely gives the same after the step itself, apart from its block, as before.
pub(super) fn keeps_value(step: &Step, function: &Function) -> bool {
    let changes_only_body = changes_only_body(step);
    if *function == Function::Headers {
        return step.spec.name == "log";
    }
    let Some(name) = name_in(function) else {
        return keeps_body(step) || (changes_only_body && !matches!(function, Function::Body(_)));
    };
    // Steps set names of their own, such as `CamelDuplicateMessage` and `Content-Type`.
    let is_own = ["camelduplicate", "camelsql", "content-"]
        .iter()
        .any(|own| name.to_lowercase().starts_with(own));
    !is_own
        && match (step.spec.name, step.arguments.first()) {
            (
                "set_header" | "set_property" | "remove_header" | "remove_property",
                Some(Value::Name(Name::Literal(set))),
            ) => !set.eq_ignore_ascii_case(name),
            (
                "set_header" | "set_property" | "remove_header" | "remove_headers"
                | "remove_property",
                _,
            ) => false,
            _ => keeps_body(step) || changes_only_body,
        }
}

/// Whether `step` is a `split` whose parts all start with the headers and properties of the whole. A
/// splitter in Rust can give each part its own.
pub(super) fn has_plain_parts(step: &Step) -> bool {
    matches!(step.arguments.first(),
        Some(Value::Splitter(splitter)) if !matches!(splitter, Splitter::Rust(_)))
        && !may_read_anything(step)
}

/// Whether `function` gives the same for each plain part, once the part has been through `before`.
pub(super) fn is_inherited(function: &Function, before: &[&Step]) -> bool {
    name_in(function).is_some_and(|name| !name.to_lowercase().starts_with("camelsplit"))
        && before.iter().all(|step| keeps_value(step, function))
}
