//! The lease of an `exclusive` route, as the rest of the context sees it. `context/exclusive` takes
//! it and gives it up.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Exchange;
use crate::settle::SourceKey;

#[derive(Default)]
pub(crate) struct RouteLease {
    pub(crate) held: Mutex<Option<SourceKey>>,
    pub(crate) candidacy: watch::Sender<Candidacy>,
}

/// Whether this process asks for the lease.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Candidacy {
    /// It does not, since the route is suspended or the context is not running.
    #[default]
    Withdrawn,
    /// Its first attempt to take the lease and start the route has not ended.
    Undecided,
    /// It runs the route, or stands by.
    Decided,
}

impl RouteLease {
    /// Makes the exchange start no step once the lease may have lapsed.
    #[inline(never)]
    pub(super) fn cover(&self, exchange: &mut Exchange) {
        if let Some(key) = &*self.held.lock() {
            key.cover(exchange);
        }
    }

    /// How long the lease is sure to last.
    pub(crate) fn time_left(&self) -> Duration {
        self.held.lock().as_ref().map_or(Duration::ZERO, SourceKey::time_left)
    }
}
