//! A body as text, a little at a time, by the rule in `message/decoding.rs`.

use std::io::Cursor;

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use tokio::io::AsyncReadExt;

use crate::message::gzip::{self, Reader};
use crate::message::{Label, decoding, media_type};
use crate::{Body, CamelError, Setup};

const CHUNK: usize = 128 * 1024;

#[derive(Clone, Copy)]
pub(crate) struct TextOptions {
    pub(crate) encoding: &'static str,
    pub(crate) max_length: usize,
}

/// Defines the builder methods `encoding` and `max_length`, for a type with a field `text`.
macro_rules! text_options {
    () => {
        /// The encoding of bytes that have no byte-order mark and no declared charset. The default
        /// is UTF-8.
        #[must_use]
        pub fn encoding(mut self, encoding: &'static str) -> Self {
            self.text.encoding = encoding;
            self
        }

        /// The most bytes of one line or record. The default is 1 MiB.
        #[must_use]
        pub fn max_length(mut self, max_length: usize) -> Self {
            self.text.max_length = max_length;
            self
        }
    };
}
pub(crate) use text_options;

impl TextOptions {
    pub(crate) const DEFAULT: Self = Self { encoding: "utf-8", max_length: 1 << 20 };

    pub(crate) fn check(self, setup: &mut Setup) {
        if self.max_length == 0 {
            setup.fault("`max_length` must be at least one byte");
        }
    }
}

pub(crate) struct TextReader {
    source: Reader,
    label: Option<Label>,
    decoder: Decoder,
    bytes: Vec<u8>,
    text: String,
    consumed: usize,
    line: u64,
    follows_carriage_return: bool,
    is_at_end: bool,
    /// A decoding error. `fill` returns it after the valid text before it has been read.
    fault: Option<CamelError>,
    max_length: usize,
}

impl TextReader {
    pub(crate) async fn open(body: &Body, options: TextOptions) -> Result<Self, CamelError> {
        let body = body.encoded()?;
        let mut source: Reader = match body {
            Body::Stream(stream) => Box::pin(stream.open().await?),
            other => Box::pin(Cursor::new(other.to_bytes()?)),
        };
        let label = body.label();
        let mut chunk = body.as_slice().map_or(CHUNK, |all| all.len().clamp(1, CHUNK));
        if let Some(label) = label.filter(|label| label.is_packed()) {
            source = gzip::unpacking(source, label.max_unpacked())?;
            chunk = CHUNK;
        }
        let is_bytes = matches!(body, Body::Stream(_) | Body::Bytes(_));
        let given = || media_type::encoding_named(options.encoding).filter(|_| is_bytes);
        Ok(Self {
            source,
            label: label.cloned(),
            decoder: label.and_then(Label::charset).or_else(given).unwrap_or(UTF_8).new_decoder(),
            bytes: Vec::with_capacity(chunk),
            text: String::new(),
            consumed: 0,
            line: 1,
            follows_carriage_return: false,
            is_at_end: false,
            fault: None,
            max_length: options.max_length,
        })
    }

    #[inline]
    pub(crate) fn unread(&self) -> &str {
        &self.text[self.consumed..]
    }

    /// Whether the source has ended, so that `unread` is all that is left.
    pub(crate) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// The number of the line on which `unread` starts.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    #[inline]
    pub(crate) fn consume(&mut self, length: usize) {
        let passed = &self.text.as_bytes()[self.consumed..self.consumed + length];
        self.line += line_breaks(passed, self.follows_carriage_return);
        self.follows_carriage_return =
            passed.last().map_or(self.follows_carriage_return, |last| *last == b'\r');
        self.consumed += length;
    }

    pub(crate) fn check_length(&self, length: usize) -> Result<(), CamelError> {
        if length <= self.max_length {
            return Ok(());
        }
        Err(CamelError::LimitExceeded(format!(
            "line {}: this is longer than the `max_length` of {} bytes; is a quote or a line break missing?",
            self.line, self.max_length
        ).into()))
    }

    /// Reads the next chunk of the source and appends it to `unread`, or notes that the source has
    /// ended.
    pub(crate) async fn fill(&mut self) -> Result<(), CamelError> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        self.text.drain(..std::mem::take(&mut self.consumed));
        self.bytes.clear();
        let read = self.source.read_buf(&mut self.bytes).await;
        let is_last = read.map_err(CamelError::from_stream)? == 0;

        let before = self.text.len();
        self.text.reserve(
            self.decoder
                .max_utf8_buffer_length_without_replacement(self.bytes.len())
                .unwrap_or(4 * CHUNK),
        );
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(&self.bytes, &mut self.text, is_last);
        // ASCII text in UTF-16 with no byte-order mark is valid UTF-8, with a NUL beside each
        // character.
        if let Some(at) = self.text[before..].find('\0') {
            self.text.truncate(before + at);
            self.note_fault("holds a NUL; if it is UTF-16, set `encoding = \"utf-16le\"`");
        } else if result != DecoderResult::InputEmpty {
            let name = self.decoder.encoding().name();
            self.note_fault(&format!("is not {name}; {}", decoding::advice(self.label.as_ref())));
        }
        self.is_at_end = is_last && self.fault.is_none();
        Ok(())
    }

    fn note_fault(&mut self, problem: &str) {
        let line = self.line + line_breaks(self.unread().as_bytes(), self.follows_carriage_return);
        self.fault =
            Some(CamelError::InvalidMessage(format!("line {line}: the text {problem}").into()));
    }
}

/// Counts line breaks. CRLF counts as one, even if its CR ended the previous chunk.
#[inline]
fn line_breaks(text: &[u8], follows_carriage_return: bool) -> u64 {
    let follows_return =
        |at: usize| at.checked_sub(1).map_or(follows_carriage_return, |at| text[at] == b'\r');
    let is_break = |at: &usize| text[*at] == b'\r' || !follows_return(*at);
    memchr::memchr2_iter(b'\n', b'\r', text).filter(is_break).count() as u64
}
