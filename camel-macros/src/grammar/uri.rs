//! `scheme:path?option=value&..`, with `{{placeholders}}`. What a scheme means is for the table.

use std::ops::Range;

use super::simple::{self, Function};
use super::{Cursor, Fault, Parsed, is_property_name, unless_faulty};

#[derive(Debug)]
pub(crate) struct Uri {
    pub(crate) scheme: Located<String>,
    pub(crate) path: Located<Vec<Part>>,
    pub(crate) options: Vec<(Located<String>, Located<Vec<Part>>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Located<T> {
    pub(crate) value: T,
    pub(crate) range: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    Text(String),
    Placeholder {
        name: String,
        default: Option<String>,
    },
    /// A `${..}`, with its source text.
    Function(Function, Located<String>),
}

impl<T> Located<T> {
    pub(crate) fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.range.clone(), message)
    }
}

pub(crate) fn parse(text: &str) -> Parsed<Uri> {
    let mut rest = Cursor::new(text);
    let scheme = rest.take_while(|character| {
        character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
    });
    if rest.text.starts_with("{{") || rest.text.starts_with("${") {
        return Err(rest
            .fault("the scheme must be written out, because it decides the endpoint's type")
            .into());
    }
    if scheme.is_empty() || !rest.eat(":") {
        return Err(Cursor::new(text).fault("expected a URI, such as \"direct:orders\"").into());
    }
    // An HTTP path is sent or matched as it is written, so its `%` escapes are not decoded.
    let path = parts(
        &mut rest,
        Some('?'),
        if scheme.text.starts_with("http") { |text| Ok(text.text.to_owned()) } else { unescape },
    )?;
    let mut options = Vec::new();
    let mut faults = Vec::new();
    let mut has_more = rest.eat("?");
    while has_more {
        let name = rest.take_while(|character| !matches!(character, '=' | '&'));
        if name.is_empty() || !rest.eat("=") {
            faults.push(name.fault("expected an option, written `name=value`"));
            rest.take_while(|character| character != '&');
        } else {
            options.push((located(name), parts(&mut rest, Some('&'), unescape)?));
        }
        has_more = rest.eat("&");
    }
    unless_faulty(Uri { scheme: located(scheme), path, options }, faults)
}

/// Parses one part of a URI on its own. Nothing in it ends the part, so it has no `%` escapes.
pub(crate) fn parse_template(text: &str) -> Parsed<Vec<Part>> {
    Ok(parts(&mut Cursor::new(text), None, |text| Ok(text.text.to_owned()))?.value)
}

fn located(written: Cursor<'_>) -> Located<String> {
    Located { value: written.text.to_owned(), range: written.range() }
}

/// Parses text, placeholders and `${..}` up to the first `end` that is outside a placeholder or
/// `${..}`.
pub(super) fn parts(
    rest: &mut Cursor<'_>,
    end: Option<char>,
    read: fn(Cursor<'_>) -> Result<String, Fault>,
) -> Result<Located<Vec<Part>>, Fault> {
    let beginning = *rest;
    let mut parts = Vec::new();
    while !rest.is_empty() && !end.is_some_and(|end| rest.text.starts_with(end)) {
        let here = *rest;
        if rest.eat("{{") {
            let inside = rest
                .take_until("}}")
                .ok_or_else(|| here.fault("this `{{` is never closed; add `}}`"))?;
            parts.push(placeholder(inside)?);
        } else if rest.text.starts_with("${") {
            let function = simple::take_function(rest)?;
            let written = rest.since(here);
            parts.push(Part::Function(function, located(written)));
        } else {
            let stops = [
                end.and_then(|end| rest.text.find(end)),
                rest.text.find("{{"),
                rest.text.find("${"),
            ];
            parts.push(Part::Text(read(
                rest.take(stops.into_iter().flatten().min().unwrap_or(rest.text.len())),
            )?));
        }
    }
    Ok(Located { value: parts, range: rest.since(beginning).range() })
}

fn placeholder(inside: Cursor<'_>) -> Result<Part, Fault> {
    let (name, default) = inside
        .text
        .split_once(':')
        .map_or((inside.text, None), |(name, default)| (name, Some(default)));
    if !is_property_name(name) || inside.text.contains("{{") {
        return Err(inside
            .fault("expected a property's name, as in `{{in.queue}}` or `{{in.queue:default}}`"));
    }
    Ok(Part::Placeholder { name: name.to_owned(), default: default.map(str::to_owned) })
}

pub(super) fn unescape(escaped: Cursor<'_>) -> Result<String, Fault> {
    let mut rest = escaped;
    let mut bytes = Vec::new();
    while let Some(plain) = rest.take_until("%") {
        bytes.extend(plain.text.bytes());
        let digits = rest.take(2);
        let is_hex =
            digits.text.len() == 2 && digits.text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let byte = u8::from_str_radix(digits.text, 16).ok().filter(|_| is_hex);
        bytes.push(byte.ok_or_else(|| {
            digits
                .fault("expected two hexadecimal digits after `%`; write `%25` for the sign itself")
        })?);
    }
    bytes.extend(rest.text.bytes());
    String::from_utf8(bytes).map_err(|_| escaped.fault("these `%` escapes are not UTF-8"))
}
