//! Text to fields.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

const MOST_FIELDS: usize = 16_384;

pub(super) struct Records {
    reader: Reader,
    fields: Vec<u8>,
    ends: Vec<usize>,
    /// How many bytes and fields the record has.
    filled: (usize, usize),
}

pub(super) enum Next {
    /// It took this many bytes.
    Record(usize),
    /// The record is not whole, or there is none.
    Nothing,
    TooWide,
}

impl Records {
    pub(super) fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { reader, fields: Vec::new(), ends: vec![0; 64], filled: (0, 0) }
    }

    /// Reads the record at the start of `text`.
    pub(super) fn read(&mut self, text: &str, is_last: bool) -> Next {
        let (mut rest, mut filled) = (text.as_bytes(), (0, 0));
        loop {
            if rest.is_empty() && !is_last {
                self.reader.reset();
                return Next::Nothing;
            }
            let (result, read, bytes, ends) = self.reader.read_record(
                rest,
                &mut self.fields[filled.0..],
                &mut self.ends[filled.1..],
            );
            (rest, filled) = (&rest[read..], (filled.0 + bytes, filled.1 + ends));
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.fields.resize(2 * self.fields.len() + 1024, 0),
                ReadRecordResult::OutputEndsFull if self.ends.len() >= MOST_FIELDS => {
                    return Next::TooWide;
                }
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::End => return Next::Nothing,
                ReadRecordResult::Record => {
                    self.filled = filled;
                    return Next::Record(text.len() - rest.len());
                }
            }
        }
    }

    /// The fields of the last record, without the spaces around them.
    pub(super) fn fields(&self) -> impl Iterator<Item = &str> + Clone {
        // Only ASCII has been taken out of valid text.
        let all = std::str::from_utf8(&self.fields[..self.filled.0]).unwrap_or_default();
        let ends = &self.ends[..self.filled.1];
        let starts = std::iter::once(&0).chain(ends);
        starts.zip(ends).map(move |(start, end)| all.get(*start..*end).unwrap_or_default().trim())
    }
}
