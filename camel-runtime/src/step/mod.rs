//! The steps of a route, one module each. The macro builds them with the function of the same
//! name, and sets each option with the method of the same name.

pub(crate) mod argument;
pub(crate) mod choice;
pub(crate) mod claim_check;
pub(crate) mod custom;
pub(crate) mod fail;
pub(crate) mod filter;
pub(crate) mod idempotent_consumer;
pub(crate) mod log;
pub(crate) mod process;
pub(crate) mod remove;
pub(crate) mod sequence;
pub(crate) mod set;
pub(crate) mod stop;

use crate::{CamelError, Exchange, Setup};

pub type StepResult = Result<(), CamelError>;

/// Steps that never wait do their work in `run` itself and return a ready future, which spares
/// the compiler a state machine for each.
pub trait Step: Send + Sync + 'static {
    /// As it is spelt in a route.
    const NAME: &'static str;

    fn prepare(&mut self, _setup: &mut Setup) {}

    fn run(&self, exchange: &mut Exchange) -> impl Future<Output = StepResult> + Send;
}
