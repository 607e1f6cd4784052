//! Camel's Simple language: templates here, what stands in `${..}` in `function`, and conditions
//! in `predicate`.

mod camel;
mod exception;
mod file;
mod function;
pub(crate) mod json;
pub(crate) mod method;
pub(crate) mod predicate;

pub(super) use function::take as take_function;
pub(crate) use function::{Derived, Function, before_size};

use super::{Cursor, Fault, Parsed, is_property_name, unless_faulty};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Function(Function),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

impl Template {
    pub(crate) fn of(function: Function) -> Self {
        Self(vec![Piece::Function(function)])
    }

    /// What its functions read. See [`Function::source`].
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Function> {
        self.functions().map(Function::source)
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = &Function> {
        self.0.iter().filter_map(|piece| {
            if let Piece::Function(function) = piece { Some(function) } else { None }
        })
    }

    /// Whether the template gives the same value for every message.
    pub(crate) fn is_constant(&self) -> bool {
        self.functions().all(Function::is_constant)
    }
}

pub(crate) fn parse_template(text: &str) -> Parsed<Template> {
    template(Cursor::new(text))
}

fn template(mut rest: Cursor<'_>) -> Parsed<Template> {
    let mut pieces = Vec::new();
    let mut faults = Vec::new();
    while !rest.is_empty() {
        let text = rest.take(rest.text.find("${").unwrap_or(rest.text.len()));
        if !text.is_empty() {
            faults.extend(misspelt_function(text));
            if !pieces.is_empty() {
                faults.extend(camel::operator_after_function(text, rest.is_empty()));
            }
            pieces.push(Piece::Text(text.text.to_owned()));
        }
        if !rest.is_empty() {
            match function::take(&mut rest) {
                Ok(function) => pieces.push(Piece::Function(function)),
                Err(fault) => faults.push(fault),
            }
        }
    }
    unless_faulty(Template(pieces), faults)
}

/// Refuses `$simple{..}` and `{{name}}`. Camel fills those in, and here they would silently be
/// plain text.
fn misspelt_function(text: Cursor<'_>) -> Option<Fault> {
    let mut rest = text;
    if let Some(start) = text.text.find("$simple{") {
        rest.take(start);
        return Some(rest.take("$simple{".len()).fault("write `${` for `$simple{`"));
    }
    while rest.take_until("{{").is_some() {
        let inside = { rest }.take_until("}}")?;
        if inside
            .text
            .split(':')
            .next()
            .is_some_and(|name| is_property_name(name) && name.starts_with(char::is_alphabetic))
        {
            let property = inside.text;
            return Some(inside.fault(format!(
                "`{{{{..}}}}` is for URIs, numbers, durations, sizes and flags; write `${{properties:{property}}}` for the property, or use `constant(..)` for the text itself"
            )));
        }
    }
    None
}
