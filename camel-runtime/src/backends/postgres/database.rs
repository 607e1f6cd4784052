//! Running statements. None is prepared by name and no session is changed, so a pooler may give
//! each transaction another connection.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Pool, PoolError};
use tokio_postgres::error::{DbError, Severity, SqlState};
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Error, Row};

use super::cancel::Canceller;
use super::connection::Connection;
use crate::backend::durable::effect::without_effect;
use crate::backend::net::within;
use crate::backend::{DatabaseId, WithCauses};
use crate::{BoxError, CamelError};

pub(super) type Arguments<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Database {
    pub(super) id: DatabaseId,
    pub(super) name: String,
    pub(super) statements: Pool,
    pub(super) transactions: Pool,
    pub(super) timeout: Duration,
    pub(super) canceller: Arc<Canceller>,
}

impl Database {
    pub(super) fn error(&self, cause: impl Into<BoxError>) -> CamelError {
        CamelError::repository(&self.name, cause)
    }

    pub(super) fn failure(&self, error: &Error) -> CamelError {
        if error.code() == Some(&SqlState::DISK_FULL) {
            return CamelError::RepositoryFull(
                format!("repository `{}`: {}", self.name, describe(error)).into(),
            );
        }
        self.error(describe(error))
    }

    /// The error of a commit, or of a statement that ran in a transaction of its own.
    pub(super) fn statement_failure(&self, error: &Error) -> CamelError {
        let failure = self.failure(error);
        if was_rolled_back(error) { without_effect(failure) } else { failure }
    }

    pub(super) async fn connection(&self, pool: &Pool) -> Result<Connection, CamelError> {
        match tokio::time::timeout(self.timeout, pool.get()).await {
            Ok(Ok(object)) => Ok(Connection::new(object, Arc::clone(&self.canceller))),
            Ok(Err(PoolError::Backend(error))) => Err(self.failure(&error)),
            Ok(Err(other)) => Err(self.error(other.to_string())),
            Err(_) => Err(self.error(format!(
                "no connection within {:?}; the server is away, or `pool_size` is too small",
                self.timeout
            ))),
        }
    }

    /// Waits for an answer within the timeout. The outer error is the timeout, and the inner one is
    /// the client's.
    pub(super) async fn in_time<T>(
        &self,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<Result<T, Error>, CamelError> {
        within(self.timeout, async { Ok::<_, BoxError>(answer.await) })
            .await
            .map_err(|error| self.error(error))
    }

    pub(super) async fn answer<T>(
        &self,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, CamelError> {
        self.in_time(answer).await?.map_err(|error| self.failure(&error))
    }

    /// Runs a statement in a transaction of its own.
    pub(super) async fn run(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        const DEADLOCKS: usize = 3;
        let connection = self.connection(&self.statements).await.map_err(without_effect)?;
        let mut answer = self.in_time(connection.query_typed(sql, arguments)).await?;
        // At a higher isolation level a conflict is an error. The statement is then run again at
        // `READ COMMITTED`, which it was written for.
        for _ in 0..DEADLOCKS {
            if !answer.as_ref().is_err_and(is_conflict) {
                break;
            }
            self.answer(connection.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED")).await?;
            answer = self.in_time(connection.query_typed(sql, arguments)).await?;
            self.answer(connection.batch_execute("COMMIT")).await?;
        }
        // After an error the connection is closed, since its server may have been demoted.
        let rows = answer.map_err(|error| self.statement_failure(&error))?;
        connection.note_idle();
        Ok(rows)
    }

    pub(super) async fn run_script(&self, sql: &str) -> Result<(), CamelError> {
        let connection = self.connection(&self.statements).await?;
        self.answer(connection.batch_execute(sql)).await.inspect(|()| connection.note_idle())
    }
}

/// Whether the server rolled the transaction back for a serialization failure or a deadlock.
pub(super) fn is_conflict(error: &Error) -> bool {
    [SqlState::T_R_SERIALIZATION_FAILURE, SqlState::T_R_DEADLOCK_DETECTED]
        .iter()
        .any(|code| error.code() == Some(code))
}

/// Whether the server answered that the statement failed, and so rolled it back.
///
/// An error that ends the session can come after the commit. So can one of the connection (as from a
/// pooler), of a shutdown, of the system or of the server's internals.
fn was_rolled_back(error: &Error) -> bool {
    const UNCERTAIN: [&str; 5] = ["08", "40003", "57P", "58", "XX"];
    error.as_db_error().is_some_and(|answer| {
        answer.parsed_severity() == Some(Severity::Error)
            && !UNCERTAIN.iter().any(|class| answer.code().code().starts_with(class))
    })
}

/// The text of an error with its sources. For a server's error the client's own text is only
/// "db error", and is left out.
pub(super) fn describe(error: &Error) -> String {
    error.as_db_error().map_or_else(|| WithCauses(error).to_string(), without_detail)
}

/// The message and code of a server's error. Its `Display` adds the detail, which quotes rows.
fn without_detail(answer: &DbError) -> String {
    format!("{} ({})", answer.message(), answer.code().code())
}

/// The text to show for `error` in place of its own, if it is a server's error or the client's
/// wrapper of one. Steps return those from their own statements, so any chain can hold them.
pub(crate) fn server_error_text(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    let wrapped = error.downcast_ref().and_then(Error::as_db_error);
    let wrapped = wrapped.map(|answer| format!("{error}: {}", without_detail(answer)));
    wrapped.or_else(|| error.downcast_ref().map(without_detail))
}

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, CamelError> {
    row.try_get(index).map_err(|error| {
        CamelError::repository(
            "postgres",
            format!("a table is not as the schema has it: {}", describe(&error)),
        )
    })
}
