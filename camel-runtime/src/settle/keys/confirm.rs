//! Confirming keys. No other code tells a store that a key is done.
//!
//! Each store has a queue. While the store keeps up, a key is confirmed by a call of its own and
//! waits for nothing. Once it falls behind, the keys that are waiting go together in one call.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use super::{HeldKey, KeyStore, Progress};
use crate::engine::task::{BoxFuture, contain_panic};
use crate::settle::retry::with_retries;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Text};

/// The most confirmations that one store is given at once.
const MAX_CALLS: usize = 16;

/// No longer than the number of exchanges that are settling.
pub(super) struct ConfirmQueue {
    calls: Semaphore,
    waiting: Mutex<Vec<Waiting>>,
}

struct Waiting {
    keys: Vec<Text>,
    answer: oneshot::Sender<Result<(), CamelError>>,
}

impl ConfirmQueue {
    pub(super) fn new() -> Self {
        Self { calls: Semaphore::new(MAX_CALLS), waiting: Mutex::default() }
    }
}

impl KeyStore {
    async fn confirm(&self, keys: &[Text]) -> Result<(), CamelError> {
        let queue = &self.confirmations;
        if let Ok(_call) = queue.calls.try_acquire() {
            return self.send_confirmation(keys).await;
        }
        let (answer, mut answered) = oneshot::channel();
        queue.waiting.lock().push(Waiting { keys: keys.to_vec(), answer });
        tokio::select! {
            biased;
            // The sender is dropped if whoever made the call for these keys was cancelled.
            answer = &mut answered => return answer.unwrap_or(Err(CamelError::Cancelled)),
            _call = queue.calls.acquire() => self.confirm_all_waiting().await,
        }
        answered.await.unwrap_or(Err(CamelError::Cancelled))
    }

    async fn confirm_all_waiting(&self) {
        let mut waiting = std::mem::take(&mut *self.confirmations.waiting.lock());
        let keys: Vec<Text> = waiting.iter_mut().flat_map(|one| one.keys.drain(..)).collect();
        let answer = self.send_confirmation(&keys).await;
        for one in waiting {
            _ = one.answer.send(answer.clone());
        }
    }

    async fn send_confirmation(&self, keys: &[Text]) -> Result<(), CamelError> {
        match keys {
            [] => Ok(()),
            [only] => contain_panic(self.leases().confirm(only)).await,
            many => {
                let keys: Vec<&str> = many.iter().map(Text::as_str).collect();
                contain_panic(self.leases().confirm_all(&keys)).await
            }
        }
    }
}

impl HeldKey {
    /// Confirms the key if its store is in memory, where that needs no future. False otherwise.
    #[inline]
    pub(in crate::settle) fn confirm_at_once(&mut self) -> bool {
        let Some(memory) = &self.lease.store().memory else { return false };
        memory.confirm_now(&self.key);
        self.note_confirmed();
        true
    }

    /// Confirms keys of one store, with retries. Their leases are renewed meanwhile.
    pub(in crate::settle) async fn confirm(keys: &mut [&mut Self]) -> Result<(), CamelError> {
        let Some(store) = keys.first().map(|key| key.store()) else { return Ok(()) };
        let names: Vec<Text> = keys.iter().map(|key| key.key.clone()).collect();
        with_retries(|| -> BoxFuture<'_, _> { Box::pin(store.confirm(&names)) }).await?;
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
