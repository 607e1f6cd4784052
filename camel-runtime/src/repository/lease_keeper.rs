//! Renews the leases of one consumer from a task of its own.
//!
//! A message pays for a slot in a table, not for a timer, and a step that blocks its thread does
//! not hold up its own renewal while the runtime has another.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::task::JoinSet;

use super::{KeyStore, LeaseOwner};
use crate::Text;
use crate::engine::task::{STRIPES, contain_panic, stripe};
use crate::telemetry::incidents::IncidentLog;
use crate::telemetry::logging::{LogLevel, log, quoted};

/// A lease is first renewed at the second tick that sees it, so short work never renews, and
/// five renewals can fail before it lapses.
const TICKS_PER_LEASE: u32 = 8;

pub(crate) struct LeaseKeeper {
    stripes: [Arc<Stripe>; STRIPES],
    lease: Duration,
}

#[repr(align(128))]
struct Stripe {
    store: Arc<KeyStore>,
    incidents: Arc<IncidentLog>,
    slots: Mutex<Slab<Slot>>,
    /// How many slots are lost. Lets the check before each step skip the lock.
    lost: AtomicUsize,
}

struct Slot {
    key: Text,
    owner: LeaseOwner,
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
}

impl LeaseKeeper {
    pub(crate) fn new(
        store: &Arc<KeyStore>,
        incidents: &Arc<IncidentLog>,
        lease: Duration,
    ) -> Self {
        let stripes = std::array::from_fn(|_| {
            Arc::new(Stripe {
                store: Arc::clone(store),
                incidents: Arc::clone(incidents),
                slots: Mutex::default(),
                lost: AtomicUsize::new(0),
            })
        });
        Self { stripes, lease }
    }

    /// A handle on the store that renews nothing until [`KeptLease::keep`].
    #[inline]
    pub(crate) fn handle(&self) -> KeptLease {
        KeptLease { stripe: Arc::clone(&self.stripes[stripe()]), slot: None }
    }

    pub(super) fn tick(&self) -> Duration {
        self.lease / TICKS_PER_LEASE
    }

    pub(super) fn holds_any(&self) -> bool {
        self.stripes.iter().any(|stripe| !stripe.slots.lock().is_empty())
    }

    /// Renews until it is dropped.
    pub(crate) async fn run(&self) {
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

impl Stripe {
    /// Ages every slot, and returns those that are due for renewal.
    fn tick(&self) -> Vec<(usize, Text, LeaseOwner)> {
        let mut due = Vec::new();
        for (index, slot) in self.slots.lock().iter_mut() {
            slot.age = slot.age.saturating_add(1);
            if slot.age >= TICKS_PER_LEASE {
                self.lose(slot);
            } else if slot.age > 1 && slot.state == Renewal::Idle {
                slot.state = Renewal::Sent(slot.age);
                due.push((index, slot.key.clone(), slot.owner));
            }
        }
        due
    }

    async fn renew(self: Arc<Self>, index: usize, key: Text, owner: LeaseOwner, lease: Duration) {
        let renewed = contain_panic(self.store.leases().renew(&key, owner, lease)).await;
        if let Err(error) = &renewed {
            log(
                LogLevel::Warn,
                None,
                format_args!("cannot renew the lease on the key {}: {error}", quoted(&key)),
            );
        }
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(index).filter(|slot| slot.owner == owner && slot.key == key)
        else {
            return;
        };
        let Renewal::Sent(age_when_sent) = slot.state else { return };
        slot.state = Renewal::Idle;
        match renewed {
            Ok(true) => slot.age -= age_when_sent,
            Ok(false) => self.lose(slot),
            Err(_) => {}
        }
    }

    fn lose(&self, slot: &mut Slot) {
        if std::mem::replace(&mut slot.state, Renewal::Lost) != Renewal::Lost {
            self.lost.fetch_add(1, Relaxed);
        }
    }
}

/// An exchange's hold on a key's store. Dropping it ends the renewals.
pub(crate) struct KeptLease {
    stripe: Arc<Stripe>,
    slot: Option<usize>,
}

impl KeptLease {
    #[inline]
    pub(crate) fn store(&self) -> &KeyStore {
        &self.stripe.store
    }

    pub(crate) fn incidents(&self) -> &IncidentLog {
        &self.stripe.incidents
    }

    /// Starts renewing a lease that `owner` has just acquired.
    #[inline]
    pub(crate) fn keep(&mut self, key: Text, owner: LeaseOwner) {
        self.slot = Some(self.stripe.slots.lock().insert(Slot {
            key,
            owner,
            age: 0,
            state: Renewal::Idle,
        }));
    }

    #[inline]
    pub(crate) fn stop_renewing(&mut self) {
        let removed = self.slot.take().and_then(|index| self.stripe.slots.lock().try_remove(index));
        if removed.is_some_and(|slot| slot.state == Renewal::Lost) {
            self.stripe.lost.fetch_sub(1, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.stripe.lost.load(Relaxed) > 0
            && self.slot.is_some_and(|index| {
                self.stripe.slots.lock().get(index).is_some_and(|slot| slot.state == Renewal::Lost)
            })
    }
}

impl Drop for KeptLease {
    fn drop(&mut self) {
        self.stop_renewing();
    }
}
