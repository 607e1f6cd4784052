//! Carries out a plan: of a message, a part, a batch or an HTTP request.

use tokio::sync::oneshot;

use super::Receipt;
use super::keys::HeldKey;
use super::ledger::{Ledger, Next, Pending};
use super::plan::{DeadLetter, Ending, Handled, KeyAction, Outcome, Plan, Undo, key_action, plan};
use crate::CamelError;
use crate::engine::task::BoxFuture;
use crate::steps::StepResult;

/// After this many the store is taken to be down, and the other keys wait for their leases to
/// lapse. Otherwise each key of a large batch would go through all its retries.
const MAX_FAILED_RELEASES: usize = 2;

/// All that is needed to settle one exchange. It borrows nothing, so it can outlive its caller.
pub(super) struct Settlement {
    plan: Plan,
    pending: Option<Box<Pending>>,
    outcome: Outcome,
    receipt: Option<Receipt>,
}

pub(super) enum Stage {
    /// With the error, if the message was handed back.
    Settled(StepResult),
    /// The dead letter has joined a batch. The rest takes as long as that, and needs no thread.
    Waiting(BoxFuture<'static, StepResult>),
}

impl Settlement {
    pub(super) fn new(
        pending: Option<Box<Pending>>,
        outcome: Outcome,
        receipt: Option<Receipt>,
    ) -> Self {
        Self { plan: plan(pending.as_deref(), &outcome), pending, outcome, receipt }
    }

    pub(super) async fn run_to_end(self) -> StepResult {
        match self.run().await {
            Stage::Settled(result) => result,
            Stage::Waiting(rest) => rest.await,
        }
    }

    pub(super) async fn run(mut self) -> Stage {
        if self.plan.undo != Undo::Nothing {
            Box::pin(self.undo()).await;
        }
        let result = match std::mem::replace(&mut self.outcome, Outcome::Succeeded) {
            Outcome::Succeeded | Outcome::Handled(Handled { dead_letter: None }) => Ok(()),
            Outcome::Handled(Handled { dead_letter: Some(dead_letter) }) => {
                return Box::pin(self.send(dead_letter)).await;
            }
            Outcome::Failed(error) => Err(error),
        };
        Stage::Settled(self.finish(result).await)
    }

    async fn undo(&mut self) {
        let Some(pending) = &mut self.pending else { return };
        if let Undo::All { comes_again } = self.plan.undo {
            pending.await_cancelled_children().await;
            pending.payloads.undo_all(comes_again).await;
        } else if pending.undo_abandoned(Next::Other).await.is_err() {
            // The payload that is not back has been reported, and the exchange has still succeeded.
            pending.give_up_abandoned_keys(Next::Other);
        }
    }

    async fn send(mut self, dead_letter: DeadLetter) -> Stage {
        if self.plan.settles_keys_first {
            self.settle_keys().await;
        }
        let (joins_batch, has_joined_batch) = oneshot::channel();
        let mut sending = (dead_letter.send)(joins_batch);
        tokio::select! {
            biased;
            sent = &mut sending => Stage::Settled(self.finish(sent).await),
            Ok(()) = has_joined_batch => {
                self.receipt.iter_mut().for_each(Receipt::set_aside);
                Stage::Waiting(Box::pin(async move { self.finish(sending.await).await }))
            }
        }
    }

    /// The stages after the dead letter.
    async fn finish(&mut self, result: Result<(), CamelError>) -> StepResult {
        let mut deletes = self.settle_keys().await && self.plan.deletes;
        match (self.receipt.take(), &result) {
            (Some(receipt), Ok(())) => deletes &= receipt.acknowledge().await,
            (Some(receipt), Err(error)) => receipt.hand_back(error.clone()).await,
            (None, _) => {}
        }
        if let Some(pending) = self.pending.as_ref().filter(|_| deletes) {
            Box::pin(pending.payloads.delete_those_read()).await;
        }
        Ok(result?)
    }

    async fn settle_keys(&mut self) -> bool {
        let Some(pending) = self.pending.as_mut().filter(|pending| !pending.keys.held.is_empty())
        else {
            return true;
        };
        let all_confirmed = match &mut pending.keys.held[..] {
            // The usual case is spared the lists that sort keys by action and store.
            [key] if key_action(key.progress, self.plan.ending, false) == KeyAction::Confirm => {
                Box::pin(confirm_or_report(&mut [key])).await
            }
            keys => Box::pin(settle_keys(keys, self.plan.ending)).await,
        };
        // A key that could not be confirmed must lapse, however long the source takes.
        pending.keys.held.clear();
        all_confirmed
    }
}

/// The start of settling a success, as far as it needs no future. For an exchange whose keys are all
/// in memory that is the whole of it.
#[inline]
pub(super) fn settle_keys_in_memory(ledger: &mut Ledger) {
    let Some(pending) = ledger.get_mut().filter(|pending| !pending.has_abandoned) else { return };
    let keys = &mut pending.keys.held;
    while let Some(key) = keys.last_mut()
        && key_action(key.progress, Ending::Succeeded, false) == KeyAction::Confirm
        && key.confirm_at_once()
    {
        keys.truncate(keys.len() - 1);
    }
}

/// False if a key that should be done is not.
pub(super) async fn settle_keys(keys: &mut [HeldKey], ending: Ending) -> bool {
    let mut to_confirm: Vec<&mut HeldKey> = Vec::new();
    let mut to_release: Vec<&mut HeldKey> = Vec::new();
    // Innermost first, so that a duplicate which the outer key lets in does not wait again.
    for key in keys.iter_mut().rev() {
        let confirms_failure = !key.remove_on_failure && !key.is_lost();
        match key_action(key.progress, ending, confirms_failure) {
            KeyAction::Confirm => to_confirm.push(key),
            KeyAction::Release => to_release.push(key),
            KeyAction::Nothing => {}
        }
    }
    release(to_release).await;
    let mut all_confirmed = true;
    while let Some(store) = to_confirm.first().map(|key| key.store().id()) {
        let mut together: Vec<&mut HeldKey> =
            to_confirm.extract_if(.., |key| key.store().id() == store).collect();
        all_confirmed &= confirm_or_report(&mut together).await;
    }
    all_confirmed
}

/// Whether the keys, which are of one store, have been confirmed.
async fn confirm_or_report(keys: &mut [&mut HeldKey]) -> bool {
    let Err(error) = HeldKey::confirm(keys).await else { return true };
    for key in keys {
        key.report_unconfirmed(&error);
    }
    false
}

async fn release(keys: Vec<&mut HeldKey>) {
    let mut failures = 0;
    for key in keys {
        if failures == MAX_FAILED_RELEASES {
            key.let_lapse();
        } else if !key.release().await {
            failures += 1;
        }
    }
}

impl Pending {
    #[inline]
    pub(super) fn has_keys_to_give_back(&self) -> bool {
        self.keys.held.iter().any(HeldKey::is_to_be_given_back)
    }

    /// Releases the keys whose blocks have failed, without waiting for the exchange to settle. It
    /// is about to wait for other exchanges, and one of those may need such a key.
    pub(super) async fn give_back_keys(&mut self) {
        release(self.keys.held.iter_mut().rev().filter(|key| key.is_to_be_given_back()).collect())
            .await;
    }
}
