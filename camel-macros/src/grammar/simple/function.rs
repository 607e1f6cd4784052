//! What stands between `${` and `}`.

use super::method::{self, Operation};
use super::{camel, exception, file};
use crate::grammar::json_path::{self, Dialect, Segment};
use crate::grammar::{Cursor, Fault, date, is_name_character, is_property_name};
use crate::suggest::nearest;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Function {
    /// A path into the body. An empty path is the whole body.
    Body(Vec<Segment>),
    Header(String),
    Headers,
    Property(String, Vec<Segment>),
    ExchangeId,
    RouteId,
    /// A field of the error that is being handled, or of its cause at this depth. The text names a
    /// variant of the runtime's `ErrorField`.
    Error {
        depth: usize,
        field: &'static str,
    },
    /// The current time, in this `strftime` format.
    Now(String),
    Environment(String),
    Setting {
        name: String,
        default: Option<String>,
    },
    Null,
    Derived(Box<Derived>),
}

/// A value that is worked out from another, as in `${header.name.trim()}`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Derived {
    /// It is never itself derived.
    pub(crate) source: Function,
    pub(crate) operations: Vec<Operation>,
    /// `a.b` in `${header.a.b}`. A header of that name stands in for the source and its path.
    pub(crate) dotted_header: Option<String>,
}

const NAMES: [&str; 12] = [
    "body",
    "header",
    "headers",
    "exchangeProperty",
    "exchangeId",
    "routeId",
    "exception",
    "file",
    "date",
    "env",
    "properties",
    "null",
];

impl Function {
    pub(super) fn is_constant(&self) -> bool {
        matches!(self, Self::RouteId | Self::Environment(_) | Self::Setting { .. } | Self::Null)
    }

    /// What it reads, without the methods that follow and without a path into a header.
    pub(crate) fn source(&self) -> &Self {
        if let Self::Derived(derived) = self { &derived.source } else { self }
    }

    pub(crate) fn dotted_header(&self) -> Option<&str> {
        if let Self::Derived(derived) = self { derived.dotted_header.as_deref() } else { None }
    }

    /// Each source that it may read.
    pub(crate) fn sources(&self) -> Vec<Self> {
        let dotted = self.dotted_header().map(|name| Self::Header(name.to_owned()));
        [self.source().clone()].into_iter().chain(dotted).collect()
    }

    /// Whether it works only on a body that is JSON. `${body.length}` works on any text.
    pub(crate) fn needs_json_body(&self) -> bool {
        matches!(self.source(), Self::Body(path) if !before_size(path).unwrap_or(path).is_empty())
    }

    /// Whether it gives a value as it came, and not one that a path has found in JSON.
    pub(crate) fn is_whole_value(&self) -> bool {
        !matches!(self, Self::Body(path) | Self::Property(_, path) if !path.is_empty())
    }

    pub(super) fn followed_by(self, operations: impl IntoIterator<Item = Operation>) -> Self {
        let mut derived = match self {
            Self::Derived(derived) => derived,
            source => Box::new(Derived { source, operations: Vec::new(), dotted_header: None }),
        };
        derived.operations.extend(operations);
        if derived.operations.is_empty() { derived.source } else { Self::Derived(derived) }
    }
}

/// The rest of a path that ends in `.size` or `.length`, which may be a field or a size.
pub(crate) fn before_size(path: &[Segment]) -> Option<&[Segment]> {
    let (Segment::Field(last), rest) = path.split_last()? else { return None };
    (!last.is_in_brackets && matches!(last.text.as_str(), "size" | "length")).then_some(rest)
}

/// Parses one `${..}` at the front of `rest`. It is consumed even if it is invalid, so that parsing
/// can go on.
pub(in crate::grammar) fn take(rest: &mut Cursor<'_>) -> Result<Function, Fault> {
    let opening = *rest;
    rest.eat("${");
    if let Some(fault) = camel::take_missing_function(rest) {
        return Err(fault);
    }
    let Some(inside) = closing_brace(rest.text).map(|length| rest.take(length)) else {
        rest.take(rest.text.len());
        return Err(opening.fault("this `${` is never closed; add `}`"));
    };
    rest.eat("}");
    if inside.text.contains("${") {
        return Err(rest
            .since(opening)
            .fault("one `${..}` cannot hold another; is a `}` missing?"));
    }
    parse(inside.trimmed()).map_err(|fault| camel::operator_within(inside).unwrap_or(fault))
}

/// Where the function at the start of `text` ends. A brace in a method's quoted argument does not
/// end it.
fn closing_brace(text: &str) -> Option<usize> {
    let first = text.find('}')?;
    let Some(call) = method::first_call(&text[..first]).filter(|_| !ends_in_free_text(text)) else {
        return Some(first);
    };
    let mut rest = Cursor { text: &text[call..], start: call };
    loop {
        rest.take_while(|character| !matches!(character, '}' | '\'' | '"'));
        if rest.text.starts_with('}') {
            return Some(rest.start);
        }
        // The parser of the call reports a quote that is never closed.
        if !matches!(rest.take_quoted(), Ok(Some(_))) {
            return Some(first);
        }
    }
}

/// Whether the function ends in a date pattern or a default, in which `.name(` is no call.
fn ends_in_free_text(text: &str) -> bool {
    ["date", "properties"].iter().any(|name| text.trim_start().starts_with(name))
}

fn parse(whole: Cursor<'_>) -> Result<Function, Fault> {
    let mut rest = whole;
    if rest.text.starts_with("in.body") || rest.text.starts_with("in.header") {
        rest.eat("in.");
    }
    let name = rest.take_while(|character| character.is_alphanumeric() || character == '_');
    let (before, calls) = before_call(rest);
    let is_null_safe = before.text.starts_with("?.") || before.text.ends_with('?');
    if is_null_safe && !ends_in_free_text(whole.text) {
        return Err(whole.fault("write `.` for `?.`: a path or a method of null gives null"));
    }
    let source = match name.text {
        "body" => Function::Body(json_path::segments(before, Dialect::Simple)?),
        "headers" if before.is_empty() => Function::Headers,
        "header" | "headers" => header(before, name)?,
        "exchangeProperty" => property(before, name)?,
        "exchangeId" if before.is_empty() => Function::ExchangeId,
        "exception" if calls.text.starts_with(".get") => {
            let mut getter = calls;
            getter.eat(".");
            return Err(exception::unknown(getter.take_while(is_name_character)));
        }
        "exception" => exception::parse(before)?,
        "file" => file::parse(before, whole)?,
        _ => return without_methods(whole, name, rest),
    };
    Ok(source.followed_by(method::calls(calls)?))
}

/// Splits `rest` where its first method is called.
fn before_call(mut rest: Cursor<'_>) -> (Cursor<'_>, Cursor<'_>) {
    let before = rest.take(method::first_call(rest.text).unwrap_or(rest.text.len()));
    (before, rest)
}

fn without_methods<'a>(
    whole: Cursor<'a>,
    name: Cursor<'a>,
    mut rest: Cursor<'a>,
) -> Result<Function, Fault> {
    let alone = |function| {
        if rest.is_empty() {
            Ok(function)
        } else {
            Err(rest.fault(format!("nothing can follow `{}`", name.text)))
        }
    };
    match name.text {
        "exchangeId" => alone(Function::ExchangeId),
        "routeId" => alone(Function::RouteId),
        "null" => alone(Function::Null),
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

fn property<'a>(mut rest: Cursor<'a>, keyword: Cursor<'a>) -> Result<Function, Fault> {
    let name = member(&mut rest, keyword)?;
    Ok(Function::Property(name.text.to_owned(), json_path::segments(rest, Dialect::Simple)?))
}

fn header<'a>(mut rest: Cursor<'a>, keyword: Cursor<'a>) -> Result<Function, Fault> {
    let is_in_brackets = rest.text.starts_with('[');
    let name = member(&mut rest, keyword)?;
    let source = Function::Header(name.text.to_owned());
    if rest.is_empty() {
        return Ok(source);
    }
    let problem = match json_path::segments(rest, Dialect::Simple) {
        // Camel calls a method that has no parentheses, and here it would silently be a field.
        Ok(_)
            if let Some((_, last)) = rest.text.rsplit_once('.')
                && method::lacks_only_parentheses(last) =>
        {
            format!("write `.{last}()` for the method, or `['{last}']` for a field of that name")
        }
        Ok(path) => {
            let may_be_name = !is_in_brackets && !rest.text.contains('[');
            let dotted_header = may_be_name.then(|| format!("{}{}", name.text, rest.text));
            let operations = vec![Operation::Path(path)];
            return Ok(Function::Derived(Box::new(Derived { source, operations, dotted_header })));
        }
        Err(_) if rest.text.contains(['=', '<', '>', '~']) => {
            format!("an operator goes outside the braces: `${{header.{}}}{}`", name.text, rest.text)
        }
        Err(fault) if is_in_brackets || rest.text.contains('[') => return Err(fault),
        Err(_) => format!(
            "this is no path into the header; if it is all its name, write `${{header[{}{}]}}`",
            name.text, rest.text
        ),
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
    if let Some(fault) = camel::missing_function(whole, name.text) {
        return fault;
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
