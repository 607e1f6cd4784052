//! The languages inside string literals. Each is a plain function from text to a tree, and knows
//! nothing of tokens.

mod cursor;
mod date;
pub(crate) mod duration;
pub(crate) mod filter;
mod i_regexp;
pub(crate) mod json_path;
pub(crate) mod json_query;
pub(crate) mod lookalike;
pub(crate) mod paths;
pub(crate) mod pattern;
#[cfg(feature = "cron")]
pub(crate) mod schedule;
pub(crate) mod simple;
pub(crate) mod size;
pub(crate) mod uri;
pub(crate) mod url;
pub(crate) mod web;
pub(crate) mod xpath;

use std::ops::Range;

use cursor::Cursor;

/// A mistake, with the bytes of the text that it concerns.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) range: Range<usize>,
    pub(crate) message: String,
}

pub(crate) type Parsed<T> = Result<T, Vec<Fault>>;

impl Fault {
    pub(crate) fn new(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { range, message: message.into() }
    }
}

impl From<Fault> for Vec<Fault> {
    fn from(fault: Fault) -> Self {
        vec![fault]
    }
}

fn unless_faulty<T>(tree: T, faults: Vec<Fault>) -> Parsed<T> {
    if faults.is_empty() { Ok(tree) } else { Err(faults) }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// Whether `text` can name a property: it has name characters and dots, and is not empty.
fn is_property_name(text: &str) -> bool {
    !text.is_empty()
        && text.chars().all(|character| is_name_character(character) || character == '.')
}
