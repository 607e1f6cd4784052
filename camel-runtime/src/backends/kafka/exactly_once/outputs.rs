//! The records that one run of a source's record has sent, and that are not yet written.

use parking_lot::Mutex;

use crate::backend::StepAttempt;
use crate::backend::broker::SendFailure;
use crate::{Body, BoxError, CamelError, Exchange, Headers, Value};

/// The most that the outputs of one record may take.
const MAX_BYTES: usize = 64 << 20;
/// About what an output takes beside its bytes, so that many small ones are bounded too.
const OVERHEAD: usize = 256;

/// A record for a sink's topic.
pub(in super::super) struct Output {
    pub(super) topic: String,
    pub(super) key: Option<Vec<u8>>,
    pub(super) body: Body,
    pub(super) headers: Headers,
    pub(super) size: usize,
    attempt: StepAttempt,
}

/// An output that the broker would not take. A second run may not make the same bytes, so an output is
/// known by what the broker judges: its topic, its size, and whether it has a key.
#[derive(Clone)]
pub(super) struct Refusal {
    topic: String,
    size: usize,
    has_key: bool,
    is_of_topic: bool,
    cause: String,
}

/// The buffer that an exchange shares with its parts and its dead letter.
pub(in super::super) struct Outputs {
    connection: usize,
    /// What the broker has refused of the earlier runs of this record.
    pub(super) refusals: Vec<Refusal>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    outputs: Vec<Output>,
    size: usize,
    /// Whether the record has been acknowledged, after which no transaction would take an output.
    is_taken: bool,
}

impl Output {
    /// A `body` that is a stream must have been loaded.
    pub(in super::super) fn new(
        topic: String,
        key: Option<Vec<u8>>,
        body: &Body,
        headers: Headers,
    ) -> Self {
        let of_value = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Json(_) => value.displayed().len(),
            _ => size_of::<u64>(),
        };
        let size = OVERHEAD
            + key.as_ref().map_or(0, Vec::len)
            + body.as_slice().map_or(0, <[u8]>::len)
            + headers.iter().map(|(name, value)| name.len() + of_value(value)).sum::<usize>();
        Self { topic, key, body: body.clone(), headers, size, attempt: StepAttempt::default() }
    }
}

impl Refusal {
    pub(super) fn new(output: &Output, failure: SendFailure) -> Self {
        Self {
            topic: output.topic.clone(),
            size: output.size,
            has_key: output.key.is_some(),
            is_of_topic: matches!(failure, SendFailure::Destination(_)),
            cause: failure.cause().to_string(),
        }
    }

    fn applies_to(&self, output: &Output) -> bool {
        let is_alike = self.size == output.size && self.has_key == output.key.is_some();
        self.topic == output.topic && (self.is_of_topic || is_alike)
    }

    fn failure(&self) -> SendFailure {
        let kind = if self.is_of_topic { SendFailure::Destination } else { SendFailure::Message };
        kind(self.cause.clone().into())
    }
}

impl Outputs {
    pub(super) fn new(connection: usize, refusals: Vec<Refusal>) -> Self {
        Self { connection, refusals, held: Mutex::default() }
    }

    /// Has the exchange's source commit the output, if that source has the option and this connection,
    /// and its record is unsettled. Otherwise it returns `None`, and the sink must write the record itself.
    pub(in super::super) fn hold(
        exchange: &Exchange,
        connection: usize,
        output: impl FnOnce() -> Result<Output, BoxError>,
        explain: impl FnOnce(SendFailure) -> BoxError,
    ) -> Option<Result<(), BoxError>> {
        let (outputs, attempt) = exchange.held_sends::<Self>()?;
        if outputs.connection != connection {
            return None;
        }
        let output = match output() {
            Ok(output) => Output { attempt: attempt.clone(), ..output },
            Err(error) => return Some(Err(error)),
        };
        if let Some(refusal) = outputs.refusals.iter().find(|refusal| refusal.applies_to(&output)) {
            return Some(Err(explain(refusal.failure())));
        }
        let mut held = outputs.held.lock();
        (!held.is_taken).then(|| Ok(held.add(output, exchange.is_dead_letter())?))
    }

    /// The outputs that stand, in the order in which they were sent.
    pub(super) fn take(&self) -> Vec<Output> {
        let taken = Held { is_taken: true, ..Held::default() };
        let Held { mut outputs, .. } = std::mem::replace(&mut *self.held.lock(), taken);
        outputs.retain(|output| !output.attempt.is_taken_back());
        outputs
    }
}

impl Held {
    /// A dead letter may pass the limit, since the limit may be why it is one.
    fn add(&mut self, output: Output, is_dead_letter: bool) -> Result<(), CamelError> {
        if self.size + output.size > MAX_BYTES {
            self.outputs.retain(|output| !output.attempt.is_taken_back());
            self.size = self.outputs.iter().map(|output| output.size).sum();
        }
        let limit = if is_dead_letter { 2 * MAX_BYTES } else { MAX_BYTES };
        if self.size + output.size > limit {
            let text = format!(
                "with `exactly_once`, what one record sends to Kafka may take at most {MAX_BYTES} bytes"
            );
            return Err(CamelError::LimitExceeded(text.into()));
        }
        self.size += output.size;
        // Most records have one output, and the first push would make room for four.
        if self.outputs.is_empty() {
            self.outputs.reserve_exact(1);
        }
        self.outputs.push(output);
        Ok(())
    }
}
