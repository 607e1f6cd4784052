use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::file_thread::Leases as Held;
use super::tables::{BATCH, Tables};
use super::{Kind, MAX_BATCHES, NamespaceHandle};
use crate::backend::Answers;
use crate::backend::durable::millis;
use crate::{CamelError, Claim, IdempotentRepository, KeyState, LeaseOwner, Leases};

/// The keys of one namespace of a [`RedbStore`](super::RedbStore). It has [`Leases`].
#[derive(Debug)]
pub struct RedbIdempotentRepository(pub(super) NamespaceHandle);

fn owner_of(name: &[u8], held: &Held) -> Option<LeaseOwner> {
    held.get(name).filter(|(_, until)| *until > Instant::now()).map(|(owner, _)| *owner)
}

fn state(name: &[u8], tables: &Tables<'_>, held: &Held) -> Result<KeyState, redb::Error> {
    Ok(match (tables.has(name)?, owner_of(name, held)) {
        (true, _) => KeyState::Done,
        (false, Some(_)) => KeyState::InFlight,
        (false, None) => KeyState::Absent,
    })
}

fn end_of(lease: Duration) -> Instant {
    Instant::now() + Duration::from_millis(millis(lease))
}

fn claim(
    name: Vec<u8>,
    (owner, lease): (LeaseOwner, Duration),
    tables: &Tables<'_>,
    held: &mut Held,
) -> Result<Claim, redb::Error> {
    if tables.has(&name)? {
        return Ok(Claim::Done);
    }
    if owner_of(&name, held).is_some_and(|holder| holder != owner) {
        return Ok(Claim::InFlight);
    }
    held.insert(name, (owner, end_of(lease)));
    Ok(Claim::Acquired)
}

fn renew(name: Vec<u8>, (owner, lease): (LeaseOwner, Duration), held: &mut Held) -> bool {
    owner_of(&name, held) == Some(owner) && held.insert(name, (owner, end_of(lease))).is_some()
}

fn release(name: &[u8], owner: LeaseOwner, held: &mut Held) -> bool {
    owner_of(name, held) == Some(owner) && held.remove(name).is_some()
}

impl RedbIdempotentRepository {
    /// Gives the file's thread one request, in which `work` runs for each call.
    async fn read_each<A: Send + 'static, T: Send + 'static>(
        &self,
        calls: Vec<(&str, A)>,
        work: impl Fn(Vec<u8>, A, &Tables<'_>, &mut Held) -> Result<T, redb::Error> + Send + 'static,
    ) -> Answers<T> {
        let calls: Vec<_> =
            calls.into_iter().map(|(key, rest)| (self.0.name(Kind::Key, key), rest)).collect();
        let all = self.0.worker.read(move |tables, held| {
            calls.into_iter().map(|(name, rest)| work(name, rest, tables, held).map(Some)).collect()
        });
        all.await
    }
}

#[async_trait]
impl IdempotentRepository for RedbIdempotentRepository {
    fn name(&self) -> &str {
        &self.0.worker.name
    }

    fn is_local(&self) -> bool {
        true
    }

    fn key_retention(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.0.retention))
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        let name = self.0.name(Kind::Key, key);
        let retention = self.0.retention;
        self.0
            .worker
            .write(move |tables, held| {
                let is_new = state(&name, tables, held)? == KeyState::Absent;
                if is_new {
                    tables.write(&name, &[], retention)?;
                }
                Ok(is_new)
            })
            .await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0
            .worker
            .write(move |tables, held| {
                held.remove(&name);
                tables.remove(&name)
            })
            .await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        loop {
            let prefix = self.0.prefix(Kind::Key);
            let cleared = self.0.worker.write(move |tables, held| {
                held.retain(|name, _| !name.starts_with(&prefix));
                let names = tables.last_names(&prefix, BATCH)?;
                names.iter().try_for_each(|name| tables.remove(name)).map(|()| names.len())
            });
            if cleared.await? < BATCH {
                return Ok(());
            }
        }
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl Leases for RedbIdempotentRepository {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0.worker.read(move |tables, held| claim(name, (owner, lease), tables, held)).await
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0.worker.read(move |_, held| Ok(renew(name, (owner, lease), held))).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.confirm_all(&[key]).await
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        let names = self.0.names(Kind::Key, keys);
        let retention = self.0.retention;
        self.0
            .worker
            .write(move |tables, _| {
                for name in &names {
                    if !tables.has(name)? {
                        tables.write(name, &[], retention)?;
                    }
                }
                tables.confirmed.extend(names);
                Ok(())
            })
            .await
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0.worker.read(move |_, held| Ok(release(&name, owner, held))).await
    }

    async fn revoke(&self, key: &str) -> Result<bool, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0
            .worker
            .read(
                move |_, held| Ok(owner_of(&name, held).is_some() && held.remove(&name).is_some()),
            )
            .await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0.worker.read(move |tables, held| state(&name, tables, held)).await
    }

    fn max_batches(&self) -> usize {
        MAX_BATCHES
    }

    async fn claim_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<Claim> {
        let calls = calls.iter().map(|(key, owner, lease)| (*key, (*owner, *lease)));
        self.read_each(calls.collect(), claim).await
    }

    async fn renew_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<bool> {
        let calls = calls.iter().map(|(key, owner, lease)| (*key, (*owner, *lease)));
        self.read_each(calls.collect(), |name, lease, _, held| Ok(renew(name, lease, held))).await
    }

    async fn confirm_batch(&self, keys: &[&str]) -> Answers<()> {
        self.confirm_all(keys).await.map(|()| vec![Some(()); keys.len()])
    }

    async fn release_batch(&self, calls: &[(&str, LeaseOwner)]) -> Answers<bool> {
        self.read_each(calls.to_vec(), |name, owner, _, held| Ok(release(&name, owner, held))).await
    }

    async fn inspect_batch(&self, keys: &[&str]) -> Answers<KeyState> {
        let calls = keys.iter().map(|key| (*key, ())).collect();
        self.read_each(calls, |name, (), tables, held| state(&name, tables, held)).await
    }
}
