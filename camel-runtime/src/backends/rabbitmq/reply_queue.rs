//! Sending requests, and the exclusive queue on which their replies come.

use futures_util::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Connection};

use super::Rabbitmq;
use super::connection::dial;
use super::messages::{self, REPLY_HEADERS};
use crate::backend::broker::{Content, OpenReplyQueue, ReplyQueue, open_at_start};
use crate::backend::net::{Dialer, within};
use crate::backend::{ExpectedReply, ReplyHeaders, TakesRequests};
use crate::{BoxError, CamelError, Setup};

impl TakesRequests for Rabbitmq {
    const HEADERS: &'static ReplyHeaders = &REPLY_HEADERS;

    fn prepare_requests(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let replies = self.resolve_connection(setup)?.replies();
        open_at_start(setup, self.address(), &replies, None);
        self.replies.set(Some(replies));
        Ok(())
    }

    async fn expect_reply(&self, id: &str) -> Result<ExpectedReply, CamelError> {
        self.replies.get()?.expect(self.address(), id).await
    }
}

pub(super) struct Opener(pub(super) Dialer);

pub(super) struct ExclusiveQueue {
    deliveries: lapin::Consumer,
    /// Dropping these two closes them.
    _channel: Channel,
    _connection: Connection,
}

impl OpenReplyQueue for Opener {
    type Queue = ExclusiveQueue;

    const HEADERS: &'static ReplyHeaders = &REPLY_HEADERS;

    async fn open(&self) -> Result<(String, ExclusiveQueue), BoxError> {
        let (connection, _) = dial(&self.0).await?;
        within(self.0.timeout, Box::pin(subscribe(connection))).await
    }
}

/// Direct reply-to needs no queue, but takes only requests that are sent on its own channel, and our
/// sinks give each message in flight a channel of its own.
async fn subscribe(connection: Connection) -> lapin::Result<(String, ExclusiveQueue)> {
    let channel = connection.create_channel().await?;
    let exclusive = QueueDeclareOptions { exclusive: true, ..QueueDeclareOptions::default() };
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
    // With no name given, the broker makes one up.
    let queue = channel.queue_declare(ShortString::default(), exclusive, arguments).await?;
    // The queue ends with this consumer, so there is nobody to whom a reply could come again.
    let unacknowledged = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
    let deliveries = channel
        .basic_consume(queue.name().clone(), "camel".into(), unacknowledged, FieldTable::default())
        .await?;
    let address = queue.name().to_string();
    Ok((address, ExclusiveQueue { deliveries, _channel: channel, _connection: connection }))
}

impl ReplyQueue for ExclusiveQueue {
    async fn receive(&mut self) -> Result<Content, BoxError> {
        let delivery = self.deliveries.next().await.ok_or("the broker ended the subscription")?;
        Ok(messages::content(delivery?))
    }
}
