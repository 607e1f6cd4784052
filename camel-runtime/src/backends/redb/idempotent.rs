use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::file_thread::Leases as Held;
use super::tables::{BATCH, Tables};
use super::{Kind, NamespaceHandle};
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

#[async_trait]
impl IdempotentRepository for RedbIdempotentRepository {
    fn name(&self) -> &str {
        &self.0.worker.name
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
        self.0
            .worker
            .read(move |tables, held| {
                if tables.has(&name)? {
                    return Ok(Claim::Done);
                }
                if owner_of(&name, held).is_some_and(|holder| holder != owner) {
                    return Ok(Claim::InFlight);
                }
                held.insert(name, (owner, end_of(lease)));
                Ok(Claim::Acquired)
            })
            .await
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let name = self.0.name(Kind::Key, key);
        self.0
            .worker
            .read(move |_, held| {
                let is_its = owner_of(&name, held) == Some(owner);
                Ok(is_its && held.insert(name, (owner, end_of(lease))).is_some())
            })
            .await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.confirm_all(&[key]).await
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        let names: Vec<Vec<u8>> = keys.iter().map(|key| self.0.name(Kind::Key, key)).collect();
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
        self.0
            .worker
            .read(move |_, held| {
                Ok(owner_of(&name, held) == Some(owner) && held.remove(&name).is_some())
            })
            .await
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
}
