use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use tokio_postgres::NoTls;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::cancel::Canceller;
use super::database::Database;
use super::{PostgresStore, schema, url};
use crate::backend::DatabaseId;
use crate::{BoxError, CamelError, Tls};

/// The settings of a [`PostgresStore`].
#[must_use]
pub struct PostgresBuilder {
    url: String,
    credentials: Option<(String, String)>,
    tls: Option<Tls>,
    pool_size: usize,
    timeout: Duration,
    create_schema: bool,
}

impl PostgresBuilder {
    pub(super) fn new(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            credentials: None,
            tls: None,
            pool_size: 16,
            timeout: Duration::from_secs(10),
            create_schema: true,
        }
    }

    /// Replaces any credentials in the URL.
    pub fn credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { credentials: Some((user.into(), password.into())), ..self }
    }

    /// Requires TLS, with these certificates.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// The most connections for `transactional` blocks. A second pool of this size serves all other
    /// statements, so that a block never waits for a connection that it holds. The default is 16.
    pub fn pool_size(self, pool_size: usize) -> Self {
        Self { pool_size, ..self }
    }

    /// How long to wait for a connection, and for each answer. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// If false, tables that are missing are an error: run [`PostgresStore::SCHEMA`] yourself.
    pub fn create_schema(self, create_schema: bool) -> Self {
        Self { create_schema, ..self }
    }

    /// Connects, and checks the tables.
    ///
    /// # Errors
    /// If a setting is wrong, the server cannot be reached or refuses us, or the tables are missing
    /// or from a later version.
    pub async fn connect(self) -> Result<PostgresStore, CamelError> {
        let database =
            self.database().map_err(|error| CamelError::configuration(error.to_string()))?;
        schema::prepare(&database, self.create_schema).await?;
        Ok(PostgresStore {
            database: Arc::new(database),
            retention: None,
            runtime: tokio::runtime::Handle::current(),
        })
    }

    fn database(&self) -> Result<Database, BoxError> {
        if !(1..=10_000).contains(&self.pool_size)
            || !(Duration::from_millis(1)..=Duration::from_hours(24)).contains(&self.timeout)
        {
            return Err(
                "`pool_size` must be from 1 to 10,000, and `timeout` from 1ms to a day".into()
            );
        }
        let mut config = url::parse(&self.url, self.timeout)?;
        if let Some((user, password)) = &self.credentials {
            config.user(user).password(password);
        }
        let is_secure = match config.get_ssl_mode() {
            SslMode::Prefer => self.tls.is_some(),
            mode => mode != SslMode::Disable,
        };
        let tls = Tls::for_url(self.tls.clone(), is_secure)
            .map_err(|_| "`tls` is set, but the URL has `sslmode=disable`")?;
        let tls = tls.map(|tls| tls.client_config()).transpose()?.map(|mut tls| {
            // The server requires this ALPN name under `sslnegotiation=direct`.
            tls.alpn_protocols = vec![b"postgresql".to_vec()];
            MakeRustlsConnect::new(tls)
        });
        config.ssl_mode(if is_secure { SslMode::Require } else { SslMode::Disable });
        let pool = || {
            let manager = match &tls {
                Some(tls) => Manager::new(config.clone(), tls.clone()),
                None => Manager::new(config.clone(), NoTls),
            };
            Pool::builder(manager).max_size(self.pool_size).build()
        };
        Ok(Database {
            id: DatabaseId::unique(),
            name: url::name(&config),
            statements: pool()?,
            transactions: pool()?,
            timeout: self.timeout,
            canceller: Arc::new(Canceller::new(&config, tls, self.timeout)),
        })
    }
}

impl fmt::Debug for PostgresBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresBuilder").finish_non_exhaustive()
    }
}
