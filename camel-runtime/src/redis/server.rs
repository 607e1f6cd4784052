//! One live connection, over which all callers' commands are pipelined.

use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{RoutingInfo, SingleNodeRoutingInfo};
use redis::{Cmd, ErrorKind, FromRedisValue, RedisError, RedisResult, ServerErrorKind, Value, cmd};
use tokio::time::Instant;

use crate::net::Host;

const MOST_REDIRECTIONS: usize = 8;

pub(super) struct Server {
    pub(super) channel: Channel,
    last_answer: Mutex<Instant>,
}

pub(super) enum Channel {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Server {
    pub(super) fn new(channel: Channel) -> Self {
        Self { channel, last_answer: Mutex::new(Instant::now()) }
    }

    pub(super) fn note_answer(&self) {
        *self.last_answer.lock() = Instant::now();
    }

    pub(super) fn quiet_for(&self) -> Duration {
        self.last_answer.lock().elapsed()
    }
}

impl Channel {
    /// Never repeats a command that may have run.
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        match self {
            Self::Single(connection) => command.query_async(&mut connection.clone()).await,
            Self::Cluster(cluster) => Box::pin(follow_redirections(cluster.clone(), command)).await,
        }
    }

    /// Where the keys are: each master of a cluster, or `None` for the one server.
    pub(super) async fn nodes(&self) -> RedisResult<Vec<Option<Host>>> {
        let Self::Cluster(cluster) = self else { return Ok(vec![None]) };
        let any = RoutingInfo::SingleNode(SingleNodeRoutingInfo::Random);
        let ranges: Vec<Vec<Value>> =
            decode(cluster.clone().route_command(cmd("CLUSTER").arg("SLOTS").clone(), any).await?)?;
        let mut masters = Vec::new();
        for master in ranges.into_iter().filter_map(|range| range.into_iter().nth(2)) {
            let mut fields: Vec<Value> = decode(master)?;
            fields.truncate(2);
            let (name, port) = decode(Value::Array(fields))?;
            let master = Some(Host { name, port });
            if !masters.contains(&master) {
                masters.push(master);
            }
        }
        // A lone node may not know its own address, and needs none.
        Ok(if masters.len() == 1 { vec![None] } else { masters })
    }

    pub(super) async fn query_node<T: FromRedisValue>(
        &self,
        node: Option<&Host>,
        command: &Cmd,
    ) -> RedisResult<T> {
        let Self::Cluster(cluster) = self else { return self.query(command).await };
        let route = node
            .map_or(SingleNodeRoutingInfo::RandomPrimary, |node| by_address(&node.name, node.port));
        decode(
            cluster.clone().route_command(command.clone(), RoutingInfo::SingleNode(route)).await?,
        )
    }
}

fn by_address(host: &str, port: u16) -> SingleNodeRoutingInfo {
    SingleNodeRoutingInfo::ByAddress { host: host.to_owned(), port }
}

fn decode<T: FromRedisValue>(value: Value) -> RedisResult<T> {
    Ok(T::from_redis_value(value.extract_error()?)?)
}

async fn follow_redirections<T: FromRedisValue>(
    mut cluster: ClusterConnection,
    command: &Cmd,
) -> RedisResult<T> {
    let mut result: RedisResult<Value> = command.query_async(&mut cluster).await;
    for _ in 0..MOST_REDIRECTIONS {
        let Err(error) = &result else { break };
        let Some((host, port)) = error.redirect_node().and_then(|(node, _)| node.rsplit_once(':'))
        else {
            break;
        };
        result = match (error.kind(), port.parse()) {
            (ErrorKind::Server(ServerErrorKind::Ask), Ok(port)) => {
                let mut asking = redis::pipe();
                asking.cmd("ASKING").add_command(command.clone());
                let answers = cluster.route_pipeline(asking, 1, 1, by_address(host, port)).await;
                answers.and_then(|mut answers| answers.pop().unwrap_or(Value::Nil).extract_error())
            }
            // The client reloads its map of slots before its next command.
            _ => command.query_async(&mut cluster).await,
        };
    }
    decode(result?)
}

/// Whether the server said that it did not run the command, because it is no longer the master.
pub(super) fn is_demoted(error: &RedisError) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Server(ServerErrorKind::ReadOnly | ServerErrorKind::MasterDown)
    )
}
