//! Turns CSV text into parts, one for each record.

use super::format::Csv;
use super::layout::Layout;
use super::records::{Next, Records, too_wide};
use super::{header, sample};
use crate::engine::task::BoxFuture;
use crate::format::decoding::TextReader;
use crate::format::{BYTES_AT_A_TIME, Listed, Part, Parts};
use crate::message::media_type::{self, Family};
use crate::telemetry::logging::quoted;
use crate::{Body, CamelError, Json};

const BAD_QUOTE: &str = "a quote is never closed, or has text after it; a quote within a field is \
    written twice. If quotes are plain text in this file, set `quoting = false`";

struct CsvReader {
    text: TextReader,
    records: Records,
    layout: Layout,
    /// The JSON of the last record that had the right width.
    json: String,
    /// `None` if the header was found by its names, or a record has had the wrong width already.
    preamble: Option<Preamble>,
}

/// What tells whether the first record of the wrong width may be due to lines above the table.
struct Preamble {
    last_line: u64,
    /// Whether `columns` sets the width, so that a line of the preamble is itself the misfit.
    is_width_given: bool,
}

impl Preamble {
    /// A record that is too short, after others that fit, is more likely a fault or a footer.
    fn advice(self, line: u64, is_first: bool, is_wider: bool) -> Option<String> {
        let is_suspect = is_first || is_wider && !self.is_width_given;
        let (place, lines) = if self.is_width_given { ("below", line) } else { ("on", line - 1) };
        (is_suspect && line <= self.last_line)
            .then(|| format!("; if the table starts {place} this line, set `skip_lines = {lines}`"))
    }
}

/// Refuses a body whose media type contradicts the format. Nearly any text is valid CSV, so a server's
/// error page would otherwise be a table with no rows.
fn check_declared(declared: &str, start: &str, format: &Csv) -> Result<(), String> {
    let is_markup = matches!(media_type::family(declared), Family::Json | Family::Xml)
        || declared.starts_with("text/html");
    if is_markup && start.starts_with(['<', '{', '[']) {
        Err(format!("the body is not CSV: its media type is {}", quoted(declared)))
    } else if declared.contains("header=absent") && format.header.is_none() {
        Err("the CSV's media type says that it has no header; set `header = false`".into())
    } else {
        Ok(())
    }
}

pub(super) async fn open(
    mut text: TextReader,
    declared: &str,
    format: &Csv,
) -> Result<Box<dyn Parts>, CamelError> {
    skip_lines(&mut text, format.skip_lines).await?;
    loop {
        // The sample must not start between the CR and the LF of a line break.
        skip_breaks(&mut text);
        if text.is_at_end() || text.unread().len() >= sample::BYTES_SAMPLED {
            break;
        }
        text.fill().await?;
    }
    let samples = sample::samples(text.unread(), text.line(), text.is_at_end(), format)?;
    if text.is_at_end() && samples.iter().any(Vec::is_empty) {
        return Ok(Box::new(Listed::from(Vec::new())));
    }
    let invalid = |problem: String| CamelError::InvalidMessage(problem.into());
    check_declared(declared, text.unread(), format).map_err(invalid)?;
    let first = header::find(&samples, format).map_err(invalid)?;
    let layout = Layout::new(first, format).map_err(invalid)?;
    if format.has_header() {
        text.consume(first.end);
    }
    let has_names = !format.columns.is_empty() || !format.fields.is_empty();
    let is_header_sure = format.has_header() && has_names;
    Ok(Box::new(CsvReader {
        text,
        records: Records::new(first.delimiter, format.quoting),
        layout,
        json: String::new(),
        preamble: (!is_header_sure).then_some(Preamble {
            last_line: first.line + sample::MAX_ROWS as u64,
            is_width_given: !format.columns.is_empty(),
        }),
    }))
}

/// Passes over lines whatever they hold, since a preamble need not be CSV.
async fn skip_lines(text: &mut TextReader, count: usize) -> Result<(), CamelError> {
    let count = count as u64;
    let mut last_with_text = 0;
    while text.line() <= count {
        let unread = text.unread();
        let length = unread.find(['\n', '\r']).map_or(unread.len(), |at| at + 1);
        if !unread[..length].trim().is_empty() {
            last_with_text = text.line();
        }
        if length > 0 {
            text.consume(length);
        } else if !text.is_at_end() {
            text.fill().await?;
        } else if last_with_text == 0 || last_with_text == count {
            break;
        } else {
            // Reading this as no records would drop a file of another form without a word.
            let problem = format!("the CSV has fewer lines than its `skip_lines` of {count}");
            return Err(CamelError::InvalidMessage(problem.into()));
        }
    }
    Ok(())
}

#[inline]
fn skip_breaks(text: &mut TextReader) {
    let breaks = text.unread().bytes().take_while(|byte| matches!(byte, b'\n' | b'\r')).count();
    if breaks > 0 {
        text.consume(breaks);
    }
}

impl CsvReader {
    /// Reads the next record into `parts`, unless it is blank. Returns false if no whole record is
    /// buffered.
    fn take_record(&mut self, parts: &mut Vec<Part>) -> Result<bool, CamelError> {
        skip_breaks(&mut self.text);
        let unread = self.text.unread();
        let line = self.text.line();
        let (length, is_well_quoted) = match self.records.read(unread, self.text.is_at_end()) {
            Next::Record(length) => (length, true),
            Next::BadQuote(length) => (length, false),
            Next::Nothing => return Ok(false),
            Next::TooWide => return Err(too_wide()),
        };
        self.text.check_length(length)?;
        let written = || unread[..length].trim_end_matches(['\n', '\r']);
        let invalid =
            |problem: &str| CamelError::InvalidMessage(format!("line {line}: {problem}").into());
        // A bad quote that spans lines hides where the next record starts, so the whole split
        // fails.
        if !is_well_quoted && written().contains(['\n', '\r']) {
            return Err(invalid(BAD_QUOTE));
        }
        // `collect` would build the list elsewhere, and then copy all its unused room.
        let mut fields = smallvec::SmallVec::<[&str; 32]>::new();
        self.records.fields(unread).for_each(|field| fields.push(field));
        if !is_well_quoted || fields.iter().any(|field| !field.is_empty()) {
            let outcome = if !is_well_quoted {
                Err(BAD_QUOTE.to_owned())
            } else if let Err(problem) = self.layout.check_width(&fields) {
                let is_first = self.json.is_empty();
                let is_wider = fields.len() > self.layout.width;
                let advice =
                    self.preamble.take().and_then(|it| it.advice(line, is_first, is_wider));
                Err(problem + &advice.unwrap_or_default())
            } else {
                self.layout.write(&fields, &mut self.json)
            };
            let (body, fault) = match outcome {
                Ok(()) => (Body::Json(Json::from_valid(&self.json)), None),
                Err(problem) => (written().into(), Some(Box::new(invalid(&problem)))),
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
                    bytes += self.json.len() + size_of::<Part>();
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
