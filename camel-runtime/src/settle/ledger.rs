//! The record of what one exchange has done to stores and batches.

use std::cell::Cell;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::batches::Joined;
use super::executor::Settlement;
use super::keys::{Inherited, Keys, Progress};
use super::payloads::Payloads;
use super::plan::Outcome;
use super::transaction::HandlerRules;
use crate::CamelError;
use crate::engine::task::spawn_cleanup;
use crate::repository::Transaction;

/// Empty, and unallocated, until a step touches a repository.
#[derive(Default)]
pub(crate) struct Ledger(Option<Box<Pending>>);

/// The entries that are still to be settled.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) keys: Keys,
    pub(super) payloads: Payloads,
    pub(super) batches: Joined,
    /// That of the `transactional` block that the exchange is in. The block commits it.
    pub(super) transaction: Option<Arc<dyn Transaction>>,
    pub(super) handlers: HandlerRules,
    /// For each fan-out that was cancelled: what its children leave, once they have all settled.
    pub(super) cancelled_children: Vec<oneshot::Receiver<Ledger>>,
    /// What new entries are stamped with.
    pub(super) now: Stamp,
    /// Whether any entry may be abandoned and not yet undone.
    pub(super) has_abandoned: bool,
}

/// Orders the entries of one ledger. Each scope begins a new stamp, so the entries that were made
/// in a scope are those with its stamp or a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp(u64);

/// What runs after abandoned entries are undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// The same steps again, so an idempotent block that finished need not be repeated.
    Retry,
    /// Other steps or none, so everything is undone.
    Other,
}

/// A ledger with room for more entries than this is freed, and not kept as the spare.
const MAX_SPARE: usize = 64;

thread_local! {
    /// An empty ledger, kept so that the next exchange need not allocate one.
    static SPARE: Cell<Option<Box<Pending>>> = const { Cell::new(None) };
}

impl Ledger {
    #[inline]
    pub(super) fn get(&self) -> Option<&Pending> {
        self.0.as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self) -> Option<&mut Pending> {
        self.0.as_deref_mut()
    }

    /// Allocates the ledger if it is empty.
    #[inline]
    pub(super) fn open(&mut self) -> &mut Pending {
        self.0.get_or_insert_with(|| SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default())
    }

    /// Empties the ledger. It returns the entries, unless there is nothing to settle.
    #[inline]
    pub(super) fn close(&mut self) -> Option<Box<Pending>> {
        let mut pending = self.0.take()?;
        if !pending.is_settled() {
            return Some(pending);
        }
        if pending.keys.held.capacity() <= MAX_SPARE && pending.payloads.capacity() <= MAX_SPARE {
            pending.reset();
            _ = SPARE.try_with(|spare| spare.set(Some(pending)));
        }
        None
    }

    /// Empties the ledger if there is nothing to settle, and says whether it has.
    #[inline]
    pub(super) fn try_close(&mut self) -> bool {
        self.0 = self.close();
        self.0.is_none()
    }
}

impl Pending {
    #[inline]
    fn is_settled(&self) -> bool {
        self.keys.held.is_empty() && self.payloads.is_empty() && self.cancelled_children.is_empty()
    }

    #[inline]
    fn reset(&mut self) {
        self.keys.reset();
        self.payloads.reset();
        self.batches.reset();
        self.transaction = None;
        self.handlers = HandlerRules::default();
        self.has_abandoned = false;
    }

    /// Cancelled children may have joined batches that it has not yet heard of.
    #[inline]
    pub(super) fn may_be_in_batch(&self) -> bool {
        !self.batches.list().is_empty() || !self.cancelled_children.is_empty()
    }

    /// Begins a new stamp, and returns it.
    #[inline]
    pub(super) fn next_stamp(&mut self) -> Stamp {
        self.now.0 += 1;
        self.now
    }

    /// What a child of this exchange, or a batch that it joins, must treat as its own keys.
    pub(super) fn keys_to_inherit(&self) -> Option<Arc<Inherited>> {
        if self.keys.held.is_empty() {
            return self.keys.inherited.clone();
        }
        Some(Arc::new(Inherited::of(&self.keys)))
    }

    /// Marks the entries that were made since `opened`. Nothing is undone yet.
    pub(super) fn abandon_since(&mut self, opened: Stamp) {
        for key in self.keys.held.iter_mut().filter(|key| key.stamp >= opened) {
            key.is_abandoned = true;
        }
        self.payloads.abandon_since(opened);
        self.has_abandoned = true;
    }

    /// Undoes the abandoned entries. After an error those that are left stay abandoned.
    pub(super) async fn undo_abandoned(&mut self, next: Next) -> Result<(), CamelError> {
        self.await_cancelled_children().await;
        self.payloads.undo_abandoned(next).await?;
        self.give_up_abandoned_keys(next);
        // A finished block stays abandoned until the retry comes to it, which it may never do.
        self.has_abandoned = next == Next::Retry;
        Ok(())
    }

    pub(super) async fn await_cancelled_children(&mut self) {
        // Each is removed only after its wait, since this wait can be cancelled too.
        while let Some(children) = self.cancelled_children.last_mut() {
            let left = children.await;
            self.cancelled_children.pop();
            if let Some(left) = left.unwrap_or_default().get_mut() {
                let opened = self.next_stamp();
                self.take_over(left);
                self.abandon_since(opened);
            }
        }
    }

    pub(super) fn give_up_abandoned_keys(&mut self, next: Next) {
        for key in self.keys.held.iter_mut().filter(|key| key.is_abandoned) {
            if next == Next::Retry && (key.result.is_some() || key.within.is_some()) {
                continue;
            }
            key.is_abandoned = false;
            key.result = None;
            key.within = None;
            if key.progress == Progress::Finished {
                key.progress = Progress::Failed;
            }
        }
    }

    /// Moves all that children have left into this ledger.
    pub(super) fn take_over(&mut self, left: &mut Self) {
        self.batches.take_over(&mut left.batches, self.now);
        self.payloads.take_over(&mut left.payloads, self.now);
        self.keys.take_over(left.keys.held.drain(..), self.now);
        self.has_abandoned |= !left.cancelled_children.is_empty();
        self.cancelled_children.append(&mut left.cancelled_children);
    }
}

/// A ledger is dropped with entries only if user code has replaced its exchange, or if the exchange
/// that was to take it over has gone.
impl Drop for Ledger {
    #[inline]
    fn drop(&mut self) {
        if let Some(pending) = self.close() {
            settle_as_cancelled(pending);
        }
    }
}

#[cold]
fn settle_as_cancelled(pending: Box<Pending>) {
    let settlement = Settlement::new(Some(pending), Outcome::Failed(CamelError::Cancelled), None);
    spawn_cleanup(async { _ = settlement.run_to_end().await });
}
