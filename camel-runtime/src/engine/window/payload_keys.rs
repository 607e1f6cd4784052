//! Keeps two exchanges of a window from using one claim-check key at once.

use std::sync::Arc;

use super::{Slot, Stage, StepTurn};
use crate::repository::RepositoryId;
use crate::steps::StepResult;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Exchange, Text};

/// A repository whose keys are compared as exchanges use them.
pub(super) struct CheckedPayloads {
    pub(super) repository: RepositoryId,
    /// After this stage, an exchange is expected to use only keys that it has used before.
    pub(super) last_new_key: Stage,
    /// The turns of all the steps that use the repository.
    pub(super) turns: Vec<StepTurn>,
}

/// Who in the window has used a key before an exchange does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyUser {
    Nobody,
    Itself,
    Earlier,
    Later,
}

impl Slot {
    fn checked(&self, repository: RepositoryId) -> Option<&CheckedPayloads> {
        self.rules().payloads.get()?.iter().find(|checked| checked.repository == repository)
    }
}

impl Exchange {
    /// Waits until any earlier exchange that has used this key has settled, so that each sees what it
    /// would see with no window. `stage` is `None` for a step with no turn of its own.
    pub(crate) async fn wait_for_payload_key(
        &mut self,
        repository: RepositoryId,
        key: &Text,
        stage: Option<Stage>,
    ) -> StepResult {
        let Some(slot) = self.slot().map(Arc::clone) else { return Ok(()) };
        let Some(checked) = slot.checked(repository) else { return Ok(()) };
        let user = slot.use_payload_key((std::ptr::from_ref(checked).addr(), key.clone()));
        if user != KeyUser::Itself && stage.unwrap_or_else(|| slot.stage()) > checked.last_new_key {
            // A step has changed what the key is made of, so the keys to come cannot be known.
            checked.turns.iter().for_each(StepTurn::run_alone);
        }
        match user {
            KeyUser::Nobody | KeyUser::Itself => Ok(()),
            KeyUser::Earlier => {
                slot.until_alone().await;
                self.check_after_waiting()
            }
            KeyUser::Later => Err(CamelError::RouteError(format!(
                "a later message in the `window` has used the claim-check key {} first, since this \
                 message's key changed on its way; write the two keys differently, or remove `window`",
                quoted(key)
            ))
            .into()),
        }
    }
}
