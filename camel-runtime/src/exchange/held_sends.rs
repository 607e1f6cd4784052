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

/// The attempts at one step. Its scope keeps them, because user code can replace the exchange.
pub(crate) struct StepAttempts {
    outside: HeldSends,
    present: StepAttempt,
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

impl StepAttempts {
    /// Begins the first. `None` if no sends are held.
    #[inline]
    pub(crate) fn begin(exchange: &mut Exchange) -> Option<Self> {
        let held = exchange.extras.as_mut()?.held_sends.as_mut()?;
        let outside = held.clone();
        held.attempt = StepAttempt::inside(outside.attempt.clone());
        Some(Self { outside, present: held.attempt.clone() })
    }

    /// Takes back the sends of the present attempt, and begins the next.
    pub(crate) fn retry(&mut self, exchange: &mut Exchange) {
        self.present.0.iter().for_each(|attempt| attempt.is_taken_back.store(true, SeqCst));
        self.present = StepAttempt::inside(self.outside.attempt.clone());
        let held = HeldSends { attempt: self.present.clone(), ..self.outside.clone() };
        exchange.extras.get_or_insert_default().held_sends = Some(held);
    }

    pub(crate) fn end(self, exchange: &mut Exchange) {
        exchange.extras.get_or_insert_default().held_sends = Some(self.outside);
    }
}

/// `Exchange::held_sends` for the simulation, which is built without the kit for back ends.
#[cfg(feature = "testing")]
#[must_use]
pub fn held_sends<T: Any>(exchange: &Exchange) -> Option<(&T, &StepAttempt)> {
    exchange.held_sends()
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
}
