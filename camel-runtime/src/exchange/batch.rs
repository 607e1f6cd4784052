//! The fate that an aggregator's inputs share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::keys::{HeldKey, KeyId};
use super::retry::with_retries;
use crate::{CamelError, Location};

/// How the combined message ended.
#[derive(Clone)]
pub(crate) enum Fate {
    Succeeded,
    Handled,
    /// With the location of the aggregator.
    Failed(CamelError, &'static Location),
}

#[derive(Default)]
pub(crate) struct Batch {
    fate: SetOnce<Fate>,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    /// Of every input, so that a twin can find the batch.
    held: Vec<KeyId>,
    /// Of inputs that are parts, and have no task to wait in.
    adopted: Vec<HeldKey>,
    is_closed: bool,
}

impl Batch {
    pub(crate) async fn fate(&self) -> &Fate {
        self.fate.wait().await
    }

    pub(crate) fn fate_so_far(&self) -> Option<&Fate> {
        self.fate.get()
    }

    pub(crate) fn note_keys(&self, keys: &[HeldKey]) {
        let mut known = self.keys.lock();
        if !known.is_closed {
            known
                .held
                .extend(keys.iter().filter(|key| key.is_to_be_confirmed(true)).map(HeldKey::id));
        }
    }

    /// Takes the keys, to settle them with the batch, unless it is too late.
    pub(crate) fn adopt(&self, keys: &mut Vec<HeldKey>) {
        let mut held = self.keys.lock();
        if !held.is_closed {
            held.adopted.append(keys);
        }
    }
}

/// The batches of a context that have not ended.
#[derive(Default)]
pub(crate) struct OpenBatches(Mutex<HashMap<usize, Arc<Batch>>>);

impl OpenBatches {
    pub(crate) fn open(&self) -> Arc<Batch> {
        let batch = Arc::<Batch>::default();
        self.0.lock().insert(Arc::as_ptr(&batch).addr(), Arc::clone(&batch));
        batch
    }

    /// A scan, which only a twin pays for. It starts from the end, since twins tend to come together.
    pub(crate) fn holding(&self, key: &KeyId) -> Option<Arc<Batch>> {
        self.0
            .lock()
            .values()
            .find(|batch| batch.keys.lock().held.iter().rev().any(|held| held == key))
            .cloned()
    }

    pub(crate) async fn close(&self, batch: &Arc<Batch>, fate: Fate) {
        let adopted = {
            let mut keys = batch.keys.lock();
            keys.is_closed = true;
            std::mem::take(&mut keys.adopted)
        };
        settle_together(adopted, matches!(fate, Fate::Succeeded)).await;
        self.0.lock().remove(&Arc::as_ptr(batch).addr());
        batch.keys.lock().held = Vec::new();
        _ = batch.fate.set(fate);
    }
}

/// One by one, each key of a large batch would cost a round trip, or in an outage all its retries.
async fn settle_together(mut keys: Vec<HeldKey>, succeeded: bool) {
    let mut failed: Vec<HeldKey> =
        keys.extract_if(.., |key| !key.is_to_be_confirmed(succeeded)).collect();
    let store_of = |key: &HeldKey| std::ptr::from_ref(key.lease.store()).addr();
    keys.sort_by_key(store_of);
    for same in keys.chunk_by(|left, right| store_of(left) == store_of(right)) {
        let (store, names) =
            (same[0].lease.store(), same.iter().map(|held| held.key.as_str()).collect::<Vec<_>>());
        match with_retries(|| store.leases().confirm_all(&names)).await {
            Ok(()) => names.iter().for_each(|key| store.wake_twins(key)),
            Err(error) => same.iter().for_each(|key| key.report_unconfirmed(&error)),
        }
    }
    // After one failure the rest wait for their leases to lapse.
    while let Some(mut key) = failed.pop()
        && key.release().await
    {}
}
