//! Makes routes from a seed.

use fastrand::Rng;

use crate::route::Setting::{Count, Flag, Millis, Word};
use crate::route::{
    Condition, ENTRY, Kind, Node, NodeId, Operation, PARTITION, Route, RouteId, Setting, TYPED,
};
use crate::scenario::MAX_MESSAGES;

/// Every scenario has a step inside at least this many blocks.
pub const MIN_DEPTH: u32 = 3;
const MAX_DEPTH: u32 = 5;

/// After this many nodes no block is begun, unless one must be.
const MAX_NODES: NodeId = 20;

/// The most times that splits and loops may bring one message to a step.
const MAX_REPEATS: u32 = 6;

const SOME_ERRORS: &str =
    "CamelError::Endpoint(_) | CamelError::Failed(_) | CamelError::TimedOut(_)";

/// Makes one step, or `None` if that step cannot stand in this place.
type Make = fn(&mut Generator, Place) -> Option<Node>;

/// Steps with no block, each with its weight.
const SIMPLE_STEPS: &[(u32, Make)] = &[
    (10, |g, _| Some(g.node(Kind::Process))),
    (12, |g, _| Some(g.node(Kind::SetBody))),
    (1, |g, _| Some(g.node(Kind::MapBody))),
    (1, |g, _| Some(g.node(Kind::SetHeader))),
    (1, |g, _| Some(g.node(Kind::SetProperty))),
    (1, |g, _| Some(g.node(Kind::RemoveHeader))),
    (1, |g, _| Some(g.node(Kind::RemoveHeaders))),
    (1, |g, _| Some(g.node(Kind::RemoveProperty))),
    (1, |g, _| Some(g.node(Kind::Log))),
    (2, |g, _| Some(g.node(Kind::Stop))),
    (2, |g, place| place.may_always_fail.then(|| g.node(Kind::Fail))),
    (1, |g, place| g.condition(place).map(|condition| g.node(Kind::Validate(condition)))),
    (3, Generator::delay),
    (1, Generator::throttle),
    (6, Generator::check_in),
];

/// Steps that hold other steps or send to a route, each with its weight.
const BLOCK_STEPS: &[(u32, Make)] = &[
    (1, |g, place| g.condition(place).map(|condition| g.block(Kind::Filter(condition), place))),
    (1, Generator::choice),
    (6, Generator::do_try),
    (6, Generator::split),
    (5, Generator::multicast),
    (1, Generator::recipient_list),
    (3, Generator::enrich),
    (1, Generator::wire_tap),
    (1, Generator::seda),
    (3, Generator::direct),
    (5, Generator::timeout),
    (4, Generator::circuit_breaker),
    (4, Generator::aggregate),
    (6, Generator::idempotent_consumer),
    (4, Generator::shared_consumer),
    (1, |g, place| Some(g.block(Kind::PrivateClaimCheck, place))),
    (1, |g, place| place.repeated(2).map(|place| g.block(Kind::Loop(2), place))),
    (1, |g, place| place.repeated(2).map(|place| g.block(Kind::LoopWhile(2), place))),
];

pub fn routes(mut rng: Rng, inputs_are_tickets: bool) -> Vec<Route> {
    let mut generator = Generator {
        simple_steps: some_of(SIMPLE_STEPS, &mut rng),
        block_steps: some_of(BLOCK_STEPS, &mut rng),
        rng,
        routes: vec![Route::default()],
        callable: Vec::new(),
        last_id: 0,
        ticket: inputs_are_tickets.then_some(Operation::Set),
    };
    let place = Place {
        depth: 0,
        must_nest: MIN_DEPTH,
        repeats: 1,
        is_in_batch: false,
        may_always_fail: true,
    };
    let steps = generator.steps(place);
    generator.routes[ENTRY] = Route { options: generator.entry_options(place), steps };
    let Generator { mut rng, mut routes, last_id, .. } = generator;
    if rng.bool() {
        for route in &mut routes {
            make_some_typed(&mut route.options, &mut rng);
            make_some_typed(&mut route.steps, &mut rng);
        }
    }
    if rng.u8(..5) < 2 {
        add_window(&mut routes[ENTRY], last_id + 1, &mut rng);
    }
    routes
}

fn add_window(route: &mut Route, id: NodeId, rng: &mut Rng) {
    // Most of a window's rules apply only with one thread.
    if rng.u8(..3) > 0 {
        route.options.retain(|option| !matches!(option.kind, Kind::Threads(_)));
    }
    let size = route.threads().unwrap_or(1) + [1, 2, 8][rng.usize(..3)];
    let options = rng.bool().then_some((PARTITION, Flag(true))).into_iter().collect();
    let kind = Kind::Window(size);
    route.options.insert(0, Node { id, kind, options, steps: Vec::new(), clauses: Vec::new() });
}

fn make_some_typed(nodes: &mut [Node], rng: &mut Rng) {
    for node in nodes {
        let has_typed_form = match node.kind {
            Kind::Enrich(_) => node.has("combine"),
            Kind::Split(_) => !node.has("collect"),
            Kind::To | Kind::MapBody | Kind::SetBody | Kind::ClaimCheck(_) | Kind::Aggregate => {
                true
            }
            _ => false,
        };
        if has_typed_form && rng.bool() {
            node.options.push((TYPED, Flag(true)));
        }
        make_some_typed(&mut node.steps, rng);
        make_some_typed(&mut node.clauses, rng);
    }
}

/// A few steps, drawn by weight. A seed that keeps to a few combines them far more often than one
/// that uses all.
fn some_of(steps: &[(u32, Make)], rng: &mut Rng) -> Vec<Make> {
    let by_weight = |&(weight, make): &(u32, Make)| (0..weight).map(move |_| make);
    let pool: Vec<Make> = steps.iter().flat_map(by_weight).collect();
    let count = [3, 3, 4, 6, 20][rng.usize(..5)];
    rng.choose_multiple(pool, count)
}

struct Generator {
    rng: Rng,
    simple_steps: Vec<Make>,
    block_steps: Vec<Make>,
    routes: Vec<Route>,
    /// Finished `direct:` routes that a later step may call again, with where each was made.
    callable: Vec<(RouteId, Place)>,
    last_id: NodeId,
    /// The operation that has probably left a ticket as the body. It only guides the choice of steps.
    ticket: Option<Operation>,
}

/// What surrounds the step that is being made.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    /// How many more blocks must be nested here.
    must_nest: u32,
    repeats: u32,
    /// A batch mixes messages, so a condition on it would depend on timing.
    is_in_batch: bool,
    /// A step that always fails would keep a circuit with no fallback open, which is an outage
    /// that never ends.
    may_always_fail: bool,
}

impl Place {
    fn inside(self) -> Self {
        Self { depth: self.depth + 1, must_nest: self.must_nest.saturating_sub(1), ..self }
    }

    fn aside(self) -> Self {
        Self { must_nest: 0, ..self }
    }

    fn repeated(self, times: u32) -> Option<Self> {
        let repeats = self.repeats * times;
        (repeats <= MAX_REPEATS).then_some(Self { repeats, ..self })
    }
}

impl Node {
    fn with(mut self, name: &'static str, setting: Setting) -> Self {
        self.options.push((name, setting));
        self
    }
}

/// The shape of a route.
impl Generator {
    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Gives the node each option once in so many times.
    fn sometimes(&mut self, mut node: Node, options: &[(u32, &'static str, Setting)]) -> Node {
        for &(times, name, setting) in options {
            if self.one_in(times) && !node.has(name) {
                node = node.with(name, setting);
            }
        }
        node
    }

    fn node(&mut self, kind: Kind) -> Node {
        self.last_id += 1;
        Node { id: self.last_id, kind, options: Vec::new(), steps: Vec::new(), clauses: Vec::new() }
    }

    fn block(&mut self, kind: Kind, place: Place) -> Node {
        let node = self.node(kind);
        Node { steps: self.steps(place.inside()), ..node }
    }

    /// Adds a clause, which starts with the ticket that its step started with.
    fn add_clause(&mut self, node: &mut Node, kind: Kind, ticket: Option<Operation>, place: Place) {
        let after_block = std::mem::replace(&mut self.ticket, ticket);
        // The count includes the clause's own block.
        let must_nest = if place.depth < MIN_DEPTH && self.one_in(3) { 2 } else { 0 };
        node.clauses.push(self.block(kind, Place { must_nest, ..place }));
        self.ticket = after_block;
    }

    fn steps(&mut self, place: Place) -> Vec<Node> {
        let count =
            if place.depth == 0 { self.rng.u32(1..=3) } else { self.one_of(&[1, 1, 2, 2, 3]) };
        let nested = self.rng.u32(..count);
        let mut steps = Vec::new();
        for index in 0..count {
            let must_nest = if index == nested { place.must_nest } else { 0 };
            if self.ticket.is_some() && self.one_in(3) {
                steps.push(self.restore());
            }
            steps.push(self.step(Place { must_nest, ..place }));
        }
        if place.depth == 0 && self.rng.bool() {
            steps.push(self.node(Kind::To));
        }
        steps
    }

    fn step(&mut self, place: Place) -> Node {
        let has_room = place.depth < MAX_DEPTH && self.last_id < MAX_NODES;
        if place.must_nest == 0
            && self.one_in(3)
            && let Some(call) = self.call_again(place)
        {
            return call;
        }
        if place.must_nest > 0 || (has_room && self.one_in(4)) {
            let make = self.block_steps[self.rng.usize(..self.block_steps.len())];
            return make(self, place)
                .or_else(|| self.direct(place))
                .expect("a call can stand anywhere");
        }
        let make = self.simple_steps[self.rng.usize(..self.simple_steps.len())];
        let step = if self.rng.bool() { make(self, place) } else { None };
        step.unwrap_or_else(|| self.node(Kind::To))
    }

    fn condition(&mut self, place: Place) -> Option<Condition> {
        (!place.is_in_batch && place.may_always_fail)
            .then(|| Condition(self.rng.u32(1..=MAX_MESSAGES)))
    }

    fn route(&mut self, place: Place) -> RouteId {
        let id = self.routes.len();
        self.routes.push(Route::default());
        let steps = self.steps(place.inside());
        let options = if self.one_in(4) { self.policy(place, 2) } else { Vec::new() };
        self.routes[id] = Route { options, steps };
        id
    }

    /// A route that runs after its sender has gone on. It shares no route with the sender, so that
    /// each sink is either one that an acknowledgement waits for or one that it does not.
    fn background_route(&mut self, place: Place) -> RouteId {
        let callable = std::mem::take(&mut self.callable);
        let ticket = self.ticket;
        let id = self.route(place);
        self.callable = callable;
        self.ticket = ticket;
        id
    }

    fn entry_options(&mut self, place: Place) -> Vec<Node> {
        let mut options = Vec::new();
        if !self.one_in(3) {
            let count = self.one_of(&[2, 4]);
            let threads = self.node(Kind::Threads(count));
            options
                .push(self.sometimes(threads, &[(4, "ordered_by", Word("header(\"account\")"))]));
        }
        options.extend(self.policy(place, 6));
        options
    }

    /// It lacks a `dead_letter` once in `no_dead_letter` times.
    fn policy(&mut self, place: Place, no_dead_letter: u32) -> Vec<Node> {
        let mut options = Vec::new();
        if self.rng.bool() {
            let max = Count(self.rng.u32(1..=2));
            options.push(self.node(Kind::Redelivery).with("max", max).with("delay", Millis(10)));
        }
        if self.one_in(3) {
            let ticket = self.ticket.take();
            // It also handles the errors of the route's batches.
            let clause =
                self.block(Kind::OnException, Place { is_in_batch: true, ..place.aside() });
            self.ticket = ticket;
            let clause = match self.rng.u8(..5) {
                0 => clause,
                1 => clause.with("continued", Flag(true)),
                _ => clause.with("handled", Flag(true)),
            };
            options.push(self.sometimes(clause, &[(2, "matches", Word(SOME_ERRORS))]));
        }
        if !self.one_in(no_dead_letter) {
            options.push(self.node(Kind::DeadLetter));
        }
        options
    }
}

/// The steps.
#[allow(clippy::unnecessary_wraps, reason = "each is a `Make`")]
impl Generator {
    fn delay(&mut self, _: Place) -> Option<Node> {
        let millis = self.one_of(&[5, 40]);
        let delay = self.node(Kind::Delay(millis));
        // The scenario's few messages all fit in ten places, and not in one.
        Some(match delay.id % 3 {
            0 => delay,
            1 => delay.with("release_thread", Flag(true)).with("max_waiting", Count(1)),
            _ => delay.with("release_thread", Flag(true)).with("max_waiting", Count(10)),
        })
    }

    fn throttle(&mut self, _: Place) -> Option<Node> {
        Some(self.node(Kind::Throttle(2)).with("per", Millis(20)))
    }

    fn check_in(&mut self, _: Place) -> Option<Node> {
        let operation = self.one_of(&[Operation::Set, Operation::Set, Operation::Push]);
        self.ticket = Some(operation);
        Some(self.node(Kind::ClaimCheck(operation)))
    }

    fn restore(&mut self) -> Node {
        if self.ticket.take() == Some(Operation::Push) {
            return self.node(Kind::ClaimCheck(Operation::Pop));
        }
        match self.rng.u8(..5) {
            0 => self.node(Kind::ClaimCheck(Operation::Get)),
            1 | 2 => self.node(Kind::ClaimCheck(Operation::GetAndRemove)),
            _ => self.node(Kind::ClaimCheck(Operation::Get)).with("remove_on_success", Flag(true)),
        }
    }

    fn choice(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket;
        let condition = self.condition(place)?;
        let mut node = self.block(Kind::Choice(condition), place);
        self.add_clause(&mut node, Kind::Otherwise, ticket, place);
        Some(node)
    }

    fn do_try(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket;
        let mut node = self.block(Kind::DoTry, place);
        if !self.one_in(6) {
            self.add_clause(&mut node, Kind::DoCatch, ticket, place);
            let catch = node.clauses.remove(0);
            node.clauses.push(self.sometimes(catch, &[(4, "matches", Word(SOME_ERRORS))]));
        }
        if node.clauses.is_empty() || self.one_in(5) {
            self.add_clause(&mut node, Kind::DoFinally, self.ticket, place);
        }
        Some(node)
    }

    fn with_fan_out_options(&mut self, node: Node) -> Node {
        let options = [
            (4, "stop_on_error", Flag(true)),
            (4, "collect", Word("join")),
            (3, "settle_with_parent", Flag(true)),
        ];
        self.sometimes(node, &options)
    }

    fn split(&mut self, place: Place) -> Option<Node> {
        let parts = self.rng.u32(2..=3);
        let threads = Count(self.one_of(&[1, 1, 2]));
        let node = self.block(Kind::Split(parts), place.repeated(parts)?);
        Some(self.with_fan_out_options(node.with("threads", threads)))
    }

    fn multicast(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket;
        let mut node = self.node(Kind::Multicast);
        let count = self.one_of(&[2, 2, 2, 3]);
        let nested = self.rng.u32(..count);
        for index in 0..count {
            self.ticket = ticket;
            let place = if index == nested { place } else { place.aside() };
            node.clauses.push(self.block(Kind::Pipeline, place));
        }
        let node = self.sometimes(node, &[(3, "parallel", Flag(true))]);
        Some(self.with_fan_out_options(node))
    }

    fn recipient_list(&mut self, place: Place) -> Option<Node> {
        let routes = [self.route(place), self.route(place.aside())];
        let node = self.node(Kind::RecipientList(routes));
        let node = self.sometimes(node, &[(3, "parallel", Flag(true))]);
        Some(self.with_fan_out_options(node))
    }

    fn enrich(&mut self, place: Place) -> Option<Node> {
        let route = self.route(place);
        let node = self.node(Kind::Enrich(route));
        Some(self.sometimes(node, &[(2, "combine", Word("keep_original"))]))
    }

    fn wire_tap(&mut self, place: Place) -> Option<Node> {
        let route = self.background_route(place);
        let max_pending = Count(self.one_of(&[1, 1000]));
        Some(self.node(Kind::WireTap(route)).with("max_pending", max_pending))
    }

    fn seda(&mut self, place: Place) -> Option<Node> {
        let route = self.background_route(place);
        let kind = if self.one_in(4) { Kind::WrappedSeda(route) } else { Kind::Seda(route) };
        Some(self.node(kind))
    }

    fn direct(&mut self, place: Place) -> Option<Node> {
        let route = self.route(place);
        self.callable.push((route, place));
        Some(self.node(Kind::Direct(route)))
    }

    /// A consumer in a route of its own, which later steps may call too.
    fn shared_consumer(&mut self, place: Place) -> Option<Node> {
        let steps = vec![self.idempotent_consumer(place.inside())?];
        let route = self.routes.len();
        self.routes.push(Route { options: Vec::new(), steps });
        self.callable.push((route, place));
        Some(self.node(Kind::Direct(route)))
    }

    /// A second call of a route, so that one message can meet one consumer twice.
    fn call_again(&mut self, place: Place) -> Option<Node> {
        let (route, made) = *self.rng.choice(&self.callable)?;
        let is_plain = |node: &&Node| {
            node.kind.targets().is_empty()
                && !matches!(
                    node.kind,
                    Kind::Filter(_)
                        | Kind::Choice(_)
                        | Kind::Validate(_)
                        | Kind::Fail
                        | Kind::Timeout(_)
                )
        };
        let suits_place = (made.is_in_batch || !place.is_in_batch)
            && (place.may_always_fail || !made.may_always_fail);
        let fits = suits_place || self.routes[route].nodes().iter().all(is_plain);
        (fits && place.repeats <= made.repeats * 3).then(|| self.node(Kind::Direct(route)))
    }

    fn timeout(&mut self, place: Place) -> Option<Node> {
        place.may_always_fail.then(|| self.block(Kind::Timeout(300), place))
    }

    fn circuit_breaker(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket;
        let has_fallback = !self.one_in(4);
        let inside = Place { may_always_fail: place.may_always_fail && has_fallback, ..place };
        let mut node = self.block(Kind::CircuitBreaker, inside);
        if has_fallback {
            self.add_clause(&mut node, Kind::OnFallback, ticket, place);
        }
        let failures = Count(self.rng.u32(1..=3));
        Some(node.with("failures", failures).with("reset_after", Millis(100)))
    }

    fn aggregate(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket.take();
        let node = self.block(Kind::Aggregate, Place { is_in_batch: true, ..place });
        self.ticket = ticket;
        let size = Count(self.one_of(&[1, 2, 2, 3]));
        // The first comes before any timeout, the second only under steady input, and the last never.
        let age = Millis(self.one_of(&[25, 80, 3_600_000]));
        let node = node.with("completion_size", size).with("completion_timeout", Millis(60));
        Some(node.with("max_age", age))
    }

    fn idempotent_consumer(&mut self, place: Place) -> Option<Node> {
        let ticket = self.ticket;
        let mut node = self.block(Kind::IdempotentConsumer, place);
        if self.one_in(5) {
            self.add_clause(&mut node, Kind::OnDuplicate, ticket, place);
        }
        let options = [
            (12, "eager", Flag(false)),
            (12, "completion_eager", Flag(true)),
            (12, "skip_duplicate", Flag(false)),
            (20, "remove_on_failure", Flag(false)),
            (12, "in_flight", Word("Fail")),
            (20, "in_flight", Word("Skip")),
        ];
        Some(self.sometimes(node.with("lease", Millis(800)), &options))
    }
}
