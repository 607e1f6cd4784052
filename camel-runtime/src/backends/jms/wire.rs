//! The socket of a source. It keeps the bytes of each message for our own decoder, and passes the
//! frames to the client without them.
//!
//! The client's decoder has no limit on depth. It also drops the bytes of a message that it cannot
//! decode, and we need those for a dead letter, since Artemis can lose a rejected message.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use fe2o3_amqp::connection::DEFAULT_MAX_FRAME_SIZE;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::encoding::{Item, Malformed};

/// The size of a frame's header: its length, the offset of its body in words, its type and its
/// channel.
const HEADER_LENGTH: usize = 8;

/// The bytes of received messages with their delivery ids, oldest first. The prefetch bounds their
/// number.
#[derive(Clone, Debug, Default)]
pub(super) struct Deliveries(Arc<Mutex<VecDeque<Delivery>>>);

type Delivery = (u64, Vec<u8>);

impl Deliveries {
    /// Removes and returns a delivery's bytes. Earlier deliveries were aborted, and are discarded.
    pub(super) fn take(&self, id: u32) -> Option<Vec<u8>> {
        let mut held = self.0.lock();
        std::iter::from_fn(|| held.pop_front())
            .find(|(held, _)| *held == u64::from(id))
            .map(|(_, bytes)| bytes)
    }

    /// Stores any message bytes in the frame, and returns the frame without them.
    fn keep<'a>(&self, frame: &'a [u8]) -> Result<&'a [u8], Malformed> {
        let body = frame.get(usize::from(frame[4]) * 4..).filter(|_| frame[4] >= 2);
        let mut payload = body.ok_or("a frame's body is outside it")?;
        if payload.is_empty() {
            return Ok(frame);
        }
        let (descriptor, performative) = Item::take(&mut payload)?.described()?;
        if !descriptor.is_descriptor(0x14, "amqp:transfer:list") {
            return Ok(frame);
        }
        let [_, id] = performative.fields()?;
        let id = id.to_value()?.as_u64();
        let mut held = self.0.lock();
        // The connection has one receiver, so the frames of a delivery follow each other.
        match held.back_mut().filter(|(last, _)| id.is_none_or(|id| id == *last)) {
            Some((_, bytes)) => bytes.extend_from_slice(payload),
            None => held.push_back((id.ok_or("a delivery has no id")?, payload.to_vec())),
        }
        Ok(&frame[..frame.len() - payload.len()])
    }
}

#[derive(Debug)]
pub(super) struct Wire<S> {
    stream: S,
    deliveries: Deliveries,
    /// The start of a frame that has not all arrived.
    unfinished: BytesMut,
    for_client: BytesMut,
}

impl<S> Wire<S> {
    pub(super) fn new(stream: S, deliveries: Deliveries) -> Self {
        Self { stream, deliveries, unfinished: BytesMut::new(), for_client: BytesMut::new() }
    }

    fn pass_whole_frames(&mut self) -> Result<(), Malformed> {
        while let Some(header) = self.unfinished.first_chunk::<HEADER_LENGTH>() {
            if header.starts_with(b"AMQP") {
                self.for_client.extend_from_slice(header);
                self.unfinished.advance(HEADER_LENGTH);
                continue;
            }
            let length = (&header[..]).get_u32() as usize;
            if !(HEADER_LENGTH..=DEFAULT_MAX_FRAME_SIZE as usize).contains(&length) {
                return Err("a frame has an impossible length");
            }
            let Some(frame) = self.unfinished.get(..length) else { break };
            let rest = self.deliveries.keep(frame)?;
            let shortened = u32::try_from(rest.len()).unwrap_or(u32::MAX);
            self.for_client.extend_from_slice(&shortened.to_be_bytes());
            self.for_client.extend_from_slice(&rest[size_of::<u32>()..]);
            self.unfinished.advance(length);
        }
        Ok(())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Wire<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        while self.for_client.is_empty() {
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            if buffer.filled().len() == before {
                return Poll::Ready(Ok(()));
            }
            self.unfinished.extend_from_slice(&buffer.filled()[before..]);
            buffer.set_filled(before);
            self.pass_whole_frames().map_err(|problem| {
                io::Error::other(format!("the broker's answer is not AMQP 1.0: {problem}"))
            })?;
        }
        let count = self.for_client.len().min(buffer.remaining());
        buffer.put_slice(&self.for_client[..count]);
        self.for_client.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Wire<S> {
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
