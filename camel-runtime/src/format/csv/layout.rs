//! Which fields of a record go into its JSON, and under which names.

use std::collections::HashSet;

use super::format::Csv;
use super::names::{positions, repeated};
use super::numbers::Marks;
use super::sample::Row;
use crate::message::byte_search::{any_byte, is_special_in_json};
use crate::telemetry::logging::quoted;

pub(super) struct Layout {
    columns: Vec<Column>,
    /// How many fields a record has.
    pub(super) width: usize,
    /// What an error calls the source of that number.
    width_source: &'static str,
    marks: Marks,
    closing: char,
}

struct Column {
    name: String,
    /// What is written before the value: `{"name":` for the first column, and `,"name":` for the
    /// others. A record that is an array has only `[` and `,`.
    prefix: String,
    position: usize,
    is_number: bool,
}

impl Layout {
    /// `first` is the header or, if the format has none, the first record.
    pub(super) fn new(first: &Row, format: &Csv) -> Result<Self, String> {
        let (columns, width, width_source, closing) = if format.has_header() {
            (named_columns(&first.cells, format)?, first.cells.len(), "the header", '}')
        } else if format.columns.is_empty() {
            ((0..first.width).map(unnamed_column).collect(), first.width, "the first record", ']')
        } else {
            let names: Vec<String> = format.columns.iter().map(|&name| name.to_owned()).collect();
            (named_columns(&names, format)?, names.len(), "`columns`", '}')
        };
        Ok(Self { columns, width, width_source, marks: format.marks, closing })
    }

    /// Says so if `fields` are too few or too many. Empty ones at the end may be spare.
    pub(super) fn check_width(&self, fields: &[&str]) -> Result<(), String> {
        let Self { width, width_source, .. } = *self;
        if fields.get(width..).is_some_and(|spare| spare.iter().all(|field| field.is_empty())) {
            return Ok(());
        }
        Err(format!("the record has {} fields, and {width_source} {width}", fields.len()))
    }

    /// Writes the JSON of a record that has passed [`Self::check_width`].
    pub(super) fn write(&self, fields: &[&str], json: &mut String) -> Result<(), String> {
        json.clear();
        for Column { name, prefix, position, is_number } in &self.columns {
            json.push_str(prefix);
            let field = fields[*position];
            if *is_number {
                self.marks
                    .write(field.trim(), json)
                    .map_err(|problem| format!("`{name}` is {}, {problem}", quoted(field)))?;
            } else {
                write_string(field, json);
            }
        }
        json.push(self.closing);
        Ok(())
    }
}

fn write_string(text: &str, json: &mut String) {
    if any_byte(text.as_bytes(), is_special_in_json) {
        json.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        json.push('"');
        json.push_str(text);
        json.push('"');
    }
}

fn unnamed_column(position: usize) -> Column {
    let prefix = if position == 0 { "[" } else { "," };
    Column { name: String::new(), prefix: prefix.to_owned(), position, is_number: false }
}

fn named_columns(header: &[String], format: &Csv) -> Result<Vec<Column>, String> {
    let (mut names, picked): (Vec<String>, Vec<usize>) = if format.columns.is_empty() {
        let mut seen = HashSet::new();
        if let Some(name) = header.iter().find(|name| !seen.insert(*name)) {
            return Err(format!("{}; name the other `columns` that you need", repeated(name)));
        }
        (header.to_vec(), (0..header.len()).collect())
    } else {
        let names = format.columns.iter().map(|&name| name.to_owned()).collect();
        (names, required_positions(format.columns, header)?)
    };
    let numbers = required_positions(format.numbers, &names)?;
    // serde knows a field by one spelling, so the column that a type's field matches is given that.
    for (field, index) in format.fields.iter().zip(positions(format.fields, &names)?) {
        if let Some(index) = index.filter(|index| !format.fields.contains(&names[*index].as_str()))
        {
            (*field).clone_into(&mut names[index]);
        }
    }
    let column = |(index, (name, position)): (usize, (String, usize))| {
        let mut prefix = String::from(if index == 0 { '{' } else { ',' });
        write_string(&name, &mut prefix);
        prefix.push(':');
        Column { name, prefix, position, is_number: numbers.contains(&index) }
    };
    Ok(names.into_iter().zip(picked).enumerate().map(column).collect())
}

fn required_positions(asked: &[&str], header: &[String]) -> Result<Vec<usize>, String> {
    let found = asked.iter().zip(positions(asked, header)?);
    found.map(|(name, at)| at.ok_or_else(|| format!("the CSV has no column `{name}`"))).collect()
}
