//! Turns CSV records into JSON objects.

use super::format::{Csv, DecimalMark};
use super::header::{self, normalized};
use super::records::{Next, Records};
use crate::engine::task::BoxFuture;
use crate::format::decoding::TextReader;
use crate::format::{BYTES_AT_A_TIME, Part, Parts};
use crate::telemetry::logging::quoted;
use crate::{Body, CamelError, Json};

const BAD_QUOTE: &str =
    "a quote is never closed, or has text after it; a quote within a field is written twice";

pub(super) struct CsvReader {
    text: TextReader,
    records: Records,
    layout: Layout,
    object: Vec<u8>,
}

struct Layout {
    columns: Vec<Column>,
    width: usize,
    decimal: DecimalMark,
}

struct Column {
    name: String,
    /// What is written before the value: `{"name":` for the first column, and `,"name":` for the
    /// others.
    prefix: String,
    position: usize,
    is_number: bool,
}

impl CsvReader {
    pub(super) async fn begin(mut text: TextReader, format: &Csv) -> Result<Self, CamelError> {
        while !text.is_at_end() && text.unread().len() < header::BYTES_SEARCHED {
            text.fill().await?;
        }
        let header = header::find(text.unread(), text.is_at_end(), format)?;
        let blank = || header::Header {
            delimiter: b',',
            length: text.unread().len(),
            names: Vec::new(),
            follows_blank: false,
        };
        let header = header.unwrap_or_else(blank);
        text.consume(header.length);
        let columns = columns(&header.names, format)
            .map_err(|problem| CamelError::InvalidMessage(problem.into()))?;
        let layout = Layout { columns, width: header.names.len(), decimal: format.decimal };
        Ok(Self { text, records: Records::new(header.delimiter), layout, object: Vec::new() })
    }

    /// Reads the next record into `parts`, unless it is blank. Returns false if no whole record is
    /// buffered.
    fn take_record(&mut self, parts: &mut Vec<Part>) -> Result<bool, CamelError> {
        let breaks =
            self.text.unread().bytes().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
        self.text.consume(breaks);
        let unread = self.text.unread();
        let line = self.text.line();
        let (length, is_well_quoted) = match self.records.read(unread, self.text.is_at_end()) {
            Next::Record(length) => (length, true),
            Next::BadQuote(length) => (length, false),
            Next::Nothing => return Ok(false),
            Next::TooWide => return Err(header::too_wide()),
        };
        self.text.check_length(length)?;
        let written = unread[..length].trim_end_matches(['\n', '\r']);
        let invalid =
            |problem: &str| CamelError::InvalidMessage(format!("line {line}: {problem}").into());
        // A bad quote that spans lines hides where the next record starts, so the whole split
        // fails.
        if !is_well_quoted && written.contains(['\n', '\r']) {
            return Err(invalid(BAD_QUOTE));
        }
        let fields: smallvec::SmallVec<[&str; 32]> = self.records.fields().collect();
        if !is_well_quoted || fields.iter().any(|field| !field.is_empty()) {
            let object = if is_well_quoted {
                self.layout.write(&fields, &mut self.object)
            } else {
                Err(BAD_QUOTE.to_owned())
            };
            let (body, fault) = match object {
                Ok(object) => (Body::Json(object), None),
                Err(problem) => (written.into(), Some(Box::new(invalid(&problem)))),
            };
            parts.push(Part { body, line: Some(line), fault });
        }
        drop(fields);
        self.text.consume(length);
        Ok(true)
    }
}

impl Parts for CsvReader {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        Box::pin(async {
            loop {
                // Each object repeats the header's names, so it can be far larger than its record.
                let mut bytes = 0;
                while (parts.is_empty() || bytes < BYTES_AT_A_TIME) && self.take_record(parts)? {
                    bytes += self.object.len() + size_of::<Part>();
                }
                if !parts.is_empty() || self.text.is_at_end() {
                    return Ok(());
                }
                self.text.check_length(self.text.unread().len())?;
                self.text.fill().await?;
            }
        })
    }
}

fn columns(names: &[String], format: &Csv) -> Result<Vec<Column>, String> {
    let wanted: Vec<&str> = if format.columns.is_empty() || names.is_empty() {
        names.iter().map(String::as_str).collect()
    } else {
        format.columns.to_vec()
    };
    let keys: Vec<String> = names.iter().map(|name| normalized(name)).collect();
    let numbers: Vec<String> = format.numbers.iter().map(|name| normalized(name)).collect();
    if let Some(missing) =
        numbers.iter().position(|number| !names.is_empty() && !keys.contains(number))
    {
        return Err(format!("the CSV has no column `{}`", format.numbers[missing]));
    }
    let column = |(index, name): (usize, &str)| {
        let key = normalized(name);
        let is_match = |position: &usize| {
            if format.columns.is_empty() {
                names[*position] == name
            } else {
                keys[*position] == key
            }
        };
        let mut positions = (0..names.len()).filter(is_match);
        let (Some(position), None) = (positions.next(), positions.next()) else {
            return Err(format!("the CSV has two columns called {}", quoted(name)));
        };
        let prefix =
            format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::Value::from(name));
        Ok(Column { name: name.to_owned(), prefix, position, is_number: numbers.contains(&key) })
    };
    wanted.into_iter().enumerate().map(column).collect()
}

impl Layout {
    fn write(&self, fields: &[&str], object: &mut Vec<u8>) -> Result<Json, String> {
        if fields.len() < self.width || fields[self.width..].iter().any(|field| !field.is_empty()) {
            return Err(format!(
                "the record has {} fields, and the header {}",
                fields.len(),
                self.width
            ));
        }
        object.clear();
        for Column { name, prefix, position, is_number } in &self.columns {
            object.extend_from_slice(prefix.as_bytes());
            let field = fields[*position];
            if *is_number {
                write_number(field.trim(), self.decimal, object)
                    .map_err(|problem| format!("`{name}` is {}, {problem}", quoted(field)))?;
            } else {
                serde_json::to_writer(&mut *object, field).map_err(|error| error.to_string())?;
            }
        }
        object.push(b'}');
        std::str::from_utf8(object).map(Json::from_valid).map_err(|error| error.to_string())
    }
}

/// Writes a field as a JSON number, without rounding its digits. An empty field is null.
pub(super) fn write_number(
    field: &str,
    mark: DecimalMark,
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    if field.is_empty() {
        out.extend_from_slice(b"null");
        return Ok(());
    }
    let (sign, digits) = field
        .strip_prefix('-')
        .map_or_else(|| ("", field.strip_prefix('+').unwrap_or(field)), |digits| ("-", digits));
    let (ours, other, advice) = match mark {
        DecimalMark::Point => (
            '.',
            ',',
            "whose comma could mark decimals or thousands; for decimal commas set `decimal = Comma`",
        ),
        DecimalMark::Comma => (
            ',',
            '.',
            "whose point could mark decimals or thousands; for decimal points leave out `decimal`",
        ),
    };
    let (digits, exponent) = digits.split_at(digits.find(['e', 'E']).unwrap_or(digits.len()));
    let (whole, fraction) = digits.split_once(ours).unwrap_or((digits, ""));
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let power = exponent.get(1..).map(|power| power.strip_prefix(['+', '-']).unwrap_or(power));
    if !are_digits(whole)
        || !are_digits(fraction)
        || whole.len() + fraction.len() == 0
        || power.is_some_and(|power| power.is_empty() || !are_digits(power))
    {
        return Err(if digits.contains(other) { advice } else { "which is not a number" });
    }
    let whole =
        Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    for piece in [sign, whole, if fraction.is_empty() { "" } else { "." }, fraction, exponent] {
        out.extend_from_slice(piece.as_bytes());
    }
    Ok(())
}
