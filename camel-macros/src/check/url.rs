//! `to_url(..)`, as a step or where a step takes an endpoint.
//!
//! It becomes the endpoint of an HTTP sink, and the step becomes a `to` with that endpoint. So all later
//! stages treat it as they do `to("https://..")`.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, Lit, LitStr};

use super::arguments::{self, CheckValue};
use super::literal::{literal, string};
use super::{endpoint, forms, plain};
use crate::diagnostics::{Diagnostics, refuse};
use crate::grammar::uri::{self, Located, Part};
use crate::grammar::url::{self, Url};
use crate::grammar::{Parsed, web};
use crate::syntax::{Call, unwrapped};
use crate::table::endpoints::{HTTP_SINK, METHODS, Side};
use crate::table::steps::{self, PROMISES};
use crate::tree::{Endpoint, Setting, Step, TO_URL, Value};

type Options = Vec<(&'static str, Setting)>;

/// Makes a `to` of a `to_url` whose arguments have been matched to the table. Returns whether they
/// are valid.
pub(super) fn make_send(step: &mut Step, diagnostics: &mut Diagnostics) -> bool {
    let endpoint = endpoint_of(step, diagnostics);
    let is_valid = endpoint.is_some();
    step.arguments = vec![endpoint.map_or(Value::Absent, Value::Endpoint)];
    let spans = step.value_spans.split_off(1);
    for (option, span) in std::mem::take(&mut step.options).into_iter().zip(spans) {
        if PROMISES.iter().any(|(promise, _)| option.0 == promise) {
            step.options.push(option);
            step.value_spans.push(span);
        }
    }
    step.spec = steps::find("to").unwrap_or(step.spec);
    is_valid
}

/// The call, if `expr` is a `to_url(..)`. A program may have had a function of this name before the
/// library did, so it counts only with a string literal.
pub(super) fn as_form(expr: &Expr) -> Option<Call> {
    let call = forms::as_call(expr).filter(|call| call.name == TO_URL)?;
    matches!(literal(&call.arguments.first()?.value), Some(Lit::Str(_))).then_some(call)
}

/// Checks a `to_url(..)` that stands in the place of an endpoint.
pub(super) fn form(
    call: Call,
    check_value: CheckValue,
    diagnostics: &mut Diagnostics,
) -> Option<Endpoint> {
    let spec = steps::find(TO_URL)?;
    let (step, is_valid) = arguments::check(spec, call, check_value, &mut Vec::new(), diagnostics);
    let endpoint = endpoint_of(&step, diagnostics);
    if let Some((option, _)) = PROMISES.iter().find_map(|(promise, _)| step.option(promise)) {
        return refuse(option, format!("`{option}` goes on the step around `to_url`"), diagnostics);
    }
    endpoint.filter(|_| is_valid)
}

fn endpoint_of(step: &Step, diagnostics: &mut Diagnostics) -> Option<Endpoint> {
    let errors_before = diagnostics.error_count();
    let Some(Value::Rust(written)) = step.arguments.first() else { return None };
    let written = string(written, "a URL", diagnostics)?;
    let url = diagnostics.parse(written, parse_url);
    let mut options = Options::new();
    for (name, value) in &step.options {
        if let Value::Rust(value) = value {
            let checked = option(&name.to_string(), value, url.as_ref(), diagnostics);
            options.extend(checked.into_iter().flatten());
        }
    }
    let Url { base, path, query } = url?;
    if base.is_empty() && step.option("under").is_none() {
        let problem = "a message cannot choose the host, so list the bases that this URL may lie under: `under = [\"{{api}}\"]`";
        return refuse(written, problem, diagnostics);
    }
    if diagnostics.error_count() > errors_before {
        return None;
    }
    if let Some(feature) = HTTP_SINK.missing_feature {
        let advice = format!(
            "`to_url` needs the cargo feature `{feature}`: add `features = [\"{feature}\"]` to camel-runtime in Cargo.toml"
        );
        diagnostics.error(step.span, advice);
        return None;
    }
    options.extend((!base.is_empty()).then_some(("base", Setting::Parts(base))));
    options.extend(query.into_iter().map(|(name, value)| {
        ("query.", Setting::Named(name.value, Box::new(Setting::Parts(value))))
    }));
    Some(Endpoint::Uri {
        spec: &HTTP_SINK,
        span: written.span(),
        // It is no URI, so the checks of a URI's text have nothing to read.
        written: String::new(),
        constructor: TO_URL,
        path: Setting::Parts(path),
        options,
    })
}

/// In the URI of an `http://` sink the query holds options. Here it would send them to the server.
fn parse_url(text: &str) -> Parsed<Url> {
    let url = url::parse(text)?;
    let is_method = |value: &[Part]| matches!(value, [Part::Text(text)] if METHODS.names.iter().any(|it| it.eq_ignore_ascii_case(text)));
    let misplaced = url.query.iter().find_map(|(name, value)| {
        let advice = match name.value.as_str() {
            "method" if is_method(value) => "`method = Put`".to_owned(),
            "follow_redirects" | "accept_status" | "retry_status" | "outage_status"
            | "max_response" => format!("`{} = ..`", name.value),
            other if other.starts_with("header.") => {
                "`request_headers = [(\"name\", \"value\")]`".to_owned()
            }
            _ => return None,
        };
        Some(name.fault(format!(
            "the query of `to_url` is sent to the server; an option follows the URL, as in {advice}"
        )))
    });
    misplaced.map_or(Ok(url), |fault| Err(fault.into()))
}

/// The calls of the sink's builder for one option. `url` is `None` if it has had an error.
fn option(
    name: &str,
    value: &Expr,
    url: Option<&Url>,
    diagnostics: &mut Diagnostics,
) -> Option<Options> {
    match name {
        "under" => {
            let example = "`under = [\"{{api}}\"]`";
            let bases = each(value, example, diagnostics, |item, diagnostics| {
                let base = string(item, "a base", diagnostics)?;
                Some(("under", Setting::Parts(diagnostics.parse(base, url::parse_base)?)))
            })?;
            if bases.is_empty() {
                return refuse(
                    value,
                    format!("expected at least one base: {example}"),
                    diagnostics,
                );
            }
            Some(bases)
        }
        "optional" => each(value, "`optional = [\"page\"]`", diagnostics, |item, diagnostics| {
            optional_parameter(item, url?, diagnostics)
        }),
        "request_headers" => request_headers(value, diagnostics),
        "headers" => {
            let example = "`headers = [\"x-request-id\", \"x-shop-*\"]`";
            let names = each(value, example, diagnostics, plain::text)?.join(",");
            match web::check_header_list(&names) {
                Ok(()) => Some(vec![("headers", Setting::Text(names))]),
                Err(_) => {
                    refuse(value, "a name has no space, and a `*` may only end it", diagnostics)
                }
            }
        }
        "query" => {
            let query = string(value, "a query", diagnostics)?;
            let parts = diagnostics.parse(query, uri::parse_template)?;
            if parts.len() > 1 && varies(&parts) {
                let problem = "a whole query is not escaped, so it is one `${..}` alone; write other parameters in the URL, as in \"{{api}}/items?page=${header.page}\"";
                return refuse(query, problem, diagnostics);
            }
            Some(vec![("whole_query", Setting::Parts(parts))])
        }
        "method" if !matches!(literal(value), Some(Lit::Str(_))) => {
            let word = plain::word(&METHODS, value, diagnostics)?.as_word()?;
            Some(vec![("method", Setting::Word(&METHODS, word))])
        }
        _ => Some(vec![sink_option(name, &as_text(name, value, diagnostics)?, diagnostics)?]),
    }
}

/// Checks every item of a list.
fn each<T>(
    list: &Expr,
    example: &str,
    diagnostics: &mut Diagnostics,
    check: impl Fn(&Expr, &mut Diagnostics) -> Option<T>,
) -> Option<Vec<T>> {
    let Expr::Array(items) = list else {
        return refuse(list, format!("expected a list, as in {example}"), diagnostics);
    };
    let checked: Vec<_> = items.elems.iter().map(|item| check(item, diagnostics)).collect();
    checked.into_iter().collect()
}

fn optional_parameter(
    item: &Expr,
    url: &Url,
    diagnostics: &mut Diagnostics,
) -> Option<(&'static str, Setting)> {
    let name = plain::text(item, diagnostics)?;
    if url.query.iter().any(|(known, value)| known.value == name && varies(value)) {
        return Some(("optional", Setting::Text(name)));
    }
    refuse(item, format!("the URL's query has no `{name}=${{..}}`"), diagnostics)
}

fn request_headers(list: &Expr, diagnostics: &mut Diagnostics) -> Option<Options> {
    const EXAMPLE: &str = "`request_headers = [(\"X-Api-Key\", \"{{key}}\")]`";
    let headers = each(list, EXAMPLE, diagnostics, |item, diagnostics| match unwrapped(item) {
        Expr::Tuple(pair) if pair.elems.len() == 2 => {
            let name = plain::text(&pair.elems[0], diagnostics)?;
            let value = string(&pair.elems[1], "a header's value", diagnostics)?;
            if !web::is_header_name(&name) {
                let problem = "this cannot be the name of an HTTP header";
                return refuse(&pair.elems[0], problem, diagnostics);
            }
            Some((name.to_lowercase(), sink_option(&format!("header.{name}"), value, diagnostics)?))
        }
        _ => refuse(item, format!("expected a name and a value, as in {EXAMPLE}"), diagnostics),
    })?;
    for (index, (name, _)) in headers.iter().enumerate() {
        if headers[..index].iter().any(|(earlier, _)| earlier == name) {
            return refuse(list, format!("`{name}` is given twice; remove one"), diagnostics);
        }
    }
    Some(headers.into_iter().map(|(_, option)| option).collect())
}

/// The text that a URI would have for this literal.
fn as_text(name: &str, value: &Expr, diagnostics: &mut Diagnostics) -> Option<LitStr> {
    let spelt = |span: Span| Some(LitStr::new(&value.to_token_stream().to_string(), span));
    match literal(value) {
        Some(Lit::Str(text)) => Some(text.clone()),
        Some(other @ (Lit::Bool(_) | Lit::Int(_))) => spelt(other.span()),
        _ => refuse(
            value,
            format!("`{name}` must be a literal; for a setting, write \"{{{{placeholder}}}}\""),
            diagnostics,
        ),
    }
}

/// Checks an option that the `http://` sink has too, by the rules of its URI.
fn sink_option(
    name: &str,
    text: &LitStr,
    diagnostics: &mut Diagnostics,
) -> Option<(&'static str, Setting)> {
    diagnostics.parse(text, |text| {
        let value = Located { value: uri::parse_template(text)?, range: 0..text.len() };
        if name == "method" && varies(&value.value) {
            return Ok(("method_from", Setting::Parts(value.value)));
        }
        if !name.starts_with("header.") && varies(&value.value) {
            let problem = "is fixed when the route starts, so it cannot hold `${..}`";
            return Err(value.fault(format!("`{name}` {problem}")).into());
        }
        let name = Located { value: name.to_owned(), range: value.range.clone() };
        Ok(endpoint::option(&HTTP_SINK, Side::Sink, &name, &value)?)
    })
}

fn varies(parts: &[Part]) -> bool {
    parts.iter().any(|part| matches!(part, Part::Function(..)))
}
