//! Applies a route's retries and clauses at the step that failed.

use std::pin::pin;
use std::sync::Arc;

use super::on_exception::OnException;
use super::policy::{Policy, PolicySlot};
use super::redelivery::Redelivery;
use super::{is_past_handling, note_caught, run_handler};
use crate::engine::task::{catch_panic, contain_panic};
use crate::exchange::{Checkpoint, Handled, Mark, Remedies};
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, log};
use crate::telemetry::meter::{Count, Meter};
use crate::{CamelError, Exchange, Location, Setup, Text};

const RETRIES: Text = Text::from_static("CamelRedeliveryCounter");

/// A fragment's steps are guarded too, since it cannot know which route it is for.
pub fn guarded<S: Step>(step: S) -> Guarded<S> {
    Guarded { step, guard: None }
}

pub struct Guarded<S> {
    step: S,
    /// `None` in a route with no policy.
    guard: Option<(Arc<PolicySlot>, Arc<Meter>, &'static Location)>,
}

impl<S: Step> Step for Guarded<S> {
    fn prepare(&mut self, setup: &mut Setup) {
        let policy = setup.policy.clone().and_then(|policy| policy.downcast().ok());
        self.guard = policy.map(|policy| (policy, setup.meter(), setup.position.location));
        self.step.prepare(setup);
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let guard = self.guard.as_ref().and_then(|(policy, meter, location)| {
            Some(Guard { policy: policy.get()?, meter, location })
        });
        let policy = guard.map(|guard| guard.policy);
        let mut attempt = Attempt::first(policy, S::RUNS_USER_CODE, exchange);
        loop {
            let result = if S::NEVER_WAITS {
                catch_panic(|| self.step.run_now(exchange))
                    .unwrap_or_else(|panic| Err(panic.into()))
            } else {
                contain_panic(pin!(self.step.run(exchange))).await
            };
            let result = match (result, guard) {
                (Err(error), Some(guard)) => {
                    let Some(result) = Box::pin(attempt.failed(error, guard, exchange)).await
                    else {
                        continue;
                    };
                    result
                }
                (result, _) => result,
            };
            if let Some(before) = &attempt.before {
                exchange.release(before);
            }
            return result;
        }
    }
}

#[derive(Clone, Copy)]
struct Guard<'a> {
    policy: &'a Policy,
    meter: &'a Meter,
    location: &'static Location,
}

struct Attempt {
    retries: u32,
    /// Our own steps change nothing before they fail, and need none.
    before: Option<Checkpoint>,
    mark: Option<Mark>,
}

impl Attempt {
    #[inline]
    fn first(policy: Option<&Policy>, runs_user_code: bool, exchange: &mut Exchange) -> Self {
        exchange.forget_remedies();
        let may_go_back = runs_user_code && policy.is_some_and(Policy::may_retry);
        Self {
            retries: 0,
            before: may_go_back.then(|| exchange.checkpoint()),
            mark: policy.and_then(|_| exchange.mark()),
        }
    }

    /// The step's result, or `None` to run it again.
    async fn failed(
        &mut self,
        error: Box<CamelError>,
        guard: Guard<'_>,
        exchange: &mut Exchange,
    ) -> Option<StepResult> {
        let (policy, remedies) = (guard.policy, exchange.trouble().remedies);
        let address = std::ptr::from_ref(policy).addr();
        if is_past_handling(&error, exchange)
            || remedies.seen_by == address
            || remedies.a_clause_ran
        {
            return Some(Err(error));
        }
        if let Err(outage) = Mark::recover(self.mark.as_ref(), &error).await {
            return Some(Err(outage.into()));
        }
        // A clause that handles everything would empty a queue of healthy messages in an outage.
        let must_be_kept = error.is_outage() && exchange.is_redeliverable;
        let clause = policy.clauses.iter().find(|clause| {
            !(must_be_kept && clause.handled && clause.selector.is_catch_all)
                && clause.selector.selects(&error, exchange)
        });
        let own =
            clause.map(|clause| clause.redelivery).filter(|own| *own != Redelivery::default());
        let redelivery =
            own.map(|own| own.or(policy.redelivery.unwrap_or_default())).or(policy.redelivery);

        if let Some(redelivery) = redelivery.filter(|_| !remedies.retries_are_over)
            && self.wait_to_retry(redelivery, &error, guard, exchange).await
        {
            exchange.forget_remedies();
            return exchange.begin_step(guard.location).err().map(Err);
        }

        exchange.trouble().remedies = Remedies {
            location: remedies.location.or(Some(exchange.location)),
            retries: remedies.retries.max(self.retries),
            retries_are_over: remedies.retries_are_over || redelivery.is_some(),
            a_clause_ran: clause.is_some(),
            seen_by: address,
        };
        match clause {
            Some(clause) => Some(run_clause(clause, error, guard, exchange).await),
            None => Some(Err(error)),
        }
    }

    async fn wait_to_retry(
        &mut self,
        redelivery: Redelivery,
        error: &CamelError,
        guard: Guard<'_>,
        exchange: &mut Exchange,
    ) -> bool {
        let may_retry = error.may_be_cured() && !exchange.ledger.debts().payloads.is_in_doubt;
        let Some(wait) = redelivery.wait(self.retries, error).filter(|_| may_retry) else {
            return false;
        };
        let location = exchange.failure_location(&guard.meter.route_id);
        if let Some(before) = &self.before
            && !exchange.go_back_to(before).await
        {
            return false;
        }
        self.retries += 1;
        guard.meter.count(Count::Redeliveries);
        let (id, retry) = (exchange.id(), self.retries);
        log(
            LogLevel::Warn,
            Some(&guard.meter.route_id),
            format_args!(
                "exchange {id} failed in {location}; retry {retry} is in {wait:?}: {error}"
            ),
        );
        tokio::time::sleep(wait).await;
        exchange.set_property(RETRIES, retry);
        true
    }
}

async fn run_clause(
    clause: &OnException,
    error: Box<CamelError>,
    guard: Guard<'_>,
    exchange: &mut Exchange,
) -> StepResult {
    let location = exchange.location;
    // The route will not go on to take a payload whose ticket the block sends out.
    let was_open = std::mem::replace(&mut exchange.may_not_return, true);
    // Unless the route goes on, the transaction is rolled back, and what the block sends would be too.
    let handled = if clause.continued {
        run_handler(&clause.block, &error, exchange).await
    } else {
        run_handler(&clause.block, &error, exchange.outside_transaction().exchange).await
    };
    (exchange.location, exchange.may_not_return) = (location, was_open);
    match handled {
        Err(second) if is_past_handling(&second, exchange) => return Err(second),
        Err(second) => {
            let text = format_args!("`on_exception` failed, so its error is not handled: {second}");
            log(LogLevel::Error, Some(&guard.meter.route_id), text);
            // The message is not at fault if its handler is out of reach.
            return Err(if second.is_outage() { second } else { error });
        }
        Ok(()) if clause.continued => {
            note_caught(&error, exchange);
            exchange.forget_remedies();
            return Ok(());
        }
        Ok(()) if clause.handled => {
            note_caught(&error, exchange);
            exchange.end(Handled::default());
        }
        // `stop()` ends the block, and does not make the error go away.
        Ok(()) => exchange.stopped = false,
    }
    Err(error)
}
