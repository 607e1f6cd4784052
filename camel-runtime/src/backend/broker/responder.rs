//! The responder's side of request and reply: where a reply may go, and what it means if it cannot.

use std::sync::Arc;
use std::time::Duration;

use super::{Admission, Content, SendFailure};
use crate::backend::{BoxFuture, WithCauses, log, quoted};
use crate::exchange::ReplyTo;
use crate::{BoxError, CamelError, ErrorClass, Exchange, LogLevel, Message, Setup, Value};

/// The waits before a rejected reply is sent again. RabbitMQ also rejects what reaches a queue while
/// that is being deleted, and only a later try shows that the requester has gone.
const WAITS_AFTER_REJECTION: [Duration; 2] =
    [Duration::from_millis(100), Duration::from_millis(400)];

/// How a source sends replies. It connects at its first reply, since most sources send none.
pub trait SendReply: Send + Sync + 'static {
    /// Sends the exchange's message to the source's own broker, in bounded time. The address comes from
    /// a request, so it must be taken as the name of one destination and as nothing more.
    fn send<'a>(
        &'a self,
        address: &'a str,
        reply: &'a Exchange,
    ) -> BoxFuture<'a, Result<Replied, SendFailure>>;

    /// Closes the connection. The next reply makes a new one.
    fn disconnect(&self);
}

/// What has become of a reply that need not be sent again.
pub enum Replied {
    /// The broker has accepted it.
    Confirmed,
    /// Its address does not exist, as when a requester has gone and its temporary queue with it.
    NoSuchAddress,
}

/// Answers the requests of one source.
pub struct Responder {
    uri: String,
    route_id: String,
    admission: Admission,
    sender: Box<dyn SendReply>,
}

/// What a reply needs of its request. It is noted on receipt, so no step can send the reply elsewhere.
struct Request {
    responder: Arc<Responder>,
    address: String,
    correlation_id: Option<Value>,
}

impl Responder {
    /// For a source's `prepare`.
    pub fn new(
        setup: &Setup,
        uri: String,
        admission: Admission,
        sender: impl SendReply,
    ) -> Arc<Self> {
        let route_id = setup.route_id().to_owned();
        Arc::new(Self { uri, route_id, admission, sender: Box::new(sender) })
    }

    /// Finds where the reply to a message goes. A request that is not admitted is made unreadable, so
    /// that no step does its work.
    pub(super) fn admit(self: &Arc<Self>, content: Content) -> (Content, Option<Arc<dyn ReplyTo>>) {
        let Content::Message(mut message) = content else { return (content, None) };
        if let Err(problem) = self.admission.admit(&mut message.headers) {
            return (Content::Unreadable(message, problem), None);
        }
        let headers = self.admission.rules.headers;
        let Some(address) = headers.address_of(&message.headers) else {
            return (Content::Message(message), None);
        };
        let request = Request {
            responder: Arc::clone(self),
            address: address.to_owned(),
            correlation_id: headers.correlation_of(&message.headers).cloned(),
        };
        (Content::Message(message), Some(Arc::new(request)))
    }

    pub(super) fn disconnect(&self) {
        self.sender.disconnect();
    }
}

impl ReplyTo for Request {
    fn send(&self, mut reply: Message) -> BoxFuture<'_, Result<(), CamelError>> {
        let Responder { uri, route_id, admission, sender } = &*self.responder;
        admission.rules.headers.mark_reply(&mut reply.headers, self.correlation_id.as_ref());
        let described = |cause: BoxError| {
            format!("cannot reply to {}: {}", quoted(&self.address), WithCauses(&*cause))
        };
        Box::pin(async move {
            let reply = Exchange::new(reply);
            let mut waits = WAITS_AFTER_REJECTION.into_iter();
            let sent = loop {
                match (sender.send(&self.address, &reply).await, waits.next()) {
                    (Err(SendFailure::Rejected(_)), Some(wait)) => tokio::time::sleep(wait).await,
                    (sent, _) => break sent,
                }
            };
            match sent {
                Ok(Replied::Confirmed) => Ok(()),
                // Nobody waits for the reply, so running the request again would help no one.
                Ok(Replied::NoSuchAddress) => {
                    let address = quoted(&self.address);
                    let text = format_args!(
                        "a reply is dropped, since its address {address} does not exist; the requester may have gone"
                    );
                    log(LogLevel::Warn, Some(route_id), text);
                    Ok(())
                }
                Err(SendFailure::Outage(cause)) => {
                    Err(CamelError::unavailable(uri, described(cause)))
                }
                // As an outage, a request that names a full queue would run its steps again for ever.
                Err(SendFailure::Rejected(cause)) => {
                    let error = ErrorClass::FailedAttempt.of(described(cause));
                    Err(CamelError::from_endpoint(uri, error.into()))
                }
                // The request chose the address, so a refusal of it is the request's fault.
                Err(SendFailure::Message(cause) | SendFailure::Destination(cause)) => {
                    Err(CamelError::InvalidMessage(described(cause).into()))
                }
            }
        })
    }
}
