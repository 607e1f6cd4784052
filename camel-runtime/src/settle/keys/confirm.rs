//! Confirming keys. No other code tells a store that a key is done.
//!
//! A store that takes batches has a queue for all its calls. Any other has one for confirmations.
//! While it keeps up, a key is confirmed by a call of its own. Once it falls behind, the keys that
//! are waiting go together to `confirm_all`.

use std::sync::Arc;

use super::store::{Calls, DirectLeases};
use super::{HeldKey, KeyStore, Progress};
use crate::engine::task::BoxFuture;
use crate::repository::{AbandonedCalls, Answers, Call, CallQueue, SendBatch};
use crate::settle::retry::with_retries;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Leases, Text};

/// The most confirmations that a store which takes no batches is given at once.
const MAX_CALLS: usize = 16;

pub(super) type ConfirmQueue = CallQueue<Confirmations>;

pub(super) fn queue(leases: Arc<DirectLeases>) -> ConfirmQueue {
    CallQueue::new(Confirmations(leases), MAX_CALLS, &AbandonedCalls::default())
}

pub(super) struct Confirmations(Arc<DirectLeases>);

impl SendBatch for Confirmations {
    /// All the keys of one exchange.
    type Arguments = Vec<Text>;
    type Answer = ();

    async fn send(&self, calls: &[Call<Vec<Text>>]) -> Answers<()> {
        let keys: Vec<Text> = calls.iter().flat_map(|(_, keys)| keys).cloned().collect();
        confirm_in(self.0.get(), &keys).await?;
        Ok(vec![Some(()); calls.len()])
    }
}

async fn confirm_in(leases: &dyn Leases, keys: &[Text]) -> Result<(), CamelError> {
    match keys {
        [only] => leases.confirm(only).await,
        many => leases.confirm_all(&many.iter().map(Text::as_str).collect::<Vec<_>>()).await,
    }
}

impl KeyStore {
    async fn confirm(&self, keys: &[Text]) -> Result<(), CamelError> {
        let alone = || confirm_in(self.leases(), keys);
        let (Calls::OneByOne(_, queue), Some(first)) = (&self.calls, keys.first()) else {
            return alone().await;
        };
        match queue.try_turn() {
            Some(_turn) => alone().await,
            None => Box::pin(queue.call(first, keys.to_vec(), 0, alone)).await,
        }
    }
}

impl HeldKey {
    /// Confirms the key if its store is in memory, where that needs no future. False otherwise.
    #[inline]
    pub(in crate::settle) fn confirm_at_once(&mut self) -> bool {
        let Some(memory) = &self.lease.store().memory else { return false };
        memory.confirm_now([(&*self.key, self.hash())]);
        self.note_confirmed();
        true
    }

    /// Confirms keys of one store, with retries. Their leases are renewed meanwhile.
    pub(in crate::settle) async fn confirm(keys: &mut [&mut Self]) -> Result<(), CamelError> {
        let Some(store) = keys.first().map(|key| key.store()) else { return Ok(()) };
        if let Some(memory) = &store.memory {
            memory.confirm_now(keys.iter().map(|key| (&*key.key, key.hash())));
        } else {
            let names: Vec<Text> = keys.iter().map(|key| key.key.clone()).collect();
            with_retries(|| -> BoxFuture<'_, _> {
                match (&names[..], &store.calls) {
                    ([only], Calls::Batched(leases)) => leases.confirm(only),
                    _ => Box::pin(store.confirm(&names)),
                }
            })
            .await?;
        }
        for key in keys {
            key.note_confirmed();
        }
        Ok(())
    }

    #[inline]
    fn note_confirmed(&mut self) {
        self.store().wake_duplicates(&self.key);
        self.progress = Progress::Confirmed;
        self.lease.stop_renewing();
    }

    pub(in crate::settle) fn report_unconfirmed(&self, error: &CamelError) {
        self.lease.incidents().record(
            |count| &mut count.unconfirmed_keys,
            format_args!(
                "cannot confirm the key {}, so a duplicate may run again: {}",
                quoted(&self.key),
                error.with_causes()
            ),
        );
    }
}
