use std::fmt;
use std::sync::Arc;

use super::exclusive::Exclusive;
use super::placeholders::{HeldOption, OptionFill};
use crate::endpoint::{AnySource, Stubs};
use crate::engine::window::{MAX_WINDOW, Plan, Window};
use crate::engine::{Admission, MAX_THREADS, RunningRoute};
use crate::expression::Expression;
use crate::setup::{Address, PackedOutline, Resources, RouteInfo};
use crate::steps::Step;
use crate::steps::declared::{self, Declared};
use crate::steps::failure::policy::{Policy, PolicyPart, PolicySlot};
use crate::steps::sequence::Boxed;
use crate::telemetry::log_fields::LogFields;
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
    pub(super) exclusive: Option<Exclusive>,
    threads: Threads,
    window: Option<(usize, &'static Location)>,
    is_strict: bool,
    starts_suspended: bool,
    log_fields: Option<(&'static Location, LogFields)>,
    pub(super) fills: Vec<OptionFill>,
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
        exclusive: None,
        threads: Threads::default(),
        window: None,
        is_strict: false,
        starts_suspended: false,
        log_fields: None,
        fills: Vec::new(),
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
    #[must_use]
    pub fn argument(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }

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

impl HeldOption for Threads {
    fn change(head: &mut RouteHead, change: impl FnOnce(Self) -> Self) {
        head.threads = change(std::mem::take(&mut head.threads));
    }
}

/// Lets up to this many exchanges be in flight, so that their calls to stores and brokers overlap. Each
/// step still sees them in order, and your own code still runs for one at a time, or for `threads`. A
/// crash can repeat this many messages.
#[must_use]
pub fn window(size: usize) -> WindowSize {
    WindowSize(size)
}

pub struct WindowSize(usize);

impl WindowSize {
    #[must_use]
    #[allow(clippy::unused_self, reason = "the macro fills a placeholder through this method")]
    pub fn argument(self, size: usize) -> Self {
        Self(size)
    }
}

impl HeldOption for WindowSize {
    fn change(head: &mut RouteHead, change: impl FnOnce(Self) -> Self) {
        head.window = head.window.map(|(size, location)| (change(Self(size)).0, location));
    }
}

impl RouteOption for WindowSize {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.window = Some((self.0, location));
    }
}

/// Starts the route suspended: it takes no message until `resume_route`. With a flag, it does so only if
/// that is true.
#[must_use]
pub fn suspended(is_suspended: bool) -> Suspended {
    Suspended(is_suspended)
}

pub struct Suspended(bool);

impl Suspended {
    #[must_use]
    #[allow(clippy::unused_self, reason = "the macro fills a placeholder through this method")]
    pub fn argument(self, is_suspended: bool) -> Self {
        Self(is_suspended)
    }
}

impl RouteOption for Suspended {
    fn apply(self, _: &'static Location, head: &mut RouteHead) {
        head.starts_suspended = self.0;
    }
}

impl HeldOption for Suspended {
    fn change(head: &mut RouteHead, change: impl FnOnce(Self) -> Self) {
        head.starts_suspended = change(Self(head.starts_suspended)).0;
    }
}

impl RouteOption for LogFields {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.log_fields = Some((location, self));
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
        let info = RouteInfo {
            locations: self.locations,
            source_uri: self.head.source.uri(),
            is_named: self.head.is_named,
            is_ordered: self.head.threads.ordered_by.is_some(),
            is_strict: self.head.is_strict,
            allowed: self.head.allowed.clone(),
            ..RouteInfo::new(resources.activity.workload.add(self.id()))
        };
        let mut setup = Setup::new(resources, info);
        let has_values = self.head.fill_placeholders(&mut setup);
        let threads = self.head.threads.count.unwrap_or(1);
        let keeps_order = threads == 1 && self.head.threads.ordered_by.is_none();
        setup.info.threads = self.head.threads.count;
        setup.info.window = self.head.window.map(|(size, _)| Plan::new(size, keeps_order));
        setup.info.starts_suspended = self.head.starts_suspended;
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
            && has_values
            && !(threads.max(1)..=MAX_WINDOW).contains(&size)
        {
            let source = setup.info.placeholders_at(setup.position.location);
            setup.move_to(location);
            setup.fault(format_args!(
                "the size must be from the count of `threads`, which is {threads}{source}, to {MAX_WINDOW}"
            ));
        }
        if let Some((location, fields)) = &mut self.head.log_fields {
            setup.move_to(location);
            fields.prepare(&mut setup);
        }
        // A shared policy's steps are written outside this route, so diagrams draw its sends at the
        // route's `.error_handler(..)`.
        let shared = self.locations.iter().find(|location| location.name == "error_handler");
        setup.move_to(shared.unwrap_or(setup.info.source_location()));
        self.policy_slot = self.head.policy.prepare(&mut self.steps, &mut setup);
        setup.finish_outline(self.head.outline, self.head.policy.outline.zip(shared));
        if let Some(exclusive) = &self.head.exclusive {
            exclusive.prepare(&mut setup);
        }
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
        let threads = count.unwrap_or(1);
        let count =
            info.window.as_ref().map(|plan| plan.size).or(count).or((!is_direct).then_some(1));
        let window = count.and_then(|_| Window::of_route(info, threads));
        let steps = match &window {
            Some(window) => window.around(self.steps),
            None => self.steps,
        };
        let mut running = RunningRoute::new(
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
        running.observer.log_fields = self.head.log_fields.map(|(_, fields)| Box::new(fields));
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
