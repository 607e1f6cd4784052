use std::convert::Infallible;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use ::http::{Request, Response};

use super::answer::HttpBody;
use super::listener::Listener;
use super::paths::{Paths, Registration};
use super::receiver::Receiver;
use crate::backend::BoxFuture;
use crate::{StepLifecycle, Tls};

/// Serves `http:` sources. Register it as `"http"`, unless they say `connection=`. Clones share one
/// server. It is also a `tower` service, to mount in an application of your own.
///
/// With axum that is `Router::new().nest_service("/camel", server.clone())`.
#[derive(Clone)]
pub struct HttpServer {
    paths: Arc<Paths>,
    listener: Arc<Listener>,
}

impl HttpServer {
    /// Listens on this address, such as `0.0.0.0:8080`, from `start()` to `stop()`.
    pub fn bind(address: impl Into<String>) -> Self {
        Self::with(Some(address.into()), None)
    }

    /// As [`bind`](Self::bind), with TLS. If `tls` has root certificates, each client must present
    /// a certificate that they have signed.
    pub fn bind_tls(address: impl Into<String>, tls: Tls) -> Self {
        Self::with(Some(address.into()), Some(tls))
    }

    /// Listens nowhere, and gets its requests as a service.
    #[must_use]
    pub fn mounted() -> Self {
        Self::with(None, None)
    }

    fn with(address: Option<String>, tls: Option<Tls>) -> Self {
        let paths = Arc::<Paths>::default();
        Self { listener: Arc::new(Listener::new(address, tls, Arc::clone(&paths))), paths }
    }

    /// Where it is listening, which tells the port after `bind("127.0.0.1:0")`.
    #[must_use]
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.listener.local_addr()
    }

    pub(super) fn registration(&self, uri: String, receiver: Arc<Receiver>) -> Registration {
        Registration { uri, paths: Arc::clone(&self.paths), receiver }
    }

    pub(super) fn lifecycle(&self) -> Arc<dyn StepLifecycle> {
        Arc::<Listener>::clone(&self.listener)
    }
}

/// A server on `127.0.0.1:8080`.
impl Default for HttpServer {
    fn default() -> Self {
        Self::bind("127.0.0.1:8080")
    }
}

impl<B: http_body::Body<Data: Send> + Send + 'static> tower_service::Service<Request<B>>
    for HttpServer
{
    type Response = Response<HttpBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        Box::pin(self.paths.serve(request))
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpServer").field(&self.listener.name()).finish()
    }
}
