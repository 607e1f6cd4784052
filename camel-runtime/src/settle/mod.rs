//! Settling: what an exchange owes the stores and its source, and how that is paid or undone.
//!
//! Each exchange has a ledger, whose contents only this module can see. A step tells it what
//! happened: a key is held, a payload was taken, a batch was joined. When the steps are over,
//! [`plan`] turns the ledger and the outcome into a plan, and [`executor`] carries that out. The
//! same two serve a whole message, a part of one, a batch, and an HTTP request with an
//! `Idempotency-Key`.
//!
//! A step that runs a block opens a [`Scope`] around it. If the block is given up, the scope
//! restores the message and marks the entries that were made in it as abandoned. Whatever runs
//! next (a retry, a handler or the executor) first waits until they are undone.
//!
//! # Invariants
//!
//! These hold for every route, however its steps are nested. `tests/system/simulation` checks them.
//!
//! 1. An input is acknowledged only when all that it would do with no fault has been done, or a
//!    handler or a dead letter has taken it. The same goes for a duplicate of it.
//! 2. No sink gets a message that the route could not make, such as the scratch body of a look-up
//!    or another branch's message.
//! 3. A ticket that has been sent on has its payload.
//! 4. A worker starts no step of an idempotent block once its lease may have lapsed. A key whose
//!    block failed is no duplicate.
//! 5. Equal keys under `ordered_by`, and the records of a partition, reach each step in order, also
//!    after a failure.
//! 6. When the faults end, every input settles, no key stays in flight, and `stop()` returns.
//! 7. A route that cannot keep one of these raises a hazard.

mod batches;
mod children;
mod executor;
mod keys;
mod ledger;
mod payloads;
mod plan;
mod receipt;
mod reply;
#[allow(dead_code, reason = "it is for back ends")]
mod request;
mod retry;
mod run;
mod scope;
mod transaction;

pub(crate) use batches::{AggregatorId, BatchInputs, Batches, SharedOutcome};
pub(crate) use children::{Children, Parent};
pub(crate) use keys::{
    BlockId, Consumer, Cover, Entry, KeyRules, KeyStore, KeyWaits, OpenClaim, Renewals,
};
pub use keys::{SourceKey, SourceKeys};
pub(crate) use ledger::Ledger;
pub(crate) use payloads::{OnFailure, PayloadStore};
pub(crate) use plan::{DeadLetter, Handled, Outcome};
pub(crate) use receipt::{KeptReceipt, Receipt};
pub use request::{RequestKey, RequestKeys};
pub use retry::with_retries_if;
pub(crate) use run::{Unsettled, begin_supervised, refuse, run_and_settle, supervised};
pub(crate) use scope::{Restore, RouteEntry, Scope};
pub(crate) use transaction::Mark;
