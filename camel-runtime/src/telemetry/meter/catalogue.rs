//! The names of the metrics. Dashboards depend on them, so they are API.

use super::Count;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Metric {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
}

const fn metric(name: &'static str, help: &'static str) -> Metric {
    Metric { name, help }
}

pub(crate) const DURATION: Metric =
    metric("camel_exchange_duration_seconds", "From an exchange's first step until it has settled");
pub(crate) const IN_FLIGHT: Metric =
    metric("camel_exchanges_in_flight", "Exchanges that have begun and have not settled");
pub(crate) const QUEUE_DEPTH: Metric =
    metric("camel_queue_depth", "Messages that wait in a route's seda queue");
pub(crate) const SOURCE_DEPTH: Metric =
    metric("camel_source_depth", "Messages that wait in a source's queue, outbox or folder");
pub(crate) const SOURCE_LAG: Metric =
    metric("camel_source_lag", "Records of a partition that follow the last one committed");
pub(crate) const SOURCE_AGE: Metric = metric(
    "camel_source_oldest_unsettled_seconds",
    "How long ago a source first saw its oldest unsettled message",
);
pub(crate) const INCIDENTS: Metric =
    metric("camel_incidents_total", "Events that weaken a guarantee");

impl Count {
    /// In the order of declaration, so that `count as usize` is an index into it.
    pub(crate) const ALL: [Self; 8] = [
        Self::Succeeded,
        Self::Handled,
        Self::Failed,
        Self::Redeliveries,
        Self::DeadLetters,
        Self::Duplicates,
        Self::LeaseTakeovers,
        Self::PayloadsPutBack,
    ];

    pub(crate) fn metric(self) -> Metric {
        let (name, help) = match self {
            Self::Succeeded | Self::Handled | Self::Failed => {
                ("camel_exchanges_total", "Exchanges that have ended")
            }
            Self::Redeliveries => ("camel_redeliveries_total", "Steps that were tried again"),
            Self::DeadLetters => ("camel_dead_letters_total", "Dead letters that were sent"),
            Self::Duplicates => ("camel_duplicates_total", "Messages whose key had been seen"),
            Self::LeaseTakeovers => (
                "camel_lease_takeovers_total",
                "Concurrent duplicates that waited for a key, and then took it",
            ),
            Self::PayloadsPutBack => {
                ("camel_payloads_put_back_total", "Payloads that were stored again after a failure")
            }
        };
        metric(name, help)
    }
}
