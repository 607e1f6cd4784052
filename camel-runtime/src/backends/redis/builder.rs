use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::connector::Connector;
use super::url::RedisUrl;
use crate::backend::net::{Credentials, CredentialsCallback};
use crate::{BoxError, CamelError, Tls};

/// The settings of a repository `R` on Redis. It ends with `connect().await`.
#[must_use]
pub struct RedisBuilder<R> {
    url: String,
    namespace: String,
    pub(super) retention: Duration,
    timeout: Duration,
    credentials: Option<Credentials>,
    credentials_from: Option<CredentialsCallback>,
    sentinel_credentials: Option<Credentials>,
    tls: Option<Tls>,
    repository: PhantomData<fn() -> R>,
}

impl<R> RedisBuilder<R> {
    pub(super) fn new(url: &str, namespace: &str, retention: Duration) -> Self {
        Self {
            url: url.to_owned(),
            namespace: namespace.to_owned(),
            retention,
            timeout: Duration::from_secs(5),
            credentials: None,
            credentials_from: None,
            sentinel_credentials: None,
            tls: None,
            repository: PhantomData,
        }
    }

    /// How long a done key or a payload is kept. The default is 7 days for keys and 14 for payloads.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// How long to wait to connect, and for each answer. The default is 5 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Replaces any credentials in the URL. For a server with only a password, the user is `""`.
    pub fn credentials(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self {
            credentials: Some(Credentials { user: user.into(), password: password.into() }),
            credentials_from: None,
            ..self
        }
    }

    /// For a password or token that rotates: `callback` gives the user name and the password before
    /// each new connection. It gets the same `timeout` as the connection.
    pub fn credentials_from<F>(self, callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, String), BoxError>> + Send + 'static,
    {
        Self { credentials_from: Some(CredentialsCallback::new(callback)), ..self }
    }

    /// The credentials for the sentinels, if they require any.
    pub fn sentinel_credentials(
        self,
        user: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        Self {
            sentinel_credentials: Some(Credentials {
                user: user.into(),
                password: password.into(),
            }),
            ..self
        }
    }

    /// The certificates for `rediss://`.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    pub(super) async fn client(self) -> Result<Arc<Client>, CamelError> {
        crate::backend::durable::check_settings(&self.namespace, self.retention)?;
        if self.timeout < Duration::from_millis(1) {
            return Err(CamelError::configuration("`timeout` must be at least 1ms"));
        }
        let mut url = RedisUrl::parse(&self.url).map_err(CamelError::configuration)?;
        url.credentials = self.credentials.or(url.credentials);
        let connector = Connector::new(
            url,
            self.credentials_from,
            self.sentinel_credentials,
            self.tls,
            self.timeout,
        );
        let connector = connector.map_err(|error| CamelError::configuration(error.to_string()))?;
        Client::connect(connector, &self.namespace).await.map(Arc::new)
    }
}

impl<R> fmt::Debug for RedisBuilder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisBuilder").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}
