//! What a route does about an error: retry it, handle it, or send a dead letter.
//!
//! The macro wraps the steps of a route that has a policy in [`guard::guarded`], which retries and
//! runs `on_exception` clauses where the error arose. An error that is still unhandled reaches
//! [`dead_letter`], which wraps the whole route.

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

/// Whether the error must skip every handler: the exchange has been handled already, or has been
/// interrupted (see [`CamelError::is_interruption`]).
pub(crate) fn is_past_handling(error: &CamelError, exchange: &Exchange) -> bool {
    exchange.is_handled() || error.is_interruption()
}

/// Runs a handler's block with `error` as [`Exchange::error`]. The keys and payloads of abandoned
/// scopes are undone first.
pub(crate) async fn run_handler(
    block: &Boxed,
    error: &CamelError,
    exchange: &mut Exchange,
) -> StepResult {
    exchange.undo_abandoned().await?;
    // The error may have skipped the step that takes a payload back. So a ticket that the handler
    // sends must keep its payload.
    exchange.may_leave_ticket = true;
    // An error can follow a `stop()`, as in `do_finally`. The handler must run all the same.
    exchange.stopped = false;
    let mut scope = Scope::open(exchange, Restore::Nothing).handling(error);
    contain_panic(block.start(&mut scope)).await
}

pub(super) fn note_caught(error: &CamelError, exchange: &mut Exchange) {
    exchange.set_property(CAUGHT, error.summary());
}
