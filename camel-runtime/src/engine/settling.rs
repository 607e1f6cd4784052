//! Running steps so that their exchange settles exactly once, however they end.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use crate::engine::activity::{Activity, Phase, Work};
use crate::engine::task::{BoxFuture, catch_panic, spawn_cleanup};
use crate::exchange::{Fate, Handled, Receipt, await_batches, settle};
use crate::steps::StepResult;
use crate::steps::sequence::Boxed;
use crate::{CamelError, Exchange};

/// `thread` is dropped once the exchange has settled, or when it waits for a batch or a commit.
#[inline]
pub(crate) async fn run_and_settle(
    steps: &Boxed,
    activity: &Arc<Activity>,
    exchange: &mut Exchange,
    receipt: Option<Receipt>,
    free_thread: impl FnOnce() + Send,
) -> StepResult {
    let mut unsettled = Unsettled::new(exchange, receipt, activity);
    let mut result = supervised(steps.start(unsettled.exchange), activity).await;
    let is_held = unsettled.is_held(&result);
    let awaits_commit = result.is_ok()
        && unsettled.exchange.ledger.has_deletions()
        && unsettled.receipt.as_mut().is_some_and(Receipt::watch_commit);
    if is_held || awaits_commit {
        unsettled.receipt.iter_mut().for_each(Receipt::set_aside);
        free_thread();
    }
    if is_held {
        result = unsettled.await_batches().await;
    }
    unsettled.finish(result).await
}

async fn share_fate(exchange: &mut Exchange) -> StepResult {
    let batches = std::mem::take(&mut exchange.ledger.debts().batches);
    match await_batches(&batches).await {
        Fate::Succeeded => {}
        Fate::Handled if exchange.is_handled() => {}
        Fate::Handled => exchange.end(Handled::default()),
        Fate::Failed(error, location) => {
            exchange.forget_remedies();
            exchange.location = location;
            // Its message is in the batch, whatever a policy made of a later error.
            exchange.trouble().ending = None;
            if let Some(last_resort) = exchange.trouble().last_resort.take() {
                last_resort(&error, exchange);
            }
            return Err(error.into());
        }
    }
    Ok(())
}

#[inline]
pub(super) fn supervised<'a>(
    steps: BoxFuture<'a, StepResult>,
    activity: &'a Activity,
) -> impl Future<Output = StepResult> {
    let mut steps = Supervised { steps, activity, deadline: None };
    poll_fn(move |context| steps.poll(context))
}

/// Steps that end in an error if they panic, or if `stop()` reaches its deadline.
struct Supervised<'a> {
    steps: BoxFuture<'a, StepResult>,
    activity: &'a Activity,
    /// Made only once the steps have to wait.
    deadline: Option<BoxFuture<'a, ()>>,
}

impl Supervised<'_> {
    #[inline]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<StepResult> {
        let activity = self.activity;
        if !activity.is(Phase::Cancelling) {
            let polled =
                activity.run_inside(|| catch_panic(|| self.steps.as_mut().poll(context)))?;
            if polled.is_ready() {
                return polled;
            }
            let deadline = self
                .deadline
                .get_or_insert_with(|| Box::pin(activity.until(|now| now.is(Phase::Cancelling))));
            std::task::ready!(deadline.as_mut().poll(context));
        }
        activity.cancelled.fetch_add(1, Relaxed);
        Poll::Ready(Err(CamelError::Cancelled.into()))
    }
}

/// Settles the exchange if it is dropped first: as cancelled, unless its steps had all succeeded.
pub(super) struct Unsettled<'a> {
    pub(super) exchange: &'a mut Exchange,
    receipt: Option<Receipt>,
    activity: &'a Arc<Activity>,
    has_succeeded: bool,
}

impl<'a> Unsettled<'a> {
    #[inline]
    pub(super) fn new(
        exchange: &'a mut Exchange,
        receipt: Option<Receipt>,
        activity: &'a Arc<Activity>,
    ) -> Self {
        Self { exchange, receipt, activity, has_succeeded: false }
    }

    #[inline]
    pub(super) fn is_held(&self, result: &StepResult) -> bool {
        self.exchange.ledger.awaits_batches() && (result.is_ok() || self.exchange.is_handled())
    }

    pub(super) fn await_batches(&mut self) -> impl Future<Output = StepResult> {
        self.exchange.ledger.show_keys_to_twins();
        supervised(Box::pin(share_fate(self.exchange)), self.activity)
    }

    #[inline]
    pub(super) async fn finish(&mut self, result: StepResult) -> StepResult {
        self.has_succeeded = result.is_ok() && !self.exchange.is_handled();
        if self.has_succeeded && self.exchange.ledger.holds_keys() {
            self.exchange.ledger.try_to_confirm_keys().await;
        }
        match self.begin_settling(result.as_ref().err().map(|error| &**error)) {
            Some(mut settling) => poll_fn(|context| settling.poll(context)).await,
            None => result,
        }
    }

    /// `None` if nothing is owed to anyone.
    #[inline]
    fn begin_settling(&mut self, error: Option<&CamelError>) -> Option<Settling<'a>> {
        let debts = self.exchange.ledger.close(&self.exchange.input);
        if debts.is_none() && self.receipt.is_none() && !self.exchange.is_handled() {
            return None;
        }
        let outcome = self.exchange.outcome(error);
        Some(Settling {
            rest: Some(Box::pin(settle(debts, outcome, self.receipt.take()))),
            activity: self.activity,
        })
    }
}

impl Drop for Unsettled<'_> {
    #[inline]
    fn drop(&mut self) {
        drop(self.begin_settling((!self.has_succeeded).then_some(&CamelError::Cancelled)));
    }
}

/// Settling that goes on in a task of its own if its caller goes away.
struct Settling<'a> {
    rest: Option<BoxFuture<'static, StepResult>>,
    activity: &'a Arc<Activity>,
}

impl Settling<'_> {
    #[inline]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<StepResult> {
        let Some(mut rest) = self.rest.take() else { return Poll::Ready(Ok(())) };
        let polled = rest.as_mut().poll(context);
        if polled.is_pending() {
            self.rest = Some(rest);
        }
        polled
    }
}

impl Drop for Settling<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(rest) = self.rest.take() {
            let work = Work::begin(Arc::clone(self.activity));
            spawn_cleanup(async move {
                _ = rest.await;
                drop(work);
            });
        }
    }
}
