//! Arguments that are expressions or predicates.

use proc_macro2::Span;
use quote::ToTokens;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, Lit};

use super::literal::{literal, negated_literal, string};
use super::{closure, plain};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::json_query::{self, JsonPath};
use crate::grammar::simple::predicate::{Operand, Predicate};
use crate::grammar::simple::{self, Function, Template};
use crate::grammar::{lookalike, xpath};
use crate::suggest::normalized;
use crate::syntax::unwrapped;
use crate::table::java;
use crate::tree::{Condition, Expression};

/// The built-in expressions, each with example arguments for error messages.
const FORMS: [(&str, &str); 8] = [
    ("simple", "\"${body}\""),
    ("json_template", "r#\"{\"id\": ${header.id}}\"#"),
    ("body", ""),
    ("header", "\"name\""),
    ("property", "\"name\""),
    ("json_path", "\"$.id\""),
    ("xpath", "\"/order/@id\""),
    ("constant", "value"),
];

pub(super) fn expression(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Expression> {
    if let Some(Lit::Str(text)) = literal(&expr) {
        return diagnostics.parse(text, simple::parse_template).map(Expression::Template);
    }
    if let Some(scalar) = literal(&expr).or_else(|| negated_literal(&expr)) {
        return scalar_literal(&expr, scalar, diagnostics);
    }
    if closure::is_closure(&expr) {
        return closure::reader(expr, diagnostics)
            .map(closure::with_box_error)
            .map(Expression::Closure);
    }
    if let Some((form, call)) = form_of(&expr) {
        return form_call(form, call, diagnostics);
    }
    if is_chained_on_form(&expr) {
        return refuse(
            &expr,
            "an expression has no methods or operators; use Simple, as in \"${header.a}-${header.b}\", or a closure",
            diagnostics,
        );
    }
    Some(Expression::Function(expr))
}

/// Whether an argument that may also be a Rust value is surely an expression. A call such as
/// `header("a")` is not, since it may be of the user's own function.
pub(super) fn is_from_message(expr: &Expr) -> bool {
    closure::is_closure(expr)
        || matches!(literal(expr), Some(Lit::Str(text)) if text.value().contains("${"))
}

pub(super) fn message_key(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Expression> {
    let key = expression(expr.clone(), diagnostics)?;
    if !key.is_constant() {
        return Some(key);
    }
    let guess = match literal(expr) {
        Some(Lit::Str(text)) if !text.value().is_empty() && !text.value().contains("${") => {
            let text = text.value();
            let corrected = lookalike::function_in(&text)
                .map(|found| format!("{:?}", text.replacen(found.written, &found.meant, 1)));
            corrected
                .or_else(|| Some(lookalike::key(&text)?.meant))
                .unwrap_or_else(|| format!("header({text:?})"))
        }
        _ => "header(\"id\")".to_owned(),
    };
    refuse(
        expr,
        format!(
            "this key is constant, so every message would have the same one; take it from the message, as in `{guess}`"
        ),
        diagnostics,
    )
}

pub(super) fn claim_key(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Expression> {
    if matches!(expr, Expr::Call(call) if call.args.is_empty() && is_spelt(call, "ticket")) {
        return Some(Expression::Ticket);
    }
    match expression(expr.clone(), diagnostics)? {
        Expression::Function(value) => Some(Expression::KeyArgument(value)),
        Expression::Template(key) if key.0.is_empty() || key == Template::of(Function::Null) => {
            refuse(expr, "a key cannot be empty or null", diagnostics)
        }
        key => Some(key),
    }
}

pub(super) fn predicate(expr: Expr, diagnostics: &mut Diagnostics) -> Option<Condition> {
    const EXPECTED: &str = "expected a predicate: a Simple string such as \"${header.tier} == 'gold'\", or a closure that returns `bool`";
    if closure::is_closure(&expr) {
        return closure::reader(expr, diagnostics).map(Condition::Closure);
    }
    let text = match (literal(&expr), form_of(&expr)) {
        (Some(Lit::Str(text)), _) => text,
        (_, Some(("simple", call))) if call.args.len() == 1 && is_spelt(call, "simple") => {
            string(&call.args[0], "a predicate", diagnostics)?
        }
        (_, Some(("xpath", call))) if is_spelt(call, "xpath") => {
            let Expression::XPath(path) = form_call("xpath", call, diagnostics)? else {
                return None;
            };
            return Some(Condition::XPath(path));
        }
        (_, Some(("json_path", call))) if is_spelt(call, "json_path") => {
            return json_path_predicate(call, diagnostics);
        }
        (None, Some((form, call))) if !is_spelt(call, form) => {
            return Some(Condition::Function(expr));
        }
        (None, None) if !is_chained_on_form(&expr) => return Some(Condition::Function(expr)),
        _ => return refuse(&expr, EXPECTED, diagnostics),
    };
    diagnostics.parse(text, simple::predicate::parse).map(Condition::Simple)
}

/// A path to one value is tested as `${body.field}` is, and a query by whether it selects anything.
fn json_path_predicate(call: &ExprCall, diagnostics: &mut Diagnostics) -> Option<Condition> {
    match form_call("json_path", call, diagnostics)? {
        Expression::JsonPath(path) if !path.is_empty() => {
            let value = Operand::Template(Template::of(Function::Body(path)));
            Some(Condition::Simple(Predicate::Truthy(value)))
        }
        Expression::JsonQuery(query) if !query.output.is_number() => {
            Some(Condition::JsonQuery(query))
        }
        _ => refuse(
            call,
            "this path tests nothing; select what must be there, as in \"$.items[*]\" or \"$.items[?@.price > 5]\"",
            diagnostics,
        ),
    }
}

/// Recognises a call of a built-in expression, or of a name one typo away from one. Users can still
/// call their own function of such a name by its path, as in `self::header(..)`.
fn form_of(expr: &Expr) -> Option<(&'static str, &ExprCall)> {
    let Expr::Call(call) = unwrapped(expr) else { return None };
    let Expr::Path(function) = unwrapped(&call.func) else { return None };
    let written = function.path.get_ident()?.to_string();
    // `path` is one edit from `xpath`, but is more likely the user's own function than a typo.
    let is_near = |form: &&str| {
        written != "path" && strsim::osa_distance(&normalized(&written), &normalized(form)) <= 1
    };
    let form = java::expression_name(&written)
        .or_else(|| FORMS.iter().map(|(form, _)| *form).find(is_near))?;
    // A program may have had a function of this name before the library did.
    let has_text = matches!(call.args.first().and_then(literal), Some(Lit::Str(_)));
    (form != "json_template" || has_text).then_some((form, call))
}

/// The built-in expression that `expr` would be in an expression's place, and the span of its name.
pub(super) fn exact_form(expr: &Expr) -> Option<(&'static str, Span)> {
    let (form, call) = form_of(expr).filter(|(form, call)| is_spelt(call, form))?;
    Some((form, call.func.span()))
}

fn is_spelt(call: &ExprCall, form: &str) -> bool {
    matches!(unwrapped(&call.func), Expr::Path(function) if function.path.is_ident(form))
}

/// Whether `expr` applies a method or operator to a built-in expression, as Java's
/// `header("a").isEqualTo(1)` does.
fn is_chained_on_form(expr: &Expr) -> bool {
    let receiver = match unwrapped(expr) {
        Expr::MethodCall(call) => &call.receiver,
        Expr::Binary(binary) => &binary.left,
        _ => return false,
    };
    form_of(receiver).is_some() || is_chained_on_form(receiver)
}

fn form_call(
    form: &'static str,
    call: &ExprCall,
    diagnostics: &mut Diagnostics,
) -> Option<Expression> {
    if !is_spelt(call, form) {
        return refuse(
            &call.func,
            format!(
                "unknown expression; did you mean `{form}`? For a function of your own, write `self::{}`",
                call.func.to_token_stream()
            ),
            diagnostics,
        );
    }
    let arguments: Vec<&Expr> = call.args.iter().collect();
    match (form, arguments.as_slice()) {
        ("body", []) => Some(Expression::Template(Template::of(Function::Body(Vec::new())))),
        ("simple", [text]) => {
            let text = string(text, "a template", diagnostics)?;
            diagnostics.parse(text, simple::parse_template).map(Expression::Template)
        }
        ("json_template", [text]) => {
            let text = string(text, "a template", diagnostics)?;
            diagnostics.parse(text, simple::json::parse).map(Expression::JsonTemplate)
        }
        ("json_path", [path]) => {
            let path = string(path, "a JSON path", diagnostics)?;
            diagnostics.parse(path, json_query::parse).map(|path| match path {
                JsonPath::Single(segments) => Expression::JsonPath(segments),
                JsonPath::Query(query) => Expression::JsonQuery(query),
            })
        }
        ("xpath", [path, options @ ..]) if options.len() <= 1 => {
            let path = string(path, "an XPath", diagnostics)?;
            let namespaces =
                options.first().map_or(Some(Vec::new()), |expr| namespaces(expr, diagnostics))?;
            diagnostics.parse(path, |text| xpath::parse(text, &namespaces)).map(Expression::XPath)
        }
        ("header", [expr]) => plain::name((*expr).clone(), diagnostics).map(Expression::Header),
        ("property", [expr]) => plain::name((*expr).clone(), diagnostics).map(Expression::Property),
        ("constant", [value]) => Some(Expression::Constant((*value).clone())),
        _ => {
            let arguments = FORMS
                .iter()
                .find(|(known, _)| *known == form)
                .map_or("", |(_, arguments)| arguments);
            refuse(
                call,
                format!("wrong number of arguments; write `{form}({arguments})`"),
                diagnostics,
            )
        }
    }
}

/// Checks the option `namespaces = [("prefix", "uri"), ..]` of `xpath(..)`.
fn namespaces(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Vec<(String, String)>> {
    const EXPECTED: &str = "expected `namespaces = [(\"prefix\", \"URI\")]`";
    let Expr::Assign(option) = expr else { return refuse(expr, EXPECTED, diagnostics) };
    let (Expr::Path(name), Expr::Array(list)) = (&*option.left, &*option.right) else {
        return refuse(expr, EXPECTED, diagnostics);
    };
    if !name.path.is_ident("namespaces") {
        return refuse(name, EXPECTED, diagnostics);
    }
    let pair = |item: &Expr| match item {
        Expr::Tuple(pair) if pair.elems.len() == 2 => {
            plain::text(&pair.elems[0], diagnostics).zip(plain::text(&pair.elems[1], diagnostics))
        }
        _ => refuse(item, EXPECTED, diagnostics),
    };
    list.elems.iter().map(pair).collect()
}

fn scalar_literal(expr: &Expr, scalar: &Lit, diagnostics: &mut Diagnostics) -> Option<Expression> {
    match scalar {
        Lit::Int(integer) if integer.suffix().is_empty() => {
            let sign = if negated_literal(expr).is_some() { "-" } else { "" };
            let digits = format!("{sign}{}", integer.base10_digits());
            // Rust would infer `i32` for an integer with no suffix, so a larger one needs its type
            // spelt out.
            let width = match digits.parse::<i128>() {
                Ok(value) if i32::try_from(value).is_ok() => {
                    return Some(Expression::Literal(expr.clone()));
                }
                Ok(value) if i64::try_from(value).is_ok() => quote_spanned!(expr.span()=> i64),
                Ok(value) if u64::try_from(value).is_ok() => quote_spanned!(expr.span()=> u64),
                _ => return Some(Expression::Digits(digits)),
            };
            Some(Expression::Literal(Expr::Verbatim(
                quote::quote!(::core::convert::identity::<#width>(#expr)),
            )))
        }
        Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) => Some(Expression::Literal(expr.clone())),
        _ => refuse(
            expr,
            "expected a string, a number or a bool; for any other value write `constant(..)`",
            diagnostics,
        ),
    }
}
