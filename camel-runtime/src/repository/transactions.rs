//! A store that can record a key in the same transaction as the work.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::{CamelError, Claim};

/// Equal for repositories and outboxes whose writes can be in one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DatabaseId(u64);

impl DatabaseId {
    /// An id that no other database in this process has.
    pub fn unique() -> Self {
        use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Refuses a transaction that has taken too many keys. Each is a lock on the server, whose table of
/// locks is shared, and by default holds about 6,400.
pub fn check_key_count(count: usize) -> Result<(), CamelError> {
    const MAX_KEYS: usize = 1000;
    if count <= MAX_KEYS {
        return Ok(());
    }
    let limit =
        format!("a transaction takes at most {MAX_KEYS} keys, of outboxes and inner consumers");
    Err(CamelError::LimitExceeded(limit.into()))
}

/// What an idempotent repository needs for `transactional = true`.
#[async_trait]
pub trait Transactions: Send + Sync {
    /// The database that the keys are in.
    fn store(&self) -> DatabaseId;

    /// Opens a transaction that records the key. The store ends it if this process is silent for
    /// `lease`. The inner error says that the key is done or in flight, so none was opened.
    async fn begin(
        &self,
        key: &str,
        lease: Duration,
    ) -> Result<Result<Arc<dyn Transaction>, Claim>, CamelError>;

    /// Puts the key into a transaction that is open.
    async fn join(&self, transaction: &dyn Transaction, key: &str) -> Result<Claim, CamelError>;
}

/// An open transaction. Dropping it rolls it back.
#[async_trait]
pub trait Transaction: Any + Send + Sync {
    /// Marks a savepoint, and returns its depth.
    fn mark(&self) -> usize;

    /// Forgets the mark at this depth, and any after it.
    fn forget(&self, depth: usize);

    /// Undoes what was done since the mark at this depth.
    async fn roll_back_to(&self, depth: usize) -> Result<(), CamelError>;

    /// The outage to report in place of `error`, if this transaction cannot be used after `error`.
    fn broken_by(&self, error: &CamelError) -> Option<CamelError>;

    /// Keeps the store from timing the transaction out. Returns only if the transaction is lost.
    async fn keep_alive(&self) -> CamelError;

    /// Ends the transaction, and keeps its work.
    async fn commit(&self) -> Result<(), CamelError>;

    /// Ends the transaction, and undoes its work.
    async fn roll_back(&self);
}
