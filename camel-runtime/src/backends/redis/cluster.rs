//! A cluster: its masters, and following a key that has moved.

use std::time::Duration;

use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{RoutingInfo, SingleNodeRoutingInfo};
use redis::{Cmd, ErrorKind, FromRedisValue, RedisResult, ServerErrorKind, Value, cmd};

use super::access::{Access, Transport, tcp_settings};
use super::errors::{of_unknown_origin, without_arguments};
use crate::backend::net::Host;

const MAX_REDIRECTIONS: usize = 8;

pub(super) struct Cluster {
    connection: ClusterConnection,
    access: Access,
    /// The name of the first host in the URL.
    seed_host: String,
}

impl Cluster {
    pub(super) async fn open(
        hosts: &[Host],
        access: &Access,
        timeout: Duration,
    ) -> RedisResult<Self> {
        let nodes = hosts.iter().map(|host| access.info(host)).collect::<RedisResult<Vec<_>>>()?;
        // The client's retries are off, since they would repeat a `GETDEL` whose answer was lost.
        // That also turns off its redirections, so `query` follows those.
        let mut builder = ClusterClientBuilder::new(nodes)
            .retries(0)
            .connection_timeout(timeout)
            .response_timeout(timeout)
            .tcp_settings(tcp_settings());
        if let Transport::Tls(certificates) = &access.transport {
            builder = builder.certs(certificates.clone());
        }
        Ok(Self {
            connection: builder.build()?.get_async_connection().await.map_err(without_arguments)?,
            access: access.clone(),
            seed_host: hosts.first().map(|host| host.name.clone()).unwrap_or_default(),
        })
    }

    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut result = self.send(command).await;
        for _ in 0..MAX_REDIRECTIONS {
            let Err(error) = &result else { break };
            let Some((name, port)) =
                error.redirect_node().and_then(|(node, _)| node.rsplit_once(':'))
            else {
                break;
            };
            result = match (error.kind(), port.parse()) {
                (ErrorKind::Server(ServerErrorKind::Ask), Ok(port)) => {
                    let importer = self.host(name, port);
                    self.query_importer(&importer, command).await
                }
                // The client reloads its map of slots before its next command.
                _ => self.send(command).await,
            };
        }
        decode(result?)
    }

    async fn send(&self, command: &Cmd) -> RedisResult<Value> {
        command.query_async(&mut self.connection.clone()).await.map_err(of_unknown_origin)
    }

    /// Sends a command to the node that is importing its slot. This opens a connection, since the
    /// client has none to a node that owns no slots yet.
    async fn query_importer(&self, importer: &Host, command: &Cmd) -> RedisResult<Value> {
        let mut link = self.access.open(importer).await?;
        cmd("ASKING").exec_async(&mut link.connection).await?;
        command.query_async(&mut link.connection).await
    }

    pub(super) async fn masters(&self) -> RedisResult<Vec<Host>> {
        let ranges: Vec<Vec<Value>> =
            self.route(cmd("CLUSTER").arg("SLOTS"), SingleNodeRoutingInfo::Random).await?;
        let mut masters = Vec::new();
        for master in ranges.into_iter().filter_map(|range| range.into_iter().nth(2)) {
            let mut fields: Vec<Value> = decode(master)?;
            fields.truncate(2);
            let (name, port): (Option<String>, u16) = decode(Value::Array(fields))?;
            let master = self.host(&name.unwrap_or_default(), port);
            if !masters.contains(&master) {
                masters.push(master);
            }
        }
        Ok(masters)
    }

    pub(super) async fn query_master<T: FromRedisValue>(
        &self,
        master: &Host,
        command: &Cmd,
    ) -> RedisResult<T> {
        let host = master.name.clone();
        let port = master.port;
        self.route(command, SingleNodeRoutingInfo::ByAddress { host, port }).await
    }

    async fn route<T: FromRedisValue>(
        &self,
        command: &Cmd,
        node: SingleNodeRoutingInfo,
    ) -> RedisResult<T> {
        let mut connection = self.connection.clone();
        decode(connection.route_command(command.clone(), RoutingInfo::SingleNode(node)).await?)
    }

    /// A node that is alone or behind a load balancer reports no host name. The URL's first host is
    /// used for it.
    fn host(&self, name: &str, port: u16) -> Host {
        let name = if matches!(name, "" | "0.0.0.0" | "::") { &self.seed_host } else { name };
        Host { name: name.to_owned(), port }
    }
}

fn decode<T: FromRedisValue>(value: Value) -> RedisResult<T> {
    Ok(T::from_redis_value(value.extract_error()?)?)
}
