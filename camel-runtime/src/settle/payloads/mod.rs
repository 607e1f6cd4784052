//! What an exchange has done to claim-check repositories, and how each is undone or finished.

mod carried_over;
mod events;
mod record;

pub(super) use carried_over::CarriedOver;
pub(crate) use record::{OnFailure, PayloadStore};

use std::collections::HashSet;
use std::sync::Arc;

use carried_over::{Deletion, DoneKey};
use record::{Effect, Record, Taken};

use super::keys::{BlockId, HeldKey, KeyStore};
use super::ledger::{Next, Stamp};
use crate::{CamelError, Message, Text};

#[derive(Default)]
pub(super) struct Payloads {
    /// Oldest first.
    records: Vec<Record>,
    /// When the innermost scope that can be abandoned was opened.
    pub(super) floor: Stamp,
    flags: Flags,
}

#[derive(Clone, Copy, Default)]
#[allow(clippy::struct_excessive_bools)]
struct Flags {
    /// A call that cannot be repeated has had no answer.
    is_in_doubt: bool,
    /// That call was a `Push` or `Pop`, so a repeat could act on the wrong payload.
    is_stack_in_doubt: bool,
    /// This exchange has read a payload that is to be deleted.
    has_read: bool,
    /// A parent or a sibling has, so it must hear of what this exchange stores.
    has_relative_read: bool,
    /// A copy of the message has been handled, and whoever has it may need any payload.
    keeps_all: bool,
    /// It has taken on a deletion from an earlier attempt.
    has_adopted: bool,
}

impl Payloads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Whether it has nothing to tell a parent.
    #[inline]
    pub(super) fn is_blank(&self) -> bool {
        self.is_empty() && !self.flags.keeps_all && !self.flags.is_stack_in_doubt
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.records.capacity()
    }

    /// Readies it for the next exchange, once it is empty.
    #[inline]
    pub(super) fn reset(&mut self) {
        self.floor = Stamp::default();
        self.flags = Flags::default();
    }

    #[inline]
    fn push(&mut self, store: &Arc<PayloadStore>, key: &Text, effect: Effect, now: Stamp) {
        self.records.push(Record::new(Arc::clone(store), key.clone(), effect, now));
    }

    /// A new payload under a key must outlive the deletion or clean-up of the one before it.
    fn note_overwrite(&mut self, store: &PayloadStore, key: &Text) {
        let mut was_own = false;
        for record in self.records.iter_mut().filter(|record| record.is_about(store, key)) {
            was_own |= matches!(record.effect, Effect::Set(_));
            match &mut record.effect {
                Effect::Set(_) | Effect::Read(_) if was_own => record.is_void = true,
                // A retry will need the old payload back.
                Effect::Read(copy @ Some(_)) => {
                    let payload = copy.take().map(|payload| *payload).unwrap_or_default();
                    record.effect =
                        Effect::Taken(Box::new(Taken { payload, from_stack: false, own: None }));
                }
                _ => {}
            }
        }
    }

    /// True if it takes a payload that the exchange stored, and that no step was expected to take.
    #[inline]
    fn note_taken(
        &mut self,
        store: &Arc<PayloadStore>,
        key: &Text,
        payload: &Message,
        from_stack: bool,
        now: Stamp,
    ) -> bool {
        let mut is_unexpected = false;
        let own = self.records.iter().rposition(|record| {
            let stored_it = match record.effect {
                Effect::Pushed => from_stack,
                Effect::Set(_) => !from_stack,
                _ => false,
            };
            stored_it && record.is_about(store, key)
        });
        if let Some(place) = own {
            let stored = &mut self.records[place];
            stored.is_void = true;
            is_unexpected = matches!(stored.effect, Effect::Set(OnFailure::Keep));
            // No scope can be abandoned between the two, so they cancel each other.
            if stored.stamp >= self.floor && stored.block.is_none() {
                if place + 1 == self.records.len() {
                    self.records.truncate(place);
                }
                return is_unexpected;
            }
        }
        let taken = Taken { payload: payload.clone(), from_stack, own };
        self.push(store, key, Effect::Taken(Box::new(taken)), now);
        is_unexpected
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.flags.is_in_doubt
    }

    /// Whether the children of this exchange must tell it what they store.
    pub(super) fn may_delete(&self) -> bool {
        self.flags.has_read || self.flags.has_relative_read
    }

    pub(super) fn note_relative_read(&mut self) {
        self.flags.has_relative_read = true;
    }

    /// Takes what a child that has succeeded leaves to its parent. What the child stored stays
    /// stored. What it took or read is the parent's to settle, since a redelivery may need it.
    pub(super) fn take_over(&mut self, child: &mut Self, now: Stamp) {
        self.take_over_doubt(child);
        self.flags.keeps_all |= child.flags.keeps_all;
        self.flags.has_read |= child.flags.has_read;
        self.flags.has_adopted |= child.flags.has_adopted;
        let may_delete = self.may_delete() || child.flags.has_relative_read;
        for mut record in child.records.drain(..).filter(|record| !record.is_void) {
            record.effect = match record.effect {
                Effect::Taken(taken) if taken.own.is_none() => Effect::Taken(taken),
                // A parent may have any number of children, so it keeps no copy of what they read.
                Effect::Read(_) => Effect::Read(None),
                adopted @ Effect::Adopted(_) => adopted,
                Effect::Set(_) | Effect::SetByChild if may_delete => Effect::SetByChild,
                _ => continue,
            };
            record.stamp = now;
            record.block = None;
            self.records.push(record);
        }
    }

    /// A child that failed or was handled undoes its own records, but what it stored may stay.
    pub(super) fn take_over_failed(&mut self, child: &Self, now: Stamp) {
        self.take_over_doubt(child);
        if self.may_delete() || child.flags.has_relative_read {
            for record in child.records.iter().filter(|record| record.is_set()) {
                self.push(&record.store, &record.key, Effect::SetByChild, now);
            }
        }
    }

    fn take_over_doubt(&mut self, child: &Self) {
        self.flags.is_stack_in_doubt |= child.flags.is_stack_in_doubt;
        self.flags.is_in_doubt |= child.flags.is_stack_in_doubt;
    }

    /// Gives up the deletions and takes since `opened`, and any deletion that comes later.
    pub(super) fn keep_all_since(&mut self, opened: Stamp) {
        self.abandon_since(opened);
        self.flags.keeps_all = true;
    }

    /// The block that was entered at `entered` has finished, so a retry will not repeat it.
    #[inline]
    pub(super) fn note_finished(&mut self, block: BlockId, entered: Stamp) {
        for record in &mut self.records {
            if record.stamp >= entered && !record.is_abandoned {
                record.block = Some(block);
            }
        }
    }

    /// The key of this block will be done even if the exchange fails.
    pub(super) fn note_done(&mut self, block: BlockId, key: &HeldKey) {
        self.note_done_if(|record| record.block == Some(block), key.store(), &key.key);
    }

    /// The same for each finished block of a child, whose keys settle before its parent does.
    pub(super) fn note_all_done(&mut self, keys: &[HeldKey]) {
        for record in &mut self.records {
            let key = record.block.and_then(|block| keys.get(block.0));
            if let Some(key) = key.filter(|key| key.is_finished()) {
                record.done_key = Some(Box::new(DoneKey::new(key.store(), &key.key)));
            }
        }
    }

    /// The same for a block that was entered at `entered`, and has committed its transaction.
    pub(super) fn note_committed(&mut self, entered: Stamp, store: &Arc<KeyStore>, key: &Text) {
        self.note_done_if(|record| record.stamp >= entered && !record.is_abandoned, store, key);
    }

    fn note_done_if(
        &mut self,
        is_in_block: impl Fn(&Record) -> bool,
        store: &Arc<KeyStore>,
        key: &Text,
    ) {
        for record in self.records.iter_mut().filter(|record| is_in_block(record)) {
            record.done_key = Some(Box::new(DoneKey::new(store, key)));
        }
    }

    /// Takes on the deletions that an earlier attempt left under `key`.
    pub(super) fn adopt(
        &mut self,
        deletions: Vec<Deletion>,
        store: &Arc<KeyStore>,
        key: &Text,
        now: Stamp,
    ) {
        for deletion in deletions.into_iter().filter(|_| !self.flags.keeps_all) {
            let mut record =
                Record::new(deletion.store, deletion.key, Effect::Adopted(deletion.digest), now);
            record.done_key = Some(Box::new(DoneKey::new(store, key)));
            self.records.push(record);
            self.flags.has_read = true;
            self.flags.has_adopted = true;
        }
    }

    pub(super) fn reclaim(&mut self, block: BlockId, now: Stamp) {
        for record in self.records.iter_mut().filter(|record| record.block == Some(block)) {
            record.is_abandoned = false;
            record.stamp = now;
        }
    }

    pub(super) fn abandon_since(&mut self, opened: Stamp) {
        for record in self.records.iter_mut().filter(|record| record.stamp >= opened) {
            record.is_abandoned = true;
        }
    }

    /// The message as it was at `entered` is going out, so its ticket must stay good.
    pub(super) fn keep_tickets_of(&mut self, entered: Stamp) {
        for place in 0..self.records.len() {
            let is_earlier = |place: usize| self.records[place].stamp < entered;
            let was_stored_earlier = self.records[place].own().is_some_and(is_earlier);
            let is_earlier = is_earlier(place);
            match &mut self.records[place].effect {
                Effect::Set(on_failure) if is_earlier => *on_failure = OnFailure::Keep,
                Effect::Taken(taken) if !is_earlier && was_stored_earlier => taken.own = None,
                _ => {}
            }
        }
    }

    /// Decides the cases that depend on the message, while it is still at hand.
    pub(super) fn note_final_body(&mut self, message: &Message) {
        self.for_ticket(message, |on_failure| {
            if *on_failure == OnFailure::RemoveIfBodyIsTicket {
                *on_failure = OnFailure::Remove;
            }
        });
    }

    /// A duplicate has skipped the block that would have restored this ticket, and is sending it on.
    #[cold]
    fn keep_adopted(&mut self, message: &Message) {
        let body = message.body.as_slice().unwrap_or_default();
        for record in &mut self.records {
            record.is_void |=
                matches!(record.effect, Effect::Adopted(_)) && body == record.key.as_bytes();
        }
    }

    fn for_ticket(&mut self, message: &Message, change: impl Fn(&mut OnFailure)) {
        for Record { key, effect, .. } in &mut self.records {
            if let Effect::Set(on_failure) = effect
                && message.body.as_slice().is_ok_and(|body| body == key.as_bytes())
            {
                change(on_failure);
            }
        }
    }

    /// Undoes the abandoned records, newest first so that stacks regain their order. It stops at
    /// a payload that cannot be put back.
    pub(super) async fn undo_abandoned(&mut self, next: Next) -> Result<(), CamelError> {
        let is_to_be_undone = |record: &Record| {
            record.is_abandoned && !(next == Next::Retry && record.block.is_some())
        };
        for place in (0..self.records.len()).rev() {
            let record = &self.records[place];
            if record.is_void || !is_to_be_undone(record) {
                continue;
            }
            // A payload that was both stored and taken in the abandoned steps is not needed again.
            let own = record.own();
            if own.is_none_or(|own| !is_to_be_undone(&self.records[own])) {
                self.records[place].undo().await?;
                if let Some(own) = own {
                    self.records[own].is_void = false;
                }
            }
            if next == Next::Retry {
                self.records[place].carry_over().await;
            }
            self.records[place].is_void = true;
        }
        // Records name each other by their places, so only those at the end can be removed.
        while self.records.pop_if(|record| record.is_void && record.is_abandoned).is_some() {}
        Ok(())
    }

    /// Undoes every record, newest first. What cannot be put back is reported.
    pub(super) async fn undo_all(&mut self, comes_again: bool) {
        while let Some(mut record) = self.records.pop() {
            if record.own().is_none() && record.undo().await.is_ok() && comes_again {
                record.carry_over().await;
            }
        }
    }

    pub(super) fn has_deletions(&self) -> bool {
        self.flags.has_read && self.records.iter().any(Record::is_deletion)
    }

    /// Deletes the payloads that were read, except where a later step has stored a new one.
    pub(super) async fn delete_those_read(&self) {
        let mut stored_later = HashSet::new();
        let mut deletions: Vec<&Record> = Vec::new();
        for record in self.records.iter().rev().filter(|record| !record.is_void) {
            match record.effect {
                Effect::Set(_) | Effect::SetByChild => drop(stored_later.insert(record.id())),
                _ if record.is_deletion() && !stored_later.contains(&record.id()) => {
                    deletions.push(record);
                }
                _ => {}
            }
        }
        for record in deletions.into_iter().rev() {
            if let Effect::Adopted(digest) = &record.effect
                && record.store.digest(&record.key).await.as_ref() != Some(digest)
            {
                continue;
            }
            record.store.delete(&record.key).await;
        }
    }
}
