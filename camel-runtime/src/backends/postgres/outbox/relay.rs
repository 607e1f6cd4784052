//! Taking messages from the outbox. Only the oldest message of a key can be taken, so each key
//! stays in order with any number of relays.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::Table;
use crate::backend::log;
use crate::backends::postgres::database::{Arguments, column};
use crate::backends::postgres::signed_millis;
use crate::{
    Acknowledgement, BoxError, CamelError, HandBack, Intake, LeaseOwner, LogLevel, Message,
};

/// How many rows one search reads. It bounds the cost of a search when many rows wait behind one
/// key.
const WINDOW: usize = 1000;

pub(super) struct Relay {
    table: Table,
    owner: String,
    prefetch: usize,
    poll: Duration,
    lease: Duration,
    redelivery_delay: Duration,
    state: Mutex<State>,
    settled: Notify,
}

#[derive(Default)]
struct State {
    held: HashSet<i64>,
    /// Keys whose oldest message has been acknowledged, so that the next can be taken without a
    /// search.
    advanced: Vec<Vec<u8>>,
}

impl Relay {
    pub(super) fn new(
        table: Table,
        prefetch: usize,
        poll: Duration,
        lease: Duration,
        redelivery_delay: Duration,
    ) -> Self {
        let owner = LeaseOwner::unique().to_string();
        Self {
            table,
            owner,
            prefetch,
            poll,
            lease,
            redelivery_delay,
            state: Mutex::default(),
            settled: Notify::new(),
        }
    }

    pub(super) async fn run(self: &Arc<Self>, intake: &Intake) -> Result<(), BoxError> {
        let feeding = async {
            self.feed(intake).await?;
            // Leases must still be renewed for the exchanges that are running.
            std::future::pending().await
        };
        // `feeding` is polled first because it is what notices a stop.
        tokio::select! {
            biased;
            failed = feeding => failed,
            () = self.renew() => Ok(()),
        }
    }

    async fn run_on(&self, sql: &str, more: Arguments<'_>) -> Result<Vec<Row>, CamelError> {
        let first: Arguments<'_> = &[(&self.table.name, Type::TEXT), (&self.owner, Type::TEXT)];
        self.table.database.run(sql, &[first, more].concat()).await
    }

    async fn renew(&self) {
        const RENEW: &str = "
            UPDATE camel_outbox SET available_at = now() + $4 * interval '1 ms'
            WHERE name = $1 AND owner = $2 AND position = ANY ($3)";
        loop {
            sleep(self.lease / 4).await;
            let held: Vec<i64> = self.state.lock().held.iter().copied().collect();
            if !held.is_empty()
                && let Err(error) = self
                    .run_on(
                        RENEW,
                        &[(&held, Type::INT8_ARRAY), (&signed_millis(self.lease), Type::INT8)],
                    )
                    .await
            {
                log(
                    LogLevel::Warn,
                    None,
                    format_args!(
                        "cannot renew the lease on messages of an outbox: {}",
                        error.with_causes()
                    ),
                );
            }
        }
    }

    /// Delivers messages until the route begins to stop.
    async fn feed(self: &Arc<Self>, intake: &Intake) -> Result<(), CamelError> {
        let mut after = 0;
        let mut next_search = Instant::now();
        loop {
            let room = self.prefetch.saturating_sub(self.state.lock().held.len());
            let mut rows = Vec::new();
            if room > 0 && next_search <= Instant::now() {
                rows = self.search(after, room).await?;
                // Search again at once if this search filled the prefetch, or if there are rows
                // beyond its window.
                let is_full = rows.len() == room;
                after = if is_full { 0 } else { self.end_of_window(after).await.unwrap_or(0) };
                next_search =
                    Instant::now() + if is_full || after > 0 { Duration::ZERO } else { self.poll };
            }
            if !self.deliver(&rows, intake).await? {
                return Ok(());
            }
            let rows = self.follow_keys().await?;
            if !self.deliver(&rows, intake).await? {
                return Ok(());
            }
            let has_room = self.state.lock().held.len() < self.prefetch;
            tokio::select! {
                biased;
                () = intake.stopping() => return Ok(()),
                () = self.settled.notified() => {}
                () = sleep_until(next_search), if has_room => {}
            }
        }
    }

    /// Leases and returns up to `count` rows. `candidates` is a query for their positions, in which
    /// `$5` is `argument`.
    async fn take(
        &self,
        candidates: &str,
        argument: Arguments<'_>,
        count: usize,
    ) -> Result<Vec<Row>, CamelError> {
        let sql = format!(
            "WITH taken AS (
               UPDATE camel_outbox SET owner = $2, available_at = now() + $3 * interval '1 ms'
               WHERE name = $1 AND position = ANY (ARRAY (
                 SELECT position FROM camel_outbox
                 WHERE name = $1 AND position = ANY (ARRAY ({candidates})) AND available_at <= now() AND position <> ALL ($4)
                 ORDER BY position LIMIT {count} FOR UPDATE SKIP LOCKED
               ))
               RETURNING position, key, id::text, failures, message
             ) SELECT * FROM taken ORDER BY position"
        );
        let lease = signed_millis(self.lease);
        let held = self.state.lock().held.iter().copied().collect::<Vec<i64>>();
        let first: Arguments<'_> = &[(&lease, Type::INT8), (&held, Type::INT8_ARRAY)];
        self.run_on(&sql, &[first, argument].concat()).await
    }

    async fn search(&self, after: i64, count: usize) -> Result<Vec<Row>, CamelError> {
        let firsts = format!(
            "SELECT position FROM (
               SELECT position, key, available_at FROM camel_outbox WHERE name = $1 AND position > $5 ORDER BY position LIMIT {WINDOW}
             ) AS seen
             WHERE available_at <= now() AND (key IS NULL OR position = (
               SELECT position FROM camel_outbox WHERE name = $1 AND key = seen.key ORDER BY key, position LIMIT 1
             ))"
        );
        self.take(&firsts, &[(&after, Type::INT8)], count).await
    }

    /// The last position of the window that starts after `after`, or `None` if the outbox ends
    /// within it.
    async fn end_of_window(&self, after: i64) -> Option<i64> {
        let sql = format!(
            "SELECT position FROM camel_outbox WHERE name = $1 AND position > $3 ORDER BY position OFFSET {} LIMIT 1",
            WINDOW - 1
        );
        column(self.run_on(&sql, &[(&after, Type::INT8)]).await.ok()?.first()?, 0).ok()
    }

    async fn follow_keys(&self) -> Result<Vec<Row>, CamelError> {
        const FIRSTS: &str = "
            SELECT (SELECT position FROM camel_outbox WHERE name = $1 AND key = wanted ORDER BY key, position LIMIT 1)
            FROM unnest($5) AS wanted";
        let (keys, held) = {
            let mut state = self.state.lock();
            (std::mem::take(&mut state.advanced), state.held.len())
        };
        // Half the room is left to the search, so that busy keys cannot keep the others waiting.
        let room = self.prefetch.div_ceil(2).saturating_sub(held);
        if keys.is_empty() || room == 0 {
            return Ok(Vec::new());
        }
        self.take(FIRSTS, &[(&keys, Type::BYTEA_ARRAY)], room).await
    }

    /// Delivers the rows to the route. It returns false if the route is stopping, in which case the
    /// remaining rows have been handed back.
    async fn deliver(self: &Arc<Self>, rows: &[Row], intake: &Intake) -> Result<bool, CamelError> {
        let taken = |row: &Row| {
            let taken =
                Taken { relay: Arc::clone(self), position: column(row, 0)?, key: column(row, 1)? };
            self.state.lock().held.insert(taken.position);
            Ok(taken)
        };
        let all = rows.iter().map(taken).collect::<Result<Vec<_>, CamelError>>()?;
        let mut is_running = true;
        for (row, taken) in rows.iter().zip(all) {
            let id: &str = column(row, 2)?;
            let failures: i32 = column(row, 3)?;
            let stored: &[u8] = column(row, 4)?;
            let label = |message: Message| {
                message
                    .with_header("CamelOutboxId", id)
                    .with_header("CamelOutboxFailures", failures)
            };
            let delivered = match Message::decode(stored) {
                Ok(message) => intake.deliver(label(message), taken).await,
                Err(problem) => {
                    intake.deliver_unreadable(label(Message::new(stored)), problem, taken).await
                }
            };
            is_running &= delivered.is_ok();
        }
        Ok(is_running)
    }
}

/// A leased row. If it is dropped unsettled, its lease lapses and it is taken again.
struct Taken {
    relay: Arc<Relay>,
    position: i64,
    key: Option<Vec<u8>>,
}

#[async_trait]
impl Acknowledgement for Taken {
    async fn acknowledge(mut self: Box<Self>) -> Result<(), BoxError> {
        self.relay
            .run_on(
                "DELETE FROM camel_outbox WHERE name = $1 AND position = $3",
                &[(&self.position, Type::INT8)],
            )
            .await?;
        self.relay.state.lock().advanced.extend(self.key.take());
        Ok(())
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        const HAND_BACK: &str = "
            UPDATE camel_outbox SET owner = NULL, available_at = now() + $4 * interval '1 ms', failures = failures + $5
            WHERE name = $1 AND owner = $2 AND position = $3";
        let is_stopping = matches!(reason.error(), CamelError::NotRunning | CamelError::Cancelled);
        let delay = if is_stopping { 0 } else { signed_millis(self.relay.redelivery_delay) };
        let failures = i32::from(reason.counts_as_attempt());
        self.relay
            .run_on(
                HAND_BACK,
                &[(&self.position, Type::INT8), (&delay, Type::INT8), (&failures, Type::INT4)],
            )
            .await?;
        Ok(())
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.relay.state.lock().held.remove(&self.position);
        self.relay.settled.notify_one();
    }
}
