use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::{Claim, KeyState, LeaseOwner, Leases};

/// Hides that a repository takes batches.
#[derive(Debug)]
pub struct OneByOne<R>(pub Arc<R>);

#[async_trait]
impl<R: IdempotentRepository + Leases> IdempotentRepository for OneByOne<R> {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.0.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.0.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.0.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.0.clear().await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

#[async_trait]
impl<R: Leases> Leases for OneByOne<R> {
    async fn claim(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<Claim, CamelError> {
        self.0.claim(key, by, lease).await
    }

    async fn renew(&self, key: &str, by: LeaseOwner, lease: Duration) -> Result<bool, CamelError> {
        self.0.renew(key, by, lease).await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.0.confirm(key).await
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        self.0.confirm_all(keys).await
    }

    async fn release(&self, key: &str, by: LeaseOwner) -> Result<bool, CamelError> {
        self.0.release(key, by).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        self.0.inspect(key).await
    }
}
