//! Parts that are pieces of text.

use crate::engine::task::BoxFuture;
use crate::format::decoding::{TextOptions, TextReader, text_options};
use crate::format::{Part, Parts, Splitter};
use crate::{CamelError, Exchange, Setup};

/// Each line that is not blank. A line ends in LF, CRLF or CR.
#[must_use]
pub fn lines() -> Pieces {
    Pieces { delimiter: None, text: TextOptions::DEFAULT }
}

/// Each piece between these delimiters that is not blank.
#[must_use]
pub fn delimiter(delimiter: &'static str) -> Pieces {
    Pieces { delimiter: Some(delimiter), ..lines() }
}

pub struct Pieces {
    delimiter: Option<&'static str>,
    text: TextOptions,
}

impl Pieces {
    text_options!();
}

impl Splitter for Pieces {
    const PARSES_TEXT: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        self.text.check(setup);
    }

    async fn open(&self, exchange: &Exchange) -> Result<Box<dyn Parts>, CamelError> {
        let text = TextReader::open(&exchange.input.body, self.text).await?;
        Ok(Box::new(PieceReader { text, delimiter: self.delimiter, searched: 0 }))
    }
}

struct PieceReader {
    text: TextReader,
    delimiter: Option<&'static str>,
    /// How many unread bytes have already been searched for a delimiter.
    searched: usize,
}

impl PieceReader {
    /// The length of the next piece, without its delimiter and with it.
    fn next_piece(&mut self) -> Option<(usize, usize)> {
        let unread = self.text.unread();
        let is_last = self.text.is_at_end();
        let fresh = &unread[self.searched..];
        let found = match self.delimiter {
            Some(delimiter) => fresh.find(delimiter).map(|at| (at, delimiter.len())),
            None => fresh.bytes().position(|byte| matches!(byte, b'\n' | b'\r')).map(|at| (at, 1)),
        };
        if let Some((at, length)) = found {
            let end = std::mem::take(&mut self.searched) + at;
            return Some((end, end + length));
        }
        // The chunk may end in the middle of a delimiter, so its last bytes are searched again.
        let overlap = self.delimiter.map_or(0, str::len);
        self.searched = if is_last {
            0
        } else {
            unread.floor_char_boundary(unread.len().saturating_sub(overlap))
        };
        (is_last && !unread.is_empty()).then_some((unread.len(), unread.len()))
    }
}

impl Parts for PieceReader {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        Box::pin(async {
            loop {
                while let Some((length, consumed)) = self.next_piece() {
                    self.text.check_length(length)?;
                    let piece = &self.text.unread()[..length];
                    if !piece.trim_ascii().is_empty() {
                        parts.push(Part {
                            body: piece.into(),
                            line: Some(self.text.line()),
                            fault: None,
                        });
                    }
                    self.text.consume(consumed);
                }
                if !parts.is_empty() || self.text.is_at_end() {
                    return Ok(());
                }
                self.text.check_length(self.searched)?;
                self.text.fill().await?;
            }
        })
    }
}
