//! One thing that was done to a payload, and its undoing.

use std::sync::Arc;

use super::carried_over::{Deletion, DoneKey};
use crate::engine::task::contain_panic;
use crate::expression::Key;
use crate::repository::RepositoryId;
use crate::settle::keys::BlockId;
use crate::settle::ledger::Stamp;
use crate::settle::retry::{with_retries, with_retries_if};
use crate::telemetry::incidents::IncidentLog;
use crate::telemetry::logging::quoted;
use crate::telemetry::meter::{Count, Meter};
use crate::{CamelError, ClaimCheckRepository, Message, Text};

/// A repository, with where to report what goes wrong on it.
#[repr(align(128))]
pub(crate) struct PayloadStore {
    pub(crate) repository: Arc<dyn ClaimCheckRepository>,
    pub(crate) incidents: Arc<IncidentLog>,
    pub(crate) meter: Arc<Meter>,
}

pub(super) enum Effect {
    Set(OnFailure),
    /// Nothing undoes it. It only keeps an earlier read from deleting the new payload.
    SetByChild,
    Pushed,
    Taken(Box<Taken>),
    /// Read with `remove_on_success`. The copy is put back if it is overwritten and then needed.
    Read(Option<Box<Message>>),
    /// An earlier attempt read it. It is deleted only if it still has this digest.
    Adopted(Text),
}

pub(super) struct Taken {
    pub(super) payload: Message,
    pub(super) from_stack: bool,
    /// The place of the record by which this exchange had stored the payload.
    pub(super) own: Option<usize>,
}

/// What becomes of a payload that was `Set` if the exchange fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnFailure {
    /// Someone else may hold its ticket.
    Keep,
    /// The route would have taken it.
    Remove,
    /// The route would have taken whatever the body names.
    RemoveIfBodyIsTicket,
}

pub(super) struct Record {
    pub(super) store: Arc<PayloadStore>,
    pub(super) key: Text,
    pub(super) effect: Effect,
    pub(super) stamp: Stamp,
    /// It has been undone, or a later step has cancelled it. It keeps its place for [`Taken::own`].
    pub(super) is_void: bool,
    pub(super) is_abandoned: bool,
    /// The outermost finished idempotent block that it was made in.
    pub(super) block: Option<BlockId>,
    /// The key of the outermost block around it that the next attempt will skip as a duplicate.
    pub(super) done_key: Option<Box<DoneKey>>,
}

impl Record {
    #[inline]
    pub(super) fn new(store: Arc<PayloadStore>, key: Text, effect: Effect, stamp: Stamp) -> Self {
        Self {
            store,
            key,
            effect,
            stamp,
            is_void: false,
            is_abandoned: false,
            block: None,
            done_key: None,
        }
    }

    pub(super) fn id(&self) -> (RepositoryId, &str) {
        (RepositoryId::of(&self.store.repository), &self.key)
    }

    #[inline]
    pub(super) fn is_about(&self, store: &PayloadStore, key: &Text) -> bool {
        !self.is_void
            && self.key == *key
            && RepositoryId::of(&self.store.repository) == RepositoryId::of(&store.repository)
    }

    pub(super) fn own(&self) -> Option<usize> {
        if let Effect::Taken(taken) = &self.effect { taken.own } else { None }
    }

    pub(super) fn is_set(&self) -> bool {
        matches!(self.effect, Effect::Set(_) | Effect::SetByChild) && !self.is_void
    }

    pub(super) fn is_deletion(&self) -> bool {
        matches!(self.effect, Effect::Read(_) | Effect::Adopted(_))
            && !self.is_void
            && !self.is_abandoned
    }

    /// Leaves the removal of the payload to the next attempt, which will skip the step that made it.
    pub(super) async fn carry_over(&mut self) {
        let Some(done_key) = self.done_key.take().filter(|_| !self.is_void) else { return };
        let digest = match &self.effect {
            Effect::Adopted(digest) => Some(digest.clone()),
            Effect::Read(_) => self.store.digest(&self.key).await,
            Effect::Taken(taken) if !taken.from_stack => self.store.digest(&self.key).await,
            Effect::Set(_) | Effect::SetByChild | Effect::Pushed | Effect::Taken(_) => None,
        };
        if let Some(digest) = digest {
            let store = Arc::clone(&self.store);
            done_key.leave(Deletion { store, key: self.key.clone(), digest });
        }
    }

    /// It fails if a payload is not back.
    pub(super) async fn undo(&mut self) -> Result<(), CamelError> {
        let Self { store, key, effect, is_void, .. } = self;
        let taken = match effect {
            _ if *is_void => return Ok(()),
            Effect::Taken(taken) => taken,
            Effect::Set(OnFailure::Remove) => {
                store.delete(key).await;
                return Ok(());
            }
            Effect::Set(_)
            | Effect::SetByChild
            | Effect::Pushed
            | Effect::Read(_)
            | Effect::Adopted(_) => return Ok(()),
        };
        let mut put_back = PutBack { store, key, outcome: Err(CamelError::Cancelled) };
        put_back.outcome = if taken.from_stack {
            // A push whose reply was lost is not made again, since that would stack it twice.
            *is_void = true;
            let push = || store.repository.push(key, taken.payload.clone());
            let pushed = with_retries_if(CamelError::had_no_effect, push).await;
            *is_void = !pushed.as_ref().is_err_and(CamelError::had_no_effect);
            pushed
        } else {
            with_retries(|| store.repository.set(key, taken.payload.clone())).await
        };
        put_back.outcome.clone().inspect(|()| store.meter.count(Count::PayloadsPutBack))
    }
}

/// Reports a put-back that fails, or is dropped before it has an answer.
struct PutBack<'a> {
    store: &'a PayloadStore,
    key: &'a str,
    outcome: Result<(), CamelError>,
}

impl Drop for PutBack<'_> {
    fn drop(&mut self) {
        if let Err(error) = &self.outcome {
            self.store.incidents.record(
                |count| &mut count.failed_put_backs,
                format_args!(
                    "cannot put back the payload under the key {}, which may be lost: {}",
                    quoted(self.key),
                    error.with_causes()
                ),
            );
        }
    }
}

impl PayloadStore {
    /// Tells the payload that is now under `key` from another. `None` if it cannot be read.
    pub(super) async fn digest(&self, key: &str) -> Option<Text> {
        let payload = contain_panic(self.repository.get(key)).await.ok()?;
        payload.body.load().await.ok()?;
        let body = Key::digest(payload.body.as_slice().ok()?);
        Some(Key::digest(format!("{body} {:?}", payload.headers).as_bytes()))
    }

    pub(super) async fn delete(&self, key: &str) {
        if let Err(error) = with_retries(|| self.repository.remove(key)).await {
            self.incidents.record(
                |count| &mut count.undeleted_payloads,
                format_args!(
                    "cannot delete the payload under the key {}, which stays until it expires: {}",
                    quoted(key),
                    error.with_causes()
                ),
            );
        }
    }
}
