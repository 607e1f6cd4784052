//! The claim check against a repository, with what is needed to undo it.

use std::sync::{Arc, OnceLock};

use super::ClaimCheckFilter;
use crate::exchange::payloads::{Effect, OnFailure, PayloadStore};
use crate::logging::quoted;
use crate::repository::{MEMORY, RepositoryId};
use crate::setup::{CheckFact, Fact, KeyShape, Operation};
use crate::step::StepResult;
use crate::{Body, CamelError, ClaimCheckRepository, Exchange, Setup, Text};

pub(super) struct InRepository {
    store: Arc<PayloadStore>,
    operation: Operation,
    remove_on_success: bool,
    on_failure: Arc<OnceLock<OnFailure>>,
}

impl InRepository {
    pub(super) fn new(
        repository: Arc<dyn ClaimCheckRepository>,
        operation: Operation,
        key: KeyShape,
        remove_on_success: bool,
        setup: &mut Setup,
    ) -> Self {
        let on_failure = Arc::default();
        let fact = CheckFact {
            operation,
            repository: RepositoryId::of(&repository),
            in_memory: repository.name() == MEMORY,
            key,
            on_failure: Arc::clone(&on_failure),
        };
        if operation == Operation::GetAndRemove {
            tell_earlier_sets(&fact, setup);
        }
        setup.note(Fact::ClaimCheck(fact));
        let store = Arc::new(PayloadStore {
            repository,
            incidents: Arc::clone(&setup.resources.incidents),
        });
        Self { store, operation, remove_on_success, on_failure }
    }

    #[inline]
    pub(super) async fn apply(
        &self,
        key: &Text,
        filter: &ClaimCheckFilter,
        exchange: &mut Exchange,
    ) -> StepResult {
        let (store, repository) = (&self.store, &self.store.repository);
        let Exchange { input, ledger, .. } = exchange;
        match self.operation {
            Operation::Set => {
                repository.set(key, input.clone()).await?;
                input.body = Body::Text(key.clone());
                let on_failure = self.on_failure.get().copied().unwrap_or(OnFailure::Keep);
                ledger.debts().payloads.record(store, key, Effect::Set(on_failure));
            }
            Operation::Push => {
                self.unrepeatable(key).answered(repository.push(key, input.clone()).await)?;
                input.body = Body::Text(key.clone());
                ledger.debts().payloads.record(store, key, Effect::Pushed);
            }
            Operation::Get => {
                filter.merge(repository.get(key).await?, input);
                if self.remove_on_success {
                    ledger.debts().payloads.record(store, key, Effect::Read);
                }
            }
            Operation::GetAndRemove | Operation::Pop => {
                let is_pop = self.operation == Operation::Pop;
                let taking =
                    if is_pop { repository.pop(key) } else { repository.get_and_remove(key) };
                let unanswered = self.unrepeatable(key);
                let payload = match taking.await {
                    Ok(payload) => payload,
                    Err(error) => return Ok(unanswered.answered(Err(error))?),
                };
                std::mem::forget(unanswered);
                let stored_it = |effect: &Effect| match effect {
                    Effect::Pushed => is_pop,
                    Effect::Set(_) => !is_pop,
                    _ => false,
                };
                let payloads = &mut ledger.debts().payloads;
                if !payloads.forget(store, key, stored_it) {
                    let taken = if is_pop { Effect::Popped } else { Effect::Removed };
                    payloads.record(store, key, taken(Box::new(payload.clone())));
                }
                filter.merge(payload, input);
            }
        }
        Ok(())
    }

    fn unrepeatable<'a>(&'a self, key: &'a Text) -> Unanswered<'a> {
        Unanswered { step: self, key }
    }
}

/// A `Set` whose payload this `GetAndRemove` would take must clean up if the exchange fails first.
fn tell_earlier_sets(take: &CheckFact, setup: &Setup) {
    for set in setup.outline.claim_checks().filter(|earlier| take.reads_from(earlier)) {
        if take.key == KeyShape::Body {
            set.on_failure.get_or_init(|| OnFailure::RemoveIfBodyIsTicket);
        } else if take.key == set.key {
            set.on_failure.get_or_init(|| OnFailure::Remove);
        }
    }
}

/// A call that must not be repeated. Unless it gets a clear answer, nobody knows whether it took
/// effect, and dropping this reports that: after an error, a panic or a cancellation alike.
struct Unanswered<'a> {
    step: &'a InRepository,
    key: &'a Text,
}

impl Unanswered<'_> {
    fn answered<T>(self, answer: Result<T, CamelError>) -> Result<T, CamelError> {
        if matches!(answer, Ok(_) | Err(CamelError::RouteError(_) | CamelError::RepositoryFull(_)))
        {
            std::mem::forget(self);
        }
        answer
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let InRepository { store, operation, .. } = self.step;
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
