//! Deciding whether an exchange may enter the block.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::stored_key::{check_namespace, stored_key};
use super::{InFlight, Options};
use crate::exchange::keys::{HeldKey, Progress};
use crate::expression::Key;
use crate::repository::{KeyStore, LeaseKeeper, RepositoryId};
use crate::setup::{ConsumerFact, Fact};
use crate::{
    BoxError, CamelError, Claim, Exchange, KeyState, LeaseOwner, Setup, StepLifecycle, Text,
};

const SHORTEST_LEASE: Duration = Duration::from_millis(1);

/// A twin hears at once from its own process, and asks the store about others at these intervals.
const FIRST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(250);

pub(super) struct Gate {
    store: Arc<KeyStore>,
    keeper: Arc<LeaseKeeper>,
}

impl Gate {
    pub(super) fn prepare(options: &Options, setup: &mut Setup) -> Option<Self> {
        if options.lease < SHORTEST_LEASE {
            setup.fault(format_args!(
                "`lease` is {:?}, and must be at least {SHORTEST_LEASE:?}",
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
            repository: RepositoryId::of(&repository),
            repository_name: repository.name().to_owned(),
            has_leases: repository.leases().is_some(),
            namespace: options.namespace.as_ref().map(ToString::to_string),
            eager: options.eager,
            completion_eager: options.completion_eager,
            discards_retries: !options.remove_on_failure || options.in_flight == InFlight::Skip,
            followed: setup.followed,
        }));
        let store = KeyStore::of(&repository);
        let keeper = Arc::new(LeaseKeeper::new(&store, &setup.resources.incidents, options.lease));
        setup.register_lifecycle(Arc::new(Renewals {
            keeper: Arc::clone(&keeper),
            task: Mutex::default(),
        }));
        Some(Self { store, keeper })
    }

    /// Where the exchange now holds the key, or `None` for a duplicate.
    pub(super) async fn enter(
        &self,
        options: &Options,
        key: Key,
        exchange: &mut Exchange,
    ) -> Result<Option<usize>, CamelError> {
        let key = stored_key(options.namespace.as_ref(), key);
        let owner = exchange.id().0;
        let keys = &mut exchange.ledger.debts().keys;
        let already = keys
            .iter()
            .position(|held| held.key == key && std::ptr::eq(held.lease.store(), &*self.store));
        let index = already.unwrap_or_else(|| {
            // Noted before the store is asked, so that a lost reply or a dropped future releases it.
            keys.push(HeldKey {
                key,
                owner,
                lease: self.keeper.handle(),
                progress: Progress::Claiming,
                leased: options.eager,
                remove_on_failure: options.remove_on_failure,
            });
            keys.len() - 1
        });

        let held = &mut keys[index];
        match held.progress {
            Progress::Claiming => {
                let mut answer = self.ask(options, &held.key, owner).await?;
                if answer == Claim::InFlight && options.in_flight == InFlight::Wait {
                    answer = Box::pin(self.wait_for_twin(options, &held.key, owner)).await?;
                }
                if answer != Claim::Acquired {
                    let refused = keys.remove(index);
                    let is_duplicate = answer == Claim::Done || options.in_flight == InFlight::Skip;
                    return if is_duplicate {
                        Ok(None)
                    } else {
                        Err(CamelError::KeyInFlight(refused.key.to_string()))
                    };
                }
                if options.eager {
                    held.leased = true;
                    held.lease.keep(held.key.clone(), owner);
                }
            }
            Progress::Failed if held.remove_on_failure => {}
            _ => return Ok(None),
        }
        held.progress = Progress::Working;
        Ok(Some(index))
    }

    async fn ask(
        &self,
        options: &Options,
        key: &str,
        owner: LeaseOwner,
    ) -> Result<Claim, CamelError> {
        if options.eager {
            return self.store.leases().claim(key, owner, options.lease).await;
        }
        // Not `contains`: a key that another consumer has leased may yet be released.
        Ok(match self.store.leases().inspect(key).await? {
            KeyState::Absent => Claim::Acquired,
            KeyState::InFlight => Claim::InFlight,
            KeyState::Done => Claim::Done,
        })
    }

    /// `InFlight` if `max_wait` runs out.
    async fn wait_for_twin(
        &self,
        options: &Options,
        key: &Text,
        owner: LeaseOwner,
    ) -> Result<Claim, CamelError> {
        let max_wait = options.max_wait.unwrap_or(options.lease.saturating_mul(2));
        let (began, watch) = (Instant::now(), self.store.watch(key));
        let mut poll = FIRST_POLL;
        loop {
            let settled = watch.settled();
            let answer = self.ask(options, key, owner).await?;
            let left = max_wait.saturating_sub(began.elapsed());
            if answer != Claim::InFlight || left.is_zero() {
                return Ok(answer);
            }
            _ = tokio::time::timeout(poll.min(left), settled).await;
            poll = (poll * 2).min(LONGEST_POLL).min(options.lease);
        }
    }
}

/// Runs a consumer's keeper for as long as the context runs.
struct Renewals {
    keeper: Arc<LeaseKeeper>,
    task: Mutex<Option<JoinHandle<()>>>,
}

#[async_trait]
impl StepLifecycle for Renewals {
    fn name(&self) -> &'static str {
        "lease renewal"
    }

    async fn start(&self) -> Result<(), BoxError> {
        let keeper = Arc::clone(&self.keeper);
        *self.task.lock() = Some(tokio::spawn(async move { keeper.run().await }));
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let task = self.task.lock().take();
        if let Some(task) = task {
            task.abort();
            _ = task.await;
        }
        Ok(())
    }
}
