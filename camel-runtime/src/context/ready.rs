//! A route that has been checked and connected.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Route;
use super::supervisor::Supervisor;
use crate::endpoint::{DirectRoutes, Queues, RoutesById, Stubs};
use crate::engine::activity::{Activity, Phase};
use crate::setup::{Address, Resources, RouteInfo};
use crate::{Backlog, Intake, StepLifecycle};

pub(crate) struct ReadyRoute {
    pub(crate) info: RouteInfo,
    pub(super) intake: Intake,
    /// What runs the route's source, or its stub.
    pub(super) source: Arc<Supervisor>,
}

impl ReadyRoute {
    /// Puts the route where senders find it.
    pub(super) fn connect(route: Route, info: RouteInfo, resources: &Resources) -> Arc<Self> {
        let (running, mut source) = route.into_running(&info, resources);
        let intake = Intake(match &info.source {
            Address::Direct(name) => resources.shared::<DirectRoutes>().fill(name, running),
            _ => Arc::new(running),
        });
        #[cfg(feature = "metrics")]
        {
            info.activity.meter.record(matches!(info.source, Address::Seda(_)));
            crate::Incidents::default().add_to_recorder();
        }
        if let Address::Seda(name) = &info.source {
            resources.shared::<Queues>().queue(name).set_reader(Some(Arc::clone(&info.activity)));
        }
        resources.shared::<RoutesById>().add(&intake.0);
        if let Some(stub) = resources.shared::<Stubs>().get(&info.source_uri) {
            stub.add_reader(intake.clone());
            source = Box::new(stub.as_source(&info));
        }
        let source = Arc::new(Supervisor::new(source, info.monitor.clone()));
        Arc::new(Self { info, intake, source })
    }

    pub(super) fn refuse_producers(&self, resources: &Resources) {
        match &self.info.source {
            Address::Seda(name) => resources.shared::<Queues>().queue(name).refuse_producers(),
            _ => self.activity().takes_from_producers.store(false, SeqCst),
        }
    }

    pub(super) fn disconnect(&self, resources: &Resources) {
        match &self.info.source {
            Address::Direct(name) => resources.shared::<DirectRoutes>().remove(name),
            Address::Seda(name) => resources.shared::<Queues>().queue(name).set_reader(None),
            _ => {}
        }
        resources.shared::<RoutesById>().remove(&self.intake.0.id);
        if let Some(stub) = resources.shared::<Stubs>().get(&self.info.source_uri) {
            stub.remove_reader(&self.intake);
        }
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.info.activity
    }

    /// `None` if the source reports none, or is not running.
    pub(super) fn backlog(&self) -> Option<Backlog> {
        let monitor = self.info.monitor.as_ref().filter(|_| self.activity().is(Phase::Running))?;
        Some(monitor.backlog())
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.activity().is_suspended.load(SeqCst)
    }

    /// The lifecycles of the route's source, and those of its steps.
    pub(super) fn lifecycles(&self) -> [&[Arc<dyn StepLifecycle>]; 2] {
        self.info.lifecycles.split_at(self.info.source_lifecycles).into()
    }

    pub(super) fn needed_lifecycles(&self) -> &[Arc<dyn StepLifecycle>] {
        if self.is_suspended() && !self.info.answers_while_suspended {
            return self.lifecycles()[1];
        }
        &self.info.lifecycles
    }
}
