use std::fmt;
use std::sync::Arc;

use crate::endpoint::{AnySource, Stubs};
use crate::engine::window::{self, MAX_WINDOW, Plan, Window};
use crate::engine::{Admission, MAX_THREADS, RunningRoute};
use crate::expression::Expression;
use crate::setup::{Address, PackedOutline, Resources, RouteInfo};
use crate::steps::Step;
use crate::steps::declared::{self, Declared};
use crate::steps::failure::policy::{Policy, PolicyPart, PolicySlot};
use crate::steps::sequence::Boxed;
use crate::{AckMode, Location, Setup, Source, Text};

/// A route, as [`route!`](crate::route) makes it. Give it to
/// [`CamelContext::add_route`](crate::CamelContext::add_route).
#[must_use = "a route does nothing until it is added to a context"]
pub struct Route {
    pub(super) head: RouteHead,
    pub(super) locations: &'static [Location],
    steps: Boxed,
    policy_slot: Arc<PolicySlot>,
}

/// A route's source and options.
pub struct RouteHead {
    source: Box<dyn AnySource>,
    pub(super) id: Option<Text>,
    is_named: bool,
    threads: Threads,
    window: Option<(usize, &'static Location)>,
    is_strict: bool,
    allowed: Vec<&'static str>,
    declared: Vec<(&'static Location, Declared)>,
    outline: PackedOutline,
    policy: Policy,
    shared_policy: Policy,
}

#[derive(Default)]
pub struct Threads {
    count: Option<usize>,
    ordered_by: Option<Box<dyn Expression>>,
    location: Option<&'static Location>,
}

/// Where the route's messages come from.
pub fn from(source: impl Source) -> RouteHead {
    RouteHead {
        source: Box::new(source),
        id: None,
        is_named: false,
        threads: Threads::default(),
        window: None,
        is_strict: false,
        allowed: Vec::new(),
        declared: Vec::new(),
        outline: PackedOutline::new(&[], ""),
        policy: Policy::default(),
        shared_policy: Policy::default(),
    }
}

/// What the macro puts into a [`RouteHead`].
pub trait RouteOption {
    fn apply(self, location: &'static Location, head: &mut RouteHead);
}

/// Names the route in logs, errors, metrics and dead letters. The default is `route1`, `route2` and so on.
#[must_use]
pub fn route_id(id: Text) -> impl RouteOption {
    id
}

impl RouteOption for Text {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.id = Some(self);
        head.is_named = true;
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
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.threads = Self { location: Some(location), ..self };
    }
}

/// Lets up to this many exchanges be in flight, so that their calls to stores and brokers overlap. Each
/// step still sees them in order, and your own code still runs for one at a time, or for `threads`. A
/// crash can repeat this many messages.
#[must_use]
pub fn window(size: usize) -> impl RouteOption {
    WindowSize(size)
}

struct WindowSize(usize);

impl RouteOption for WindowSize {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.window = Some((self.0, location));
    }
}

/// Accepts a hazard or a warning, in this route and in the routes that it calls.
#[must_use]
pub fn allow(word: &'static str) -> impl RouteOption {
    Allow(word)
}

struct Allow(&'static str);

impl RouteOption for Allow {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.allowed.push(self.0);
    }
}

/// Makes an error of every warning and hazard that the route does not allow, and of every header
/// or property that it uses and that nothing sets or declares.
#[must_use]
pub fn strict() -> impl RouteOption {
    Strict
}

struct Strict;

impl RouteOption for Strict {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.is_strict = true;
    }
}

impl RouteOption for Declared {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.declared.extend((!self.is_empty()).then_some((location, self)));
    }
}

impl RouteOption for PackedOutline {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.outline = self;
    }
}

impl<P: PolicyPart> RouteOption for P {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        self.add_to(location, &mut head.policy);
    }
}

impl RouteOption for Policy {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.shared_policy = self;
    }
}

impl RouteHead {
    #[must_use]
    pub fn with(mut self, location: &'static Location, option: impl RouteOption) -> Self {
        option.apply(location, &mut self);
        self
    }

    pub fn steps(mut self, locations: &'static [Location], steps: impl Step) -> Route {
        self.policy = self.policy.over(std::mem::take(&mut self.shared_policy));
        let steps = declared::before(Boxed::new(steps), &self.declared, self.policy.has_clauses());
        Route { head: self, locations, steps, policy_slot: Arc::default() }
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
    ) -> RouteInfo {
        let threads = self.head.threads.count.unwrap_or(1);
        let keeps_order = threads == 1 && self.head.threads.ordered_by.is_none();
        let info = RouteInfo {
            locations: self.locations,
            window: self.head.window.map(|(size, _)| Plan::new(size, keeps_order)),
            source_uri: self.head.source.uri(),
            is_named: self.head.is_named,
            threads: self.head.threads.count,
            is_ordered: self.head.threads.ordered_by.is_some(),
            is_strict: self.head.is_strict,
            allowed: self.head.allowed.clone(),
            ..RouteInfo::new(resources.activity.workload.add(self.id()))
        };
        let mut setup = Setup::new(resources, info);
        if resources.shared::<Stubs>().get(&setup.info.source_uri).is_none() {
            let sources = setup.prepare_endpoint(|setup| self.head.source.prepare(setup));
            setup.info.source = sources.into_iter().flatten().next().unwrap_or_default().address;
        } else {
            setup.prepare_stub(|setup| self.head.source.prepare_stub(setup));
        }
        setup.info.source_lifecycles = setup.info.lifecycles.len();
        setup.info.ack_mode = self.head.source.ack_mode();
        setup.info.redelivers =
            self.head.source.redelivers() && setup.info.ack_mode != Some(AckMode::Auto);
        setup.move_to(self.head.threads.location.unwrap_or(Location::NOWHERE));
        if self.head.threads.count.is_some_and(|count| !(1..=MAX_THREADS).contains(&count)) {
            setup.fault(format_args!("the count must be from 1 to {MAX_THREADS}"));
        }
        if let Some(key) = &mut self.head.threads.ordered_by {
            key.prepare_key(&mut setup);
        }
        if let Some((size, location)) = self.head.window
            && !(threads.max(1)..=MAX_WINDOW).contains(&size)
        {
            setup.move_to(location);
            setup.fault(format_args!(
                "the size must be from the count of `threads`, which is {threads}, to {MAX_WINDOW}"
            ));
        }
        // A shared policy's steps are written outside this route, so diagrams draw its sends at the
        // route's `.error_handler(..)`.
        let shared = self.locations.iter().find(|location| location.name == "error_handler");
        setup.move_to(shared.unwrap_or(setup.info.source_location()));
        self.policy_slot = self.head.policy.prepare(&mut self.steps, &mut setup);
        setup.finish_outline(self.head.outline, self.head.policy.outline.zip(shared));
        faults.append(&mut setup.faults);
        setup.info
    }

    pub(super) fn into_running(
        self,
        info: &RouteInfo,
        resources: &Resources,
    ) -> (RunningRoute, Box<dyn AnySource>) {
        let Threads { count, ordered_by, location } = self.head.threads;
        let is_direct = matches!(info.source, Address::Direct(_));
        let window = info.window.as_ref().map(|plan| Window::new(plan, count.unwrap_or(1)));
        let steps = if window.is_some() { window::around(self.steps) } else { self.steps };
        let count =
            info.window.as_ref().map(|plan| plan.size).or(count).or((!is_direct).then_some(1));
        let running = RunningRoute::new(
            info,
            self.head.policy.install(&self.policy_slot, steps, info.replays),
            count.map(|count| {
                Admission::new(
                    count,
                    ordered_by,
                    window,
                    location.unwrap_or(info.source_location()),
                )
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
