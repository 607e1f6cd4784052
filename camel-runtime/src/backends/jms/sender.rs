//! The connection that sinks share, with a link for each destination.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fe2o3_amqp::Sender;
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::SendError;
use fe2o3_amqp::link::delivery::DeliveryFut;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition, SenderSettleMode};
use fe2o3_amqp::types::messaging::{Outcome, Target};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::connection::dial;
use super::destination::Destination;
use super::errors;
use super::outbound::Outbound;
use crate::backend::BoxFuture;
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Dialer, Reconnecting};
use crate::{BoxError, LeaseOwner};

/// Past this many destinations, the oldest link is closed.
const MAX_LINKS: usize = 256;
const MAX_QUEUED_PER_LINK: usize = 256;

pub(super) struct Senders(Reconnecting<Connector>);

struct Connector(Dialer);

pub(super) struct Shared {
    connection: ConnectionHandle<()>,
    session: Mutex<SessionHandle<()>>,
    links: parking_lot::Mutex<VecDeque<Arc<Link>>>,
}

/// A link to one destination. A task of its own does the writing, since a send that is dropped
/// halfway would leave a partial message on the link.
struct Link {
    destination: Destination,
    queue: mpsc::Sender<(Box<Outbound>, oneshot::Sender<Written>)>,
    writer: AbortHandle,
}

type Written = Result<DeliveryFut<Result<Outcome, SendError>>, SendError>;

impl Connect for Connector {
    type Connection = Shared;

    async fn connect(&self) -> Result<Shared, BoxError> {
        let (connection, session) = dial(&self.0, None).await?;
        Ok(Shared {
            connection,
            session: Mutex::new(session),
            links: parking_lot::Mutex::default(),
        })
    }

    fn is_lost(shared: &Shared) -> bool {
        shared.connection.is_closed()
    }
}

impl Senders {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self(Reconnecting::new(Connector(dialer)))
    }

    /// Returns once the broker has accepted the message.
    pub(super) async fn send(
        &self,
        destination: &Destination,
        message: Box<Outbound>,
    ) -> Result<(), SendFailure> {
        let shared = self.0.get().await.map_err(SendFailure::Outage)?;
        let link = self.link(&shared, destination).await?;
        let outcome = timeout(self.timeout(), link.send(message)).await;
        let result = outcome.unwrap_or_else(|_| Err(self.timed_out()));
        if matches!(result, Err(SendFailure::Outage(_))) {
            shared.retire(&link);
        }
        let classified = classify(result?);
        // Artemis also rejects a message if its destination has been deleted or forbidden.
        // Attaching a new link fails only in those cases.
        if matches!(classified, Err(SendFailure::Message(_))) {
            shared.retire(&link);
            self.link(&shared, destination).await?;
        }
        classified
    }

    async fn link(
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
    type Destination = Destination;

    fn open<'a>(
        &'a self,
        destination: Option<&'a Destination>,
    ) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let shared = self.0.get().await?;
            let Some(destination) = destination else { return Ok(()) };
            self.link(&shared, destination).await.map(drop).map_err(SendFailure::cause)
        })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}

fn classify(outcome: Outcome) -> Result<(), SendFailure> {
    let error = match outcome {
        Outcome::Accepted(_) => return Ok(()),
        Outcome::Rejected(rejected) => rejected.error,
        _ => return Err(SendFailure::Outage("the broker did not take the message".into())),
    };
    let is_full = error.as_ref().is_some_and(|error| {
        error.condition == ErrorCondition::AmqpError(AmqpError::ResourceLimitExceeded)
    });
    let reason = error.and_then(|error| error.description).unwrap_or_default();
    let cause = format!("the broker rejected the message: {reason}").into();
    Err(if is_full { SendFailure::Outage(cause) } else { SendFailure::Message(cause) })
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
        let mut session = self.session.lock().await;
        if let Some(link) = self.find(destination) {
            return Ok(link);
        }
        let target = Target {
            address: Some(destination.name.clone()),
            capabilities: Some(vec![destination.kind.capability()].into()),
            ..Target::default()
        };
        let attaching = Sender::builder()
            .name(LeaseOwner::unique().to_string())
            .target(target)
            .sender_settle_mode(SenderSettleMode::Unsettled)
            .attach(&mut session);
        let sender = attaching.await.map_err(|error| {
            errors::of_destination(&error)
                .map_or_else(|| SendFailure::Outage(error.into()), SendFailure::Destination)
        })?;
        let link = Arc::new(Link::new(destination.clone(), sender));
        let mut links = self.links.lock();
        links.push_front(Arc::clone(&link));
        links.truncate(MAX_LINKS);
        Ok(link)
    }
}

impl Link {
    fn new(destination: Destination, mut sender: Sender) -> Self {
        let (queue, mut queued) =
            mpsc::channel::<(Box<Outbound>, oneshot::Sender<Written>)>(MAX_QUEUED_PER_LINK);
        let writer = tokio::spawn(async move {
            loop {
                let (message, written) = tokio::select! {
                    biased;
                    _ = sender.on_detach() => return,
                    Some(next) = queued.recv() => next,
                };
                if !written.is_closed() {
                    _ = written.send(sender.send_batchable(*message).await);
                }
            }
        });
        Self { destination, queue, writer: writer.abort_handle() }
    }

    async fn send(&self, message: Box<Outbound>) -> Result<Outcome, SendFailure> {
        let lost = || SendFailure::Outage("the link to the broker was lost".into());
        let refusal = |error: SendError| match error {
            SendError::MessageSizeExceeded(_) | SendError::MessageEncodeError => {
                SendFailure::Message(error.into())
            }
            _ => SendFailure::Outage(errors::of_link(error)),
        };
        let (written, confirmation) = oneshot::channel();
        self.queue.send((message, written)).await.map_err(|_| lost())?;
        confirmation.await.map_err(|_| lost())?.map_err(refusal)?.await.map_err(refusal)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.writer.abort();
    }
}
