//! Finds the header row, which may be below a title, and the delimiter.

use super::format::Csv;
use super::records::{MAX_FIELDS, Next, Records};
use crate::CamelError;
use crate::setup::listing;
use crate::telemetry::logging::quoted;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Stands for a row with a bad quote, as its only cell. Quoted fields look like that when they are
/// read with the wrong delimiter.
const MISQUOTED: &str = "\"";
const ROWS_SEARCHED: usize = 20;
pub(super) const BYTES_SEARCHED: usize = 128 * 1024;
const NO_HEADER: &str = "the CSV has no header in its first 128 KiB";

pub(super) struct Header {
    pub(super) delimiter: u8,
    /// The bytes from the start of the text to the end of this row.
    pub(super) length: usize,
    pub(super) names: Vec<String>,
    pub(super) follows_blank: bool,
}

/// Drops case and punctuation, so that `Order ID`, `order-id` and `orderId` are one name.
pub(super) fn normalized(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub(super) fn too_wide() -> CamelError {
    CamelError::LimitExceeded(format!("a CSV record has at most {MAX_FIELDS} fields").into())
}

/// The first rows that are not blank, each as if it were the header.
fn rows(text: &str, is_last: bool, delimiter: u8) -> Result<Vec<Header>, CamelError> {
    let mut records = Records::new(delimiter);
    let mut length = 0;
    let mut rows = Vec::new();
    let mut follows_blank = false;
    while rows.len() < ROWS_SEARCHED {
        let rest = &text[length..];
        let (read, mut names): (_, Vec<String>) = match records.read(rest, is_last) {
            Next::Record(read) => {
                (read, records.fields().map(|name| name.trim().to_owned()).collect())
            }
            Next::BadQuote(read) => (read, vec![MISQUOTED.to_owned()]),
            Next::TooWide if rows.is_empty() => return Err(too_wide()),
            Next::TooWide | Next::Nothing => break,
        };
        length += read;
        while names.pop_if(|last| last.is_empty()).is_some() {}
        let is_blank = names.is_empty();
        rows.extend((!is_blank).then_some(Header { delimiter, length, names, follows_blank }));
        follows_blank = is_blank;
    }
    Ok(rows)
}

/// Finds the header. Returns `None` if the text is blank.
pub(super) fn find(text: &str, is_last: bool, format: &Csv) -> Result<Option<Header>, CamelError> {
    let delimiters = format.delimiter.as_ref().map_or(DELIMITERS.as_slice(), std::slice::from_ref);
    let rows_by_delimiter = delimiters
        .iter()
        .map(|delimiter| rows(text, is_last, *delimiter))
        .collect::<Result<Vec<_>, _>>()?;
    if is_last && rows_by_delimiter.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    let header = match (format.columns, format.fields) {
        ([], []) => first_full_row(rows_by_delimiter),
        // A type's field may have a default, so its column may be missing.
        ([], fields) => row_with(fields, fields.len() - 1, rows_by_delimiter),
        (columns, _) => row_with(columns, 0, rows_by_delimiter),
    };
    match header.map_err(|problem| CamelError::InvalidMessage(problem.into()))? {
        header if header.names == [MISQUOTED] => {
            Err(CamelError::InvalidMessage("the CSV's header has a stray quote".into()))
        }
        header => Ok(Some(header)),
    }
}

/// The first row with the most of `columns`. It may lack up to `max_missing` of them.
fn row_with(
    columns: &[&str],
    max_missing: usize,
    rows_by_delimiter: Vec<Vec<Header>>,
) -> Result<Header, String> {
    let missing = |row: &Header| -> Vec<&str> {
        let names: Vec<String> = row.names.iter().map(|name| normalized(name)).collect();
        columns.iter().copied().filter(|column| !names.contains(&normalized(column))).collect()
    };
    let is_unsplit = |row: &Header| {
        row.names.iter().any(|name| name.bytes().any(|byte| DELIMITERS.contains(&byte)))
    };
    let nearest = rows_by_delimiter
        .into_iter()
        .flatten()
        .min_by_key(|row| (missing(row).len(), row.length, is_unsplit(row)));
    let nearest = nearest.ok_or(NO_HEADER)?;
    match missing(&nearest).as_slice() {
        missing if missing.len() <= max_missing => Ok(nearest),
        missing => Err(format!(
            "the CSV has no header with {}; the nearest is {}",
            listing(missing),
            quoted(&nearest.names.join(","))
        )),
    }
}

fn is_wide(row: &Header) -> bool {
    row.names.len() > 1
}

fn is_number(cell: &str) -> bool {
    cell.contains(|character: char| character.is_ascii_digit()) && cell.parse::<f64>().is_ok()
}

/// Whether the row at `index`, the first with more than one cell, is certainly the header.
fn is_surely_header(rows: &[Header], index: usize) -> bool {
    let row = &rows[index];
    let below = &rows[index + 1..];
    // Several one-cell rows directly above it may be a table of one column, and not a title.
    let is_under_title = (index == 1 || row.follows_blank) && below.iter().any(is_wide);
    // This row may be a title that contains a delimiter. The sign is that the next row has words in
    // a column where all later rows have numbers, so the next row is the header.
    let is_title = below.split_first().is_some_and(|(next, rest)| {
        let is_numeric = |column: usize| {
            rest.iter().all(|row| row.names.get(column).is_some_and(|cell| is_number(cell)))
        };
        let is_words = next.names.iter().all(|cell| !cell.is_empty() && !is_number(cell));
        is_words && !rest.is_empty() && (0..next.names.len()).any(is_numeric)
    });
    (index == 0 || is_under_title) && !is_title && !row.names.iter().any(|name| is_number(name))
}

/// Finds the header when no `columns` are named. Rows of one cell above it are taken for a title.
fn first_full_row(rows_by_delimiter: Vec<Vec<Header>>) -> Result<Header, String> {
    let mut candidates: Vec<(Header, bool)> = Vec::new();
    let mut single_column = None;
    for mut rows in rows_by_delimiter {
        match rows.iter().position(is_wide) {
            Some(index) => {
                let is_sure = is_surely_header(&rows, index);
                candidates.push((rows.swap_remove(index), is_sure));
            }
            None => single_column = single_column.or(rows.into_iter().next()),
        }
    }
    candidates.sort_by_key(|(row, _)| row.length);
    match candidates.as_slice() {
        [] => single_column.ok_or_else(|| NO_HEADER.to_owned()),
        [(first, _), (second, _), ..] if first.length == second.length => Err(
            "the CSV's header has two kinds of delimiter; set `delimiter`, or name the `columns`"
                .into(),
        ),
        [(first, false), ..] => Err(format!(
            "cannot tell whether {} is the CSV's header; name the `columns`",
            quoted(&first.names.join(","))
        )),
        _ => Ok(candidates.swap_remove(0).0),
    }
}
