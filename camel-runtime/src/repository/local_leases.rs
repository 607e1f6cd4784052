use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{
    Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, MemoryIdempotentRepository,
};
use crate::CamelError;

/// Leases for a repository that has none: keys in flight stay in this process, and the
/// repository hears of a key only when it is done.
pub(crate) struct LocalLeases {
    done: Arc<dyn IdempotentRepository>,
    in_flight: MemoryIdempotentRepository,
}

impl LocalLeases {
    pub(crate) fn new(done: Arc<dyn IdempotentRepository>) -> Self {
        Self { done, in_flight: MemoryIdempotentRepository::new() }
    }
}

#[async_trait]
impl Leases for LocalLeases {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        // `done` is checked before claiming, so that a duplicate of a done key never takes a lease,
        // which another duplicate would see as in flight.
        if self.done.contains(key).await? {
            return Ok(Claim::Done);
        }
        let claim = self.in_flight.claim(key, owner, lease).await?;
        // `done` is checked again, because the last owner may have confirmed the key before this
        // claim.
        if claim == Claim::Acquired && self.done.contains(key).await? {
            self.in_flight.release(key, owner).await?;
            return Ok(Claim::Done);
        }
        Ok(claim)
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        self.in_flight.renew(key, owner, lease).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.done.add(key).await?;
        self.in_flight.remove(key).await
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        self.in_flight.release(key, owner).await
    }

    async fn revoke(&self, key: &str) -> Result<bool, CamelError> {
        self.in_flight.revoke(key).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let local = self.in_flight.inspect(key).await?;
        Ok(if self.done.contains(key).await? { KeyState::Done } else { local })
    }
}
