//! What a back end can ask of [`Setup`], beyond what every endpoint can.

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{DatabaseId, Hazard, IncidentLog, SourceMonitor, StubReading};
use crate::engine::window::MAX_WINDOW;
use crate::setup::hazard::{ServerFaults, warn, wording};
use crate::setup::{Fact, Store, look_up};
use crate::{CamelError, ClaimCheckRepository, IdempotentRepository, Setting, Setup};

impl Setup {
    /// [`Setting::resolve_text`], for an option that may have been left out.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn optional<T: Any + Clone + FromStr<Err: fmt::Display>>(
        &self,
        given: Option<&Setting<T>>,
    ) -> Result<Option<T>, CamelError> {
        given.map(|setting| setting.resolve_text(self)).transpose()
    }

    /// Whether any connection is registered as `name`.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn has_connection(&self, name: &str) -> bool {
        self.resources.connections.get(name).is_some()
    }

    /// The idempotent repository that is registered as `name`.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn idempotent_repository(
        &self,
        name: &str,
    ) -> Result<Arc<dyn IdempotentRepository>, CamelError> {
        look_up(&self.resources.idempotent_repositories, "idempotent repository", name)
    }

    /// The claim-check repository that is registered as `name`.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn claim_check_repository(
        &self,
        name: &str,
    ) -> Result<Arc<dyn ClaimCheckRepository>, CamelError> {
        look_up(&self.resources.claim_check_repositories, "claim-check repository", name)
    }

    /// Has the context run the repository's lifecycle, and ask it in each check of health.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn use_payloads(&mut self, repository: &Arc<dyn ClaimCheckRepository>) {
        self.use_store(Store::Payloads(Arc::clone(repository)));
    }

    /// The context's only `T`, made on first use. Endpoints keep tables that they share in it.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.resources.shared()
    }

    /// Where the context counts its incidents.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn incidents(&self) -> Arc<IncidentLog> {
        Arc::clone(&self.resources.incidents)
    }

    /// Where the source that is being prepared reports its problems and its backlog.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn monitor(&mut self) -> SourceMonitor {
        self.info.monitor.get_or_insert_with(|| SourceMonitor::new(&self.info.route_id)).clone()
    }

    /// For a source's `prepare_stub`: says how the source reads the queue that its stub is connected to.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn read_stub(&mut self, reading: StubReading) {
        self.monitor();
        self.info.stub_reading = Some(reading);
    }

    /// For a hazard that only the server can reveal.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn possible_hazard(&self, hazard: Hazard) -> PossibleHazard {
        let is_allowed = self.info.allowed.contains(&hazard.name());
        let is_fault = self.info.is_strict && !is_allowed;
        PossibleHazard {
            hazard,
            route_id: self.info.route_id.clone(),
            is_silenced: is_allowed.into(),
            faults: is_fault.then(|| self.info.server_faults.clone()),
        }
    }

    /// Declares that the source keeps an order of its own through failures, as Kafka does in a
    /// partition. Hazards depend on it.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn declare_ordered_source(&mut self) {
        self.info.has_ordered_source = true;
    }

    /// Whether the route has a window that keeps all its messages in order, so that a source with an
    /// order of its own need not wait for one to settle before it delivers the next.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn has_ordered_window(&self) -> bool {
        self.info.window.as_ref().is_some_and(|plan| plan.keeps_order)
    }

    /// Declares that the source commits, with its acknowledgement, what a message sends to the sinks of
    /// this connection. `start()` then names all else that the route does.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn commit_sends_of(&mut self, connection: usize) {
        self.info.commits_sends_of = Some(connection);
    }

    /// Declares that the sink leaves its sends to a source that [commits](Self::commit_sends_of) those
    /// of this connection.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn let_source_commit(&mut self, connection: usize) {
        self.note(Fact::CanBeHeld(connection));
    }

    /// Keeps the source's lifecycles running while its route is suspended, to turn senders away.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn answer_while_suspended(&mut self) {
        self.info.answers_while_suspended = true;
    }

    /// Makes `start()` refuse the endpoint, for the reason `why`, inside a transaction on any other
    /// database.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) fn write_to(&mut self, database: DatabaseId, why: &'static str) {
        self.bind_to(Some(database), why);
    }
}

/// Fills the placeholders in the name of an endpoint.
///
/// # Errors
/// If a property is not set, or the name is empty, or is plain text with `${..}` or `{{..}}`.
pub fn resolve_name(name: &Setting<String>, setup: &Setup) -> Result<String, CamelError> {
    let resolved = name.resolve_text(setup)?;
    if resolved.is_empty() {
        return Err(CamelError::configuration("the endpoint's name is empty"));
    }
    Ok(resolved)
}

/// A hazard of one route, which is raised if its server turns out to have it.
#[derive(Debug)]
pub struct PossibleHazard {
    hazard: Hazard,
    route_id: String,
    is_silenced: AtomicBool,
    /// Where it goes if the route is strict.
    faults: Option<ServerFaults>,
}

impl PossibleHazard {
    /// Logs the hazard with what was found, unless the route allows it or it has been logged.
    /// While a strict route is starting, it also makes that fail.
    pub fn raise(&self, finding: impl fmt::Display) {
        let message = format!("{finding}: {}", self.hazard.risk());
        let text = wording("hazard", self.hazard.name(), &message);
        if let Some(faults) = &self.faults {
            faults.add(format!("route `{}`: {text}", self.route_id));
        }
        if !self.is_silenced.swap(true, Relaxed) {
            warn(&self.route_id, &text);
        }
    }
}

/// The encoding that an endpoint's option `charset` names, if it has that option.
pub fn resolve_charset(
    charset: Option<&Setting<String>>,
    setup: &Setup,
) -> Result<Option<&'static encoding_rs::Encoding>, crate::BoxError> {
    let Some(name) = charset else { return Ok(None) };
    let encoding = crate::message::media_type::encoding_named(&name.resolve_text(setup)?);
    Ok(Some(encoding.ok_or("unknown `charset`; expected one such as `utf-8` or `windows-1252`")?))
}

/// A source's option `prefetch`. By default it is `usual` or, if that is more, twice the route's window:
/// one window for the route to work on, and one on its way.
pub fn resolve_prefetch(
    given: Option<&Setting<usize>>,
    usual: usize,
    setup: &Setup,
) -> Result<usize, CamelError> {
    let for_window = setup.window().map_or(0, |size| size.saturating_mul(2).min(MAX_WINDOW));
    given.map_or(Ok(usual.max(for_window)), |given| given.resolve(setup))
}
