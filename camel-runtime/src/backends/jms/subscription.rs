use std::time::Duration;

use fe2o3_amqp::Receiver;
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::RecvError;
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::messaging::{
    Body, Modified, Outcome, Released, Source, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::primitives::{Symbol, Value};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use super::connection::dial;
use super::destination::Destination;
use super::wire::Deliveries;
use super::{errors, inbound};
use crate::backend::broker::{Content, Disposition, Subscribe, Subscription};
use crate::backend::net::{Dialer, within};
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
}

pub(super) struct Link {
    /// This field must be dropped first: dropping a receiver on an open connection deletes its
    /// durable subscription.
    connection: ConnectionHandle<()>,
    _session: SessionHandle<()>,
    receiver: Receiver,
    deliveries: Deliveries,
    timeout: Duration,
}

impl Config {
    fn source(&self) -> Source {
        let mut capabilities = vec![self.destination.kind.capability()];
        let mut source = Source {
            address: Some(self.destination.name.clone()),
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

    async fn subscribe(&self) -> Result<Link, BoxError> {
        let deliveries = Deliveries::default();
        let (connection, mut session) = dial(&self.dialer, Some(&deliveries)).await?;
        let name = self
            .durable
            .as_ref()
            .map_or_else(|| LeaseOwner::unique().to_string(), |name| format!("{name}|global"));
        let attaching = Receiver::builder()
            .name(name)
            .source(self.source())
            .credit_mode(CreditMode::Manual)
            .auto_accept(false)
            .attach(&mut session);
        let receiver = within(
            self.dialer.timeout,
            Box::pin(async { attaching.await.map_err(errors::of_subscribing) }),
        )
        .await?;
        Ok(Link {
            connection,
            _session: session,
            receiver,
            deliveries,
            timeout: self.dialer.timeout,
        })
    }
}

impl Subscription for Link {
    type Tag = DeliveryInfo;

    async fn allow(&mut self, count: u32) -> Result<(), BoxError> {
        // Credit is never withdrawn, since the client would then fail on messages that are already
        // on their way.
        if count > 0 {
            within(self.timeout, self.receiver.set_credit(count)).await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<(DeliveryInfo, Content), BoxError> {
        // `Wire` has removed the message's bytes from its frames, so it does not matter whether the
        // client could decode them.
        let tag = match self.receiver.recv::<Body<Value>>().await {
            Ok(delivery) => delivery.into_parts().0,
            Err(RecvError::MessageDecode(error)) => error.info,
            Err(error) => return Err(errors::of_link(error)),
        };
        let encoded = self.deliveries.take(tag.delivery_id());
        Ok((tag, inbound::decode(&encoded.ok_or("a message came without its bytes")?.into())))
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

    async fn close(self) -> Result<(), BoxError> {
        let Self { mut connection, _session: session, receiver, .. } = self;
        // Detach first. The detach is queued behind the settlements, but closing the connection
        // would overtake them.
        let detached = within(CLOSE_TIMEOUT / 2, async {
            receiver.detach().await.map_err(|(_, error)| error)
        })
        .await;
        let closed = within(CLOSE_TIMEOUT / 2, connection.close()).await;
        drop(session);
        detached.map(drop).or(closed)
    }
}
