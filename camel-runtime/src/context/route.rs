use std::fmt;
use std::sync::Arc;

use crate::endpoint::{AnySource, Stubs};
use crate::engine::{Admission, MOST_THREADS, RunningRoute};
use crate::expression::Expression;
use crate::setup::{Address, Outline, Resources};
use crate::steps::Step;
use crate::steps::failure::policy::{Policy, PolicyPart, PolicySlot};
use crate::steps::sequence::Boxed;
use crate::{AckMode, Hazard, Setup, Site, Source, Text};

/// A route, as [`route!`](crate::route) makes it. Give it to
/// [`CamelContext::add_route`](crate::CamelContext::add_route).
#[must_use = "a route does nothing until it is added to a context"]
pub struct Route {
    pub(super) head: RouteHead,
    pub(super) sites: &'static [Site],
    steps: Boxed,
    policy_slot: Arc<PolicySlot>,
}

/// A route's source and options.
pub struct RouteHead {
    source: Box<dyn AnySource>,
    pub(super) id: Option<Text>,
    is_named: bool,
    threads: Threads,
    allowed: Vec<Hazard>,
    policy: Policy,
    shared_policy: Policy,
}

#[derive(Default)]
pub struct Threads {
    count: Option<usize>,
    ordered_by: Option<Box<dyn Expression>>,
    site: Option<&'static Site>,
}

/// Where the route's messages come from.
pub fn from(source: impl Source) -> RouteHead {
    RouteHead {
        source: Box::new(source),
        id: None,
        is_named: false,
        threads: Threads::default(),
        allowed: Vec::new(),
        policy: Policy::default(),
        shared_policy: Policy::default(),
    }
}

/// What the macro puts into a [`RouteHead`].
pub trait RouteOption {
    fn apply(self, site: &'static Site, head: &mut RouteHead);
}

/// Names the route in logs, errors, metrics and dead letters. The default is `route1`, `route2` and so on.
#[must_use]
pub fn route_id(id: Text) -> impl RouteOption {
    id
}

impl RouteOption for Text {
    fn apply(self, _: &'static Site, head: &mut RouteHead) {
        (head.id, head.is_named) = (Some(self), true);
    }
}

/// Runs at most this many exchanges at once. The default is one, which keeps them in order.
#[must_use]
pub fn threads(count: usize) -> Threads {
    Threads { count: Some(count), ..Threads::default() }
}

impl Threads {
    /// Keeps exchanges with equal keys in order.
    #[must_use]
    pub fn ordered_by(self, key: impl Expression) -> Self {
        Self { ordered_by: Some(Box::new(key)), ..self }
    }
}

impl RouteOption for Threads {
    fn apply(self, site: &'static Site, head: &mut RouteHead) {
        head.threads = Self { site: Some(site), ..self };
    }
}

/// Silences a hazard for this route.
#[must_use]
pub fn allow(hazard: Hazard) -> impl RouteOption {
    hazard
}

impl RouteOption for Hazard {
    fn apply(self, _: &'static Site, head: &mut RouteHead) {
        head.allowed.push(self);
    }
}

impl<P: PolicyPart> RouteOption for P {
    fn apply(self, site: &'static Site, head: &mut RouteHead) {
        self.add_to(site, &mut head.policy);
    }
}

impl RouteOption for Policy {
    fn apply(self, _: &'static Site, head: &mut RouteHead) {
        head.shared_policy = self;
    }
}

impl RouteHead {
    #[must_use]
    pub fn with(mut self, site: &'static Site, option: impl RouteOption) -> Self {
        option.apply(site, &mut self);
        self
    }

    pub fn steps(mut self, sites: &'static [Site], steps: impl Step) -> Route {
        self.policy = self.policy.over(std::mem::take(&mut self.shared_policy));
        Route { head: self, sites, steps: Boxed::new(steps), policy_slot: Arc::default() }
    }
}

impl Route {
    pub(super) fn id(&self) -> &str {
        self.head.id.as_deref().unwrap_or_default()
    }

    pub(super) fn source_uri(&self) -> String {
        self.head.source.uri()
    }

    pub(super) fn prepare(
        &mut self,
        resources: &Arc<Resources>,
        faults: &mut Vec<String>,
    ) -> Outline {
        let outline = Outline {
            sites: self.sites,
            source_uri: self.head.source.uri(),
            is_named: self.head.is_named,
            threads: self.head.threads.count,
            allowed: self.head.allowed.clone(),
            ..Outline::new(resources.activity.workload.add(self.id()))
        };
        let mut setup = Setup::new(resources, outline);
        if resources.shared::<Stubs>().get(&setup.outline.source_uri).is_none() {
            let prepared = self.head.source.prepare(&mut setup);
            setup.outline.source = setup.check(prepared).unwrap_or_default();
        }
        setup.outline.source_lifecycles = setup.outline.lifecycles.len();
        setup.outline.ack_mode = self.head.source.ack_mode();
        setup.outline.redelivers =
            self.head.source.redelivers() && setup.outline.ack_mode != Some(AckMode::Auto);
        setup.move_to(self.head.threads.site.unwrap_or(Site::NOWHERE));
        if self.head.threads.count.is_some_and(|count| !(1..=MOST_THREADS).contains(&count)) {
            setup.fault(format_args!("the count must be from 1 to {MOST_THREADS}"));
        }
        if let Some(key) = &mut self.head.threads.ordered_by {
            key.prepare_key(&mut setup);
        }
        // What a shared policy sends is drawn at the option that names it.
        let shared = self.sites.iter().find(|site| site.name == "error_handler");
        setup.move_to(shared.unwrap_or(setup.outline.source_site()));
        self.policy_slot = self.head.policy.prepare(&mut self.steps, &mut setup);
        faults.append(&mut setup.faults);
        setup.outline
    }

    pub(super) fn into_running(
        self,
        outline: &Outline,
        resources: &Resources,
    ) -> (RunningRoute, Box<dyn AnySource>) {
        let Threads { count, ordered_by, site } = self.head.threads;
        let is_direct = matches!(outline.source, Address::Direct(_));
        let count = count.or((!is_direct).then_some(1));
        let running = RunningRoute::new(
            outline,
            self.head.policy.install(&self.policy_slot, self.steps, outline.replays),
            count.map(|count| {
                Admission::new(count, ordered_by, site.unwrap_or(outline.source_site()))
            }),
            resources,
        );
        (running, self.head.source)
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("id", &self.head.id)
            .field("from", &self.head.source.uri())
            .finish_non_exhaustive()
    }
}
