//! Cutting a route into stages, while its steps are prepared in the order of its text.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::payload_keys::CheckedPayloads;
use crate::Setup;

/// A stretch of a route, numbered from zero, that ends with a call which may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stage(pub(super) usize);

impl Stage {
    pub(in crate::engine) const FIRST: Self = Self(0);

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Where a step takes its turn.
#[derive(Clone)]
pub(crate) struct StepTurn {
    pub(super) stage: Stage,
    /// Whether it waits until every earlier exchange has settled. `sharing.rs` decides that.
    runs_alone: Arc<AtomicBool>,
}

impl StepTurn {
    #[inline]
    pub(super) fn runs_alone(&self) -> bool {
        self.runs_alone.load(Relaxed)
    }

    pub(super) fn run_alone(&self) {
        self.runs_alone.store(true, Relaxed);
    }

    /// The turn that stands for the handlers and the dead letter of a route that has been prepared.
    pub(super) fn of_handlers(plan: &Plan) -> Self {
        Self { stage: plan.stage, runs_alone: Arc::clone(&plan.rules.fails_alone) }
    }
}

/// What `sharing.rs` decides for a whole window.
#[derive(Default)]
pub(super) struct Rules {
    /// Whether an exchange that has failed waits until every earlier one has settled.
    pub(super) fails_alone: Arc<AtomicBool>,
    pub(super) payloads: OnceLock<Vec<CheckedPayloads>>,
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) size: usize,
    /// Whether the route has one thread, and no `ordered_by`.
    pub(crate) keeps_order: bool,
    /// The stage of the step that is being prepared, and in the end the last stage.
    pub(super) stage: Stage,
    /// False outside the route's steps, and inside a step that counts as one.
    pub(super) is_open: bool,
    /// That of the step which is being prepared, or of the one that it counts as a part of.
    pub(super) turn: Option<StepTurn>,
    pub(super) rules: Arc<Rules>,
}

impl Plan {
    pub(crate) fn new(size: usize, keeps_order: bool) -> Self {
        Self {
            size,
            keeps_order,
            stage: Stage::FIRST,
            is_open: false,
            turn: None,
            rules: Arc::default(),
        }
    }
}

impl Setup {
    /// The size of the route's `window`, if it has one. A source that limits its unsettled messages
    /// should allow at least this many.
    #[must_use]
    pub fn window(&self) -> Option<usize> {
        self.info.window.as_ref().map(|plan| plan.size)
    }

    /// Prepares steps that may end stages or, if not `is_open`, that count as a part of one step.
    pub(crate) fn with_stages(&mut self, is_open: bool, prepare: impl FnOnce(&mut Self)) {
        let outer =
            self.info.window.as_mut().map(|plan| std::mem::replace(&mut plan.is_open, is_open));
        prepare(self);
        if let Some((plan, was_open)) = self.info.window.as_mut().zip(outer) {
            plan.is_open = was_open;
        }
    }

    /// Prepares one step, and returns its turn if it takes one.
    pub(crate) fn with_turn(
        &mut self,
        has_stages: bool,
        prepare: impl FnOnce(&mut Self),
    ) -> Option<StepTurn> {
        let turn = self.stage().map(|stage| StepTurn { stage, runs_alone: Arc::default() });
        let plan = self.info.window.as_mut().filter(|_| turn.is_some());
        let outer = plan.map(|plan| std::mem::replace(&mut plan.turn, turn.clone()));
        self.with_stages(turn.is_some() && has_stages, prepare);
        if let Some((plan, outer)) = self.info.window.as_mut().zip(outer) {
            plan.turn = outer;
        }
        turn
    }

    /// The stage of the step that is being prepared, if that takes turns in a window.
    pub(crate) fn stage(&self) -> Option<Stage> {
        self.info.window.as_ref().filter(|plan| plan.is_open).map(|plan| plan.stage)
    }

    /// Ends the stage with the step that is being prepared.
    pub(crate) fn end_stage(&mut self) {
        if let Some(plan) = self.info.window.as_mut().filter(|plan| plan.is_open) {
            plan.stage = plan.stage.next();
        }
    }
}
