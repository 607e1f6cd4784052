//! Follows an exchange through a route, its fragments and the routes that it calls.
//!
//! This file has the order of steps and calls. `blocks` and `handlers` have the steps with blocks,
//! `reads` the checks of what a step reads, and `claims` the claim check.

use super::built_in;
use super::finding::{Finding, Place, is_settled};
use super::outline::{Answer, Kind, Op, Outline, Program, Send, Site, Slot, Step, Usage};
use super::state::{Body, Exits, State};

/// How many steps one walk may visit. Loops and calls are visited more than once, so a program can
/// be built that would take for ever. A walk that runs out reports nothing.
const MAX_VISITS: usize = 50_000;
/// How deep in blocks and calls the walk goes, which spares the stack.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    /// The checks that found nothing wrong.
    pub(crate) passed: Vec<Place>,
}

/// Follows an exchange that enters the route `entry`.
pub(crate) fn follow(program: &Program<'_>, entry: usize) -> Report {
    let route = &program.routes[entry];
    let mut walk = Walk {
        program,
        calls: Vec::new(),
        around: Vec::new(),
        escapes: 0,
        unseen: 0,
        policies: 0,
        visits: 0,
        suspects: Vec::new(),
        read_back: Vec::new(),
        report: Report::default(),
    };
    let scope = Scope { may_have_error: route.source.may_bring_error, ..Scope::default() };
    let state = Box::new(State::unknown(program.regex_matches));
    walk.ops(&route.outline.given, state, scope).then(|state| walk.call(entry, state, scope));
    if walk.visits > MAX_VISITS {
        return Report::default();
    }
    let missed = walk.suspects.into_iter().filter(|(_, slot)| !walk.read_back.contains(slot));
    walk.report.findings.extend(missed.map(|(finding, _)| finding));
    walk.report
}

/// What holds for all the steps of a block.
#[derive(Clone, Copy, Default)]
#[allow(clippy::struct_excessive_bools)]
pub(super) struct Scope<'a> {
    /// The route whose `on_exception` clauses run where a step fails.
    pub(super) policy: Option<&'a Outline>,
    /// Whether a handler can see the exchange after a step has failed.
    pub(super) is_handled: bool,
    pub(super) may_have_error: bool,
    /// Whether this is a trial run, to learn what a block does. It reports nothing.
    pub(super) is_trial: bool,
    /// Whether this is a handler of only some errors. The rules cannot tell which steps raise those.
    pub(super) is_selective: bool,
    /// How many blocks that may not run are around the step.
    pub(super) conditions: usize,
    /// The value of `conditions` where the innermost route or fragment began.
    pub(super) conditions_outside: usize,
    pub(super) depth: usize,
    /// All that the present step does.
    pub(super) ops: &'a [Op],
}

impl Scope<'_> {
    pub(super) fn conditional(self) -> Self {
        Self { conditions: self.conditions + 1, ..self }
    }

    pub(super) fn trial(self) -> Self {
        Self { is_trial: true, ..self }
    }

    /// The exits of a step that fails with the exchange as it is now.
    pub(super) fn failure(self, state: &State) -> Exits {
        let failed = self.is_handled.then(|| Box::new(state.clone().after_failure()));
        Exits { failed, ..Exits::default() }
    }
}

struct Call {
    route: usize,
    /// The values of [`Scope::conditions`] and [`Walk::escapes`] when the route was entered.
    progress: (usize, usize),
}

pub(super) struct Walk<'a> {
    pub(super) program: &'a Program<'a>,
    calls: Vec<Call>,
    around: Vec<&'a Outline>,
    /// How many steps have been passed that may end the exchange on purpose.
    escapes: usize,
    /// How many steps have been passed that may set names unseen.
    pub(super) unseen: usize,
    /// How many routes have been entered whose handlers or dead letter can end the exchange.
    pub(super) policies: usize,
    visits: usize,
    /// Reads that seem to miss a slot. Each is a finding unless another step reads that slot.
    pub(super) suspects: Vec<(Finding, Slot)>,
    pub(super) read_back: Vec<Slot>,
    pub(super) report: Report,
}

impl<'a> Walk<'a> {
    pub(super) fn route(&self) -> usize {
        self.calls.last().map_or(0, |call| call.route)
    }

    /// Whether the names are closed here. A called route is held to its own declarations, when the
    /// walk starts from it.
    pub(super) fn is_strict(&self) -> bool {
        self.calls.len() == 1 && self.program.routes[self.route()].outline.is_strict
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.visits > MAX_VISITS
    }

    pub(super) fn place(&self, at: Site, subject: &str) -> Place {
        Place { route: self.route(), at, subject: subject.to_owned() }
    }

    pub(super) fn is_wanted(&self, finding: &Finding, scope: Scope<'_>) -> bool {
        !scope.is_trial && !is_settled(finding.word, &self.around)
    }

    /// Records the outcome of one check: the word and message of its finding, or that it passed.
    pub(super) fn judge(
        &mut self,
        place: Place,
        problem: Option<(&'static str, String)>,
        may_suit_others: bool,
        scope: Scope<'_>,
    ) {
        match problem {
            Some((word, message)) => {
                let finding = Finding { place, word, message, may_suit_others };
                if self.is_wanted(&finding, scope) {
                    self.report.findings.push(finding);
                }
            }
            None if scope.is_trial => {}
            None => self.report.passed.push(place),
        }
    }

    fn call(&mut self, route: usize, state: Box<State>, scope: Scope<'a>) -> Exits {
        let outline = self.program.routes[route].outline;
        self.calls.push(Call { route, progress: (scope.conditions, self.escapes) });
        self.around.push(outline);
        let scope = Scope { policy: None, conditions_outside: scope.conditions, ..scope };
        let exits = self.route_with_handlers(outline, state, scope);
        self.around.pop();
        self.calls.pop();
        exits
    }

    pub(super) fn block(
        &mut self,
        steps: &'a [Step],
        state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        if scope.depth > MAX_DEPTH || self.is_exhausted() {
            return self.unseen_step(state, scope);
        }
        let scope = Scope { depth: scope.depth + 1, ..scope };
        let mut exits = Exits::next(state);
        for step in steps {
            self.visits += 1;
            let is_reached = exits.next.is_some();
            let problem = (!is_reached).then(|| ("unreachable_step", UNREACHABLE.to_owned()));
            self.judge(self.place(step.at, "the step"), problem, true, scope);
            if !is_reached {
                break;
            }
            exits = exits.then(|state| self.guarded(&step.ops, state, scope));
        }
        exits
    }

    pub(super) fn ops(&mut self, ops: &'a [Op], state: Box<State>, scope: Scope<'a>) -> Exits {
        let scope = Scope { ops, ..scope };
        let unseen = self.unseen;
        let mut exits = Exits::next(state);
        for op in ops {
            exits = exits.then(|mut state| match op {
                Op::Promise(at, name) => {
                    if self.unseen == unseen {
                        self.check_promise(*at, name, &state, scope);
                    }
                    state.set(name);
                    Exits::next(state)
                }
                _ => self.op(op, state, scope),
            });
        }
        exits
    }

    fn op(&mut self, op: &'a Op, mut state: Box<State>, scope: Scope<'a>) -> Exits {
        match op {
            Op::MayFail => scope.failure(&state).or(Exits::next(state)),
            Op::Validate => {
                self.escapes += 1;
                state.pass_test();
                scope.failure(&state).or(Exits::next(state))
            }
            Op::Stop => {
                self.escapes += 1;
                Exits { stopped: Some(state), ..Exits::default() }
            }
            Op::Fail => {
                self.escapes += 1;
                scope.failure(&state)
            }
            Op::Code | Op::Fragment(None) => self.unseen_step(state, scope),
            Op::Fragment(Some(fragment)) => {
                self.around.push(fragment);
                let scope = Scope { conditions_outside: scope.conditions, ..scope };
                let exits = self.block(&fragment.steps, state, scope);
                self.around.pop();
                exits
            }
            Op::Send(send) => self.send(send, state, scope),
            Op::ClaimCheck(check) => {
                let failure = scope.failure(&state);
                self.claim_check(check, &mut state, scope);
                failure.or(Exits::next(state))
            }
            Op::Block(steps) => self.block(steps, state, scope),
            Op::Enrich { send, merge } => self.enrich(send, *merge, state, scope),
            Op::Consumer(consumer) => self.consumer(consumer, state, scope),
            Op::Choice { branches, is_complete } => {
                self.choice(branches, *is_complete, state, scope)
            }
            Op::Loop { test, steps, always_runs, .. } => {
                self.rounds(test, steps, *always_runs, state, scope)
            }
            Op::Children(children) => self.children(children, state, scope),
            Op::Try { steps, catches, finally } => {
                self.attempt(steps, catches, finally.as_deref(), state, scope)
            }
            Op::Breaker { steps, fallback } => {
                self.breaker(steps, fallback.as_deref(), state, scope)
            }
            _ => {
                self.plain_op(op, &mut state, scope);
                Exits::next(state)
            }
        }
    }

    /// An operation after which the exchange always goes on.
    fn plain_op(&mut self, op: &Op, state: &mut State, scope: Scope<'_>) {
        match op {
            Op::Read { at, name, usage } => self.read_name(*at, name, *usage, state, scope),
            Op::ReadDotted(at, text) => self.read_dotted(*at, text, state, scope),
            Op::ReadError(at) => self.read_error(*at, scope),
            Op::ReadBody { at, format, what } => self.read_body(*at, *format, what, state, scope),
            Op::ConstantKey(at, text) => self.check_constant_key(*at, text, state, scope),
            Op::ReadAnything => {
                state.message.headers.note_use_of_all();
                state.properties.note_use_of_all();
            }
            Op::Set(name) | Op::Require(name) => state.set(name),
            Op::SetOptional(name) => state.names_mut(name.kind).set_optional(&name.text),
            Op::ChangeComputed(kind) => {
                self.unseen += 1;
                state.names_mut(*kind).open();
                state.names_mut(*kind).has_computed = true;
                state.outdate_keys("");
            }
            Op::Close(kind) => state.names_mut(*kind).close(None),
            Op::Remove(selection) => state.remove_headers(selection),
            Op::RemoveProperty(name) => state.remove_property(name),
            Op::SetBody(content) => state.set_body(Body::Plain(*content)),
            _ => {}
        }
    }

    /// A step that may do anything: change the exchange, fail or stop.
    fn unseen_step(&mut self, mut state: Box<State>, scope: Scope<'_>) -> Exits {
        self.escapes += 1;
        self.unseen += 1;
        state.forget_all();
        scope.failure(&state).or(Exits::next(state))
    }

    fn send(&mut self, send: &Send, mut state: Box<State>, scope: Scope<'a>) -> Exits {
        if let [target] = send.targets.as_slice()
            && let Some(route) = self.program.reader_of(target)
        {
            return self.send_to_route(send.at, route, state, scope);
        }
        if send.answer != Answer::Logged {
            self.check_sent_body(&state, scope);
        }
        self.plain_op(&Op::ReadAnything, &mut state, scope);
        let failure = scope.failure(&state);
        match send.answer {
            Answer::Logged => Exits::next(state),
            Answer::Unchanged => failure.or(Exits::next(state)),
            Answer::Response | Answer::Reply => {
                self.unseen += 1;
                state.forget_message();
                if send.answer == Answer::Response {
                    state.names_mut(Kind::Header).set(built_in::RESPONSE_CODE);
                }
                failure.or(Exits::next(state))
            }
            Answer::Unknown => self.unseen_step(state, scope),
        }
    }

    fn send_to_route(
        &mut self,
        at: Site,
        route: usize,
        mut state: Box<State>,
        scope: Scope<'a>,
    ) -> Exits {
        let Some(start) = self.calls.iter().position(|call| call.route == route) else {
            for op in &self.program.routes[route].outline.entry {
                if let Op::Require(name) = op {
                    self.read_name(at, name, Usage::Required, &mut state, scope);
                }
            }
            return self.call(route, state, scope);
        };
        // Each route of a circle finds it, so only the first of them reports it.
        let circle = &self.calls[start..];
        let is_first = circle.iter().all(|call| call.route >= route);
        if is_first && circle[0].progress == (scope.conditions, self.escapes) {
            let problem = Some(("endless_loop", ENDLESS.to_owned()));
            self.judge(self.place(at, "the call"), problem, false, scope);
        }
        self.unseen_step(state, scope)
    }
}

const UNREACHABLE: &str = "no message can reach this step, because every path before it ends in \
    `stop()` or `fail(..)`. Move it up, or remove it";
const ENDLESS: &str = "every message that enters this `direct:` route comes back to it here, until \
    the calls are too deep and the exchange fails. Send to another route, or put the call in a `filter`";
