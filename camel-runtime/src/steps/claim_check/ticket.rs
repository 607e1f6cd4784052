//! `min_size` and `ticket()`: checking in only what is large.

use std::borrow::Cow;

use tokio::io::AsyncReadExt;

use crate::expression::Expression;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Value};

/// Holds the key. It crosses brokers, so its name is a stored format.
pub(super) const TICKET: &str = "CamelClaimCheckTicket";

/// The key of a message that `min_size` has checked in.
pub struct Ticket;

impl Expression for Ticket {
    /// The body of a ticket is its key too.
    fn shape(&self) -> KeyShape {
        KeyShape::Body
    }

    fn is_ticket(&self) -> bool {
        true
    }

    fn value<'a>(&'a self, exchange: &'a Exchange) -> Result<Cow<'a, Value>, CamelError> {
        Ok(Cow::Borrowed(exchange.input.headers.get(TICKET).unwrap_or(&Value::Null)))
    }
}

/// Reads no more of a stream than it takes to tell.
pub(super) async fn is_at_least(body: &Body, size: usize) -> Result<bool, CamelError> {
    let Body::Stream(stream) = body else { return Ok(body.as_slice()?.len() >= size) };
    let mut start = stream.open().await?.take(size as u64);
    let read = tokio::io::copy(&mut start, &mut tokio::io::sink()).await;
    Ok(read.map_err(CamelError::from_stream)? == size as u64)
}
