use std::sync::Arc;
use std::time::Duration;

use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::RecvError;
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::messaging::{
    Body, Modified, Outcome, Released, Source, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::primitives::{Symbol, Value};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;
use tokio::sync::Mutex;

use super::connection::{Connected, Role, dial};
use super::destination::Destination;
use super::management::Management;
use super::node::Node;
use super::offer::{Product, SHARED_SUBSCRIPTIONS};
use super::wire::Notes;
use super::{errors, inbound};
use crate::backend::broker::{
    Content, Disposition, Presence, Responder, SendFailure, Subscribe, Subscription,
};
use crate::backend::net::{Dialer, within};
use crate::backend::{BoxFuture, PossibleHazard};
use crate::{BoxError, LeaseOwner};

/// `apache.org:selector-filter:string`.
const SELECTOR_FILTER: u64 = 0x0000_468c_0000_0004;

/// The limit on closing. It is shorter than the time that `stop()` gives a lifecycle to shut down.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Config {
    pub(super) dialer: Dialer,
    pub(super) destination: Destination,
    pub(super) selector: Option<String>,
    pub(super) durable: Option<String>,
    pub(super) responder: Arc<Responder>,
    pub(super) delivery_limit: PossibleHazard,
    pub(super) dropping_queue: PossibleHazard,
}

pub(super) struct Link {
    /// This field must be dropped first: dropping a receiver on an open connection deletes its
    /// durable subscription.
    broker: Connected,
    receiver: Receiver,
    node: Node,
    /// Whom to ask for the depth of the node's queue.
    management: Option<Arc<Mutex<Management>>>,
    presence: Arc<Presence>,
    timeout: Duration,
}

impl Config {
    async fn connect(&self) -> Result<Connected, BoxError> {
        let mut broker = dial(&self.dialer, Role::Source).await?;
        let shares_subscriptions =
            broker.offer.has(SHARED_SUBSCRIPTIONS) || broker.offer.product == Product::Rabbitmq;
        let Some(durable) = self.durable.as_ref().filter(|_| !shares_subscriptions) else {
            return Ok(broker);
        };
        // Such a broker finds a subscription by the id of its client. That id must be sent before
        // the broker says what it offers, so it takes a second connection.
        _ = within(CLOSE_TIMEOUT, broker.connection.close()).await;
        dial(&self.dialer, Role::SoleSubscriber(durable)).await
    }

    async fn attach(&self, mut broker: Connected) -> Result<Link, SendFailure> {
        let refusal = |reason: String| Err(SendFailure::Destination(reason.into()));
        let is_rabbitmq =
            matches!(broker.offer.product, Product::Rabbitmq | Product::RabbitmqBefore4);
        if self.selector.is_some() && is_rabbitmq {
            return refusal(format!("{} does not apply a `selector`", broker.offer.name));
        }
        let node =
            Node::for_source(&mut broker, &self.destination, self.durable.as_deref()).await?;
        let management = match node.described_queue {
            Some(_) => Some(Arc::new(Management::open(&mut broker).await?.into())),
            None => None,
        };
        // Brokers store the name of a durable link, so it never changes.
        let name = self
            .durable
            .as_ref()
            .map_or_else(|| LeaseOwner::unique().to_string(), |name| format!("{name}|global"));
        let attaching = Receiver::builder()
            .name(name)
            .source(self.source(&node))
            .credit_mode(CreditMode::Manual)
            .auto_accept(false)
            .attach(&mut broker.session);
        let receiver = attaching.await.map_err(errors::of_subscribing)?;
        let link = Link {
            broker,
            receiver,
            node,
            management,
            presence: Arc::default(),
            timeout: self.dialer.timeout,
        };
        let granted = link.receiver.source().as_ref().map(|source| &source.durable);
        if self.durable.is_some()
            && link.broker.offer.product == Product::Unknown
            && granted == Some(&TerminusDurability::None)
        {
            return refusal(format!(
                "{} does not keep a `durable` subscription",
                link.broker.offer.name
            ));
        }
        Ok(link)
    }

    fn source(&self, node: &Node) -> Source {
        let mut capabilities = vec![self.destination.kind.capability()];
        let mut source = Source {
            address: Some(node.address.clone()),
            // With this, the broker counts no attempt for messages that were only prefetched when a
            // connection ends.
            default_outcome: Some(Outcome::Released(Released {})),
            ..Source::default()
        };
        if let Some(selector) = &self.selector {
            let filter = Described {
                descriptor: Descriptor::Code(SELECTOR_FILTER),
                value: Value::String(selector.clone()),
            };
            source.filter = Some(
                [(Symbol::from("jms-selector"), Value::Described(Box::new(filter)))]
                    .into_iter()
                    .collect(),
            );
        }
        if self.durable.is_some() {
            source.durable = TerminusDurability::UnsettledState;
            source.expiry_policy = TerminusExpiryPolicy::Never;
            capabilities.extend(["shared", "global"].map(Symbol::from));
        }
        Source { capabilities: Some(capabilities.into()), ..source }
    }
}

impl Subscribe for Config {
    type Subscription = Link;

    fn responder(&self) -> Option<&Arc<Responder>> {
        Some(&self.responder)
    }

    async fn subscribe(&self) -> Result<Link, BoxError> {
        let broker = Box::pin(self.connect()).await?;
        let attaching = Box::pin(async { self.attach(broker).await.map_err(SendFailure::cause) });
        let link = within(self.dialer.timeout, attaching).await?;
        if let Some(finding) = &link.node.delivery_limit {
            self.delivery_limit.raise(finding);
        }
        if let Some(finding) = &link.node.dropping {
            self.dropping_queue.raise(finding);
        }
        Ok(link)
    }
}

impl Subscription for Link {
    type Tag = DeliveryInfo;

    fn counts_releases(&self) -> bool {
        !self.node.takes_releases
    }

    /// Credit is never withdrawn, so a message that is released at a stop may come straight back,
    /// and be counted twice.
    fn hands_back_by_closing(&self) -> bool {
        self.counts_releases()
    }

    fn probe(&mut self) -> BoxFuture<'static, Result<Option<u64>, BoxError>> {
        let asked = self.management.clone().zip(self.node.described_queue.clone());
        let presence = Arc::clone(&self.presence);
        let timeout = self.timeout;
        Box::pin(async move {
            let Some((management, name)) = asked else { return Ok(None) };
            let finding =
                async { management.lock().await.find(&name).await.map_err(SendFailure::cause) };
            match within(timeout, Box::pin(finding)).await {
                Ok(Some(queue)) => {
                    presence.note(!queue.has_no_consumer())?;
                    Ok(queue.depth().filter(|_| !queue.has_no_consumer()))
                }
                Ok(None) => Err("its queue has gone".into()),
                // The management node has its own session, which says nothing of the queue's link.
                Err(_) => Ok(None),
            }
        })
    }

    async fn allow(&mut self, count: u32) -> Result<(), BoxError> {
        // Credit is never withdrawn, since the client would then fail on messages that are already
        // on their way.
        if count > 0 {
            within(self.timeout, self.receiver.set_credit(count)).await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<(DeliveryInfo, Content), BoxError> {
        next_message(&mut self.receiver, &self.broker.notes).await
    }

    async fn settle(
        &mut self,
        tag: DeliveryInfo,
        disposition: Disposition,
    ) -> Result<(), BoxError> {
        let failed = Modified {
            delivery_failed: Some(true),
            undeliverable_here: None,
            message_annotations: None,
        };
        let settling = async {
            match disposition {
                Disposition::Accept => self.receiver.accept(tag).await,
                Disposition::Failed => self.receiver.modify(tag, failed).await,
                Disposition::Release => self.receiver.release(tag).await,
            }
        };
        within(self.timeout, settling).await
    }

    /// One frame covers each run of consecutive deliveries.
    async fn accept_all(&mut self, tags: Vec<DeliveryInfo>) -> Result<(), BoxError> {
        if tags.is_empty() {
            return Ok(());
        }
        within(self.timeout, self.receiver.accept_all(tags)).await
    }

    async fn close(self) -> Result<(), BoxError> {
        let Self { mut broker, receiver, .. } = self;
        // Detach first. The detach is queued behind the settlements, but closing the connection
        // would overtake them.
        let detached = within(CLOSE_TIMEOUT / 2, async {
            receiver.detach().await.map_err(|(_, error)| error)
        })
        .await;
        let closed = within(CLOSE_TIMEOUT / 2, broker.connection.close()).await;
        detached.map(drop).or(closed)
    }
}

/// Waits for the next message of the one receiver of a source's connection.
pub(super) async fn next_message(
    receiver: &mut Receiver,
    notes: &Notes,
) -> Result<(DeliveryInfo, Content), BoxError> {
    // `Wire` has removed the message's bytes from its frames, so it does not matter whether the
    // client could decode them.
    let tag = match receiver.recv::<Body<Value>>().await {
        Ok(delivery) => delivery.into_parts().0,
        Err(RecvError::MessageDecode(error)) => error.info,
        Err(error) => return Err(errors::of_receiving(error).cause()),
    };
    let encoded = notes.take_delivery(tag.delivery_id());
    Ok((tag, inbound::decode(&encoded.ok_or("a message came without its bytes")?.into())))
}
