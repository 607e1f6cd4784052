//! The keys that other exchanges hold on behalf of a part or a batch.
//!
//! A part runs inside its parent's blocks, and a batch inside its inputs' blocks. So each treats
//! those keys as duplicates, which it would otherwise wait for, and stops if their leases lapse.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::lease_keeper::{LeaseWatch, Validity};
use super::{HeldKey, KeyId, Keys};
use crate::{CamelError, LeaseOwner};

/// Up to this many keys are searched one by one.
const MAX_UNINDEXED: usize = 16;

#[derive(Default)]
pub(in crate::settle) struct Inherited {
    state: Mutex<State>,
    /// The keys of the parent's own parents.
    outer: Option<Arc<Inherited>>,
    /// Whether children add their own keys here as they end, under `settle_with_parent`.
    is_shared: bool,
    /// For a batch: the sets of its inputs' parents that are too large to copy, or may still grow.
    linked: Vec<Arc<Inherited>>,
}

#[derive(Default)]
struct State {
    keys: Vec<InheritedKey>,
    /// Holds the first `indexed` of the keys. It is filled only when someone asks for a key.
    index: HashSet<KeyId>,
    indexed: usize,
    validity: Option<Validity>,
}

#[derive(Clone)]
struct InheritedKey {
    id: KeyId,
    owner: LeaseOwner,
    lease: Option<LeaseWatch>,
    /// For the lease of a source or a route: set if it was lost when it was given up. Its watch would
    /// then take it for a key that has been settled.
    was_lost: Option<Arc<AtomicBool>>,
}

impl Inherited {
    pub(in crate::settle) fn of(parent: &Keys) -> Self {
        let inherited = Self { outer: parent.inherited.clone(), ..Self::default() };
        inherited.add(&parent.held);
        inherited
    }

    /// One lease that a source or a route holds.
    pub(super) fn of_lease(
        id: KeyId,
        owner: LeaseOwner,
        lease: LeaseWatch,
        was_lost: Arc<AtomicBool>,
    ) -> Self {
        let keys = vec![InheritedKey { id, owner, lease: Some(lease), was_lost: Some(was_lost) }];
        Self { state: Mutex::new(State { keys, ..State::default() }), ..Self::default() }
    }

    /// `added` must have no outer or linked keys of its own.
    pub(super) fn of_both(outer: Arc<Self>, added: Arc<Self>) -> Self {
        Self { outer: Some(outer), linked: vec![added], ..Self::default() }
    }

    pub(in crate::settle) fn shared_by_siblings(self) -> Self {
        Self { is_shared: true, ..self }
    }

    /// Adds keys that a child leaves to its parent, and so to each further parent that settles with its own.
    pub(in crate::settle) fn share(&self, keys: &[HeldKey]) {
        for level in self.with_outer().take_while(|level| level.is_shared) {
            level.add(keys);
        }
    }

    pub(in crate::settle) fn add(&self, keys: &[HeldKey]) {
        let mut state = self.state.lock();
        for held in keys.iter().filter(|held| !held.is_given_up()) {
            let lease = held.is_active().then(|| held.lease.watch());
            let key = InheritedKey { id: held.id(), owner: held.owner, lease, was_lost: None };
            // A parent may take over a key from each of its parts, so the others are not looked at.
            if let Some(validity) = &mut state.validity {
                validity.limit_to(key.lease.as_ref().and_then(LeaseWatch::valid_until_so_far));
            }
            state.keys.push(key);
        }
    }

    /// Takes in the keys of `others`. The inputs of a batch may have many different parents, so
    /// small sets are copied, and no search has to visit each of them.
    pub(in crate::settle) fn add_all_of(&mut self, others: &[Arc<Self>]) {
        let mut seen: HashSet<*const Self> = HashSet::new();
        let mut next: Vec<&Arc<Self>> = others.iter().collect();
        while let Some(other) = next.pop() {
            if !seen.insert(Arc::as_ptr(other)) {
                continue;
            }
            next.extend(other.outer.iter().chain(&other.linked));
            let keys = &other.state.lock().keys;
            if other.is_shared || keys.len() > MAX_UNINDEXED {
                self.linked.push(Arc::clone(other));
            } else {
                self.state.get_mut().keys.extend_from_slice(keys);
            }
        }
    }

    pub(in crate::settle) fn is_empty(&self) -> bool {
        self.outer.is_none() && self.linked.is_empty() && self.state.lock().keys.is_empty()
    }

    fn levels(&self) -> impl Iterator<Item = &Self> {
        self.with_outer().flat_map(|level| {
            std::iter::once(level).chain(level.linked.iter().map(|other| &**other))
        })
    }

    fn with_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |inner| inner.outer.as_deref())
    }

    pub(in crate::settle) fn contains(&self, key: &KeyId) -> bool {
        self.levels().any(|level| level.state.lock().contains(key))
    }

    /// Until when all the leases are sure to last. It fails if one may have lapsed at `now`.
    pub(super) fn valid_until(&self, now: Instant) -> Result<Option<Instant>, CamelError> {
        let mut all = Validity::unlimited();
        for level in self.levels() {
            all.limit_to(level.state.lock().validity_at(now)?.until());
        }
        Ok(all.until())
    }
}

impl State {
    fn contains(&mut self, key: &KeyId) -> bool {
        if self.keys.len() <= MAX_UNINDEXED {
            return self.keys.iter().any(|held| held.id == *key);
        }
        self.index.extend(self.keys[self.indexed..].iter().map(|held| held.id.clone()));
        self.indexed = self.keys.len();
        self.index.contains(key)
    }

    fn validity_at(&mut self, now: Instant) -> Result<Validity, CamelError> {
        if let Some(validity) = self.validity.filter(|validity| validity.holds_at(now)) {
            return Ok(validity);
        }
        let mut validity = Validity::unlimited();
        for InheritedKey { id, owner, lease, was_lost } in &self.keys {
            if let Some(lease) = lease {
                validity.limit_to(lease.valid_until(&id.key, *owner, now)?);
            }
            // This is set before the lease's slot is freed, so it must be read after the slot.
            if was_lost.as_ref().is_some_and(|was_lost| was_lost.load(Relaxed)) {
                return Err(CamelError::LeaseLost(id.key.to_string().into()));
            }
        }
        self.validity = Some(validity);
        Ok(validity)
    }
}
