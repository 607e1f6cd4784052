use std::pin::pin;

use super::failure::selector::Selector;
use super::failure::{is_past_handling, note_caught, run_handler};
use crate::engine::task::contain_panic;
use crate::expression::Predicate;
use crate::settle::{Restore, Scope};
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, Exchange, Setup};

/// Runs its block, and the first `do_catch` that selects its error. No step in it is retried.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "no stock!",
/// .do_try() { .fail("no stock") }
/// .do_catch(camel_runtime::CamelError) { .set_body("${exception.message}") }
/// .do_finally() { .set_body("${body}!") }
/// # }
/// ```
pub fn do_try<S: Step>(block: S) -> DoTry<S, ()> {
    DoTry { block, catches: Vec::new(), finally: () }
}

pub struct DoTry<S, F> {
    block: S,
    catches: Vec<(Selector, Boxed)>,
    finally: F,
}

impl<S, F> DoTry<S, F> {
    /// Runs for an error of this type, after which the route goes on.
    #[must_use]
    pub fn do_catch(mut self, selector: Selector, block: impl Step) -> Self {
        self.catches.push((selector, Boxed::new(block)));
        self
    }

    /// Makes the last `do_catch` select an error only if this holds of the exchange.
    #[must_use]
    pub fn when(mut self, predicate: impl Predicate) -> Self {
        if let Some((selector, _)) = self.catches.last_mut() {
            selector.when = Some(Box::new(predicate));
        }
        self
    }

    /// Runs however the block ended, unless the exchange was cancelled or has lost a lease.
    pub fn do_finally<N: Step>(self, finally: N) -> DoTry<S, N> {
        DoTry { block: self.block, catches: self.catches, finally }
    }
}

impl<S: Step, F: Step> Step for DoTry<S, F> {
    fn prepare(&mut self, setup: &mut Setup) {
        let policy = setup.policy.take();
        self.block.prepare(setup);
        for (selector, block) in &mut self.catches {
            selector.prepare(setup);
            setup.branch(|setup| block.prepare(setup));
        }
        self.finally.prepare(setup);
        setup.policy = policy;
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let mut scope = Scope::open(exchange, Restore::Nothing).recoverable();
        let mut result = contain_panic(pin!(self.block.run(&mut scope))).await;
        if let Err(error) = result {
            result = match scope.recover_transaction(&error).await {
                Ok(()) => Box::pin(catch(&self.catches, error, &mut scope)).await,
                Err(outage) => Err(outage.into()),
            };
        }
        drop(scope);
        let error = result.as_ref().err().map(|error| &**error);
        if matches!(error, Some(CamelError::LeaseLost(_))) {
            return result;
        }
        if error.is_some() {
            // A payload that cannot be put back is reported, and settling tries again. So the error
            // is ignored here, and `do_finally` still runs.
            _ = exchange.undo_abandoned_for_now().await;
            exchange.may_leave_ticket = true;
        }

        let mut scope = Scope::open(exchange, Restore::Nothing).finally(error);
        let finished = contain_panic(pin!(self.finally.run(&mut scope))).await;
        drop(scope);
        if let (Err(_), Err(second)) = (&result, &finished) {
            let second = second.with_causes();
            let text = format_args!("`do_finally` failed after another error: {second}");
            log(LogLevel::Error, None, text);
        }
        result.and(finished).inspect_err(|_| exchange.forbid_retry_of_step())
    }
}

async fn catch(
    catches: &[(Selector, Boxed)],
    error: Box<CamelError>,
    exchange: &mut Exchange,
) -> StepResult {
    if is_past_handling(&error, exchange) {
        return Err(error);
    }
    let Some((_, block)) = catches.iter().find(|(selector, _)| selector.selects(&error, exchange))
    else {
        return Err(error);
    };
    exchange.forget_attempts();
    note_caught(&error, exchange);
    run_handler(block, &error, exchange).await
}
