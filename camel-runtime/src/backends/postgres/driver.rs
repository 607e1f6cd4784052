//! The client library under the statements: `tokio-postgres` on connections of our own, or sqlx on the
//! user's pool. All that is above this file is written once for both.
//!
//! Arguments and columns are encoded and decoded by `tokio-postgres`'s traits in either case. The
//! futures of sqlx are boxed, so that they do not enlarge the others.

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::FromSql;

use super::cancel::Canceller;
use super::connector::{ConnectError, Connector, Session};
use super::database::Arguments;
use super::errors::DriverError;
#[cfg(feature = "sqlx")]
use super::user_pool::{self, SqlxSession, UserPool};
use crate::{BoxError, CamelError};

/// Where sessions come from.
pub(super) enum Driver {
    Own(Box<Connector>, Arc<Canceller>),
    #[cfg(feature = "sqlx")]
    Sqlx(Arc<UserPool>),
}

/// A session on the server. Dropping it closes it.
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub(super) enum AnySession {
    Own(Session, Arc<Canceller>),
    #[cfg(feature = "sqlx")]
    Sqlx(Box<SqlxSession>),
}

pub(super) enum Row {
    Own(tokio_postgres::Row),
    #[cfg(feature = "sqlx")]
    Sqlx(Box<sqlx::postgres::PgRow>),
}

impl Driver {
    pub(super) fn is_own(&self) -> bool {
        match self {
            Self::Own(..) => true,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(_) => false,
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        match self {
            Self::Own(connector, _) => connector.timeout,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(pool) => pool.timeout,
        }
    }

    pub(super) async fn open(&self) -> Result<AnySession, ConnectError> {
        Ok(match self {
            Self::Own(connector, canceller) => {
                AnySession::Own(connector.open().await?, Arc::clone(canceller))
            }
            #[cfg(feature = "sqlx")]
            Self::Sqlx(pool) => AnySession::Sqlx(Box::new(pool.acquire().await?)),
        })
    }

    /// A new session, which waits for no pool.
    pub(super) async fn open_unpooled(&self) -> Result<AnySession, ConnectError> {
        match self {
            Self::Own(..) => self.open().await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(pool) => Ok(AnySession::Sqlx(Box::new(pool.connect().await?))),
        }
    }

    /// The error of this driver that a step has failed with. A wrapper such as `anyhow::Error` hides
    /// it, and then only the server's answer in it is found.
    pub(super) fn error_in<'e>(&self, error: &'e CamelError) -> Option<&'e DriverError> {
        fn find<E: std::error::Error + 'static>(error: &CamelError) -> Option<&DriverError> {
            Some(error.find::<E>()?)
        }
        match self {
            Self::Own(..) => find::<tokio_postgres::Error>(error)
                .or_else(|| find::<tokio_postgres::error::DbError>(error)),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(_) => find::<sqlx::Error>(error)
                .or_else(|| find::<Box<dyn sqlx::error::DatabaseError>>(error)),
        }
    }
}

impl AnySession {
    /// `None` for a session of sqlx.
    #[cfg_attr(not(feature = "sqlx"), allow(clippy::unnecessary_wraps))]
    pub(super) fn own(&self) -> Option<&Session> {
        match self {
            Self::Own(session, _) => Some(session),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(_) => None,
        }
    }

    /// Whether it is known to be closed. With sqlx, only the next request finds that out.
    pub(super) fn is_closed(&self) -> bool {
        self.own().is_some_and(|session| session.client.is_closed())
    }

    /// For a session that is idle and in no transaction. It is returned if our own pool is to keep it.
    #[cfg_attr(not(feature = "sqlx"), allow(clippy::unnecessary_wraps))]
    pub(super) fn release(self) -> Option<Self> {
        match self {
            own @ Self::Own(..) => Some(own),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => {
                session.release();
                None
            }
        }
    }

    /// Runs statements that have no arguments.
    pub(super) async fn script(&self, sql: &str) -> Result<(), BoxError> {
        match self {
            Self::Own(session, _) => Ok(session.client.batch_execute(sql).await?),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.script(sql)).await?),
        }
    }

    /// Runs a statement in the transaction that is open.
    pub(super) async fn query(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Vec<Row>, BoxError> {
        match self {
            Self::Own(session, _) => {
                let rows = session.client.query_typed(sql, arguments).await?;
                Ok(rows.into_iter().map(Row::Own).collect())
            }
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.query(sql, arguments)).await?),
        }
    }

    /// Runs a statement in a transaction of its own.
    pub(super) async fn query_alone(
        &self,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Vec<Row>, BoxError> {
        match self {
            Self::Own(..) => self.query(sql, arguments).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => {
                Ok(Box::pin(session.query_between(READ_COMMITTED, sql, arguments)).await?)
            }
        }
    }

    /// Runs a statement that changes nothing, between the script `begin` and a commit.
    pub(super) async fn read_between(
        &self,
        begin: &str,
        sql: &str,
        arguments: Arguments<'_>,
    ) -> Result<Vec<Row>, BoxError> {
        match self {
            Self::Own(..) => {
                // The three requests are sent in this order, and share one round trip.
                let ((), rows, ()) = tokio::try_join!(
                    biased;
                    self.script(begin),
                    self.query(sql, arguments),
                    self.script("COMMIT"),
                )?;
                Ok(rows)
            }
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => {
                Ok(Box::pin(session.query_between(begin, sql, arguments)).await?)
            }
        }
    }

    /// Opens a transaction for statements of ours, which a [`script`](Self::script) ends.
    pub(super) async fn begin_read_committed(&self) -> Result<(), BoxError> {
        match self {
            Self::Own(..) => self.script(READ_COMMITTED).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.begin(READ_COMMITTED)).await?),
        }
    }

    /// Opens the transaction of a block with the script `begin`, and returns the id of the server's process.
    /// It is ended by [`commit_block`](Self::commit_block) or [`roll_back_block`](Self::roll_back_block).
    pub(super) async fn begin_block(&self, begin: &str) -> Result<i32, BoxError> {
        match self {
            Self::Own(session, _) => {
                let script = format!("{begin}; SELECT pg_backend_pid()");
                let answers = session.client.simple_query(&script).await?;
                let process = answers.iter().find_map(|answer| match answer {
                    SimpleQueryMessage::Row(row) => row.try_get(0).ok()??.parse().ok(),
                    _ => None,
                });
                Ok(process.ok_or("it did not name its process")?)
            }
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.begin_block(begin)).await?),
        }
    }

    /// It fails if a statement has failed, after which a bare `COMMIT` rolls back and reports no error.
    pub(super) async fn commit_block(&self) -> Result<(), BoxError> {
        match self {
            Self::Own(..) => self.script("SELECT; COMMIT").await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.commit_block()).await?),
        }
    }

    /// Rolls all back or, given the statement `to_savepoint`, only that far.
    pub(super) async fn roll_back_block(&self, to_savepoint: Option<&str>) -> Result<(), BoxError> {
        match self {
            Self::Own(..) => self.script(to_savepoint.unwrap_or("ROLLBACK")).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.roll_back_block(to_savepoint)).await?),
        }
    }

    /// Returns once the server has answered this request and all before it.
    pub(super) async fn ping(&self) -> Result<(), BoxError> {
        match self {
            Self::Own(..) => self.script("").await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Ok(Box::pin(session.ping()).await?),
        }
    }

    /// Asks the server to cancel the running statement, if any.
    pub(super) async fn request_cancel(&self) {
        match self {
            Self::Own(session, canceller) => canceller.cancel(session.client.cancel_token()).await,
            #[cfg(feature = "sqlx")]
            Self::Sqlx(session) => Box::pin(session.cancel()).await,
        }
    }
}

const READ_COMMITTED: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

impl Row {
    pub(super) fn get<'a, T: FromSql<'a>>(&'a self, index: usize) -> Result<T, BoxError> {
        match self {
            Self::Own(row) => Ok(row.try_get(index)?),
            #[cfg(feature = "sqlx")]
            Self::Sqlx(row) => user_pool::decode(row, index),
        }
    }
}
