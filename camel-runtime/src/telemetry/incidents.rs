//! Events that weaken a guarantee. Each is logged and counted.

use std::fmt;

use parking_lot::Mutex;

use crate::telemetry::logging::{LogLevel, log};

/// How often, since the context was made, something happened that an operator should look at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incidents {
    /// Keys whose work was done but could not be confirmed. A duplicate may run the block again.
    pub unconfirmed_keys: u64,
    /// Keys that could not be released. They stay in flight until their lease lapses.
    pub unreleased_keys: u64,
    /// Exchanges that stopped because their lease had lapsed.
    pub lost_leases: u64,
    /// `Push`, `Pop` and `GetAndRemove` calls that may or may not have taken effect.
    pub unknown_outcomes: u64,
    /// Payloads that a failed exchange took and could not put back.
    pub failed_put_backs: u64,
    /// Payloads that could not be deleted. They stay until their retention ends.
    pub undeleted_payloads: u64,
    /// Acknowledgements and hand-backs that a source refused.
    pub failed_acknowledgements: u64,
    /// Positions that Kafka no longer had, as when it has deleted records that were not yet read,
    /// or a topic has been made again.
    pub lost_offsets: u64,
}

#[cfg(any(feature = "admin", feature = "metrics"))]
impl Incidents {
    pub(crate) fn by_kind(self) -> Vec<(&'static str, u64)> {
        macro_rules! named {
            ($($kind:ident),+) => {{
                let Self { $($kind),+ } = self;
                vec![$((stringify!($kind), $kind)),+]
            }};
        }
        named!(
            unconfirmed_keys,
            unreleased_keys,
            lost_leases,
            unknown_outcomes,
            failed_put_backs,
            undeleted_payloads,
            failed_acknowledgements,
            lost_offsets
        )
    }

    /// Adds these counts to the `metrics` recorder. Adding zeros creates every series, so that an
    /// alert sees the first incident as an increase.
    #[cfg(feature = "metrics")]
    pub(crate) fn add_to_recorder(self) {
        for (kind, count) in self.by_kind() {
            crate::telemetry::meter::recorded::count_incidents(kind, count);
        }
    }
}

/// A context's counts of incidents.
#[derive(Debug, Default)]
pub struct IncidentLog(Mutex<Incidents>);

impl IncidentLog {
    /// Adds one to the count that `counter` picks, and logs the text as an error.
    pub fn record(&self, counter: fn(&mut Incidents) -> &mut u64, text: fmt::Arguments<'_>) {
        *counter(&mut self.0.lock()) += 1;
        #[cfg(feature = "metrics")]
        {
            let mut only = Incidents::default();
            *counter(&mut only) = 1;
            only.add_to_recorder();
        }
        log(LogLevel::Error, None, text);
    }

    pub(crate) fn totals(&self) -> Incidents {
        *self.0.lock()
    }
}
