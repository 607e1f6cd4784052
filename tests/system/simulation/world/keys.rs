//! The store of idempotent keys that the workers share.

use std::collections::BTreeMap;
use std::time::Duration;

use camel_runtime::{
    CamelError, Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, async_trait,
};

use super::Link;
use crate::faults::{Failure, Site};
use crate::history::Event;

#[derive(Default)]
pub struct Keys(BTreeMap<String, Entry>);

#[derive(Clone, Copy)]
enum Entry {
    Leased { owner: LeaseOwner, until: u64 },
    Done,
}

impl Keys {
    pub fn first_in_flight(&self, now: u64) -> Option<&str> {
        let is_leased = |key: &&String| matches!(self.live(key, now), Some(Entry::Leased { .. }));
        self.0.keys().find(is_leased).map(String::as_str)
    }

    fn live(&self, key: &str, now: u64) -> Option<Entry> {
        let has_lapsed =
            |entry: &Entry| matches!(entry, Entry::Leased { until, .. } if *until <= now);
        self.0.get(key).copied().filter(|entry| !has_lapsed(entry))
    }
}

/// Each worker has its own, so that the runtime shares nothing between workers but the keys.
#[derive(Debug)]
pub struct KeyStore(pub Link);

impl KeyStore {
    /// Gives `work` the key's entry, unless its lease has lapsed.
    async fn call<T>(
        &self,
        site: Site,
        key: &str,
        work: impl FnOnce(Option<Entry>) -> T,
    ) -> Result<T, CamelError> {
        let world = &self.0.world;
        let work = || {
            let state = world.state.lock();
            let entry = state.keys.live(key, state.now);
            drop(state);
            work(entry)
        };
        self.0.call(site, world.scenario.store_millis, work).await.map_err(Failure::of_store)
    }

    fn lease(&self, key: &str, owner: LeaseOwner, lease: Duration) {
        let until = self.0.now() + u64::try_from(lease.as_millis()).unwrap();
        self.0.world.state.lock().keys.0.insert(key.to_owned(), Entry::Leased { owner, until });
        self.0.record(Event::Leased { key: key.to_owned(), until });
    }
}

fn is_leased_to(entry: Option<Entry>, wanted: LeaseOwner) -> bool {
    matches!(entry, Some(Entry::Leased { owner, .. }) if owner == wanted)
}

#[async_trait]
impl Leases for KeyStore {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        let claim = |entry| match entry {
            Some(Entry::Done) => Claim::Done,
            Some(_) if !is_leased_to(entry, owner) => Claim::InFlight,
            _ => {
                self.lease(key, owner, lease);
                Claim::Acquired
            }
        };
        self.call(Site::Claim, key, claim).await
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let renew = |entry| is_leased_to(entry, owner).then(|| self.lease(key, owner, lease));
        Ok(self.call(Site::Renew, key, renew).await?.is_some())
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        let confirm = |_| {
            self.0.world.state.lock().keys.0.insert(key.to_owned(), Entry::Done);
            self.0.record(Event::Confirmed { key: key.to_owned() });
        };
        self.call(Site::Confirm, key, confirm).await
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        let release = |entry| {
            is_leased_to(entry, owner).then(|| {
                self.0.world.state.lock().keys.0.remove(key);
                self.0.record(Event::Released { key: key.to_owned() });
            })
        };
        Ok(self.call(Site::Release, key, release).await?.is_some())
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let inspect = |entry| match entry {
            None => KeyState::Absent,
            Some(Entry::Leased { .. }) => KeyState::InFlight,
            Some(Entry::Done) => KeyState::Done,
        };
        self.call(Site::Claim, key, inspect).await
    }
}

const ONLY_LEASES: &str = "a route uses only the leases of a repository that has them";

#[async_trait]
impl IdempotentRepository for KeyStore {
    fn name(&self) -> &'static str {
        "keys"
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, _: &str) -> Result<bool, CamelError> {
        unreachable!("{ONLY_LEASES}")
    }

    async fn remove(&self, _: &str) -> Result<(), CamelError> {
        unreachable!("{ONLY_LEASES}")
    }

    async fn clear(&self) -> Result<(), CamelError> {
        unreachable!("{ONLY_LEASES}")
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}
