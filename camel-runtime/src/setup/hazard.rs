//! Settings that are legal but give up a guarantee.

use crate::telemetry::logging::{LogLevel, log};

/// What `.allow(name)` silences. The macro spells the variants in `snake_case`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Hazard {
    RacingDuplicates,
    EarlyCompletion,
    PoisonMessage,
    AckOnReceipt,
    DiscardedRetry,
    VolatileHandoff,
    VolatilePayload,
    SharedConstantKey,
    PayloadLostOnCrash,
    SwallowedOutage,
    ReorderedRetry,
    DeliveryLimit,
    DroppingQueue,
}

impl Hazard {
    /// Logs the hazard. `finding` is what a server has said, with a closing colon and space.
    pub(crate) fn warn(self, route_id: &str, finding: &str) {
        let name = self.name();
        let risk = self.risk();
        log(
            LogLevel::Warn,
            Some(route_id),
            format_args!("hazard `{name}`: {finding}{risk}, or accept it with `.allow({name})`"),
        );
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RacingDuplicates => "racing_duplicates",
            Self::EarlyCompletion => "early_completion",
            Self::PoisonMessage => "poison_message",
            Self::AckOnReceipt => "ack_on_receipt",
            Self::DiscardedRetry => "discarded_retry",
            Self::VolatileHandoff => "volatile_handoff",
            Self::VolatilePayload => "volatile_payload",
            Self::SharedConstantKey => "shared_constant_key",
            Self::PayloadLostOnCrash => "payload_lost_on_crash",
            Self::SwallowedOutage => "swallowed_outage",
            Self::ReorderedRetry => "reordered_retry",
            Self::DeliveryLimit => "delivery_limit",
            Self::DroppingQueue => "dropping_queue",
        }
    }

    pub(crate) fn risk(self) -> &'static str {
        match self {
            Self::RacingDuplicates => {
                "with `eager = false`, duplicates that arrive together all run the block; remove `eager = false`"
            }
            Self::EarlyCompletion => {
                "with `completion_eager` or `transactional`, or in a part whose result its parent uses, the key stays \
                 done when a later step fails, so a retry or redelivery is taken for a duplicate; move those steps \
                 into the block, or give the `split` or `multicast` the option `settle_with_parent = true`"
            }
            Self::PoisonMessage => {
                "a message that always fails comes back until the broker gives up, and may then be dropped; add a `dead_letter`"
            }
            Self::AckOnReceipt => {
                "with `ack=auto` the broker forgets a message on receipt, so a failure or a crash loses it; remove the option"
            }
            Self::DiscardedRetry => {
                "with `remove_on_failure = false` or `in_flight = Skip`, the redelivery of a failed message is \
                 discarded as a duplicate; use the defaults"
            }
            Self::VolatileHandoff => {
                "the source is acknowledged once the message is in a `seda:` queue, which a crash empties; use \
                 `direct:` or `threads`"
            }
            Self::VolatilePayload => {
                "a ticket leaves the process while its payload stays in memory, where no other process, and no \
                 restart, can reach it; name a durable `repository`"
            }
            Self::SharedConstantKey => {
                "exchanges in flight together share a constant claim-check key, and would swap payloads; use a \
                 key such as \"${exchangeId}\", or `scope = Exchange`"
            }
            Self::PayloadLostOnCrash => {
                "a crash after `GetAndRemove` or `Pop` leaves the redelivered ticket with no payload; use `Get` \
                 with `remove_on_success = true`"
            }
            Self::SwallowedOutage => {
                "`on_exception(CamelError, continued = true)` also goes on after an outage, so every message is \
                 acknowledged with its work undone; add `matches = error if error.class() != ErrorClass::Outage`"
            }
            Self::ReorderedRetry => {
                "under `ordered_by` or in a partition, later messages overtake one that is handed back because it keeps \
                 failing or because its batch has failed; add a `dead_letter`, and aggregate in a route of its own"
            }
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
