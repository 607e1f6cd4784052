use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use crate::engine::task::all_at_once;
use crate::{CamelError, StepLifecycle};

/// Remembers which keys have been seen.
///
/// Report an outage with [`CamelError::repository`]. Every call must return in bounded time.
#[async_trait]
pub trait IdempotentRepository: Any + Send + Sync + fmt::Debug {
    /// The name that logs and errors use.
    fn name(&self) -> &str;

    /// Whether the key is done or in flight.
    async fn contains(&self, key: &str) -> Result<bool, CamelError>;

    /// Marks an absent key done, atomically. True if it was absent.
    async fn add(&self, key: &str) -> Result<bool, CamelError>;

    /// Forgets a key, whatever its state. A missing key is not an error.
    async fn remove(&self, key: &str) -> Result<(), CamelError>;

    /// Forgets every key.
    async fn clear(&self) -> Result<(), CamelError>;

    /// The repository's leases, if it has them. Without them keys in flight are known only within
    /// one process, so concurrent duplicates in two processes can both run.
    fn leases(&self) -> Option<&dyn Leases> {
        None
    }

    /// Whether only one process can use it. A hazard depends on this.
    #[doc(hidden)]
    fn is_local(&self) -> bool {
        false
    }

    /// How long a done key lasts, through restarts, if that is known. A hazard depends on this.
    #[doc(hidden)]
    fn key_retention(&self) -> Option<Duration> {
        None
    }

    #[doc(hidden)]
    fn transactions(&self) -> Option<&dyn super::Transactions> {
        None
    }

    /// What the context starts and shuts down for a route that uses this repository.
    fn lifecycle(&self) -> Option<Arc<dyn StepLifecycle>> {
        None
    }
}

/// Knows a key as absent, in flight or done, so that a crash does not turn a redelivery into a
/// duplicate. Each operation is atomic, and time is the store's own.
///
/// # Batches
///
/// If [`max_batches`](Self::max_batches) is above zero, calls of one kind that wait at the same time
/// go to the method whose name ends in `_batch`. It gets up to 500 calls, whose keys all differ, and
/// returns their answers in order. The batch need not be atomic.
///
/// A call on an idle store is made alone, and so is one whose answer is `None` or missing. Answer so for a key that is damaged
/// or locked, so that it does not fail or hold up the others. An outage fails every call. After any
/// other error or a panic, each is made alone.
#[async_trait]
pub trait Leases: Send + Sync {
    /// Takes an absent key for `lease`. A lapsed lease counts as absent. An owner that already
    /// holds the key acquires it again, so a lost reply can be retried.
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError>;

    /// Makes the lease last `lease` from now. False if `owner` does not hold it, or it has lapsed.
    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError>;

    /// Marks the key done, whoever holds it. Confirming a done key changes nothing.
    async fn confirm(&self, key: &str) -> Result<(), CamelError>;

    /// Confirms the keys of a batch. It need not be atomic: after an error it is called again.
    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        const AT_ONCE: usize = 64;
        for some in keys.chunks(AT_ONCE) {
            all_at_once(some.iter().map(|key| self.confirm(key)).collect()).await?;
        }
        Ok(())
    }

    /// Makes the key absent. False, with no change, if `owner` does not hold it.
    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError>;

    /// Makes a key in flight absent, whoever holds it. False, with no change, if it is done or absent.
    ///
    /// Only an operator asks for this, and by default it is refused.
    async fn revoke(&self, _key: &str) -> Result<bool, CamelError> {
        Err(CamelError::configuration(
            "this repository cannot free a key for another owner; wait for its lease to lapse",
        ))
    }

    /// The state of a key.
    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError>;

    /// How many [batches](Self#batches) of each kind the store is given at once. With the default,
    /// zero, it gets none. It is read when the first context that uses the repository starts.
    fn max_batches(&self) -> usize {
        0
    }

    /// [`claim`](Self::claim) for a [batch](Self#batches). By default it answers no call.
    async fn claim_batch(
        &self,
        _calls: &[(&str, LeaseOwner, Duration)],
    ) -> Result<Vec<Option<Claim>>, CamelError> {
        Ok(Vec::new())
    }

    /// [`renew`](Self::renew) for a [batch](Self#batches). By default it answers no call.
    async fn renew_batch(
        &self,
        _calls: &[(&str, LeaseOwner, Duration)],
    ) -> Result<Vec<Option<bool>>, CamelError> {
        Ok(Vec::new())
    }

    /// [`confirm`](Self::confirm) for a [batch](Self#batches). By default it calls
    /// [`confirm_all`](Self::confirm_all), and answers no call if that fails.
    async fn confirm_batch(&self, keys: &[&str]) -> Result<Vec<Option<()>>, CamelError> {
        Ok(vec![self.confirm_all(keys).await.ok(); keys.len()])
    }

    /// [`release`](Self::release) for a [batch](Self#batches). By default it answers no call.
    async fn release_batch(
        &self,
        _calls: &[(&str, LeaseOwner)],
    ) -> Result<Vec<Option<bool>>, CamelError> {
        Ok(Vec::new())
    }

    /// [`inspect`](Self::inspect) for a [batch](Self#batches). By default it answers no call.
    async fn inspect_batch(&self, _keys: &[&str]) -> Result<Vec<Option<KeyState>>, CamelError> {
        Ok(Vec::new())
    }
}

/// The answer to [`Leases::claim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The caller now holds the key.
    Acquired,
    /// Another owner holds it.
    InFlight,
    /// Its work has been confirmed.
    Done,
}

/// The answer to [`Leases::inspect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// Never seen, released, lapsed or expired.
    Absent,
    /// Leased.
    InFlight,
    /// Confirmed.
    Done,
}

/// Who holds a lease. It displays as 32 hexadecimal digits, which is how a store should keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LeaseOwner {
    serial: u64,
}

impl LeaseOwner {
    /// An owner that no other call, in any process, returns.
    #[must_use]
    #[inline]
    pub fn unique() -> Self {
        // Threads take serials in blocks, so that they rarely touch the shared counter.
        const BLOCK: u64 = 1 << 16;
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });

        let mut serial = NEXT.get();
        if serial.is_multiple_of(BLOCK) {
            serial = BLOCKS.fetch_add(BLOCK, Ordering::Relaxed);
        }
        NEXT.replace(serial + 1);
        Self { serial }
    }
}

impl fmt::Display for LeaseOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        static PROCESS: LazyLock<u64> =
            LazyLock::new(|| RandomState::new().hash_one((std::process::id(), SystemTime::now())));
        write!(f, "{:016x}{:016x}", *PROCESS, self.serial)
    }
}
