//! What an exchange knows of its failure. It is allocated only once there is one.

use crate::engine::task::BoxFuture;
use crate::{CamelError, Exchange, Location, Text};

/// Of the headers of a dead letter.
pub(crate) const FAILURE_PREFIX: &str = "CamelFailure";
pub(crate) const FAILURE_ROUTE: &str = "CamelFailureRouteId";
pub(crate) const FAILURE_IN_CALL: &str = "CamelFailureInCall";

#[derive(Default)]
pub(crate) struct Trouble {
    /// The error that a handler is running for.
    pub(crate) handling: Option<CamelError>,
    /// An error from before the first step, for the route's policy.
    pub(crate) refusal: Option<CamelError>,
    pub(crate) remedies: Remedies,
    /// The route behind `direct:` in which the error arose, and where.
    pub(crate) raised_in: Option<(Text, &'static Location)>,
    /// The route that a dead letter was to be replayed into.
    pub(crate) replayed_into: Option<Text>,
    /// That has succeeded, so a later failure is not that route's.
    pub(crate) was_replayed: bool,
    /// A policy has ended the whole exchange. The error still unwinds the steps.
    pub(crate) ending: Option<Handled>,
    /// Makes a dead letter of a held input, if its batch fails after its steps have ended.
    pub(crate) last_resort: Option<LastResort>,
}

type LastResort = Box<dyn FnOnce(&CamelError, &mut Exchange) + Send + Sync>;

/// What has been tried for the error that is unwinding, so that nothing is tried twice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Remedies {
    /// Where it arose, once a policy has seen it.
    pub(crate) location: Option<&'static Location>,
    pub(crate) retries: u32,
    pub(crate) retries_are_over: bool,
    pub(crate) a_clause_ran: bool,
    /// The address of the policy that saw it last.
    pub(crate) seen_by: usize,
}

#[derive(Default)]
pub(crate) struct Handled {
    pub(crate) dead_letter: Option<SendDeadLetter>,
}

impl Exchange {
    pub(crate) fn failed_step(&self) -> &'static Location {
        self.trouble.as_ref().and_then(|trouble| trouble.remedies.location).unwrap_or(self.location)
    }

    fn inner_route(&self) -> Option<&Text> {
        let (route_id, location) = self.trouble.as_ref()?.raised_in.as_ref()?;
        std::ptr::eq(*location, self.failed_step()).then_some(route_id)
    }

    /// The error is leaving this route, for the one that called it.
    pub(crate) fn note_failure_in(&mut self, route_id: &Text) {
        if self.inner_route().is_none() {
            self.trouble().raised_in = Some((route_id.clone(), self.failed_step()));
        }
    }

    /// The route, step and line of the error that has reached the route `route_id`.
    pub(crate) fn failure_location(&self, route_id: &str) -> String {
        self.failed_step().in_route(self.inner_route().map_or(route_id, Text::as_str))
    }
}

pub(crate) type SendDeadLetter =
    Box<dyn FnOnce() -> BoxFuture<'static, Result<(), CamelError>> + Send + Sync>;
