use std::sync::{Arc, OnceLock};

use super::{Sink, Source, resolve_name};
use crate::engine::RunningRoute;
use crate::setup::{Address, Resolved};
use crate::{BoxError, CamelError, Exchange, Intake, NamedRegistry, Setting, Setup};

/// `direct:name`: a call to another route, in the caller's task and with the same exchange.
///
/// Calls nest at most 64 deep, and every 16th moves to a new task to spare the stack.
/// Any number of callers run at once, unless the route sets `threads`.
#[derive(Clone, Debug)]
pub struct Direct {
    name: Setting<String>,
    target: Resolved<Arc<Slot>>,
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
        Self { name: name.into(), target: Resolved::pending() }
    }

    fn resolve(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name = resolve_name(&self.name, setup)?;
        let slot = setup.resources.shared::<DirectRoutes>().slot(&name);
        setup.leads_to(Sink::uri(self), Address::Direct(name));
        self.target.set(Some(slot));
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl Source for Direct {
    fn uri(&self) -> String {
        Sink::uri(self)
    }

    fn redelivers(&self) -> bool {
        false
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.resolve(setup)
    }

    /// Does nothing, because callers run the route in their own tasks.
    async fn run(&self, _: Intake) -> Result<(), BoxError> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl Sink for Direct {
    fn uri(&self) -> String {
        format!("direct:{}", self.name)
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
