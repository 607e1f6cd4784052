//! Opening one session on the server.

use std::fmt;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, NoTls, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::describe;
use super::sql::Prepared;
use crate::backend::log;
use crate::backend::net::{Credentials, CredentialsCallback};
use crate::{BoxError, LogLevel};

pub(super) struct Connector {
    pub(super) config: Config,
    pub(super) tls: Option<MakeRustlsConnect>,
    pub(super) credentials_from: Option<CredentialsCallback>,
    pub(super) timeout: Duration,
}

/// An open connection. Dropping it closes its socket at once, even if the server is silent.
pub(super) struct Session {
    pub(super) client: Client,
    pub(super) prepared: Prepared,
    task: JoinHandle<()>,
}

pub(super) enum ConnectError {
    Credentials(BoxError),
    Client(BoxError),
    Silent(Duration),
}

impl Connector {
    pub(super) async fn open(&self) -> Result<Session, ConnectError> {
        let mut config = self.config.clone();
        if let Some(callback) = &self.credentials_from {
            let Credentials { user, password } =
                callback.call(self.timeout).await.map_err(ConnectError::Credentials)?;
            config.user(user).password(password);
        }
        let opening = async {
            match &self.tls {
                Some(tls) => Session::open(&config, tls.clone()).await,
                None => Session::open(&config, NoTls).await,
            }
        };
        match tokio::time::timeout(self.timeout, Box::pin(opening)).await {
            Ok(opened) => opened.map_err(|error| ConnectError::Client(error.into())),
            Err(_) => Err(ConnectError::Silent(self.timeout)),
        }
    }
}

impl Session {
    async fn open(
        config: &Config,
        tls: impl MakeTlsConnect<Socket, Stream: Send + 'static>,
    ) -> Result<Self, Error> {
        let (client, connection) = config.connect(tls).await?;
        let name = super::url::name(config);
        let task = tokio::spawn(async move {
            // A statement's own error says only that the connection has closed.
            if let Err(error) = connection.await {
                let cause = describe(&error);
                log(LogLevel::Warn, None, format_args!("a connection to {name} ended: {cause}"));
            }
        });
        Ok(Self { client, prepared: Prepared::default(), task })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl fmt::Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credentials(error) => error.fmt(f),
            Self::Client(error) => f.write_str(&describe(&**error)),
            Self::Silent(limit) => write!(f, "no connection within {limit:?}; the server is away"),
        }
    }
}
