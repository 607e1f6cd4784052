//! `exactly_once=true`: what a route sends to Kafka commits with the offsets that caused it.
//!
//! A Kafka transaction cannot take back one record. So a sink does not write: it puts its record in
//! the [`Outputs`] of the source's record. Those of a record that is acknowledged wait in the
//! [`Backlog`], and a thread writes all that wait in one transaction, while the next ones gather.
//!
//! 1. The outputs of a record that is handed back, or of a step that is retried, are never written.
//! 2. A transaction has the outputs of exactly those records that its offsets pass.
//! 3. The group's offsets move only in a transaction, apart from the start of a new group or topic.
//! 4. The offsets go with the member's generation, which is read before it is checked that the
//!    partitions are still the member's. So the broker refuses them once another member may read.
//! 5. A transaction is written again only after it is known to have been aborted. If its outcome is
//!    unknown the member ends, and the next starts at the group's offsets. The broker gives those
//!    out only once no transaction that has them is open.
//! 6. If the broker refuses an output, its partition goes back to the record that made it. That record
//!    runs again, and this time the sink fails, so that the route's error policy applies.

mod backlog;
mod committer;
mod outputs;
mod pacing;
mod writer;

pub(super) use backlog::Backlog;
pub(super) use committer::{beside, tend};
pub(super) use outputs::{Output, Outputs};
pub(super) use writer::Writer;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use super::producers::Producers;
use super::settings::Settings;
use super::{Kafka, KafkaConnection};
use crate::{AckMode, BoxError, Setup};

/// Only records that have finished are written, so a transaction is short. This is how long one that a
/// crash has left open holds up the readers of its topics.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

/// What `start()` resolves for a source with the option.
#[derive(Clone)]
pub(super) struct Config {
    /// The [identity](connection_of) of the source's connection.
    connection: usize,
    /// Those of the transactional producer.
    settings: Settings,
    timeout: Duration,
}

/// What a source and the sinks of the same connection have in common.
pub(super) fn connection_of(producers: &Arc<Producers>) -> usize {
    Arc::as_ptr(producers).addr()
}

impl Config {
    /// `None` for a source without the option. It adjusts the settings of the `consumer`.
    pub(super) fn resolve(
        source: &Kafka,
        connection: &KafkaConnection,
        consumer: &mut Settings,
        setup: &mut Setup,
    ) -> Result<Option<Self>, BoxError> {
        if !source.exactly_once.resolve(setup)? {
            return Ok(None);
        }
        if source.source_options.ack_mode() == AckMode::Auto {
            return Err("`exactly_once` cannot be had with `ack=auto`".into());
        }
        if consumer.get("isolation.level").is_some_and(|level| level != "read_committed") {
            return Err("`exactly_once` needs the `isolation.level` to be `read_committed`".into());
        }
        *consumer = consumer.clone().with("enable.auto.commit", "false");

        // A member that takes the id of one that has crashed aborts its transaction at once. That is
        // only quicker: the group's generation is what keeps a lost member from committing.
        let random = || format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let member = consumer.get("group.instance.id").map_or_else(random, str::to_owned);
        let id = format!("{}-{member}", consumer.get("group.id").unwrap_or_default());

        let producers = connection.producers()?;
        let settings = producers.settings();
        let millis = |name| settings.get(name)?.parse().ok().map(Duration::from_millis);
        let timeout = millis("transaction.timeout.ms").unwrap_or(TRANSACTION_TIMEOUT);
        // The client refuses limits that are longer than the transaction's.
        let capped = |name| millis(name).unwrap_or(timeout).min(timeout).as_millis().to_string();
        let settings = (settings.clone())
            .with("transactional.id", &id)
            .with("transaction.timeout.ms", &timeout.as_millis().to_string())
            .with("message.timeout.ms", &capped("message.timeout.ms"))
            .with("socket.timeout.ms", &capped("socket.timeout.ms"))
            .with("delivery.report.only.error", "true")
            // The broker turns a transaction away while it is still ending the one before.
            .with_default("retry.backoff.ms", "10")
            .with_default("max.in.flight.requests.per.connection", "1");
        setup.commit_sends_of(connection_of(&producers));
        Ok(Some(Self { connection: connection_of(&producers), settings, timeout }))
    }
}
