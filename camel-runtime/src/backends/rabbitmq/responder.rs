//! Sends a source's replies. Each goes through the default exchange, so an address can name a queue
//! and nothing else.

use lapin::types::ShortString;

use super::channels::{Channels, Publication};
use super::messages::{self, REPLY_HEADERS};
use super::topology::short;
use crate::backend::broker::{AddressRules, Replied, SendFailure, SendReply, SinkConnection};
use crate::backend::{BoxFuture, SentHeaders};
use crate::{CamelError, Exchange};

/// How the address of a requester that uses direct reply-to starts.
const DIRECT: &str = "amq.rabbitmq.reply-to.";

pub(super) const ADDRESS_RULES: AddressRules = AddressRules {
    headers: &REPLY_HEADERS,
    names_of: |address| vec![address.to_owned()],
    // Whatever the protocol can carry as a reply address can be the name of a queue.
    check: |_| Ok(()),
};

pub(super) struct ReplySender(pub(super) Channels);

impl SendReply for ReplySender {
    fn send<'a>(
        &'a self,
        address: &'a str,
        reply: &'a Exchange,
    ) -> BoxFuture<'a, Result<Replied, SendFailure>> {
        Box::pin(async move {
            let publication =
                publication(address, reply).map_err(|error| SendFailure::Message(error.into()))?;
            match self.0.publish(publication).await {
                Ok(()) => Ok(Replied::Confirmed),
                // The user may not write to the default exchange, which stops every reply.
                Err(SendFailure::Destination(cause)) if cause.is::<lapin::Error>() => {
                    Err(SendFailure::Outage(cause))
                }
                // Some versions return a direct reply as unroutable even when they have delivered it.
                Err(SendFailure::Destination(_)) if address.starts_with(DIRECT) => {
                    Ok(Replied::Confirmed)
                }
                Err(SendFailure::Destination(_)) => Ok(Replied::NoSuchAddress),
                Err(failure) => Err(failure),
            }
        })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}

fn publication<'a>(address: &str, reply: &'a Exchange) -> Result<Publication<'a>, CamelError> {
    Ok(Publication {
        exchange: ShortString::default(),
        routing_key: short(address, "the reply address")?,
        properties: messages::properties(reply, &SentHeaders::default(), true)?,
        body: reply.input.body.as_slice()?,
        is_dead_letter: false,
        is_exchange_fixed: true,
    })
}
