use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::try_join_all;
use lapin::options::{
    BasicAckOptions, BasicCancelOptions, BasicConsumeOptions, BasicNackOptions, BasicQosOptions,
    BasicRejectOptions,
};
use lapin::types::{FieldTable, ShortString};
use lapin::{Channel, Connection};
use tokio::time::{Instant, sleep_until};

use super::channels::Channels;
use super::connection::dial;
use super::notices::Notices;
use super::probe::{Kind, Probe, kind_of};
use super::responder::{ADDRESS_RULES, ReplySender};
use super::topology::{AfterManyDeliveries, Topology, short};
use super::{Rabbitmq, messages};
use crate::backend::broker::{
    Admission, Consumer, Content, Disposition, Responder, Subscribe, Subscription,
};
use crate::backend::net::{Dialer, within};
use crate::backend::{BoxFuture, Hazard, PossibleHazard};
use crate::{AckMode, BoxError, Intake, Setup, Source};

/// The limit on closing. It is shorter than the time that `stop()` gives a lifecycle to shut down.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to keep the channel open after an acknowledgement. The broker buffers a busy channel's
/// acknowledgements to a quorum queue, and drops them if the channel closes. Nothing signals that
/// they have been passed on.
const ACKNOWLEDGEMENT_GRACE: Duration = Duration::from_millis(300);
const CONSUMER_TAG: &str = "camel";

#[diagnostic::do_not_recommend]
impl Source for Rabbitmq {
    fn uri(&self) -> String {
        self.address()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(self.source_options.ack_mode())
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        if !self.is_queue {
            return Err(
                "an exchange cannot be read from; read a queue, with `bind=` and the exchange"
                    .into(),
            );
        }
        let (name, options) = self.source_options.resolve(&self.name, setup)?;
        let dialer = self.resolve_connection(setup)?.dialer.clone();
        let sender = ReplySender(Channels::new(dialer.clone()));
        let admission = Admission::new(setup, &ADDRESS_RULES, self.reply_addresses.as_ref())?;
        let config = Config {
            dialer,
            responder: Responder::new(setup, self.address(), admission, sender),
            queue: short(name.as_str(), "the queue's name")?,
            topology: Topology::of(self, Some(name), setup)?,
            prefetch: options.prefetch,
            delivery_limit: setup.possible_hazard(Hazard::DeliveryLimit),
        };
        self.consumer.set(Some(Consumer::register(setup, self.address(), config, options)));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (name, options) = self.source_options.resolve(&self.name, setup)?;
        let admission = Admission::new(setup, &ADDRESS_RULES, self.reply_addresses.as_ref())?;
        let reading = options.for_stub(name, super::messages::add_stub_headers);
        setup.read_stub(admission.for_stub(reading));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.consumer.get()?.run(intake).await
    }
}

pub(super) struct Config {
    dialer: Dialer,
    responder: Arc<Responder>,
    queue: ShortString,
    topology: Topology,
    prefetch: u16,
    delivery_limit: PossibleHazard,
}

pub(super) struct Link {
    connection: Arc<Connection>,
    notices: Notices,
    channel: Channel,
    probe: Arc<Probe>,
    queue: ShortString,
    timeout: Duration,
    deliveries: Option<lapin::Consumer>,
    /// Set once the broker has cancelled the consumer. The client says that only once, and the future
    /// of `receive` may be dropped while it asks why.
    cancellation: Option<BoxFuture<'static, BoxError>>,
    is_consuming: bool,
    unsettled: BTreeSet<u64>,
    may_close_at: Instant,
}

impl Config {
    /// Refuses a queue that cannot keep a message until it is acknowledged, and warns of one that
    /// may not.
    async fn check_queue(
        &self,
        connection: &Connection,
        notices: &Notices,
    ) -> Result<(), BoxError> {
        let after_many_deliveries = self.topology.ensure(connection, notices).await?;
        let queue = &self.queue;
        let kind = kind_of(connection, notices, queue).await?;
        match (kind, after_many_deliveries) {
            (Kind::Stream, _) => {
                return Err(format!(
                    "`{queue}` is a stream, which never delivers again what has failed or was sent \
                     between two runs; read a classic or quorum queue"
                )
                .into());
            }
            (Kind::Quorum, AfterManyDeliveries::Drops) => self.delivery_limit.raise(format_args!(
                "the quorum queue `{queue}` was declared with a delivery limit, or with the default one"
            )),
            (Kind::Quorum, AfterManyDeliveries::Unknown) if notices.has_default_delivery_limit() => {
                self.delivery_limit.raise(format_args!(
                    "`{queue}` is a quorum queue, whose default limit is 20 and whose own we cannot see"
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Subscribe for Config {
    type Subscription = Link;

    fn responder(&self) -> Option<&Arc<Responder>> {
        Some(&self.responder)
    }

    async fn subscribe(&self) -> Result<Link, BoxError> {
        let (connection, notices) = dial(&self.dialer).await?;
        let timeout = self.dialer.timeout;
        let opening = async {
            self.check_queue(&connection, &notices).await?;
            let channel = connection.create_channel().await?;
            channel.basic_qos(self.prefetch, BasicQosOptions::default()).await?;
            Ok::<_, BoxError>(channel)
        };
        let channel = within(timeout, Box::pin(opening)).await?;
        let connection = Arc::new(connection);
        let probe = Arc::new(Probe::new(Arc::clone(&connection), self.queue.clone()));
        Ok(Link {
            connection,
            notices,
            channel,
            probe,
            queue: self.queue.clone(),
            timeout,
            deliveries: None,
            cancellation: None,
            is_consuming: false,
            unsettled: BTreeSet::new(),
            may_close_at: Instant::now(),
        })
    }
}

impl Link {
    fn explain_cancellation(&self) -> BoxFuture<'static, BoxError> {
        let probe = Arc::clone(&self.probe);
        let timeout = self.timeout;
        Box::pin(async move {
            let why = tokio::time::timeout(timeout, probe.why_cancelled()).await;
            let why = why.unwrap_or("it does not say why");
            format!("the broker ended the subscription: {why}").into()
        })
    }
}

impl Subscription for Link {
    type Tag = u64;

    /// Before RabbitMQ 4.3, a quorum queue counts an attempt for every message that it gets back.
    fn counts_releases(&self) -> bool {
        true
    }

    /// A quorum queue with no delivery limit, the default before RabbitMQ 4, puts a released message
    /// at its back. Closing the channel puts them all at the front, in order. From 4.3 that counts an
    /// attempt and a release does not, so there they are released.
    fn hands_back_by_closing(&self) -> bool {
        self.notices.is_before(4, 3)
    }

    /// Starts or cancels the consumer. The broker enforces the prefetch itself, so only zero or
    /// non-zero matters.
    async fn allow(&mut self, count: u32) -> Result<(), BoxError> {
        match (std::mem::replace(&mut self.is_consuming, count > 0), count) {
            (false, 1..) => {
                let consuming = self.channel.basic_consume(
                    self.queue.clone(),
                    CONSUMER_TAG.into(),
                    BasicConsumeOptions::default(),
                    FieldTable::default(),
                );
                self.deliveries = Some(within(self.timeout, consuming).await?);
            }
            (true, 0) => {
                within(
                    CLOSE_TIMEOUT / 2,
                    self.channel.basic_cancel(CONSUMER_TAG.into(), BasicCancelOptions::default()),
                )
                .await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<(u64, Content), BoxError> {
        if let Some(deliveries) = &mut self.deliveries {
            if let Some(delivery) = deliveries.next().await.transpose()? {
                self.unsettled.insert(delivery.delivery_tag);
                return Ok((delivery.delivery_tag, messages::content(delivery)));
            }
            self.deliveries = None;
            self.cancellation = self.is_consuming.then(|| self.explain_cancellation());
        }
        match &mut self.cancellation {
            Some(explaining) => Err(explaining.await),
            None => std::future::pending().await,
        }
    }

    fn probe(&mut self) -> BoxFuture<'static, Result<Option<u64>, BoxError>> {
        let Self { timeout, is_consuming, .. } = *self;
        let probe = Arc::clone(&self.probe);
        Box::pin(async move { within(timeout, probe.depth(is_consuming)).await })
    }

    async fn settle(&mut self, tag: u64, disposition: Disposition) -> Result<(), BoxError> {
        if disposition == Disposition::Accept {
            return self.accept_all(vec![tag]).await;
        }
        self.unsettled.remove(&tag);
        // From RabbitMQ 4.3 a quorum queue counts an attempt for a reject, and none for a nack.
        if disposition == Disposition::Failed {
            let options = BasicRejectOptions { requeue: true };
            return within(self.timeout, self.channel.basic_reject(tag, options)).await;
        }
        let options = BasicNackOptions { multiple: false, requeue: true };
        within(self.timeout, self.channel.basic_nack(tag, options)).await
    }

    /// One cumulative acknowledgement covers all tags below the oldest unsettled one. The rest are
    /// acknowledged singly.
    async fn accept_all(&mut self, mut tags: Vec<u64>) -> Result<(), BoxError> {
        if tags.is_empty() {
            return Ok(());
        }
        for tag in &tags {
            self.unsettled.remove(tag);
        }
        self.may_close_at = Instant::now() + ACKNOWLEDGEMENT_GRACE;
        let first_unsettled = self.unsettled.first().copied().unwrap_or(u64::MAX);
        let up_to = tags.extract_if(.., |tag| *tag < first_unsettled).max();
        let frames = up_to.into_iter().chain(tags).map(|tag| {
            self.channel.basic_ack(tag, BasicAckOptions { multiple: Some(tag) == up_to })
        });
        within(self.timeout, try_join_all(frames)).await.map(drop)
    }

    async fn close(self) -> Result<(), BoxError> {
        const REPLY_SUCCESS: u16 = 200;
        sleep_until(self.may_close_at).await;
        // The broker confirms the close only after it has handled all that was sent on the channel.
        let closed = within(CLOSE_TIMEOUT / 2, self.channel.close(REPLY_SUCCESS, "".into())).await;
        closed.and(within(CLOSE_TIMEOUT / 2, self.connection.close(REPLY_SUCCESS, "".into())).await)
    }
}
