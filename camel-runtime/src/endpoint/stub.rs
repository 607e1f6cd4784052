use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::MockEndpoint;
use super::stub_queue::{Admit, Reader, deliver_admitted};
use crate::setup::{Resources, RouteInfo};
use crate::{
    Acknowledgement, BoxError, CamelError, Exchange, HandBack, Intake, Message, NamedRegistry,
    Source, StubQueue,
};

/// Stands in for an endpoint in a test. Made by `CamelContext::stub`.
///
/// Where routes send to the endpoint it is a [`MockEndpoint`], to which it derefs. Where a route
/// reads from it, [`send`](Self::send) delivers a message once. [`connect`](Self::connect) puts a queue
/// between the two.
#[derive(Clone)]
pub struct Stub(Arc<Shared>);

struct Shared {
    uri: String,
    sink: MockEndpoint,
    /// The routes that read from the endpoint. A topic can have several.
    readers: Mutex<Vec<Intake>>,
    /// How the source of each of those routes admits a message, by the route's id.
    admissions: Mutex<HashMap<String, Option<Admit>>>,
    #[cfg(feature = "http")]
    http_sources: Arc<crate::backends::http::stub::StubbedSources>,
}

/// How a message from a stubbed source was settled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Settlement {
    /// The source would forget the message.
    Acknowledged,
    /// The source would deliver the message again.
    HandedBack(HandBack),
}

impl Settlement {
    /// Whether this is [`Settlement::Acknowledged`].
    #[must_use]
    pub fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Acknowledged)
    }
}

impl Stub {
    /// Delivers a message to each route that reads from the endpoint, and waits until it has
    /// settled. It is acknowledged if every one of them acknowledges it.
    ///
    /// # Errors
    /// If no started route reads from the endpoint, or the context is stopping.
    pub async fn send(&self, message: Message) -> Result<Settlement, CamelError> {
        let readers = self.0.readers.lock().clone();
        if readers.is_empty() {
            return Err(self.unread());
        }
        let mut overall = Settlement::Acknowledged;
        for intake in readers {
            let (report, settled) = oneshot::channel();
            self.deliver(&intake, message.clone(), Report(report)).await?;
            let settlement = settled.await.map_err(|_| CamelError::Cancelled)?;
            if overall.is_acknowledged() {
                overall = settlement;
            }
        }
        Ok(overall)
    }

    /// Delivers a request, as `http:` does, to the first route that reads from the endpoint. The
    /// finished exchange has its [`reply`](Exchange::reply).
    ///
    /// # Errors
    /// Whatever failed the exchange, or as [`send`](Self::send).
    pub async fn call(&self, message: Message) -> Result<Exchange, CamelError> {
        self.first_reader()?.call(message, std::time::Duration::MAX).await
    }

    pub(super) async fn deliver(
        &self,
        reader: &Intake,
        message: Message,
        acknowledgement: impl Acknowledgement,
    ) -> Result<(), CamelError> {
        let admit = self.0.admissions.lock().get(reader.0.id.as_str()).cloned().flatten();
        deliver_admitted(reader, admit.as_ref(), message, acknowledgement).await
    }

    pub(super) fn first_reader(&self) -> Result<Intake, CamelError> {
        self.0.readers.lock().first().cloned().ok_or_else(|| self.unread())
    }

    /// Makes a request of a stubbed `http:` source, and returns what its client would get. `path` may
    /// have a query. The source matches the path and method, and applies its options, as it does
    /// behind a server.
    ///
    /// # Errors
    /// If no started route reads from the endpoint, or this cannot be an HTTP request.
    #[cfg(feature = "http")]
    pub async fn request(
        &self,
        method: &str,
        path: &str,
        message: Message,
    ) -> Result<crate::HttpAnswer, CamelError> {
        let readers = self.0.readers.lock().clone();
        if readers.is_empty() {
            return Err(self.unread());
        }
        let routes = readers.into_iter().map(|intake| (intake.0.id.clone(), intake)).collect();
        self.0.http_sources.request(routes, method, path, message).await
    }

    /// Makes `queue` the endpoint's queue: what routes send to the endpoint is also added to it, and the
    /// routes that read from the endpoint share its messages.
    ///
    /// # Panics
    /// If the stub has a queue already.
    pub fn connect(&self, queue: &StubQueue) {
        let earlier = self.0.sink.queue().send_replace(Some(queue.clone()));
        assert!(earlier.is_none(), "the stub `{}` is connected to a queue already", self.0.uri);
    }

    /// What runs in place of the route's source.
    pub(crate) fn as_source(&self, route: &RouteInfo) -> impl Source + use<> {
        let reading = route.stub_reading.clone().unwrap_or_default();
        self.0.admissions.lock().insert(route.route_id.clone(), reading.admit.clone());
        let reader =
            Reader { reading, monitor: route.monitor.clone(), redelivers: route.redelivers };
        StubSource { stub: self.clone(), reader }
    }

    fn unread(&self) -> CamelError {
        CamelError::configuration(format!("no started route reads from the stub `{}`", self.0.uri))
    }

    pub(crate) fn add_reader(&self, reader: Intake) {
        self.0.readers.lock().push(reader);
    }

    pub(crate) fn remove_reader(&self, reader: &Intake) {
        self.0.readers.lock().retain(|held| !Arc::ptr_eq(&held.0, &reader.0));
    }
}

impl Deref for Stub {
    type Target = MockEndpoint;

    fn deref(&self) -> &MockEndpoint {
        &self.0.sink
    }
}

impl fmt::Debug for Stub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stub").field(&self.0.uri).finish()
    }
}

struct StubSource {
    stub: Stub,
    reader: Reader,
}

#[diagnostic::do_not_recommend]
impl Source for StubSource {
    fn uri(&self) -> String {
        self.stub.0.uri.clone()
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let queue = self.stub.queue().subscribe().wait_for(Option::is_some).await?.clone();
        queue.unwrap_or_default().feed(&intake, &self.reader).await
    }
}

struct Report(oneshot::Sender<Settlement>);

#[async_trait]
impl Acknowledgement for Report {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        // The send fails only if the test has stopped waiting, which is not an error.
        _ = self.0.send(Settlement::Acknowledged);
        Ok(())
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        _ = self.0.send(Settlement::HandedBack(reason));
        Ok(())
    }
}

/// The context's stubs, each under its URI without the options.
#[derive(Default)]
pub(crate) struct Stubs(NamedRegistry<Shared>);

impl Stubs {
    pub(crate) fn add(&self, uri: &str, resources: &Resources) -> Stub {
        let uri = without_options(uri);
        Stub(self.0.get_or_register(uri, || {
            let sink = MockEndpoint::new(uri.to_owned(), resources);
            Arc::new(Shared {
                uri: uri.to_owned(),
                sink,
                readers: Mutex::default(),
                admissions: Mutex::default(),
                #[cfg(feature = "http")]
                http_sources: resources.shared(),
            })
        }))
    }

    pub(crate) fn get(&self, uri: &str) -> Option<Stub> {
        self.0.get(without_options(uri)).map(Stub)
    }

    pub(crate) fn as_sink(&self, uri: &str) -> Option<MockEndpoint> {
        self.get(uri).map(|stub| stub.0.sink.clone())
    }

    pub(crate) fn unmatched(&self, endpoints: &[&str]) -> Vec<String> {
        let mut uris = self.0.names();
        uris.retain(|uri| endpoints.iter().all(|endpoint| without_options(endpoint) != uri));
        uris
    }
}

pub(super) fn without_options(uri: &str) -> &str {
    uri.split_once('?').map_or(uri, |(address, _)| address)
}
