//! Keeps the bytes of each delivery as they pass.
//!
//! When the client cannot decode a message it drops the bytes, and Artemis can lose such a message
//! if it is rejected. With the bytes, we can make it a dead letter ourselves.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use fe2o3_amqp::types::performatives::Transfer;
use fe2o3_amqp::types::primitives::LazyValue;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const HEADER_LENGTH: usize = 8;
const TRANSFER_DESCRIPTOR: [u8; 3] = [0x00, 0x53, 0x14];

/// By delivery id, oldest first. There are no more of them than the prefetch.
#[derive(Clone, Debug, Default)]
pub(super) struct Deliveries(Arc<Mutex<VecDeque<Delivery>>>);

type Delivery = (u32, Vec<u8>);

impl Deliveries {
    /// Also forgets those before it, which were aborted.
    pub(super) fn take(&self, id: u32) -> Option<Vec<u8>> {
        let mut held = self.0.lock();
        std::iter::from_fn(|| held.pop_front())
            .find(|(held, _)| *held == id)
            .map(|(_, bytes)| bytes)
    }

    /// The connection has one receiver, so the frames of a delivery follow each other.
    fn note_frame(&self, frame: &[u8]) -> Option<()> {
        let body = frame
            .get(usize::from(*frame.get(4)?) * 4..)
            .filter(|body| body.starts_with(&TRANSFER_DESCRIPTOR))?;
        let length = serde_amqp::from_slice::<LazyValue>(body).ok()?.as_slice().len();
        let (transfer, payload): (Transfer, _) =
            (serde_amqp::from_slice(body).ok()?, body.get(length..)?);
        let mut held = self.0.lock();
        match held.back_mut().filter(|(last, _)| transfer.delivery_id.is_none_or(|id| id == *last))
        {
            Some((_, bytes)) => bytes.extend_from_slice(payload),
            None => held.push_back((transfer.delivery_id?, payload.to_vec())),
        }
        Some(())
    }
}

#[derive(Debug)]
pub(super) struct Recording<S> {
    stream: S,
    /// The start of a frame that has not all arrived.
    unfinished: Vec<u8>,
    deliveries: Option<Deliveries>,
}

impl<S> Recording<S> {
    pub(super) fn new(stream: S, deliveries: Option<&Deliveries>) -> Self {
        Self { stream, unfinished: Vec::new(), deliveries: deliveries.cloned() }
    }

    fn note(&mut self, bytes: &[u8]) {
        let Some(deliveries) = &self.deliveries else { return };
        self.unfinished.extend_from_slice(bytes);
        let mut rest = self.unfinished.as_slice();
        while let Some(start) = rest.first_chunk() {
            let length = if start == b"AMQP" { 0 } else { u32::from_be_bytes(*start) as usize };
            let Some((frame, after)) = rest.split_at_checked(length.max(HEADER_LENGTH)) else {
                break;
            };
            deliveries.note_frame(frame);
            rest = after;
        }
        self.unfinished.drain(..self.unfinished.len() - rest.len());
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Recording<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.note(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Recording<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
