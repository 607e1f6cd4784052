use std::any::Any;
use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::connection::{Connection, PROMPTLY};
use super::database::{Arguments, Database};
use super::driver::{AnySession, Row};
use super::errors::{code_of, describe, ends_transaction};
use super::savepoints::Savepoints;
use super::signed_millis;
use crate::backend::{StubTransaction, Transaction, check_key_count};
use crate::{BoxError, CamelError, Exchange};

pub(crate) async fn client_of(exchange: &Exchange) -> Result<&Client, CamelError> {
    let open = OpenTransaction::around(exchange)?;
    let session = open.session().own().ok_or_else(|| {
        CamelError::configuration(
            "this block's store is on a pool of sqlx; use `exchange.sqlx_transaction()`",
        )
    })?;
    open.prepare_for(exchange).await?;
    Ok(&session.client)
}

/// Opens a transaction that the server ends if this process is silent for `lease`.
pub(super) fn begin_sql(lease: Duration) -> String {
    let idle_limit = signed_millis(lease).min(i32::MAX.into());
    format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {idle_limit}")
}

pub(super) struct OpenTransaction {
    database: Arc<Database>,
    connection: Connection,
    /// The id of the server's process for this transaction.
    process: i32,
    lease: Duration,
    savepoints: Mutex<Savepoints>,
    locks: Mutex<HashSet<i64>>,
    /// Why it cannot go on, whatever is rolled back.
    outage: OnceLock<CamelError>,
}

impl OpenTransaction {
    pub(super) fn new(
        database: Arc<Database>,
        connection: Connection,
        process: i32,
        lease: Duration,
    ) -> Self {
        Self {
            database,
            connection,
            process,
            lease,
            savepoints: Mutex::default(),
            locks: Mutex::default(),
            outage: OnceLock::new(),
        }
    }

    /// `start()` has checked that it is on this database.
    pub(super) fn of<'t>(
        transaction: &'t dyn Transaction,
        database: &Database,
    ) -> Result<&'t Self, CamelError> {
        let open = (transaction as &dyn Any).downcast_ref::<Self>();
        open.filter(|open| open.database.id == database.id)
            .ok_or_else(|| CamelError::configuration("the open transaction is of another store"))
    }

    /// The transaction in which a step's own statements run.
    pub(super) fn around(exchange: &Exchange) -> Result<&Self, CamelError> {
        let open = exchange.open_transaction().map(|open| &**open);
        if open.and_then(StubTransaction::of).is_some() {
            return Err(CamelError::configuration(
                "the database is a stub, which runs no SQL; move this step to a `direct:` route, and stub that",
            ));
        }
        open.and_then(|open| (open as &dyn Any).downcast_ref()).ok_or_else(|| {
            CamelError::configuration(
                "there is no transaction here; put the step inside `transaction(..)` or `idempotent_consumer(.., transactional = true)`",
            )
        })
    }

    /// Call [`Self::make_savepoints`] before running a statement on it.
    pub(super) fn session(&self) -> &AnySession {
        &self.connection
    }

    /// Readies it for the statements that a step runs with a client of its own. A handler may wait for a
    /// row of the transaction that waits for the handler, which the server cannot see as a deadlock.
    pub(super) async fn prepare_for(&self, exchange: &Exchange) -> Result<(), CamelError> {
        self.make_savepoints().await?;
        if !exchange.holds_up_transaction() {
            return Ok(());
        }
        let limit = signed_millis(self.database.timeout).clamp(1, i32::MAX.into());
        let sql = format!(
            "SELECT set_config('lock_timeout', '{limit}', true) WHERE current_setting('lock_timeout') = '0'"
        );
        self.answer(self.connection.script(&sql)).await
    }

    /// Makes the savepoints that are due.
    pub(super) async fn make_savepoints(&self) -> Result<(), CamelError> {
        let sql = self.savepoints.lock().due();
        if sql.is_empty() { Ok(()) } else { self.answer(self.connection.script(&sql)).await }
    }

    async fn undo(&self, to_savepoint: Option<&str>) -> Result<(), CamelError> {
        let roll_back = || self.answer(self.connection.roll_back_block(to_savepoint));
        let mut undoing = pin!(roll_back());
        if let Ok(undone) = tokio::time::timeout(PROMPTLY, &mut undoing).await {
            return undone;
        }
        self.connection.cancel().await;
        match undoing.await {
            // The cancellation may have come too late, and met the rollback.
            Err(error) if !error.is_outage() => roll_back().await,
            undone => undone,
        }
    }

    /// `lock` is the advisory lock that the statement takes.
    pub(super) async fn query(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
        lock: Option<i64>,
    ) -> Result<Vec<Row>, CamelError> {
        let held = {
            let mut locks = self.locks.lock();
            locks.extend(lock);
            locks.len()
        };
        check_key_count(held)?;
        self.make_savepoints().await?;
        self.answer(self.connection.query(sql, arguments)).await
    }

    /// An outage is free of the count of attempts. A deferred constraint, say, is the message's fault.
    async fn answer<T>(
        &self,
        answer: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, CamelError> {
        let answer =
            self.database.in_time(answer).await.map_err(|silence| self.break_with(silence))?;
        answer.map_err(|error| match code_of(&*error) {
            _ if ends_transaction(&*error) => self.break_with(self.database.failure(&*error)),
            Some(code) if code == SqlState::IN_FAILED_SQL_TRANSACTION.code() => {
                CamelError::from_processor("a statement failed earlier in the transaction, and its step did not return the error".into())
            }
            _ => CamelError::from_processor(error),
        })
    }

    fn break_with(&self, outage: CamelError) -> CamelError {
        self.outage.get_or_init(|| outage).clone()
    }
}

#[async_trait]
impl Transaction for OpenTransaction {
    fn mark(&self) -> usize {
        self.savepoints.lock().mark()
    }

    fn forget(&self, depth: usize) {
        self.savepoints.lock().forget(depth);
    }

    async fn roll_back_to(&self, depth: usize) -> Result<(), CamelError> {
        let Some(rollback) = self.savepoints.lock().rollback_to(depth) else { return Ok(()) };
        self.undo(Some(&rollback)).await
    }

    fn broken_by(&self, error: &CamelError) -> Option<CamelError> {
        let outage =
            match self.database.driver.error_in(error).filter(|error| ends_transaction(*error)) {
                Some(cause) => self.database.failure(cause),
                None if self.connection.is_closed() => {
                    self.database.error("the connection has closed")
                }
                None => return self.outage.get().cloned(),
            };
        Some(self.break_with(outage))
    }

    async fn keep_alive(&self) -> CamelError {
        let Database { driver, probe, .. } = &*self.database;
        let cause = loop {
            tokio::time::sleep(self.database.timeout.min(self.lease / 4)).await;
            // The request queues behind the block's own statements.
            tokio::select! {
                biased;
                answer = self.connection.ping() => if let Err(error) = answer {
                    break describe(&*error);
                },
                cause = probe.until_lost(driver, || Some(self.process), self.lease) => {
                    break format!("a transaction got no answer: {cause}");
                }
            }
        };
        self.database.error(cause)
    }

    async fn commit(&self) -> Result<(), CamelError> {
        self.outage.get().cloned().map_or(Ok(()), Err)?;
        self.connection.note_committing();
        self.answer(self.connection.commit_block()).await.inspect(|()| self.connection.note_idle())
    }

    async fn roll_back(&self) {
        // Otherwise the connection is closed, which does the same.
        if self.undo(None).await.is_ok() {
            self.connection.note_idle();
        }
    }
}
