//! The routes and producers of a context, from being added to being ready to run.

use std::sync::Arc;

use super::producer::NewProducer;
use super::wiring::Wiring;
use super::{Route, hazards};
use crate::endpoint::{AnySource, DirectRoutes, Stubs};
use crate::setup::{Address, Outline, Resources};
use crate::{CamelError, Intake, StepLifecycle, Text};

/// What has been added since the last `start()`.
#[derive(Default)]
pub(super) struct Additions {
    pub(super) routes: Vec<Route>,
    pub(super) producers: Vec<NewProducer>,
}

pub(super) struct ReadyRoute {
    pub(super) outline: Outline,
    pub(super) intake: Intake,
    /// `None` if it is stubbed.
    pub(super) source: Option<Arc<dyn AnySource>>,
}

#[derive(Default)]
pub(super) struct Roster {
    pub(super) additions: Additions,
    pub(super) ready: Vec<Arc<ReadyRoute>>,
    /// Registered with the context, or by a producer's sink.
    pub(super) lifecycles: Vec<Arc<dyn StepLifecycle>>,
    route_ids: Vec<Text>,
    /// From the moment that `start()` takes the additions until `stop()` has ended.
    pub(super) is_closed: bool,
}

impl Roster {
    pub(super) fn require_open(&self, action: &str) -> Result<(), CamelError> {
        if self.is_closed {
            return Err(CamelError::configuration(format!(
                "cannot {action} while the context runs; do it before `start()`"
            )));
        }
        Ok(())
    }

    pub(super) fn add_route(&mut self, mut route: Route) -> Result<(), CamelError> {
        self.require_open("add a route")?;
        let id = route.head.id.get_or_insert_with(|| {
            let mut names =
                (self.route_ids.len() + 1..).map(|number| Text::from(format!("route{number}")));
            names.find(|name| !self.route_ids.contains(name)).unwrap_or_else(|| "route".into())
        });
        if id.is_empty() {
            return Err(CamelError::configuration("a `route_id` cannot be empty"));
        }
        if self.route_ids.contains(id) {
            return Err(CamelError::configuration(format!(
                "there is already a route with the id `{id}`"
            )));
        }
        self.route_ids.push(id.clone());
        self.additions.routes.push(route);
        Ok(())
    }
}

/// What [`Additions::prepare`] adds to the roster.
pub(super) struct Prepared {
    pub(super) routes: Vec<Arc<ReadyRoute>>,
    pub(super) lifecycles: Vec<Arc<dyn StepLifecycle>>,
}

impl Additions {
    /// Resolves and checks everything, beside the routes that are ready. On an error nothing is
    /// taken, so that it can be put right and tried again.
    pub(super) fn prepare(
        &mut self,
        ready: &[Arc<ReadyRoute>],
        resources: &Arc<Resources>,
    ) -> Result<Prepared, CamelError> {
        let mut faults = Vec::new();
        let routes: Vec<Outline> =
            self.routes.iter_mut().map(|route| route.prepare(resources, &mut faults)).collect();
        let producers: Vec<Outline> = self
            .producers
            .iter_mut()
            .map(|producer| producer.prepare(resources, &mut faults))
            .collect();

        let wiring = Wiring {
            outlines: ready
                .iter()
                .map(|route| &route.outline)
                .chain(&routes)
                .chain(&producers)
                .collect(),
        };
        faults.extend(wiring.faults(resources));
        if ready.is_empty() || !routes.is_empty() {
            faults.extend(wiring.unmatched_stubs(resources));
        }
        if !faults.is_empty() {
            return Err(CamelError::Configuration(faults));
        }
        wiring.open_queues(resources);
        if !routes.is_empty() {
            hazards::log_hazards(&wiring);
        }

        let routes = self
            .routes
            .drain(..)
            .zip(routes)
            .map(|(route, outline)| make_ready(route, outline, resources))
            .collect();
        let mut lifecycles = Vec::new();
        for (producer, mut outline) in self.producers.drain(..).zip(producers) {
            producer.connect(&outline, resources);
            lifecycles.append(&mut outline.lifecycles);
        }
        Ok(Prepared { routes, lifecycles })
    }
}

fn make_ready(route: Route, outline: Outline, resources: &Resources) -> Arc<ReadyRoute> {
    let (running, source) = route.into_running(&outline, resources);
    let intake = Intake(Arc::new(running));
    if let Address::Direct(name) = &outline.source {
        resources.shared::<DirectRoutes>().slot(name).get_or_init(|| Arc::clone(&intake.0));
    }
    let stub = resources.shared::<Stubs>().get(&outline.source_uri);
    if let Some(stub) = &stub {
        stub.feed(intake.clone());
    }
    Arc::new(ReadyRoute { outline, intake, source: stub.is_none().then_some(source) })
}
