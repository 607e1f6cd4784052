//! The connection that sinks share. A channel carries one message at a time. With more, the client
//! can attribute an unroutable message's return to another message, and one bad message makes the
//! broker fail them all.

use std::sync::Arc;

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::connection::dial;
use super::topology::Topology;
use crate::BoxError;
use crate::backend::BoxFuture;
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Dialer, Reconnecting};

const MAX_CHANNELS: u16 = 256;
const PRECONDITION_FAILED: u16 = 406;

pub(super) struct Channels(Reconnecting<Connector>);

struct Connector(Dialer);

struct Pool {
    connection: Connection,
    idle: Mutex<Vec<Channel>>,
    room: Semaphore,
}

pub(super) struct Publication<'a> {
    pub(super) exchange: ShortString,
    pub(super) routing_key: ShortString,
    pub(super) properties: BasicProperties,
    pub(super) body: &'a [u8],
    pub(super) is_dead_letter: bool,
}

impl Connect for Connector {
    type Connection = Pool;

    async fn connect(&self) -> Result<Pool, BoxError> {
        let (connection, _) = dial(&self.0).await?;
        let room =
            Semaphore::new(connection.configuration().channel_max().clamp(1, MAX_CHANNELS).into());
        Ok(Pool { connection, idle: Mutex::default(), room })
    }

    fn is_lost(pool: &Pool) -> bool {
        !pool.connection.status().connected()
    }
}

impl Channels {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self(Reconnecting::new(Connector(dialer)))
    }

    /// Publishes a message. If the destination is refused, it declares the topology again for the
    /// next attempt, in case a queue was deleted.
    pub(super) async fn send(
        &self,
        publication: Publication<'_>,
        topology: &Topology,
    ) -> Result<(), SendFailure> {
        let sent =
            self.on_a_channel(|channel, frame_max| publish(channel, frame_max, publication)).await;
        if matches!(sent, Err(SendFailure::Destination(_))) {
            _ = self.open(Some(topology)).await;
        }
        sent
    }

    async fn on_a_channel<F: Future<Output = Result<(), SendFailure>>>(
        &self,
        work: impl FnOnce(Channel, u32) -> F,
    ) -> Result<(), SendFailure> {
        let pool: Arc<Pool> = self.0.get().await.map_err(SendFailure::Outage)?;
        let limit = self.0.connector.0.timeout;
        let working = async {
            let _room = pool.room.acquire().await;
            let channel = pool.channel().await.map_err(classify)?;
            let result = work(channel.clone(), pool.connection.configuration().frame_max()).await;
            pool.idle.lock().extend(channel.status().connected().then_some(channel));
            result
        };
        tokio::time::timeout(limit, working).await.unwrap_or_else(|_| {
            // The connection is kept, since a new one would be blocked too.
            if pool.connection.status().blocked() {
                return Err(SendFailure::Outage(
                    "the broker is blocking publishers; it is short of memory or disk".into(),
                ));
            }
            self.0.discard(&pool);
            Err(SendFailure::Outage(format!("the broker did not answer within {limit:?}").into()))
        })
    }
}

impl Pool {
    async fn channel(&self) -> lapin::Result<Channel> {
        if let Some(channel) = self.idle.lock().pop().filter(|channel| channel.status().connected())
        {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await.map(|()| channel)
    }
}

async fn publish(
    channel: Channel,
    frame_max: u32,
    publication: Publication<'_>,
) -> Result<(), SendFailure> {
    let Publication { exchange, routing_key, mut properties, body, is_dead_letter } = publication;
    if is_dead_letter {
        properties = super::messages::cut_to(frame_max as usize, properties);
    }
    // The broker would close the connection on headers over a frame's size, which would look like
    // an outage.
    if super::messages::size_of(&properties) > frame_max as usize {
        return Err(SendFailure::Message(
            format!("the headers have more than the {frame_max} bytes that the broker takes")
                .into(),
        ));
    }
    let options = BasicPublishOptions { mandatory: true, immediate: false };
    match channel
        .basic_publish(exchange, routing_key, options, body, properties)
        .await
        .map_err(classify)?
        .await
        .map_err(classify)?
    {
        Confirmation::Ack(None) => Ok(()),
        Confirmation::Ack(Some(_)) => Err(SendFailure::Destination(
            "the message is unroutable: no queue is bound to take it".into(),
        )),
        Confirmation::Nack(_) | Confirmation::NotRequested => Err(SendFailure::Outage(
            "the broker did not take the message; its queue may be full".into(),
        )),
    }
}

fn classify(error: lapin::Error) -> SendFailure {
    match error.kind() {
        lapin::ErrorKind::SerialisationError(_) => SendFailure::Message(error.into()),
        lapin::ErrorKind::ProtocolError(refusal) if refusal.get_id() == PRECONDITION_FAILED => {
            SendFailure::Message(error.into())
        }
        _ if error.is_amqp_soft_error() => SendFailure::Destination(error.into()),
        _ => SendFailure::Outage(error.into()),
    }
}

impl SinkConnection for Channels {
    type Destination = Topology;

    fn open<'a>(&'a self, topology: Option<&'a Topology>) -> BoxFuture<'a, Result<(), BoxError>> {
        let ensure = move |channel, _| async move {
            topology.unwrap_or(&Topology::default()).ensure(&channel).await.map_err(classify)
        };
        Box::pin(async move { self.on_a_channel(ensure).await.map_err(SendFailure::cause) })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}
