//! The feature `sqlx`: a store whose connections come from the user's own `PgPool`.

mod builder;
mod lending;
mod session;
mod values;

use std::sync::Arc;
use std::time::Duration;

pub use builder::SqlxStoreBuilder;
pub use lending::SqlxTransaction;
pub(crate) use lending::sqlx_transaction_of;
use session::Held;
pub(super) use session::SqlxSession;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::runtime::Handle;
use tokio::time::timeout;
pub(super) use values::decode;

use super::connector::ConnectError;

pub(super) struct UserPool {
    pool: PgPool,
    pub(super) timeout: Duration,
    /// A connection that goes back to the pool spawns a task, wherever it is dropped.
    runtime: Handle,
    /// Each cancellation takes a connection beyond the pool's limit, so they take turns.
    cancelling: tokio::sync::Mutex<()>,
}

impl UserPool {
    pub(super) async fn acquire(self: &Arc<Self>) -> Result<SqlxSession, ConnectError> {
        match timeout(self.timeout, self.pool.acquire()).await {
            Ok(Ok(connection)) => Ok(SqlxSession::new(Held::Pooled(connection), self)),
            // The pool keeps trying to reach a server that is away, and does not say that it is.
            Err(_) | Ok(Err(sqlx::Error::PoolTimedOut)) => {
                let limit = self.timeout.min(self.pool.options().get_acquire_timeout());
                let cause = format!(
                    "the pool gave no connection within {limit:?}; all are in use, or the server is away"
                );
                Err(ConnectError::Client(cause.into()))
            }
            Ok(Err(error)) => Err(ConnectError::Client(error.into())),
        }
    }

    /// A connection with the pool's settings that is not the pool's, and so can be had while that is full.
    pub(super) async fn connect(self: &Arc<Self>) -> Result<SqlxSession, ConnectError> {
        let options = self.pool.connect_options();
        match timeout(self.timeout, PgConnection::connect_with(&options)).await {
            Ok(Ok(connection)) => Ok(SqlxSession::new(Held::Unpooled(connection), self)),
            Ok(Err(error)) => Err(ConnectError::Client(error.into())),
            Err(_) => Err(ConnectError::Silent(self.timeout)),
        }
    }
}
