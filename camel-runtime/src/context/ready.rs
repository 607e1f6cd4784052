//! A route that has been checked and connected.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Route;
use super::supervisor::Supervisor;
use crate::endpoint::{DirectRoutes, Queues, RoutesById, Stubs};
use crate::engine::activity::Activity;
use crate::setup::{Address, Outline, Resources};
use crate::{Intake, StepLifecycle};

pub(crate) struct ReadyRoute {
    pub(crate) outline: Outline,
    pub(super) intake: Intake,
    /// `None` if it is stubbed.
    pub(super) source: Option<Arc<Supervisor>>,
}

impl ReadyRoute {
    /// Puts the route where senders find it.
    pub(super) fn connect(route: Route, outline: Outline, resources: &Resources) -> Arc<Self> {
        let (running, source) = route.into_running(&outline, resources);
        let intake = Intake(match &outline.source {
            Address::Direct(name) => resources.shared::<DirectRoutes>().fill(name, running),
            _ => Arc::new(running),
        });
        #[cfg(feature = "metrics")]
        {
            outline.activity.meter.record(matches!(outline.source, Address::Seda(_)));
            crate::Incidents::default().add_to_recorder();
        }
        if let Address::Seda(name) = &outline.source {
            resources
                .shared::<Queues>()
                .queue(name)
                .set_reader(Some(Arc::clone(&outline.activity)));
        }
        resources.shared::<RoutesById>().add(&intake.0);
        let stub = resources.shared::<Stubs>().get(&outline.source_uri);
        if let Some(stub) = &stub {
            stub.feed(intake.clone());
        }
        let source = stub.is_none().then(|| Arc::new(Supervisor::new(source)));
        Arc::new(Self { outline, intake, source })
    }

    pub(super) fn turn_producers_away(&self, resources: &Resources) {
        match &self.outline.source {
            Address::Seda(name) => resources.shared::<Queues>().queue(name).turn_producers_away(),
            _ => self.activity().takes_from_producers.store(false, SeqCst),
        }
    }

    pub(super) fn disconnect(&self, resources: &Resources) {
        match &self.outline.source {
            Address::Direct(name) => resources.shared::<DirectRoutes>().vacate(name),
            Address::Seda(name) => resources.shared::<Queues>().queue(name).set_reader(None),
            _ => {}
        }
        resources.shared::<RoutesById>().remove(&self.intake.0.id);
        if let Some(stub) = resources.shared::<Stubs>().get(&self.outline.source_uri) {
            stub.stop_feeding(&self.intake);
        }
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.outline.activity
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.activity().is_suspended.load(SeqCst)
    }

    /// Those of its source, and those of its steps.
    pub(super) fn lifecycles(&self) -> [&[Arc<dyn StepLifecycle>]; 2] {
        self.outline.lifecycles.split_at(self.outline.source_lifecycles).into()
    }

    pub(super) fn needed_lifecycles(&self) -> &[Arc<dyn StepLifecycle>] {
        if self.is_suspended() && !self.outline.answers_while_suspended {
            return self.lifecycles()[1];
        }
        &self.outline.lifecycles
    }
}
