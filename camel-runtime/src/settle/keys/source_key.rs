//! A lease that a source or a whole route works under: that of a file, or of an `exclusive` route.
//!
//! No exchange owns it, so none settles it. The exchanges that it covers treat it as a key of their
//! parent, and so start no step once it may have lapsed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::lease_keeper::KeptLease;
use super::{Consumer, Inherited, KeyRules, KeyStore, Renewals};
use crate::engine::task::{contain_panic, spawn_cleanup};
use crate::setup::Store;
use crate::telemetry::logging::quoted;
use crate::{CamelError, Claim, Exchange, IdempotentRepository, LeaseOwner, Leases, Setup, Text};

const MIN_LEASE: Duration = Duration::from_millis(100);
const MAX_LEASE: Duration = Duration::from_hours(24);

/// The leases that one source or route takes in an idempotent repository.
pub struct SourceKeys(Arc<Consumer>);

/// One lease. It is renewed until it is dropped, which releases it in the background.
pub struct SourceKey {
    key: Text,
    owner: LeaseOwner,
    lease: KeptLease,
    cover: Cover,
    /// Whether the store may have the lease under this owner.
    may_be_held: AtomicBool,
    /// Tells the work that outlives this, such as a batch in a called route, that the lease was lost.
    was_lost: Arc<AtomicBool>,
}

/// The leases, other than its own, that an exchange works under.
#[derive(Clone, Default)]
pub(crate) struct Cover(Option<Arc<Inherited>>);

impl SourceKeys {
    /// The default length of a lease.
    pub const LEASE: Duration = Duration::from_secs(30);

    /// For `prepare`. The context then checks the repository, and renews each lease that is held.
    ///
    /// # Errors
    /// If `lease` is too short or too long.
    pub fn register(
        setup: &mut Setup,
        repository: &Arc<dyn IdempotentRepository>,
        lease: Duration,
    ) -> Result<Self, CamelError> {
        if !(MIN_LEASE..=MAX_LEASE).contains(&lease) {
            return Err(CamelError::configuration("`lease` must be from 100ms to 24h"));
        }
        setup.use_store(Store::Keys(Arc::clone(repository)));
        let rules = KeyRules { eager: true, completion_eager: false, remove_on_failure: true };
        let incidents = &setup.resources.incidents;
        let consumer = Arc::new(Consumer::new(KeyStore::of(repository), incidents, rules, lease));
        setup.register_lifecycle(Arc::new(Renewals::of(&consumer)));
        Ok(Self(consumer))
    }

    /// The repository, for keys that need no lease.
    #[must_use]
    pub fn leases(&self) -> &dyn Leases {
        self.0.store.leases()
    }

    /// Takes the lease on `key`, or returns `None` if another owner has it.
    ///
    /// # Errors
    /// If the repository fails, or somebody has marked the key as done.
    pub async fn claim(&self, key: Text) -> Result<Option<SourceKey>, CamelError> {
        // It is made before the call, so that a claim whose answer is lost is released.
        let mut held = SourceKey {
            key,
            owner: LeaseOwner::unique(),
            lease: self.0.handle(),
            cover: Cover::default(),
            may_be_held: true.into(),
            was_lost: Arc::default(),
        };
        let asked = Instant::now();
        let claim = contain_panic(self.leases().claim(&held.key, held.owner, self.0.lease)).await?;
        *held.may_be_held.get_mut() = claim == Claim::Acquired;
        match claim {
            Claim::Acquired => {}
            Claim::InFlight => return Ok(None),
            Claim::Done => {
                return Err(CamelError::configuration(format!(
                    "the key {} is marked as done, so nobody can lease it; remove it from the repository",
                    quoted(&held.key)
                )));
            }
        }
        held.lease.keep(held.key.clone(), held.owner, self.0.lease_ends(asked));
        let id = self.0.store.id_of(&held.key);
        let was_lost = Arc::clone(&held.was_lost);
        let inherited = Inherited::of_lease(id, held.owner, held.lease.watch(), was_lost);
        held.cover = Cover(Some(Arc::new(inherited)));
        Ok(Some(held))
    }
}

impl SourceKey {
    /// How long the lease is sure to last. It is zero for good once the lease may have lapsed.
    #[must_use]
    pub fn time_left(&self) -> Duration {
        let now = Instant::now();
        let until = self.lease.valid_until(&self.key, self.owner, now).ok().flatten();
        until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Makes the exchange start no step once the lease may have lapsed.
    pub fn cover(&self, exchange: &mut Exchange) {
        self.cover.put_on(exchange);
    }

    /// Frees the key for others. If the repository fails, they wait for the lease to lapse.
    pub async fn release(&self) {
        let leases = self.lease.store().leases();
        let released = contain_panic(leases.release(&self.key, self.owner)).await;
        self.may_be_held.store(false, Relaxed);
        if let Err(error) = released {
            self.lease.incidents().record(
                |count| &mut count.unreleased_keys,
                format_args!(
                    "cannot release the key {}, which waits for its lease to lapse: {}",
                    quoted(&self.key),
                    error.with_causes()
                ),
            );
        }
    }
}

impl Drop for SourceKey {
    fn drop(&mut self) {
        self.was_lost.store(self.lease.is_lost(), Relaxed);
        if *self.may_be_held.get_mut() {
            let store = Arc::clone(self.lease.store());
            let key = self.key.clone();
            let owner = self.owner;
            spawn_cleanup(
                async move { _ = contain_panic(store.leases().release(&key, owner)).await },
            );
        }
    }
}

impl Cover {
    /// What covers an exchange that has not begun.
    pub(crate) fn of(exchange: &Exchange) -> Self {
        Self(exchange.ledger.get().and_then(|pending| pending.keys.inherited.clone()))
    }

    /// For an exchange that has not begun. It keeps any cover that it has.
    pub(crate) fn put_on(&self, exchange: &mut Exchange) {
        let Some(added) = self.0.clone() else { return };
        let inherited = &mut exchange.ledger.open().keys.inherited;
        *inherited = Some(match inherited.take() {
            Some(earlier) => Arc::new(Inherited::of_both(earlier, added)),
            None => added,
        });
    }
}
