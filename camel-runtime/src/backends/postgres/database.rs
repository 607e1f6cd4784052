//! Running statements. None is prepared by name and no session is changed, so a pooler may give
//! each transaction another connection.

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};

use super::connection::Connection;
use super::driver::{Driver, Row};
use super::errors::{DriverError, code_of, describe, is_conflict, was_rolled_back};
use super::pool::Pool;
use super::probe::Probe;
use crate::backend::DatabaseId;
use crate::backend::durable::effect::without_effect;
use crate::backend::net::within;
use crate::{BoxError, CamelError};

/// For how many timeouts a block waits for a connection while no other block ends. Blocks may be
/// slow, so this limit is only for those that wait for each other.
const TIMEOUTS_FOR_A_BLOCK: u32 = 30;

pub(super) type Arguments<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Database {
    pub(super) id: DatabaseId,
    pub(super) name: String,
    pub(super) driver: Driver,
    pub(super) statements: Arc<Pool>,
    pub(super) transactions: Arc<Pool>,
    /// For `sql` outside a transaction. It may be slow, and must not keep a lease from being renewed.
    pub(super) user_statements: Arc<Pool>,
    pub(super) probe: Probe,
    pub(super) timeout: Duration,
}

impl Database {
    /// It uses at most `transactions` connections for blocks, and `statements` for all else, and as many
    /// again for `sql`.
    pub(super) fn new(
        name: String,
        driver: Driver,
        statements: usize,
        transactions: usize,
    ) -> Self {
        let timeout = driver.timeout();
        Self {
            id: DatabaseId::unique(),
            name,
            driver,
            statements: Pool::new(statements, timeout),
            transactions: Pool::new(transactions, timeout * TIMEOUTS_FOR_A_BLOCK),
            user_statements: Pool::new(statements, timeout * TIMEOUTS_FOR_A_BLOCK),
            probe: Probe::default(),
            timeout,
        }
    }

    pub(super) fn error(&self, cause: impl Into<BoxError>) -> CamelError {
        CamelError::repository(&self.name, cause)
    }

    pub(super) fn failure(&self, error: &DriverError) -> CamelError {
        if code_of(error) == Some(SqlState::DISK_FULL.code()) {
            return CamelError::RepositoryFull(
                format!("repository `{}`: {}", self.name, describe(error)).into(),
            );
        }
        self.error(describe(error))
    }

    /// The error of a commit, or of a statement that ran in a transaction of its own.
    pub(super) fn statement_failure(&self, error: &DriverError) -> CamelError {
        let failure = self.failure(error);
        if was_rolled_back(error) { without_effect(failure) } else { failure }
    }

    pub(super) async fn connection(&self, pool: &Arc<Pool>) -> Result<Connection, CamelError> {
        let (session, turn) = pool.get(&self.driver).await.map_err(|cause| self.error(cause))?;
        Ok(Connection::new(session, turn))
    }

    /// Waits for an answer within the timeout. The outer error is the timeout, and the inner one is
    /// the client's.
    pub(super) async fn in_time<T, E>(
        &self,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<Result<T, E>, CamelError> {
        within(self.timeout, async { Ok::<_, BoxError>(answer.await) })
            .await
            .map_err(|error| self.error(error))
    }

    pub(super) async fn answer<T>(
        &self,
        answer: impl Future<Output = Result<T, impl Into<BoxError>>>,
    ) -> Result<T, CamelError> {
        self.in_time(answer).await?.map_err(|error| self.failure(&*error.into()))
    }

    /// Runs a statement in a transaction of its own.
    pub(super) async fn run(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        self.try_run(sql, arguments).await?.map_err(|error| self.statement_failure(&*error))
    }

    /// The same, but the answer is `None` if the server has refused the statement and rolled it back.
    pub(super) async fn run_unless_refused(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Option<Vec<Row>>, CamelError> {
        match self.try_run(sql, arguments).await? {
            Err(error) if was_rolled_back(&*error) => Ok(None),
            answer => answer.map(Some).map_err(|error| self.failure(&*error)),
        }
    }

    /// The inner error is that of the statement.
    async fn try_run(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Result<Vec<Row>, BoxError>, CamelError> {
        const DEADLOCKS: usize = 3;
        let connection = self.connection(&self.statements).await.map_err(without_effect)?;
        let mut answer = self.in_time(connection.query_alone(sql, arguments)).await?;
        // At a higher isolation level a conflict is an error. The statement is then run again at
        // `READ COMMITTED`, which it was written for.
        for _ in 0..DEADLOCKS {
            if !answer.as_ref().is_err_and(|error| is_conflict(&**error)) {
                break;
            }
            self.answer(connection.begin_read_committed()).await?;
            answer = self.in_time(connection.query(sql, arguments)).await?;
            self.answer(connection.script("COMMIT")).await?;
        }
        // After an error the connection is closed, since its server may have been demoted.
        Ok(answer.inspect(|_| connection.note_idle()))
    }

    pub(super) async fn run_script(&self, sql: &str) -> Result<(), CamelError> {
        let connection = self.connection(&self.statements).await?;
        self.answer(connection.script(sql)).await.inspect(|()| connection.note_idle())
    }
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, CamelError> {
    row.get(index).map_err(|error| {
        CamelError::repository(
            "postgres",
            format!("a table is not as the schema has it: {}", describe(&*error)),
        )
    })
}
