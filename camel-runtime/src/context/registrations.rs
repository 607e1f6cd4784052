//! The routes and producers of a context, from being added to being ready to run.

use std::sync::Arc;

use super::operation::is_among;
use super::producer::NewProducer;
use super::ready::ReadyRoute;
use super::wiring::Wiring;
use super::{Route, checks};
use crate::engine::activity::Phase;
use crate::setup::{Resources, RouteInfo, listing};
use crate::{CamelError, StepLifecycle, Text};

/// Routes and producers that have been added, and have not yet been checked.
#[derive(Default)]
pub(super) struct Additions {
    pub(super) routes: Vec<Route>,
    pub(super) producers: Vec<NewProducer>,
}

#[derive(Default)]
pub(super) struct Registrations {
    pub(super) additions: Additions,
    pub(super) ready: Vec<Arc<ReadyRoute>>,
    /// The lifecycles that belong to no route: those registered with the context or by a producer's
    /// sink.
    pub(super) lifecycles: Vec<Arc<dyn StepLifecycle>>,
    pub(super) route_ids: Vec<Text>,
    /// The number in the last generated id. It never goes down, so no id is generated twice.
    last_number: usize,
    /// True from when `start()` takes the additions until `stop()` has ended. Nothing may be added
    /// then.
    pub(super) is_closed: bool,
    #[cfg(feature = "admin")]
    keeps_figures: bool,
}

impl Registrations {
    pub(super) fn require_open(&self, action: &str, advice: &str) -> Result<(), CamelError> {
        if self.is_closed {
            return Err(CamelError::configuration(format!(
                "cannot {action} while the context runs; {advice}"
            )));
        }
        Ok(())
    }

    /// Gives the route an id if it has none, and reserves that id.
    pub(super) fn reserve_id(&mut self, route: &mut Route) -> Result<Text, CamelError> {
        self.last_number += 1;
        let id = route.head.id.get_or_insert_with(|| {
            loop {
                let name = Text::from(format!("route{}", self.last_number));
                if !self.route_ids.contains(&name) {
                    break name;
                }
                self.last_number += 1;
            }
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
        Ok(id.clone())
    }

    pub(super) fn remove_route(&mut self, id: &str) {
        self.route_ids.retain(|held| held.as_str() != id);
        self.ready.retain(|route| route.info.route_id != id);
    }

    pub(super) fn accept(&mut self, mut prepared: Prepared) {
        for lifecycle in prepared.lifecycles {
            if !is_among(&lifecycle, &self.lifecycles) {
                self.lifecycles.push(lifecycle);
            }
        }
        self.ready.append(&mut prepared.routes);
        #[cfg(feature = "admin")]
        if self.keeps_figures {
            self.keep_figures();
        }
    }

    #[cfg(feature = "admin")]
    pub(super) fn keep_figures(&mut self) {
        self.keeps_figures = true;
        for route in &self.ready {
            route.activity().meter.figures.get_or_init(Default::default);
        }
    }

    pub(super) fn find(&self, id: &str) -> Result<Arc<ReadyRoute>, CamelError> {
        self.ready.iter().find(|route| route.info.route_id == id).cloned().ok_or_else(|| {
            let id = crate::telemetry::logging::quoted(id);
            let known = listing(&self.route_ids);
            CamelError::configuration(format!("no route has the id {id}; there is {known}"))
        })
    }

    pub(super) fn needed_lifecycles(&self) -> Vec<Arc<dyn StepLifecycle>> {
        let of_routes = self.ready.iter().flat_map(|route| route.needed_lifecycles());
        self.lifecycles.iter().chain(of_routes).cloned().collect()
    }
}

/// What [`Additions::prepare`] adds to the registrations.
pub(super) struct Prepared {
    routes: Vec<Arc<ReadyRoute>>,
    pub(super) lifecycles: Vec<Arc<dyn StepLifecycle>>,
}

impl Additions {
    /// Resolves and checks the additions, together with the routes that are already `ready`. After
    /// an error the additions are still here, so that the caller can fix the fault and try again.
    pub(super) fn prepare(
        &mut self,
        ready: &[Arc<ReadyRoute>],
        resources: &Arc<Resources>,
    ) -> Result<Prepared, CamelError> {
        let mut faults = Vec::new();
        let routes: Vec<RouteInfo> =
            self.routes.iter_mut().map(|route| route.prepare(resources, &mut faults)).collect();
        let producers: Vec<RouteInfo> = self
            .producers
            .iter_mut()
            .map(|producer| producer.prepare(resources, &mut faults))
            .collect();

        let earlier = ready.iter().map(|route| &route.info);
        let wiring = Wiring { infos: earlier.chain(&routes).chain(&producers).collect() };
        faults.extend(wiring.faults(resources));
        if ready.is_empty() && resources.activity.is(Phase::Stopped) {
            faults.extend(wiring.unmatched_stubs(resources));
        }
        // After a fault an outline has gaps, which could look like mistakes.
        if faults.is_empty() && !routes.is_empty() {
            faults = checks::check(&wiring, &routes);
        }
        if !faults.is_empty() {
            return Err(CamelError::Configuration(faults));
        }
        wiring.open_queues(resources);
        wiring.plan_windows();

        let connect = |(route, info)| ReadyRoute::connect(route, info, resources);
        let routes = self.routes.drain(..).zip(routes).map(connect).collect();
        let mut lifecycles = Vec::new();
        for (producer, mut info) in self.producers.drain(..).zip(producers) {
            producer.connect(&info, resources);
            lifecycles.append(&mut info.lifecycles);
        }
        Ok(Prepared { routes, lifecycles })
    }
}
