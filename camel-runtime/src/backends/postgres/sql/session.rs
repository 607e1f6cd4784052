//! The statements that are prepared on one session, and whether any may be.
//!
//! A pooler in transaction mode gives each transaction another session of the server. A statement
//! that was prepared by name would be missing there or, worse, another process's statement would have
//! its name. So names are used only on a session that is known to be the server's own.

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_postgres::{Client, Error, Statement};

/// A parameter keeps its type for as long as its statement is prepared, and the server casts it without
/// a word: after a `date` column has become a `timestamptz`, each value would still be cut to midnight.
const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::backends::postgres) struct Prepared {
    /// The id of the server's process, or `None` behind a pooler.
    process: OnceLock<Option<i32>>,
    /// By their text, so there are no more than the program has. Each has the time at which it expires.
    statements: Mutex<HashMap<Arc<str>, (Statement, Instant)>>,
}

impl Prepared {
    /// The id of the server's process, if that is known to be the same for every statement.
    pub(super) fn process(&self) -> Option<i32> {
        *self.process.get()?
    }

    /// Whether the session is the server's own. The server tells a new client the id of its process.
    /// A pooler makes one up, since it has to pass requests to cancel on to whichever process it has chosen.
    pub(super) async fn is_direct(&self, client: &Client) -> Result<bool, Error> {
        if let Some(process) = self.process.get() {
            return Ok(process.is_some());
        }
        let actual: i32 =
            client.query_typed_one("SELECT pg_backend_pid()", &[]).await?.try_get(0)?;
        let told = told_process(client).await;
        Ok(self.process.get_or_init(|| told.filter(|told| *told == actual)).is_some())
    }

    pub(super) fn get(&self, text: &str) -> Option<Statement> {
        let statements = self.statements.lock();
        let (statement, expires_at) = statements.get(text)?;
        (Instant::now() < *expires_at).then(|| statement.clone())
    }

    pub(super) fn insert(&self, text: &Arc<str>, statement: &Statement) {
        self.statements
            .lock()
            .insert(Arc::clone(text), (statement.clone(), Instant::now() + MAX_AGE));
    }

    pub(super) fn remove(&self, text: &str) {
        self.statements.lock().remove(text);
    }
}

/// The process id that the client was told. The client shows it only in a request to cancel, so this
/// has it write one to memory. Nothing is sent.
async fn told_process(client: &Client) -> Option<i32> {
    /// The length of the request, and the code that says what it is.
    const START: [u8; 8] = [0, 0, 0, 16, 0x04, 0xd2, 0x16, 0x2e];
    let mut written = Vec::new();
    client.cancel_token().cancel_query_raw(Recording(&mut written), NoHandshake).await.ok()?;
    let request = written.last_chunk::<16>()?.strip_prefix(&START)?;
    Some(i32::from_be_bytes(*request.first_chunk()?))
}

/// Keeps what is written, and agrees to TLS if the client asks for that.
struct Recording<'a>(&'a mut Vec<u8>);

struct NoHandshake;

impl AsyncRead for Recording<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        buffer.put_slice(&b"S"[..buffer.remaining().min(1)]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Recording<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Recording<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl<'a> TlsConnect<Recording<'a>> for NoHandshake {
    type Stream = Recording<'a>;
    type Error = Infallible;
    type Future = Ready<Result<Recording<'a>, Infallible>>;

    fn connect(self, stream: Recording<'a>) -> Self::Future {
        ready(Ok(stream))
    }
}
