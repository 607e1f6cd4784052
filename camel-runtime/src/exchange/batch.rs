//! The fate that an aggregator's inputs share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::keys::{HeldKey, KeyId};
use super::ledger::settle_keys;
use crate::CamelError;

/// How the combined message ended.
#[derive(Clone)]
pub(crate) enum Fate {
    Succeeded,
    Handled,
    Failed(CamelError),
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
        if !keys.is_empty() {
            self.keys.lock().held.extend(keys.iter().map(HeldKey::id));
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

    /// A scan, which only a twin pays for.
    pub(crate) fn holding(&self, key: &KeyId) -> Option<Arc<Batch>> {
        self.0.lock().values().find(|batch| batch.keys.lock().held.contains(key)).cloned()
    }

    pub(crate) async fn close(&self, batch: &Arc<Batch>, fate: Fate) {
        let mut adopted = {
            let mut keys = batch.keys.lock();
            keys.is_closed = true;
            std::mem::take(&mut keys.adopted)
        };
        settle_keys(&mut adopted, matches!(fate, Fate::Succeeded)).await;
        self.0.lock().remove(&Arc::as_ptr(batch).addr());
        batch.keys.lock().held = Vec::new();
        _ = batch.fate.set(fate);
    }
}
