//! Adapts our socket, with its TLS and frame repairs, to the client.

use std::future::ready;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use async_rs::traits::{Reactor, RuntimeKit};
use async_rs::util::RuntimeParts;
use async_rs::{Runtime, Tokio};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncRead, Join, WriteHalf};
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_util::io::StreamReader;

use super::notices::Notices;
use super::repair::Repairs;
use crate::backend::net::Socket;

type Wire = Compat<Join<Pin<Box<dyn AsyncRead + Send>>, WriteHalf<Box<dyn Socket>>>>;

/// The largest message size that RabbitMQ can be configured to allow. It bounds a frame, since the
/// broker sends all headers in one.
const MAX_FRAME: usize = 512 << 20;

/// Wraps a socket so that frames are repaired, and reading fails once nothing has come for
/// `silence`. The client stops its heartbeats when it begins to close, and would otherwise keep its
/// thread and socket for as long as the broker does not answer.
pub(super) fn wrap(socket: Box<dyn Socket>, silence: Duration, notices: Notices) -> Wire {
    let (reader, writer) = tokio::io::split(socket);
    let mut frames = LengthDelimitedCodec::builder()
        .length_field_offset(3)
        .length_adjustment(8)
        .num_skip(0)
        .max_frame_length(MAX_FRAME)
        .new_read(reader);
    // The timer is created here, since the client reads on a thread outside the Tokio runtime.
    let mut deadline = Box::pin(tokio::time::sleep(silence));
    let frames = stream::poll_fn(move |context| {
        if let Poll::Ready(frame) = frames.poll_next_unpin(context) {
            deadline.as_mut().reset(tokio::time::Instant::now() + silence);
            return Poll::Ready(frame);
        }
        task::ready!(deadline.as_mut().poll(context));
        Poll::Ready(Some(Err(ErrorKind::TimedOut.into())))
    });
    let frames = frames.inspect_ok(move |frame| notices.read_from(frame));
    let mut repairs = Repairs::new();
    let reader: Pin<Box<dyn AsyncRead + Send>> =
        Box::pin(StreamReader::new(frames.map_ok(move |frame| repairs.apply(frame))));
    tokio::io::join(reader, writer).compat()
}

/// A runtime whose socket type is [`Wire`], since the client accepts only its runtime's socket
/// type.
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
