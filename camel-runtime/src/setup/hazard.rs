//! The hazards that only a server can reveal. The flow rules find all the others.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::CamelError;
use crate::telemetry::logging::{LogLevel, log};

/// A hazard that a back end raises if its server turns out to have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// The broker may drop a message after some deliveries.
    DeliveryLimit,
    /// The broker may drop messages that nobody has read.
    DroppingQueue,
}

impl Hazard {
    /// The word with which `allow` accepts it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::DeliveryLimit => "delivery_limit",
            Self::DroppingQueue => "dropping_queue",
        }
    }

    pub(crate) fn risk(self) -> &'static str {
        match self {
            Self::DeliveryLimit => {
                "the broker may drop a message after some deliveries, and counts restarts and timeouts among them; \
                 give the queue no delivery limit, or a dead-letter destination on the broker"
            }
            Self::DroppingQueue => {
                "the broker may drop messages that nobody has read; have the queue refuse new ones when it is full, \
                 or give it a dead-letter destination on the broker"
            }
        }
    }
}

/// How a log line or a fault words a finding. `noun` is "hazard" or "mistake".
pub(crate) fn wording(noun: &str, word: &str, message: &str) -> String {
    format!("{noun} `{word}`: {message}, or accept it with `.allow({word})`")
}

pub(crate) fn warn(route_id: &str, text: &str) {
    log(LogLevel::Warn, Some(route_id), format_args!("{text}"));
}

/// The hazards that the servers of a strict route have revealed since it last began to start.
#[derive(Clone, Debug, Default)]
pub(crate) struct ServerFaults(Arc<Mutex<Vec<String>>>);

impl ServerFaults {
    pub(crate) fn add(&self, fault: String) {
        let mut faults = self.0.lock();
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }

    /// Runs `start`, which connects to servers, and fails if one of `routes` gets a fault meanwhile.
    pub(crate) async fn refuse_during(
        routes: &[Self],
        start: impl Future<Output = Result<(), CamelError>>,
    ) -> Result<(), CamelError> {
        for route in routes {
            route.0.lock().clear();
        }
        start.await?;
        let faults: Vec<String> = routes.iter().flat_map(|route| route.0.lock().clone()).collect();
        if faults.is_empty() { Ok(()) } else { Err(CamelError::Configuration(faults)) }
    }
}
