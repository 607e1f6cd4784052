//! The credentials and settings for opening a connection to one server.

use std::io;
use std::sync::Arc;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    RedisConnectionInfo, RedisResult, TlsCertificates,
};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use super::errors::without_arguments;
use crate::backend::net::{Credentials, Host};
use crate::{BoxError, Tls};

#[derive(Clone)]
pub(super) struct Access {
    pub(super) credentials: Option<Credentials>,
    pub(super) database: i64,
    pub(super) transport: Transport,
}

#[derive(Clone)]
pub(super) enum Transport {
    Plain,
    /// The client does the TLS.
    Tls(TlsCertificates),
    /// We do the TLS, since the client cannot relax its checks of a certificate.
    RelaxedTls(TlsConnector),
}

/// A connection to one server.
pub(super) struct Link {
    pub(super) connection: MultiplexedConnection,
    /// The task that drives a socket which we have opened. Dropping the set ends it.
    _driver: JoinSet<()>,
}

impl Transport {
    pub(super) fn new(tls: Option<Tls>) -> Result<Self, BoxError> {
        let Some(tls) = tls else { return Ok(Self::Plain) };
        if tls.relaxed_by().is_some() {
            return Ok(Self::RelaxedTls(Arc::new(tls.client_config()?).into()));
        }
        let identity = |(client_cert, client_key)| ClientTlsConfig { client_cert, client_key };
        let client_tls = tls.identity_pem().map(identity);
        Ok(Self::Tls(TlsCertificates { client_tls, root_cert: tls.roots_pem() }))
    }
}

impl Access {
    pub(super) fn info(&self, host: &Host) -> RedisResult<ConnectionInfo> {
        let Host { name: host, port } = host.clone();
        let address = match self.transport {
            Transport::Plain => ConnectionAddr::Tcp(host, port),
            _ => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        };
        let mut settings =
            RedisConnectionInfo::default().set_db(self.database).set_skip_set_lib_name();
        if let Some(Credentials { user, password }) = &self.credentials {
            settings = settings.set_password(password);
            if !user.is_empty() {
                settings = settings.set_username(user);
            }
        }
        Ok(address
            .into_connection_info()?
            .set_redis_settings(settings)
            .set_tcp_settings(tcp_settings()))
    }

    pub(super) async fn open(&self, host: &Host) -> RedisResult<Link> {
        self.connect(host).await.map_err(without_arguments)
    }

    async fn connect(&self, host: &Host) -> RedisResult<Link> {
        let info = self.info(host)?;
        // The client's default timeout is half a second. It is turned off, since `Client::ask`
        // applies the user's.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let mut driver = JoinSet::new();
        let client = match &self.transport {
            Transport::Plain => redis::Client::open(info)?,
            Transport::Tls(certificates) => {
                redis::Client::build_with_tls(info, certificates.clone())?
            }
            Transport::RelaxedTls(tls) => {
                let plain = TcpStream::connect((host.name.as_str(), host.port)).await?;
                plain.set_nodelay(true)?;
                let name = host.name.clone().try_into().map_err(io::Error::other)?;
                let socket = tls.connect(name, plain).await?;
                let (connection, driving) =
                    MultiplexedConnection::new_with_config(info.redis_settings(), socket, config)
                        .await?;
                driver.spawn(driving);
                return Ok(Link { connection, _driver: driver });
            }
        };
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Link { connection, _driver: driver })
    }
}

pub(super) fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}
