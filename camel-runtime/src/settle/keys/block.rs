//! What an idempotent consumer tells the ledger, from its claim to the end of its block.

use std::sync::Arc;

use tokio::time::Instant;

use super::lease_keeper::Validity;
use super::{Consumer, HeldKey, Progress};
use crate::repository::KeyHash;
use crate::settle::ledger::{Pending, Stamp};
use crate::{Exchange, LeaseOwner, Text};

/// A key's place in its ledger, which also names the block that it guards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(pub(in crate::settle) usize);

/// The options of a consumer that decide how its keys settle.
#[derive(Clone, Copy)]
pub(crate) struct KeyRules {
    /// Whether the key is leased while the block runs.
    pub(crate) eager: bool,
    pub(crate) completion_eager: bool,
    pub(crate) remove_on_failure: bool,
}

/// What an exchange does at an idempotent block.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    /// It holds the key, and runs the block.
    Run(BlockId),
    /// It finished the block before a retry, and goes on as the block left it.
    Replayed,
    Duplicate,
}

impl Exchange {
    /// What the ledger alone says of a key. `None` means that the store must be asked.
    #[inline]
    pub(crate) fn enter_again(&mut self, consumer: &Consumer, key: &Text) -> Option<Entry> {
        self.ledger.get()?;
        self.enter_with_ledger(consumer, key)
    }

    fn enter_with_ledger(&mut self, consumer: &Consumer, key: &Text) -> Option<Entry> {
        let pending = self.ledger.get_mut()?;
        let was_entered =
            |held: &HeldKey| held.is(&consumer.store, key) && held.progress != Progress::Claiming;
        let Some(place) = pending.keys.held.iter().position(was_entered) else {
            let inherited = pending.keys.inherited.as_ref()?;
            return inherited.contains(&consumer.store.id_of(key)).then_some(Entry::Duplicate);
        };
        let stamp = pending.next_stamp();
        let held = &mut pending.keys.held[place];
        if let Some(result) = held.result.clone().filter(|_| held.is_abandoned) {
            pending.reclaim(BlockId(place), stamp);
            self.restore(&result);
            return Some(Entry::Replayed);
        }
        if !held.is_given_up() {
            return Some(Entry::Duplicate);
        }
        held.progress = Progress::Working;
        held.stamp = stamp;
        held.is_abandoned = false;
        held.within = None;
        pending.keys.validity = None;
        Some(Entry::Run(BlockId(place)))
    }

    /// The store has given the exchange this key, in answer to a call that was made at `asked`.
    #[inline]
    pub(crate) fn hold_key(&mut self, consumer: &Consumer, key: &Text, asked: Instant) -> BlockId {
        consumer.store.deletions.forget(key);
        let owner = self.id().0;
        self.ledger.open().hold(consumer, key, owner, asked)
    }

    /// [`Self::hold_key`], for a memory store. The caller must enter the block with no wait.
    #[inline]
    pub(crate) fn hold_key_in_memory(
        &mut self,
        consumer: &Consumer,
        key: &Text,
        hash: KeyHash,
        asked: Instant,
    ) -> BlockId {
        let block = self.hold_key(consumer, key, asked);
        let keys = &mut self.ledger.open().keys;
        keys.held[block.0].hash = Some(hash);
        keys.is_just_checked = keys.validity.is_some_and(|validity| validity.holds_at(asked));
        block
    }

    /// The store says that this key is done. An earlier attempt may have left it deletions to make.
    #[inline]
    pub(crate) fn note_done_key(&mut self, consumer: &Consumer, key: &Text) {
        if let Some(deletions) = consumer.store.deletions.take(key) {
            let pending = self.ledger.open();
            pending.payloads.adopt(deletions, &consumer.store, key, pending.now);
        }
    }

    /// The block has ended well. True if its key is now due, for [`Self::confirm_early`].
    #[inline]
    pub(crate) fn finish_block(&mut self, block: BlockId, rules: KeyRules) -> bool {
        let result = self.is_retryable.then(|| Arc::new(self.snapshot()));
        let pending = self.ledger.open();
        pending.keys.is_just_checked = false;
        let Some(held) = pending.keys.held.get_mut(block.0) else { return false };
        // The work of a block that has joined a batch is not done until that batch is.
        let is_due = rules.completion_eager && !pending.batches.has_joined_since(held.stamp);
        held.progress = if is_due { Progress::Due } else { Progress::Finished };
        let entered = held.stamp;
        pending.payloads.note_finished(block, entered);
        if result.is_some() {
            held.result = result;
            pending.note_keys_within(block, entered);
        }
        is_due
    }

    /// The block has been left in some other way.
    #[inline]
    pub(crate) fn fail_block(&mut self, block: BlockId) {
        let held = self.ledger.get_mut().and_then(|pending| pending.keys.held.get_mut(block.0));
        if let Some(held) = held.filter(|held| held.progress == Progress::Working) {
            held.progress = Progress::Failed;
        }
    }

    /// Confirms a key that is due. If that fails it stays due, and settling tries again.
    pub(crate) async fn confirm_early(&mut self, block: BlockId) {
        let pending = self.ledger.open();
        let Some(held) = pending.keys.held.get_mut(block.0) else { return };
        pending.payloads.note_done(block, held);
        if !held.confirm_at_once() {
            _ = HeldKey::confirm(&mut [held]).await;
        }
    }
}

impl Pending {
    #[inline]
    pub(in crate::settle) fn hold(
        &mut self,
        consumer: &Consumer,
        key: &Text,
        owner: LeaseOwner,
        asked: Instant,
    ) -> BlockId {
        let stamp = self.next_stamp();
        // Releasing an earlier claim that had no answer would now free this lease.
        for earlier in self.keys.held.iter_mut().filter(|held| held.is(&consumer.store, key)) {
            earlier.let_lapse();
        }
        let mut held = consumer.new_key(key, owner, Progress::Working, stamp);
        let is_only = self.keys.held.is_empty() && self.keys.inherited.is_none();
        let mut validity = if is_only { Some(Validity::unlimited()) } else { self.keys.validity };
        if consumer.rules.eager {
            let valid_until = consumer.lease_ends(asked);
            held.lease.keep(key.clone(), owner, valid_until);
            if let Some(validity) = &mut validity {
                validity.limit_to(valid_until);
            }
        }
        self.keys.validity = validity;
        self.keys.held.push(held);
        BlockId(self.keys.held.len() - 1)
    }

    pub(in crate::settle) fn hold_unanswered(
        &mut self,
        consumer: &Consumer,
        key: &Text,
        owner: LeaseOwner,
    ) {
        if !self.keys.held.iter().any(|held| held.is(&consumer.store, key)) {
            self.keys.held.push(consumer.new_key(key, owner, Progress::Claiming, self.now));
        }
    }

    fn note_keys_within(&mut self, block: BlockId, entered: Stamp) {
        for (place, key) in self.keys.held.iter_mut().enumerate() {
            if place != block.0 && key.stamp >= entered && !key.is_abandoned {
                key.within = Some(block);
            }
        }
    }

    /// A retry has come to a block that had finished, so the entries of that block count again.
    fn reclaim(&mut self, block: BlockId, now: Stamp) {
        for (place, key) in self.keys.held.iter_mut().enumerate() {
            if place == block.0 || key.within == Some(block) {
                key.is_abandoned = false;
                key.stamp = now;
            }
        }
        self.payloads.reclaim(block, now);
    }
}

impl Consumer {
    #[inline]
    fn new_key(&self, key: &Text, owner: LeaseOwner, progress: Progress, stamp: Stamp) -> HeldKey {
        HeldKey {
            key: key.clone(),
            hash: None,
            owner,
            lease: self.handle(),
            progress,
            stamp,
            is_leased: self.rules.eager,
            remove_on_failure: self.rules.remove_on_failure,
            is_abandoned: false,
            result: None,
            within: None,
        }
    }
}

/// A claim that may have taken effect. Dropping it unanswered, after an error, a panic or a
/// cancellation, leaves the key for settling to release.
pub(crate) struct OpenClaim<'a> {
    pub(crate) exchange: &'a mut Exchange,
    consumer: &'a Consumer,
    key: &'a Text,
}

impl<'a> OpenClaim<'a> {
    #[inline]
    pub(crate) fn new(exchange: &'a mut Exchange, consumer: &'a Consumer, key: &'a Text) -> Self {
        Self { exchange, consumer, key }
    }

    #[inline]
    pub(crate) fn answered(self) {
        std::mem::forget(self);
    }
}

impl Drop for OpenClaim<'_> {
    fn drop(&mut self) {
        let owner = self.exchange.id().0;
        self.exchange.ledger.open().hold_unanswered(self.consumer, self.key, owner);
    }
}
