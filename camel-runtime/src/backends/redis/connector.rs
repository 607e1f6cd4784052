//! From a URL to a connection: to one server, to the master that sentinels name, or to a cluster.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use redis::cmd;

use super::access::{Access, Transport};
use super::cluster::Cluster;
use super::server::{Channel, Server};
use super::url::{RedisUrl, Topology};
use crate::backend::WithCauses;
use crate::backend::net::{Connect, Credentials, CredentialsCallback, Host, ServerUrl, within};
use crate::{BoxError, Tls};

pub(super) struct Connector {
    pub(super) url: ServerUrl,
    pub(super) timeout: Duration,
    pub(super) topology: Topology,
    data: Access,
    /// It takes the place of the credentials in `data`.
    credentials_from: Option<CredentialsCallback>,
    sentinels: Access,
    /// The index of the host that answered last.
    preferred_host: AtomicUsize,
}

impl Connector {
    pub(super) fn new(
        RedisUrl { server, topology, database, credentials, is_secure }: RedisUrl,
        credentials_from: Option<CredentialsCallback>,
        sentinel_credentials: Option<Credentials>,
        tls: Option<Tls>,
        timeout: Duration,
    ) -> Result<Self, BoxError> {
        let tls = Tls::for_url(tls, is_secure)?;
        if let (Topology::Cluster, Some(setting)) =
            (&topology, tls.as_ref().and_then(Tls::relaxed_by))
        {
            return Err(format!("`{setting}` is not supported on a cluster").into());
        }
        let transport = Transport::new(tls)?;
        Ok(Self {
            url: server,
            timeout,
            topology,
            data: Access { credentials, database, transport: transport.clone() },
            credentials_from,
            sentinels: Access { credentials: sentinel_credentials, database: 0, transport },
            preferred_host: AtomicUsize::new(0),
        })
    }

    /// The settings for a connection to the data that is about to be made.
    async fn data_access(&self) -> Result<Access, BoxError> {
        let mut access = self.data.clone();
        if let Some(callback) = &self.credentials_from {
            access.credentials = Some(callback.call(self.timeout).await?);
        }
        Ok(access)
    }

    async fn open_through(
        &self,
        sentinel: &Host,
        master: &str,
        data: &Access,
    ) -> Result<Channel, BoxError> {
        let mut sentinel = self.sentinels.open(sentinel).await?;
        let named: Option<(String, u16)> = cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(master)
            .query_async(&mut sentinel.connection)
            .await?;
        let (name, port) =
            named.ok_or_else(|| format!("the sentinel knows no master `{master}`"))?;
        let host = Host { name, port };
        let channel = open_data(&host, data)
            .await
            .map_err(|error| format!("its master {host}: {}", WithCauses(&*error)))?;
        let role: Vec<redis::Value> = channel.query(&cmd("ROLE")).await?;
        if !matches!(role.first(), Some(redis::Value::BulkString(role)) if role == b"master") {
            return Err(format!("{host} is not a master").into());
        }
        Ok(channel)
    }

    async fn open_cluster(&self, data: &Access) -> Result<Channel, BoxError> {
        let opening = Cluster::open(&self.url.hosts, data, self.timeout);
        match within(self.timeout.saturating_mul(3), opening).await {
            Ok(cluster) => Ok(Channel::Cluster(Box::new(cluster))),
            Err(error) => {
                Err(format!("cannot connect to {}: {}", self.url, WithCauses(&*error)).into())
            }
        }
    }
}

async fn open_data(host: &Host, data: &Access) -> Result<Channel, BoxError> {
    let mut link = data.open(host).await?;
    cmd("PING").exec_async(&mut link.connection).await?;
    Ok(Channel::Single(link))
}

impl Connect for Connector {
    type Connection = Server;

    /// Tries each host in turn with its own timeout, so that a silent sentinel does not hide the
    /// others.
    async fn connect(&self) -> Result<Server, BoxError> {
        let data = &self.data_access().await?;
        let hosts = &self.url.hosts;
        let mut failures = Vec::new();
        let in_turn = hosts.iter().enumerate().cycle().skip(self.preferred_host.load(Relaxed));
        for (index, host) in in_turn.take(hosts.len()) {
            let opened = match &self.topology {
                Topology::Single => within(self.timeout, open_data(host, data)).await,
                Topology::Sentinel { master } => {
                    within(self.timeout, self.open_through(host, master, data)).await
                }
                Topology::Cluster => return self.open_cluster(data).await.map(Server::new),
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
