//! What an exchange has done to claim-check repositories, and how each is undone or finished.

use std::sync::Arc;

use super::retry::with_retries;
use crate::incidents::IncidentLog;
use crate::logging::quoted;
use crate::repository::RepositoryId;
use crate::task::contain_panic;
use crate::{ClaimCheckRepository, Message, Text};

/// A repository, with where to report what goes wrong on it.
pub(crate) struct PayloadStore {
    pub(crate) repository: Arc<dyn ClaimCheckRepository>,
    pub(crate) incidents: Arc<IncidentLog>,
}

pub(crate) enum Effect {
    Set(OnFailure),
    Pushed,
    Removed(Box<Message>),
    Popped(Box<Message>),
    /// `remove_on_success`.
    Read,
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

struct Record {
    store: Arc<PayloadStore>,
    key: Text,
    effect: Effect,
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct Payloads(Vec<Record>);

impl Payloads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn record(&mut self, store: &Arc<PayloadStore>, key: &Text, effect: Effect) {
        if !self.is_empty() {
            self.forget_superseded(store, key, &effect);
        }
        self.0.push(Record { store: Arc::clone(store), key: key.clone(), effect });
    }

    fn forget_superseded(&mut self, store: &PayloadStore, key: &Text, effect: &Effect) {
        if matches!(effect, Effect::Set(_) | Effect::Read) {
            // An earlier `remove_on_success` would delete the new payload, or delete twice.
            self.forget(store, key, |earlier| matches!(earlier, Effect::Read));
        }
        if matches!(effect, Effect::Set(_)) {
            self.forget(store, key, |earlier| matches!(earlier, Effect::Set(_)));
        }
    }

    /// Drops the newest matching record, and says whether there was one.
    #[inline]
    pub(crate) fn forget(
        &mut self,
        store: &PayloadStore,
        key: &Text,
        matching: impl Fn(&Effect) -> bool,
    ) -> bool {
        let repository = RepositoryId::of(&store.repository);
        let index = self.0.iter().rposition(|record| {
            matching(&record.effect)
                && record.key == *key
                && RepositoryId::of(&record.store.repository) == repository
        });
        match index {
            Some(newest) if newest + 1 == self.0.len() => self.0.truncate(newest),
            Some(earlier) => _ = self.0.remove(earlier),
            None => return false,
        }
        true
    }

    /// Decides the cases that depend on the message, while it is still at hand.
    pub(super) fn note_final_body(&mut self, message: &Message) {
        for Record { key, effect, .. } in &mut self.0 {
            if matches!(effect, Effect::Set(OnFailure::RemoveIfBodyIsTicket))
                && message.body.as_slice().is_ok_and(|body| body == key.as_bytes())
            {
                *effect = Effect::Set(OnFailure::Remove);
            }
        }
    }

    /// Newest first, so that stacks regain their order.
    pub(super) async fn undo(&mut self) {
        while let Some(Record { store, key, effect }) = self.0.pop() {
            let put_back = match effect {
                Effect::Removed(payload) => {
                    with_retries(|| store.repository.set(&key, Message::clone(&payload))).await
                }
                // Not retried: after a lost reply that would stack it twice.
                Effect::Popped(payload) => {
                    contain_panic(store.repository.push(&key, *payload)).await
                }
                Effect::Set(OnFailure::Remove) => {
                    store.delete(&key).await;
                    continue;
                }
                Effect::Set(_) | Effect::Pushed | Effect::Read => continue,
            };
            if let Err(error) = put_back {
                store.incidents.record(
                    |count| &mut count.failed_put_backs,
                    format_args!(
                        "cannot put back the payload under the key {}, which may be lost: {error}",
                        quoted(&key)
                    ),
                );
            }
        }
    }

    pub(super) async fn delete_those_read(&self) {
        for record in self.0.iter().filter(|record| matches!(record.effect, Effect::Read)) {
            record.store.delete(&record.key).await;
        }
    }
}

impl PayloadStore {
    async fn delete(&self, key: &str) {
        if let Err(error) = with_retries(|| self.repository.remove(key)).await {
            self.incidents.record(
                |count| &mut count.undeleted_payloads,
                format_args!("cannot delete the payload under the key {}, which stays until it expires: {error}", quoted(key)),
            );
        }
    }
}
