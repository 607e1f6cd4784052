//! The steps of a route, one module each. The macro builds them with the function of the same
//! name, and sets each option with the method of the same name.

pub(crate) mod aggregate;
pub(crate) mod argument;
pub(crate) mod body_as;
pub(crate) mod choice;
pub(crate) mod circuit_breaker;
pub(crate) mod claim_check;
pub(crate) mod combine;
pub(crate) mod custom;
pub(crate) mod declared;
pub(crate) mod delay;
pub(crate) mod do_try;
pub(crate) mod enrich;
pub(crate) mod fail;
pub(crate) mod failure;
mod fan_out;
pub(crate) mod filter;
pub(crate) mod idempotent_consumer;
mod limits;
pub(crate) mod log;
pub(crate) mod map;
pub(crate) mod map_body;
pub(crate) mod marshal;
pub(crate) mod multicast;
pub(crate) mod process;
pub(crate) mod remove;
pub(crate) mod repeat;
pub(crate) mod reply;
pub(crate) mod reply_status;
pub(crate) mod sequence;
pub(crate) mod set;
pub(crate) mod split;
pub(crate) mod stop;
pub(crate) mod throttle;
pub(crate) mod timeout;
pub(crate) mod to;
#[cfg(feature = "http")]
pub(crate) mod to_url;
pub(crate) mod validate;
pub(crate) mod wire_tap;

use crate::engine::task::BoxFuture;
use crate::{CamelError, Exchange, Setup};

/// Boxed, so that a step's result fits in a register.
pub type StepResult = Result<(), Box<CamelError>>;

/// How far steps have come with no future.
pub enum Begun<'a> {
    Ended(StepResult),
    /// The steps that are left.
    Waiting(BoxFuture<'a, StepResult>),
}

/// One step of a route. A step that never waits sets `NEVER_WAITS` and implements `run_now`; any
/// other implements `run`. A step with a block may implement both, since the block decides.
pub trait Step: Send + Sync + 'static {
    const NEVER_WAITS: bool = false;

    /// Whether the step may have changed the exchange by the time that it fails, as user code can.
    /// A retry must then restore the exchange first.
    const RUNS_USER_CODE: bool = false;

    /// Whether the step runs its blocks at most once, in the order of the text, and runs no code of the
    /// user's after them. Only then can calls inside it overlap in a `window`.
    const HAS_STAGES: bool = false;

    fn prepare(&mut self, _setup: &mut Setup) {}

    fn run_now(&self, _exchange: &mut Exchange) -> StepResult {
        Err(CamelError::configuration("the step has to be awaited").into())
    }

    #[inline]
    fn run(&self, exchange: &mut Exchange) -> impl Future<Output = StepResult> + Send {
        std::future::ready(self.run_now(exchange))
    }

    /// Runs the step with no future, if this exchange allows that. `None` means that nothing has
    /// been done, and `run` must be awaited.
    #[inline(always)]
    fn try_now(&self, exchange: &mut Exchange) -> Option<StepResult> {
        if Self::NEVER_WAITS { Some(self.run_now(exchange)) } else { None }
    }

    /// As `run`, but a block first runs as many of its steps as need no future.
    #[inline]
    fn begin<'a>(&'a self, exchange: &'a mut Exchange) -> Begun<'a> {
        match self.try_now(exchange) {
            Some(result) => Begun::Ended(result),
            None => Begun::Waiting(Box::pin(self.run(exchange))),
        }
    }
}
