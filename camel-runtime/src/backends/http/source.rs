use std::sync::Arc;
use std::time::Duration;

use super::content::Reading;
use super::idempotency::Idempotency;
use super::paths::check_path;
use super::receiver::{Config, Receiver};
use super::stub::StubbedSources;
use super::{HttpMethod, HttpServer};
use crate::backend::{Resolved, resolve_charset, uri_options};
use crate::endpoint::Template;
use crate::{BoxError, Intake, Setting, Setup, Source};

/// `http:/hooks/{name}`: takes requests, and answers each once its exchange has settled. Each method
/// is the URI option of its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let context = CamelContext::new();
/// context.register_connection("http", HttpServer::bind("127.0.0.1:8080"))?;
/// context.add_route(route! {
///     from("http:/hooks/{name}?method=POST&max_body=25MiB").threads(32).to("log:hooks").reply(202, "thanks")
/// })?;
/// # Ok::<(), CamelError>(())
/// ```
#[derive(Clone, Debug)]
pub struct HttpSource {
    path: Setting<String>,
    connection: Option<Setting<String>>,
    method: Setting<HttpMethod>,
    max_body: Setting<usize>,
    decompress: Setting<bool>,
    charset: Option<Setting<String>>,
    read_timeout: Setting<Duration>,
    max_pending: Setting<usize>,
    max_wait: Setting<Duration>,
    secret_headers: Setting<String>,
    pub(super) idempotency_scope: Option<Template>,
    pub(super) idempotency_keys: Option<Setting<String>>,
    pub(super) idempotency_responses: Option<Setting<String>>,
    receiver: Resolved<Arc<Receiver>>,
}

impl HttpSource {
    /// `path` starts with `/`. In it `{name}` is one segment, and `{*name}` is the rest.
    pub fn new(path: impl Into<Setting<String>>) -> Self {
        Self {
            path: path.into(),
            connection: None,
            method: HttpMethod::Post.into(),
            max_body: (1 << 20).into(),
            decompress: true.into(),
            charset: None,
            read_timeout: Duration::from_secs(10).into(),
            max_pending: 1000.into(),
            max_wait: Duration::from_secs(10).into(),
            secret_headers: "".into(),
            idempotency_scope: None,
            idempotency_keys: None,
            idempotency_responses: None,
            receiver: Resolved::pending(),
        }
    }

    uri_options! {
        /// The name under which an [`HttpServer`] is registered. The default is `"http"` or, if
        /// there is none, a server on `127.0.0.1:8080`.
        connection: String;
        /// The default is `Post`. `Get` also takes `HEAD`, unless another route does. `Any` takes
        /// each method that no other route of the path does.
        method: HttpMethod;
        /// A body that is longer, or unpacks to more, gets 413. The default is 1 MiB.
        max_body: usize;
        /// Whether a body with `Content-Encoding: gzip` is unpacked. The default is true.
        decompress: bool;
        /// The encoding of bodies, in place of any that they declare.
        charset: String;
        /// A body that takes longer to come gets 408. The default is 10 seconds.
        read_timeout: Duration;
        /// The most requests that run or wait for a thread; more get 503. The default is 1,000.
        max_pending: usize;
        /// A request that waits longer for a thread gets 503. The default is 10 seconds.
        max_wait: Duration;
        /// More headers and parameters of the path that hold credentials, with commas between.
        secret_headers: String;
        /// The idempotent repository for `Idempotency-Key`. By default it has its own, in memory.
        idempotency_keys: String;
        /// The claim-check repository for the responses. By default it has its own, in memory.
        idempotency_responses: String;
    }

    /// Requires the header `Idempotency-Key`, and says who the caller is. A repeat runs no step, so
    /// this must be something that the caller cannot choose, and that is the same for each retry:
    /// a header that your gateway sets, or a key that does not expire.
    #[must_use]
    pub fn idempotency_scope(self, scope: impl Into<Template>) -> Self {
        Self { idempotency_scope: Some(scope.into()), ..self }
    }

    fn receiver(&self, setup: &mut Setup) -> Result<Arc<Receiver>, BoxError> {
        let path = self.path.resolve_text(setup)?;
        check_path(&path)?;
        let config = Config {
            reading: Reading {
                limit: self.max_body.resolve_size(setup)?,
                decompress: self.decompress.resolve(setup)?,
                charset: resolve_charset(self.charset.as_ref(), setup)?,
            },
            read_timeout: self.read_timeout.resolve_duration(setup)?,
            max_pending: self.max_pending.resolve(setup)?,
            max_wait: self.max_wait.resolve_duration(setup)?,
            secret_headers: self
                .secret_headers
                .resolve_text(setup)?
                .split(',')
                .map(|name| name.trim().to_owned())
                .collect(),
        };
        if config.max_pending == 0 || config.read_timeout.is_zero() {
            return Err("`max_pending` and `read_timeout` cannot be zero".into());
        }
        setup.declare_prefetch(config.max_pending);
        let idempotency = Idempotency::of(self, setup)?;
        Ok(Arc::new(Receiver::new(path, self.method.resolve(setup)?.get(), config, idempotency)))
    }

    fn server(&self, setup: &Setup) -> Result<Arc<HttpServer>, BoxError> {
        Ok(match &self.connection {
            Some(name) => setup.connection(&name.resolve_text(setup)?)?,
            None if setup.has_connection("http") => setup.connection("http")?,
            None => setup.shared(),
        })
    }
}

#[diagnostic::do_not_recommend]
impl Source for HttpSource {
    fn uri(&self) -> String {
        format!("http:{}", self.path)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let receiver = self.receiver(setup)?;
        let server = self.server(setup)?;
        setup.register_lifecycle(Arc::new(server.registration(self.uri(), Arc::clone(&receiver))));
        setup.register_lifecycle(server.lifecycle());
        setup.answer_while_suspended();
        self.receiver.set(Some(receiver));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        // A test need not register the repositories of what it stubs.
        let in_memory =
            Self { idempotency_keys: None, idempotency_responses: None, ..self.clone() };
        let receiver = in_memory.receiver(setup)?;
        setup.shared::<StubbedSources>().add(setup.route_id(), receiver);
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        // After a restart the intake is already set, to the same route.
        _ = self.receiver.get()?.intake.set(intake);
        Ok(())
    }
}
