//! Finds the steps that must run alone, because they share a sink or a store with another step.
//!
//! All that a called route does counts as done by the step that calls it. A handler or a dead letter
//! counts as a step after all the others, since any of them may fail.

use super::payload_keys::CheckedPayloads;
use super::uses::{KeysUse, PayloadsUse, Shared, Use};
use super::{Stage, StepTurn};
use crate::repository::RepositoryId;
use crate::setup::{Address, KeyShape, Operation, RouteInfo};

/// A use, as a route with a window comes to it.
#[derive(Clone)]
struct Reached<'a> {
    of: &'a Shared,
    turn: &'a StepTurn,
    until: Stage,
    is_open: bool,
    can_check_keys: bool,
    /// The conditional blocks around it. Each is named by the call that it is in, and its id there.
    branches: Vec<(usize, usize)>,
}

/// Applies the rules to a route. `routes_at` gives the routes that a send to an address may run.
///
/// It is called again when routes are added, since a replay may then reach one more.
pub(crate) fn apply_sharing_rules<'a>(
    route: &'a RouteInfo,
    routes_at: &dyn Fn(&Address) -> Vec<&'a RouteInfo>,
) {
    let Some(plan) = route.window.as_ref().filter(|plan| plan.keeps_order) else { return };
    let handlers = StepTurn::of_handlers(plan);
    let mut walk = Walk { routes_at, reached: Vec::new(), visited: Vec::new(), calls: 0 };
    let in_steps =
        route.uses.iter().enumerate().filter_map(|(at, it)| Some((at, it, it.turn.as_ref()?)));
    for (place, used, turn) in in_steps {
        let step = Reached::own(used, turn);
        if used.of == Shared::Handlers {
            // The clauses are prepared after the steps, and the dead letter before them.
            for clause in route.uses[place..].iter().filter(|it| it.turn.is_none()) {
                walk.add_step(step.as_handler(clause));
            }
        } else {
            walk.add_step(step);
        }
    }
    for used in route.uses.iter().filter(|it| it.turn.is_none()) {
        walk.add_step(
            Reached { until: plan.stage, ..Reached::own(used, &handlers) }.as_handler(used),
        );
    }
    keep_order(&walk.reached);
    guard_keys(&walk.reached, route.has_ordered_source);
    let checked = guard_payloads(&walk.reached);
    plan.rules.payloads.get_or_init(|| checked);
}

impl<'a> Reached<'a> {
    fn own(used: &'a Use, turn: &'a StepTurn) -> Self {
        Self {
            of: &used.of,
            turn,
            until: used.until,
            is_open: used.is_open,
            can_check_keys: used.can_check_keys,
            branches: used.branches.iter().map(|id| (0, *id)).collect(),
        }
    }

    /// What a handler uses, if it runs in this one's turn.
    fn as_handler(&self, used: &'a Use) -> Self {
        Self { of: &used.of, is_open: false, can_check_keys: false, ..self.clone() }
    }

    /// Whether an exchange could come here before an earlier one has finished with `other`.
    fn can_overtake(&self, other: &Self) -> bool {
        self.turn.stage < other.until
    }
}

/// Follows calls into the routes that they run.
struct Walk<'a, 'r, 'f> {
    routes_at: &'f dyn Fn(&Address) -> Vec<&'r RouteInfo>,
    reached: Vec<Reached<'a>>,
    /// The routes that the current step has called so far.
    visited: Vec<&'r RouteInfo>,
    calls: usize,
}

impl<'a, 'r: 'a> Walk<'a, 'r, '_> {
    fn add_step(&mut self, step: Reached<'a>) {
        self.visited.clear();
        self.add(step);
    }

    fn add(&mut self, caller: Reached<'a>) {
        if let Shared::Route(address) = caller.of {
            for route in (self.routes_at)(address) {
                self.add_called(route, address, &caller);
            }
        }
        self.reached.push(caller);
    }

    fn add_called(&mut self, route: &'r RouteInfo, address: &Address, caller: &Reached<'a>) {
        // A second visit assumes the worst, so it stands for all further ones, and loops end.
        let visits = self.visited.iter().filter(|seen| std::ptr::eq(**seen, route)).count();
        if visits > 1 {
            return;
        }
        self.visited.push(route);
        self.calls += 1;
        let call = self.calls;
        // A replay has no place in the window, and a wait in a route with a limit would keep others out.
        let is_plain = matches!(address, Address::Direct(_))
            && route.threads.is_none()
            && route.window.is_none();
        for used in &route.uses {
            let mut branches = caller.branches.clone();
            branches.extend(used.branches.iter().map(|id| (call, *id)));
            let can_check_keys =
                caller.can_check_keys && used.can_check_keys && is_plain && visits == 0;
            self.add(Reached { of: &used.of, is_open: false, can_check_keys, branches, ..*caller });
        }
    }
}

/// Has a step run alone if it could overtake an exchange on its way to a later step with the same
/// sink, route or idempotent keys.
fn keep_order(reached: &[Reached<'_>]) {
    for (place, later) in reached.iter().enumerate() {
        let is_shared = |earlier: &&Reached<'_>| match (earlier.of, later.of) {
            (Shared::Keys(first), Shared::Keys(second)) => first.has_keys_of(second),
            (Shared::Destination(_) | Shared::Route(_), _) => earlier.of == later.of,
            _ => false,
        };
        for earlier in reached[..place].iter().filter(is_shared) {
            if earlier.can_overtake(later) {
                earlier.turn.run_alone();
            }
        }
    }
}

impl KeysUse {
    fn has_keys_of(&self, other: &Self) -> bool {
        self.repository == other.repository && self.namespace == other.namespace
    }
}

fn guard_keys(reached: &[Reached<'_>], has_ordered_source: bool) {
    let consumers = || {
        reached
            .iter()
            .filter_map(|it| if let Shared::Keys(keys) = it.of { Some((it, keys)) } else { None })
    };
    for (step, keys) in consumers() {
        // A message may be sent back behind an earlier one after it has entered the block. Its key would
        // be recorded by then, and it would come again as a duplicate.
        let records_too_soon =
            keys.keeps_key_on_failure || keys.records_early && has_ordered_source;
        let sharers = || consumers().filter(|(_, other)| other.has_keys_of(keys));
        let misses_key = sharers().any(|(_, other)| !other.leases);
        // Only a consumer with a turn of its own knows which earlier exchanges have passed it.
        let meets_key_in_flight = !keys.waits && (!step.is_open || sharers().count() > 1);
        if records_too_soon || misses_key || meets_key_in_flight {
            step.turn.run_alone();
        }
    }
}

type Check<'a> = (&'a Reached<'a>, &'a PayloadsUse);

/// Returns the repositories whose keys are compared as messages use them. The steps of any other
/// need no order, or run alone.
fn guard_payloads(reached: &[Reached<'_>]) -> Vec<CheckedPayloads> {
    let mut by_repository: Vec<(RepositoryId, Vec<Check<'_>>)> = Vec::new();
    for step in reached {
        let Shared::Payloads(used) = step.of else { continue };
        match by_repository.iter_mut().find(|(id, _)| *id == used.repository) {
            Some((_, checks)) => checks.push((step, used)),
            None => by_repository.push((used.repository, vec![(step, used)])),
        }
    }
    let guard = |(repository, checks): (_, Vec<_>)| guard_repository(repository, &checks);
    by_repository.into_iter().filter_map(guard).collect()
}

fn guard_repository(repository: RepositoryId, checks: &[Check<'_>]) -> Option<CheckedPayloads> {
    let steps = || checks.iter().map(|(step, _)| *step);
    let changes_on_settling = checks.iter().any(|(_, used)| {
        used.remove_on_success || !matches!(used.operation, Operation::Set | Operation::Get)
    });
    let has_set = checks.iter().any(|(_, used)| used.operation == Operation::Set);
    let overlaps = steps().any(|first| steps().any(|second| first.can_overtake(second)));
    if !(changes_on_settling || has_set && overlaps) {
        return None;
    }
    if !steps().all(|step| step.can_check_keys) {
        steps().for_each(|step| step.turn.run_alone());
        return None;
    }
    let mut repeats = Vec::new();
    let mut new_keys = Vec::new();
    for (place, &(step, used)) in checks.iter().enumerate() {
        let before = &checks[..place];
        let rivals = before.iter().filter(|(earlier, other)| {
            earlier.turn.stage < step.turn.stage && may_be_equal(&other.key, &used.key)
        });
        let name = (step.turn.stage, used.key.clone());
        if !repeats_key((step, used), before) {
            // Until an exchange is here, nobody knows which key later ones must leave alone.
            rivals.for_each(|(earlier, _)| earlier.turn.run_alone());
            new_keys.push(name);
        } else if rivals.count() > 0 {
            repeats.push(name);
        }
    }
    repeats.retain(|name| !new_keys.contains(name));
    Some(CheckedPayloads { repository, repeats })
}

/// Whether every exchange that comes to this step has used its key before, to judge by how the keys are
/// written.
fn repeats_key((step, used): Check<'_>, before: &[Check<'_>]) -> bool {
    let has_run = |earlier: &Reached<'_>, other: &PayloadsUse| {
        step.branches.starts_with(&earlier.branches) && !other.may_be_skipped
    };
    if used.key == KeyShape::Body {
        // The body is a key only after a step that leaves a ticket.
        return !used.may_be_skipped
            && before.last().is_some_and(|(earlier, other)| {
                has_run(earlier, other)
                    && matches!(other.operation, Operation::Set | Operation::Push)
            });
    }
    before.iter().any(|(earlier, other)| has_run(earlier, other) && other.key == used.key)
}

/// False only if the keys start with different fixed text.
fn may_be_equal(first: &KeyShape, second: &KeyShape) -> bool {
    let (first, second) = (fixed_start(first), fixed_start(second));
    first.starts_with(second) || second.starts_with(first)
}

fn fixed_start(key: &KeyShape) -> &str {
    // A function's source, which is also a shape, has other characters before any `${`.
    let is_plain =
        |start: &&str| start.chars().all(|it| it.is_alphanumeric() || "-_:/.".contains(it));
    match key {
        KeyShape::Constant(text) => text,
        KeyShape::Computed(text) => {
            text.split_once("${").map(|(start, _)| start).filter(is_plain).unwrap_or_default()
        }
        KeyShape::Body => "",
    }
}
