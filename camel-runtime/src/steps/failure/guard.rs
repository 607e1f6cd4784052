//! Applies a route's retries and clauses at the step that failed.

use std::pin::pin;
use std::sync::Arc;

use super::on_exception::OnException;
use super::policy::{Policy, PolicySlot};
use super::redelivery::Redelivery;
use super::{is_past_handling, note_caught, run_handler};
use crate::engine::task::{catch_panic, contain_panic};
use crate::engine::window::StepTurn;
use crate::exchange::Attempts;
use crate::settle::{Handled, Restore, Scope};
use crate::steps::{Step, StepResult};
use crate::telemetry::logging::{LogLevel, log};
use crate::telemetry::meter::{Count, Meter};
use crate::typed::handover::Lent;
use crate::{CamelError, Exchange, Location, Setup, Text};

const RETRIES: Text = Text::from_static("CamelRedeliveryCounter");

/// Puts a step under its route's error policy and `window`. The steps of a `steps!` fragment are always
/// guarded, because the macro cannot know whether their route will have either.
pub fn guarded<S: Step>(step: S) -> Guarded<S> {
    Guarded { step, guard: None, turn: None, waits_after_failure: false }
}

pub struct Guarded<S> {
    step: S,
    /// `None` in a route with no policy.
    guard: Option<(Arc<PolicySlot>, Arc<Meter>, &'static Location)>,
    /// `None` unless the step takes turns in a window.
    turn: Option<StepTurn>,
    waits_after_failure: bool,
}

impl<S: Step> Step for Guarded<S> {
    fn prepare(&mut self, setup: &mut Setup) {
        let policy = setup.policy.clone().and_then(|policy| policy.downcast().ok());
        self.guard = policy.map(|policy| (policy, setup.meter(), setup.position.location));
        self.waits_after_failure = self.guard.is_some() && setup.waits_after_failure();
        self.turn = setup.with_turn(S::HAS_STAGES, |setup| self.step.prepare(setup));
    }

    #[inline]
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let guard = self.guard.as_ref().and_then(|(policy, meter, location)| {
            Some(Guard { policy: policy.get()?, meter, location })
        });
        exchange.forget_attempts();
        if let Some(turn) = &self.turn {
            exchange.take_turn_of(turn).await?;
        }
        // Built-in steps change nothing before they fail, so only user code needs a snapshot for a
        // retry.
        let may_go_back = S::RUNS_USER_CODE && guard.is_some_and(|guard| guard.policy.may_retry());
        let restore = if may_go_back { Restore::Exchange } else { Restore::Nothing };
        let mut scope = Scope::open(exchange, restore);
        if guard.is_some() {
            scope.make_recoverable();
        }
        // The scope is kept, because only a retry undoes the step. If a `timeout` cancels the step,
        // the scope of that `timeout` undoes it.
        scope.keep();
        let mut retries = 0;
        loop {
            let result = if S::NEVER_WAITS {
                catch_panic(|| self.step.run_now(&mut scope))
                    .unwrap_or_else(|panic| Err(panic.into()))
            } else {
                contain_panic(pin!(self.step.run(&mut scope))).await
            };
            match (result, guard) {
                (Err(error), Some(guard)) => {
                    if self.waits_after_failure && !is_past_handling(&error, &scope) {
                        Box::pin(scope.wait_to_be_first()).await?;
                    }
                    if let Some(result) = Box::pin(guard.failed(error, retries, &mut scope)).await {
                        return result;
                    }
                }
                (result, _) => return result,
            }
            retries += 1;
        }
    }
}

#[derive(Clone, Copy)]
struct Guard<'a> {
    policy: &'a Policy,
    meter: &'a Meter,
    location: &'static Location,
}

impl Guard<'_> {
    /// Applies the policy to a step that has failed after `retries` retries. Returns the step's
    /// result, or `None` to run it again.
    async fn failed(
        self,
        error: Box<CamelError>,
        retries: u32,
        scope: &mut Scope<'_>,
    ) -> Option<StepResult> {
        let policy = self.policy;
        let attempts = scope.failure().attempts;
        if is_past_handling(&error, scope)
            || attempts.seen_by == Some(policy.id)
            || attempts.a_clause_ran
        {
            return Some(Err(error));
        }
        if let Err(outage) = scope.recover_transaction(&error).await {
            return Some(Err(outage.into()));
        }
        // In an outage a catch-all clause with `handled` is skipped, because it would acknowledge a
        // whole queue of healthy messages.
        let must_be_kept = error.is_outage() && scope.is_redeliverable;
        let clause = policy.clauses.iter().find(|clause| {
            !(must_be_kept && clause.handled && clause.selector.is_catch_all)
                && clause.selects(&error, scope)
        });
        let own =
            clause.map(|clause| clause.redelivery).filter(|own| *own != Redelivery::default());
        let redelivery =
            own.map(|own| own.or(policy.redelivery.unwrap_or_default())).or(policy.redelivery);

        let may_retry = !attempts.retries_are_over && !attempts.is_final_in_route;
        if let Some(redelivery) = redelivery.filter(|_| may_retry)
            && self.wait_to_retry(redelivery, &error, retries, scope).await
        {
            scope.forget_attempts();
            return scope.begin_step(self.location).err().map(Err);
        }

        let is_deferred = clause.is_some_and(|clause| !clause.continued) && scope.defers_handlers();
        let clause = clause.filter(|_| !is_deferred);
        scope.failure().attempts = Attempts {
            location: attempts.location.or(Some(scope.location)),
            retries: attempts.retries.max(retries),
            retries_are_over: attempts.retries_are_over || redelivery.is_some(),
            is_final_in_route: attempts.is_final_in_route,
            a_clause_ran: clause.is_some(),
            seen_by: (!is_deferred).then_some(policy.id),
        };
        match clause {
            Some(clause) => Some(run_clause(clause, error, self, scope).await),
            None => Some(Err(error)),
        }
    }

    async fn wait_to_retry(
        self,
        redelivery: Redelivery,
        error: &CamelError,
        retries: u32,
        scope: &mut Scope<'_>,
    ) -> bool {
        let Some(wait) = redelivery.wait(retries, error).filter(|_| error.is_worth_retrying())
        else {
            return false;
        };
        let location = scope.failure_location(&self.meter.route_id);
        if !scope.go_back().await {
            return false;
        }
        self.meter.count(Count::Redeliveries);
        let retry = retries + 1;
        log(
            LogLevel::Warn,
            Some(&self.meter.route_id),
            format_args!(
                "exchange {} failed in {location}; retry {retry} is in {wait:?}: {}",
                scope.id(),
                error.with_causes()
            ),
        );
        tokio::time::sleep(wait).await;
        scope.set_property(RETRIES, retry);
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
    let failed_body = exchange.input.body.clone();
    let mut scope = Scope::open(exchange, Restore::Nothing).keeping_attempts();
    if !clause.continued {
        // The clause runs outside any open transaction. That transaction will be rolled back, and
        // would take the clause's writes with it.
        scope = scope.in_transaction(None);
    }
    // A clause can follow any step, so it sees a typed body encoded. If that cannot be done, the
    // clause still runs, and only a step of it that needs the body fails.
    let handled = run_handler(&clause.block, &error, &mut Lent::of(&mut scope).0).await;
    drop(scope);
    exchange.location = location;
    match handled {
        Err(second) if is_past_handling(&second, exchange) => return Err(second),
        Err(second) => {
            let shown = second.with_causes();
            let text = format_args!("`on_exception` failed, so its error is not handled: {shown}");
            log(LogLevel::Error, Some(&guard.meter.route_id), text);
            // An outage in the clause replaces the first error, so that the source keeps the
            // message until the clause can run.
            return Err(if second.is_outage() { second } else { error });
        }
        Ok(()) if clause.continued => {
            note_caught(&error, exchange);
            exchange.forget_attempts();
            return Ok(());
        }
        Ok(()) if clause.handled => {
            note_caught(&error, exchange);
            exchange.failure().has_answer = !exchange.input.body.is_same_as(&failed_body);
            exchange.end(Handled::default());
        }
        // A `stop()` in the clause ends only the clause's block. The error still stands.
        Ok(()) => exchange.stopped = false,
    }
    Err(error)
}
