//! Both repositories, transactions and the outbox, on `PostgreSQL`. `schema.sql` is the stored form.

mod batches;
mod builder;
mod cancel;
mod claim_check;
mod connection;
mod connector;
mod database;
mod driver;
mod errors;
mod idempotent;
mod key_batches;
pub(crate) mod outbox;
mod pool;
mod probe;
mod savepoints;
mod schema;
pub(crate) mod sql;
mod tls_options;
mod transaction;
mod url;
#[cfg(feature = "sqlx")]
mod user_pool;

pub use builder::PostgresBuilder;
pub use claim_check::PostgresClaimCheckRepository;
pub(crate) use errors::server_error_text;
pub use idempotent::PostgresIdempotentRepository;
pub(crate) use transaction::client_of;
#[cfg(feature = "sqlx")]
pub(crate) use user_pool::sqlx_transaction_of;
#[cfg(feature = "sqlx")]
pub use user_pool::{SqlxStoreBuilder, SqlxTransaction};

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use database::Database;
use sha2::{Digest, Sha256};

use crate::CamelError;
use crate::backend::durable::{KEY_RETENTION, PAYLOAD_RETENTION, Sweeper, check_settings, millis};

/// A `PostgreSQL` database, with a pool of connections. Clones share the pool. Register it as a
/// connection for `outbox:` endpoints.
///
/// ```no_run
/// # use camel_runtime::{PostgresStore, prelude::*};
/// # async fn register(context: CamelContext) -> Result<(), CamelError> {
/// let store = PostgresStore::connect("postgres://app@localhost/shop").await?;
/// context.register_idempotent_repository("postgres", store.idempotent_repository("payments")?)?;
/// context.register_connection("postgres", store)
/// # }
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    database: Arc<Database>,
    retention: Option<Duration>,
    runtime: tokio::runtime::Handle,
}

impl PostgresStore {
    /// The SQL that makes the tables, for those who migrate by hand.
    pub const SCHEMA: &str = include_str!("schema.sql");

    /// Connects with the default settings, and makes the tables if they are missing.
    ///
    /// # Errors
    /// As [`PostgresBuilder::connect`].
    pub async fn connect(url: &str) -> Result<Self, CamelError> {
        Self::builder(url).connect().await
    }

    /// `url` is `postgres://user:password@host:port/database?sslmode=require`, or the
    /// `key=value` form, with the options that the manual's page on PostgreSQL lists.
    pub fn builder(url: &str) -> PostgresBuilder {
        PostgresBuilder::new(url)
    }

    /// How long the repositories that are made from the result keep things. The default is 7 days
    /// for keys and 14 for payloads.
    #[must_use]
    pub fn retention(&self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self.clone() }
    }

    /// The keys under `namespace`.
    ///
    /// # Errors
    /// If the namespace or the retention is not valid.
    pub fn idempotent_repository(
        &self,
        namespace: &str,
    ) -> Result<Arc<PostgresIdempotentRepository>, CamelError> {
        Ok(Arc::new(PostgresIdempotentRepository(self.namespace(
            namespace,
            KEY_RETENTION,
            &["camel_keys"],
        )?)))
    }

    /// The payloads under `namespace`.
    ///
    /// # Errors
    /// If the namespace or the retention is not valid.
    pub fn claim_check_repository(
        &self,
        namespace: &str,
    ) -> Result<Arc<PostgresClaimCheckRepository>, CamelError> {
        let namespace =
            self.namespace(namespace, PAYLOAD_RETENTION, &["camel_payloads", "camel_stacks"])?;
        Ok(Arc::new(PostgresClaimCheckRepository(namespace)))
    }

    async fn open(database: Database, create_schema: bool) -> Result<Self, CamelError> {
        schema::prepare(&database, create_schema).await?;
        let runtime = tokio::runtime::Handle::current();
        Ok(Self { database: Arc::new(database), retention: None, runtime })
    }

    fn namespace(
        &self,
        namespace: &str,
        default_retention: Duration,
        tables: &'static [&'static str],
    ) -> Result<NamespaceHandle, CamelError> {
        let retention = self.retention.unwrap_or(default_retention);
        check_settings(namespace, retention)?;
        let database = Arc::clone(&self.database);
        let _runtime = self.runtime.enter();
        let sweeper = Sweeper::start(retention, Duration::from_mins(1), move || {
            sweep(Arc::clone(&database), tables)
        });
        Ok(NamespaceHandle {
            database: Arc::clone(&self.database),
            namespace: namespace.to_owned(),
            retention: signed_millis(retention),
            _sweeper: sweeper,
        })
    }
}

struct NamespaceHandle {
    database: Arc<Database>,
    namespace: String,
    /// The retention, in milliseconds.
    retention: i64,
    _sweeper: Sweeper,
}

/// How many rows one statement deletes for `clear` or for retention.
const BATCH: usize = 1000;

async fn sweep(database: Arc<Database>, tables: &[&str]) -> Result<bool, CamelError> {
    let mut has_more = false;
    for table in tables {
        let sql = format!(
            "DELETE FROM {table} WHERE ctid = ANY (ARRAY (
               SELECT ctid FROM {table} WHERE expires_at <= now() ORDER BY expires_at LIMIT {BATCH} FOR UPDATE SKIP LOCKED
             )) RETURNING 1"
        );
        has_more |= database.run(&sql, &[]).await?.len() == BATCH;
    }
    Ok(has_more)
}

fn signed_millis(duration: Duration) -> i64 {
    millis(duration).cast_signed()
}

/// The id of a key's advisory lock. It must never change, since processes of different versions
/// share a database.
fn lock_of(purpose: &str, scope: &str, key: &[u8]) -> i64 {
    let digest = Sha256::digest([purpose.as_bytes(), scope.as_bytes(), key].join(&0));
    i64::from_be_bytes(std::array::from_fn(|index| digest[index]))
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.database.name).finish()
    }
}

impl fmt::Debug for NamespaceHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.database.name, self.namespace)
    }
}
