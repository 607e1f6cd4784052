use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::limits::check_count;
use crate::engine::task::contain_panic;
use crate::settle::{Restore, Scope};
use crate::steps::failure::{is_past_handling, run_handler};
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::{CamelError, Exchange, Setup};

/// Stops running its block for a while once that has failed several times in a row.
///
/// ```
/// # camel_runtime::doc_route! { "a" => "cached",
/// .circuit_breaker(failures = 5, reset_after = "30s") { .fail("the service is down") }
/// .on_fallback() { .set_body("cached") }
/// # }
/// ```
pub fn circuit_breaker<S: Step>(block: S) -> CircuitBreaker<S> {
    CircuitBreaker {
        block,
        fallback: None,
        failures: 5,
        reset_after: Duration::from_secs(30),
        state: Mutex::default(),
    }
}

pub struct CircuitBreaker<S> {
    block: S,
    fallback: Option<Boxed>,
    failures: usize,
    reset_after: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures_in_a_row: usize,
    /// When the circuit opened, or last let a trial exchange through. There is no half-open state,
    /// so a trial that is cancelled cannot leave the circuit stuck.
    open_since: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum Admitted {
    Yes,
    AsTrial,
    No,
}

impl<S> CircuitBreaker<S> {
    /// How many failures in a row open it. The default is 5.
    #[must_use]
    pub fn failures(self, failures: usize) -> Self {
        Self { failures, ..self }
    }

    /// How long it stays open before it lets one exchange try. The default is 30 seconds.
    #[must_use]
    pub fn reset_after(self, reset_after: Duration) -> Self {
        Self { reset_after, ..self }
    }

    /// Runs in place of the block, on the message as it was, if that fails or the circuit is open.
    #[must_use]
    pub fn on_fallback(self, fallback: impl Step) -> Self {
        Self { fallback: Some(Boxed::new(fallback)), ..self }
    }

    fn admit(&self) -> Admitted {
        match &mut self.state.lock().open_since {
            Some(since) if since.elapsed() < self.reset_after => Admitted::No,
            Some(since) => {
                *since = Instant::now();
                Admitted::AsTrial
            }
            None => Admitted::Yes,
        }
    }

    fn note_failure(&self) {
        let mut state = self.state.lock();
        state.failures_in_a_row += 1;
        if state.failures_in_a_row >= self.failures {
            state.open_since = Some(Instant::now());
        }
    }
}

impl<S: Step> Step for CircuitBreaker<S> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        check_count("`failures`", self.failures, setup);
        // The block gets no error policy, because retries inside it would hide failures from the
        // breaker.
        let policy = setup.policy.take();
        setup.branch(|setup| self.block.prepare(setup));
        setup.policy = policy;
        if let Some(fallback) = &mut self.fallback {
            setup.branch(|setup| fallback.prepare(setup));
        }
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let admitted = self.admit();
        let error = if admitted == Admitted::No {
            CamelError::unavailable("circuit_breaker", "the circuit is open").into()
        } else {
            let restore = if self.fallback.is_some() { Restore::Message } else { Restore::Nothing };
            let mut scope = Scope::open(exchange, restore).recoverable();
            let Err(error) = contain_panic(pin!(self.block.run(&mut scope))).await else {
                scope.keep();
                *self.state.lock() = State::default();
                return Ok(());
            };
            if is_past_handling(&error, &scope) {
                scope.keep();
                return Err(error);
            }
            // A fault in the message does not show that the service is down, so it is not counted.
            if error.is_worth_retrying() {
                self.note_failure();
            } else if admitted == Admitted::AsTrial {
                // The next message gets to try. The count stands, so one failure opens it again.
                self.state.lock().open_since = None;
            }
            scope.recover_transaction(&error).await?;
            scope.abandon();
            error
        };
        let Some(fallback) = &self.fallback else { return Err(error) };
        exchange.forget_attempts();
        let handled = Box::pin(run_handler(fallback, &error, exchange)).await;
        handled.inspect_err(|_| exchange.forbid_retry_of_step())
    }
}
