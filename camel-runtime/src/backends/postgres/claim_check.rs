use async_trait::async_trait;
use tokio_postgres::types::Type;

use super::NamespaceHandle;
use super::batches::{BatchKeys, MAX_BATCHES, WAITS_BRIEFLY, unlocked_rows};
use super::connection::Connection;
use super::database::{Arguments, column};
use super::driver::Row;
use super::errors::was_rolled_back;
use crate::backend::durable::effect::without_effect;
use crate::backend::durable::{decode, encode, index_key};
use crate::backend::{Answers, empty_stack, no_payload};
use crate::{BoxError, CamelError, ClaimCheckRepository, Message};

/// The payloads of one namespace of a [`PostgresStore`](super::PostgresStore). Its calls are not part
/// of a `transactional` block.
#[derive(Debug)]
pub struct PostgresClaimCheckRepository(pub(super) NamespaceHandle);

const SET: &str = "
    INSERT INTO camel_payloads VALUES ($1, $2, $3, now() + $4 * interval '1 ms')
    ON CONFLICT (namespace, key) DO UPDATE SET message = excluded.message, expires_at = excluded.expires_at";
const GET: &str =
    "SELECT message FROM camel_payloads WHERE namespace = $1 AND key = $2 AND expires_at > now()";
const TAKE: &str = "DELETE FROM camel_payloads WHERE namespace = $1 AND key = $2 AND expires_at > now() RETURNING message";
const REMOVE: &str = "DELETE FROM camel_payloads WHERE namespace = $1 AND key = $2";
const PUSH: &str = "
    INSERT INTO camel_stacks (namespace, key, message, expires_at) VALUES ($1, $2, $3, now() + $4 * interval '1 ms')";
const POP: &str = "
    DELETE FROM camel_stacks WHERE namespace = $1 AND key = $2 AND position = (
      SELECT position FROM camel_stacks WHERE namespace = $1 AND key = $2 AND expires_at > now()
      ORDER BY position DESC LIMIT 1 FOR UPDATE SKIP LOCKED
    ) RETURNING message";

const GET_BATCH: &str = "
    SELECT wanted.key, message FROM unnest($2) AS wanted (key), LATERAL (
      SELECT message FROM camel_payloads WHERE namespace = $1 AND key = wanted.key AND expires_at > now() LIMIT 1
    ) AS one";

/// Deletes those payloads of a batch that meet `condition` and are not locked.
fn delete_batch(condition: &str) -> String {
    let rows = unlocked_rows("camel_payloads", "unnest($2) AS wanted (key)", condition);
    format!("DELETE FROM camel_payloads USING {rows}")
}

impl PostgresClaimCheckRepository {
    async fn read(&self, sql: &str, key: &str) -> Result<Option<Row>, CamelError> {
        Ok(self
            .0
            .database
            .run(sql, &[(&self.0.namespace, Type::TEXT), (&index_key(key), Type::BYTEA)])
            .await?
            .pop())
    }

    async fn write(&self, sql: &str, key: &str, stored: &[u8]) -> Result<(), CamelError> {
        let NamespaceHandle { database, namespace, retention, .. } = &self.0;
        database
            .run(
                sql,
                &[
                    (namespace, Type::TEXT),
                    (&index_key(key), Type::BYTEA),
                    (&stored, Type::BYTEA),
                    (retention, Type::INT8),
                ],
            )
            .await
            .map(drop)
    }

    /// Deletes and returns a payload. The deletion is rolled back if the payload cannot be decoded.
    async fn take(&self, sql: &str, key: &str) -> Result<Option<Message>, CamelError> {
        let NamespaceHandle { database, namespace, .. } = &self.0;
        let index_key = index_key(key);
        let arguments: Arguments<'_> = &[(namespace, Type::TEXT), (&index_key, Type::BYTEA)];
        let read = |rows: &[Row]| rows.first().map(|row| decode(key, column(row, 0)?)).transpose();
        let (connection, payload) =
            self.delete_uncommitted(sql, arguments, read).await.map_err(without_effect)?;
        self.commit(connection).await?.map_err(|error| database.statement_failure(&*error))?;
        Ok(payload)
    }

    /// Runs a deletion in a transaction that stays open if `read` accepts its rows. An error has
    /// changed nothing: it rolls the transaction back, or closes its connection.
    async fn delete_uncommitted<T>(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
        read: impl FnOnce(&[Row]) -> Result<T, CamelError>,
    ) -> Result<(Connection, T), CamelError> {
        let database = &self.0.database;
        let connection = database.connection(&database.statements).await?;
        database.answer(connection.begin_read_committed()).await?;
        let taken = read(&database.answer(connection.query(sql, arguments)).await?);
        if taken.is_err() {
            database.answer(connection.script("ROLLBACK")).await?;
            connection.note_idle();
        }
        Ok((connection, taken?))
    }

    /// The outer error is a timeout.
    async fn commit(&self, connection: Connection) -> Result<Result<(), BoxError>, CamelError> {
        let committed = self.0.database.in_time(connection.script("COMMIT")).await?;
        Ok(committed.inspect(|()| connection.note_idle()))
    }
}

#[async_trait]
impl ClaimCheckRepository for PostgresClaimCheckRepository {
    fn name(&self) -> &str {
        &self.0.database.name
    }

    async fn set(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        self.write(SET, key, &encode(&payload).await?).await
    }

    async fn get(&self, key: &str) -> Result<Message, CamelError> {
        decode(key, column(&self.read(GET, key).await?.ok_or_else(|| no_payload(key))?, 0)?)
    }

    async fn get_and_remove(&self, key: &str) -> Result<Message, CamelError> {
        self.take(TAKE, key).await?.ok_or_else(|| no_payload(key))
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.read(REMOVE, key).await.map(drop)
    }

    async fn push(&self, key: &str, payload: Message) -> Result<(), CamelError> {
        self.write(PUSH, key, &encode(&payload).await?).await
    }

    async fn pop(&self, key: &str) -> Result<Message, CamelError> {
        self.take(POP, key).await?.ok_or_else(|| empty_stack(key))
    }

    fn max_batches(&self) -> usize {
        MAX_BATCHES
    }

    async fn set_batch(&self, calls: &[(&str, &Message)]) -> Answers<()> {
        // The rows are sorted, so that two batches cannot deadlock.
        let sql = format!(
            "INSERT INTO camel_payloads SELECT $1, key, message, now() + $4 * interval '1 ms'
             FROM unnest($2, $3) AS wanted (key, message) WHERE message IS NOT NULL AND {WAITS_BRIEFLY} ORDER BY key
             ON CONFLICT (namespace, key) DO UPDATE SET message = excluded.message, expires_at = excluded.expires_at
             RETURNING key"
        );
        let keys = BatchKeys::of(calls.iter().map(|(key, _)| *key));
        let mut stored = Vec::with_capacity(calls.len());
        for (_, payload) in calls {
            stored.push(encode(payload).await.ok());
        }
        let more: Arguments<'_> = &[(&stored, Type::BYTEA_ARRAY), (&self.0.retention, Type::INT8)];
        self.0.run_batch(&sql, &keys, more, |_, row| Ok(row.map(drop))).await
    }

    async fn get_batch(&self, keys: &[&str]) -> Answers<Result<Message, CamelError>> {
        let stored_keys = BatchKeys::of(keys.iter().copied());
        let payloads = self.0.run_batch(GET_BATCH, &stored_keys, &[], |place, row| {
            Ok(Some(match row {
                Some(row) => decode(keys[place], column(row, 1)?),
                None => Err(no_payload(keys[place])),
            }))
        });
        payloads.await
    }

    async fn get_and_remove_batch(&self, keys: &[&str]) -> Answers<Result<Message, CamelError>> {
        let sql = format!("{}, message", delete_batch("expires_at > now()"));
        let stored_keys = BatchKeys::of(keys.iter().copied());
        let arguments: Arguments<'_> =
            &[(&self.0.namespace, Type::TEXT), (&stored_keys.0, Type::BYTEA_ARRAY)];
        let read = |rows: &[Row]| {
            stored_keys.answers(rows, |place, row| {
                row.map(|row| decode(keys[place], column(row, 1)?).map(Ok)).transpose()
            })
        };
        let Ok((connection, payloads)) = self.delete_uncommitted(&sql, arguments, read).await
        else {
            return Ok(Vec::new());
        };
        match self.commit(connection).await? {
            Ok(()) => Ok(payloads),
            Err(error) if was_rolled_back(&*error) => Ok(Vec::new()),
            Err(error) => Err(self.0.database.failure(&*error)),
        }
    }

    async fn remove_batch(&self, keys: &[&str]) -> Answers<()> {
        let keys = BatchKeys::of(keys.iter().copied());
        self.0.run_batch(&delete_batch("true"), &keys, &[], |_, row| Ok(row.map(drop))).await
    }
}
