//! The connection that sinks share. A channel carries one message at a time. With more, the client
//! can attribute an unroutable message's return to another message, and one bad message makes the
//! broker fail them all. Only [`super::in_order`] takes that on.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Confirmation, Connection};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::connection::dial;
use super::notices::Notices;
use super::refusal::{ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED, refusal};
use super::topology::Topology;
use crate::BoxError;
use crate::backend::BoxFuture;
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Dialer, Reconnecting};

const MAX_CHANNELS: u16 = 256;

pub(super) struct Channels(Arc<Reconnecting<Connector>>);

pub(super) struct Connector(Dialer);

pub(super) struct Pool {
    connection: Connection,
    pub(super) notices: Notices,
    idle: Mutex<Vec<Channel>>,
    /// Those of [`super::in_order`]. They are kept here so that they close with the connection.
    pub(super) in_order: Mutex<Vec<Arc<Channel>>>,
    room: Semaphore,
}

pub(super) struct Publication<'a> {
    pub(super) exchange: ShortString,
    pub(super) routing_key: ShortString,
    pub(super) properties: BasicProperties,
    pub(super) body: &'a [u8],
    pub(super) is_dead_letter: bool,
    /// Whether every message of the sink goes to this exchange.
    pub(super) is_exchange_fixed: bool,
}

impl Connect for Connector {
    type Connection = Pool;

    async fn connect(&self) -> Result<Pool, BoxError> {
        let (connection, notices) = dial(&self.0).await?;
        // Half are left for declarations, and for channels whose closing is not yet confirmed.
        let channels = (connection.configuration().channel_max() / 2).clamp(1, MAX_CHANNELS);
        let room = Semaphore::new(channels.into());
        Ok(Pool { connection, notices, idle: Mutex::default(), in_order: Mutex::default(), room })
    }

    fn is_lost(pool: &Pool) -> bool {
        !pool.connection.status().connected()
    }
}

impl Channels {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self(Arc::new(Reconnecting::new(Connector(dialer))))
    }

    pub(super) async fn pool(&self) -> Result<Arc<Pool>, BoxError> {
        self.0.get_in_task().await
    }

    pub(super) fn timeout(&self) -> Duration {
        self.0.connector.0.timeout
    }

    /// Publishes a message. If the destination is refused, it declares the topology again for the
    /// next attempt, in case a queue was deleted.
    pub(super) async fn send(
        &self,
        publication: Publication<'_>,
        topology: &Topology,
    ) -> Result<(), SendFailure> {
        let is_exchange_fixed = publication.is_exchange_fixed;
        let sent = self.publish(publication).await;
        let Err(SendFailure::Destination(cause)) = sent else { return sent };
        _ = self.open(Some(topology)).await;
        Err(if is_exchange_fixed && is_about_the_exchange(&cause) {
            SendFailure::Outage(cause)
        } else {
            SendFailure::Destination(cause)
        })
    }

    /// Returns once a queue has taken the message.
    pub(super) async fn publish(&self, publication: Publication<'_>) -> Result<(), SendFailure> {
        self.with_room(async |pool| pool.publish(publication).await).await
    }

    async fn with_room(
        &self,
        work: impl AsyncFnOnce(&Pool) -> Result<(), SendFailure>,
    ) -> Result<(), SendFailure> {
        let pool: Arc<Pool> = self.pool().await.map_err(SendFailure::Outage)?;
        let limit = self.timeout();
        let working = async {
            let _room = pool.room.acquire().await;
            // During an alarm the broker reads nothing, so a channel could not be closed again.
            pool.notices.until_no_alarm().await;
            work(&pool).await
        };
        tokio::time::timeout(limit, working).await.unwrap_or_else(|_| {
            // The connection is kept, since a new one would be blocked too.
            if let Some(alarm) = pool.notices.alarm() {
                let cause = format!("the broker has an alarm, and is blocking publishers: {alarm}");
                return Err(SendFailure::Outage(cause.into()));
            }
            self.0.discard(&pool);
            Err(SendFailure::Outage(format!("the broker did not answer within {limit:?}").into()))
        })
    }
}

/// Whether the exchange is missing or forbidden, whatever the routing key. A topic permission is
/// about the key.
fn is_about_the_exchange(cause: &BoxError) -> bool {
    cause.downcast_ref().is_some_and(|error| {
        refusal(error, NOT_FOUND).is_some()
            || refusal(error, ACCESS_REFUSED).is_some_and(|text| !text.contains("to topic '"))
    })
}

impl Pool {
    async fn publish(&self, publication: Publication<'_>) -> Result<(), SendFailure> {
        let channel = self.channel().await.map_err(classify)?;
        let sent = publish(&channel, self.frame_max(), publication).await;
        self.idle.lock().extend(channel.status().connected().then_some(channel));
        sent
    }

    async fn channel(&self) -> lapin::Result<Channel> {
        if let Some(channel) = self.idle.lock().pop().filter(|channel| channel.status().connected())
        {
            return Ok(channel);
        }
        self.new_channel().await
    }

    pub(super) fn frame_max(&self) -> u32 {
        self.connection.configuration().frame_max()
    }

    pub(super) async fn new_channel(&self) -> lapin::Result<Channel> {
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await.map(|()| channel)
    }
}

async fn publish(
    channel: &Channel,
    frame_max: u32,
    publication: Publication<'_>,
) -> Result<(), SendFailure> {
    let Publication { exchange, routing_key, mut properties, body, is_dead_letter, .. } =
        publication;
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
        Confirmation::Nack(_) | Confirmation::NotRequested => Err(SendFailure::Rejected(
            "the broker did not take the message; its queue may be full".into(),
        )),
    }
}

fn classify(error: lapin::Error) -> SendFailure {
    match error.kind() {
        lapin::ErrorKind::SerialisationError(_) => SendFailure::Message(error.into()),
        _ if refusal(&error, PRECONDITION_FAILED).is_some() => SendFailure::Message(error.into()),
        _ if error.is_amqp_soft_error() => SendFailure::Destination(error.into()),
        _ => SendFailure::Outage(error.into()),
    }
}

impl SinkConnection for Channels {
    type Destination = Topology;

    fn open<'a>(&'a self, topology: Option<&'a Topology>) -> BoxFuture<'a, Result<(), BoxError>> {
        let ensure = async move |pool: &Pool| match topology {
            Some(topology) => {
                topology.ensure(&pool.connection, &pool.notices).await.map(drop).map_err(classify)
            }
            None => Ok(()),
        };
        Box::pin(async move { self.with_room(ensure).await.map_err(SendFailure::cause) })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}
