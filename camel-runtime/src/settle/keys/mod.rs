//! The idempotent keys in a ledger, from the claim to the confirmation.

mod block;
mod confirm;
mod held;
mod inherited;
mod lease_keeper;
mod renewals;
#[allow(dead_code, reason = "some of it is for back ends")]
mod source_key;
mod store;
mod waits;

pub(crate) use block::{BlockId, Entry, KeyRules, OpenClaim};
pub(super) use held::{HeldKey, Progress};
pub(super) use inherited::Inherited;
pub(crate) use lease_keeper::Consumer;
pub(crate) use renewals::Renewals;
pub(crate) use source_key::Cover;
pub use source_key::{SourceKey, SourceKeys};
pub(super) use store::KeyId;
pub(crate) use store::KeyStore;
pub(crate) use waits::KeyWaits;

use std::sync::Arc;

use lease_keeper::Validity;
use tokio::time::Instant;

use super::ledger::Stamp;
use crate::{CamelError, Exchange};

#[derive(Default)]
pub(super) struct Keys {
    /// In the order of their claims. A key keeps its place until the exchange settles.
    pub(super) held: Vec<HeldKey>,
    /// The keys of the exchange's parents or, for a batch, of its inputs.
    pub(super) inherited: Option<Arc<Inherited>>,
    /// What the last look at all the leases found. It is `None` when another look is due.
    validity: Option<Validity>,
    /// Whether the clock was read for a claim a moment ago, with no step or wait since, and all the
    /// leases held then. That reading stands for the check before the block's first step.
    is_just_checked: bool,
}

impl Keys {
    #[inline]
    pub(super) fn reset(&mut self) {
        self.inherited = None;
        self.validity = None;
        self.is_just_checked = false;
    }

    /// Takes over keys from children, as if their blocks had run in this exchange at `now`.
    pub(super) fn take_over(&mut self, keys: impl Iterator<Item = HeldKey>, now: Stamp) {
        for mut key in keys {
            key.stamp = now;
            key.result = None;
            key.within = None;
            self.held.push(key);
            self.validity = None;
        }
    }

    /// Until when the last check found all the leases sure to last.
    pub(super) fn valid_until(&self) -> Option<Instant> {
        self.validity?.until()
    }

    // Inlined, it would be repeated before every step of every route.
    #[inline(never)]
    pub(super) fn check_leases(&mut self) -> Result<(), Box<CamelError>> {
        if self.held.is_empty() && self.inherited.is_none() {
            return Ok(());
        }
        if std::mem::take(&mut self.is_just_checked) {
            return Ok(());
        }
        // The clock is read each time, because a process that was frozen has had no timer fire.
        let now = Instant::now();
        if self.validity.is_some_and(|validity| validity.holds_at(now)) {
            return Ok(());
        }
        self.check_each_lease(now)
    }

    #[inline(never)]
    fn check_each_lease(&mut self, now: Instant) -> Result<(), Box<CamelError>> {
        let mut validity = Validity::unlimited();
        for key in self.held.iter().filter(|key| key.is_active()) {
            validity.limit_to(key.lease.valid_until(&key.key, key.owner, now)?);
        }
        if let Some(inherited) = &self.inherited {
            validity.limit_to(inherited.valid_until(now)?);
        }
        self.validity = Some(validity);
        Ok(())
    }
}

impl Exchange {
    /// Fails if a lease that the exchange works under may have lapsed.
    #[inline(always)]
    pub(crate) fn check_leases(&mut self) -> Result<(), Box<CamelError>> {
        self.ledger.get_mut().map_or(Ok(()), |pending| pending.keys.check_leases())
    }
}
