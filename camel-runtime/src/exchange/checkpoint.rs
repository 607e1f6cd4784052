use super::payloads::Savepoint;
use super::{Exchange, Stash};
use crate::{Message, Text, Value};

/// An exchange as it was before a step, for a retry of that step.
pub(crate) struct Checkpoint {
    message: Message,
    properties: Vec<(Text, Value)>,
    stash: Option<Box<Stash>>,
    pub(crate) payloads: Savepoint,
}

impl Exchange {
    pub(crate) fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            message: self.input.clone(),
            properties: self.properties.clone(),
            stash: self.stash.clone(),
            payloads: self.ledger.savepoint(),
        }
    }

    /// False, with the message unchanged, if a payload could not be put back.
    pub(crate) async fn go_back_to(&mut self, checkpoint: &Checkpoint) -> bool {
        if !self.ledger.debts().payloads.roll_back(checkpoint.payloads).await {
            return false;
        }
        self.input.clone_from(&checkpoint.message);
        self.properties.clone_from(&checkpoint.properties);
        self.stash.clone_from(&checkpoint.stash);
        true
    }
}
