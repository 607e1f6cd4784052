use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use super::{Sink, Source, resolve_name};
use crate::engine::RunningRoute;
use crate::setup::{Address, Resolved};
use crate::{BoxError, CamelError, Exchange, Intake, NamedRegistry, Setting, Setup, Untyped};

/// `direct:name`: a call to another route, in the caller's task and with the same exchange.
///
/// Calls nest at most 64 deep, and every 16th moves to a new task to spare the stack.
/// Any number of callers run at once, unless the route sets `threads`.
///
/// With types, it is a route that takes a body of type `In` and answers with one of type `Out`. The
/// compiler checks the route and each call of it, and the value passes with no encoding.
///
/// ```
/// use camel_runtime::endpoint::Direct;
/// use camel_runtime::prelude::*;
///
/// const TOTAL: Direct<Vec<u32>, u32> = Direct::typed("total");
///
/// let total = route! { from(TOTAL).map(|numbers| numbers.iter().sum::<u32>()) };
/// let caller = route! { from("direct:in").body_as(Vec<u32>).to(TOTAL).map(|total| total * 2) };
/// ```
pub struct Direct<In = Untyped, Out = Untyped> {
    name: Name,
    target: Resolved<Arc<Slot>>,
    types: PhantomData<fn(In) -> Out>,
}

#[derive(Clone, Debug)]
enum Name {
    /// A `Setting` cannot be made from text in a constant.
    Constant(&'static str),
    Setting(Setting<String>),
}

impl Name {
    fn to_setting(&self) -> Setting<String> {
        match self {
            Self::Constant(name) => (*name).into(),
            Self::Setting(name) => name.clone(),
        }
    }
}

impl<In, Out> Clone for Direct<In, Out> {
    fn clone(&self) -> Self {
        Self::named(self.name.clone())
    }
}

impl<In, Out> fmt::Debug for Direct<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Direct").field("name", &self.name.to_setting()).finish_non_exhaustive()
    }
}

/// Where the route behind a `direct:` name will be. Callers get the slot when they are prepared and
/// the context fills it later, so routes can be prepared in any order.
pub(crate) type Slot = OnceLock<Arc<RunningRoute>>;

#[derive(Default)]
pub(crate) struct DirectRoutes(NamedRegistry<Slot>);

impl DirectRoutes {
    pub(crate) fn slot(&self, name: &str) -> Arc<Slot> {
        self.0.get_or_register(name, Arc::default)
    }

    /// Lets the route be called, and its producers find any route that replaces it.
    pub(crate) fn fill(self: &Arc<Self>, name: &str, mut route: RunningRoute) -> Arc<RunningRoute> {
        let routes = Arc::downgrade(self);
        let wanted = name.to_owned();
        route.find_replacement =
            Some(Box::new(move || routes.upgrade()?.0.get(&wanted)?.get().cloned()));
        Arc::clone(self.slot(name).get_or_init(|| Arc::new(route)))
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.remove(name);
    }
}

impl Direct {
    /// The endpoint `direct:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self::named(Name::Setting(name.into()))
    }
}

impl<In, Out> Direct<In, Out> {
    /// The endpoint `direct:name`, with the types of its body and its answer.
    #[must_use]
    pub const fn typed(name: &'static str) -> Self {
        Self::named(Name::Constant(name))
    }

    const fn named(name: Name) -> Self {
        Self { name, target: Resolved::pending(), types: PhantomData }
    }
}

impl<In: 'static, Out: 'static> Direct<In, Out> {
    fn resolve(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name = resolve_name(&self.name.to_setting(), setup)?;
        let slot = setup.resources.shared::<DirectRoutes>().slot(&name);
        setup.leads_to(Sink::uri(self), Address::Direct(name));
        self.target.set(Some(slot));
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<In: 'static, Out: 'static> Source for Direct<In, Out> {
    fn uri(&self) -> String {
        Sink::uri(self)
    }

    fn redelivers(&self) -> bool {
        false
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        setup.info.takes_values = TypeId::of::<In>() != TypeId::of::<Untyped>();
        self.resolve(setup)
    }

    /// Does nothing, because callers run the route in their own tasks.
    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<In: 'static, Out: 'static> Sink for Direct<In, Out> {
    const IS_DIRECT: bool = true;

    fn uri(&self) -> String {
        format!("direct:{}", self.name.to_setting())
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.resolve(setup)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let slot = self.target.get()?;
        slot.get()
            .ok_or(CamelError::NotRunning)?
            .call_nested(exchange)
            .await
            .map_err(|error| error as BoxError)
    }
}
