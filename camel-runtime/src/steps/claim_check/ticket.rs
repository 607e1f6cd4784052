//! `min_size` and `ticket()`: checking in only what is large.

use std::borrow::Cow;

use tokio::io::AsyncReadExt;

use crate::expression::Expression;
use crate::setup::KeyShape;
use crate::{Body, CamelError, Exchange, Value};

/// The header that holds a ticket's key. It travels through brokers to other versions of this
/// library, so its name must not change.
pub(crate) const TICKET: &str = "CamelClaimCheckTicket";

/// The key of a message that `min_size` has checked in.
pub struct Ticket;

impl Expression for Ticket {
    /// The same shape as `${body}`, because a ticket's body is also its key.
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

/// Whether the body has at least `size` bytes. It reads no more of a stream than that.
pub(super) async fn is_at_least(body: &Body, size: usize) -> Result<bool, CamelError> {
    let Body::Stream(stream) = body else { return Ok(body.as_slice()?.len() >= size) };
    let mut start = stream.open().await?.take(size as u64);
    let read = tokio::io::copy(&mut start, &mut tokio::io::sink()).await;
    Ok(read.map_err(CamelError::from_stream)? == size as u64)
}
