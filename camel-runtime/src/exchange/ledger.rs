//! What an exchange owes, and the one order in which it pays.

use std::cell::Cell;
use std::sync::Arc;

use super::keys::{HeldKey, KeyId, Progress};
use super::payloads::{Payloads, Savepoint};
use super::{Batch, Fate, Handled, Receipt};
use crate::engine::task::{contain_panic, spawn_cleanup};
use crate::repository::Transaction;
use crate::{CamelError, Message};

/// Empty, and unallocated, until a step touches a repository.
#[derive(Default)]
pub(crate) struct Ledger(Option<Box<Debts>>);

#[derive(Default)]
pub(crate) struct Debts {
    pub(crate) keys: Vec<HeldKey>,
    pub(crate) payloads: Payloads,
    /// The batches that its message is in. It settles only when they have.
    pub(crate) batches: Vec<Arc<Batch>>,
    /// The keys that its parents hold.
    pub(crate) inherited: Option<Arc<[KeyId]>>,
    /// Of the `transactional` block that it is in, which ends it.
    pub(crate) transaction: Option<Arc<dyn Transaction>>,
}

thread_local! {
    /// Empty debts, kept for their memory.
    static SPARE: Cell<Option<Box<Debts>>> = const { Cell::new(None) };
}

/// How an exchange ended.
pub(crate) enum Outcome {
    Succeeded,
    Handled(Handled),
    Failed(CamelError),
}

impl Debts {
    fn check_leases(&self) -> Result<(), Box<CamelError>> {
        self.keys.iter().try_for_each(HeldKey::check_lease)
    }
}

impl Ledger {
    #[inline]
    pub(crate) fn debts(&mut self) -> &mut Debts {
        self.0.get_or_insert_with(|| SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default())
    }

    #[inline]
    pub(crate) fn keys(&self) -> &[HeldKey] {
        self.0.as_ref().map_or(&[], |debts| &debts.keys)
    }

    #[inline]
    pub(crate) fn transaction(&self) -> Option<&Arc<dyn Transaction>> {
        self.0.as_ref()?.transaction.as_ref()
    }

    #[inline(always)]
    pub(crate) fn check_leases(&self) -> Result<(), Box<CamelError>> {
        self.0.as_deref().map_or(Ok(()), Debts::check_leases)
    }

    #[inline]
    pub(crate) fn holds_keys(&self) -> bool {
        !self.keys().is_empty()
    }

    /// The usual end of a success, with no future to store. Confirming can be repeated, so
    /// whatever this leaves, by an error or by being dropped, is left to [`settle`].
    #[inline]
    pub(crate) async fn try_to_confirm_keys(&mut self) {
        let keys = &mut self.debts().keys;
        while let Some(key) = keys.last_mut().filter(|key| key.progress == Progress::Finished) {
            if let Some(memory) = &key.lease.store().memory {
                memory.confirm_now(&key.key);
            } else if contain_panic(key.lease.store().leases().confirm(&key.key)).await.is_err() {
                return;
            }
            key.lease.store().wake_twins(&key.key);
            keys.truncate(keys.len() - 1);
        }
    }

    #[inline]
    pub(crate) fn savepoint(&mut self) -> Savepoint {
        self.0.as_mut().map(|debts| debts.payloads.savepoint()).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn release(&mut self, savepoint: Savepoint) {
        if let Some(debts) = &mut self.0 {
            debts.payloads.release(savepoint);
        }
    }

    pub(crate) fn keep_tickets_of(&mut self, savepoint: Savepoint) {
        self.debts().payloads.keep_tickets_of(savepoint);
    }

    pub(crate) fn note_sent(&mut self, message: &Message) {
        self.debts().payloads.note_sent(message);
    }

    #[inline]
    pub(crate) fn awaits_batches(&self) -> bool {
        self.0.as_ref().is_some_and(|debts| !debts.batches.is_empty())
    }

    #[inline]
    pub(crate) fn has_deletions(&self) -> bool {
        self.0.as_ref().is_some_and(|debts| debts.payloads.has_deletions())
    }

    /// Lets a twin find the batch that it would otherwise wait for.
    pub(crate) fn show_keys_to_twins(&self) {
        for batch in self.0.iter().flat_map(|debts| &debts.batches) {
            batch.note_keys(self.keys());
        }
    }

    pub(crate) fn await_batch(&mut self, batch: Arc<Batch>) {
        let batches = &mut self.debts().batches;
        // Few are open at a time, unless the keys of an aggregator take turns.
        if batches.iter().rev().take(64).any(|held| Arc::ptr_eq(held, &batch)) {
            return;
        }
        if batches.len() == batches.capacity() {
            batches.retain(|held| !matches!(held.fate_so_far(), Some(Fate::Succeeded)));
            batches.sort_unstable_by_key(Arc::as_ptr);
            batches.dedup_by_key(|held| Arc::as_ptr(held));
            batches.reserve(batches.len());
        }
        batches.push(batch);
    }

    #[inline]
    pub(crate) fn inherits(&self, store: usize, key: &str) -> bool {
        let inherited = self.0.as_ref().and_then(|debts| debts.inherited.as_deref());
        inherited.is_some_and(|keys| keys.iter().any(|held| held.0 == store && *held.1 == *key))
    }

    pub(crate) fn keys_for_children(&self) -> Option<Arc<[KeyId]>> {
        let debts = self.0.as_ref()?;
        let own =
            debts.keys.iter().filter(|key| key.progress != Progress::Claiming).map(HeldKey::id);
        let all: Arc<[KeyId]> =
            debts.inherited.iter().flat_map(|keys| keys.iter().cloned()).chain(own).collect();
        Some(all).filter(|all| !all.is_empty())
    }

    #[inline]
    pub(crate) fn has_bequest(&self) -> bool {
        self.0.as_ref().is_some_and(|debts| !debts.batches.is_empty() || !debts.payloads.is_empty())
    }

    /// Takes over a child's batches, and the payloads that it took or read.
    pub(crate) fn inherit(&mut self, child: &mut Self) {
        self.inherit_batches(child);
        if let Some(left) = child.0.as_mut().filter(|left| !left.payloads.is_empty()) {
            self.debts().payloads.inherit(&mut left.payloads);
        }
    }

    pub(crate) fn inherit_batches(&mut self, child: &mut Self) {
        for batch in child.0.iter_mut().flat_map(|left| left.batches.drain(..)) {
            self.await_batch(batch);
        }
    }

    /// Empties the ledger, returning what is owed, if anything.
    #[inline]
    pub(crate) fn close(&mut self, final_message: &Message) -> Option<Box<Debts>> {
        let mut debts = self.take()?;
        debts.payloads.note_final_body(final_message);
        Some(debts)
    }

    #[inline]
    fn take(&mut self) -> Option<Box<Debts>> {
        let mut debts = self.0.take()?;
        if debts.keys.is_empty() && debts.payloads.is_empty() {
            debts.payloads.reset();
            debts.batches.clear();
            (debts.inherited, debts.transaction) = (None, None);
            _ = SPARE.try_with(|spare| spare.set(Some(debts)));
            return None;
        }
        Some(debts)
    }
}

/// Only an exchange that user code has replaced is dropped with debts.
impl Drop for Ledger {
    #[inline]
    fn drop(&mut self) {
        if let Some(debts) = self.take() {
            spawn_cleanup(async {
                _ = settle(Some(debts), Outcome::Failed(CamelError::Cancelled), None).await;
            });
        }
    }
}

/// Settles an exchange: payloads, dead letter, keys, source, deletions. It returns the error with
/// which the message was handed back.
///
/// Each stage makes the next safe. A payload is back before a dead letter or a twin can ask for it.
/// A key is done, or a dead letter is sent, before the source forgets the message. A payload is
/// deleted only when no redelivery can need it.
pub(crate) async fn settle(
    mut debts: Option<Box<Debts>>,
    outcome: Outcome,
    receipt: Option<Receipt>,
) -> Result<(), Box<CamelError>> {
    let succeeded = matches!(outcome, Outcome::Succeeded);
    if let Some(debts) = debts.as_mut().filter(|_| !succeeded) {
        Box::pin(debts.payloads.undo()).await;
    }
    let result = match outcome {
        Outcome::Succeeded | Outcome::Handled(Handled { dead_letter: None }) => Ok(()),
        Outcome::Handled(Handled { dead_letter: Some(send) }) => send().await,
        Outcome::Failed(error) => Err(error),
    };
    let mut may_delete = succeeded;
    if let Some(debts) = &mut debts {
        may_delete &= settle_keys(&mut debts.keys, succeeded).await;
        // A key that could not be confirmed must lapse, however long the source takes.
        debts.keys.clear();
    }
    match (receipt, &result) {
        (Some(receipt), Ok(())) => may_delete &= receipt.acknowledge().await,
        (Some(receipt), Err(error)) => receipt.hand_back(error.clone()).await,
        (None, _) => {}
    }
    if let Some(debts) = debts.filter(|debts| may_delete && !debts.payloads.is_empty()) {
        Box::pin(debts.payloads.delete_those_read()).await;
    }
    Ok(result?)
}

/// False if a key that should be done is not.
pub(crate) async fn settle_keys(keys: &mut [HeldKey], succeeded: bool) -> bool {
    let mut all_confirmed = true;
    // Innermost first, so that a twin let in by the outer key does not wait again.
    for key in keys.iter_mut().rev() {
        if !key.is_to_be_confirmed(succeeded) {
            key.release().await;
        } else if let Err(error) = key.confirm().await {
            key.report_unconfirmed(&error);
            all_confirmed = false;
        }
    }
    all_confirmed
}

/// The worst of their fates.
pub(crate) async fn await_batches(batches: &[Arc<Batch>]) -> Fate {
    let mut worst = Fate::Succeeded;
    for batch in batches {
        match batch.fate().await {
            Fate::Succeeded => {}
            Fate::Handled => worst = Fate::Handled,
            failed @ Fate::Failed(..) => return failed.clone(),
        }
    }
    worst
}
