//! Inserting messages: in the open transaction if there is one, and otherwise in batches.

use std::sync::Arc;

use tokio_postgres::types::Type;

use super::Table;
use super::in_order::InOrder;
use super::rows::index_of;
use crate::backend::durable::{encode, index_key};
use crate::backend::{AbandonedCalls, Answers, Call, CallQueue, Filled, SendBatch, SendTurn};
use crate::backends::postgres::batches::MAX_BATCHES;
use crate::backends::postgres::database::Arguments;
use crate::backends::postgres::lock_of;
use crate::backends::postgres::transaction::OpenTransaction;
use crate::{CamelError, Exchange, Message};

/// The lock makes a key's positions follow the order of commits.
const INSERT: &str = "
    WITH turn AS MATERIALIZED (SELECT pg_advisory_xact_lock($4))
    INSERT INTO camel_outbox (name, key, message) SELECT $1, $2, $3 FROM turn";
const INSERT_ALONE: &str = "
    WITH bound AS MATERIALIZED (SELECT set_config('lock_timeout', $5, true)),
         turn AS MATERIALIZED (SELECT pg_advisory_xact_lock($4) FROM bound)
    INSERT INTO camel_outbox (name, key, message) SELECT $1, $2, $3 FROM turn";
/// It leaves out the messages whose keys another transaction has locked, and returns the numbers of
/// the others.
const INSERT_BATCH: &str = "
    WITH free AS MATERIALIZED (
      SELECT lock_id FROM (SELECT DISTINCT unnest($4) AS lock_id) AS locks WHERE pg_try_advisory_xact_lock(lock_id)
    ), ready AS NOT MATERIALIZED (
      SELECT * FROM unnest($2, $3, $4) WITH ORDINALITY AS wanted (key, message, lock_id, number)
      WHERE lock_id IS NULL OR lock_id IN (SELECT lock_id FROM free)
    ), inserted AS (
      INSERT INTO camel_outbox (name, key, message) SELECT $1, key, message FROM ready ORDER BY number
    )
    SELECT number FROM ready";

pub(super) struct Writer {
    table: Table,
    key: Option<Filled>,
    /// Messages with keys are spread over several queues, each of which has one batch at a time, so
    /// that two batches never need the same lock.
    queues: Vec<CallQueue<Inserts>>,
    in_order: InOrder,
}

pub(super) struct NewRow {
    pub(super) key: Option<Vec<u8>>,
    pub(super) message: Vec<u8>,
    pub(super) lock: Option<i64>,
}

/// The text of the exchange's key, if the sink has the option `key`.
pub(super) fn key_of(
    key: Option<&Filled>,
    exchange: &Exchange,
) -> Result<Option<String>, CamelError> {
    let text = key.map(|key| key.render(exchange, Filled::verbatim)).transpose();
    // A dead letter must get out, whatever is wrong with it.
    text.or_else(|error| exchange.error().map_or(Err(error), |_| Ok(None)))
}

impl Writer {
    pub(super) fn new(table: Table, key: Option<Filled>) -> Self {
        let count = if key.is_some() { MAX_BATCHES } else { 1 };
        let abandoned = AbandonedCalls::default();
        let queue = |_| CallQueue::new(Inserts(table.clone()), MAX_BATCHES / count, &abandoned);
        Self { queues: (0..count).map(queue).collect(), table, key, in_order: InOrder::default() }
    }

    /// The message's row, and the text of its key.
    async fn row(
        &self,
        message: &Message,
        exchange: &Exchange,
    ) -> Result<(NewRow, Option<String>), CamelError> {
        let message = encode(message).await?;
        let text = key_of(self.key.as_ref(), exchange)?;
        let key = text.as_ref().map(|text| index_key(text));
        let lock = key.as_ref().map(|key| lock_of("outbox", &self.table.name, key));
        Ok((NewRow { key, message, lock }, text))
    }

    /// Whether the message has been inserted, behind those that have passed their turn.
    pub(super) async fn insert_in_order(
        &self,
        message: &Message,
        exchange: &Exchange,
        turn: SendTurn<'_>,
    ) -> bool {
        // The route may have been called from a transactional block.
        if exchange.open_transaction().is_some() {
            return false;
        }
        let Ok((row, _)) = self.row(message, exchange).await else { return false };
        self.in_order.insert(&self.table, row, turn).await
    }

    pub(super) async fn insert(
        &self,
        message: &Message,
        exchange: &Exchange,
    ) -> Result<(), CamelError> {
        let Table { database, name } = &self.table;
        let (row, text) = self.row(message, exchange).await?;
        let lock = row.lock;
        let row = Arc::new(row);
        let arguments: Arguments<'_> = &[
            (name, Type::TEXT),
            (&row.key, Type::BYTEA),
            (&row.message, Type::BYTEA),
            (&lock, Type::INT8),
        ];
        if let Some(transaction) = exchange.open_transaction() {
            let transaction = OpenTransaction::of(&**transaction, database)?;
            return transaction.query(INSERT, arguments, lock).await.map(drop);
        }
        let spread = usize::from(lock.unwrap_or_default().to_le_bytes()[0]);
        let queue = &self.queues[spread % self.queues.len()];
        let text: &str = text.as_deref().unwrap_or_default();
        let alone = || async {
            // The server must give up before we do, or the row could appear after the send has failed.
            let limit = (database.timeout * 3 / 4).as_millis().max(1).to_string();
            database
                .run(INSERT_ALONE, &[arguments, &[(&limit, Type::TEXT)]].concat())
                .await
                .map(drop)
        };
        queue.call(text, Arc::clone(&row), row.message.len(), || Box::pin(alone())).await
    }
}

struct Inserts(Table);

impl SendBatch for Inserts {
    type Arguments = Arc<NewRow>;
    type Answer = ();

    const IS_IDEMPOTENT: bool = false;

    async fn send(&self, calls: &[Call<Arc<NewRow>>]) -> Answers<()> {
        let (keys, messages, locks): (Vec<_>, Vec<_>, Vec<_>) =
            calls.iter().map(|(_, row)| (&row.key, &row.message, row.lock)).collect();
        let arguments: Arguments<'_> = &[
            (&self.0.name, Type::TEXT),
            (&keys, Type::BYTEA_ARRAY),
            (&messages, Type::BYTEA_ARRAY),
            (&locks, Type::INT8_ARRAY),
        ];
        let inserted = self.0.database.run_unless_refused(INSERT_BATCH, arguments).await?;
        let mut answers = vec![None; calls.len()];
        for row in inserted.unwrap_or_default() {
            if let Some(answer) = answers.get_mut(index_of(&row)?) {
                *answer = Some(());
            }
        }
        Ok(answers)
    }
}
