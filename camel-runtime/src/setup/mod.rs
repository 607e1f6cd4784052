//! Start-up: where steps and endpoints resolve what they name, and say what they do.

mod facts;
#[allow(dead_code, reason = "only back ends behind features raise hazards")]
pub(crate) mod hazard;
pub(crate) mod lifecycle;
mod outline;
mod resources;
#[allow(dead_code, reason = "some of it is for endpoints behind features")]
mod setting;

pub(crate) use facts::{
    Address, CheckFact, Cleanup, ConsumerFact, Destination, Fact, Position, RouteInfo, SendFact,
    Store,
};
pub use facts::{KeyShape, Operation};
pub use outline::PackedOutline;
pub(crate) use outline::{ConsumerOptions, Note, RouteOutline};
pub(crate) use resources::{Resources, SpanLink};
pub use setting::{Setting, UriPart};

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::engine::activity::Activity;
use crate::engine::window::Waiting;
use crate::repository::DatabaseId;
use crate::telemetry::meter::Meter;
use crate::{BoxError, CamelError, Location, NamedRegistry, StepLifecycle};

/// What a source, sink or processor can ask while `start()` prepares its route.
///
/// Resolve every name here, so that no message pays for it and no fault waits for a message. If
/// `start()` fails and is called again, everything is prepared again.
pub struct Setup {
    pub(crate) resources: Arc<Resources>,
    pub(crate) info: RouteInfo,
    pub(crate) faults: Vec<String>,
    /// The step that is being prepared.
    pub(crate) position: Position,
    /// The ids of the conditional blocks around the current step, outermost first.
    pub(crate) branches: Vec<usize>,
    branches_so_far: usize,
    /// Whether one message can reach the current step many times, as in a loop or a split.
    pub(crate) is_repeated: bool,
    pub(crate) waiting: Waiting,
    pub(crate) is_late_producer: bool,
    /// While a stubbed endpoint is prepared: whether it has named a property that is not set.
    stub_lacks_property: Option<AtomicBool>,
    /// The destinations that the current endpoint has declared with [`Self::leads_to`]. They are
    /// collected here, and not asked of the endpoint, so that they are also known when a user's
    /// endpoint wraps a built-in one.
    endpoint: Vec<Destination>,
    /// What the steps of the current route or fragment have said, for its outline.
    notes: outline::Notes,
    /// The `PolicySlot` of the error policy that the current step is under, if any.
    pub(crate) policy: Option<Arc<dyn Any + Send + Sync>>,
}

impl Setup {
    pub(crate) fn new(resources: &Arc<Resources>, info: RouteInfo) -> Self {
        Self {
            resources: Arc::clone(resources),
            position: Position { location: info.source_location(), index: 0 },
            info,
            faults: Vec::new(),
            branches: Vec::new(),
            branches_so_far: 0,
            is_repeated: false,
            waiting: Waiting::Allowed,
            is_late_producer: false,
            stub_lacks_property: None,
            endpoint: Vec::new(),
            notes: Vec::new(),
            policy: None,
        }
    }

    /// The id of the route that is being prepared.
    #[must_use]
    pub fn route_id(&self) -> &str {
        &self.info.route_id
    }

    /// How many exchanges of a source the route runs at once.
    #[must_use]
    pub fn threads(&self) -> usize {
        self.info.threads.unwrap_or(1)
    }

    /// Whether this is for a producer that is made after `start()`, when no lifecycle can start.
    #[must_use]
    pub fn is_late_producer(&self) -> bool {
        self.is_late_producer
    }

    /// A property of the context or, failing that, the environment: `in.queue` is `IN_QUEUE`.
    #[must_use]
    pub fn property(&self, name: &str) -> Option<String> {
        self.resources.property(name)
    }

    /// The connection registered as `name`.
    ///
    /// # Errors
    /// If there is none, or it is not a `C`.
    pub fn connection<C: Any + Send + Sync>(&self, name: &str) -> Result<Arc<C>, CamelError> {
        look_up(&self.resources.connections, "connection", name)?.downcast().map_err(|_| {
            CamelError::configuration(format!(
                "the connection `{name}` is not a {}",
                std::any::type_name::<C>()
            ))
        })
    }

    /// Has the context start `lifecycle` before any source delivers, and shut it down after the
    /// last exchange has settled. One that is registered twice runs once, and outlives any route
    /// that is removed while another has it.
    ///
    /// One that only a source has registered is also shut down while its route is suspended.
    pub fn register_lifecycle(&mut self, lifecycle: Arc<dyn StepLifecycle>) {
        self.info.lifecycles.push(lifecycle);
    }

    /// Says where the endpoint that is being prepared leads. One that does not say leads outside.
    /// The flag is set, before the route runs, if a message sent there can come back to the sender.
    pub(crate) fn leads_to(&mut self, uri: String, address: Address) -> Arc<AtomicBool> {
        let in_cycle = Arc::<AtomicBool>::default();
        self.endpoint.push(Destination { uri, address, in_cycle: Arc::clone(&in_cycle) });
        in_cycle
    }

    /// Prepares an endpoint, and returns all the places that it has said it leads to.
    pub(crate) fn prepare_endpoint(
        &mut self,
        prepare: impl FnOnce(&mut Self) -> Result<(), BoxError>,
    ) -> Option<Vec<Destination>> {
        let outer = std::mem::take(&mut self.endpoint);
        let prepared = prepare(self);
        let destinations = std::mem::replace(&mut self.endpoint, outer);
        self.check(prepared).map(|()| destinations)
    }

    /// Prepares a stubbed endpoint, and returns whether that worked. A test need not set the properties
    /// of what it stubs, so a failure is no fault once one of them was lacking.
    pub(crate) fn prepare_stub(
        &mut self,
        prepare: impl FnOnce(&mut Self) -> Result<(), BoxError>,
    ) -> bool {
        self.stub_lacks_property = Some(AtomicBool::new(false));
        let prepared = prepare(self);
        if self.stub_lacks_property.take().is_some_and(AtomicBool::into_inner) {
            return prepared.is_ok();
        }
        self.check(prepared).is_some()
    }

    /// What fills the placeholder of a property that is not set: in a stubbed endpoint, its name.
    fn stand_in_for(&self, property: &str) -> Option<String> {
        self.stub_lacks_property.as_ref()?.store(true, Relaxed);
        Some(property.to_owned())
    }

    pub(crate) fn activity(&self) -> Arc<Activity> {
        Arc::clone(&self.info.activity)
    }

    pub(crate) fn meter(&self) -> Arc<Meter> {
        Arc::clone(&self.info.activity.meter)
    }

    /// Has the context run the store's lifecycle, and ask it in each check of health.
    pub(crate) fn use_store(&mut self, store: Store) {
        self.info.lifecycles.extend(match &store {
            Store::Keys(repository) => repository.lifecycle(),
            Store::Payloads(repository) => repository.lifecycle(),
        });
        self.info.stores.push(store);
    }

    pub(crate) fn move_to(&mut self, location: &'static Location) {
        let index = self.info.locations.element_offset(location).unwrap_or(self.position.index);
        self.position = Position { location, index };
    }

    /// Prepares a block that may not run.
    pub(crate) fn branch(&mut self, prepare: impl FnOnce(&mut Self)) {
        self.branches_so_far += 1;
        self.branches.push(self.branches_so_far);
        prepare(self);
        self.branches.pop();
    }

    /// Prepares a block that runs any number of times.
    pub(crate) fn repeated(&mut self, prepare: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_repeated, true);
        self.branch(prepare);
        self.is_repeated = outer;
    }

    pub(crate) fn in_transaction(
        &mut self,
        store: Option<DatabaseId>,
        prepare: impl FnOnce(&mut Self),
    ) {
        self.note(Fact::Enter(store));
        self.with_waiting(
            if store.is_some() { Waiting::Forbidden } else { Waiting::Allowed },
            prepare,
        );
        self.note(Fact::Leave);
    }

    /// Makes `start()` refuse the current step inside any transaction that is not on `store`.
    pub(crate) fn bind_to(&mut self, store: Option<DatabaseId>, why: &'static str) {
        self.note(Fact::Bound { location: self.position.location, store, why });
    }

    /// Declares that the source that is being prepared leaves at most `count` messages unsettled,
    /// so that `start()` can refuse a batch too large for the source ever to fill.
    pub fn declare_prefetch(&mut self, count: usize) {
        self.info.prefetch = Some(count);
    }

    pub(crate) fn fault(&mut self, problem: impl fmt::Display) {
        self.faults.push(self.info.fault(self.position.location, problem));
    }

    /// The value, or `None` once its error has been noted as a fault.
    pub(crate) fn check<T>(&mut self, result: Result<T, impl Into<BoxError>>) -> Option<T> {
        result.map_err(|error| self.fault(error.into())).ok()
    }

    pub(crate) fn note(&mut self, fact: Fact) {
        self.info.facts.push(fact);
    }
}

pub(crate) fn look_up<T: ?Sized>(
    registry: &NamedRegistry<T>,
    kind: &str,
    name: &str,
) -> Result<Arc<T>, CamelError> {
    registry.get(name).ok_or_else(|| {
        CamelError::configuration(format!(
            "no {kind} is registered as `{name}`; there is {}",
            listing(registry.names())
        ))
    })
}

/// Lists names for an error message: "`a`, `b`", or "none".
pub(crate) fn listing(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// What a step resolves at start.
pub struct Resolved<T>(Option<T>);

impl<T> Resolved<T> {
    /// Not yet resolved.
    pub const fn pending() -> Self {
        Self(None)
    }

    /// For `prepare`.
    pub fn set(&mut self, value: Option<T>) {
        self.0 = value;
    }

    /// Fails only for a step that user code runs without having prepared it.
    #[inline]
    pub fn get(&self) -> Result<&T, CamelError> {
        self.0.as_ref().ok_or_else(unprepared)
    }
}

/// A clone starts unresolved, because it may be used in another context.
impl<T> Clone for Resolved<T> {
    fn clone(&self) -> Self {
        Self::pending()
    }
}

impl<T> fmt::Debug for Resolved<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "resolved" } else { "pending" })
    }
}

#[cold]
fn unprepared() -> CamelError {
    CamelError::configuration(
        "a step or endpoint ran without being prepared; whatever wraps it must call its `prepare`",
    )
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup").field("route_id", &self.route_id()).finish_non_exhaustive()
    }
}
