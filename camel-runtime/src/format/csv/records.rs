//! Splits CSV text into records and fields.
//!
//! The `csv` crate reads on past a stray quote, which joins rows silently, and keeps the quotes of a
//! field that has a space before it. So it is not used here.

use std::ops::Range;

pub(super) const MAX_FIELDS: usize = 16_384;

pub(super) struct Records {
    delimiter: u8,
    text: String,
    fields: Vec<Range<usize>>,
}

pub(super) enum Next {
    /// A whole record, of this many bytes.
    Record(usize),
    /// A quote is never closed, or has text after it. This many bytes reach the end of that line.
    BadQuote(usize),
    /// More text is needed to finish the record, or the text is empty.
    Nothing,
    TooWide,
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Records {
    pub(super) fn new(delimiter: u8) -> Self {
        Self { delimiter, text: String::new(), fields: Vec::new() }
    }

    /// Reads the record at the start of `text`. An empty line is a record of one empty field.
    pub(super) fn read(&mut self, text: &str, is_last: bool) -> Next {
        if text.is_empty() {
            return Next::Nothing;
        }
        self.text.clear();
        self.fields.clear();
        let bytes = text.as_bytes();
        let delimiter = self.delimiter;
        let mut at = 0;
        let skip = |from: usize, skips: &dyn Fn(u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| skips(**byte)).count()
        };
        let is_space = |byte: u8| matches!(byte, b' ' | b'\t') && byte != delimiter;
        loop {
            let start = self.text.len();
            at = skip(at, &is_space);
            if bytes.get(at) == Some(&b'"') {
                let Some(end) = self.read_quoted(text, at + 1) else {
                    return if is_last { Next::BadQuote(text.len()) } else { Next::Nothing };
                };
                at = skip(end, &is_space);
            } else {
                let length =
                    bytes[at..].iter().position(|byte| *byte == delimiter || is_break(*byte));
                let end = length.map_or(text.len(), |length| at + length);
                self.text.push_str(text[at..end].trim());
                at = end;
            }
            self.fields.push(start..self.text.len());
            match bytes.get(at) {
                None => return if is_last { Next::Record(at) } else { Next::Nothing },
                Some(byte) if is_break(*byte) => {
                    return Next::Record(at + 1 + usize::from(text[at..].starts_with("\r\n")));
                }
                Some(byte) if *byte != delimiter => {
                    let end = skip(at, &|byte| !is_break(byte));
                    return if end < text.len() || is_last {
                        Next::BadQuote(end)
                    } else {
                        Next::Nothing
                    };
                }
                Some(_) if self.fields.len() == MAX_FIELDS => return Next::TooWide,
                Some(_) => at += 1,
            }
        }
    }

    /// Reads a quoted field from just after its opening quote. Returns the offset after the closing
    /// one.
    fn read_quoted(&mut self, text: &str, mut at: usize) -> Option<usize> {
        loop {
            let end = at + text[at..].find('"')?;
            let is_doubled = text[end..].starts_with("\"\"");
            self.text.push_str(&text[at..end + usize::from(is_doubled)]);
            if !is_doubled {
                return Some(end + 1);
            }
            at = end + 2;
        }
    }

    /// The fields of the last record, without the spaces around them that are outside quotes.
    pub(super) fn fields(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields.iter().map(|field| &self.text[field.clone()])
    }
}
