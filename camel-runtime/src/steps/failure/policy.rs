use std::fmt;
use std::sync::{Arc, OnceLock};

use super::dead_letter::DeadLetter;
use super::on_exception::OnException;
use super::redelivery::Redelivery;
use crate::exchange::PolicyId;
use crate::setup::{Fill, PackedOutline};
use crate::steps::Step;
use crate::steps::configured::Configured;
use crate::steps::sequence::Boxed;
use crate::{Location, Setup};

/// A route's `redelivery`, `on_exception` and `dead_letter`.
#[derive(Default)]
pub struct Policy {
    pub(super) id: PolicyId,
    pub(super) redelivery: Option<Redelivery>,
    redelivery_location: Option<&'static Location>,
    redelivery_fill: Option<Fill<Redelivery>>,
    pub(super) clauses: Vec<OnException>,
    dead_letter: Option<(&'static Location, DeadLetter)>,
    /// The outline of the `error_handler!` that all or some of it comes from.
    pub(crate) outline: Option<PackedOutline>,
}

/// The route's policy, as its guards share it. The slot is empty until [`Policy::install`].
pub(crate) type PolicySlot = OnceLock<Policy>;

pub trait PolicyPart {
    fn add_to(self, location: &'static Location, policy: &mut Policy);
}

impl PolicyPart for Redelivery {
    fn add_to(self, location: &'static Location, policy: &mut Policy) {
        policy.redelivery = Some(self);
        policy.redelivery_location = Some(location);
    }
}

impl PolicyPart for OnException {
    fn add_to(self, location: &'static Location, policy: &mut Policy) {
        policy.clauses.push(Self { location, ..self });
    }
}

impl PolicyPart for Configured<Redelivery> {
    fn add_to(self, location: &'static Location, policy: &mut Policy) {
        let (redelivery, fill) = self.into_parts();
        redelivery.add_to(location, policy);
        policy.redelivery_fill = Some(fill);
    }
}

impl PolicyPart for Configured<OnException> {
    fn add_to(self, location: &'static Location, policy: &mut Policy) {
        let (clause, fill) = self.into_parts();
        OnException { fill: Some(fill), ..clause }.add_to(location, policy);
    }
}

impl PolicyPart for DeadLetter {
    fn add_to(self, location: &'static Location, policy: &mut Policy) {
        policy.dead_letter = Some((location, self));
    }
}

impl Policy {
    /// The start of an `error_handler!`.
    #[must_use]
    pub fn outlined(outline: PackedOutline) -> Self {
        Self { outline: Some(outline), ..Self::default() }
    }

    #[must_use]
    pub fn with(mut self, location: &'static Location, part: impl PolicyPart) -> Self {
        part.add_to(location, &mut self);
        self
    }

    /// This policy, with whatever it lacks taken from a shared one.
    pub(crate) fn over(mut self, shared: Self) -> Self {
        self.clauses.extend(shared.clauses);
        let has_own = self.redelivery.is_some();
        Self {
            id: self.id,
            redelivery: self.redelivery.or(shared.redelivery),
            redelivery_location: self.redelivery_location.or(shared.redelivery_location),
            redelivery_fill: if has_own { self.redelivery_fill } else { shared.redelivery_fill },
            clauses: self.clauses,
            dead_letter: self.dead_letter.or(shared.dead_letter),
            outline: shared.outline,
        }
    }

    pub(crate) fn has_clauses(&self) -> bool {
        !self.clauses.is_empty()
    }

    pub(super) fn may_retry(&self) -> bool {
        self.redelivery.is_some()
            || self.clauses.iter().any(|clause| clause.redelivery != Redelivery::default())
    }

    /// Prepares the policy and the steps under it. The handlers' own steps get no policy, so that
    /// an error in a handler does not run the handlers again.
    pub(crate) fn prepare(&mut self, steps: &mut Boxed, setup: &mut Setup) -> Arc<PolicySlot> {
        let start = setup.position;
        if let Some((redelivery, location)) = self.redelivery.as_mut().zip(self.redelivery_location)
        {
            setup.move_to(location);
            if let Some(fill) = self.redelivery_fill {
                *redelivery = setup.fill_placeholders(|values| fill(*redelivery, values));
            }
            redelivery.check(setup);
        }
        setup.position = start;
        if let Some((location, dead_letter)) = &mut self.dead_letter {
            setup.move_to(location);
            dead_letter.prepare(setup);
        }
        let slot = Arc::new(PolicySlot::new());
        if self.redelivery.is_some() || !self.clauses.is_empty() {
            setup.policy = Some(Arc::<PolicySlot>::clone(&slot));
        }
        setup.with_stages(true, |setup| steps.prepare(setup));
        setup.policy = None;
        let fill = |clause: OnException| clause.filled(setup);
        self.clauses = std::mem::take(&mut self.clauses).into_iter().map(fill).collect();
        for clause in &mut self.clauses {
            setup.position = start;
            clause.prepare(setup);
        }
        slot
    }

    /// Puts the policy in force, and returns the route's steps under it.
    pub(crate) fn install(mut self, slot: &PolicySlot, steps: Boxed, replays: bool) -> Boxed {
        let dead_letter = self.dead_letter.take();
        slot.get_or_init(|| self);
        match dead_letter {
            Some((_, dead_letter)) => dead_letter.around(steps, replays),
            None => steps,
        }
    }
}

/// An error policy that routes share, as [`error_handler!`](crate::error_handler) makes it. Each
/// route that names it in `.error_handler(..)` gets a copy of its own.
#[derive(Clone)]
pub struct ErrorHandler(Arc<dyn Fn() -> Policy + Send + Sync>);

pub fn shared_policy(
    make: impl FnOnce() -> Policy + Clone + Send + Sync + 'static,
) -> ErrorHandler {
    ErrorHandler(Arc::new(move || make.clone()()))
}

/// Uses a policy that `error_handler!` made. The route's own options come before it.
#[must_use]
pub fn error_handler(handler: &ErrorHandler) -> Policy {
    handler.0()
}

impl fmt::Debug for ErrorHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrorHandler").finish_non_exhaustive()
    }
}
