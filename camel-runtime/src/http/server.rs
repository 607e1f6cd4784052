use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};

use ::http::header::ALLOW;
use ::http::request::Parts;
use ::http::{Request, Response, StatusCode};
use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::Full;
use parking_lot::RwLock;
use percent_encoding::percent_decode_str;

use super::answer::{Answer, problem, try_later};
use super::listener::Listener;
use super::receiver::Receiver;
use crate::task::BoxFuture;
use crate::{BoxError, StepLifecycle, Text, Tls};

/// Serves `http:` sources. Register it as `"http"`, unless they say `connection=`. Clones share one
/// server. It is also a `tower` service, to mount in an application of your own.
///
/// With axum that is `Router::new().nest_service("/camel", server.clone())`.
#[derive(Clone)]
pub struct HttpServer {
    paths: Arc<Paths>,
    listener: Arc<Listener>,
}

#[derive(Default)]
pub(super) struct Paths(RwLock<(Vec<Arc<Receiver>>, Router)>);

type Router = matchit::Router<Vec<Arc<Receiver>>>;

impl HttpServer {
    /// Listens on this address, such as `0.0.0.0:8080`, from `start()` to `stop()`.
    pub fn bind(address: impl Into<String>) -> Self {
        Self::with(Some(address.into()), None)
    }

    /// The same with TLS. If `tls` has root certificates, a client must have one that they signed.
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

    pub(super) fn lifecycle(&self) -> Arc<dyn StepLifecycle> {
        Arc::<Listener>::clone(&self.listener)
    }
}

/// On `127.0.0.1:8080`.
impl Default for HttpServer {
    fn default() -> Self {
        Self::bind("127.0.0.1:8080")
    }
}

impl<B: http_body::Body<Data: Send> + Send + 'static> tower_service::Service<Request<B>>
    for HttpServer
{
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        Box::pin(self.paths.serve(request))
    }
}

impl Paths {
    pub(super) fn serve<B: http_body::Body>(
        &self,
        request: Request<B>,
    ) -> impl Future<Output = Result<Response<Full<Bytes>>, Infallible>> + use<B> {
        let (head, body) = request.into_parts();
        let found = self.find(&head);
        async move {
            let answer = match found {
                Ok((receiver, parameters)) => receiver.receive(head, parameters, body).await,
                Err(answer) => *answer,
            };
            Ok(answer.map(Full::new))
        }
    }

    #[allow(clippy::type_complexity)]
    fn find(&self, head: &Parts) -> Result<(Arc<Receiver>, Vec<(Text, Text)>), Box<Answer>> {
        let (all, router) = &*self.0.read();
        let Ok(found) = router.at(head.uri.path()) else {
            // With none, the context has yet to start.
            return Err(if all.is_empty() {
                try_later()
            } else {
                problem(StatusCode::NOT_FOUND, "There is nothing at this path.")
            }
            .into());
        };
        let Some(receiver) = found.value.iter().find(|receiver| receiver.method == head.method)
        else {
            let mut answer =
                problem(StatusCode::METHOD_NOT_ALLOWED, "This path does not take this method.");
            let allowed: Vec<&str> =
                found.value.iter().map(|receiver| receiver.method.as_str()).collect();
            answer
                .headers_mut()
                .extend(allowed.join(", ").parse().ok().map(|allowed| (ALLOW, allowed)));
            return Err(answer.into());
        };
        let decode = |(name, value): (&str, &str)| {
            Some((name.into(), percent_decode_str(value).decode_utf8().ok()?.into()))
        };
        let parameters = found.params.iter().map(decode).collect::<Option<_>>();
        Ok((
            Arc::clone(receiver),
            parameters.ok_or_else(|| problem(StatusCode::BAD_REQUEST, "The path is not UTF-8."))?,
        ))
    }

    /// One that has stopped stays, and answers 503, until another takes its place.
    fn add(&self, new: &Arc<Receiver>) -> Result<(), BoxError> {
        let mut held = self.0.write();
        let is_rival = |old: &Arc<Receiver>| old.path == new.path && old.method == new.method;
        if held.0.iter().any(|old| is_rival(old) && old.is_open.load(SeqCst)) {
            return Err("another route has this path and method".into());
        }
        let all: Vec<Arc<Receiver>> =
            held.0.iter().filter(|old| !is_rival(old)).chain([new]).cloned().collect();
        let (mut by_path, mut router) = (BTreeMap::<&str, Vec<_>>::new(), Router::new());
        for receiver in &all {
            by_path.entry(&receiver.path).or_default().push(Arc::clone(receiver));
        }
        for (path, receivers) in by_path {
            router.insert(path, receivers).map_err(
                |_| "another route has a path that matches the same requests; spell the two alike",
            )?;
        }
        new.is_open.store(true, SeqCst);
        *held = (all, router);
        Ok(())
    }
}

pub(super) struct Registration {
    pub(super) uri: String,
    pub(super) server: HttpServer,
    pub(super) receiver: Arc<Receiver>,
}

#[async_trait]
impl StepLifecycle for Registration {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.server.paths.add(&self.receiver)
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        self.receiver.is_open.store(false, SeqCst);
        Ok(())
    }
}

impl fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpServer").field(&self.listener.name()).finish()
    }
}
