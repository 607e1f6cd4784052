//! The context: what a program registers, starts and stops.

#[cfg(feature = "admin")]
pub(crate) mod admin;
mod builder;
mod checks;
mod control;
mod delays;
pub(crate) mod drawing;
mod exactly_once;
pub(crate) mod exclusive;
mod health;
mod mermaid;
mod operation;
pub(crate) mod placeholders;
mod producer;
mod ready;
mod registrations;
pub(crate) mod route;
mod signal;
mod supervisor;
#[cfg(feature = "tower")]
mod tower;
mod transactions;
mod typed_producer;
mod wiring;

pub use builder::CamelContextBuilder;
pub use control::RouteState;
pub use health::{Health, HealthCheck};
pub use producer::Producer;
pub use route::Route;
pub use typed_producer::TypedProducer;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use operation::{Operation, is_among};
use parking_lot::Mutex;
use producer::NewProducer;
use ready::ReadyRoute;
use registrations::{Additions, Registrations};

use crate::endpoint::{Stubs, Watches};
use crate::engine::activity::{Activity, Phase};
use crate::engine::task::catch_panic;
use crate::repository::MEMORY;
use crate::setup::Resources;
use crate::setup::hazard::ServerFaults;
use crate::{
    CamelError, ClaimCheckRepository, DatabaseStub, IdempotentRepository, Incidents,
    MemoryClaimCheckRepository, MemoryIdempotentRepository, MockEndpoint, Sink, StepLifecycle,
    Stub,
};

/// Holds routes and what they name, and runs them. Clones share one context.
///
/// Dropping it does not stop it: call [`stop`](Self::stop), or use [`run`](Self::run).
#[derive(Clone)]
pub struct CamelContext(Arc<Shared>);

struct Shared {
    settings: CamelContextBuilder,
    resources: Arc<Resources>,
    /// This lock is never held while user code runs, since that code may call the context.
    registrations: Mutex<Registrations>,
    operation: tokio::sync::Mutex<Operation>,
    stoppers: control::Stoppers,
    failing: Mutex<health::Failing>,
}

impl CamelContext {
    /// A context with the default settings, and a repository called `"memory"` of each kind.
    #[must_use]
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// For a context with other settings.
    pub fn builder() -> CamelContextBuilder {
        CamelContextBuilder::new()
    }

    fn with_settings(settings: CamelContextBuilder) -> Self {
        let resources = Arc::new(Resources::new(settings.span_link.clone()));
        resources
            .claim_check_repositories
            .get_or_register(MEMORY, || Arc::new(MemoryClaimCheckRepository::new()));
        resources
            .idempotent_repositories
            .get_or_register(MEMORY, || Arc::new(MemoryIdempotentRepository::new()));
        Self(Arc::new(Shared {
            settings,
            resources,
            stoppers: control::Stoppers::default(),
            failing: Mutex::default(),
            registrations: Mutex::default(),
            operation: tokio::sync::Mutex::default(),
        }))
        .linked()
    }

    /// Adds a route, which runs from the next [`start`](Self::start).
    ///
    /// # Errors
    /// If its id is empty or taken, or the context is running: then use [`start_route`](Self::start_route).
    pub fn add_route(&self, mut route: Route) -> Result<(), CamelError> {
        let mut registrations = self.0.registrations.lock();
        registrations.require_open("add a route", "use `start_route`")?;
        registrations.reserve_id(&mut route)?;
        registrations.additions.routes.push(route);
        Ok(())
    }

    /// Sets what `{{name}}` in a URI or an argument, and `${properties:name}` in a template, stand
    /// for. They are read when a route first starts.
    pub fn set_property(&self, name: impl Into<String>, value: impl fmt::Display) {
        let name = name.into();
        let value = value.to_string();
        self.0.resources.properties.lock().insert(name, value);
    }

    /// Registers a repository for `claim_check(.., repository = "name")`.
    ///
    /// # Errors
    /// If the name is taken.
    pub fn register_claim_check_repository(
        &self,
        name: impl Into<String>,
        repository: Arc<dyn ClaimCheckRepository>,
    ) -> Result<(), CamelError> {
        self.0.resources.claim_check_repositories.register(name, repository)
    }

    /// The claim-check repository registered as `name`.
    #[must_use]
    pub fn claim_check_repository(&self, name: &str) -> Option<Arc<dyn ClaimCheckRepository>> {
        self.0.resources.claim_check_repositories.get(name)
    }

    /// Registers a repository for `idempotent_consumer(.., repository = "name")`.
    ///
    /// # Errors
    /// If the name is taken.
    pub fn register_idempotent_repository(
        &self,
        name: impl Into<String>,
        repository: Arc<dyn IdempotentRepository>,
    ) -> Result<(), CamelError> {
        self.0.resources.idempotent_repositories.register(name, repository)
    }

    /// The idempotent repository registered as `name`.
    #[must_use]
    pub fn idempotent_repository(&self, name: &str) -> Option<Arc<dyn IdempotentRepository>> {
        self.0.resources.idempotent_repositories.get(name)
    }

    /// Registers a connection, which endpoints find with [`Setup::connection`](crate::Setup::connection).
    ///
    /// # Errors
    /// If the name is taken.
    pub fn register_connection(
        &self,
        name: impl Into<String>,
        connection: impl Any + Send + Sync,
    ) -> Result<(), CamelError> {
        self.0.resources.connections.register(name, Arc::new(connection))
    }

    /// Registers `lifecycle`, to be started before any source delivers and shut down after the last
    /// exchange.
    ///
    /// # Errors
    /// If the context is running.
    pub fn register_lifecycle(&self, lifecycle: Arc<dyn StepLifecycle>) -> Result<(), CamelError> {
        let mut registrations = self.0.registrations.lock();
        registrations.require_open("register a lifecycle", "do it before `start()`")?;
        registrations.lifecycles.push(lifecycle);
        Ok(())
    }

    /// A producer for an endpoint, such as `endpoint!("direct:in")`. One that is made before
    /// `start()` is checked by it.
    ///
    /// # Errors
    /// If the context is running and the endpoint is wrong, such as a queue that no route reads.
    pub fn producer(&self, sink: impl Sink) -> Result<Producer, CamelError> {
        let producer = NewProducer::new(sink);
        let handle = producer.handle.clone();
        let mut registrations = self.0.registrations.lock();
        if !registrations.is_closed {
            registrations.additions.producers.push(producer);
            return Ok(handle);
        }
        let ready = registrations.ready.clone();
        drop(registrations);
        let mut additions = Additions { routes: Vec::new(), producers: vec![producer] };
        let prepared = additions.prepare(&ready, &self.0.resources)?;
        let mut registrations = self.0.registrations.lock();
        let started = registrations.needed_lifecycles();
        match prepared.lifecycles.iter().find(|needed| !is_among(needed, &started)) {
            None => {
                // Keeps the producer's lifecycles running, even if the routes that started them are
                // removed.
                registrations.accept(prepared);
                Ok(handle)
            }
            Some(unstarted) => Err(CamelError::configuration(format!(
                "the producer needs `{}`, which has not been started; make the producer before `start()`",
                unstarted.name()
            ))),
        }
    }

    /// The mock behind `mock:name`.
    #[must_use]
    pub fn mock(&self, name: &str) -> MockEndpoint {
        MockEndpoint::named(name.strip_prefix("mock:").unwrap_or(name), &self.0.resources)
    }

    /// Replaces an endpoint for a test, wherever a route or producer names it.
    ///
    /// Write the URI as the route does, with any placeholder as `{{name}}`; options are ignored.
    /// A stub that matches nothing fails `start()`.
    ///
    /// # Errors
    /// If the context has been started.
    pub fn stub(&self, uri: &str) -> Result<Stub, CamelError> {
        self.before_start("stub an endpoint", |resources| {
            resources.shared::<Stubs>().add(uri, resources)
        })
    }

    /// Records, for a test, each message that routes and producers send to an endpoint and that the
    /// endpoint takes. The endpoint goes on working. The URI is written as for [`stub`](Self::stub).
    ///
    /// # Errors
    /// If the context has been started.
    pub fn watch(&self, uri: &str) -> Result<MockEndpoint, CamelError> {
        self.before_start("watch an endpoint", |resources| {
            resources.shared::<Watches>().add(uri, resources)
        })
    }

    fn before_start<T>(
        &self,
        action: &str,
        add: impl FnOnce(&Resources) -> T,
    ) -> Result<T, CamelError> {
        let registrations = self.0.registrations.lock();
        if registrations.is_closed || !registrations.ready.is_empty() {
            return Err(CamelError::configuration(format!(
                "cannot {action} of a context that has been started"
            )));
        }
        Ok(add(&self.0.resources))
    }

    /// Replaces a `PostgresStore` for a test: the connection, the idempotent repository and the
    /// claim-check repository of this name, whether or not they have been registered. Transactional
    /// blocks then run in memory. Stub each `outbox:` of the database too.
    ///
    /// # Errors
    /// If the context has been started.
    pub fn stub_database(&self, name: &str) -> Result<DatabaseStub, CamelError> {
        self.before_start("stub a database", |resources| DatabaseStub::named(name, resources))
    }

    /// How often something has happened that weakens a guarantee.
    #[must_use]
    pub fn incidents(&self) -> Incidents {
        self.0.resources.incidents.totals()
    }

    /// Checks every route, starts each [`StepLifecycle`], and then starts the sources. It does
    /// nothing if the context is running. A stopped context can be started again.
    ///
    /// # Errors
    /// [`CamelError::Configuration`] with every fault found, or the error of a lifecycle. After an
    /// error, no source has delivered a message.
    pub async fn start(&self) -> Result<(), CamelError> {
        let mut operation = self.0.operation.lock().await;
        if self.activity().is(Phase::Running) {
            return Ok(());
        }
        // Finishes any `stop()` that was dropped or timed out.
        if !self.activity().is(Phase::Stopped) {
            self.stop_with(&mut operation).await?;
        }
        let started = async {
            self.prepare_additions()?;
            let routes = self.ready_routes();
            for route in &routes {
                route.set_suspended(route.info.starts_suspended);
            }
            let faults: Vec<_> = routes.iter().map(|it| it.info.server_faults.clone()).collect();
            let lifecycles = self.needed_lifecycles();
            ServerFaults::refuse_during(&faults, operation.start_lifecycles(&lifecycles)).await
        };
        if let Err(error) = started.await {
            // Shuts down what was started. Errors in that are only logged, since `error` is the
            // cause.
            _ = operation.shut_down_all_but(&[]).await;
            self.ready_routes().iter().for_each(|route| route.set_suspended(false));
            self.0.registrations.lock().is_closed = false;
            return Err(error);
        }
        operation.start_all(self.activity(), &self.ready_routes());
        drop(operation);
        self.until_leases_are_decided().await;
        Ok(())
    }

    /// Ends intake from outside, lets what was accepted finish, and shuts each lifecycle down.
    ///
    /// At the [deadline](CamelContextBuilder::stop_timeout) it cancels the steps that are left,
    /// and gives their exchanges ten seconds to settle.
    ///
    /// # Errors
    /// [`CamelError::StopTimedOut`] if it had to cancel, or the error of a lifecycle.
    pub async fn stop(&self) -> Result<(), CamelError> {
        self.refuse_call_from_step("`stop()`, which waits for that step")?;
        let _stopper = self.0.stoppers.join();
        let mut operation = self.0.operation.lock().await;
        let stopped = self.stop_with(&mut operation).await;
        self.0.registrations.lock().is_closed = false;
        stopped
    }

    /// Starts, waits for SIGINT or SIGTERM, and stops.
    ///
    /// # Errors
    /// As [`start`](Self::start) and [`stop`](Self::stop).
    pub async fn run(&self) -> Result<(), CamelError> {
        let signal = signal::termination().map_err(|error| {
            CamelError::from_lifecycle("cannot listen for signals".into(), error.into())
        })?;
        self.run_until(signal).await
    }

    /// Starts, awaits `until`, stops, and returns what `until` gave.
    ///
    /// # Errors
    /// As [`start`](Self::start) and [`stop`](Self::stop).
    pub async fn run_until<T>(&self, until: impl Future<Output = T>) -> Result<T, CamelError> {
        self.start().await?;
        let output = until.await;
        self.stop().await?;
        Ok(output)
    }

    async fn stop_with(&self, operation: &mut Operation) -> Result<(), CamelError> {
        operation
            .stop_all(self.activity(), &self.ready_routes(), self.0.settings.stop_timeout)
            .await
    }

    /// Fails if it is called from a step of this context, where `action` would deadlock.
    fn refuse_call_from_step(&self, action: &str) -> Result<(), CamelError> {
        if self.activity().is_caller_inside() {
            return Err(CamelError::configuration(format!(
                "a step cannot await {action}; spawn it"
            )));
        }
        Ok(())
    }

    fn prepare_additions(&self) -> Result<(), CamelError> {
        let (mut additions, ready) = {
            let mut registrations = self.0.registrations.lock();
            registrations.is_closed = true;
            (std::mem::take(&mut registrations.additions), registrations.ready.clone())
        };
        let prepared = catch_panic(|| additions.prepare(&ready, &self.0.resources));
        let mut registrations = self.0.registrations.lock();
        registrations.additions = additions;
        registrations.accept(prepared??);
        Ok(())
    }

    fn activity(&self) -> &Activity {
        &self.0.resources.activity
    }

    pub(crate) fn ready_routes(&self) -> Vec<Arc<ReadyRoute>> {
        self.0.registrations.lock().ready.clone()
    }

    fn needed_lifecycles(&self) -> Vec<Arc<dyn StepLifecycle>> {
        self.0.registrations.lock().needed_lifecycles()
    }

    #[cfg(feature = "admin")]
    pub(crate) fn keep_figures(&self) {
        self.0.registrations.lock().keep_figures();
    }
}

impl Default for CamelContext {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CamelContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CamelContext")
            .field("running", &self.activity().is(Phase::Running))
            .finish_non_exhaustive()
    }
}
