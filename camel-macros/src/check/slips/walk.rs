//! Every step of a route, each with the steps that the same message goes on to.

use super::reads::Uri;
use crate::tree::Step;

/// The whole input of one macro call.
pub(super) struct Scope<'t> {
    /// The source, if it is written as a URI.
    pub(super) source: Option<Uri<'t>>,
    /// The source, the route's options and its steps at any depth, in the order in which they are
    /// written.
    pub(super) visits: Vec<Visit<'t>>,
    is_route: bool,
    /// Whether to report what is only doubtful, too.
    pub(super) is_strict: bool,
}

pub(super) struct Visit<'t> {
    pub(super) step: &'t Step,
    /// The step's place in [`Scope::visits`].
    pub(super) index: usize,
    /// The rest of each enclosing block that the message goes on to, outermost first.
    rests: Vec<&'t [Step]>,
}

impl<'t> Scope<'t> {
    pub(super) fn new(source: Option<&'t Step>, options: &'t [Step], steps: &'t [Step]) -> Self {
        let mut scope = Self {
            source: source.and_then(Uri::of),
            visits: Vec::new(),
            is_route: source.is_some(),
            is_strict: options.iter().any(|option| option.spec.name == "strict"),
        };
        for step in source.into_iter().chain(options) {
            scope.add(step, &[]);
        }
        scope.add_block(steps, &[]);
        scope
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &'t Step> + '_ {
        self.visits.iter().map(|visit| visit.step)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.steps().any(|step| step.spec.name == name)
    }

    /// Whether an `on_exception` may run in the middle of these steps.
    pub(super) fn may_have_handlers(&self) -> bool {
        !self.is_route || self.has("on_exception") || self.has("error_handler")
    }

    /// Whether a handler may change the message between any two of these steps, which then go on.
    pub(super) fn may_continue(&self) -> bool {
        !self.is_route
            || self.has("error_handler")
            || self.steps().any(|step| step.option("continued").is_some())
    }

    fn add_block(&mut self, steps: &'t [Step], outer: &[&'t [Step]]) {
        for (index, step) in steps.iter().enumerate() {
            let rest = if step.spec.place.is_before_steps() { &[] } else { &steps[index + 1..] };
            self.add(step, &[outer, &[rest]].concat());
        }
    }

    fn add(&mut self, step: &'t Step, rests: &[&'t [Step]]) {
        self.visits.push(Visit { step, index: self.visits.len(), rests: rests.to_vec() });
        match step.spec.name {
            "choice" => step.block.iter().for_each(|branch| self.add(branch, rests)),
            // These blocks run on messages of their own, which do not go on after the block.
            "multicast" => step.block.iter().for_each(|branch| self.add(branch, &[])),
            "split" | "aggregate" => self.add_block(&step.block, &[]),
            _ => self.add_block(&step.block, rests),
        }
        step.clauses.iter().for_each(|clause| self.add(clause, rests));
    }
}

impl<'t> Visit<'t> {
    /// The steps after this one in its own block.
    pub(super) fn rest(&self) -> &'t [Step] {
        self.rests.last().copied().unwrap_or_default()
    }

    /// The steps after this one in its own block and in those around it, without their inner steps.
    pub(super) fn onward(&self) -> impl Iterator<Item = &'t Step> + '_ {
        self.rests.iter().rev().copied().flatten()
    }

    /// The steps that may get the message after this step and its block, with the steps inside
    /// them. It ends at a `stop` or `fail` that the message cannot avoid.
    pub(super) fn later(&self) -> Vec<&'t Step> {
        let mut later = Vec::new();
        for step in self.onward() {
            flatten(step, &mut later);
            if matches!(step.spec.name, "stop" | "fail") {
                break;
            }
        }
        later
    }
}

/// `steps` and all the steps inside them, in the order in which they are written.
pub(super) fn all_in(steps: &[Step]) -> Vec<&Step> {
    let mut all = Vec::new();
    for step in steps {
        flatten(step, &mut all);
    }
    all
}

/// `step` and all the steps inside it.
pub(super) fn with_inner(step: &Step) -> Vec<&Step> {
    all_in(std::slice::from_ref(step))
}

fn flatten<'t>(step: &'t Step, all: &mut Vec<&'t Step>) {
    all.push(step);
    step.block.iter().chain(&step.clauses).for_each(|inner| flatten(inner, all));
}
