//! The key of an HTTP request with an `Idempotency-Key`. It is held outside the request's exchange,
//! because it is done only once the response has been kept.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::executor::Settlement;
use super::keys::{Consumer, Progress};
use super::ledger::Ledger;
use super::plan::{Handled, Outcome};
use super::{KeyRules, KeyStore, Renewals};
use crate::setup::Store;
use crate::{CamelError, Exchange, IdempotentRepository, LeaseOwner, Leases, Setup, Text};

/// The keys of a source that drops repeated requests itself.
pub struct RequestKeys(Arc<Consumer>);

impl RequestKeys {
    /// For the source's `prepare`. The context then renews the lease of each key that is held.
    pub fn register(
        setup: &mut Setup,
        repository: &Arc<dyn IdempotentRepository>,
        lease: Duration,
    ) -> Self {
        setup.use_store(Store::Keys(Arc::clone(repository)));
        let rules = KeyRules { eager: true, completion_eager: false, remove_on_failure: true };
        let incidents = &setup.resources.incidents;
        let consumer = Arc::new(Consumer::new(KeyStore::of(repository), incidents, rules, lease));
        setup.register_lifecycle(Arc::new(Renewals::of(&consumer)));
        Self(consumer)
    }

    /// Where keys are claimed.
    pub fn leases(&self) -> &dyn Leases {
        self.0.store.leases()
    }

    /// For a key that `owner` is about to claim.
    pub fn claiming<'a>(&'a self, key: &'a Text, owner: LeaseOwner) -> RequestKey<'a> {
        let mut ledger = Ledger::default();
        ledger.open().hold_unanswered(&self.0, key, owner);
        RequestKey { consumer: &self.0, key, owner, ledger }
    }
}

/// The key of one request. Dropping it releases the key.
pub struct RequestKey<'a> {
    consumer: &'a Consumer,
    key: &'a Text,
    owner: LeaseOwner,
    ledger: Ledger,
}

impl RequestKey<'_> {
    /// The store has said that the key is done, or is another's.
    pub fn refused(mut self) {
        self.ledger.open().keys.held.clear();
    }

    /// The store has granted the claim that was made at `asked`.
    pub fn acquired(&mut self, asked: Instant) {
        let pending = self.ledger.open();
        pending.keys.held.clear();
        pending.hold(self.consumer, self.key, self.owner, asked);
    }

    /// Makes the exchange start no step once the lease may have lapsed.
    pub fn cover(&self, exchange: &mut Exchange) {
        let keys = self.ledger.get().and_then(super::ledger::Pending::keys_to_inherit);
        exchange.ledger.open().keys.inherited = keys;
    }

    /// Ends if the lease is lost, after which a repeat of the request may be running elsewhere.
    pub async fn until_lost(&mut self) -> CamelError {
        let keys = &mut self.ledger.open().keys;
        loop {
            if let Err(lost) = keys.check_leases() {
                return *lost;
            }
            let tick = Instant::now() + self.consumer.tick();
            sleep_until(keys.valid_until().map_or(tick, |until| until.min(tick))).await;
        }
    }

    /// Confirms the key, or else releases it. The store is given `limit` for that.
    pub async fn settle(mut self, is_done: bool, limit: Duration) {
        for key in self.ledger.open().keys.held.iter_mut().filter(|_| is_done) {
            key.progress = Progress::Finished;
        }
        let outcome =
            if is_done { Outcome::Succeeded } else { Outcome::Handled(Handled::default()) };
        let settlement = Settlement::new(self.ledger.close(), outcome, None);
        if timeout(limit, settlement.run_to_end()).await.is_err() && is_done {
            self.consumer.incidents().record(
                |count| &mut count.unconfirmed_keys,
                format_args!(
                    "cannot confirm an Idempotency-Key, so a repeat may run again: no answer in {limit:?}"
                ),
            );
        }
    }
}
