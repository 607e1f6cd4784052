//! Accepting connections, for a server that the context runs.

use std::future::pending;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::paths::Paths;
use crate::backend::log;
use crate::backend::net::Socket;
use crate::{BoxError, LogLevel, StepLifecycle, Tls};

const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD: usize = 64 << 10;
/// The timeout for a TLS handshake, and for the head of the first request.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The timeout from a response to the next request's head. Load balancers commonly reuse a
/// connection for a minute, and fail a request if we close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// After this long a connection takes no new request, and after twice as long it is closed. That
/// gets rid of a client that never reads its response.
const CONNECTION_AGE: Duration = Duration::from_mins(10);
/// How long the last responses may take to be written, once every exchange has settled.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Listener {
    address: Option<String>,
    tls: Option<Tls>,
    paths: Arc<Paths>,
    running: Mutex<Option<Running>>,
}

struct Running {
    address: SocketAddr,
    /// Dropping this stops the listener.
    open: watch::Sender<()>,
    task: JoinSet<()>,
}

impl Listener {
    pub(super) fn new(address: Option<String>, tls: Option<Tls>, paths: Arc<Paths>) -> Self {
        Self { address, tls, paths, running: Mutex::default() }
    }

    pub(super) fn local_addr(&self) -> Option<SocketAddr> {
        self.running.lock().as_ref().map(|running| running.address)
    }
}

#[async_trait]
impl StepLifecycle for Listener {
    fn name(&self) -> &str {
        self.address.as_deref().unwrap_or("mounted")
    }

    async fn start(&self) -> Result<(), BoxError> {
        let Some(address) = &self.address else { return Ok(()) };
        let tls = self
            .tls
            .as_ref()
            .map(Tls::server_config)
            .transpose()?
            .map(|config| TlsAcceptor::from(Arc::new(config)));
        let socket = TcpListener::bind(address).await?;
        let (open, closed) = watch::channel(());
        let mut task = JoinSet::new();
        let address = socket.local_addr()?;
        task.spawn(accept(socket, tls, Arc::clone(&self.paths), closed));
        *self.running.lock() = Some(Running { address, open, task });
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let Some(Running { open, mut task, .. }) = self.running.lock().take() else {
            return Ok(());
        };
        drop(open);
        _ = timeout(CLOSE_TIMEOUT, task.join_next()).await;
        Ok(())
    }
}

async fn accept(
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    paths: Arc<Paths>,
    mut closed: watch::Receiver<()>,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            _ = closed.changed() => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => _ = connections.spawn(serve(stream, tls.clone(), Arc::clone(&paths), closed.clone())),
                Err(error) => {
                    log(LogLevel::Warn, None, format_args!("cannot accept an HTTP connection: {error}"));
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

/// Serves one connection. Its errors are caused by the client, and are not logged.
async fn serve(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    paths: Arc<Paths>,
    mut closed: watch::Receiver<()>,
) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut socket: Box<dyn Socket> = match tls {
        None => Box::new(stream),
        Some(tls) => Box::new(timeout(HEAD_TIMEOUT, tls.accept(stream)).await.ok()?.ok()?),
    };
    {
        let mut settings = http1::Builder::new();
        let is_used = AtomicBool::new(false);
        settings
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_header_size(MAX_HEAD)
            .max_buf_size(MAX_HEAD);
        let service = service_fn(|request| {
            is_used.store(true, Relaxed);
            paths.serve(request)
        });
        let mut connection = pin!(settings.serve_connection(TokioIo::new(&mut socket), service));
        let never_used = async {
            sleep(HEAD_TIMEOUT).await;
            if is_used.load(Relaxed) {
                pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            _ = &mut connection => {}
            () = never_used => return None,
            _ = timeout(CONNECTION_AGE, closed.changed()) => {
                connection.as_mut().graceful_shutdown();
                return timeout(CONNECTION_AGE, connection).await.ok()?.ok();
            }
        }
    }
    // Drain what the client is still sending. Closing with unread data would reset the connection,
    // and the client could miss our response.
    let lingering = async {
        _ = socket.shutdown().await;
        tokio::io::copy(&mut socket.take(64 << 20), &mut tokio::io::sink()).await
    };
    timeout(CLOSE_TIMEOUT, lingering).await.ok().map(drop)
}
