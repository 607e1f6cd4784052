use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresStore;
use super::database::{Database, column};
use crate::{BoxError, CamelError, Tls};

const FORMAT: i32 = 1;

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

    /// In place of any in the URL.
    pub fn credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { credentials: Some((user.into(), password.into())), ..self }
    }

    /// Requires TLS, with these certificates.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// The most connections for `transactional` blocks. As many again serve all else, so that a
    /// block never waits for its own. The default is 16.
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
        let exists = database.run("SELECT to_regclass('camel_format') IS NOT NULL", &[]).await?;
        if !exists.first().map_or(Ok(false), |row| column(row, 0))? {
            if !self.create_schema {
                return Err(database
                    .error("its tables are missing; run the SQL in `PostgresStore::SCHEMA`"));
            }
            // `IF NOT EXISTS` alone can fail when two processes start together.
            let lock = super::lock_of("schema", "", b"");
            database.run_script(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({lock}); {} COMMIT", PostgresStore::SCHEMA)).await?;
        }
        let versions =
            database.run("SELECT coalesce(max(version), 0) FROM camel_format", &[]).await?;
        match versions.first().map_or(Ok(0), |row| column(row, 0))? {
            FORMAT => Ok(PostgresStore { database: Arc::new(database), retention: None, runtime: tokio::runtime::Handle::current() }),
            other => Err(database.error(format!(
                "its tables have format version {other}, and this build reads version {FORMAT}; upgrade camel-runtime"
            ))),
        }
    }

    fn database(&self) -> Result<Database, BoxError> {
        if !(1..=10_000).contains(&self.pool_size)
            || !(Duration::from_millis(1)..=Duration::from_hours(24)).contains(&self.timeout)
        {
            return Err(
                "`pool_size` must be from 1 to 10,000, and `timeout` from 1ms to a day".into()
            );
        }
        // The parser's own errors could quote the password.
        let mut config: Config = self.url.replace("sslmode=verify-full", "sslmode=require").parse().ok().filter(has_no_password_in_a_host).ok_or(
            "expected a URL such as `postgres://user:password@host:5432/database?sslmode=require`, with any `@`, `/` or `%` in the password percent-encoded"
        )?;
        if let Some((user, password)) = &self.credentials {
            config.user(user).password(password);
        }
        // So that a server that has gone silent also ends the statements that a block runs itself.
        config
            .keepalives_idle(self.timeout.max(Duration::from_secs(1)))
            .keepalives_interval(Duration::from_secs(1))
            .tcp_user_timeout(self.timeout * 3);
        let is_secure = match config.get_ssl_mode() {
            SslMode::Prefer => self.tls.is_some(),
            mode => mode != SslMode::Disable,
        };
        let tls = Tls::for_url(self.tls.clone(), is_secure)
            .map_err(|_| "`tls` is set, but the URL has `sslmode=disable`")?;
        let tls = tls.map(|tls| tls.client_config()).transpose()?.map(MakeRustlsConnect::new);
        config.ssl_mode(if is_secure { SslMode::Require } else { SslMode::Disable });
        let pool = || {
            let manager = match &tls {
                Some(tls) => Manager::new(config.clone(), tls.clone()),
                None => Manager::new(config.clone(), NoTls),
            };
            Pool::builder(manager).max_size(self.pool_size).build()
        };
        let host = if let Some(Host::Tcp(host)) = config.get_hosts().first() { host } else { "" };
        let name = format!("postgres://{host}:{}", config.get_ports().first().unwrap_or(&5432));
        Ok(Database {
            name,
            statements: pool()?,
            transactions: pool()?,
            timeout: self.timeout,
            tls,
        })
    }
}

fn has_no_password_in_a_host(config: &Config) -> bool {
    let hosts = config
        .get_hosts()
        .iter()
        .filter_map(|host| if let Host::Tcp(host) = host { Some(host.as_str()) } else { None });
    !hosts.chain(config.get_dbname()).any(|part| part.contains('@'))
}

impl fmt::Debug for PostgresBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresBuilder").finish_non_exhaustive()
    }
}
