//! What a route counts, for a `metrics` recorder and for the admin service. With neither, it counts
//! nothing.

#[cfg(feature = "metrics")]
pub(crate) mod backlog;
#[cfg(any(feature = "admin", feature = "metrics"))]
pub(crate) mod catalogue;
#[cfg(feature = "admin")]
pub(crate) mod figures;
#[cfg(feature = "metrics")]
pub(crate) mod recorded;

use std::time::Duration;

use crate::Text;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Count {
    Succeeded,
    Handled,
    Failed,
    Redeliveries,
    DeadLetters,
    Duplicates,
    LeaseTakeovers,
    PayloadsPutBack,
}

impl Count {
    /// The `outcome` label, for the counts that say how an exchange ended.
    pub(crate) fn outcome(self) -> Option<&'static str> {
        match self {
            Self::Succeeded => Some("succeeded"),
            Self::Handled => Some("handled"),
            Self::Failed => Some("failed"),
            _ => None,
        }
    }
}

pub(crate) trait Listener: Send + Sync {
    fn count(&self, count: Count);

    fn exchange_began(&self);

    fn exchange_ended(&self, took: Duration);

    fn note_queue_depth(&self, depth: usize);
}

pub(crate) struct Meter {
    pub(crate) route_id: Text,
    #[cfg(feature = "admin")]
    pub(crate) figures: std::sync::OnceLock<figures::Figures>,
    #[cfg(feature = "metrics")]
    pub(crate) recorded: std::sync::OnceLock<recorded::Recorded>,
}

pub(crate) type Listeners<'a> = [Option<&'a dyn Listener>; 2];

impl Meter {
    pub(crate) fn new(route_id: &str) -> Self {
        Self {
            route_id: route_id.into(),
            #[cfg(feature = "admin")]
            figures: std::sync::OnceLock::new(),
            #[cfg(feature = "metrics")]
            recorded: std::sync::OnceLock::new(),
        }
    }

    #[inline]
    #[allow(unused_mut, clippy::unused_self, reason = "it depends on the features")]
    pub(crate) fn listeners(&self) -> Listeners<'_> {
        let mut listeners: Listeners<'_> = [None; 2];
        #[cfg(feature = "admin")]
        if let Some(figures) = self.figures.get() {
            listeners[0] = Some(figures);
        }
        #[cfg(feature = "metrics")]
        if let Some(recorded) = self.recorded.get() {
            listeners[1] = Some(recorded);
        }
        listeners
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        !matches!(self.listeners(), [None, None])
    }

    #[inline]
    pub(crate) fn count(&self, count: Count) {
        if self.is_on() {
            self.notify(&|listener| listener.count(count));
        }
    }

    #[inline]
    pub(crate) fn note_queue_depth(&self, depth: usize) {
        if self.is_on() {
            self.notify(&|listener| listener.note_queue_depth(depth));
        }
    }

    #[inline(never)]
    fn notify(&self, event: &dyn Fn(&dyn Listener)) {
        self.listeners().into_iter().flatten().for_each(event);
    }
}
