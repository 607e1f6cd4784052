//! The kit that back ends are built from. The built-in ones use nothing else that is private.
//!
//! It is public with the feature `unstable-backend`, and may change in any release. The manual's
//! page on extending says how the parts fit together.

#[cfg(feature = "__broker")]
pub mod broker;
pub mod content_headers;
#[cfg(all(feature = "testing", feature = "unstable-backend"))]
pub mod contract;
pub mod disk;
#[cfg(feature = "codec")]
pub mod durable;
mod labels;
#[cfg(any(feature = "postgres", feature = "unstable-backend"))]
pub mod lease;
#[cfg(feature = "__net")]
pub mod net;
#[cfg(any(feature = "file", feature = "object-store", feature = "unstable-backend"))]
pub mod polling;
mod redelivery;
mod reply_headers;
pub mod schedule;
mod sent_headers;
#[cfg(any(
    feature = "file",
    feature = "object-store",
    feature = "postgres",
    feature = "unstable-backend"
))]
pub mod settler;
mod setup;
#[cfg(feature = "postgres")]
pub mod sql;

pub use labels::Labels;
pub use redelivery::RedeliveryDelay;
pub use reply_headers::ReplyHeaders;
pub use sent_headers::SentHeaders;
pub use setup::{PossibleHazard, resolve_charset, resolve_name, resolve_prefetch};

pub use crate::endpoint::mistakes::refuse_markup_in_name;
pub use crate::endpoint::readable::{Naming, Readable};
pub use crate::endpoint::stub_queue::{StubDelivery, StubReading, add_missing};
pub use crate::endpoint::template::Filled;
pub use crate::engine::backoff::{Backoff, Jitter};
pub use crate::engine::task::{BoxFuture, all_at_once, catch_panic, contain_panic, spawn_cleanup};
pub use crate::engine::window::{Overlap, PartitionOrder, SendTurn};
pub use crate::error::WithCauses;
pub use crate::exchange::StepAttempt;
pub use crate::expression::date::now;
pub use crate::message::gzip::unpack;
pub use crate::message::{Label, media_type};
pub use crate::repository::{AbandonedCalls, Answers, Call, CallQueue, MAX_BATCH_CALLS, SendBatch};
pub use crate::repository::{DatabaseId, Transaction, Transactions, empty_stack, no_payload};
pub use crate::repository::{StubTransaction, check_key_count};
pub use crate::settle::{RequestKey, RequestKeys, SourceKey, SourceKeys, with_retries_if};
pub use crate::setup::Resolved;
pub use crate::setup::hazard::Hazard;
pub use crate::steps::request::{ExpectedReply, TakesRequests};
pub use crate::steps::split::SPLIT_INDEX;
pub use crate::telemetry::incidents::IncidentLog;
pub use crate::telemetry::logging::{cut, log, quoted, suggests_secret};
pub use crate::telemetry::monitor::{Ability, Age, SourceMonitor};
pub use crate::{__uri_options as uri_options, __uri_words as uri_words};

/// `sha256:` and the digest in hexadecimal. Repositories store this text, so it never changes.
pub fn digest(bytes: &[u8]) -> crate::Text {
    crate::expression::Key::digest(bytes)
}

/// The hexadecimal part of [`digest`].
pub fn hex_digest(bytes: &[u8]) -> String {
    digest(bytes)[crate::expression::Key::DIGEST_PREFIX.len()..].to_owned()
}
