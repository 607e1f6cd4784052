//! What all the consumers of one idempotent repository share within the process.

use std::hash::RandomState;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::confirm::{self, ConfirmQueue};
use crate::repository::{BatchedLeases, KeyHash, LocalLeases, RepositoryId, Transactions};
use crate::settle::payloads::CarriedOver;
use crate::{IdempotentRepository, Leases, MemoryIdempotentRepository, Text};

pub(crate) struct KeyStore {
    pub(super) id: RepositoryId,
    repository: Arc<dyn IdempotentRepository>,
    /// The same repository, if it can answer with no future.
    pub(crate) memory: Option<Arc<MemoryIdempotentRepository>>,
    /// Hashes the keys of any other repository.
    hasher: RandomState,
    pub(super) calls: Calls,
    pub(in crate::settle) deletions: CarriedOver,
    /// The keys for which concurrent duplicates are waiting.
    watched: DashMap<Text, Watchers>,
    /// Lets settling skip the map when nobody waits.
    watching: AtomicUsize,
}

/// How calls reach the repository.
pub(super) enum Calls {
    Batched(BatchedLeases),
    /// Only confirmations that have to wait go together.
    OneByOne(Arc<DirectLeases>, ConfirmQueue),
}

/// The repository's own leases or, if it has none, those of this process.
pub(super) struct DirectLeases {
    repository: Arc<dyn IdempotentRepository>,
    fallback: LocalLeases,
}

impl Calls {
    fn to(repository: &Arc<dyn IdempotentRepository>) -> Self {
        if let Some(batched) = BatchedLeases::over(repository) {
            return Self::Batched(batched);
        }
        let fallback = LocalLeases::new(Arc::clone(repository));
        let direct = Arc::new(DirectLeases { repository: Arc::clone(repository), fallback });
        Self::OneByOne(Arc::clone(&direct), confirm::queue(direct))
    }
}

impl DirectLeases {
    #[inline]
    pub(super) fn get(&self) -> &dyn Leases {
        self.repository.leases().unwrap_or(&self.fallback)
    }
}

/// A key, with the store that it is in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::settle) struct KeyId {
    store: RepositoryId,
    pub(super) key: Text,
}

#[derive(Default)]
struct Watchers {
    count: usize,
    settled: Arc<Notify>,
}

impl KeyStore {
    /// There is one for the process rather than for the context, so that two contexts on a
    /// repository with no leases still see each other's keys in flight.
    pub(crate) fn of(repository: &Arc<dyn IdempotentRepository>) -> Arc<Self> {
        static STORES: Mutex<Vec<(RepositoryId, Weak<KeyStore>)>> = Mutex::new(Vec::new());
        let id = RepositoryId::of(repository);
        let mut stores = STORES.lock();
        stores.retain(|(_, store)| store.strong_count() > 0);
        let existing =
            stores.iter().filter(|(held, _)| *held == id).find_map(|(_, store)| store.upgrade());
        existing.unwrap_or_else(|| {
            let store = Arc::new(Self {
                id,
                repository: Arc::clone(repository),
                memory: (Arc::clone(repository) as Arc<dyn std::any::Any + Send + Sync>)
                    .downcast()
                    .ok(),
                hasher: RandomState::new(),
                calls: Calls::to(repository),
                deletions: CarriedOver::default(),
                watched: DashMap::new(),
                watching: AtomicUsize::new(0),
            });
            stores.push((id, Arc::downgrade(&store)));
            store
        })
    }

    pub(in crate::settle) fn id(&self) -> RepositoryId {
        self.id
    }

    pub(in crate::settle) fn hash(&self, key: &str) -> KeyHash {
        self.memory.as_ref().map_or_else(|| KeyHash::of(key, &self.hasher), |it| it.hash(key))
    }

    pub(in crate::settle) fn id_of(&self, key: &Text) -> KeyId {
        KeyId { store: self.id, key: key.clone() }
    }

    #[inline]
    pub(crate) fn leases(&self) -> &dyn Leases {
        match &self.calls {
            Calls::Batched(batched) => batched,
            Calls::OneByOne(direct, _) => direct.get(),
        }
    }

    pub(crate) fn transactions(&self) -> Option<&dyn Transactions> {
        self.repository.transactions()
    }

    pub(crate) fn watch<'a>(&'a self, key: &'a Text) -> Watch<'a> {
        self.watching.fetch_add(1, SeqCst);
        let mut watchers = self.watched.entry(key.clone()).or_default();
        watchers.count += 1;
        Watch { store: self, key, settled: Arc::clone(&watchers.settled) }
    }

    #[inline]
    pub(crate) fn wake_duplicates(&self, key: &str) {
        if self.watching.load(SeqCst) > 0
            && let Some(watchers) = self.watched.get(key)
        {
            watchers.settled.notify_waiters();
        }
    }
}

/// A concurrent duplicate's interest in one key.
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
        if let Entry::Occupied(mut watchers) = self.store.watched.entry(self.key.clone()) {
            watchers.get_mut().count -= 1;
            if watchers.get().count == 0 {
                watchers.remove();
            }
        }
        self.store.watching.fetch_sub(1, SeqCst);
    }
}
