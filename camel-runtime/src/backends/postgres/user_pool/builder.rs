use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::PgPool;
use tokio::runtime::Handle;

use super::UserPool;
use crate::CamelError;
use crate::backends::postgres::PostgresStore;
use crate::backends::postgres::builder::{DEFAULT_TIMEOUT, TIMEOUTS};
use crate::backends::postgres::database::Database;
use crate::backends::postgres::driver::Driver;

/// The settings of a [`PostgresStore`] on a pool of sqlx.
#[must_use]
pub struct SqlxStoreBuilder {
    pool: PgPool,
    max_transactions: Option<usize>,
    timeout: Duration,
    create_schema: bool,
}

impl PostgresStore {
    /// A store whose connections come from `pool`, with the default settings. It makes the tables if they
    /// are missing. Make one store for a pool, and clone it.
    ///
    /// # Errors
    /// As [`SqlxStoreBuilder::connect`].
    pub async fn from_sqlx(pool: PgPool) -> Result<Self, CamelError> {
        Self::sqlx_builder(pool).connect().await
    }

    /// For a store on `pool` with other settings.
    pub fn sqlx_builder(pool: PgPool) -> SqlxStoreBuilder {
        SqlxStoreBuilder {
            pool,
            max_transactions: None,
            timeout: DEFAULT_TIMEOUT,
            create_schema: true,
        }
    }
}

impl SqlxStoreBuilder {
    /// How many of the pool's connections transactional blocks may hold at once. Further blocks wait their
    /// turn. It must leave at least one, so that a block which needs a second connection can have it. The
    /// default is half of the pool.
    pub fn max_transactions(self, max_transactions: usize) -> Self {
        Self { max_transactions: Some(max_transactions), ..self }
    }

    /// How long to wait for the pool, and for the answer to a statement of ours. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// If false, tables that are missing are an error: run [`PostgresStore::SCHEMA`] yourself.
    pub fn create_schema(self, create_schema: bool) -> Self {
        Self { create_schema, ..self }
    }

    /// Takes a connection from the pool, and checks the tables.
    ///
    /// # Errors
    /// If the pool allows fewer than two connections, a setting is wrong, the server cannot be reached or
    /// refuses us, or the tables are missing or from a later version.
    pub async fn connect(self) -> Result<PostgresStore, CamelError> {
        const MAX_USED: usize = 20_000;
        let Self { pool, max_transactions, timeout, create_schema } = self;
        let size = usize::try_from(pool.options().get_max_connections());
        let size = size.map_or(MAX_USED, |size| size.min(MAX_USED));
        if size < 2 {
            return Err(CamelError::configuration(
                "the pool's `max_connections` must be at least 2: one for a transactional block, and one for what it waits for",
            ));
        }
        let transactions = max_transactions.unwrap_or(size / 2);
        if !(1..size).contains(&transactions) || !TIMEOUTS.contains(&timeout) {
            return Err(CamelError::configuration(format!(
                "`max_transactions` must be from 1 to {}, which leaves one connection of the pool, and `timeout` from 1ms to a day",
                size - 1
            )));
        }
        let options = pool.connect_options();
        let name = format!("postgres://{}:{}", options.get_host(), options.get_port());
        let cancelling = tokio::sync::Mutex::default();
        let pool = UserPool { pool, timeout, runtime: Handle::current(), cancelling };
        let driver = Driver::Sqlx(Arc::new(pool));
        let database = Database::new(name, driver, size - transactions, transactions);
        PostgresStore::open(database, create_schema).await
    }
}

impl fmt::Debug for SqlxStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlxStoreBuilder").finish_non_exhaustive()
    }
}
