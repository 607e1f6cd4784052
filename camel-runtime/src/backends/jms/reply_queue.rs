//! Sending requests, and the temporary queue on which their replies come.

use std::time::Duration;

use fe2o3_amqp::Receiver;
use fe2o3_amqp::types::messaging::Source;

use super::connection::{Connected, Role, dial};
use super::destination::{Destination, Kind};
use super::management::{Management, queue_path};
use super::offer::Product;
use super::subscription::next_message;
use super::{CONTENT, Jms, errors};
use crate::backend::broker::{Content, OpenReplyQueue, ReplyQueue, SendFailure, open_at_start};
use crate::backend::net::{Dialer, within};
use crate::backend::{ExpectedReply, ReplyHeaders, TakesRequests, now};
use crate::{BoxError, CamelError, LeaseOwner, Setup, Value};

pub(super) const HEADERS: ReplyHeaders = ReplyHeaders {
    temporary_prefix: "temp-queue:",
    address: "JMSReplyTo",
    correlation_id: "JMSCorrelationID",
    message_id: "JMSMessageID",
    kind: "JMSType",
    expiry: "JMSExpiration",
    expiry_after,
    content: CONTENT,
};

fn expiry_after(life: Duration) -> Value {
    let life = i64::try_from(life.as_millis()).unwrap_or(i64::MAX);
    now().ok().map(|now| now.as_millisecond().saturating_add(life)).into()
}

impl TakesRequests for Jms {
    const HEADERS: &'static ReplyHeaders = &HEADERS;

    fn check_timeout(&self, timeout: Duration, setup: &Setup) -> Result<(), BoxError> {
        if let Some(delay) = &self.delivery_delay
            && delay.resolve_duration(setup)? >= timeout
        {
            return Err("every request would expire before it is delivered; its `timeout` must be longer than `delivery_delay`".into());
        }
        Ok(())
    }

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

pub(super) struct TemporaryQueue {
    broker: Connected,
    receiver: Receiver,
}

impl OpenReplyQueue for Opener {
    type Queue = TemporaryQueue;

    const HEADERS: &'static ReplyHeaders = &HEADERS;

    async fn open(&self) -> Result<(String, TemporaryQueue), BoxError> {
        let mut broker = dial(&self.0, Role::Source).await?;
        let (address, receiver) =
            within(self.0.timeout, Box::pin(temporary_queue(&mut broker))).await?;
        let address = Destination::parse(&address, Kind::TemporaryQueue).to_string();
        Ok((address, TemporaryQueue { broker, receiver }))
    }
}

impl ReplyQueue for TemporaryQueue {
    async fn receive(&mut self) -> Result<Content, BoxError> {
        let (tag, content) = next_message(&mut self.receiver, &self.broker.notes).await?;
        self.receiver.accept(tag).await.map_err(errors::of_link)?;
        Ok(content)
    }
}

/// Makes a queue that lasts as long as the connection, and returns its address and its receiver.
pub(super) async fn temporary_queue(
    broker: &mut Connected,
) -> Result<(String, Receiver), BoxError> {
    // Before 4.1, RabbitMQ makes no queue for a dynamic link.
    let declared = match broker.offer.product {
        Product::Rabbitmq => Some(exclusive_queue(broker).await.map_err(SendFailure::cause)?),
        _ => None,
    };
    let source = Source {
        dynamic: declared.is_none(),
        address: declared,
        capabilities: Some(vec![Kind::TemporaryQueue.capability()].into()),
        ..Source::default()
    };
    let name = LeaseOwner::unique().to_string();
    let attaching = Receiver::builder().name(name).source(source).attach(&mut broker.session);
    let receiver = attaching.await.map_err(|error| errors::of_subscribing(error).cause())?;
    let address = receiver.source().as_ref().and_then(|source| source.address.clone());
    Ok((address.ok_or("the broker did not name the queue")?, receiver))
}

async fn exclusive_queue(broker: &mut Connected) -> Result<String, SendFailure> {
    let name = format!("jms.reply.{}", LeaseOwner::unique());
    let mut management = Management::open(broker).await?;
    management.declare_exclusive(&name).await?;
    management.close().await;
    Ok(queue_path(&name))
}
