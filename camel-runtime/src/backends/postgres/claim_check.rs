use async_trait::async_trait;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::NamespaceHandle;
use super::database::{Arguments, column};
use crate::backend::durable::effect::without_effect;
use crate::backend::durable::{decode, encode, index_key};
use crate::backend::{empty_stack, no_payload};
use crate::{CamelError, ClaimCheckRepository, Message};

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
        let uncommitted = async {
            let connection = database.connection(&database.statements).await?;
            database
                .answer(connection.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"))
                .await?;
            let arguments: Arguments<'_> = &[(namespace, Type::TEXT), (&index_key, Type::BYTEA)];
            let rows = database.answer(connection.query_typed(sql, arguments)).await?;
            let payload = rows.first().map(|row| decode(key, column(row, 0)?)).transpose();
            if payload.is_err() {
                database.answer(connection.batch_execute("ROLLBACK")).await?;
                connection.note_idle();
            }
            Ok((connection, payload?))
        };
        // Until `COMMIT` is sent, an error closes the connection and the server rolls back.
        let (connection, payload) = uncommitted.await.map_err(without_effect)?;
        let committed = database.in_time(connection.batch_execute("COMMIT")).await?;
        committed.map_err(|error| database.statement_failure(&error))?;
        connection.note_idle();
        Ok(payload)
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
}
