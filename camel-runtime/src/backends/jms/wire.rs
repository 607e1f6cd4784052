//! The socket of a connection. It notes what the broker offers, which the client does not pass on.
//! For a source it also keeps the bytes of each message for our own decoder, and passes the frames
//! to the client without them.
//!
//! The client's decoder has no limit on depth. It also drops the bytes of a message that it cannot
//! decode, and we need those for a dead letter, since Artemis can lose a rejected message.
//!
//! Lastly, the client refuses two links of one name, which a request and its response need. So the
//! second has an alias, which is changed here.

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
use super::offer::Offer;
use crate::LeaseOwner;

/// The size of a frame's header: its length, the offset of its body in words, its type and its
/// channel.
const HEADER_LENGTH: usize = 8;

/// What has been noted of the broker's frames. Clones share it.
#[derive(Clone, Debug)]
pub(super) struct Notes(Arc<Mutex<Noted>>);

#[derive(Debug, Default)]
struct Noted {
    offer: Option<Offer>,
    /// The capabilities that the broker offered on the link that was attached last.
    link_capabilities: Vec<String>,
    alias: Option<Alias>,
    keeps_messages: bool,
    /// The channel of the first session, which is the one that a source reads.
    channel: Option<[u8; 2]>,
    /// The bytes of received messages with their delivery ids, oldest first. The prefetch bounds
    /// their number.
    deliveries: VecDeque<(u64, Vec<u8>)>,
}

/// Two names for the link that is being attached. They are of one length, and too random to occur in
/// any other frame.
#[derive(Clone, Debug)]
pub(super) struct Alias {
    pub(super) for_client: String,
    pub(super) for_broker: String,
}

impl Alias {
    pub(super) fn unique() -> Self {
        let unique = LeaseOwner::unique();
        Self { for_client: format!("{unique}-a"), for_broker: format!("{unique}-b") }
    }
}

fn replace(bytes: &mut [u8], old: &str, new: &str) {
    if let Some(start) = bytes.windows(old.len()).position(|found| found == old.as_bytes()) {
        bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    }
}

impl Notes {
    pub(super) fn new(keeps_messages: bool) -> Self {
        Self(Arc::new(Mutex::new(Noted { keeps_messages, ..Noted::default() })))
    }

    pub(super) fn set_alias(&self, alias: Option<Alias>) {
        self.0.lock().alias = alias;
    }

    fn alias(&self) -> Option<Alias> {
        self.0.lock().alias.clone()
    }

    pub(super) fn take_offer(&self) -> Option<Offer> {
        self.0.lock().offer.take()
    }

    pub(super) fn last_link_has(&self, capability: &str) -> bool {
        self.0.lock().link_capabilities.iter().any(|offered| offered == capability)
    }

    /// Removes and returns a delivery's bytes. Earlier deliveries were aborted, and are discarded.
    pub(super) fn take_delivery(&self, id: u32) -> Option<Vec<u8>> {
        let held = &mut self.0.lock().deliveries;
        std::iter::from_fn(|| held.pop_front())
            .find(|(held, _)| *held == u64::from(id))
            .map(|(_, bytes)| bytes)
    }

    /// Notes what is of use in the frame, and returns it without any message bytes that were kept.
    fn keep<'a>(&self, frame: &'a [u8]) -> Result<&'a [u8], Malformed> {
        let body = frame.get(usize::from(frame[4]) * 4..).filter(|_| frame[4] >= 2);
        let mut payload = body.ok_or("a frame's body is outside it")?;
        if payload.is_empty() {
            return Ok(frame);
        }
        let (descriptor, performative) = Item::take(&mut payload)?.described()?;
        let channel = Some([frame[6], frame[7]]);
        let mut noted = self.0.lock();
        if !descriptor.is_descriptor(0x14, "amqp:transfer:list") {
            if descriptor.is_descriptor(0x10, "amqp:open:list") {
                noted.offer = Some(Offer::read(performative)?);
            } else if descriptor.is_descriptor(0x11, "amqp:begin:list") {
                noted.channel = noted.channel.or(channel);
            } else if descriptor.is_descriptor(0x12, "amqp:attach:list") {
                let [.., offered] = performative.fields::<12>()?;
                noted.link_capabilities = offered.symbols()?;
            }
            return Ok(frame);
        }
        if !noted.keeps_messages || noted.channel != channel {
            return Ok(frame);
        }
        let [_, id] = performative.fields()?;
        let id = id.to_value()?.as_u64();
        let held = &mut noted.deliveries;
        // The session has one receiver, so the frames of a delivery follow each other.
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
    notes: Notes,
    /// The start of a frame that has not all arrived.
    unfinished: BytesMut,
    for_client: BytesMut,
    /// Bytes in which an alias has been replaced, and which have yet to be written.
    for_broker: BytesMut,
}

impl<S> Wire<S> {
    pub(super) fn new(stream: S, notes: Notes) -> Self {
        Self {
            stream,
            notes,
            unfinished: BytesMut::new(),
            for_client: BytesMut::new(),
            for_broker: BytesMut::new(),
        }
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
            let rest = self.notes.keep(frame)?;
            let shortened = u32::try_from(rest.len()).unwrap_or(u32::MAX);
            self.for_client.extend_from_slice(&shortened.to_be_bytes());
            self.for_client.extend_from_slice(&rest[size_of::<u32>()..]);
            self.unfinished.advance(length);
        }
        if let Some(alias) = self.notes.alias() {
            replace(&mut self.for_client, &alias.for_broker, &alias.for_client);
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

impl<S: AsyncWrite + Unpin> Wire<S> {
    fn poll_write_held(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.for_broker.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.for_broker))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.for_broker.advance(count),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Wire<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_write_held(context))?;
        let Some(alias) = self.notes.alias() else {
            return Pin::new(&mut self.stream).poll_write(context, bytes);
        };
        // The client offers whole frames. All are taken, so that no name is cut in two.
        self.for_broker.extend_from_slice(bytes);
        replace(&mut self.for_broker, &alias.for_client, &alias.for_broker);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_write_held(context))?;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_write_held(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
