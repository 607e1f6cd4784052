//! Sends that wait in memory, so that a source can commit them with its acknowledgement.
//!
//! The source gives each run of a message a buffer, which only the source and its sinks understand.
//! Parts, called routes and the dead letter share it. The runtime's one job is to say which sends a
//! retry has taken back.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::Exchange;

#[derive(Clone)]
pub(crate) struct HeldSends {
    buffer: Arc<dyn Any + Send + Sync>,
    attempt: StepAttempt,
}

/// One attempt at a step that may be retried, or none outside all such steps.
#[derive(Clone, Default)]
pub struct StepAttempt(Option<Arc<Attempt>>);

struct Attempt {
    is_taken_back: AtomicBool,
    /// The attempt at the step that this one is inside.
    outer: StepAttempt,
}

impl StepAttempt {
    /// Whether a retry has replaced this attempt, or one that it was inside.
    #[must_use]
    #[allow(dead_code, reason = "it is for back ends")]
    pub fn is_taken_back(&self) -> bool {
        std::iter::successors(self.0.as_ref(), |attempt| attempt.outer.0.as_ref())
            .any(|attempt| attempt.is_taken_back.load(SeqCst))
    }

    fn inside(outer: Self) -> Self {
        Self(Some(Arc::new(Attempt { is_taken_back: false.into(), outer })))
    }
}

impl Exchange {
    /// The buffer that its source has given it, if that is a `T`, and the attempt that a send which is
    /// made now belongs to.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn held_sends<T: Any>(&self) -> Option<(&T, &StepAttempt)> {
        let held = self.extras.as_ref()?.held_sends.as_ref()?;
        Some((held.buffer.downcast_ref()?, &held.attempt))
    }

    pub(crate) fn hold_sends_in(&mut self, buffer: Arc<dyn Any + Send + Sync>) {
        let held = HeldSends { buffer, attempt: StepAttempt::default() };
        self.extras.get_or_insert_default().held_sends = Some(held);
    }

    pub(crate) fn hold_sends_with(&mut self, other: &Self) {
        if let Some(held) = other.extras.as_ref().and_then(|extras| extras.held_sends.clone()) {
            self.extras.get_or_insert_default().held_sends = Some(held);
        }
    }

    #[inline]
    fn step_attempt(&mut self) -> Option<&mut StepAttempt> {
        Some(&mut self.extras.as_mut()?.held_sends.as_mut()?.attempt)
    }

    /// Begins an attempt at a step, and returns the one that it is inside. `None` if no sends are held.
    #[inline]
    pub(crate) fn begin_step_attempt(&mut self) -> Option<StepAttempt> {
        let current = self.step_attempt()?;
        Some(std::mem::replace(current, StepAttempt::inside(current.clone())))
    }

    /// Takes back the sends of the present attempt, and returns the attempt to follow it.
    pub(crate) fn take_back_step_attempt(&mut self) -> Option<StepAttempt> {
        let current = self.step_attempt()?.0.as_ref()?;
        current.is_taken_back.store(true, SeqCst);
        Some(StepAttempt::inside(current.outer.clone()))
    }

    pub(crate) fn set_step_attempt(&mut self, attempt: Option<StepAttempt>) {
        if let Some((current, attempt)) = self.step_attempt().zip(attempt) {
            *current = attempt;
        }
    }
}
