use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::cancel::Canceller;
use super::connector::Connector;
use super::database::Database;
use super::driver::Driver;
use super::{PostgresStore, url};
use crate::backend::net::CredentialsCallback;
use crate::{BoxError, CamelError, Tls};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_hours(24);

/// The settings of a [`PostgresStore`].
#[must_use]
pub struct PostgresBuilder {
    url: String,
    credentials: Option<(String, String)>,
    credentials_from: Option<CredentialsCallback>,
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
            credentials_from: None,
            tls: None,
            pool_size: 16,
            timeout: DEFAULT_TIMEOUT,
            create_schema: true,
        }
    }

    /// Replaces any credentials in the URL.
    pub fn credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { credentials: Some((user.into(), password.into())), credentials_from: None, ..self }
    }

    /// For a password or token that rotates: `callback` gives the user name and the password before
    /// each new connection. It gets the same `timeout` as the connection.
    pub fn credentials_from<F>(self, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, String), BoxError>> + Send + 'static,
    {
        Self { credentials_from: Some(CredentialsCallback::new(callback)), ..self }
    }

    /// Requires TLS, with these certificates. They replace any that the URL names.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// The most connections for `transactional` blocks. A second pool of this size serves `sql` outside
    /// them, and a third all other statements, so that a block never waits for a connection that it holds.
    /// Further blocks wait their turn. The default is 16.
    pub fn pool_size(self, pool_size: usize) -> Self {
        Self { pool_size, ..self }
    }

    /// How long to wait to connect, and for each answer to a statement of ours. The default is 10
    /// seconds.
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
            self.database().await.map_err(|error| CamelError::configuration(error.to_string()))?;
        PostgresStore::open(database, self.create_schema).await
    }

    async fn database(&self) -> Result<Database, BoxError> {
        if !(1..=10_000).contains(&self.pool_size) || !TIMEOUTS.contains(&self.timeout) {
            return Err(
                "`pool_size` must be from 1 to 10,000, and `timeout` from 1ms to a day".into()
            );
        }
        let (mut config, tls_options) = url::parse(&self.url, self.timeout)?;
        if let Some((user, password)) = &self.credentials {
            config.user(user).password(password);
        }
        let tls = tls_options.with(self.tls.clone()).await?;
        let tls = tls.map(|tls| tls.client_config()).transpose()?.map(|mut tls| {
            // The server requires this ALPN name under `sslnegotiation=direct`.
            tls.alpn_protocols = vec![b"postgresql".to_vec()];
            MakeRustlsConnect::new(tls)
        });
        config.ssl_mode(if tls.is_some() { SslMode::Require } else { SslMode::Disable });
        let timeout = self.timeout;
        let credentials_from = self.credentials_from.clone();
        let name = url::name(&config);
        let canceller = Arc::new(Canceller::new(&config, tls.clone(), timeout));
        let connector = Box::new(Connector { config, tls, credentials_from, timeout });
        Ok(Database::new(name, Driver::Own(connector, canceller), self.pool_size, self.pool_size))
    }
}

impl fmt::Debug for PostgresBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresBuilder").finish_non_exhaustive()
    }
}
