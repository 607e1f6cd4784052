//! The idempotent keys of a stubbed database. A transaction holds its keys by leases that never lapse.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Server, StubTransaction};
use crate::repository::{DatabaseId, Transaction, Transactions};
use crate::{CamelError, Claim, IdempotentRepository, Leases, MemoryIdempotentRepository};

/// As long as a `PostgresStore` keeps a key by default.
const RETENTION: Duration = Duration::from_hours(7 * 24);

pub(super) struct StubKeys {
    server: Arc<Server>,
    keys: Arc<MemoryIdempotentRepository>,
}

impl StubKeys {
    pub(super) fn new(server: Arc<Server>) -> Self {
        Self { server, keys: Arc::new(MemoryIdempotentRepository::new().retention(RETENTION)) }
    }

    fn claim(&self, transaction: &StubTransaction, key: &str) -> Claim {
        // A transaction sees its own writes.
        if transaction.has_key(&self.keys, key) {
            return Claim::Done;
        }
        let hash = self.keys.hash(key);
        let claim =
            self.keys.claim_now(key, hash, transaction.owner, Duration::MAX, Instant::now());
        if claim == Claim::Acquired {
            transaction.add_key(&self.keys, key);
        }
        claim
    }
}

#[async_trait]
impl IdempotentRepository for StubKeys {
    fn name(&self) -> &str {
        &self.server.name
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.contains(key).await
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        self.keys.add(key).await
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.keys.remove(key).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.keys.clear().await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(&*self.keys)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }
}

#[async_trait]
impl Transactions for StubKeys {
    fn store(&self) -> DatabaseId {
        self.server.id
    }

    async fn begin(
        &self,
        key: &str,
        _lease: Duration,
    ) -> Result<Result<Arc<dyn Transaction>, Claim>, CamelError> {
        let transaction = StubTransaction::new(Arc::clone(&self.server));
        Ok(match self.claim(&transaction, key) {
            Claim::Acquired => Ok(Arc::new(transaction)),
            other => Err(other),
        })
    }

    async fn join(&self, transaction: &dyn Transaction, key: &str) -> Result<Claim, CamelError> {
        let open = StubTransaction::of(transaction).filter(|open| open.is_on(&self.server));
        let open = open
            .ok_or_else(|| CamelError::configuration("the open transaction is of another store"))?;
        open.count_key("key", &format!("{:p}", self.keys), key)?;
        Ok(self.claim(open, key))
    }
}

impl fmt::Debug for StubKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.server.name)
    }
}
