//! Asking the server to end a statement, over a connection of its own.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio_postgres::config::Host;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres::{CancelToken, Config, NoTls, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::BoxError;
use crate::backend::BoxFuture;

pub(super) struct Canceller {
    transport: Transport,
    timeout: Duration,
}

enum Transport {
    Tls(MakeRustlsConnect),
    /// Without TLS the client offers no way to wrap its socket, so we open the connection
    /// ourselves.
    Plain(Host, u16),
    /// The client opens the connection, since only it knows which of several hosts runs the
    /// statement.
    ByClient,
}

impl Canceller {
    pub(super) fn new(config: &Config, tls: Option<MakeRustlsConnect>, timeout: Duration) -> Self {
        let port = super::url::first_port(config);
        let transport = match (tls, config.get_hosts(), config.get_hostaddrs()) {
            (Some(tls), ..) => Transport::Tls(tls),
            (None, _, [address]) => Transport::Plain(Host::Tcp(address.to_string()), port),
            (None, [host], []) => Transport::Plain(host.clone(), port),
            _ => Transport::ByClient,
        };
        Self { transport, timeout }
    }

    /// Sends a cancel request. The server never says whether it had any effect.
    pub(super) async fn cancel(&self, token: CancelToken) {
        _ = tokio::time::timeout(self.timeout, Box::pin(self.send(token))).await;
    }

    async fn send(&self, token: CancelToken) -> Result<(), BoxError> {
        match &self.transport {
            Transport::Tls(tls) => token.cancel_query(Lingering(tls.clone())).await?,
            Transport::ByClient => token.cancel_query(NoTls).await?,
            Transport::Plain(Host::Tcp(host), port) => {
                // Every address of the host gets the request. A server ignores one that is not
                // meant for it.
                let send = |address| {
                    let token = token.clone();
                    async move { send_plain(&token, TcpStream::connect(address).await?).await }
                };
                let addresses = lookup_host((host.as_str(), *port)).await?;
                addresses.map(send).collect::<JoinSet<_>>().join_all().await;
            }
            #[cfg(unix)]
            Transport::Plain(Host::Unix(folder), port) => {
                let path = folder.join(format!(".s.PGSQL.{port}"));
                send_plain(&token, tokio::net::UnixStream::connect(path).await?).await?;
            }
        }
        Ok(())
    }
}

async fn send_plain(
    token: &CancelToken,
    socket: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), BoxError> {
    Ok(token.cancel_query_raw(Lingering(socket), NoTls).await?)
}

/// Wraps a stream or a TLS connector, so that shutting down waits for the peer to close first. The
/// client would close as soon as it has sent the request, and `PgBouncer` then drops the request.
struct Lingering<T>(T);

impl<S: AsyncRead + Unpin> AsyncRead for Lingering<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Lingering<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        _ = ready!(self.poll_read(context, &mut ReadBuf::new(&mut [0])));
        Poll::Ready(Ok(()))
    }
}

impl<S: TlsStream + Unpin> TlsStream for Lingering<S> {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl<T: TlsConnect<Socket, Future: Send + 'static>> TlsConnect<Socket> for Lingering<T> {
    type Stream = Lingering<T::Stream>;
    type Error = T::Error;
    type Future = BoxFuture<'static, Result<Self::Stream, T::Error>>;

    fn connect(self, socket: Socket) -> Self::Future {
        let connecting = self.0.connect(socket);
        Box::pin(async move { connecting.await.map(Lingering) })
    }
}

impl<T> MakeTlsConnect<Socket> for Lingering<T>
where
    T: MakeTlsConnect<Socket, TlsConnect: TlsConnect<Socket, Future: Send + 'static>>,
{
    type Stream = Lingering<T::Stream>;
    type TlsConnect = Lingering<T::TlsConnect>;
    type Error = T::Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, T::Error> {
        self.0.make_tls_connect(host).map(Lingering)
    }
}
