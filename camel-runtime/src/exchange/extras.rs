//! The rarely used fields of an exchange. They share one allocation, which keeps `Exchange` small.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::held_sends::HeldSends;
use super::reply::ChosenReply;
use super::{Exchange, TraceContext};
use crate::engine::window::Slot;
use crate::{Body, Message, Text};

#[derive(Clone, Default)]
pub(crate) struct Extras {
    claim_checks: PrivateClaimChecks,
    pub(super) reply: Option<ChosenReply>,
    pub(super) trace: Option<Arc<TraceContext>>,
    replay: Option<Replayed>,
    /// The typed body, while a sink sees it encoded. Paths in the sink's URI read this.
    lent_body: Option<Body>,
    /// Its place in the window of the route that it is in, or was last called from.
    slot: Option<Arc<Slot>>,
    pub(super) held_sends: Option<HeldSends>,
}

/// What `claim_check` stores under `scope = Exchange`.
#[derive(Clone, Default)]
pub(crate) struct PrivateClaimChecks {
    pub(crate) values: HashMap<Text, Message>,
    pub(crate) stacks: HashMap<Text, Vec<Message>>,
}

/// Marks a dead letter that is being replayed.
#[derive(Clone)]
struct Replayed {
    /// Whether the exchange, or any part or copy of it, has come to a sink.
    has_sent: Arc<AtomicBool>,
    /// Routes up to this many `direct:` calls deep make no new dead letter of it.
    no_dead_letter_to_depth: u8,
}

impl Exchange {
    pub(crate) fn private_claim_checks(&mut self) -> (&mut PrivateClaimChecks, &mut Message) {
        (&mut self.extras.get_or_insert_default().claim_checks, &mut self.input)
    }

    #[inline]
    pub(crate) fn lent_body(&self) -> Option<&Body> {
        self.extras.as_ref()?.lent_body.as_ref()
    }

    pub(crate) fn replace_lent_body(&mut self, body: Option<Body>) -> Option<Body> {
        std::mem::replace(&mut self.extras.get_or_insert_default().lent_body, body)
    }

    #[inline]
    pub(crate) fn slot(&self) -> Option<&Arc<Slot>> {
        self.extras.as_ref()?.slot.as_ref()
    }

    pub(crate) fn replace_slot(&mut self, slot: Option<Arc<Slot>>) -> Option<Arc<Slot>> {
        std::mem::replace(&mut self.extras.get_or_insert_default().slot, slot)
    }

    pub(crate) fn mark_as_replay(&mut self, no_dead_letter_to_depth: u8) {
        let replay = Replayed { has_sent: Arc::default(), no_dead_letter_to_depth };
        self.extras.get_or_insert_default().replay = Some(replay);
    }

    #[inline]
    fn replay(&self) -> Option<&Replayed> {
        self.extras.as_ref()?.replay.as_ref()
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.replay().is_some()
    }

    #[inline]
    pub(crate) fn note_send_in_replay(&self) {
        if let Some(replay) = self.replay() {
            replay.has_sent.store(true, Relaxed);
        }
    }

    pub(crate) fn has_sent_in_replay(&self) -> bool {
        self.replay().is_some_and(|replay| replay.has_sent.load(Relaxed))
    }

    pub(crate) fn may_make_dead_letter(&self, depth: u8) -> bool {
        self.replay().is_none_or(|replay| depth > replay.no_dead_letter_to_depth)
    }
}
