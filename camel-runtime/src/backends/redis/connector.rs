//! From a URL to a connection: to one server, to the master that sentinels name, or to a cluster.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redis::{ClientTlsConfig, TlsCertificates, cmd};

use super::access::Access;
use super::cluster::Cluster;
use super::server::{Channel, Server};
use crate::backend::WithCauses;
use crate::backend::net::{Connect, Credentials, Host, ServerUrl, within};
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
    data: Access,
    sentinels: Access,
    /// The index of the host that answered last.
    preferred_host: AtomicUsize,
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
        let credentials = credentials.or(url.credentials.take());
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
                .identity_pem()
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
            root_cert: tls.roots_pem(),
        });
        let sentinels = Access { credentials: sentinel_credentials, database: 0, tls: tls.clone() };
        let data = Access { credentials, database, tls };
        Ok(Self { url, timeout, topology, data, sentinels, preferred_host: AtomicUsize::new(0) })
    }

    async fn open_data(&self, host: &Host) -> Result<Channel, BoxError> {
        let mut connection = self.data.open(host).await?;
        cmd("PING").exec_async(&mut connection).await?;
        Ok(Channel::Single(connection))
    }

    async fn open_through(&self, sentinel: &Host, master: &str) -> Result<Channel, BoxError> {
        let mut sentinel = self.sentinels.open(sentinel).await?;
        let named: Option<(String, u16)> = cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(master)
            .query_async(&mut sentinel)
            .await?;
        let (name, port) =
            named.ok_or_else(|| format!("the sentinel knows no master `{master}`"))?;
        let host = Host { name, port };
        let channel = self
            .open_data(&host)
            .await
            .map_err(|error| format!("its master {host}: {}", WithCauses(&*error)))?;
        let role: Vec<redis::Value> = channel.query(&cmd("ROLE")).await?;
        if !matches!(role.first(), Some(redis::Value::BulkString(role)) if role == b"master") {
            return Err(format!("{host} is not a master").into());
        }
        Ok(channel)
    }

    async fn open_cluster(&self) -> Result<Channel, BoxError> {
        let opening = Cluster::open(&self.url.hosts, &self.data, self.timeout);
        match within(self.timeout.saturating_mul(3), opening).await {
            Ok(cluster) => Ok(Channel::Cluster(Box::new(cluster))),
            Err(error) => {
                Err(format!("cannot connect to {}: {}", self.url, WithCauses(&*error)).into())
            }
        }
    }
}

impl Connect for Connector {
    type Connection = Server;

    /// Tries each host in turn with its own timeout, so that a silent sentinel does not hide the
    /// others.
    async fn connect(&self) -> Result<Server, BoxError> {
        let hosts = &self.url.hosts;
        let mut failures = Vec::new();
        let in_turn = hosts.iter().enumerate().cycle().skip(self.preferred_host.load(Relaxed));
        for (index, host) in in_turn.take(hosts.len()) {
            let opened = match &self.topology {
                Topology::Single => within(self.timeout, self.open_data(host)).await,
                Topology::Sentinel { master } => {
                    within(self.timeout, self.open_through(host, master)).await
                }
                Topology::Cluster => return self.open_cluster().await.map(Server::new),
            };
            match opened {
                Ok(channel) => {
                    self.preferred_host.store(index, Relaxed);
                    return Ok(Server::new(channel));
                }
                Err(error) => {
                    failures.push(format!("cannot connect to {host}: {}", WithCauses(&*error)));
                }
            }
        }
        Err(failures.join("; ").into())
    }
}
