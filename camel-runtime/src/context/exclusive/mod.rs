//! The route option `exclusive`: of all the processes that have the route, the one that holds a
//! lease runs it, and the others stand by.
//!
//! To the context, a route that stands by is like one that is suspended: its source does not run,
//! and its source's clients are shut down. `candidate` moves it between the two states.

mod candidate;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use self::candidate::Candidate;
use super::placeholders::HeldOption;
use super::route::{RouteHead, RouteOption};
use super::{CamelContext, Shared};
use crate::endpoint::Stubs;
use crate::engine::route_lease::{Candidacy, RouteLease};
use crate::settle::SourceKeys;
use crate::setup::Address;
use crate::steps::argument::RepositoryChoice;
use crate::{CamelError, IdempotentRepository, Location, Setup};

/// Lets one process at a time run the route, by a lease on its `route_id`. The others stand by, and
/// take over when that process stops, dies or freezes.
pub fn exclusive() -> Exclusive {
    Exclusive { repository: None, lease: SourceKeys::LEASE, location: Location::NOWHERE }
}

#[must_use]
pub struct Exclusive {
    repository: Option<RepositoryChoice<dyn IdempotentRepository>>,
    lease: Duration,
    location: &'static Location,
}

/// How a candidate finds its context.
#[derive(Default)]
pub(super) struct ContextLink(OnceLock<Weak<Shared>>);

impl Exclusive {
    /// The idempotent repository that holds the lease. The processes must share it.
    pub fn repository(self, repository: RepositoryChoice<dyn IdempotentRepository>) -> Self {
        Self { repository: Some(repository), ..self }
    }

    /// How long the others wait for a process that has died or frozen. The default is 30 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Call this last, since a suspended route finds the candidate at the end of its lifecycles.
    pub(super) fn prepare(&self, setup: &mut Setup) {
        setup.move_to(self.location);
        let prepared = self.register(setup);
        setup.check(prepared);
    }

    fn register(&self, setup: &mut Setup) -> Result<(), CamelError> {
        let info = &setup.info;
        let is_local_source = matches!(info.source, Address::Direct(_) | Address::Seda(_))
            || ["direct:", "seda:", "http:"].iter().any(|it| info.source_uri.starts_with(it));
        if is_local_source {
            return Err(CamelError::configuration(format!(
                "`{}` gets only what is sent to this process, so no other could take the route over; \
                 make exclusive a route that reads a broker, a folder or a schedule",
                info.source_uri
            )));
        }
        let Some(choice) = self.repository.as_ref().filter(|_| info.is_named) else {
            return Err(CamelError::configuration("it needs a `repository` and a `route_id`"));
        };
        let repository =
            choice.resolve(&setup.resources.idempotent_repositories, "idempotent repository")?;

        // A test that stubs the source has one process, and may put any repository in its place.
        let is_stubbed = setup.resources.shared::<Stubs>().get(&info.source_uri).is_some();
        let is_reported = info.outline.outline.reported.iter().any(|it| it == "local_lease");
        if (repository.is_local() || repository.leases().is_none()) && !is_stubbed && !is_reported {
            setup.raise_local_lease(&*repository);
        }

        let keys = SourceKeys::register(setup, &repository, self.lease)?;
        let lease = Arc::<RouteLease>::default();
        setup.register_lifecycle(Candidate::lifecycle(setup, keys, Arc::clone(&lease), self.lease));
        setup.info.activity.is_standing_by.store(true, SeqCst);
        setup.info.lease = Some(lease);
        Ok(())
    }
}

impl RouteOption for Exclusive {
    fn apply(self, location: &'static Location, head: &mut RouteHead) {
        head.exclusive = Some(Self { location, ..self });
    }
}

impl HeldOption for Exclusive {
    fn change(head: &mut RouteHead, change: impl FnOnce(Self) -> Self) {
        head.exclusive = head.exclusive.take().map(change);
    }
}

impl CamelContext {
    /// Lets the candidates of this context's routes find it.
    pub(super) fn linked(self) -> Self {
        self.0.resources.shared::<ContextLink>().0.get_or_init(|| Arc::downgrade(&self.0));
        self
    }

    /// Waits until each exclusive route either runs or stands by. The caller must not hold the lock
    /// of the operation, which they need.
    pub(super) async fn until_leases_are_decided(&self) {
        for lease in self.ready_routes().iter().filter_map(|route| route.info.lease.as_ref()) {
            _ = lease.candidacy.subscribe().wait_for(|it| *it != Candidacy::Undecided).await;
        }
    }
}
