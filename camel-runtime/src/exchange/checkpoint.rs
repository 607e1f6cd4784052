use std::sync::Arc;

use super::payloads::Savepoint;
use super::{Exchange, Stash};
use crate::{Message, Text, Value};

/// An exchange as it was before a step, for a retry of that step.
pub(crate) struct Checkpoint {
    message: Message,
    properties: Vec<(Text, Value)>,
    stash: Option<Box<Stash>>,
    payloads: Savepoint,
    keys: usize,
    outer: bool,
}

impl Exchange {
    pub(crate) fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            message: self.input.clone(),
            properties: self.properties.clone(),
            stash: self.stash.clone(),
            payloads: self.ledger.savepoint(),
            keys: self.ledger.keys().len(),
            outer: std::mem::replace(&mut self.may_go_back, true),
        }
    }

    /// False, with the message unchanged, if a payload could not be put back.
    pub(crate) async fn go_back_to(&mut self, checkpoint: &Checkpoint) -> bool {
        if !self.ledger.debts().payloads.roll_back(checkpoint.payloads).await {
            return false;
        }
        for key in self.ledger.debts().keys.iter_mut().skip(checkpoint.keys) {
            key.is_to_be_replayed = key.result.is_some();
        }
        self.resume_from(checkpoint);
        true
    }

    pub(crate) fn resume_from(&mut self, checkpoint: &Checkpoint) {
        self.input.clone_from(&checkpoint.message);
        self.properties.clone_from(&checkpoint.properties);
        self.stash.clone_from(&checkpoint.stash);
    }

    #[inline]
    pub(crate) fn release(&mut self, checkpoint: &Checkpoint) {
        self.ledger.release(checkpoint.payloads);
        self.may_go_back = checkpoint.outer;
    }

    /// Keeps what an idempotent block made of the exchange. A retry of a call around the block will
    /// not run it again, and goes on from this instead.
    pub(crate) fn keep_result_of(&mut self, key: usize, first_record: usize) {
        let result = self.checkpoint();
        self.release(&result);
        let debts = self.ledger.debts();
        debts.payloads.pin_from(first_record);
        if let Some(key) = debts.keys.get_mut(key) {
            key.result = Some(Arc::new(result));
        }
    }
}
