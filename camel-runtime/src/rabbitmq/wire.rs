//! The client's socket. The client gives up the connection at any text that is not UTF-8, so one such
//! message would block its queue for ever. Here such frames are rewritten before it sees them.

use std::future::ready;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::{Duration, Instant};

use amq_protocol::frame::parse_frame;
use async_rs::traits::{Reactor, RuntimeKit};
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use bytes::{BufMut, Bytes, BytesMut};
use futures_util::{Stream, TryStreamExt};
use tokio::io::{AsyncRead, Join, WriteHalf};
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_util::io::StreamReader;

use crate::net::Socket;

/// The `cluster_id` of a message whose properties were replaced. They are in the header of this name.
pub(super) const UNREADABLE: &str = "CamelRabbitmqUnreadableProperties";

type Wire = Compat<Join<Pin<Box<dyn AsyncRead + Send>>, WriteHalf<Box<dyn Socket>>>>;

/// A frame has its type, channel and length, then its payload and an end byte.
const PAYLOAD: usize = 7;
const METHOD: u8 = 1;
const CONTENT_HEADER: u8 = 2;
const FRAME_END: u8 = 0xce;
const BASIC_DELIVER: [u8; 4] = [0, 60, 0, 60];

pub(super) fn wrap(socket: Box<dyn Socket>) -> Wire {
    let (reader, writer) = tokio::io::split(socket);
    let frames = LengthDelimitedCodec::builder()
        .length_field_offset(3)
        .length_adjustment(8)
        .num_skip(0)
        .new_read(reader);
    let reader: Pin<Box<dyn AsyncRead + Send>> = Box::pin(StreamReader::new(frames.map_ok(repair)));
    tokio::io::join(reader, writer).compat()
}

fn repair(mut frame: BytesMut) -> Bytes {
    match frame.first() {
        Some(&CONTENT_HEADER) if parse_frame(&frame[..]).is_err() => {
            return with_properties_set_aside(&frame).unwrap_or(frame).freeze();
        }
        Some(&METHOD) => _ = repair_routing_key(&mut frame),
        _ => {}
    }
    frame.freeze()
}

fn repair_routing_key(frame: &mut [u8]) -> Option<()> {
    let (method, fields) = frame.get_mut(PAYLOAD..)?.split_first_chunk_mut::<4>()?;
    // After the consumer's tag come the delivery's tag, a flag, the exchange and the key.
    let exchange = 1 + usize::from(*fields.first().filter(|_| *method == BASIC_DELIVER)?) + 9;
    let key = exchange + 1 + usize::from(*fields.get(exchange)?);
    let end = key + usize::from(*fields.get(key)?);
    let key = fields.get_mut(key + 1..=end).filter(|key| std::str::from_utf8(key).is_err())?;
    key.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'?');
    Some(())
}

fn with_properties_set_aside(frame: &[u8]) -> Option<BytesMut> {
    const HEADERS_AND_CLUSTER_ID: u16 = 1 << 13 | 1 << 2;
    // So that it, and a dead letter made of it, fit in a frame.
    const MOST_KEPT: usize = 100_000;
    let (class_and_size, properties) = frame.get(PAYLOAD..frame.len() - 1)?.split_at_checked(12)?;
    let properties = &properties[..properties.len().min(MOST_KEPT)];
    let name = [&[u8::try_from(UNREADABLE.len()).ok()?], UNREADABLE.as_bytes()].concat();
    let sized =
        |bytes: &[u8]| Some([&u32::try_from(bytes.len()).ok()?.to_be_bytes(), bytes].concat());
    let table = sized(&[&name[..], b"x", &sized(properties)?].concat())?;
    let mut repaired = BytesMut::from(&frame[..3]);
    repaired.put_slice(&sized(
        &[class_and_size, &HEADERS_AND_CLUSTER_ID.to_be_bytes(), &table, &name].concat(),
    )?);
    repaired.put_u8(FRAME_END);
    Some(repaired)
}

/// The client takes a socket only of its runtime's own type.
pub(super) fn runtime() -> Runtime<impl RuntimeKit<TcpStream = Wire> + Clone + Send + Sync + 'static>
{
    Runtime::new(RuntimeParts::new(Tokio::current(), Timers(Tokio::current())))
}

#[derive(Clone, Debug)]
struct Timers(Tokio);

#[allow(refining_impl_trait)]
impl Reactor for Timers {
    type TcpStream = Wire;
    type Sleep = <Tokio as Reactor>::Sleep;

    fn sleep(&self, duration: Duration) -> Self::Sleep {
        self.0.sleep(duration)
    }

    fn interval(&self, period: Duration) -> impl Stream<Item = Instant> + Send + 'static {
        self.0.interval(period)
    }

    fn register<H>(&self, _: H) -> io::Result<Wire> {
        Err(ErrorKind::Unsupported.into())
    }

    fn tcp_connect_addr(
        &self,
        _: SocketAddr,
    ) -> impl Future<Output = io::Result<Wire>> + Send + 'static {
        ready(Err(ErrorKind::Unsupported.into()))
    }
}
