//! The inserts of a sink whose sends overlap in a `window`.
//!
//! One statement runs at a time, and takes the rows that have come meanwhile. It inserts all of them or
//! none. After a failure no more are inserted in that round, so no row overtakes one that has failed.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_postgres::types::Type;

use super::Table;
use super::writer::NewRow;
use crate::backend::{MAX_BATCH_CALLS, SendTurn};
use crate::backends::postgres::database::Arguments;

/// A statement takes no further row once it has this many bytes.
const MAX_BYTES: usize = 1 << 20;

/// It waits for no lock, since it would hold those of its other keys meanwhile.
const INSERT_ALL: &str = "
    WITH turn AS MATERIALIZED (
      SELECT bool_and(pg_try_advisory_xact_lock(lock_id)) IS NOT FALSE AS is_free
      FROM (SELECT DISTINCT unnest($4) AS lock_id) AS locks
    ), inserted AS (
      INSERT INTO camel_outbox (name, key, message)
      SELECT $1, key, message FROM unnest($2, $3) WITH ORDINALITY AS wanted (key, message, number)
      WHERE (SELECT is_free FROM turn) ORDER BY number
    )
    SELECT FROM turn WHERE is_free";

struct Waiting {
    row: NewRow,
    round: u64,
    /// Dropped if the row is not inserted.
    inserted: oneshot::Sender<()>,
}

#[derive(Default)]
pub(super) struct InOrder {
    waiting: Mutex<VecDeque<Waiting>>,
    /// Locked by the send that runs a statement for all.
    failed_round: tokio::sync::Mutex<Option<u64>>,
}

impl InOrder {
    /// Whether the row has been inserted.
    pub(super) async fn insert(&self, table: &Table, row: NewRow, turn: SendTurn<'_>) -> bool {
        let (inserted, mut answer) = oneshot::channel();
        self.waiting.lock().push_back(Waiting { row, round: turn.round(), inserted });
        turn.pass();
        loop {
            tokio::select! {
                biased;
                answer = &mut answer => return answer.is_ok(),
                mut failed_round = self.failed_round.lock() => {
                    self.insert_next(table, &mut failed_round).await;
                }
            }
        }
    }

    async fn insert_next(&self, table: &Table, failed_round: &mut Option<u64>) {
        let batch = self.take_batch();
        let Some(round) = batch.first().map(|first| first.round) else { return };
        // The round counts as failed until the answer has come, in case this future is dropped.
        if failed_round.replace(round) == Some(round) {
            return;
        }
        let (keys, messages, locks): (Vec<_>, Vec<_>, Vec<_>) =
            batch.iter().map(|Waiting { row, .. }| (&row.key, &row.message, row.lock)).collect();
        let arguments: Arguments<'_> = &[
            (&table.name, Type::TEXT),
            (&keys, Type::BYTEA_ARRAY),
            (&messages, Type::BYTEA_ARRAY),
            (&locks, Type::INT8_ARRAY),
        ];
        if table.database.run(INSERT_ALL, arguments).await.is_ok_and(|rows| !rows.is_empty()) {
            *failed_round = None;
            for waiting in batch {
                _ = waiting.inserted.send(());
            }
        }
    }

    /// The oldest rows, all of one round.
    fn take_batch(&self) -> Vec<Waiting> {
        let mut waiting = self.waiting.lock();
        let round = waiting.front().map(|first| first.round);
        let mut bytes = 0;
        let fits = |next: &&Waiting| {
            let has_room = bytes < MAX_BYTES;
            bytes += next.row.message.len();
            has_room && Some(next.round) == round
        };
        let count = waiting.iter().take(MAX_BATCH_CALLS).take_while(fits).count();
        waiting.drain(..count).collect()
    }
}
