//! Keeps two exchanges of a window from using one claim-check key at once.

use std::sync::Arc;

use super::{Slot, Stage};
use crate::repository::RepositoryId;
use crate::setup::KeyShape;
use crate::steps::StepResult;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Exchange, Text};

/// A repository whose keys are compared as exchanges use them.
pub(super) struct CheckedPayloads {
    pub(super) repository: RepositoryId,
    /// The steps at which an exchange must have a key that it has used before. Later exchanges are at
    /// earlier steps by then, and have left only those keys alone.
    pub(super) repeats: Vec<(Stage, KeyShape)>,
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
        shape: &KeyShape,
        key: &Text,
        stage: Option<Stage>,
    ) -> StepResult {
        let Some(slot) = self.slot().map(Arc::clone) else { return Ok(()) };
        let Some(checked) = slot.checked(repository) else { return Ok(()) };
        let user = slot.use_payload_key((std::ptr::from_ref(checked).addr(), key.clone()));
        let stage = stage.unwrap_or_else(|| slot.stage());
        let must_repeat = || checked.repeats.iter().any(|(at, of)| *at == stage && of == shape);
        match user {
            KeyUser::Itself => Ok(()),
            KeyUser::Nobody if !must_repeat() => Ok(()),
            KeyUser::Earlier if !must_repeat() => {
                slot.until_alone().await;
                self.check_after_waiting()
            }
            // This is refused even if no other message has the key. Otherwise it would pass most tests,
            // and a second attempt could read a later message's payload.
            _ => Err(CamelError::RouteError(format!(
                "in a `window`, a claim-check key must be the one that the message had at the earlier \
                 `claim_check`, but {} is new to it; put a key that changes in a header of its own, or \
                 remove `window`",
                quoted(key)
            ))
            .into()),
        }
    }
}
