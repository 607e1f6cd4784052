//! Arguments that are written as calls: splitters, formats and ways to combine.

use syn::{Expr, Lit};

use super::arguments::{self, CheckValue};
use super::literal::literal;
use super::{closure, csv, expression};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::json_query::{self, JsonPath};
use crate::suggest::{advice, nearest};
use crate::syntax::{Argument, Call, unwrapped};
use crate::table::forms::{SPLITTERS, missing_feature};
use crate::table::java;
use crate::table::steps::StepSpec;
use crate::tree::{Combine, Expression, Splitter, Step, Value};

/// Reads `name(arguments)` as a [`Call`], so that its arguments can be checked as those of a step
/// are.
pub(super) fn as_call(expr: &Expr) -> Option<Call> {
    let Expr::Call(call) = expr else { return None };
    let Expr::Path(function) = unwrapped(&call.func) else { return None };
    let argument = |expr: &Expr| {
        if let Expr::Assign(option) = expr
            && let Expr::Path(name) = &*option.left
        {
            return Argument {
                name: name.path.get_ident().cloned(),
                value: (*option.right).clone(),
            };
        }
        Argument { name: None, value: expr.clone() }
    };
    let name = function.path.get_ident()?.clone();
    let arguments = call.args.iter().map(argument).collect();
    Some(Call { punctuation: call.paren_token.span.open(), ..Call::bare(name, arguments) })
}

pub(super) fn form(
    expr: &Expr,
    forms: &'static [StepSpec],
    check_value: CheckValue,
    diagnostics: &mut Diagnostics,
) -> Option<Box<Step>> {
    let Some(call) = as_call(expr) else {
        let examples: Vec<&str> = forms.iter().map(|form| form.example).collect();
        return refuse(expr, format!("expected `{}`", examples.join("` or `")), diagnostics);
    };
    let Some(spec) = forms.iter().find(|form| call.name == form.name) else {
        // The advice names formats, so it would not help with a splitter.
        let is_format = forms.iter().any(|form| form.name == "json");
        if let Some(advice) = java::format_advice(&call.name.to_string()).filter(|_| is_format) {
            let message = format!("there is no format `{}`: {advice}", call.name);
            return refuse(&call.name, message, diagnostics);
        }
        let advice = advice(&call.name.to_string(), forms.iter().map(|form| form.name));
        return refuse(&call.name, format!("unknown form `{}`; {advice}", call.name), diagnostics);
    };
    if let Some(feature) = missing_feature(spec) {
        let advice = format!(
            "`{}()` needs the cargo feature `{feature}`: add `features = [\"{feature}\"]` to camel-runtime in Cargo.toml",
            spec.name
        );
        return refuse(&call.name, advice, diagnostics);
    }
    let (step, is_valid) = arguments::check(spec, call, check_value, &mut Vec::new(), diagnostics);
    if is_valid && let Some(problem) = root_problem(&step) {
        return refuse(expr, problem, diagnostics);
    }
    if let Some((option, problem)) = csv::contradiction(&step, is_valid) {
        return refuse(option, problem, diagnostics);
    }
    is_valid.then(|| Box::new(step))
}

/// What is wrong with the option `root`, for a format that has it.
fn root_problem(format: &Step) -> Option<&'static str> {
    format.spec.options.iter().find(|(name, _)| *name == "root")?;
    let Some((_, Value::Text(root))) = format.option("root") else {
        return Some("XML needs a name for its outermost element, as in `xml(root = \"order\")`");
    };
    let is_name = root.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && root.chars().all(|character| character.is_alphanumeric() || "_-.:".contains(character));
    (!is_name).then_some("this `root` cannot be the name of an XML element")
}

pub(super) fn splitter(
    expr: Expr,
    check_value: CheckValue,
    diagnostics: &mut Diagnostics,
) -> Option<Splitter> {
    const EXPECTED: &str = "expected `lines()`, `csv_records(..)`, `delimiter(\",\")`, `json_path(\"$.items\")`, `xpath(\"//item\")`, or a closure that returns the parts";
    if closure::is_closure(&expr) {
        return closure::reader(expr, diagnostics)
            .map(|closure| Splitter::Rust(closure::with_box_error(closure).expression));
    }
    let name = as_call(&expr).map(|call| call.name.to_string()).unwrap_or_default();
    if nearest(&name, SPLITTERS.iter().map(|form| form.name)).is_some() {
        return form(&expr, SPLITTERS, check_value, diagnostics).map(Splitter::Form);
    }
    if let ("json_path", Expr::Call(call)) = (name.as_str(), &expr)
        && let [path] = call.args.iter().collect::<Vec<_>>()[..]
        && let Some(Lit::Str(path)) = literal(path)
        // The items of one array are read as a stream, whether or not `[*]` follows its path.
        && let Some(array) = path.value().strip_suffix("[*]")
        && let Ok(JsonPath::Single(path)) = json_query::parse(array)
    {
        return Some(Splitter::Items(Expression::JsonPath(path)));
    }
    match expression::expression(expr.clone(), diagnostics)? {
        Expression::XPath(path) if !path.term.gives_nodes() => refuse(
            &expr,
            "this gives one value; a splitter needs a path, such as \"//item\"",
            diagnostics,
        ),
        Expression::JsonQuery(query) if query.output.is_number() => refuse(
            &expr,
            "this gives a number; a splitter needs a path, such as \"$.items\"",
            diagnostics,
        ),
        Expression::XPath(path) => Some(Splitter::XPath(path)),
        Expression::Function(function) => Some(Splitter::Rust(function)),
        _ if name == "body" => Some(Splitter::Items(Expression::JsonPath(Vec::new()))),
        array if !array.is_constant() => Some(Splitter::Items(array)),
        _ => refuse(&expr, EXPECTED, diagnostics),
    }
}

pub(super) fn combine(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Combine> {
    let call =
        as_call(&expr).filter(|call| call.arguments.is_empty()).map(|call| call.name.to_string());
    match (literal(&expr), call.as_deref()) {
        (Some(Lit::Bool(flag)), _) => {
            Some(if flag.value { Combine::Named("JsonArray") } else { Combine::Nothing })
        }
        (Some(_), _) => refuse(
            &expr,
            "expected `json_array()`, `lines()`, or a function over `Vec<Message>`",
            diagnostics,
        ),
        (_, Some("json_array")) => Some(Combine::Named("JsonArray")),
        (_, Some("lines")) => Some(Combine::Named("Lines")),
        _ => Some(Combine::Rust(expr)),
    }
}
