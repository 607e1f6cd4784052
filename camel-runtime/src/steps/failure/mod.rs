//! What a route does about an error: retry it, handle it, or send a dead letter.
//!
//! The macro wraps the steps of a route that has a policy in [`guard::guarded`], which retries and
//! runs clauses where the error arose. What is left reaches [`dead_letter`] at the route's edge.

pub(crate) mod dead_letter;
pub(crate) mod guard;
pub(crate) mod on_exception;
pub(crate) mod policy;
pub(crate) mod redelivery;
pub(crate) mod selector;

pub use policy::ErrorHandler;

use crate::engine::task::contain_panic;
use crate::settle::{Restore, Scope};
use crate::steps::StepResult;
use crate::steps::sequence::Boxed;
use crate::{CamelError, Exchange, Text};

const CAUGHT: Text = Text::from_static("CamelExceptionCaught");

/// Whether no handler may see the error: the exchange is over, or may not go on.
pub(crate) fn is_past_handling(error: &CamelError, exchange: &Exchange) -> bool {
    exchange.is_handled() || error.is_interruption()
}

/// Runs a handler's block with `error` as [`Exchange::error`], once all that was abandoned is undone.
pub(crate) async fn run_handler(
    block: &Boxed,
    error: &CamelError,
    exchange: &mut Exchange,
) -> StepResult {
    exchange.undo_abandoned().await?;
    // The error has made the route skip steps, and one of those may have been to take a payload back.
    exchange.may_leave_ticket = true;
    // An error can follow a `stop()`, as in `do_finally`. The handler must run all the same.
    exchange.stopped = false;
    let mut scope = Scope::open(exchange, Restore::Nothing).handling(error);
    contain_panic(block.start(&mut scope)).await
}

pub(super) fn note_caught(error: &CamelError, exchange: &mut Exchange) {
    exchange.set_property(CAUGHT, error.summary());
}
