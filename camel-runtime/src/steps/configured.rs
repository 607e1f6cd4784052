//! A step whose arguments have placeholders.

use super::{Step, StepResult};
use crate::setup::Fill;
use crate::{Exchange, Setup};

/// Has `fill` set the values of a step, or of a part of an error policy, at `start()`.
pub fn configured<S>(step: S, fill: Fill<S>) -> Configured<S> {
    Configured { step: Some(step), fill }
}

pub struct Configured<S> {
    /// `None` only while `fill` has it.
    step: Option<S>,
    fill: Fill<S>,
}

const ALWAYS_THERE: &str = "`fill` runs no code of the user's, so it always returns the step";

impl<S> Configured<S> {
    #[inline]
    fn step(&self) -> &S {
        self.step.as_ref().expect(ALWAYS_THERE)
    }

    pub(super) fn into_parts(self) -> (S, Fill<S>) {
        (self.step.expect(ALWAYS_THERE), self.fill)
    }
}

impl<S: Step> Step for Configured<S> {
    const NEVER_WAITS: bool = S::NEVER_WAITS;
    const RUNS_USER_CODE: bool = S::RUNS_USER_CODE;
    const HAS_STAGES: bool = S::HAS_STAGES;

    fn prepare(&mut self, setup: &mut Setup) {
        let Some(step) = self.step.take() else { return };
        let step = setup.fill_placeholders(|values| (self.fill)(step, values));
        self.step.insert(step).prepare(setup);
    }

    #[inline]
    fn run_now(&self, exchange: &mut Exchange) -> StepResult {
        self.step().run_now(exchange)
    }

    #[inline]
    fn run(&self, exchange: &mut Exchange) -> impl Future<Output = StepResult> + Send {
        self.step().run(exchange)
    }

    #[inline]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        self.step().try_now(exchange)
    }
}
