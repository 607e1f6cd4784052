//! The credentials and settings for opening a connection to one server.

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates,
};

use super::errors::without_arguments;
use crate::backend::net::{Credentials, Host};

#[derive(Clone)]
pub(super) struct Access {
    pub(super) credentials: Option<Credentials>,
    pub(super) database: i64,
    pub(super) tls: Option<TlsCertificates>,
}

impl Access {
    pub(super) fn info(&self, host: &Host) -> RedisResult<ConnectionInfo> {
        let Host { name: host, port } = host.clone();
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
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

    pub(super) async fn open(&self, host: &Host) -> RedisResult<MultiplexedConnection> {
        let info = self.info(host)?;
        let client = match &self.tls {
            Some(certificates) => redis::Client::build_with_tls(info, certificates.clone())?,
            None => redis::Client::open(info)?,
        };
        // The client's default timeout is half a second. It is turned off, since `Client::ask`
        // applies the user's.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client
            .get_multiplexed_async_connection_with_config(&config)
            .await
            .map_err(without_arguments)
    }
}

pub(super) fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}
