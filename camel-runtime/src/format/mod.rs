//! Reading and writing what bodies hold: text as people save it, CSV, XML, and the user's own types.

pub(crate) mod csv;
pub(crate) mod decoding;
pub(crate) mod json;
pub(crate) mod text;
pub(crate) mod xml;

use crate::engine::task::BoxFuture;
use crate::{Body, CamelError, Exchange, Setup};

/// One read of parts ends once they take this much memory.
pub(crate) const BYTES_AT_A_TIME: usize = 128 * 1024;

/// A way to take a message apart.
pub trait Splitter: Send + Sync + 'static {
    /// If so, it runs no user code and may read ahead.
    const PARSES_TEXT: bool = false;

    fn prepare(&mut self, _setup: &mut Setup) {}

    fn open(
        &self,
        exchange: &Exchange,
    ) -> impl Future<Output = Result<Box<dyn Parts>, CamelError>> + Send;
}

pub trait Parts: Send {
    /// Adds the next parts to an empty list, or none at the end. An error ends the parts.
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>>;
}

pub struct Part {
    pub(crate) body: Body,
    /// Where it starts, counting from one.
    pub(crate) line: Option<u64>,
    /// Why it cannot be read. The body is then its text as it stood.
    pub(crate) fault: Option<Box<CamelError>>,
}

/// Parts that are all at hand.
pub(crate) struct Listed(std::vec::IntoIter<Body>);

impl From<Vec<Body>> for Listed {
    fn from(bodies: Vec<Body>) -> Self {
        Self(bodies.into_iter())
    }
}

impl Parts for Listed {
    fn read_some<'a>(
        &'a mut self,
        parts: &'a mut Vec<Part>,
    ) -> BoxFuture<'a, Result<(), CamelError>> {
        parts.extend(self.0.by_ref().take(64).map(|body| Part { body, line: None, fault: None }));
        Box::pin(std::future::ready(Ok(())))
    }
}
