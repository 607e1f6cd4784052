//! What steps tell the ledger about payloads.

use std::sync::Arc;

use super::record::{Effect, OnFailure, PayloadStore};
use crate::{Exchange, Message, Text};

impl Exchange {
    #[inline]
    pub(crate) fn note_set(&mut self, store: &Arc<PayloadStore>, key: &Text, rule: OnFailure) {
        let pending = self.ledger.open();
        if !pending.payloads.is_empty() {
            pending.payloads.note_overwrite(store, key);
        }
        pending.payloads.push(store, key, Effect::Set(rule), pending.now);
    }

    pub(crate) fn note_pushed(&mut self, store: &Arc<PayloadStore>, key: &Text) {
        let pending = self.ledger.open();
        pending.payloads.push(store, key, Effect::Pushed, pending.now);
    }

    /// The payload has been read, and is to be deleted if the exchange succeeds.
    pub(crate) fn note_read(&mut self, store: &Arc<PayloadStore>, key: &Text, payload: &Message) {
        let pending = self.ledger.open();
        if !pending.payloads.flags.keeps_all {
            let copy = Some(Box::new(payload.clone()));
            pending.payloads.push(store, key, Effect::Read(copy), pending.now);
            pending.payloads.flags.has_read = true;
        }
    }

    /// The payload has been removed from the store, and is to be put back if the exchange fails.
    #[inline]
    pub(crate) fn note_taken(
        &mut self,
        store: &Arc<PayloadStore>,
        key: &Text,
        payload: &Message,
        from_stack: bool,
    ) {
        let pending = self.ledger.open();
        // The payload that this step was expected to take is then left, and its ticket may go out.
        self.may_leave_ticket |=
            pending.payloads.note_taken(store, key, payload, from_stack, pending.now);
    }

    /// A call that must not be repeated may or may not have taken effect.
    pub(crate) fn note_unanswered(&mut self, is_on_stack: bool) {
        let flags = &mut self.ledger.open().payloads.flags;
        flags.is_in_doubt = true;
        flags.is_stack_in_doubt |= is_on_stack;
    }

    /// The message, or a copy of it, is going to someone else. If it is a ticket that the route may
    /// not come to take back, its payload must stay whatever becomes of the exchange.
    #[inline]
    pub(crate) fn note_sent(&mut self) {
        let Some(pending) = self.ledger.get_mut() else { return };
        if self.may_leave_ticket {
            pending.payloads.for_ticket(&self.input, |rule| *rule = OnFailure::Keep);
        }
        if pending.payloads.flags.has_adopted {
            pending.payloads.keep_adopted(&self.input);
        }
    }
}
