//! The connection that sinks share, with a link for each destination.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fe2o3_amqp::Sender;
use fe2o3_amqp::link::SendError;
use fe2o3_amqp::link::delivery::DeliveryFut;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition, SenderSettleMode};
use fe2o3_amqp::types::messaging::{Outcome, Target};
use tokio::sync::{Mutex, OnceCell, mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::connection::{Connected, Role, dial};
use super::destination::Destination;
use super::node::Node;
use super::offer::{DELAYED_DELIVERY, Offer, Product};
use super::outbound::{Outbound, SendOptions};
use super::{errors, scheduler};
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Dialer, Host, Reconnecting};
use crate::backend::{BoxFuture, PossibleHazard, SendTurn};
use crate::{BoxError, LeaseOwner};

/// Past this many destinations, the oldest link is closed.
pub(super) const MAX_LINKS: usize = 256;
const MAX_QUEUED_PER_LINK: usize = 256;

pub(super) struct Senders(Arc<Reconnecting<Connector>>);

struct Connector(Dialer);

/// What a sink is going to send, for `start()` to check.
#[derive(Clone)]
pub(super) struct Planned {
    pub(super) fixed: Option<Destination>,
    pub(super) options: SendOptions,
    pub(super) dropping_queue: Arc<PossibleHazard>,
}

impl Planned {
    fn warn_of(&self, node: &Node) {
        if let Some(finding) = node.dropping.as_ref().filter(|_| self.options.persistent) {
            self.dropping_queue.raise(finding);
        }
    }
}

pub(super) struct Shared {
    pub(super) offer: Offer,
    host: Host,
    /// It is locked while a link is attached.
    broker: Mutex<Connected>,
    is_scheduler_off: OnceCell<bool>,
    links: parking_lot::Mutex<VecDeque<Arc<Link>>>,
}

/// A link to one destination. A task of its own does the writing, since a send that is dropped
/// halfway would leave a partial message on the link.
pub(super) struct Link {
    pub(super) destination: Destination,
    node: Node,
    offers_delay: bool,
    queue: mpsc::Sender<Queued>,
    writer: AbortHandle,
}

struct Queued {
    message: Box<Outbound>,
    /// Whether it is written even if its sender has given up, so that no later one overtakes it.
    is_in_order: bool,
    written: oneshot::Sender<Written>,
}

type Written = Result<DeliveryFut<Result<Outcome, SendError>>, SendError>;

impl Connect for Connector {
    type Connection = Shared;

    async fn connect(&self) -> Result<Shared, BoxError> {
        let broker = dial(&self.0, Role::Sink).await?;
        Ok(Shared {
            offer: broker.offer.clone(),
            host: broker.host.clone(),
            broker: Mutex::new(broker),
            is_scheduler_off: OnceCell::new(),
            links: parking_lot::Mutex::default(),
        })
    }

    fn is_lost(shared: &Shared) -> bool {
        let has_ended =
            |broker: &Connected| broker.connection.is_closed() || broker.session.is_ended();
        shared.broker.try_lock().is_ok_and(|broker| has_ended(&broker))
    }
}

impl Senders {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self(Arc::new(Reconnecting::new(Connector(dialer))))
    }

    pub(super) async fn connection(&self) -> Result<Arc<Shared>, SendFailure> {
        self.0.get_in_task().await.map_err(SendFailure::Outage)
    }

    /// A link on which the broker will honour the sink's options.
    pub(super) async fn checked_link(
        &self,
        shared: &Arc<Shared>,
        destination: &Destination,
        planned: &Planned,
    ) -> Result<Arc<Link>, SendFailure> {
        let link = self.link(shared, destination).await?;
        planned.warn_of(&link.node);
        // The broker may be another than the one that `start()` checked.
        self.check(shared, Some(&link), &planned.options).await.map_err(SendFailure::Outage)?;
        Ok(link)
    }

    /// Returns once the broker has accepted the message. It passes `turn` once the message has its place
    /// on the link.
    pub(super) async fn send(
        &self,
        shared: &Arc<Shared>,
        link: Arc<Link>,
        message: Box<Outbound>,
        turn: Option<SendTurn<'_>>,
    ) -> Result<(), SendFailure> {
        let outcome = timeout(self.timeout(), link.send(message, turn)).await;
        let result = outcome.unwrap_or_else(|_| Err(self.timed_out()));
        if matches!(result, Err(SendFailure::Outage(_) | SendFailure::Destination(_))) {
            shared.retire(&link);
        }
        let classified = classify(result?, &link.node, shared.offer.product);
        // Artemis also rejects a message if its destination has been deleted or forbidden.
        // Attaching a new link fails only in those cases.
        if matches!(classified, Err(SendFailure::Message(_))) {
            shared.retire(&link);
            self.link(shared, &link.destination).await?;
        }
        classified
    }

    /// Fails if the broker would ignore an option. With no link, it fails only if that is so for
    /// every destination.
    async fn check(
        &self,
        shared: &Shared,
        link: Option<&Link>,
        options: &SendOptions,
    ) -> Result<(), BoxError> {
        let Offer { product, name, .. } = &shared.offer;
        let is_rabbitmq = matches!(product, Product::Rabbitmq | Product::RabbitmqBefore4);
        // RabbitMQ reads only the time to live, which has 32 bits, and not the time of expiry.
        let is_too_long = |life: Duration| u32::try_from(life.as_millis()).is_err();
        if is_rabbitmq && options.time_to_live.is_some_and(is_too_long) {
            return Err(format!("{name} ignores a `time_to_live` of more than 49 days").into());
        }
        if !options.is_delayed() {
            return Ok(());
        }
        let is_offered =
            link.is_none_or(|link| link.offers_delay) || shared.offer.has(DELAYED_DELIVERY);
        // A RabbitMQ that offers delays has them on only some kinds of queue.
        if is_rabbitmq || !is_offered {
            return Err(format!("{name} does not offer `delivery_delay`").into());
        }
        let trial = || Box::pin(scheduler::is_off(&self.0.connector.0, &shared.host));
        if *product == Product::Classic && *shared.is_scheduler_off.get_or_try_init(trial).await? {
            return Err(format!(
                "{name} ignores `delivery_delay`, since its scheduler is off; set `schedulerSupport` on the broker"
            )
            .into());
        }
        Ok(())
    }

    pub(super) async fn link(
        &self,
        shared: &Arc<Shared>,
        destination: &Destination,
    ) -> Result<Arc<Link>, SendFailure> {
        if let Some(link) = shared.find(destination) {
            return Ok(link);
        }
        let attached = timeout(self.timeout(), Box::pin(shared.attach(destination))).await;
        let link = attached.unwrap_or_else(|_| Err(self.timed_out()));
        link.inspect_err(|refusal| {
            if matches!(refusal, SendFailure::Outage(_)) {
                self.0.discard(shared);
            }
        })
    }

    fn timeout(&self) -> Duration {
        self.0.connector.0.timeout
    }

    fn timed_out(&self) -> SendFailure {
        SendFailure::Outage(format!("the broker did not answer within {:?}", self.timeout()).into())
    }
}

impl SinkConnection for Senders {
    type Destination = Planned;

    fn open<'a>(&'a self, planned: Option<&'a Planned>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let shared = self.0.get().await?;
            let Some(planned @ Planned { fixed, options, .. }) = planned else { return Ok(()) };
            self.check(&shared, None, options).await?;
            let Some(destination) = fixed else { return Ok(()) };
            let link = self.link(&shared, destination).await.map_err(SendFailure::cause)?;
            planned.warn_of(&link.node);
            self.check(&shared, Some(&link), options).await
        })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}

fn classify(outcome: Outcome, node: &Node, product: Product) -> Result<(), SendFailure> {
    let error = match outcome {
        Outcome::Accepted(_) => return Ok(()),
        Outcome::Released(_) if node.releases_unwanted => return Ok(()),
        Outcome::Rejected(rejected) => rejected.error,
        _ => return Err(SendFailure::Outage("the broker did not take the message".into())),
    };
    let reason = error.as_ref().map_or_else(|| "its queue may be full".into(), errors::reason);
    let cause = format!("the broker rejected the message: {reason}").into();
    Err(match error.map(|error| error.condition) {
        Some(ErrorCondition::AmqpError(AmqpError::ResourceLimitExceeded)) => {
            SendFailure::Rejected(cause)
        }
        // RabbitMQ gives no reason when a queue is full or has failed.
        None if product == Product::Rabbitmq => SendFailure::Rejected(cause),
        _ => SendFailure::Message(cause),
    })
}

impl Shared {
    fn find(&self, destination: &Destination) -> Option<Arc<Link>> {
        let is_it = |link: &&Arc<Link>| link.destination == *destination && !link.queue.is_closed();
        self.links.lock().iter().find(is_it).cloned()
    }

    /// Stops handing out a link. It closes once no send is using it.
    fn retire(&self, link: &Arc<Link>) {
        self.links.lock().retain(|held| !Arc::ptr_eq(held, link));
    }

    async fn attach(&self, destination: &Destination) -> Result<Arc<Link>, SendFailure> {
        let mut broker = self.broker.lock().await;
        if let Some(link) = self.find(destination) {
            return Ok(link);
        }
        // The refusal that ended the session was of another destination.
        if broker.session.is_ended() {
            return Err(SendFailure::Outage("the session with the broker has ended".into()));
        }
        let node = Box::pin(Node::for_sink(&mut broker, destination)).await?;
        let target = Target {
            address: Some(node.address.clone()),
            capabilities: Some(vec![destination.kind.capability()].into()),
            ..Target::default()
        };
        let attaching = Sender::builder()
            .name(LeaseOwner::unique().to_string())
            .target(target)
            .sender_settle_mode(SenderSettleMode::Unsettled)
            .add_desired_capabilities(DELAYED_DELIVERY)
            .attach(&mut broker.session);
        let sender = attaching.await.map_err(errors::of_destination)?;
        let offers_delay = broker.notes.last_link_has(DELAYED_DELIVERY);
        let link = Arc::new(Link::new(destination.clone(), node, offers_delay, sender));
        let mut links = self.links.lock();
        links.push_front(Arc::clone(&link));
        links.truncate(MAX_LINKS);
        Ok(link)
    }
}

impl Link {
    fn new(destination: Destination, node: Node, offers_delay: bool, mut sender: Sender) -> Self {
        let (queue, mut queued) = mpsc::channel(MAX_QUEUED_PER_LINK);
        let writer = tokio::spawn(async move {
            loop {
                let Queued { message, is_in_order, written } = tokio::select! {
                    biased;
                    _ = sender.on_detach() => return,
                    Some(next) = queued.recv() => next,
                };
                if is_in_order || !written.is_closed() {
                    _ = written.send(sender.send_batchable(*message).await);
                }
            }
        });
        Self { destination, node, offers_delay, queue, writer: writer.abort_handle() }
    }

    async fn send(
        &self,
        message: Box<Outbound>,
        turn: Option<SendTurn<'_>>,
    ) -> Result<Outcome, SendFailure> {
        let lost = || SendFailure::Outage("the link to the broker was lost".into());
        let (written, confirmation) = oneshot::channel();
        let queued = Queued { message, is_in_order: turn.is_some(), written };
        self.queue.send(queued).await.map_err(|_| lost())?;
        turn.into_iter().for_each(SendTurn::pass);
        // RabbitMQ forbids one destination by ending the session that all links share. This link was
        // allowed, so such a refusal says nothing about its message.
        let failure = |error| match errors::of_sending(error) {
            SendFailure::Destination(cause) => SendFailure::Outage(cause),
            other => other,
        };
        confirmation.await.map_err(|_| lost())?.map_err(failure)?.await.map_err(failure)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.writer.abort();
    }
}
