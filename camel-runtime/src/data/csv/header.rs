//! Finding the header, below any title, and the delimiter.

use super::format::Csv;
use super::records::{Next, Records};
use crate::logging::quoted;
use crate::setup::listing;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const ROWS_SEARCHED: usize = 20;

pub(super) struct Header {
    pub(super) delimiter: u8,
    /// How many bytes it and what is above it take.
    pub(super) length: usize,
    pub(super) names: Vec<String>,
}

/// `Order ID`, `order-id` and `orderId` are one name.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The first rows that are not blank, each as if it were the header.
fn rows(text: &str, is_last: bool, delimiter: u8) -> Vec<Header> {
    let (mut records, mut length, mut rows) = (Records::new(delimiter), 0, Vec::new());
    while rows.len() < ROWS_SEARCHED
        && let Next::Record(read) = records.read(&text[length..], is_last)
    {
        length += read;
        let mut names: Vec<String> = records.fields().map(str::to_owned).collect();
        while names.pop_if(|last| last.is_empty()).is_some() {}
        if !names.is_empty() {
            rows.push(Header { delimiter, length, names });
        }
    }
    rows
}

/// `None` if the text is blank.
pub(super) fn find(text: &str, is_last: bool, format: &Csv) -> Result<Option<Header>, String> {
    let delimiters = format.delimiter.as_ref().map_or(DELIMITERS.as_slice(), std::slice::from_ref);
    let readings: Vec<Vec<Header>> =
        delimiters.iter().map(|delimiter| rows(text, is_last, *delimiter)).collect();
    if is_last && readings.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    if format.columns.is_empty() {
        first_full_row(readings)
    } else {
        row_with(format.columns, readings)
    }
    .map(Some)
}

fn row_with(columns: &[&str], readings: Vec<Vec<Header>>) -> Result<Header, String> {
    let missing = |row: &Header| -> Vec<&str> {
        let names: Vec<String> = row.names.iter().map(|name| folded(name)).collect();
        columns.iter().copied().filter(|column| !names.contains(&folded(column))).collect()
    };
    let nearest = readings.into_iter().flatten().min_by_key(|row| (missing(row).len(), row.length));
    let nearest = nearest.ok_or("the CSV has no header in its first 128 KiB")?;
    match missing(&nearest).as_slice() {
        [] => Ok(nearest),
        missing => Err(format!(
            "the CSV has no header with {}; the nearest is {}",
            listing(missing),
            quoted(&nearest.names.join(","))
        )),
    }
}

/// With no columns to look for, a title is told by having only one cell.
fn first_full_row(readings: Vec<Vec<Header>>) -> Result<Header, String> {
    let is_wide = |row: &Header| row.names.len() > 1;
    let mut fits: Vec<(Header, bool)> = Vec::new();
    let mut single_column = None;
    for rows in readings {
        let has_wide_rows = rows.iter().any(is_wide);
        let is_table =
            rows.iter().skip_while(|row| !is_wide(row)).skip(1).any(is_wide) || rows.len() == 1;
        let mut rows = rows.into_iter().enumerate();
        if has_wide_rows {
            fits.extend(
                rows.find(|(_, row)| is_wide(row))
                    .map(|(index, row)| (row, index == 0 || is_table)),
            );
        } else {
            single_column = single_column.or(rows.next().map(|(_, row)| row));
        }
    }
    fits.sort_by_key(|(row, _)| row.length);
    match fits.as_slice() {
        [] => single_column.ok_or_else(|| "the CSV has no header in its first 128 KiB".to_owned()),
        [(first, _), (second, _), ..] if first.length == second.length => Err(
            "the CSV's header has two kinds of delimiter; set `delimiter`, or name the `columns`"
                .into(),
        ),
        [(first, is_sure), ..]
            if !is_sure || first.names.iter().any(|name| name.parse::<f64>().is_ok()) =>
        {
            Err(format!(
                "cannot tell whether {} is the CSV's header; name the `columns`",
                quoted(&first.names.join(","))
            ))
        }
        _ => Ok(fits.swap_remove(0).0),
    }
}
