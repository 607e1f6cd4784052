use std::time::Duration;

use super::{Step, StepResult};
use crate::engine::window::Waiting;
use crate::settle::{Restore, Scope};
use crate::{CamelError, Exchange, Setup};

/// Cancels its block, and fails with `TimedOut`, if that takes longer than `limit`. The
/// message is then as it was before the block.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "a",
/// .timeout("5s") { .to("log:quick") }
/// # }
/// ```
pub fn timeout<S: Step>(limit: Duration, block: S) -> Timeout<S> {
    Timeout { limit, block }
}

pub struct Timeout<S> {
    limit: Duration,
    block: S,
}

impl<S> Timeout<S> {
    #[must_use]
    pub fn argument(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }
}

impl<S: Step> Step for Timeout<S> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        if self.limit.is_zero() {
            setup.fault("the limit must be longer than zero");
        }
        setup.with_waiting(Waiting::Forbidden, |setup| self.block.prepare(setup));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut scope = Scope::open(exchange, Restore::Message);
        if let Ok(result) = tokio::time::timeout(self.limit, self.block.run(&mut scope)).await {
            scope.keep();
            return result;
        }
        scope.abandon();
        exchange.forget_attempts();
        // The block may have been cancelled while it had given up its thread.
        if let Some(slot) = exchange.slot().filter(|slot| slot.has_releasing_delays()) {
            Box::pin(slot.take_thread()).await;
        }
        let reason = format!("the block took longer than its `timeout` of {:?}", self.limit);
        Err(CamelError::TimedOut(reason.into()).into())
    }
}
