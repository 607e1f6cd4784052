//! What an exchange knows of its failure. It is allocated only once there is one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::settle::Handled;
use crate::{CamelError, Exchange, Location, Text};

/// The names of a dead letter's headers start with this.
pub(crate) const FAILURE_PREFIX: &str = "CamelFailure";
pub(crate) const FAILURE_ROUTE: &str = "CamelFailureRouteId";
pub(crate) const FAILURE_STEP: &str = "CamelFailureStep";
pub(crate) const FAILURE_IN_CALL: &str = "CamelFailureInCall";

#[derive(Default)]
pub(crate) struct FailureState {
    /// The error that a handler is running for.
    pub(crate) handling: Option<CamelError>,
    /// An error from before the first step, such as a message that could not be decoded. It is kept
    /// until the route's error policy can handle it.
    pub(crate) refusal: Option<CamelError>,
    pub(crate) attempts: Attempts,
    /// The route behind `direct:` in which the error arose, and where.
    pub(crate) raised_in: Option<(Text, &'static Location)>,
    /// The route that a dead letter was to be replayed into.
    pub(crate) replayed_into: Option<Text>,
    /// Whether the replay succeeded, so that a later failure belongs to the replaying route.
    pub(crate) was_replayed: bool,
    /// Set when a policy has handled the error and so ended the exchange. The error is still
    /// returned up through the enclosing steps.
    pub(crate) ending: Option<Handled>,
    /// Whether the `on_exception` that handled the error has replaced the body, and so given an answer.
    pub(crate) has_answer: bool,
    /// Makes a dead letter of the message, if its batch or its reply fails after its steps have ended.
    pub(crate) on_late_failure: Option<OnLateFailure>,
}

type OnLateFailure = Box<dyn FnOnce(&CamelError, &mut Exchange) + Send + Sync>;

/// What has been tried for the error that is unwinding, so that nothing is tried twice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attempts {
    /// The step at which the error arose, once a policy has seen the error.
    pub(crate) location: Option<&'static Location>,
    pub(crate) retries: u32,
    /// A policy has made all the retries that it allows, so no caller's policy makes more.
    pub(crate) retries_are_over: bool,
    /// The block that failed must not be retried in its own route. A caller may still retry its call.
    pub(crate) is_final_in_route: bool,
    pub(crate) a_clause_ran: bool,
    /// The policy that saw the error last, so that its guards on enclosing steps let the error
    /// pass.
    pub(crate) seen_by: Option<PolicyId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PolicyId(u64);

/// Each call returns a new id.
impl Default for PolicyId {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Exchange {
    pub(crate) fn failed_step(&self) -> &'static Location {
        self.failure.as_ref().and_then(|failure| failure.attempts.location).unwrap_or(self.location)
    }

    /// Stops this route from retrying the failing step, because a retry would repeat work that is
    /// done.
    pub(crate) fn forbid_retry_of_step(&mut self) {
        self.failure().attempts.is_final_in_route = true;
    }

    fn inner_route(&self) -> Option<&Text> {
        let (route_id, location) = self.failure.as_ref()?.raised_in.as_ref()?;
        std::ptr::eq(*location, self.failed_step()).then_some(route_id)
    }

    /// Records that the error is leaving the route `route_id` for its caller, which may retry the
    /// call.
    pub(crate) fn note_failure_in(&mut self, route_id: &Text) {
        self.failure().attempts.is_final_in_route = false;
        if self.inner_route().is_none() {
            self.failure().raised_in = Some((route_id.clone(), self.failed_step()));
        }
    }

    /// The route, step and line of the error that has reached the route `route_id`.
    pub(crate) fn failure_location(&self, route_id: &str) -> String {
        self.failed_step().in_route(self.inner_route().map_or(route_id, Text::as_str))
    }
}
