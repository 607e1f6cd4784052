//! What stands between `${` and `}`.

use crate::grammar::json_path::{self, Dialect, Segment};
use crate::grammar::{Cursor, Fault, date, is_name_character, is_property_name};
use crate::suggest::nearest;
use crate::table::java;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Function {
    /// A path into the body. An empty path is the whole body.
    Body(Vec<Segment>),
    Header(String),
    Property(String, Vec<Segment>),
    ExchangeId,
    RouteId,
    ErrorMessage,
    /// The current time, in this `strftime` format.
    Now(String),
    Environment(String),
    Setting {
        name: String,
        default: Option<String>,
    },
    Null,
}

const NAMES: [&str; 10] = [
    "body",
    "header",
    "exchangeProperty",
    "exchangeId",
    "routeId",
    "exception",
    "date",
    "env",
    "properties",
    "null",
];

impl Function {
    pub(super) fn is_constant(&self) -> bool {
        matches!(self, Self::RouteId | Self::Environment(_) | Self::Setting { .. } | Self::Null)
    }
}

/// Parses one `${..}` at the front of `rest`. It is consumed even if it is invalid, so that parsing
/// can go on.
pub(in crate::grammar) fn take(rest: &mut Cursor<'_>) -> Result<Function, Fault> {
    let opening = *rest;
    rest.eat("${");
    let Some(inside) = rest.take_until("}") else {
        rest.take(rest.text.len());
        return Err(opening.fault("this `${` is never closed; add `}`"));
    };
    if inside.text.contains("${") {
        return Err(rest
            .since(opening)
            .fault("one `${..}` cannot hold another; is a `}` missing?"));
    }
    parse(inside.trimmed())
}

fn parse(whole: Cursor<'_>) -> Result<Function, Fault> {
    let mut rest = whole;
    if rest.text.starts_with("in.body") || rest.text.starts_with("in.header") {
        rest.eat("in.");
    }
    let name = rest.take_while(|character| character.is_alphanumeric() || character == '_');
    let alone = |function| {
        if rest.is_empty() {
            Ok(function)
        } else {
            Err(rest.fault(format!("nothing can follow `{}`", name.text)))
        }
    };
    match name.text {
        "body" => json_path::segments(rest, Dialect::Simple).map(Function::Body),
        "header" | "headers" => header(rest, name),
        "exchangeProperty" => {
            let property = member(&mut rest, name)?;
            Ok(Function::Property(
                property.text.to_owned(),
                json_path::segments(rest, Dialect::Simple)?,
            ))
        }
        "exchangeId" => alone(Function::ExchangeId),
        "routeId" => alone(Function::RouteId),
        "null" => alone(Function::Null),
        "exception" if rest.text == ".message" => Ok(Function::ErrorMessage),
        "exception" => Err(whole.fault("expected `${exception.message}`")),
        "date" if rest.eat(":now:") => date::to_strftime(rest).map(Function::Now),
        "date" if rest.text.starts_with("-with-timezone") => {
            Err(whole.fault("there are no time zones in Simple; `${date:now:PATTERN}` is in UTC"))
        }
        "date" => {
            Err(whole.fault("expected `${date:now:PATTERN}`, as in `${date:now:yyyy-MM-dd}`"))
        }
        "env" => {
            let variable = member(&mut rest, name)?;
            if rest.is_empty() {
                Ok(Function::Environment(variable.text.to_owned()))
            } else {
                Err(rest.fault("nothing can follow a variable's name"))
            }
        }
        "properties" => setting(rest, whole),
        _ => Err(unknown(whole, name, rest)),
    }
}

/// The name in `.name`, `:name`, `[name]` or `['name']`.
fn member<'a>(rest: &mut Cursor<'a>, owner: Cursor<'a>) -> Result<Cursor<'a>, Fault> {
    let opening = *rest;
    let name = if rest.eat("[") {
        json_path::in_brackets(rest, opening)?.0
    } else if rest.eat(".") || rest.eat(":") {
        rest.take_while(is_name_character)
    } else {
        rest.take(0)
    };
    if name.is_empty() {
        return Err(owner.fault(format!("expected a name, as in `${{{}.id}}`", owner.text)));
    }
    Ok(name)
}

fn header<'a>(mut rest: Cursor<'a>, keyword: Cursor<'a>) -> Result<Function, Fault> {
    let name = member(&mut rest, keyword)?;
    if rest.is_empty() {
        return Ok(Function::Header(name.text.to_owned()));
    }
    let problem = if rest.text.contains('(') {
        "Simple cannot call a method; use a closure, `|exchange| ..`".to_owned()
    } else if rest.text.contains(['=', '<', '>', '~']) {
        format!("an operator goes outside the braces: `${{header.{}}}{}`", name.text, rest.text)
    } else {
        format!(
            "a header has no fields; if this is all its name, write `${{header[{}{}]}}`",
            name.text, rest.text
        )
    };
    Err(rest.fault(problem))
}

fn setting(mut rest: Cursor<'_>, whole: Cursor<'_>) -> Result<Function, Fault> {
    let has_colon = rest.eat(":");
    let name = rest.take_while(|character| character != ':').text;
    if !has_colon || !is_property_name(name) {
        return Err(whole.fault("expected `${properties:name}` or `${properties:name:default}`"));
    }
    Ok(Function::Setting {
        name: name.to_owned(),
        default: rest.eat(":").then(|| rest.text.to_owned()),
    })
}

fn unknown(whole: Cursor<'_>, name: Cursor<'_>, rest: Cursor<'_>) -> Fault {
    if whole.is_empty() {
        return whole.fault("this `${}` is empty");
    }
    if let Some(advice) = java::function_advice(name.text, rest.text) {
        return whole.fault(format!("there is no `${{{}}}`: {advice}", whole.text));
    }
    if let Some(path) = whole.text.strip_prefix('$').filter(|path| path.starts_with(['.', '['])) {
        return whole
            .fault(format!("in Simple a JSON path follows `body`; write `${{body{path}}}`"));
    }
    let meant =
        if name.text == "property" { Some("exchangeProperty") } else { nearest(name.text, NAMES) };
    let advice = match meant {
        Some(meant) => format!("did you mean `${{{meant}{}}}`?", rest.text),
        None => format!("expected one of {}", NAMES.join(", ")),
    };
    name.fault(format!(
        "unknown Simple function `{}`; {advice}",
        if name.is_empty() { whole.text } else { name.text }
    ))
}
