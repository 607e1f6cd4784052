//! The children of one `split`, `multicast` or `recipient_list`, and what they leave to their parent.
//!
//! A child settles its own keys when it ends, so that a redelivered parent repeats only the
//! children that had not succeeded. The parent takes over the batches that its children joined, and
//! the payloads that they took or read, because its redelivery would need those.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::batches::{AggregatorId, Batch, BatchOutcome, WaitingKeys};
use super::executor::{Stage, settle_keys};
use super::keys::{HeldKey, Inherited};
use super::ledger::{Ledger, Next, Pending};
use super::{Restore, Scope, Unsettled};
use crate::engine::activity::{Activity, Work};
use crate::engine::task::{BoxFuture, contain_panic};
use crate::repository::Transaction;
use crate::steps::StepResult;
use crate::steps::sequence::Boxed;
use crate::{CamelError, Exchange, Location, Message};

/// Shared by the parent and every child that has not settled.
pub(crate) struct Children {
    activity: Arc<Activity>,
    keys: Option<Arc<Inherited>>,
    transaction: Option<Arc<dyn Transaction>>,
    holds_up_transaction: bool,
    aggregator: Option<AggregatorId>,
    /// Whether the parent takes over the children's keys too.
    settle_with_parent: bool,
    /// Whether the parent or a child has read a payload that is to be deleted.
    may_delete: AtomicBool,
    /// Whether the parent or a child has joined a batch.
    has_batches: AtomicBool,
    for_parent: Mutex<ForParent>,
}

#[derive(Default)]
struct ForParent {
    ledger: Ledger,
    /// Where the ledger goes if the parent was cancelled while children were still running.
    late: Option<oneshot::Sender<Ledger>>,
}

/// An exchange while it has children. Unless it [finishes](Self::finish), what they did is abandoned.
pub(crate) struct Parent<'a> {
    pub(crate) scope: Scope<'a>,
    pub(crate) children: Arc<Children>,
}

impl<'a> Parent<'a> {
    pub(crate) async fn new(
        exchange: &'a mut Exchange,
        activity: &Arc<Activity>,
        settle_with_parent: bool,
    ) -> Self {
        // The children's sends cannot reach this ledger, so each is assumed to send the message on.
        exchange.note_sent();
        if let Some(pending) = exchange.ledger.get_mut().filter(|all| all.has_keys_to_give_back()) {
            Box::pin(pending.give_back_keys()).await;
        }
        let pending = exchange.ledger.get();
        let keys = if settle_with_parent {
            // Each child adds its keys to these, so they must not be shared with the parent's siblings.
            Some(Arc::new(
                pending
                    .map(|all| Inherited::of(&all.keys))
                    .unwrap_or_default()
                    .shared_by_siblings(),
            ))
        } else {
            pending.and_then(Pending::keys_to_inherit)
        };
        let children = Children {
            activity: Arc::clone(activity),
            keys,
            transaction: pending.and_then(|pending| pending.transaction.clone()),
            holds_up_transaction: pending.is_some_and(|it| it.handlers.holds_up_transaction),
            aggregator: pending.and_then(|pending| pending.batches.aggregator),
            settle_with_parent,
            may_delete: pending.is_some_and(|pending| pending.payloads.may_delete()).into(),
            has_batches: exchange.awaits_batches().into(),
            for_parent: Mutex::default(),
        };
        Self { scope: Scope::open(exchange, Restore::Ledger), children: Arc::new(children) }
    }

    #[inline]
    pub(crate) fn child(&self, message: Message) -> Exchange {
        let mut child = self.scope.child(message);
        let Children { keys, transaction, holds_up_transaction, aggregator, may_delete, .. } =
            &*self.children;
        let may_delete = may_delete.load(Relaxed);
        child.runs_beside_relatives |= self.children.has_batches.load(Relaxed);
        if keys.is_some()
            || transaction.is_some()
            || *holds_up_transaction
            || aggregator.is_some()
            || may_delete
        {
            let pending = child.ledger.open();
            pending.keys.inherited.clone_from(keys);
            pending.transaction.clone_from(transaction);
            pending.handlers.holds_up_transaction = *holds_up_transaction;
            pending.batches.aggregator = *aggregator;
            if may_delete {
                pending.payloads.note_relative_read();
            }
        }
        child
    }

    /// All the children have ended, and the parent goes on.
    ///
    /// `copy_was_handled` says that a policy has taken a copy of the parent's whole message. If
    /// that is a ticket, its payload must stay whatever the other children did with theirs.
    pub(crate) async fn finish(&mut self, copy_was_handled: bool) -> Result<(), CamelError> {
        self.take_over();
        if copy_was_handled {
            let opened = self.scope.opened();
            let pending = self.scope.ledger.open();
            pending.payloads.keep_all_since(opened);
            pending.has_abandoned = true;
            Box::pin(pending.payloads.undo_abandoned(Next::Other)).await?;
        }
        self.scope.keep();
        Ok(())
    }

    fn take_over(&mut self) {
        let mut left = std::mem::take(&mut self.children.for_parent.lock().ledger);
        if let Some(left) = left.get_mut() {
            self.scope.ledger.open().take_over(left);
        }
    }
}

impl Drop for Parent<'_> {
    fn drop(&mut self) {
        let is_alone = Arc::get_mut(&mut self.children).is_some();
        self.take_over();
        if !is_alone {
            let (late, children) = oneshot::channel();
            self.children.for_parent.lock().late = Some(late);
            self.scope.ledger.open().cancelled_children.push(children);
        }
    }
}

impl Drop for ForParent {
    fn drop(&mut self) {
        if let Some(late) = self.late.take() {
            _ = late.send(std::mem::take(&mut self.ledger));
        }
    }
}

impl Children {
    /// Runs a child and settles it. A child that a policy has handled is a success.
    #[inline]
    pub(crate) async fn run(self: &Arc<Self>, steps: &Boxed, child: &mut Exchange) -> StepResult {
        let mut unsettled = Unsettled::new(child, None, &self.activity);
        unsettled.siblings = Some(self);
        let mut result = contain_panic(steps.start(unsettled.exchange)).await;
        let child = &mut *unsettled.exchange;
        let has_succeeded = result.is_ok() && !child.is_handled();
        if let Some(pending) = child.ledger.get_mut() {
            if pending.may_be_in_batch() {
                self.has_batches.store(true, Relaxed);
            }
            if has_succeeded && pending.has_abandoned {
                result = Box::pin(pending.undo_abandoned(Next::Other)).await.map_err(Box::new);
            }
            if has_succeeded && result.is_ok() {
                self.take_over(pending);
            } else {
                Box::pin(pending.await_cancelled_children()).await;
                self.take_over_failed(child);
            }
        }
        let location = child.location;
        let Some(mut settling) = unsettled.begin_settling(&result) else { return result };
        match settling.next_stage().await {
            Stage::Settled(result) => result,
            Stage::Waiting(rest) => {
                self.leave_waiting(rest, location);
                Ok(())
            }
        }
    }

    fn take_over(&self, child: &mut Pending) {
        let has_batches = !child.batches.list().is_empty();
        if !has_batches && child.payloads.is_blank() && !self.settle_with_parent {
            return;
        }
        if !self.settle_with_parent {
            child.payloads.note_all_done(&child.keys.held);
        }
        if let ([only], false) = (child.batches.list(), self.settle_with_parent)
            && child.keys.held.iter().all(HeldKey::is_finished)
        {
            // The usual case needs no list of its own.
            only.adopt(&mut child.keys.held);
        }
        let mut keys: Vec<HeldKey> = Vec::new();
        if has_batches || self.settle_with_parent {
            keys.extend(child.keys.held.extract_if(.., |key| key.is_finished()));
        }
        if let Some(siblings) = self.keys.as_ref().filter(|_| self.settle_with_parent) {
            // A sibling with the same key is a duplicate, and would otherwise wait for its own parent.
            siblings.share(&keys);
            for key in &keys {
                key.store().wake_duplicates(&key.key);
            }
        } else if !keys.is_empty() {
            self.settle_with_batches(std::mem::take(&mut keys), child.batches.list());
        }
        let mut for_parent = self.for_parent.lock();
        let parent = for_parent.ledger.open();
        parent.batches.take_over(&mut child.batches, parent.now);
        parent.payloads.take_over(&mut child.payloads, parent.now);
        parent.keys.take_over(keys.into_iter(), parent.now);
        if parent.payloads.may_delete() {
            self.may_delete.store(true, Relaxed);
        }
    }

    /// A child is in its batches whatever came after, and its parent may yet succeed.
    pub(super) fn take_over_failed(&self, child: &mut Exchange) {
        if let Some(child) = child.ledger.get_mut() {
            let mut for_parent = self.for_parent.lock();
            let parent = for_parent.ledger.open();
            parent.batches.take_over(&mut child.batches, parent.now);
            parent.payloads.take_over_failed(&child.payloads, parent.now);
            parent.cancelled_children.append(&mut child.cancelled_children);
        }
    }

    fn settle_with_batches(&self, mut keys: Vec<HeldKey>, batches: &[Arc<Batch>]) {
        if let [only] = batches {
            only.adopt(&mut keys);
        }
        if keys.is_empty() {
            return;
        }
        let batches = batches.to_vec();
        let shown = WaitingKeys::show(&keys, &batches, false);
        let work = Work::begin(Arc::clone(&self.activity));
        tokio::spawn(async move {
            let outcome = BatchOutcome::of_all(&batches).await;
            if let Some(shown) = shown {
                shown.end(&outcome);
            }
            settle_keys(&mut keys, outcome.ending()).await;
            drop(keys);
            drop(work);
        });
    }

    /// A child's dead letter has joined a batch. The next child need not wait, but the parent must.
    fn leave_waiting(&self, rest: BoxFuture<'static, StepResult>, location: &'static Location) {
        let batch = Batch::new(None);
        let mut for_parent = self.for_parent.lock();
        let parent = for_parent.ledger.open();
        parent.batches.join(&batch, parent.now);
        let work = Work::begin(Arc::clone(&self.activity));
        tokio::spawn(async move {
            let failed = |error: Box<CamelError>| BatchOutcome::Failed(*error, location);
            batch.close(rest.await.map_or_else(failed, |()| BatchOutcome::Succeeded)).await;
            drop(work);
        });
    }
}

impl Exchange {
    /// Makes this new exchange work under the parents' keys of `failed`, whose dead letter it is.
    /// Those parents wait for it, so it must not wait for them, nor without limit for their transaction.
    pub(crate) fn stand_in_for(&mut self, failed: &Self) {
        if let Some(failed) = failed.ledger.get() {
            let pending = self.ledger.open();
            pending.keys.inherited.clone_from(&failed.keys.inherited);
            pending.handlers.holds_up_transaction =
                failed.handlers.holds_up_transaction || failed.transaction.is_some();
            pending.batches.aggregator = failed.batches.aggregator;
        }
    }
}
