//! The options that every polled source has.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::items::Items;
use super::{Polled, Poller, Shared};
use crate::backend::settler::Settler;
use crate::backend::{Hazard, RedeliveryDelay, SourceKeys, StubReading, hex_digest};
use crate::repository::RepositoryId;
use crate::{BoxError, IdempotentRepository, Setting, Setup};

const MAX_PREFETCH: usize = 50_000;
/// A repository that keeps keys for this long is taken to keep them for ever.
const FOR_EVER: Duration = Duration::from_hours(10 * 365 * 24);

/// Each field is the URI option of its name.
#[derive(Clone, Debug)]
pub struct PollOptions {
    /// Whether an item that has succeeded stays, and is remembered.
    pub keep: Setting<bool>,
    /// The idempotent repository of the leases, and of what is remembered.
    pub repository: Option<Setting<String>>,
    /// What the repository knows the folder or bucket by, in place of its address.
    pub namespace: Option<Setting<String>>,
    /// How long others wait for an item whose process has died.
    pub lease: Option<Setting<Duration>>,
    /// The wait between listings.
    pub poll: Setting<Duration>,
    /// The most items that are taken and not settled.
    pub prefetch: Setting<usize>,
}

impl PollOptions {
    /// The defaults, with this wait between listings.
    #[must_use]
    pub fn polling_every(poll: Duration) -> Self {
        Self {
            keep: false.into(),
            repository: None,
            namespace: None,
            lease: None,
            poll: poll.into(),
            prefetch: 100.into(),
        }
    }

    /// The values of `poll` and `prefetch`. It declares the latter.
    ///
    /// # Errors
    /// If one is out of range.
    pub fn pace(&self, setup: &mut Setup) -> Result<(Duration, usize), BoxError> {
        let poll = self.poll.resolve_duration(setup)?;
        let prefetch = self.prefetch.resolve(setup)?;
        if poll.is_zero() {
            return Err("`poll` must be at least 1ms".into());
        }
        if !(1..=MAX_PREFETCH).contains(&prefetch) {
            return Err(format!("`prefetch` must be from 1 to {MAX_PREFETCH}").into());
        }
        setup.declare_prefetch(prefetch);
        Ok((poll, prefetch))
    }

    /// For the source's `prepare_stub`: a failed item comes again at the next poll.
    ///
    /// # Errors
    /// As [`pace`](Self::pace).
    pub fn for_stub(&self, setup: &mut Setup) -> Result<StubReading, BoxError> {
        let (poll, prefetch) = self.pace(setup)?;
        Ok(StubReading {
            prefetch,
            redelivery_delay: RedeliveryDelay(poll),
            gives_streams: true,
            ..StubReading::default()
        })
    }

    /// For the source's `prepare`. `address` names what is polled, alike in every process. An item is
    /// taken once it has been listed unchanged for `stable_for`.
    ///
    /// # Errors
    /// If an option is wrong, or the repository is not registered.
    pub fn poller<P: Polled>(
        &self,
        polled: P,
        address: &str,
        stable_for: Duration,
        setup: &mut Setup,
    ) -> Result<Poller<P>, BoxError> {
        let (poll, prefetch) = self.pace(setup)?;
        let name = setup.optional(self.repository.as_ref())?;
        let name = name.ok_or("it needs a `repository`, which names an idempotent repository")?;
        let repository = setup.idempotent_repository(&name)?;
        let lease = self.lease.as_ref().map(|lease| lease.resolve_duration(setup)).transpose()?;
        let keys = SourceKeys::register(setup, &repository, lease.unwrap_or(SourceKeys::LEASE))?;
        let keeps = self.keep.resolve(setup)?;
        if keeps {
            check_retention(&*repository, setup);
        }
        if repository.leases().is_none() {
            setup.raise_local_lease(&*repository);
        }

        let namespace = setup.optional(self.namespace.as_ref())?;
        // The address is not stored as it is, since keys are logged and it may hold a secret.
        let mut scope = hex_digest(namespace.as_deref().unwrap_or(address).as_bytes());
        scope.truncate(32);
        if keeps && namespace.is_none() {
            setup.info.remembers_in = Some((RepositoryId::of(&repository), scope.clone()));
        }
        let items = Arc::new(Items::new(setup.monitor(), poll, stable_for));
        let shared = Arc::new(Shared { polled, items, keys, scope, keeps });
        let settler = Settler::new(Arc::clone(&shared));
        Ok(Poller { shared, settler, poll, room: Arc::new(Semaphore::new(prefetch)) })
    }
}

fn check_retention(repository: &dyn IdempotentRepository, setup: &mut Setup) {
    let name = repository.name();
    let finding = match repository.key_retention() {
        Some(retention) if retention >= FOR_EVER => return,
        Some(retention) => format!("the repository `{name}` forgets a key after {retention:?}"),
        None => format!("the repository `{name}` is not known to keep its keys for ever"),
    };
    setup.raise_hazard(Hazard::ForgottenFile, &finding);
}
