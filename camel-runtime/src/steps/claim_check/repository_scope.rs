//! The claim check against a repository, with what is needed to undo it.

use std::sync::{Arc, OnceLock};

use super::ClaimCheckFilter;
use crate::engine::task::{STRIPES, stripe};
use crate::engine::window::{PayloadsUse, Shared, Stage};
use crate::repository::{BatchedPayloads, MEMORY, RepositoryId};
use crate::settle::{OnFailure, PayloadStore};
use crate::setup::{CheckFact, Cleanup, Fact, KeyShape, Note, Operation, Store};
use crate::steps::StepResult;
use crate::telemetry::logging::quoted;
use crate::{
    Body, CamelError, ClaimCheckRepository, Exchange, MemoryClaimCheckRepository, Setup, Text,
};

pub(super) struct InRepository {
    /// One copy for each [`stripe`], so that cores do not contend for one reference count.
    stores: [Arc<PayloadStore>; STRIPES],
    /// The same repository, if it is the in-memory one, which can be called with no boxed future.
    memory: Option<Arc<MemoryClaimCheckRepository>>,
    id: RepositoryId,
    key: KeyShape,
    operation: Operation,
    remove_on_success: bool,
    cleanup: Arc<OnceLock<Cleanup>>,
    /// `None` unless the step takes turns in a window.
    stage: Option<Stage>,
}

impl InRepository {
    pub(super) fn new(
        repository: Arc<dyn ClaimCheckRepository>,
        operation: Operation,
        key: KeyShape,
        remove_on_success: bool,
        may_be_skipped: bool,
        setup: &mut Setup,
    ) -> Self {
        setup.use_store(Store::Payloads(Arc::clone(&repository)));
        let cleanup = Arc::default();
        setup.describe(Note::ClaimCheck {
            repository: RepositoryId::of(&repository),
            is_in_memory: repository.name() == MEMORY,
            removes_on_success: remove_on_success,
            key: key.clone(),
        });
        let id = RepositoryId::of(&repository);
        let used = PayloadsUse {
            repository: id,
            operation,
            key: key.clone(),
            remove_on_success,
            may_be_skipped,
        };
        let fact = CheckFact {
            operation,
            repository: RepositoryId::of(&repository),
            key: key.clone(),
            cleanup: Arc::clone(&cleanup),
            location: setup.position.location,
            branches: setup.branches.clone(),
        };
        if operation == Operation::GetAndRemove {
            set_cleanup_of_earlier_sets(&fact, setup);
        }
        setup.note(Fact::ClaimCheck(fact));
        let incidents = &setup.resources.incidents;
        let batched = BatchedPayloads::over(&repository);
        let stores = std::array::from_fn(|_| {
            Arc::new(PayloadStore {
                repository: Arc::clone(&batched),
                incidents: Arc::clone(incidents),
                meter: setup.meter(),
            })
        });
        let memory: Option<Arc<MemoryClaimCheckRepository>> =
            (repository as Arc<dyn std::any::Any + Send + Sync>).downcast().ok();
        let stage = setup.stage();
        if memory.is_none() {
            setup.end_stage();
        }
        setup.uses(Shared::Payloads(used));
        Self { stores, memory, id, key, operation, remove_on_success, cleanup, stage }
    }

    /// Waits for the key in a window, and lets the next exchange go on while this one calls the store.
    async fn overlap(&self, key: &Text, exchange: &mut Exchange) -> StepResult {
        exchange.wait_for_payload_key(self.id, &self.key, key, self.stage).await?;
        if let (Some(slot), Some(stage), None) = (exchange.slot(), self.stage, &self.memory) {
            slot.pass(stage);
        }
        Ok(())
    }

    #[inline]
    pub(super) async fn apply(
        &self,
        key: &Text,
        filter: &ClaimCheckFilter,
        exchange: &mut Exchange,
    ) -> StepResult {
        if exchange.slot().is_some() {
            Box::pin(self.overlap(key, exchange)).await?;
        }
        let store = &self.stores[stripe()];
        let repository = &store.repository;
        match self.operation {
            Operation::Set => {
                let payload = to_store(&mut exchange.input)?;
                match self.memory.as_ref().filter(|_| !matches!(payload.body, Body::Stream(_))) {
                    Some(memory) => memory.set_now(key, payload)?,
                    None => repository.set(key, payload).await?,
                }
                self.leave_ticket(key, exchange);
            }
            Operation::Push => {
                let pushing = repository.push(key, to_store(&mut exchange.input)?);
                let unanswered = Unanswered { step: self, key, exchange };
                unanswered.answered(pushing.await)?;
                exchange.input.body = Body::Text(key.clone());
                exchange.note_pushed(store, key);
            }
            Operation::Get => {
                let payload = repository.get(key).await?;
                if self.remove_on_success {
                    exchange.note_read(store, key, &payload);
                }
                filter.merge(payload, &mut exchange.input);
            }
            Operation::GetAndRemove if let Some(memory) = &self.memory => {
                self.take_from(memory, key, filter, exchange)?;
            }
            Operation::GetAndRemove | Operation::Pop => {
                let is_pop = self.operation == Operation::Pop;
                let taking =
                    if is_pop { repository.pop(key) } else { repository.get_and_remove(key) };
                let unanswered = Unanswered { step: self, key, exchange };
                let taken = taking.await;
                let payload = unanswered.answered(taken)?;
                exchange.note_taken(store, key, &payload, is_pop);
                filter.merge(payload, &mut exchange.input);
            }
        }
        Ok(())
    }

    /// The repository, if [`Self::apply_now`] can stand for [`Self::apply`] on this exchange.
    #[inline]
    pub(super) fn memory_for(&self, exchange: &Exchange) -> Option<&MemoryClaimCheckRepository> {
        let needs_no_wait = match self.operation {
            Operation::Set => !matches!(exchange.input.body, Body::Stream(_)),
            Operation::GetAndRemove => true,
            Operation::Get | Operation::Push | Operation::Pop => false,
        };
        self.memory.as_deref().filter(|_| needs_no_wait && exchange.slot().is_none())
    }

    pub(super) fn apply_now(
        &self,
        memory: &MemoryClaimCheckRepository,
        key: &Text,
        filter: &ClaimCheckFilter,
        exchange: &mut Exchange,
    ) -> StepResult {
        if self.operation == Operation::GetAndRemove {
            return self.take_from(memory, key, filter, exchange);
        }
        memory.set_now(key, to_store(&mut exchange.input)?)?;
        self.leave_ticket(key, exchange);
        Ok(())
    }

    /// What follows a `Set` that has succeeded.
    #[inline]
    fn leave_ticket(&self, key: &Text, exchange: &mut Exchange) {
        exchange.input.body = Body::Text(key.clone());
        let cleanup = self.cleanup.get();
        exchange.may_leave_ticket |= cleanup.is_some_and(|cleanup| cleanup.is_uncertain);
        let on_failure = cleanup.map_or(OnFailure::Keep, |cleanup| cleanup.on_failure);
        exchange.note_set(&self.stores[stripe()], key, on_failure);
    }

    #[inline]
    fn take_from(
        &self,
        memory: &MemoryClaimCheckRepository,
        key: &Text,
        filter: &ClaimCheckFilter,
        exchange: &mut Exchange,
    ) -> StepResult {
        let payload = memory.get_and_remove_now(key)?;
        exchange.note_taken(&self.stores[stripe()], key, &payload, false);
        filter.merge(payload, &mut exchange.input);
        Ok(())
    }
}

#[inline]
fn to_store(message: &mut crate::Message) -> Result<crate::Message, Box<CamelError>> {
    let mut message = message.share();
    message.body.encode()?;
    message.headers.remove_secrets();
    Ok(message)
}

/// Tells each earlier `Set` whose payload `take` would remove to delete that payload itself if the
/// exchange fails before it reaches `take`.
fn set_cleanup_of_earlier_sets(take: &CheckFact, setup: &Setup) {
    let mut is_nearest = true;
    for set in setup.info.claim_checks().rev().filter(|earlier| take.reads_from(earlier)) {
        if take.key != KeyShape::Body {
            if take.key == set.key {
                let is_uncertain = !set.branches.starts_with(&take.branches);
                set.cleanup.get_or_init(|| Cleanup { on_failure: OnFailure::Remove, is_uncertain });
            }
            continue;
        }
        // The body names one payload: that of the nearest `Set` that has run and is not yet taken.
        let is_uncertain = !is_nearest || set.branches != take.branches;
        let cleanup = Cleanup { on_failure: OnFailure::RemoveIfBodyIsTicket, is_uncertain };
        if set.cleanup.set(cleanup).is_ok() {
            if take.branches.starts_with(&set.branches) {
                return;
            }
            is_nearest = false;
        }
    }
}

/// Guards a repository call that is not safe to repeat. If the guard is dropped without a clear
/// answer (after an error, a panic or a cancellation), it records that the call may have taken
/// effect.
struct Unanswered<'a> {
    step: &'a InRepository,
    key: &'a Text,
    exchange: &'a mut Exchange,
}

impl Unanswered<'_> {
    fn answered<T>(self, answer: Result<T, CamelError>) -> Result<T, CamelError> {
        if answer.as_ref().err().is_none_or(CamelError::had_no_effect) {
            std::mem::forget(self);
        }
        answer
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let InRepository { stores: [store, ..], operation, .. } = self.step;
        self.exchange.note_unanswered(*operation != Operation::GetAndRemove);
        store.incidents.record(
            |count| &mut count.unknown_outcomes,
            format_args!(
                "{operation:?} of the key {} got no answer from the repository `{}`, and may have taken effect",
                quoted(self.key),
                store.repository.name()
            ),
        );
    }
}
