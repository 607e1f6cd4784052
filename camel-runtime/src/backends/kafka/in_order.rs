//! The producer of a sink whose sends overlap in a `window`.
//!
//! An idempotent producer keeps the order of each partition while it retries. But by default it can give
//! up one record and deliver the next. So this one never lets a record time out, and fails as a whole if
//! the broker refuses one. It serves one sink, since that failure would reach all others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use rdkafka::producer::{Producer, PurgeConfig};
use tokio::time::timeout;

use super::producers::{Record, check_reach};
use super::settings::Settings;
use crate::BoxError;
use crate::backend::broker::SinkConnection;
use crate::backend::net::Reconnecting;
use crate::backend::{BoxFuture, SendTurn};

/// The value of `failed_round` while the producer is sound.
const NONE: u64 = u64::MAX;

pub(super) struct InOrder {
    client: Reconnecting<Settings>,
    failed_round: AtomicU64,
}

impl InOrder {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        let settings = settings
            .with("enable.gapless.guarantee", "true")
            .with("message.timeout.ms", "0")
            // Records gather while a request is in flight, and make the next one.
            .with_default("max.in.flight.requests.per.connection", "1");
        Arc::new(Self { client: Reconnecting::new(settings), failed_round: NONE.into() })
    }

    /// Whether the broker has the record.
    pub(super) async fn send(&self, record: Record<'_>, turn: SendTurn<'_>) -> bool {
        let round = turn.round();
        match self.failed_round.load(SeqCst) {
            NONE => {}
            failed if failed == round => return false,
            _ => self.disconnect(),
        }
        let Ok(client) = self.client.get().await else { return false };
        let Ok(delivery) = client.producer().send_result(record).map_err(drop) else {
            // After a fatal error, which may have come while it was idle, it takes no record again.
            if client.producer().client().fatal_error().is_some() {
                self.failed_round.store(round, SeqCst);
            }
            return false;
        };
        turn.pass();
        let delivered = timeout(self.client.connector.timeout, delivery).await;
        if !matches!(delivered, Ok(Ok(Ok(_)))) && self.failed_round.swap(round, SeqCst) == NONE {
            // The records that are waiting will be sent again, and must not arrive after that.
            client.producer().purge(PurgeConfig::default().queue().inflight().non_blocking());
        }
        matches!(delivered, Ok(Ok(Ok(_))))
    }
}

impl SinkConnection for InOrder {
    type Destination = String;

    fn open<'a>(&'a self, topic: Option<&'a String>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(check_reach(&self.client, topic))
    }

    fn disconnect(&self) {
        self.client.disconnect();
        self.failed_round.store(NONE, SeqCst);
    }
}
