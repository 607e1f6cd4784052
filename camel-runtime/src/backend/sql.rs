//! An SQL statement as the macro has built it, the values of its parameters, and its rows.

use std::borrow::Cow;
use std::{fmt, io};

use smallvec::SmallVec;

use crate::expression::Expression;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Setup, Value};

/// A statement whose text is fixed when the program is compiled. A message supplies only the values
/// of its parameters.
pub struct SqlStatement {
    /// It has `$1`, `$2` and so on in place of the parameters.
    pub text: &'static str,
    /// In the order of their numbers.
    pub parameters: Vec<SqlParameter>,
    /// Whether its rows are wanted.
    pub gives_rows: bool,
    /// False for a query that only reads tables, as far as its text shows.
    pub may_write: bool,
    /// Whether all that it does ends with its transaction, as with `SET LOCAL`.
    pub needs_transaction: bool,
}

/// One `${..}` of a statement.
pub struct SqlParameter {
    value: Box<dyn Expression>,
    is_whole: bool,
    is_body: bool,
    /// As the route spells it.
    pub written: &'static str,
    /// The `a` of `${body.a.b}`.
    pub field: Option<&'static str>,
    /// Whether it reads the body, in a place that decides which rows are changed.
    pub picks_rows: bool,
}

/// The value of a parameter for one message.
pub struct SqlArgument<'a> {
    /// The value.
    pub value: Cow<'a, Value>,
    /// Whether it is a whole body, header or property, whose text may spell JSON. Any other text
    /// stands for a JSON string.
    pub is_whole: bool,
}

impl SqlStatement {
    /// For the macro.
    #[must_use]
    pub fn new(
        text: &'static str,
        parameters: Vec<SqlParameter>,
        gives_rows: bool,
        may_write: bool,
        needs_transaction: bool,
    ) -> Self {
        Self { text, parameters, gives_rows, may_write, needs_transaction }
    }

    /// Resolves what the parameters name.
    pub fn prepare(&mut self, setup: &mut Setup) {
        for parameter in &mut self.parameters {
            parameter.value.prepare(setup);
            parameter.is_body = parameter.value.shape() == KeyShape::Body;
        }
    }

    /// The value of each parameter. A stream must have been loaded.
    ///
    /// # Errors
    /// If one cannot be read from the message.
    pub fn arguments<'a>(
        &'a self,
        exchange: &'a Exchange,
    ) -> Result<SmallVec<[SqlArgument<'a>; 8]>, CamelError> {
        let mut arguments = SmallVec::new();
        for parameter in &self.parameters {
            let value = parameter.value.value(exchange)?;
            let is_json_string = parameter.is_body
                && matches!(*value, Value::Text(_))
                && matches!(exchange.input.body.encoded()?, Body::Json(_));
            arguments.push(SqlArgument { value, is_whole: parameter.is_whole && !is_json_string });
        }
        Ok(arguments)
    }
}

impl SqlParameter {
    /// For the macro.
    pub fn new(
        value: impl Expression,
        written: &'static str,
        is_whole: bool,
        field: Option<&'static str>,
        picks_rows: bool,
    ) -> Self {
        Self { value: Box::new(value), is_whole, is_body: false, written, field, picks_rows }
    }
}

/// JSON that is being written. It refuses what would pass its limit, since a value of a few bytes can
/// have a very long text.
#[derive(Debug)]
pub struct JsonBuffer {
    bytes: Vec<u8>,
    limit: usize,
    is_full: bool,
}

impl JsonBuffer {
    /// It takes at most `limit` bytes.
    #[must_use]
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::with_capacity(256), limit, is_full: false }
    }

    /// What has been written, or `None` if something was refused.
    #[must_use]
    pub fn written(&self) -> Option<&[u8]> {
        (!self.is_full).then_some(&self.bytes)
    }

    /// Makes it as new, but keeps its memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.is_full = false;
    }
}

impl io::Write for JsonBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.is_full |= self.bytes.len() + bytes.len() > self.limit;
        if self.is_full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The rows of one statement, as JSON with commas between them.
#[derive(Debug)]
pub struct SqlRows {
    json: JsonBuffer,
    count: usize,
    limits: RowLimits,
}

/// How many rows a statement may give, and in which form.
#[derive(Clone, Copy, Debug)]
pub struct RowLimits {
    /// The most rows.
    pub max_rows: usize,
    /// The most bytes of JSON.
    pub max_size: usize,
    /// Whether a row is the value of its only column. Otherwise it is an object.
    pub as_values: bool,
}

impl SqlRows {
    /// No rows.
    #[must_use]
    pub fn new(limits: RowLimits) -> Self {
        // One byte is kept for the closing bracket.
        let mut json = JsonBuffer::new(limits.max_size.saturating_sub(1));
        json.bytes.push(b'[');
        Self { json, count: 0, limits }
    }

    /// Adds the row that `write` writes. That is told whether to write only the row's value.
    ///
    /// # Errors
    /// Those of `write`, or if a limit is passed.
    pub fn push(
        &mut self,
        write: impl FnOnce(&mut JsonBuffer, bool) -> Result<(), CamelError>,
    ) -> Result<(), CamelError> {
        let RowLimits { max_rows, max_size, as_values } = self.limits;
        let too_much = |problem: String| Err(CamelError::LimitExceeded(problem.into()));
        if self.count == max_rows {
            return too_much(format!(
                "the statement gives more than {max_rows} rows; add a `LIMIT`, or raise `max_rows`"
            ));
        }
        if self.count > 0 {
            self.json.bytes.push(b',');
        }
        self.count += 1;
        let written = write(&mut self.json, as_values);
        if self.json.is_full {
            return too_much(format!(
                "the statement's rows have more than {max_size} bytes as JSON; select less, or raise `max_size`"
            ));
        }
        written
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn into_array(mut self) -> Result<String, CamelError> {
        self.json.bytes.push(b']');
        String::from_utf8(self.json.bytes)
            .map_err(|_| CamelError::InvalidMessage("a row has text that is not UTF-8".into()))
    }
}

impl fmt::Debug for SqlStatement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl fmt::Debug for SqlParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.written)
    }
}

/// It leaves out the value, which may be a secret.
impl fmt::Debug for SqlArgument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlArgument").finish_non_exhaustive()
    }
}
