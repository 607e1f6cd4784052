//! Where payloads and idempotent keys are kept.

mod batching;
mod capacity;
mod claim_check;
mod clock;
#[cfg(feature = "testing")]
pub mod contract;
mod database_stub;
mod history;
mod idempotent;
mod key_hasher;
mod key_table;
mod local_leases;
mod memory_claim_check;
mod memory_idempotent;
mod registry;
mod sharding;
#[allow(missing_docs, clippy::missing_errors_doc)]
mod transactions;

pub use batching::{AbandonedCalls, Answers, Call, CallQueue, MAX_BATCH_CALLS, SendBatch};
pub(crate) use batching::{BatchedLeases, BatchedPayloads};
pub use claim_check::ClaimCheckRepository;
pub use claim_check::{empty_stack, no_payload};
pub use database_stub::{DatabaseStub, StubTransaction};
pub use idempotent::{Claim, IdempotentRepository, KeyState, LeaseOwner, Leases};
pub(crate) use local_leases::LocalLeases;
pub use memory_claim_check::MemoryClaimCheckRepository;
pub use memory_idempotent::MemoryIdempotentRepository;
pub use registry::{
    ClaimCheckRegistry, IdempotentRegistry, NamedRegistry, SharedClaimCheckRegistry,
    SharedIdempotentRegistry,
};
pub(crate) use sharding::KeyHash;
pub use transactions::{DatabaseId, Transaction, Transactions, check_key_count};

use std::sync::Arc;

/// The name of the memory repositories, and the one that a step uses by default.
pub(crate) const MEMORY: &str = "memory";

/// Tells repositories apart. Names cannot: one may be registered under several, or under none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RepositoryId(usize);

impl RepositoryId {
    #[inline]
    pub(crate) fn of<R: ?Sized>(repository: &Arc<R>) -> Self {
        Self(Arc::as_ptr(repository).addr())
    }
}
