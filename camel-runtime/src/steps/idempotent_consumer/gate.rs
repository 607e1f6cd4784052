//! Deciding whether an exchange may enter the block.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::stored_key::check_namespace;
use super::{InFlight, Options};
use crate::engine::task::BoxFuture;
use crate::exchange::keys::{HeldKey, Progress};
use crate::exchange::{Ledger, OpenBatches};
use crate::repository::{KeyStore, LeaseKeeper, Renewals, RepositoryId};
use crate::setup::{ConsumerFact, Fact, Store};
use crate::telemetry::meter::{Count, Meter};
use crate::{CamelError, Claim, Exchange, KeyState, LeaseOwner, Setup, Text};

const MIN_LEASE: Duration = Duration::from_millis(1);

/// A twin hears at once from its own process, and asks the store about others at these intervals.
pub(super) const FIRST_POLL: Duration = Duration::from_millis(5);
pub(super) const MAX_POLL: Duration = Duration::from_millis(250);

pub(super) struct Gate {
    pub(super) store: Arc<KeyStore>,
    pub(super) meter: Arc<Meter>,
    keeper: Arc<LeaseKeeper>,
    batches: Arc<OpenBatches>,
}

impl Gate {
    pub(super) fn prepare(options: &Options, setup: &mut Setup) -> Option<Self> {
        if options.lease < MIN_LEASE {
            setup.fault(format_args!(
                "`lease` is {:?}, and must be at least {MIN_LEASE:?}",
                options.lease
            ));
        }
        if let Some(namespace) = &options.namespace {
            setup.check(check_namespace(namespace));
        }
        let repository = options
            .repository
            .resolve(&setup.resources.idempotent_repositories, "idempotent repository");
        let repository = setup.check(repository)?;
        setup.note(Fact::Consumer(ConsumerFact {
            location: setup.position.location,
            repository: RepositoryId::of(&repository),
            repository_name: repository.name().to_owned(),
            has_leases: repository.leases().is_some(),
            namespace: options.namespace.as_ref().map(ToString::to_string),
            eager: options.eager,
            completion_eager: options.completion_eager
                || (options.transactional && !setup.is_in_transaction),
            discards_retries: !options.remove_on_failure || options.in_flight == InFlight::Skip,
            followed: setup.followed,
        }));
        setup.use_store(Store::Keys(Arc::clone(&repository)));
        let store = KeyStore::of(&repository);
        let keeper = Arc::new(LeaseKeeper::new(&store, &setup.resources.incidents, options.lease));
        setup.register_lifecycle(Arc::new(Renewals::of(&keeper)));
        Some(Self { store, meter: setup.meter(), keeper, batches: setup.resources.shared() })
    }

    /// Where the exchange now holds the key, or `None` for a duplicate.
    #[inline]
    pub(super) async fn enter(
        &self,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Result<Option<usize>, Box<CamelError>> {
        let (owner, ledger) = (exchange.id().0, &mut exchange.ledger);
        let entered =
            |held: &HeldKey| held.is(&self.store, key) && held.progress != Progress::Claiming;
        if let Some(index) = ledger.keys().iter().position(entered) {
            let held = &mut ledger.debts().keys[index];
            if held.is_to_be_replayed {
                return Ok(Some(index));
            }
            if held.progress != Progress::Failed || !held.remove_on_failure {
                return Ok(None);
            }
            held.progress = Progress::Working;
            return Ok(Some(index));
        }

        if ledger.inherits(Arc::as_ptr(&self.store).addr(), key) {
            return Ok(None);
        }

        let at_once = self
            .store
            .memory
            .as_ref()
            .filter(|_| options.eager)
            .map(|memory| memory.claim_now(key, owner, options.lease));
        let answer = if let Some(answer @ (Claim::Acquired | Claim::Done)) = at_once {
            answer
        } else {
            let unanswered = Unanswered { gate: self, options, key, owner, ledger };
            let mut answer = self.ask(options, key, owner).await?;
            if answer == Claim::InFlight && options.in_flight == InFlight::Wait {
                answer =
                    Box::pin(self.wait_for_twin(options, key, owner, unanswered.ledger)).await?;
            }
            std::mem::forget(unanswered);
            answer
        };

        match answer {
            Claim::Acquired => {
                Ok(Some(self.hold(options, key.clone(), owner, Progress::Working, ledger)))
            }
            Claim::InFlight if options.in_flight != InFlight::Skip => {
                Err(CamelError::KeyInFlight(key.to_string().into()).into())
            }
            Claim::InFlight | Claim::Done => Ok(None),
        }
    }

    #[inline]
    fn hold(
        &self,
        options: &Options,
        key: Text,
        owner: LeaseOwner,
        progress: Progress,
        ledger: &mut Ledger,
    ) -> usize {
        let mut lease = self.keeper.handle();
        if options.eager && progress == Progress::Working {
            lease.keep(key.clone(), owner);
        }
        let (leased, remove_on_failure) = (options.eager, options.remove_on_failure);
        let keys = &mut ledger.debts().keys;
        keys.push(HeldKey {
            key,
            owner,
            lease,
            progress,
            leased,
            remove_on_failure,
            result: None,
            is_to_be_replayed: false,
        });
        keys.len() - 1
    }

    #[inline]
    fn ask<'a>(
        &'a self,
        options: &Options,
        key: &'a str,
        owner: LeaseOwner,
    ) -> BoxFuture<'a, Result<Claim, CamelError>> {
        if options.eager {
            return self.store.leases().claim(key, owner, options.lease);
        }
        // Not `contains`: a key that another consumer has leased may yet be released.
        Box::pin(async {
            Ok(match self.store.leases().inspect(key).await? {
                KeyState::Absent => Claim::Acquired,
                KeyState::InFlight => Claim::InFlight,
                KeyState::Done => Claim::Done,
            })
        })
    }

    /// `InFlight` if `max_wait` runs out.
    async fn wait_for_twin(
        &self,
        options: &Options,
        key: &Text,
        owner: LeaseOwner,
        ledger: &mut Ledger,
    ) -> Result<Claim, CamelError> {
        let max_wait = options.max_wait.unwrap_or(options.lease.saturating_mul(2));
        let (began, watch) = (Instant::now(), self.store.watch(key));
        let mut poll = FIRST_POLL;
        loop {
            // The batch may be waiting for this very thread. So the twin goes on as a duplicate,
            // and is acknowledged only with that batch.
            if let Some(batch) =
                self.batches.holding(&(Arc::as_ptr(&self.store).addr(), key.clone()))
            {
                ledger.await_batch(batch);
                return Ok(Claim::Done);
            }
            let settled = watch.settled();
            let answer = self.ask(options, key, owner).await?;
            let left = max_wait.saturating_sub(began.elapsed());
            if answer == Claim::Acquired {
                self.meter.count(Count::LeaseTakeovers);
            }
            if answer != Claim::InFlight || left.is_zero() {
                return Ok(answer);
            }
            _ = tokio::time::timeout(poll.min(left), settled).await;
            poll = (poll * 2).min(MAX_POLL).min(options.lease);
        }
    }
}

/// A claim that may have taken effect. Dropping this, after an error, a panic or a cancellation,
/// leaves the key for settling to release.
struct Unanswered<'a> {
    gate: &'a Gate,
    options: &'a Options,
    key: &'a Text,
    owner: LeaseOwner,
    ledger: &'a mut Ledger,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let Self { gate, options, key, owner, ledger } = self;
        if !ledger.keys().iter().any(|held| held.is(&gate.store, key)) {
            gate.hold(options, key.clone(), *owner, Progress::Claiming, ledger);
        }
    }
}
