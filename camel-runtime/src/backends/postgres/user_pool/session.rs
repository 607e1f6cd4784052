//! A connection of sqlx, while we have it.
//!
//! Every statement runs in an explicit transaction, for two reasons. sqlx parses and binds a statement
//! in separate round trips, between which a pooler could otherwise change the session. And it cannot
//! cancel a statement, so we do that by naming the transaction to the server.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgTransactionManager;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Postgres, Row as _, SqlStr};
use sqlx_core::transaction::TransactionManager;
use tokio::sync::{MappedMutexGuard, MutexGuard};

use super::UserPool;
use super::values::encode;
use crate::backends::postgres::database::Arguments;
use crate::backends::postgres::driver::Row;
use crate::backends::postgres::errors::keeps_session;

/// It goes back to the pool only by [`release`](Self::release). Dropping it closes it.
pub(in crate::backends::postgres) struct SqlxSession {
    /// `None` once it has been released.
    held: tokio::sync::Mutex<Option<Held>>,
    pool: Arc<UserPool>,
    last_transaction: Mutex<Option<TransactionId>>,
    /// Whether a step has the connection, or waits for it.
    pub(super) is_lent: AtomicBool,
}

pub(super) enum Held {
    Pooled(PoolConnection<Postgres>),
    Unpooled(PgConnection),
}

/// The process alone is not enough: behind a pooler it goes on to serve other clients.
#[derive(Clone, Copy)]
struct TransactionId {
    process: i32,
    /// When it began, as [`micros`] gives it.
    began: i64,
}

/// The SQL for a time as a number.
fn micros(time: &str) -> String {
    format!("(extract(epoch FROM {time}) * 1000000)::int8")
}

impl SqlxSession {
    pub(super) fn new(held: Held, pool: &Arc<UserPool>) -> Self {
        Self {
            held: Some(held).into(),
            pool: Arc::clone(pool),
            last_transaction: Mutex::default(),
            is_lent: false.into(),
        }
    }

    pub(super) async fn connection(&self) -> MappedMutexGuard<'_, PgConnection> {
        MutexGuard::map(self.held.lock().await, |held| {
            match held.as_mut().expect("only releasing and dropping take it") {
                Held::Pooled(connection) => &mut **connection,
                Held::Unpooled(connection) => connection,
            }
        })
    }

    pub(in crate::backends::postgres) fn release(mut self) {
        let _runtime = self.pool.runtime.enter();
        let is_clean =
            |held: &mut Held| matches!(held, Held::Pooled(it) if !it.is_in_transaction());
        drop(self.held.get_mut().take_if(is_clean));
    }

    pub(in crate::backends::postgres) async fn script(&self, sql: &str) -> sqlx::Result<()> {
        self.connection().await.execute(AssertSqlSafe(sql)).await.map(drop)
    }

    pub(in crate::backends::postgres) async fn query(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> sqlx::Result<Vec<Row>> {
        // A statement with a name would stay in the session, and push the user's out of its cache.
        let query = sqlx::query_with(AssertSqlSafe(sql), encode(arguments)?).persistent(false);
        let rows = self.connection().await.fetch_all(query).await?;
        Ok(rows.into_iter().map(|row| Row::Sqlx(Box::new(row))).collect())
    }

    pub(in crate::backends::postgres) async fn query_between(
        &self,
        begin: &str,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> sqlx::Result<Vec<Row>> {
        self.begin(begin).await?;
        match self.query(sql, arguments).await {
            Ok(rows) => self.script("COMMIT").await.map(|()| rows),
            Err(error) if keeps_session(&error) => self.script("ROLLBACK").await.and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// The server ends the transaction if this process freezes, so that its locks are not held for ever.
    pub(in crate::backends::postgres) async fn begin(&self, begin: &str) -> sqlx::Result<()> {
        let limit = self.pool.timeout.as_millis();
        self.open(&format!("{begin}; SET LOCAL idle_in_transaction_session_timeout = {limit}"))
            .await
            .map(drop)
    }

    /// Returns the id of the server's process.
    pub(in crate::backends::postgres) async fn begin_block(
        &self,
        begin: &str,
    ) -> sqlx::Result<i32> {
        let process = self.open(begin).await?;
        // sqlx must count the transaction as its own. Otherwise a step's `begin()` would not make a
        // savepoint, and its `commit()` would commit the whole block.
        let nothing = Some(SqlStr::from_static(""));
        PgTransactionManager::begin(&mut *self.connection().await, nothing).await?;
        Ok(process)
    }

    async fn open(&self, begin: &str) -> sqlx::Result<i32> {
        let script = format!("{begin}; SELECT pg_backend_pid(), {}", micros("now()"));
        let rows = self.connection().await.fetch_all(AssertSqlSafe(script)).await?;
        let row = rows.last().ok_or(sqlx::Error::RowNotFound)?;
        let id = TransactionId { process: row.try_get(0)?, began: row.try_get(1)? };
        *self.last_transaction.lock() = Some(id);
        Ok(id.process)
    }

    pub(in crate::backends::postgres) async fn commit_block(&self) -> sqlx::Result<()> {
        self.script("SELECT").await?;
        let mut connection = self.connection().await;
        // There is more than one level only if a step has leaked a transaction of its own.
        while connection.is_in_transaction() {
            PgTransactionManager::commit(&mut connection).await?;
        }
        Ok(())
    }

    pub(in crate::backends::postgres) async fn roll_back_block(
        &self,
        to_savepoint: Option<&str>,
    ) -> sqlx::Result<()> {
        self.ping().await?;
        if let Some(rollback) = to_savepoint {
            return self.script(rollback).await;
        }
        let mut connection = self.connection().await;
        while connection.is_in_transaction() {
            PgTransactionManager::rollback(&mut connection).await?;
        }
        Ok(())
    }

    /// sqlx gives the error of a statement that was abandoned to the next request. This passes over those.
    pub(in crate::backends::postgres) async fn ping(&self) -> sqlx::Result<()> {
        let mut connection = self.connection().await;
        loop {
            match connection.ping().await {
                Err(error) if keeps_session(&error) => {}
                answer => return answer,
            }
        }
    }

    pub(in crate::backends::postgres) async fn cancel(&self) {
        let Some(TransactionId { process, began }) = *self.last_transaction.lock() else { return };
        let sql = format!(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE pid = {process} AND {} = {began}",
            micros("xact_start")
        );
        let cancelling = async {
            let _turn = self.pool.cancelling.lock().await;
            self.pool.connect().await.ok()?.script(&sql).await.ok()
        };
        _ = tokio::time::timeout(self.pool.timeout, cancelling).await;
    }
}

impl Drop for SqlxSession {
    fn drop(&mut self) {
        if let Some(Held::Pooled(connection)) = self.held.get_mut().take() {
            let _runtime = self.pool.runtime.enter();
            // This closes the socket at once, even if the server is silent, and makes room in the pool.
            drop(connection.detach());
        }
    }
}
