//! Running one of the user's statements, in one round trip, and saying why it has failed.

use std::error::Error as _;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_core::Stream;
use smallvec::SmallVec;
use tokio_postgres::error::{DbError, ErrorPosition, SqlState};
use tokio_postgres::types::Type;
use tokio_postgres::{Error, Row, RowStream, Statement};

use super::arguments::{Bound, misfit};
use super::{NOT_ON_SQLX, columns};
use crate::backend::Transaction;
use crate::backend::sql::{SqlArgument, SqlRows, SqlStatement};
use crate::backends::postgres::connection::Connection;
use crate::backends::postgres::connector::Session;
use crate::backends::postgres::database::Database;
use crate::backends::postgres::driver::AnySession;
use crate::backends::postgres::errors::{describe, ends_transaction, was_rolled_back};
use crate::backends::postgres::transaction::OpenTransaction;
use crate::{CamelError, ErrorClass};

/// The name and the type of each column.
pub(super) type Columns = Vec<(String, Type)>;

type OnRow<'a> = &'a mut (dyn FnMut(&Row) -> Result<(), CamelError> + Send);

pub(crate) struct Runner {
    database: Arc<Database>,
    text: Arc<str>,
    /// How the route spells each parameter.
    written: Vec<&'static str>,
    gives_rows: bool,
    /// The types of the parameters, as the server has inferred them at `start()`.
    types: OnceLock<Vec<Type>>,
}

enum Failure {
    Client(Error),
    /// The statement has not run. It was prepared earlier, so a table may have been changed since.
    MayBeStale(Error),
    /// A row could not be taken. The rest of the answer has not been read.
    Row(CamelError),
}

impl Runner {
    pub(super) fn of(database: &Arc<Database>, statement: &SqlStatement) -> Self {
        let written = statement.parameters.iter().map(|parameter| parameter.written).collect();
        Self::new(database, statement.text, written, statement.gives_rows)
    }

    pub(super) fn new(
        database: &Arc<Database>,
        text: &str,
        written: Vec<&'static str>,
        gives_rows: bool,
    ) -> Self {
        let database = Arc::clone(database);
        Self { database, text: text.into(), written, gives_rows, types: OnceLock::new() }
    }

    /// Has the server check the statement. The outer error is an outage, and the inner one says what
    /// is wrong with the statement.
    pub(super) async fn prepare(&self) -> Result<Result<Columns, String>, CamelError> {
        let database = &self.database;
        let connection = database.connection(&database.user_statements).await?;
        let Session { client, prepared, .. } = own(&connection)?;
        let is_direct = database.answer(prepared.is_direct(client)).await?;
        if !is_direct {
            // A pooler keeps one session for a transaction, so the statement is closed where it was made.
            database.answer(client.batch_execute("BEGIN")).await?;
        }
        let statement = match database.in_time(client.prepare(&self.text)).await? {
            Ok(statement) => statement,
            Err(error) if ends_transaction(&error) => return Err(database.failure(&error)),
            Err(error) => return Ok(Err(self.refusal(&error))),
        };
        let types = statement.params().to_vec();
        let column = |it: &tokio_postgres::Column| (it.name().to_owned(), it.type_().clone());
        let columns: Columns = statement.columns().iter().map(column).collect();
        drop(statement);
        let mut all_types = types.iter().chain(columns.iter().map(|(_, column)| column));
        if is_direct {
            connection.note_idle();
        } else if all_types.all(|it| Type::from_oid(it.oid()).is_some()) {
            // To look up any other type the client has left a statement on the session. The connection is
            // then closed in its transaction, which makes the pooler close that session too.
            database.answer(client.batch_execute("ROLLBACK")).await?;
            connection.note_idle();
        }
        if types.len() != self.written.len() {
            return Ok(Err(format!("the server takes no parameters in `{}`", self.text)));
        }
        self.types.get_or_init(|| types);
        let checked = if self.gives_rows { columns::check(&columns, is_direct) } else { Ok(()) };
        Ok(checked.map(|()| columns))
    }

    /// That of the store.
    pub(crate) fn timeout(&self) -> Duration {
        self.database.timeout
    }

    fn refusal(&self, error: &Error) -> String {
        let answer = error.as_db_error();
        let unknown = answer
            .filter(|answer| *answer.code() == SqlState::INDETERMINATE_DATATYPE)
            .and_then(|answer| self.written.get(parameter_in(answer.message(), "$")?));
        let advice = match (unknown, answer.and_then(DbError::hint)) {
            (Some(written), _) => format!("; give it one, as in `{written}::text`"),
            (None, Some(hint)) => format!(". {hint}"),
            (None, None) => String::new(),
        };
        format!("the server refuses `{}`: {}{advice}", self.text, describe(error))
    }

    /// Runs the statement, and returns how many rows it gave or changed.
    pub(crate) async fn run_into(
        &self,
        transaction: Option<&dyn Transaction>,
        arguments: &[SqlArgument<'_>],
        mut rows: Option<&mut SqlRows>,
    ) -> Result<u64, CamelError> {
        let mut on_row = |row: &Row| match &mut rows {
            Some(rows) => rows.push(|out, as_value| {
                if as_value {
                    columns::write_column(row, 0, out)
                } else {
                    columns::write_object(row, 0, out)
                }
            }),
            None => Ok(()),
        };
        if let Some(transaction) = transaction {
            return Box::pin(self.run_in(transaction, arguments, &mut on_row)).await;
        }
        let connection = self.database.connection(&self.database.user_statements).await?;
        self.run_alone(&connection, arguments, &mut on_row).await
    }

    async fn run_in(
        &self,
        transaction: &dyn Transaction,
        arguments: &[SqlArgument<'_>],
        on_row: OnRow<'_>,
    ) -> Result<u64, CamelError> {
        let open = OpenTransaction::of(transaction, &self.database)?;
        open.make_savepoints().await?;
        self.execute(own(open.session())?, arguments, on_row).await.map_err(|failure| match failure
        {
            // The error has failed the transaction, so it cannot be tried again here. The message is not
            // at fault, and the next attempt prepares the statement anew.
            Failure::MayBeStale(error) if error.as_db_error().is_some_and(proves_stale) => {
                self.database.failure(&error)
            }
            Failure::Client(error) | Failure::MayBeStale(error) => {
                let error = self.error_of_step(error);
                transaction.broken_by(&error).unwrap_or(error)
            }
            Failure::Row(error) => error,
        })
    }

    /// Runs a query of our own, which must be answered within the store's timeout. The wait for a
    /// connection does not count, since the user's slow statements may have them all.
    pub(super) async fn read_in_time(
        &self,
        arguments: &[SqlArgument<'_>],
        on_row: OnRow<'_>,
    ) -> Result<u64, CamelError> {
        let database = &self.database;
        let connection = database.connection(&database.user_statements).await?;
        database.in_time(self.run_alone(&connection, arguments, on_row)).await?
    }

    /// Runs the statement in a transaction of its own.
    async fn run_alone(
        &self,
        connection: &Connection,
        arguments: &[SqlArgument<'_>],
        on_row: OnRow<'_>,
    ) -> Result<u64, CamelError> {
        let database = &self.database;
        let session = own(connection)?;
        let process = || session.prepared.process();
        loop {
            let answer = tokio::select! {
                biased;
                answer = self.execute(session, arguments, &mut *on_row) => answer,
                cause = database.probe.until_lost(&database.driver, process, database.timeout) => {
                    return Err(database.error(format!("a statement got no answer: {cause}")));
                }
            };
            return match answer {
                Ok(count) => {
                    connection.note_idle();
                    Ok(count)
                }
                // A statement that has just been prepared is never stale, so this happens once.
                Err(Failure::MayBeStale(_)) => continue,
                Err(Failure::Client(error)) if ends_transaction(&error) => {
                    Err(database.statement_failure(&error))
                }
                Err(Failure::Client(error)) => {
                    if was_rolled_back(&error) || conversion_error(&error).is_some() {
                        connection.note_idle();
                    }
                    Err(self.error_of_step(error))
                }
                Err(Failure::Row(error)) => Err(error),
            };
        }
    }

    async fn execute(
        &self,
        session: &Session,
        arguments: &[SqlArgument<'_>],
        on_row: OnRow<'_>,
    ) -> Result<u64, Failure> {
        let mut rows = pin!(self.send(session, arguments).await?);
        let mut given = 0;
        while let Some(row) = poll_fn(|context| rows.as_mut().poll_next(context)).await {
            on_row(&row.map_err(Failure::Client)?).map_err(Failure::Row)?;
            given += 1;
        }
        // The server gives no count for `SHOW`, `EXPLAIN` and `CALL`.
        Ok(rows.rows_affected().unwrap_or(0).max(given))
    }

    async fn send(
        &self,
        session: &Session,
        arguments: &[SqlArgument<'_>],
    ) -> Result<RowStream, Failure> {
        let inferred = self.types.get().ok_or(Failure::Row(CamelError::NotRunning))?;
        let mut bound = SmallVec::<[Bound<'_>; 8]>::new();
        for ((argument, written), described) in arguments.iter().zip(&self.written).zip(inferred) {
            bound.push(Bound { argument, written, described });
        }
        let known = session.prepared.get(&self.text);
        let is_old = known.is_some();
        let statement = match known {
            Some(statement) => Some(statement),
            None => Box::pin(self.prepare_by_name(session)).await.map_err(Failure::Client)?,
        };
        let Some(statement) = statement else {
            // The server infers each type again, so it stays right when a table is changed.
            let typed: Vec<_> = bound.into_iter().map(|bound| (bound, Type::UNKNOWN)).collect();
            return Box::pin(session.client.query_typed_raw(&self.text, typed))
                .await
                .map_err(Failure::Client);
        };
        session.client.query_raw(&statement, bound).await.map_err(|error| {
            // The server gives these errors as it reads the values and plans, before the statement runs.
            let may_be_stale = conversion_error(&error).is_some()
                || error
                    .as_db_error()
                    .is_some_and(|answer| is_in(answer, &["0A", "22", "26", "42"]));
            if !may_be_stale {
                return Failure::Client(error);
            }
            session.prepared.remove(&self.text);
            if is_old { Failure::MayBeStale(error) } else { Failure::Client(error) }
        })
    }

    /// `None` behind a pooler.
    async fn prepare_by_name(&self, session: &Session) -> Result<Option<Statement>, Error> {
        if !session.prepared.is_direct(&session.client).await? {
            return Ok(None);
        }
        let statement = session.client.prepare(&self.text).await?;
        session.prepared.insert(&self.text, &statement);
        Ok(Some(statement))
    }

    /// An error that is no outage, with its class.
    fn error_of_step(&self, error: Error) -> CamelError {
        if let Some(error) = conversion_error(&error) {
            return error.clone();
        }
        let Some(answer) = error.as_db_error().filter(|answer| is_about_the_data(answer)) else {
            return CamelError::from_processor(error.into());
        };
        let parameter = unread_parameter(answer)
            .and_then(|index| self.written.get(index).zip(self.types.get()?.get(index)));
        let mut text = crate::backends::postgres::server_error_text(&error).unwrap_or_default();
        if let Some((written, wanted)) = parameter {
            text = misfit(written, wanted, text);
        }
        ErrorClass::MessageFault.of(WrongData { text, error }).into()
    }
}

/// `start()` has refused a store whose sessions are of sqlx.
fn own(session: &AnySession) -> Result<&Session, CamelError> {
    session.own().ok_or_else(|| CamelError::configuration(NOT_ON_SQLX))
}

fn is_in(answer: &DbError, classes: &[&str]) -> bool {
    classes.iter().any(|class| answer.code().code().starts_with(class))
}

/// The index of the parameter whose text the server could not read as its type. Types such as `tsquery`
/// and `regclass` say so with the codes of a wrong statement. A statement may also be cancelled there.
fn unread_parameter(answer: &DbError) -> Option<usize> {
    parameter_in(answer.where_()?, "portal parameter $").filter(|_| !is_in(answer, &["57"]))
}

/// Whether the same values would fail again. A missing foreign key may yet arrive.
fn is_about_the_data(answer: &DbError) -> bool {
    unread_parameter(answer).is_some()
        || (is_in(answer, &["21", "22", "23", "54"])
            && *answer.code() != SqlState::FOREIGN_KEY_VIOLATION)
}

/// Whether no value can have caused this error of a prepared statement. Only an error in the statement's
/// own text has a position, and the server reads that text again only after a table has been changed.
fn proves_stale(answer: &DbError) -> bool {
    let is_in_the_text = matches!(answer.position(), Some(ErrorPosition::Original(_)));
    *answer.code() == SqlState::INVALID_SQL_STATEMENT_NAME
        || answer.routine() == Some("RevalidateCachedQuery")
        || (is_in_the_text && answer.where_().is_none())
}

/// The error of [`Bound`], after which nothing has been sent.
fn conversion_error(error: &Error) -> Option<&CamelError> {
    error.source()?.downcast_ref()
}

/// The index of the parameter whose number follows `prefix` in the server's `text`.
fn parameter_in(text: &str, prefix: &str) -> Option<usize> {
    let (_, rest) = text.rsplit_once(prefix)?;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok()?.checked_sub(1)
}

/// The server's error about a value, with the `${..}` that gave the value if that is known. The client's
/// own text is only "db error".
struct WrongData {
    text: String,
    error: Error,
}

impl fmt::Display for WrongData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for WrongData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for WrongData {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.error)
    }
}
