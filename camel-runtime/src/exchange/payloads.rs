//! What an exchange has done to claim-check repositories, and how each is undone or finished.

use std::sync::Arc;

use super::retry::with_retries;
use crate::engine::task::contain_panic;
use crate::repository::RepositoryId;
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

pub(crate) enum Effect {
    Set(OnFailure),
    Pushed,
    Taken(Box<Taken>),
    /// `remove_on_success`.
    Read(Box<Message>),
}

pub(crate) struct Taken {
    payload: Message,
    from_stack: bool,
    /// The record by which this exchange had stored it. Only a retry needs such a payload back.
    own: Option<usize>,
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
    /// A later step has cancelled it. It keeps its place, since savepoints are places.
    is_void: bool,
    /// Made in an idempotent block that has finished, which a retry does not undo.
    is_pinned: bool,
}

#[derive(Default)]
pub(crate) struct Payloads {
    /// Oldest first.
    records: Vec<Record>,
    /// The newest savepoint: how many records a retry would keep.
    floor: usize,
    /// A call that cannot be repeated has had no answer.
    pub(crate) is_in_doubt: bool,
}

/// A point that a retry can go back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Savepoint {
    place: usize,
    outer: usize,
}

impl Payloads {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// For the next exchange, once it is empty.
    #[inline]
    pub(super) fn reset(&mut self) {
        (self.floor, self.is_in_doubt) = (0, false);
    }

    #[inline]
    pub(crate) fn record(&mut self, store: &Arc<PayloadStore>, key: &Text, effect: Effect) {
        if !self.is_empty() && matches!(effect, Effect::Set(_)) {
            self.note_overwrite(store, key);
        }
        self.records.push(Record {
            store: Arc::clone(store),
            key: key.clone(),
            effect,
            is_void: false,
            is_pinned: false,
        });
    }

    fn note_overwrite(&mut self, store: &PayloadStore, key: &Text) {
        let mut was_own = false;
        for record in self.records.iter_mut().filter(|record| record.is_about(store, key)) {
            was_own |= matches!(record.effect, Effect::Set(_));
            match &mut record.effect {
                Effect::Set(_) | Effect::Read(_) if was_own => record.is_void = true,
                // It must not delete the new payload, and a retry will need the old one.
                Effect::Read(payload) => {
                    let payload = std::mem::take(&mut **payload);
                    record.effect =
                        Effect::Taken(Box::new(Taken { payload, from_stack: false, own: None }));
                }
                _ => {}
            }
        }
    }

    #[inline]
    pub(crate) fn record_take(
        &mut self,
        store: &Arc<PayloadStore>,
        key: &Text,
        payload: &Message,
        from_stack: bool,
    ) {
        let own = self.records.iter().rposition(|record| {
            let stored_it = match record.effect {
                Effect::Pushed => from_stack,
                Effect::Set(_) => !from_stack,
                _ => false,
            };
            stored_it && record.is_about(store, key)
        });
        if let Some(own) = own {
            self.records[own].is_void = true;
            if own >= self.floor && !self.records[own].is_pinned {
                if own + 1 == self.records.len() {
                    self.records.truncate(own);
                }
                return;
            }
        }
        let taken = Taken { payload: payload.clone(), from_stack, own };
        self.record(store, key, Effect::Taken(Box::new(taken)));
    }

    /// What a child stored stays stored, since that child has succeeded.
    pub(super) fn inherit(&mut self, child: &mut Self) {
        self.is_in_doubt |= child.is_in_doubt;
        self.records.extend(child.records.drain(..).filter(|record| match &record.effect {
            Effect::Taken(taken) => taken.own.is_none(),
            Effect::Read(_) => !record.is_void,
            Effect::Set(_) | Effect::Pushed => false,
        }));
    }

    pub(crate) fn count(&self) -> usize {
        self.records.len()
    }

    pub(super) fn pin_from(&mut self, first: usize) {
        self.records.iter_mut().skip(first).for_each(|record| record.is_pinned = true);
    }

    pub(super) fn savepoint(&mut self) -> Savepoint {
        let place = self.records.len();
        Savepoint { place, outer: std::mem::replace(&mut self.floor, place) }
    }

    pub(super) fn release(&mut self, savepoint: Savepoint) {
        self.floor = savepoint.outer;
    }

    /// A message from the time of `savepoint` is going out, so its ticket must stay good.
    pub(super) fn keep_tickets_of(&mut self, savepoint: Savepoint) {
        for (index, record) in self.records.iter_mut().enumerate() {
            match &mut record.effect {
                Effect::Set(on_failure) if index < savepoint.place => *on_failure = OnFailure::Keep,
                Effect::Taken(taken) if index >= savepoint.place => {
                    taken.own.take_if(|own| *own < savepoint.place);
                }
                _ => {}
            }
        }
    }

    /// `message` is being sent. If it is a ticket, someone else may now need the payload.
    pub(super) fn note_sent(&mut self, message: &Message) {
        self.for_ticket(message, |on_failure| *on_failure = OnFailure::Keep);
    }

    /// Decides the cases that depend on the message, while it is still at hand.
    pub(super) fn note_final_body(&mut self, message: &Message) {
        self.for_ticket(message, |on_failure| {
            if *on_failure == OnFailure::RemoveIfBodyIsTicket {
                *on_failure = OnFailure::Remove;
            }
        });
    }

    fn for_ticket(&mut self, message: &Message, change: impl Fn(&mut OnFailure)) {
        for Record { key, effect, .. } in &mut self.records {
            if let Effect::Set(on_failure) = effect
                && message.body.as_slice().is_ok_and(|body| body == key.as_bytes())
            {
                change(on_failure);
            }
        }
    }

    /// Undoes what was done since `savepoint`, for a retry. False if something is not back.
    pub(super) async fn roll_back(&mut self, savepoint: Savepoint) -> bool {
        for index in (savepoint.place..self.records.len()).rev() {
            let record = &self.records[index];
            if record.is_pinned || record.is_void {
                continue;
            }
            let own = if let Effect::Taken(taken) = &record.effect { taken.own } else { None };
            // One that was also stored since the savepoint will be stored again.
            let is_needed =
                own.is_none_or(|own| own < savepoint.place || self.records[own].is_pinned);
            if is_needed && !self.records[index].undo().await {
                return false;
            }
            self.records[index].is_void = true;
            if let Some(own) = own.filter(|_| is_needed) {
                self.records[own].is_void = false;
            }
        }
        while self.records.len() > savepoint.place
            && self.records.pop_if(|record| record.is_void).is_some()
        {}
        true
    }

    /// Newest first, so that stacks regain their order.
    pub(super) async fn undo(&mut self) {
        while let Some(mut record) = self.records.pop() {
            if !matches!(&record.effect, Effect::Taken(taken) if taken.own.is_some()) {
                record.undo().await;
            }
        }
    }

    pub(super) fn has_deletions(&self) -> bool {
        self.records
            .iter()
            .any(|record| matches!(record.effect, Effect::Read(_)) && !record.is_void)
    }

    pub(super) async fn delete_those_read(&self) {
        for record in &self.records {
            if matches!(record.effect, Effect::Read(_)) && !record.is_void {
                record.store.delete(&record.key).await;
            }
        }
    }
}

impl Record {
    #[inline]
    fn is_about(&self, store: &PayloadStore, key: &Text) -> bool {
        !self.is_void
            && self.key == *key
            && RepositoryId::of(&self.store.repository) == RepositoryId::of(&store.repository)
    }

    /// False if a payload is not back.
    async fn undo(&mut self) -> bool {
        let Self { store, key, effect, is_void, .. } = self;
        let taken = match effect {
            _ if *is_void => return true,
            Effect::Taken(taken) => taken,
            Effect::Set(OnFailure::Remove) => {
                store.delete(key).await;
                return true;
            }
            Effect::Set(_) | Effect::Pushed | Effect::Read(_) => return true,
        };
        let mut put_back = PutBack { store, key, outcome: Err(CamelError::Cancelled) };
        put_back.outcome = if taken.from_stack {
            // Never tried again: after a lost reply that would stack it twice.
            *is_void = true;
            contain_panic(store.repository.push(key, taken.payload.clone())).await
        } else {
            with_retries(|| store.repository.set(key, taken.payload.clone())).await
        };
        put_back.outcome.as_ref().map(|()| store.meter.count(Count::PayloadsPutBack)).is_ok()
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
                    "cannot put back the payload under the key {}, which may be lost: {error}",
                    quoted(self.key)
                ),
            );
        }
    }
}

impl PayloadStore {
    async fn delete(&self, key: &str) {
        if let Err(error) = with_retries(|| self.repository.remove(key)).await {
            self.incidents.record(
                |count| &mut count.undeleted_payloads,
                format_args!(
                    "cannot delete the payload under the key {}, which stays until it expires: {error}",
                    quoted(key)
                ),
            );
        }
    }
}
