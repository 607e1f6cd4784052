//! Where each call may stand: the source, route options, steps, clauses, branches and blocks.

use std::iter::Peekable;
use std::vec::IntoIter;

use proc_macro2::Span;

use super::resolve::{Resolved, unknown_step};
use super::{arguments, closure, declarations, rules, url, value};
use crate::diagnostics::Diagnostics;
use crate::suggest::normalized;
use crate::syntax::{Call, MAX_BLOCK_DEPTH, too_deep};
use crate::table::java;
use crate::table::steps::{self, Body, Place};
use crate::tree::{Closure, Fragment, Step, TO_URL, Value, Warnings};

type Calls = Peekable<IntoIter<Resolved>>;

pub(super) fn resolve_all(calls: Vec<Call>) -> Calls {
    calls.into_iter().map(Resolved::new).collect::<Vec<_>>().into_iter().peekable()
}

fn is_allow(call: &Resolved) -> bool {
    call.call.name == "allow"
}

pub(super) struct Checker<'d> {
    diagnostics: &'d mut Diagnostics,
    recovered_closures: Vec<Closure>,
    recovered_steps: Vec<Step>,
    allowed: Vec<&'static str>,
}

impl<'d> Checker<'d> {
    pub(super) fn new(diagnostics: &'d mut Diagnostics) -> Self {
        Self {
            diagnostics,
            recovered_closures: Vec::new(),
            recovered_steps: Vec::new(),
            allowed: Vec::new(),
        }
    }

    pub(super) fn finish(self, steps: Vec<Step>) -> Fragment {
        Fragment {
            steps,
            recovered_closures: self.recovered_closures,
            recovered_steps: self.recovered_steps,
            types: crate::typing::Types::default(),
            warnings: Warnings { allowed: self.allowed, reported: Vec::new() },
        }
    }

    pub(super) fn source(&mut self, calls: &mut Calls) -> Step {
        if let Some(first) = calls.next_if(|first| first.place() == Some(Place::Source)) {
            if first.call.has_dot {
                self.diagnostics.error(
                    first.call.name.span(),
                    "`from` starts the route, with no `.` before it",
                );
            }
            if let Some(source) = self.step(first, None, 0) {
                return source;
            }
        }
        let span = calls.peek().map_or_else(Span::call_site, |first| first.call.name.span());
        self.diagnostics.error(span, "a route starts with its source, as in `from(\"direct:in\")`; for steps alone, use `steps!`");
        if let Some(first) = calls.peek_mut() {
            first.call.has_dot = true;
        }
        arguments::absent(steps::SOURCE, span)
    }

    pub(super) fn route_options(&mut self, calls: &mut Calls) -> Vec<Step> {
        let mut options: Vec<Step> = Vec::new();
        // An unknown call with no block may be a misspelt route option, so it does not end the
        // options.
        while let Some(next) = calls.next_if(|next| match next.place() {
            Some(place) => place.is_before_steps(),
            None => next.call.block.is_none(),
        }) {
            let Some(option) = self.step(next, None, 0) else { continue };
            let name = option.spec.name;
            if option.spec.place.is_once_a_route()
                && options.iter().any(|earlier| earlier.spec.name == name)
            {
                self.diagnostics.error(option.span, format!("`{name}` is given twice; remove one"));
            }
            if name == "allow" {
                self.allowed.extend(option.arguments.iter().filter_map(Value::as_word));
            }
            options.push(option);
        }
        options
    }

    /// Checks the `allow(..)` calls with which a `steps!` may start.
    pub(super) fn leading_allows(&mut self, calls: &mut Calls) {
        let allows: Vec<Resolved> = std::iter::from_fn(|| calls.next_if(is_allow)).collect();
        self.route_options(&mut allows.into_iter().peekable());
    }

    /// Checks the calls of an `error_handler!`, which may hold only the parts of an error policy.
    pub(super) fn policy_parts(&mut self, calls: Vec<Call>) -> Vec<Step> {
        let (parts, others): (Vec<Resolved>, Vec<Resolved>) = calls
            .into_iter()
            .map(Resolved::new)
            .partition(|call| is_allow(call) || matches!(call.place(), Some(Place::Policy { .. })));
        for Resolved { call, .. } in others {
            let name = call.name.to_string();
            let message = match java::step_advice(&name) {
                Some(_) => unknown_step(&name, None),
                None => {
                    "an error handler holds only `redelivery`, `on_exception` and `dead_letter`"
                        .to_owned()
                }
            };
            self.diagnostics.error(call.name.span(), message);
            self.recover(call, 0);
        }
        let mut parts = self.route_options(&mut parts.into_iter().peekable());
        parts.retain(|part| part.spec.name != "allow");
        parts
    }

    fn block(&mut self, calls: Vec<Call>, depth: usize) -> Vec<Step> {
        self.steps(resolve_all(calls), depth)
    }

    pub(super) fn steps(&mut self, mut calls: Calls, depth: usize) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        // A `choice` with no braces is Java's style. It gets one error, and the branches and `end`
        // that follow it get none.
        let mut in_java_choice = false;
        let mut follows_unknown = false;
        while let Some(next) = calls.next() {
            let is_end =
                next.spec.is_none() && normalized(&next.call.name.to_string()).starts_with("end");
            if in_java_choice && (is_end || next.place() == Some(Place::Branch)) {
                self.recover(next.call, depth);
                continue;
            }
            in_java_choice |= next.call.block.is_none()
                && next.spec.is_some_and(|spec| spec.body == Body::Branches);
            let may_be_its_clause = std::mem::replace(&mut follows_unknown, next.spec.is_none());
            match next.place() {
                Some(Place::ClauseOf(_)) if may_be_its_clause => self.recover(next.call, depth),
                Some(Place::Step) | None => {
                    let Some(mut step) = self.step(next, Some(&mut calls), depth) else { continue };
                    self.clauses(&mut step, &mut calls, depth);
                    steps.push(step);
                }
                Some(_) => self.misplaced(next, depth),
            }
        }
        steps
    }

    fn clauses(&mut self, owner: &mut Step, calls: &mut Calls, depth: usize) {
        while let Some(next) =
            calls.next_if(|next| next.place() == Some(Place::ClauseOf(owner.spec.name)))
        {
            let Some(clause) = self.step(next, None, depth) else { continue };
            let follows =
                |name: &str| owner.clauses.iter().any(|earlier| earlier.spec.name == name);
            if clause.spec.name == "do_catch" && follows("do_finally") {
                self.diagnostics.error(clause.span, "`do_catch` goes before `do_finally`");
            } else if clause.spec.name != "do_catch" && follows(clause.spec.name) {
                self.diagnostics.error(
                    clause.span,
                    format!("`{}` is given twice; join the two blocks", clause.spec.name),
                );
            }
            owner.clauses.push(clause);
        }
        // An unknown call after the block may be a misspelt clause, so a missing clause is not
        // reported as well.
        let is_alone =
            owner.clauses.is_empty() && calls.peek().is_none_or(|next| next.spec.is_some());
        if owner.spec.name == "do_try" && is_alone && !owner.block.is_empty() {
            let example = owner.spec.example;
            self.diagnostics.error(
                owner.span,
                format!("`do_try` needs a `do_catch` or a `do_finally`: `{example}`"),
            );
        }
    }

    fn branches(&mut self, calls: Vec<Call>, depth: usize) -> Vec<Step> {
        let mut branches = Vec::new();
        let mut follows_unbraced = false;
        for next in calls.into_iter().map(Resolved::new) {
            if next.spec.is_none() || next.place() == Some(Place::Branch) {
                follows_unbraced = next.call.block.is_none();
                branches.extend(self.step(next, None, depth));
                continue;
            }
            if !follows_unbraced {
                self.diagnostics.error(
                    next.call.name.span(),
                    "a `choice` holds only `.when(predicate) { .. }` and `.otherwise() { .. }`",
                );
            }
            self.recover(next.call, depth);
        }
        branches
    }

    /// Checks one call. `rest` holds the later calls of the enclosing block, which become the block
    /// of a step such as `filter` when it has no braces.
    fn step(&mut self, resolved: Resolved, rest: Option<&mut Calls>, depth: usize) -> Option<Step> {
        let is_exact_match = resolved.is_exact_match();
        let Resolved { mut call, spec } = resolved;
        if !is_exact_match {
            self.diagnostics.error(call.name.span(), unknown_step(&call.name.to_string(), spec));
        } else if !call.has_dot && spec.is_some_and(|spec| spec.place != Place::Source) {
            self.diagnostics
                .error(call.name.span(), format!("expected a `.` before `{}`", call.name));
        }
        let Some(spec) = spec else {
            self.recover(call, depth);
            return None;
        };

        // If the name was misspelt or the arguments did not parse, that has been reported. More
        // errors about the call would rest on a guess, so they are discarded.
        let mut discarded = Diagnostics::default();
        declarations::gather_names(spec, &mut call);
        let block = call.block.take();
        let has_syntax_error = call.has_syntax_error;
        let diagnostics = if is_exact_match && !has_syntax_error {
            &mut *self.diagnostics
        } else {
            &mut discarded
        };
        let (mut step, mut is_valid) =
            arguments::check(spec, call, value::check, &mut self.recovered_closures, diagnostics);
        if spec.name == TO_URL {
            is_valid &= url::make_send(&mut step, diagnostics);
        }
        match (spec.body, block.as_ref(), &rest) {
            (Body::None, Some(block), _) => {
                diagnostics.error(block.span, format!("`{}` takes no block", spec.name));
            }
            (Body::Braces | Body::Branches | Body::Copies, None, _) => {
                diagnostics
                    .error(step.span, format!("`{}` needs braces: `{}`", spec.name, spec.example));
            }
            _ => {}
        }
        let has_braces = block.is_some();
        step.block = match (spec.body, block, rest) {
            (Body::Branches, Some(block), _) => self.branches(block.calls, depth + 1),
            (_, Some(block), _) => self.block(block.calls, depth + 1),
            (Body::BracesOrRest, None, Some(rest)) if depth < MAX_BLOCK_DEPTH => {
                self.steps(rest.collect::<Vec<_>>().into_iter().peekable(), depth + 1)
            }
            (Body::BracesOrRest, None, Some(rest)) => {
                self.diagnostics.error(step.span, too_deep());
                rest.for_each(drop);
                Vec::new()
            }
            _ => Vec::new(),
        };
        if spec.body == Body::None {
            self.recovered_steps.append(&mut step.block);
        }
        if is_exact_match && !has_syntax_error && is_valid {
            rules::check(&step, has_braces, self.diagnostics);
            declarations::check(&step, self.diagnostics);
        }
        Some(step)
    }

    fn misplaced(&mut self, resolved: Resolved, depth: usize) {
        let Resolved { call, spec: Some(spec) } = resolved else { return };
        let name = spec.name;
        let example = spec.example;
        let message = match spec.place {
            _ if call.name != name => unknown_step(&call.name.to_string(), Some(spec)),
            _ if name == "allow" => "`allow` holds for a whole route or fragment, so it goes straight after `from(..)`, or first in a `steps!`".to_owned(),
            Place::RouteOption { .. } | Place::Policy { .. } => format!(
                "`{name}` is an option of the whole route, so it goes straight after `from(..)`, before any step"
            ),
            Place::Branch => {
                format!("`{name}` goes directly inside the braces of a `choice`: `{example}`")
            }
            Place::ClauseOf(owner) => {
                format!("`{name}` goes directly after the closing brace of `{owner}`: `{example}`")
            }
            Place::Source | Place::Step => "`from` can only start a `route!`".to_owned(),
        };
        self.diagnostics.error(call.name.span(), message);
        self.recover(call, depth);
    }

    /// Keeps the closures of a call that was rejected, and checks the steps in its block, so that
    /// their mistakes are reported in the same run.
    fn recover(&mut self, call: Call, depth: usize) {
        self.recovered_closures
            .extend(call.arguments.iter().filter_map(|argument| closure::recover(&argument.value)));
        let Some(block) = call.block else { return };
        let holds_branches = block.calls.first().is_some_and(|first| first.name == "when");
        let mut steps = if holds_branches {
            self.branches(block.calls, depth + 1)
        } else {
            self.block(block.calls, depth + 1)
        };
        self.recovered_steps.append(&mut steps);
    }
}
