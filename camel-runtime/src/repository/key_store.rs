use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::local_leases::LocalLeases;
use super::{IdempotentRepository, Leases, MemoryIdempotentRepository, RepositoryId};
use crate::Text;

/// What all consumers of one repository share within the process: its leases, and the twins that
/// wait for its keys.
pub(crate) struct KeyStore {
    repository: Arc<dyn IdempotentRepository>,
    /// The same, if it can answer with no future.
    pub(crate) memory: Option<Arc<MemoryIdempotentRepository>>,
    fallback: LocalLeases,
    watched: Mutex<HashMap<Text, Watchers>>,
    /// Lets settling skip the lock when nobody waits.
    watching: AtomicUsize,
}

#[derive(Default)]
struct Watchers {
    count: usize,
    settled: Arc<Notify>,
}

impl KeyStore {
    /// One for the process rather than the context, so that two contexts on a repository with no
    /// leases still see each other's keys in flight.
    pub(crate) fn of(repository: &Arc<dyn IdempotentRepository>) -> Arc<Self> {
        static STORES: Mutex<Vec<(RepositoryId, Weak<KeyStore>)>> = Mutex::new(Vec::new());
        let id = RepositoryId::of(repository);
        let mut stores = STORES.lock();
        stores.retain(|(_, store)| store.strong_count() > 0);
        let existing =
            stores.iter().filter(|(held, _)| *held == id).find_map(|(_, store)| store.upgrade());
        existing.unwrap_or_else(|| {
            let store = Arc::new(Self {
                repository: Arc::clone(repository),
                memory: (Arc::clone(repository) as Arc<dyn std::any::Any + Send + Sync>)
                    .downcast()
                    .ok(),
                fallback: LocalLeases::new(Arc::clone(repository)),
                watched: Mutex::default(),
                watching: AtomicUsize::new(0),
            });
            stores.push((id, Arc::downgrade(&store)));
            store
        })
    }

    #[inline]
    pub(crate) fn leases(&self) -> &dyn Leases {
        self.repository.leases().unwrap_or(&self.fallback)
    }

    pub(crate) fn transactions(&self) -> Option<&dyn super::Transactions> {
        self.repository.transactions()
    }

    pub(crate) fn watch<'a>(&'a self, key: &'a Text) -> Watch<'a> {
        self.watching.fetch_add(1, SeqCst);
        let mut watched = self.watched.lock();
        let watchers = watched.entry(key.clone()).or_default();
        watchers.count += 1;
        Watch { store: self, key, settled: Arc::clone(&watchers.settled) }
    }

    #[inline]
    pub(crate) fn wake_twins(&self, key: &str) {
        if self.watching.load(SeqCst) > 0
            && let Some(watchers) = self.watched.lock().get(key)
        {
            watchers.settled.notify_waiters();
        }
    }
}

/// A twin's interest in one key.
pub(crate) struct Watch<'a> {
    store: &'a KeyStore,
    key: &'a Text,
    settled: Arc<Notify>,
}

impl Watch<'_> {
    /// Ends when an exchange of this process settles the key, at any time after this call.
    pub(crate) fn settled(&self) -> Notified<'_> {
        self.settled.notified()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = self.store.watched.lock();
        if let Some(watchers) = watched.get_mut(self.key) {
            watchers.count -= 1;
            if watchers.count == 0 {
                watched.remove(self.key);
            }
        }
        self.store.watching.fetch_sub(1, SeqCst);
    }
}
