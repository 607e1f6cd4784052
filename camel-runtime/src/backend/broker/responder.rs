//! The responder's side of request and reply: where a reply may go, and what it means if it cannot.

use std::sync::Arc;

use super::{Content, SendFailure};
use crate::backend::{BoxFuture, ReplyHeaders, WithCauses, log, quoted};
use crate::exchange::ReplyTo;
use crate::{BoxError, CamelError, Exchange, LogLevel, Message, Setting, Setup, Value};

/// How a source sends replies. It connects at its first reply, since most sources send none.
pub trait SendReply: Send + Sync + 'static {
    /// The protocol's headers.
    fn headers(&self) -> &'static ReplyHeaders;

    /// The names under which the option `reply_addresses` may list this address.
    fn names_of(&self, address: &str) -> Vec<String> {
        vec![address.to_owned()]
    }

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
    /// The option `reply_addresses`.
    allowed: Option<Vec<String>>,
    sender: Box<dyn SendReply>,
}

/// What a reply needs of its request. It is noted on receipt, so no step can send the reply elsewhere.
struct Request {
    responder: Arc<Responder>,
    address: String,
    correlation_id: Option<Value>,
}

impl Responder {
    /// For a source's `prepare`, with its option `reply_addresses`.
    ///
    /// # Errors
    /// If that is not a list of names.
    pub fn new(
        setup: &Setup,
        uri: String,
        reply_addresses: Option<&Setting<String>>,
        sender: impl SendReply,
    ) -> Result<Arc<Self>, BoxError> {
        let split = |list: String| list.split(',').map(|name| name.trim().to_owned()).collect();
        let allowed: Option<Vec<String>> = setup.optional(reply_addresses)?.map(split);
        let is_invalid =
            |name: &String| name.is_empty() || name.strip_suffix('*').unwrap_or(name).contains('*');
        if allowed.iter().flatten().any(is_invalid) {
            return Err(
                "`reply_addresses` is a list of names with commas between, and a `*` may end a name"
                    .into(),
            );
        }
        let route_id = setup.route_id().to_owned();
        Ok(Arc::new(Self { uri, route_id, allowed, sender: Box::new(sender) }))
    }

    /// Finds where the reply to a message goes. A request whose address is not allowed is made
    /// unreadable, so that no step does its work.
    pub(super) fn admit(self: &Arc<Self>, content: Content) -> (Content, Option<Arc<dyn ReplyTo>>) {
        let Content::Message(message) = content else { return (content, None) };
        let headers = self.sender.headers();
        let Some(address) = headers.address_of(&message.headers) else {
            return (Content::Message(message), None);
        };
        if !self.allows(address) {
            let problem =
                format!("the reply address {} is not among the `reply_addresses`", quoted(address));
            return (Content::Unreadable(message, problem), None);
        }
        let request = Request {
            responder: Arc::clone(self),
            address: address.to_owned(),
            correlation_id: headers.correlation_of(&message.headers).cloned(),
        };
        (Content::Message(message), Some(Arc::new(request)))
    }

    fn allows(&self, address: &str) -> bool {
        let Some(allowed) = &self.allowed else { return true };
        let lists = |name: &String| {
            allowed.iter().any(|entry| match entry.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == entry,
            })
        };
        self.sender.names_of(address).iter().any(lists)
    }

    pub(super) fn disconnect(&self) {
        self.sender.disconnect();
    }
}

impl ReplyTo for Request {
    fn send(&self, mut reply: Message) -> BoxFuture<'_, Result<(), CamelError>> {
        let Responder { uri, route_id, sender, .. } = &*self.responder;
        sender.headers().mark_reply(&mut reply.headers, self.correlation_id.as_ref());
        let described = |cause: BoxError| {
            format!("cannot reply to {}: {}", quoted(&self.address), WithCauses(&*cause))
        };
        Box::pin(async move {
            match sender.send(&self.address, &Exchange::new(reply)).await {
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
                // The request chose the address, so a refusal of it is the request's fault.
                Err(SendFailure::Message(cause) | SendFailure::Destination(cause)) => {
                    Err(CamelError::InvalidMessage(described(cause).into()))
                }
            }
        })
    }
}
