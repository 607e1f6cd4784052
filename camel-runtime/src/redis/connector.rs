//! From a URL to a connection: to one server, to the master that sentinels name, or to a cluster.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClientBuilder;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    RedisConnectionInfo, RedisResult, TlsCertificates, cmd,
};

use super::server::{Channel, Server};
use crate::net::{Connect, Credentials, Host, ServerUrl, within};
use crate::{BoxError, Tls};

const SCHEMES: &[(&str, u16)] = &[
    ("redis", 6379),
    ("rediss", 6379),
    ("redis+sentinel", 26379),
    ("rediss+sentinel", 26379),
    ("redis+cluster", 6379),
    ("rediss+cluster", 6379),
];

pub(super) struct Connector {
    pub(super) url: ServerUrl,
    pub(super) timeout: Duration,
    topology: Topology,
    database: i64,
    sentinel_credentials: Option<Credentials>,
    tls: Option<TlsCertificates>,
}

enum Topology {
    Single,
    Sentinel { master: String },
    Cluster,
}

impl Connector {
    pub(super) fn new(
        url: &str,
        credentials: Option<Credentials>,
        sentinel_credentials: Option<Credentials>,
        tls: Option<Tls>,
        timeout: Duration,
    ) -> Result<Self, String> {
        let mut url = ServerUrl::parse(url, SCHEMES)?;
        url.credentials = credentials.or(url.credentials);
        let (transport, kind) = url.scheme.split_once('+').unwrap_or((&url.scheme, ""));
        let (topology, database) = match (kind, url.path.as_slice()) {
            ("", _) if url.hosts.len() > 1 => {
                return Err("several hosts need `redis+sentinel://` or `redis+cluster://`".into());
            }
            ("", database) => (Topology::Single, database),
            ("sentinel", [master, database @ ..]) => {
                (Topology::Sentinel { master: master.clone() }, database)
            }
            ("sentinel", []) => {
                return Err("the URL needs the master's name: `redis+sentinel://host/name`".into());
            }
            (_, []) => (Topology::Cluster, [].as_slice()),
            _ => return Err("a cluster has no databases, so its URL has no path".into()),
        };
        let database = match database {
            [] => Some(0),
            [number] => number.parse::<u16>().ok().map(i64::from),
            _ => None,
        };
        let database = database.ok_or("the URL's path must end in the number of a database")?;
        let tls = Tls::for_url(tls, transport == "rediss")?.map(|tls| TlsCertificates {
            client_tls: tls
                .identity
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
            root_cert: tls.roots,
        });
        Ok(Self { url, timeout, topology, database, sentinel_credentials, tls })
    }

    fn info(
        &self,
        host: &Host,
        credentials: Option<&Credentials>,
        database: i64,
    ) -> RedisResult<ConnectionInfo> {
        let (host, port) = (host.name.clone(), host.port);
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let mut settings = RedisConnectionInfo::default().set_db(database).set_skip_set_lib_name();
        if let Some(Credentials { user, password }) = credentials {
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

    async fn open(&self, info: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
        let client = match &self.tls {
            Some(certificates) => redis::Client::build_with_tls(info, certificates.clone())?,
            None => redis::Client::open(info)?,
        };
        // The client's own wait for an answer is half a second; ours is around each call.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    async fn open_data(&self, host: &Host) -> Result<Channel, BoxError> {
        let mut connection =
            self.open(self.info(host, self.url.credentials.as_ref(), self.database)?).await?;
        cmd("PING").exec_async(&mut connection).await?;
        Ok(Channel::Single(connection))
    }

    async fn open_through(&self, sentinel: &Host, master: &str) -> Result<Channel, BoxError> {
        let mut sentinel =
            self.open(self.info(sentinel, self.sentinel_credentials.as_ref(), 0)?).await?;
        let named: Option<(String, u16)> = cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(master)
            .query_async(&mut sentinel)
            .await?;
        let (name, port) =
            named.ok_or_else(|| format!("the sentinel knows no master `{master}`"))?;
        let host = Host { name, port };
        let channel =
            self.open_data(&host).await.map_err(|error| format!("its master {host}: {error}"))?;
        let role: Vec<redis::Value> = channel.query(&cmd("ROLE")).await?;
        if !matches!(role.first(), Some(redis::Value::BulkString(role)) if role == b"master") {
            return Err(format!("{host} is not a master").into());
        }
        Ok(channel)
    }

    async fn open_cluster(&self) -> Result<Channel, BoxError> {
        let nodes =
            self.url.hosts.iter().map(|host| self.info(host, self.url.credentials.as_ref(), 0));
        // Its retries would repeat a take whose answer was lost, so redirections are followed by us.
        let mut builder = ClusterClientBuilder::new(nodes.collect::<RedisResult<Vec<_>>>()?)
            .retries(0)
            .connection_timeout(self.timeout)
            .response_timeout(self.timeout)
            .tcp_settings(tcp_settings());
        if let Some(certificates) = &self.tls {
            builder = builder.certs(certificates.clone());
        }
        Ok(Channel::Cluster(builder.build()?.get_async_connection().await?))
    }
}

fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl Connect for Connector {
    type Connection = Server;

    /// Each sentinel gets its own time, so that a silent one does not hide the others.
    async fn connect(&self) -> Result<Server, BoxError> {
        let mut failures = Vec::new();
        for host in &self.url.hosts {
            let opened = match &self.topology {
                Topology::Single => within(self.timeout, self.open_data(host)).await,
                Topology::Sentinel { master } => {
                    within(self.timeout, self.open_through(host, master)).await
                }
                Topology::Cluster => {
                    let opened = within(self.timeout.saturating_mul(3), self.open_cluster()).await;
                    return Ok(Server::new(
                        opened
                            .map_err(|error| format!("cannot connect to {}: {error}", self.url))?,
                    ));
                }
            };
            match opened {
                Ok(channel) => return Ok(Server::new(channel)),
                Err(error) => failures.push(format!("cannot connect to {host}: {error}")),
            }
        }
        Err(failures.join("; ").into())
    }
}
