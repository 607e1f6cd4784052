use std::pin::pin;

use super::failure::selector::Selector;
use super::failure::{is_past_handling, note_caught, run_handler};
use crate::engine::task::contain_panic;
use crate::exchange::{Handled, Mark, Remedies};
use crate::expression::Predicate;
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, Exchange, Location, Setup};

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
        let mark = exchange.mark();
        let mut result = contain_panic(pin!(self.block.run(exchange))).await;
        if let Err(error) = result {
            result = match Mark::recover(mark.as_ref(), &error).await {
                Ok(()) => Box::pin(catch(&self.catches, error, exchange)).await,
                Err(outage) => Err(outage.into()),
            };
        }
        let error = result.as_ref().err().map(|error| &**error);
        if matches!(error, Some(CamelError::LeaseLost(_))) {
            return result;
        }

        let pending = Pending::set_aside(error, exchange);
        let finished = contain_panic(pin!(self.finally.run(exchange))).await;
        pending.restore(exchange);
        if let (Err(_), Err(second)) = (&result, &finished) {
            log(
                LogLevel::Error,
                None,
                format_args!("`do_finally` failed after another error: {second}"),
            );
        }
        result.and(finished).inspect_err(|_| exchange.trouble().remedies.retries_are_over = true)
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
    exchange.forget_remedies();
    note_caught(&error, exchange);
    run_handler(block, &error, exchange).await
}

/// What `do_finally` must not be stopped by, and must not disturb.
struct Pending {
    stopped: bool,
    failure: Option<Box<Failure>>,
}

struct Failure {
    location: &'static Location,
    outer: Option<CamelError>,
    remedies: Remedies,
    ending: Option<Handled>,
}

impl Pending {
    fn set_aside(error: Option<&CamelError>, exchange: &mut Exchange) -> Self {
        let failure = error.map(|error| {
            let (location, trouble) = (exchange.location, exchange.trouble());
            let outer = trouble.handling.replace(error.clone());
            Box::new(Failure {
                location,
                outer,
                remedies: trouble.remedies,
                ending: trouble.ending.take(),
            })
        });
        Self { stopped: std::mem::take(&mut exchange.stopped), failure }
    }

    fn restore(self, exchange: &mut Exchange) {
        let Some(failure) = self.failure else {
            exchange.stopped |= self.stopped;
            return;
        };
        (exchange.location, exchange.stopped) = (failure.location, self.stopped);
        let trouble = exchange.trouble();
        (trouble.handling, trouble.remedies) = (failure.outer, failure.remedies);
        trouble.ending = failure.ending.or(trouble.ending.take());
    }
}
