//! Running steps so that their exchange settles exactly once, however they end.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::batches::{BatchOutcome, WaitingKeys};
use super::executor::{Settlement, Stage, settle_keys_in_memory};
use super::ledger::{Next, Pending};
use super::{Children, Handled, Outcome, Receipt, reply};
use crate::engine::activity::{Activity, Phase, Work};
use crate::engine::task::{BoxFuture, catch_panic, spawn_cleanup};
use crate::steps::sequence::Boxed;
use crate::steps::{Begun, Step, StepResult};
use crate::{CamelError, Exchange, Location};

/// `free_thread` is called if the exchange has to wait for a batch or a commit. Otherwise it is
/// dropped once the exchange has settled.
#[inline]
pub(crate) async fn run_and_settle(
    steps: &Boxed,
    activity: &Arc<Activity>,
    exchange: &mut Exchange,
    receipt: Option<Receipt>,
    free_thread: impl FnOnce() + Send,
) -> StepResult {
    let mut free_thread = Some(free_thread);
    let mut free_thread = || free_thread.take().into_iter().for_each(|free| free());
    let mut unsettled = Unsettled::new(exchange, receipt, activity);
    let id = unsettled.exchange.id();
    let mut result = match begin_supervised(steps, unsettled.exchange, activity) {
        Begun::Ended(result) => result,
        Begun::Waiting(rest) => supervised(rest, activity).await,
    };
    if result.is_ok() {
        // A handler may have caught the error of a step that replaced the exchange, and its ledger.
        result = unsettled.exchange.after_user_code(id, Ok(()));
    }
    if let Some(pending) = unsettled.exchange.ledger.get_mut()
        && !pending.cancelled_children.is_empty()
    {
        // Only they can say whether it is in a batch. If it is not, it keeps its thread and its turn.
        let settled = async {
            pending.await_cancelled_children().await;
            Ok(())
        };
        result = supervised(Box::pin(settled), activity).await.and(result);
    }
    let is_held = unsettled.is_held(&result);
    let awaits_commit = result.is_ok() && unsettled.awaits_commit();
    if is_held || awaits_commit {
        unsettled.receipt.iter_mut().for_each(Receipt::set_aside);
        free_thread();
    }
    if is_held {
        result = unsettled.await_batches().await;
    }
    if unsettled.must_reply(&result) {
        result =
            reply::send(unsettled.exchange, unsettled.receipt.as_ref(), activity, result).await;
    }
    match unsettled.begin_settling(&result) {
        Some(settling) => settling.run(free_thread).await,
        None => result,
    }
}

/// Settles a message that no step has seen, by handing it back.
pub(crate) async fn refuse(error: CamelError, receipt: Option<Receipt>) -> StepResult {
    Settlement::new(None, Outcome::Failed(error), receipt).run_to_end().await
}

/// Waits for the batches that the exchange's message is in, and gives it their outcome.
async fn share_outcome(exchange: &mut Exchange) -> StepResult {
    let is_handled = exchange.is_handled();
    let pending = exchange.ledger.open();
    pending.await_cancelled_children().await;
    pending.give_up_abandoned_keys(Next::Other);
    pending.give_back_keys().await;
    let batches = pending.batches.begin_waiting();
    let shown = WaitingKeys::show(&pending.keys.held, &batches, is_handled);
    let outcome = BatchOutcome::of_all(&batches).await;
    if let Some(shown) = shown {
        shown.end(&outcome);
    }
    pending.batches.end_waiting();
    match outcome {
        BatchOutcome::Succeeded => {}
        BatchOutcome::Handled if exchange.is_handled() => {}
        BatchOutcome::Handled => exchange.end(Handled::default()),
        BatchOutcome::Failed(error, location) => {
            // Its message is in the batch, whatever a policy made of a later error.
            exchange.fail_after_steps(&error, location);
            return Err(error.into());
        }
    }
    Ok(())
}

/// Runs the steps that need no future, as [`supervised`] would. The rest must be given to that.
#[inline]
pub(crate) fn begin_supervised<'a>(
    steps: &'a Boxed,
    exchange: &'a mut Exchange,
    activity: &Activity,
) -> Begun<'a> {
    if activity.is(Phase::Cancelling) {
        return Begun::Waiting(steps.start(exchange));
    }
    let begun = activity.run_inside(move || catch_panic(move || steps.begin(exchange)));
    begun.unwrap_or_else(|panic| Begun::Ended(Err(panic.into())))
}

#[inline]
pub(crate) fn supervised<'a>(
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

/// An exchange whose steps are running. Dropping this settles it as cancelled.
pub(crate) struct Unsettled<'a> {
    pub(crate) exchange: &'a mut Exchange,
    receipt: Option<Receipt>,
    activity: &'a Arc<Activity>,
    /// The fan-out that it is a child of.
    pub(super) siblings: Option<&'a Arc<Children>>,
    is_settling: bool,
}

impl<'a> Unsettled<'a> {
    #[inline]
    pub(crate) fn new(
        exchange: &'a mut Exchange,
        receipt: Option<Receipt>,
        activity: &'a Arc<Activity>,
    ) -> Self {
        Self { exchange, receipt, activity, siblings: None, is_settling: false }
    }

    /// Whether it must [wait for batches](Self::await_batches) before it settles.
    #[inline]
    pub(crate) fn is_held(&self, result: &StepResult) -> bool {
        self.exchange.awaits_batches() && (result.is_ok() || self.exchange.is_handled())
    }

    /// Whether it is about to be acknowledged, and has a reply to send first.
    #[inline]
    fn must_reply(&self, result: &StepResult) -> bool {
        self.receipt.is_some()
            && self.exchange.reply_for_broker().is_some()
            && (result.is_ok() || (self.exchange.is_handled() && !self.exchange.awaits_batches()))
    }

    /// Whether it has payloads to delete, and must first hear that its acknowledgement has taken effect.
    #[inline]
    fn awaits_commit(&mut self) -> bool {
        self.exchange.ledger.get().is_some_and(|pending| pending.payloads.has_deletions())
            && self.receipt.as_mut().is_some_and(Receipt::watch_commit)
    }

    pub(crate) fn await_batches(&mut self) -> impl Future<Output = StepResult> {
        supervised(Box::pin(share_outcome(self.exchange)), self.activity)
    }

    /// Settles what needs no waiting, and returns the rest, if there is any. `result` is that of the steps.
    #[inline]
    pub(crate) fn begin_settling(&mut self, result: &StepResult) -> Option<Settling<'a>> {
        self.is_settling = true;
        if result.is_ok() && !self.exchange.is_handled() {
            settle_keys_in_memory(&mut self.exchange.ledger);
        }
        if self.receipt.is_none() && !self.exchange.is_handled() && self.exchange.ledger.try_close()
        {
            return None;
        }
        self.settlement(result.as_ref().err().map(|error| &**error))
    }

    #[inline]
    fn settlement(&mut self, error: Option<&CamelError>) -> Option<Settling<'a>> {
        if self.exchange.is_handled() && self.exchange.awaits_batches() {
            // Its wait was cut short. A handler has not taken the message that is in the batch.
            self.exchange.failure().ending = None;
        }
        let mut pending = self.exchange.ledger.close();
        if pending.is_none() && self.receipt.is_none() && !self.exchange.is_handled() {
            return None;
        }
        if let Some(pending) = &mut pending {
            pending.payloads.note_final_body(&self.exchange.input);
        }
        let outcome = self.exchange.outcome(error);
        let settlement = Settlement::new(pending, outcome, self.receipt.take());
        Some(Settling {
            rest: Some(Box::pin(settlement.run())),
            activity: self.activity,
            siblings: self.siblings,
        })
    }
}

impl Drop for Unsettled<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_settling {
            if let Some(siblings) = self.siblings {
                siblings.take_over_failed(self.exchange);
            }
            drop(self.settlement(Some(&CamelError::Cancelled)));
        }
    }
}

/// Settling that goes on in a task of its own if its caller goes away.
pub(crate) struct Settling<'a> {
    rest: Option<BoxFuture<'static, Stage>>,
    activity: &'a Arc<Activity>,
    siblings: Option<&'a Arc<Children>>,
}

impl Settling<'_> {
    /// `free_thread` is called if the exchange's dead letter has to wait for a batch.
    pub(crate) async fn run(mut self, mut free_thread: impl FnMut()) -> StepResult {
        loop {
            match self.next_stage().await {
                Stage::Settled(result) => return result,
                Stage::Waiting(rest) => {
                    self.rest = Some(Box::pin(async { Stage::Settled(rest.await) }));
                    free_thread();
                }
            }
        }
    }

    pub(super) fn next_stage(&mut self) -> impl Future<Output = Stage> {
        poll_fn(|context| {
            // Taken out, so that a future that has panicked is not polled again.
            let Some(mut rest) = self.rest.take() else {
                return Poll::Ready(Stage::Settled(Ok(())));
            };
            let polled = rest.as_mut().poll(context);
            if polled.is_pending() {
                self.rest = Some(rest);
            }
            polled
        })
    }
}

impl Drop for Settling<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(rest) = self.rest.take() {
            finish_in_task(rest, self.activity, self.siblings.cloned());
        }
    }
}

/// A parent knows that its cancelled children have settled when the last `siblings` is dropped.
#[cold]
fn finish_in_task(
    rest: BoxFuture<'static, Stage>,
    activity: &Arc<Activity>,
    siblings: Option<Arc<Children>>,
) {
    let work = Work::begin(Arc::clone(activity));
    spawn_cleanup(async move {
        let stage = rest.await;
        drop(siblings);
        if let Stage::Waiting(rest) = stage {
            _ = rest.await;
        }
        drop(work);
    });
}

impl Exchange {
    #[inline]
    pub(crate) fn awaits_batches(&self) -> bool {
        self.ledger.get().is_some_and(Pending::may_be_in_batch)
    }

    /// Fails an exchange whose steps have ended, whatever a policy made of an earlier error. It becomes
    /// a dead letter if its route has those.
    pub(super) fn fail_after_steps(&mut self, error: &CamelError, location: &'static Location) {
        self.forget_attempts();
        self.location = location;
        self.failure().ending = None;
        if let Some(on_late_failure) = self.failure().on_late_failure.take() {
            on_late_failure(error, self);
        }
    }
}
