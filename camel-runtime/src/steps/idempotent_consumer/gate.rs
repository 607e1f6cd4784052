//! Deciding whether an exchange may enter the block.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::stored_key::check_namespace;
use super::{InFlight, Options};
use crate::engine::backoff::Backoff;
use crate::engine::task::BoxFuture;
use crate::engine::window::{KeysUse, Shared, Slot, Stage};
use crate::repository::RepositoryId;
use crate::settle::{Batches, Consumer, Entry, KeyRules, KeyStore, KeyWaits, OpenClaim, Renewals};
use crate::setup::{ConsumerFact, ConsumerOptions, Fact, Note, Store};
use crate::telemetry::meter::{Count, Meter};
use crate::{CamelError, Claim, Exchange, KeyState, LeaseOwner, Setup, Text};

const MIN_LEASE: Duration = Duration::from_millis(1);

/// How often a concurrent duplicate polls the store, in case another process holds its key. A
/// holder in the same process wakes it at once.
pub(super) const POLLS: Backoff =
    Backoff::doubling(Duration::from_millis(5), Duration::from_millis(250));

pub(super) struct Gate {
    pub(super) consumer: Arc<Consumer>,
    pub(super) meter: Arc<Meter>,
    /// `None` unless the consumer takes turns in a window.
    pub(super) stage: Option<Stage>,
    batches: Arc<Batches>,
    waits: Arc<KeyWaits>,
}

/// The store's answer to a claim.
#[derive(Clone, Copy)]
struct Answer {
    claim: Claim,
    /// When the claim was sent. The lease is counted from then, so that it never ends later here
    /// than in the store.
    asked: Instant,
}

/// In a window, the holder of a key may be waiting for the thread that its duplicate has.
pub(super) async fn without_thread(slot: Option<&Arc<Slot>>, wait: impl Future) {
    slot.inspect(|slot| slot.lend_thread());
    wait.await;
    if let Some(slot) = slot {
        slot.take_thread().await;
    }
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
        }));
        setup.describe(Note::Consumer(ConsumerOptions {
            eager: options.eager,
            completion_eager: options.completion_eager,
            transactional: options.transactional,
            skip_duplicate: options.skip_duplicate,
            discards_retries: !options.remove_on_failure || options.in_flight == InFlight::Skip,
        }));
        setup.use_store(Store::Keys(Arc::clone(&repository)));
        let rules = KeyRules {
            eager: options.eager,
            completion_eager: options.completion_eager,
            remove_on_failure: options.remove_on_failure,
        };
        let incidents = &setup.resources.incidents;
        let consumer = Consumer::new(KeyStore::of(&repository), incidents, rules, options.lease);
        let consumer = Arc::new(consumer);
        setup.register_lifecycle(Arc::new(Renewals::of(&consumer)));
        let stage = setup.stage();
        if consumer.store.memory.is_none() {
            setup.end_stage();
        }
        setup.uses(Shared::Keys(KeysUse {
            repository: RepositoryId::of(&repository),
            namespace: options.namespace.clone(),
            leases: options.eager,
            waits: options.in_flight == InFlight::Wait,
            keeps_key_on_failure: !options.remove_on_failure,
            records_early: options.completion_eager || options.transactional,
        }));
        Some(Self {
            consumer,
            stage,
            meter: setup.meter(),
            batches: setup.resources.shared(),
            waits: setup.resources.shared(),
        })
    }

    /// What the ledger or a store in memory says with no wait. `None` means that nothing has been
    /// done, and [`Self::enter`] must be awaited.
    #[inline]
    pub(super) fn enter_at_once(
        &self,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Option<Entry> {
        let memory = self.consumer.store.memory.as_ref().filter(|_| options.eager)?;
        if let Some(entry) = exchange.enter_again(&self.consumer, key) {
            return Some(entry);
        }
        let hash = memory.hash(key);
        let asked = Instant::now();
        match memory.claim_now(key, hash, exchange.id().0, options.lease, asked) {
            Claim::Acquired => {
                Some(Entry::Run(exchange.hold_key_in_memory(&self.consumer, key, hash, asked)))
            }
            Claim::Done => {
                exchange.note_done_key(&self.consumer, key);
                Some(Entry::Duplicate)
            }
            Claim::InFlight => None,
        }
    }

    #[inline]
    pub(super) async fn enter(
        &self,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Result<Entry, Box<CamelError>> {
        if let Some(entry) = exchange.enter_again(&self.consumer, key) {
            return Ok(entry);
        }
        let owner = exchange.id().0;
        let asked = Instant::now();
        let memory = self.consumer.store.memory.as_ref().filter(|_| options.eager);
        let at_once = memory
            .map(|memory| memory.claim_now(key, memory.hash(key), owner, options.lease, asked));
        let answer = if let Some(claim @ (Claim::Acquired | Claim::Done)) = at_once {
            Answer { claim, asked }
        } else {
            let open = OpenClaim::new(exchange, &self.consumer, key);
            let mut answer = Answer { claim: self.ask(options, key, owner).await?, asked };
            let waits = match options.in_flight {
                InFlight::Wait => true,
                InFlight::Fail => open.exchange.may_meet_own_key(),
                InFlight::Skip => false,
            };
            if answer.claim == Claim::InFlight && waits {
                answer = Box::pin(self.wait_for_holder(options, key, open.exchange)).await?;
            }
            open.answered();
            answer
        };

        match answer.claim {
            Claim::Acquired => Ok(Entry::Run(exchange.hold_key(&self.consumer, key, answer.asked))),
            Claim::Done => {
                exchange.note_done_key(&self.consumer, key);
                Ok(Entry::Duplicate)
            }
            Claim::InFlight if options.in_flight == InFlight::Skip => Ok(Entry::Duplicate),
            Claim::InFlight => Err(CamelError::KeyInFlight(key.to_string().into()).into()),
        }
    }

    #[inline]
    pub(super) fn ask<'a>(
        &'a self,
        options: &Options,
        key: &'a str,
        owner: LeaseOwner,
    ) -> BoxFuture<'a, Result<Claim, CamelError>> {
        if options.eager {
            return self.consumer.store.leases().claim(key, owner, options.lease);
        }
        // `contains` would report a leased key as a duplicate, although its holder may yet release
        // it.
        Box::pin(async {
            Ok(match self.consumer.store.leases().inspect(key).await? {
                KeyState::Absent => Claim::Acquired,
                KeyState::InFlight => Claim::InFlight,
                KeyState::Done => Claim::Done,
            })
        })
    }

    /// Waits for the exchange that holds the key. The answer is `InFlight` if `max_wait` runs out.
    async fn wait_for_holder(
        &self,
        options: &Options,
        key: &Text,
        exchange: &mut Exchange,
    ) -> Result<Answer, CamelError> {
        let began = Instant::now();
        let watch = self.consumer.store.watch(key);
        let mut polls = 0;
        let mut waiting = None;
        loop {
            let settled = watch.settled();
            let asked = Instant::now();
            // The key's holder may itself be waiting for a batch, or for a parent that it shares
            // with this duplicate. To wait for it could deadlock, so the duplicate goes on, and
            // settles with that batch or parent.
            if self.batches.join_holder(&self.consumer, key, exchange)
                || exchange.enter_again(&self.consumer, key).is_some()
            {
                return Ok(Answer { claim: Claim::Done, asked });
            }
            let claim = self.ask(options, key, exchange.id().0).await?;
            // In a window, the holder may have let go only because an earlier message was handed back.
            if exchange.is_behind_failure() {
                return Err(CamelError::Cancelled);
            }
            let left = options.wait_limit().saturating_sub(began.elapsed());
            if claim == Claim::Acquired {
                self.meter.count(Count::LeaseTakeovers);
            }
            if claim != Claim::InFlight || left.is_zero() {
                return Ok(Answer { claim, asked });
            }
            waiting = waiting.or_else(|| self.waits.begin(&self.consumer, key, exchange));
            if waiting.is_none() {
                return Ok(Answer { claim, asked });
            }
            let wait = POLLS.wait(polls).min(options.lease).min(left);
            without_thread(exchange.slot(), tokio::time::timeout(wait, settled)).await;
            polls = polls.saturating_add(1);
        }
    }
}
