//! Combines many messages into one, for `aggregate` and `collect`.

use std::sync::Arc;

use crate::engine::task::catch_panic;
use crate::typed::batch::Values;
use crate::{Body, BoxError, CamelError, Headers, Json, Message};

pub(super) const MAX_MESSAGES: usize = 100_000;
pub(super) const MAX_BYTES: usize = 64 << 20;

type Function = dyn Fn(Vec<Message>) -> Result<Message, BoxError> + Send + Sync;

#[derive(Clone)]
pub enum Combine {
    /// A JSON body goes in as it is, and text as a string.
    JsonArray,
    /// Each body, and a line break.
    Lines,
    With(Arc<Function>),
    /// Typed bodies, as a `Vec`.
    Values(Values),
}

pub fn combine(
    function: impl Fn(Vec<Message>) -> Result<Message, BoxError> + Send + Sync + 'static,
) -> Combine {
    Combine::With(Arc::new(function))
}

/// Collects messages one at a time, and combines them in [`Self::finish`].
#[derive(Default)]
pub(super) struct Combiner {
    pub(super) count: usize,
    pub(super) bytes: usize,
    text: String,
    /// The headers that have had the same value in every message so far.
    shared_headers: Headers,
    messages: Vec<Message>,
}

impl Combiner {
    /// Adds a message, or nothing if it fails. A body that is a stream must have been loaded.
    pub(super) fn add(&mut self, how: &Combine, message: &Message) -> Result<(), CamelError> {
        let body = &message.body;
        match how {
            Combine::With(_) => {
                let headers = message.headers.clone();
                self.messages.push(Message { body: body.encoded()?.clone(), headers });
            }
            Combine::Values(values) => {
                (values.check)(body)?;
                self.messages.push(Message::new(body.clone()));
            }
            Combine::JsonArray => {
                let item = body.to_json_text()?;
                self.text.extend([if self.count == 0 { "[" } else { "," }, &item]);
            }
            Combine::Lines => {
                let line = body.to_text()?;
                if memchr::memchr2(b'\n', b'\r', line.as_bytes()).is_none() {
                    self.text.push_str(&line);
                } else if matches!(body.encoded()?, Body::Json(_)) {
                    // In JSON a raw line break can only be white space, so it is safe to drop.
                    self.text.extend(line.split(['\n', '\r']));
                } else {
                    return Err(CamelError::InvalidMessage(
                        "a body with a line break cannot be one line of a batch".into(),
                    ));
                }
                self.text.push('\n');
            }
        }
        if self.count == 0 {
            self.shared_headers.clone_from(&message.headers);
        } else {
            self.shared_headers.keep_shared_with(&message.headers);
        }
        self.count += 1;
        self.bytes += body.loaded_len();
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        self.count >= MAX_MESSAGES || self.bytes >= MAX_BYTES
    }

    pub(super) fn finish(mut self, how: &Combine) -> Result<Message, CamelError> {
        let body = match how {
            Combine::With(function) => {
                return catch_panic(|| function(self.messages))?
                    .map_err(CamelError::from_processor);
            }
            Combine::Values(values) => catch_panic(|| (values.gather)(self.messages))??,
            Combine::Lines => self.text.into(),
            Combine::JsonArray => {
                self.text.push_str(if self.count == 0 { "[]" } else { "]" });
                Body::Json(Json::from_valid(&self.text))
            }
        };
        Ok(Message { body, headers: self.shared_headers })
    }
}
