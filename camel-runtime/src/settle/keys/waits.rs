//! Finds exchanges that wait for each other's keys.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Consumer, Inherited, KeyId};
use crate::settle::batches::WaitingKeys;
use crate::settle::ledger::Pending;
use crate::{Exchange, Text};

/// The exchanges of a context that wait for one key while they hold others.
#[derive(Default)]
pub(crate) struct KeyWaits(Mutex<Vec<Arc<Waiter>>>);

struct Waiter {
    holds: Arc<Inherited>,
    awaits: KeyId,
}

/// Lasts as long as an exchange waits for a key.
pub(crate) struct KeyWait<'a> {
    waits: &'a KeyWaits,
    waiter: Option<Arc<Waiter>>,
    _shown: Option<WaitingKeys>,
}

impl Waiter {
    /// False once a sibling has shared the key, which makes this exchange a duplicate.
    fn is_blocked(&self) -> bool {
        !self.holds.contains(&self.awaits)
    }
}

impl KeyWaits {
    /// `None` if the key's holder is itself waiting for this exchange. The exchange must then fail
    /// at once, so that the other can finish. If both waited they would give up together, and
    /// could meet in the same way on every redelivery.
    pub(crate) fn begin(
        &self,
        consumer: &Consumer,
        key: &Text,
        exchange: &Exchange,
    ) -> Option<KeyWait<'_>> {
        if let Some(keys) = exchange.ledger.get().map(|pending| &pending.keys)
            && let Some(inherited) = &keys.inherited
        {
            // Under `settle_with_parent` the holder may be a sibling that needs one of these.
            for finished in keys.held.iter().filter(|held| held.is_finished()) {
                inherited.share(std::slice::from_ref(finished));
            }
        }
        if let Some(shown) = exchange.show_keys_to_batches() {
            return Some(KeyWait { waits: self, waiter: None, _shown: Some(shown) });
        }
        let Some(holds) = exchange.ledger.get().and_then(Pending::keys_to_inherit) else {
            return Some(KeyWait { waits: self, waiter: None, _shown: None });
        };
        let waiter = Arc::new(Waiter { holds, awaits: consumer.store.id_of(key) });
        let mut all = self.0.lock();
        let mut unvisited: Vec<&Waiter> = all.iter().map(|other| &**other).collect();
        let mut awaited: Vec<&KeyId> =
            waiter.is_blocked().then_some(&waiter.awaits).into_iter().collect();
        while let Some(key) = awaited.pop() {
            for holder in unvisited.extract_if(.., |other| other.holds.contains(key)) {
                if waiter.holds.contains(&holder.awaits) && holder.is_blocked() {
                    return None;
                }
                awaited.push(&holder.awaits);
            }
        }
        all.push(Arc::clone(&waiter));
        Some(KeyWait { waits: self, waiter: Some(waiter), _shown: None })
    }
}

impl Drop for KeyWait<'_> {
    fn drop(&mut self) {
        if let Some(waiter) = &self.waiter {
            self.waits.0.lock().retain(|other| !Arc::ptr_eq(other, waiter));
        }
    }
}
