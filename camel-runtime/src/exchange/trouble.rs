//! What an exchange knows of its failure. It is allocated only once there is one.

use crate::task::BoxFuture;
use crate::{CamelError, Exchange};

#[derive(Default)]
pub(crate) struct Trouble {
    /// The error that a handler is running for.
    pub(crate) handling: Option<CamelError>,
    /// An error from before the first step, for the route's policy.
    pub(crate) refusal: Option<CamelError>,
    pub(crate) remedies: Remedies,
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
    pub(crate) step: Option<&'static &'static str>,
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

pub(crate) type SendDeadLetter =
    Box<dyn FnOnce() -> BoxFuture<'static, Result<(), CamelError>> + Send + Sync>;
