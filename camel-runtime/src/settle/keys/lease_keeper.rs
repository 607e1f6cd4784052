//! Renews the leases of one consumer from a task of its own, and knows how long each lasts.
//!
//! A message pays for a slot in a table, not for a timer, and a step that blocks its thread does
//! not hold up its own renewal while the runtime has another.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{KeyRules, KeyStore};
use crate::engine::task::{STRIPES, contain_panic, stripe};
use crate::telemetry::incidents::IncidentLog;
use crate::telemetry::logging::{LogLevel, log, quoted};
use crate::{CamelError, LeaseOwner, Text};

/// A lease is first renewed at the second tick that sees it, so short work never renews, and
/// five renewals can fail before it lapses.
const TICKS_PER_LEASE: u32 = 8;

/// How many leases a store has refused to renew, in the whole process. While it stays the same, a
/// lease can be lost only by the passing of time.
static REFUSALS: AtomicU64 = AtomicU64::new(0);

/// One idempotent consumer, as settling knows it: its store, its rules and its leases.
pub(crate) struct Consumer {
    pub(crate) store: Arc<KeyStore>,
    pub(crate) rules: KeyRules,
    stripes: [Arc<Stripe>; STRIPES],
    pub(super) lease: Duration,
}

#[repr(align(128))]
struct Stripe {
    store: Arc<KeyStore>,
    incidents: Arc<IncidentLog>,
    slots: Mutex<Slab<Slot>>,
}

struct Slot {
    key: Text,
    owner: LeaseOwner,
    /// Counted from before the store was asked, so the store's own count ends no sooner. It is
    /// `None` for a lease that is too long for the clock.
    valid_until: Option<Instant>,
    /// Ticks since the store last agreed that the lease is ours.
    age: u32,
    state: Renewal,
}

#[derive(Clone, Copy, PartialEq)]
enum Renewal {
    Idle,
    /// Sent when the slot had this age.
    Sent(u32),
    Lost,
    /// Lost, and counted as an incident.
    Reported,
}

impl Consumer {
    pub(crate) fn new(
        store: Arc<KeyStore>,
        incidents: &Arc<IncidentLog>,
        rules: KeyRules,
        lease: Duration,
    ) -> Self {
        let stripes = std::array::from_fn(|_| {
            Arc::new(Stripe {
                store: Arc::clone(&store),
                incidents: Arc::clone(incidents),
                slots: Mutex::default(),
            })
        });
        Self { store, rules, stripes, lease }
    }

    /// A handle on the store that renews nothing until [`KeptLease::keep`].
    #[inline]
    pub(super) fn handle(&self) -> KeptLease {
        KeptLease(LeaseWatch { stripe: Arc::clone(&self.stripes[stripe()]), slot: None })
    }

    #[inline]
    pub(super) fn lease_ends(&self, asked: Instant) -> Option<Instant> {
        asked.checked_add(self.lease)
    }

    pub(in crate::settle) fn tick(&self) -> Duration {
        self.lease / TICKS_PER_LEASE
    }

    pub(in crate::settle) fn incidents(&self) -> &IncidentLog {
        &self.stripes[0].incidents
    }

    pub(super) fn holds_any(&self) -> bool {
        self.stripes.iter().any(|stripe| !stripe.slots.lock().is_empty())
    }

    /// Renews until it is dropped.
    pub(super) async fn renew_leases(&self) {
        let mut renewals = JoinSet::new();
        loop {
            tokio::time::sleep(self.tick()).await;
            while renewals.try_join_next().is_some() {}
            for stripe in &self.stripes {
                for (index, key, owner) in stripe.tick() {
                    renewals.spawn(Arc::clone(stripe).renew(index, key, owner, self.lease));
                }
            }
        }
    }
}

impl Slot {
    fn is_lost_at(&mut self, now: Instant) -> bool {
        let was_lost = matches!(self.state, Renewal::Lost | Renewal::Reported);
        let has_lapsed = self.valid_until.is_some_and(|until| until <= now);
        if has_lapsed && !was_lost {
            self.state = Renewal::Lost;
        }
        was_lost || has_lapsed
    }
}

impl Stripe {
    /// Ages every slot, and returns those that are due for renewal.
    fn tick(&self) -> Vec<(usize, Text, LeaseOwner)> {
        let now = Instant::now();
        let mut due = Vec::new();
        for (index, slot) in self.slots.lock().iter_mut() {
            slot.age = slot.age.saturating_add(1);
            if !slot.is_lost_at(now) && slot.age > 1 && slot.state == Renewal::Idle {
                slot.state = Renewal::Sent(slot.age);
                due.push((index, slot.key.clone(), slot.owner));
            }
        }
        due
    }

    async fn renew(self: Arc<Self>, index: usize, key: Text, owner: LeaseOwner, lease: Duration) {
        let asked = Instant::now();
        let renewed = contain_panic(self.store.leases().renew(&key, owner, lease)).await;
        if let Err(error) = &renewed {
            let (key, error) = (quoted(&key), error.with_causes());
            let text = format_args!("cannot renew the lease on the key {key}: {error}");
            log(LogLevel::Warn, None, text);
        }
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(index).filter(|slot| slot.owner == owner && slot.key == key)
        else {
            return;
        };
        let Renewal::Sent(age_when_sent) = slot.state else { return };
        slot.state = Renewal::Idle;
        match renewed {
            Ok(true) => {
                slot.age -= age_when_sent;
                slot.valid_until = asked.checked_add(lease);
            }
            Ok(false) => {
                slot.state = Renewal::Lost;
                REFUSALS.fetch_add(1, Relaxed);
            }
            Err(_) => {}
        }
    }
}

/// How long some leases are sure to last. It spares the check before each step a look at each.
#[derive(Clone, Copy)]
pub(super) struct Validity {
    until: Option<Instant>,
    refusals: u64,
}

impl Validity {
    /// Make it before the leases are looked at, so that a refusal meanwhile is not missed.
    #[inline]
    pub(super) fn unlimited() -> Self {
        Self { until: None, refusals: REFUSALS.load(Relaxed) }
    }

    #[inline]
    pub(super) fn limit_to(&mut self, until: Option<Instant>) {
        self.until = self.until.zip(until).map(|(own, new)| own.min(new)).or(self.until).or(until);
    }

    pub(super) fn until(self) -> Option<Instant> {
        self.until
    }

    #[inline]
    pub(super) fn holds_at(self, now: Instant) -> bool {
        self.until.is_none_or(|until| now < until) && self.refusals == REFUSALS.load(Relaxed)
    }
}

/// A view of a lease that some exchange holds.
#[derive(Clone)]
pub(super) struct LeaseWatch {
    stripe: Arc<Stripe>,
    slot: Option<usize>,
}

impl LeaseWatch {
    /// Until when the lease is sure to last, which is `None` once it has been settled. It fails if
    /// the lease may have lapsed at `now`.
    pub(super) fn valid_until(
        &self,
        key: &Text,
        owner: LeaseOwner,
        now: Instant,
    ) -> Result<Option<Instant>, CamelError> {
        let mut slots = self.stripe.slots.lock();
        let slot = self.slot.and_then(|index| slots.get_mut(index));
        let Some(slot) = slot.filter(|slot| slot.owner == owner && slot.key == *key) else {
            return Ok(None);
        };
        if !slot.is_lost_at(now) {
            return Ok(slot.valid_until);
        }
        let is_news = std::mem::replace(&mut slot.state, Renewal::Reported) == Renewal::Lost;
        drop(slots);
        let error = CamelError::LeaseLost(key.to_string().into());
        if is_news {
            self.stripe.incidents.record(|count| &mut count.lost_leases, format_args!("{error}"));
        }
        Err(error)
    }

    /// The same with no check, for a caller that knows the lease to be held.
    pub(super) fn valid_until_so_far(&self) -> Option<Instant> {
        self.stripe.slots.lock().get(self.slot?)?.valid_until
    }
}

/// An exchange's hold on a key's store. Dropping it ends the renewals.
pub(super) struct KeptLease(LeaseWatch);

impl KeptLease {
    #[inline]
    pub(super) fn store(&self) -> &Arc<KeyStore> {
        &self.0.stripe.store
    }

    pub(super) fn incidents(&self) -> &IncidentLog {
        &self.0.stripe.incidents
    }

    /// Starts renewing a lease that `owner` has just acquired.
    #[inline]
    pub(super) fn keep(&mut self, key: Text, owner: LeaseOwner, valid_until: Option<Instant>) {
        let slot = Slot { key, owner, valid_until, age: 0, state: Renewal::Idle };
        self.0.slot = Some(self.0.stripe.slots.lock().insert(slot));
    }

    #[inline]
    pub(super) fn stop_renewing(&mut self) {
        if let Some(index) = self.0.slot.take() {
            self.0.stripe.slots.lock().try_remove(index);
        }
    }

    pub(super) fn watch(&self) -> LeaseWatch {
        self.0.clone()
    }

    pub(super) fn valid_until(
        &self,
        key: &Text,
        owner: LeaseOwner,
        now: Instant,
    ) -> Result<Option<Instant>, CamelError> {
        self.0.valid_until(key, owner, now)
    }

    pub(super) fn is_lost(&self) -> bool {
        let mut slots = self.0.stripe.slots.lock();
        let slot = self.0.slot.and_then(|index| slots.get_mut(index));
        slot.is_some_and(|slot| slot.is_lost_at(Instant::now()))
    }
}

impl Drop for KeptLease {
    #[inline]
    fn drop(&mut self) {
        self.stop_renewing();
    }
}
