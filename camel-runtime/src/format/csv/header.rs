//! Finding the header, below any title, and the delimiter.

use super::format::Csv;
use super::records::{MAX_FIELDS, Next, Records};
use crate::CamelError;
use crate::setup::listing;
use crate::telemetry::logging::quoted;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The one cell of a row with a bad quote, which is how quoted fields look with the wrong delimiter.
const MISQUOTED: &str = "\"";
const ROWS_SEARCHED: usize = 20;
pub(super) const BYTES_SEARCHED: usize = 128 * 1024;
const NO_HEADER: &str = "the CSV has no header in its first 128 KiB";

pub(super) struct Header {
    pub(super) delimiter: u8,
    /// How many bytes it and what is above it take.
    pub(super) length: usize,
    pub(super) names: Vec<String>,
    pub(super) follows_blank: bool,
}

/// `Order ID`, `order-id` and `orderId` are one name.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn too_wide() -> CamelError {
    CamelError::LimitExceeded(format!("a CSV record has at most {MAX_FIELDS} fields").into())
}

/// The first rows that are not blank, each as if it were the header.
fn rows(text: &str, is_last: bool, delimiter: u8) -> Result<Vec<Header>, CamelError> {
    let (mut records, mut length, mut rows) = (Records::new(delimiter), 0, Vec::new());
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

/// `None` if the text is blank.
pub(super) fn find(text: &str, is_last: bool, format: &Csv) -> Result<Option<Header>, CamelError> {
    let delimiters = format.delimiter.as_ref().map_or(DELIMITERS.as_slice(), std::slice::from_ref);
    let readings = delimiters
        .iter()
        .map(|delimiter| rows(text, is_last, *delimiter))
        .collect::<Result<Vec<_>, _>>()?;
    if is_last && readings.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    let header = if format.columns.is_empty() {
        first_full_row(readings)
    } else {
        row_with(format.columns, readings)
    };
    match header.map_err(|problem| CamelError::InvalidMessage(problem.into()))? {
        header if header.names == [MISQUOTED] => {
            Err(CamelError::InvalidMessage("the CSV's header has a stray quote".into()))
        }
        header => Ok(Some(header)),
    }
}

fn row_with(columns: &[&str], readings: Vec<Vec<Header>>) -> Result<Header, String> {
    let missing = |row: &Header| -> Vec<&str> {
        let names: Vec<String> = row.names.iter().map(|name| folded(name)).collect();
        columns.iter().copied().filter(|column| !names.contains(&folded(column))).collect()
    };
    let is_unsplit = |row: &Header| {
        row.names.iter().any(|name| name.bytes().any(|byte| DELIMITERS.contains(&byte)))
    };
    let nearest = readings
        .into_iter()
        .flatten()
        .min_by_key(|row| (missing(row).len(), row.length, is_unsplit(row)));
    let nearest = nearest.ok_or(NO_HEADER)?;
    match missing(&nearest).as_slice() {
        [] => Ok(nearest),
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
    cell.contains(|letter: char| letter.is_ascii_digit()) && cell.parse::<f64>().is_ok()
}

/// Whether the first wide row, at `index`, can be nothing but the header.
fn is_surely_header(rows: &[Header], index: usize) -> bool {
    let (row, below) = (&rows[index], &rows[index + 1..]);
    // Several narrow rows right above it may be a table of one column.
    let is_under_title = (index == 1 || row.follows_blank) && below.iter().any(is_wide);
    // A title may hold a delimiter. The row below it then has words where all the rest have numbers.
    let is_title = below.split_first().is_some_and(|(next, rest)| {
        let is_numeric = |column: usize| {
            rest.iter().all(|row| row.names.get(column).is_some_and(|cell| is_number(cell)))
        };
        let is_words = next.names.iter().all(|cell| !cell.is_empty() && !is_number(cell));
        is_words && !rest.is_empty() && (0..next.names.len()).any(is_numeric)
    });
    (index == 0 || is_under_title) && !is_title && !row.names.iter().any(|name| is_number(name))
}

/// With no columns to look for, a title is told by having only one cell.
fn first_full_row(readings: Vec<Vec<Header>>) -> Result<Header, String> {
    let mut fits: Vec<(Header, bool)> = Vec::new();
    let mut single_column = None;
    for mut rows in readings {
        match rows.iter().position(is_wide) {
            Some(index) => {
                let is_sure = is_surely_header(&rows, index);
                fits.push((rows.swap_remove(index), is_sure));
            }
            None => single_column = single_column.or(rows.into_iter().next()),
        }
    }
    fits.sort_by_key(|(row, _)| row.length);
    match fits.as_slice() {
        [] => single_column.ok_or_else(|| NO_HEADER.to_owned()),
        [(first, _), (second, _), ..] if first.length == second.length => Err(
            "the CSV's header has two kinds of delimiter; set `delimiter`, or name the `columns`"
                .into(),
        ),
        [(first, false), ..] => Err(format!(
            "cannot tell whether {} is the CSV's header; name the `columns`",
            quoted(&first.names.join(","))
        )),
        _ => Ok(fits.swap_remove(0).0),
    }
}
