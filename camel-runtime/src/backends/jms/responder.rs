//! Sends a source's replies. They have a connection of their own, since some brokers refuse an
//! address by ending the session, and a request must not be able to end that of the sinks.

use std::time::Duration;

use super::destination::{Destination, Kind};
use super::errors::NoSuchDestination;
use super::management::{queue_at, queue_path};
use super::offer::Product;
use super::outbound::{SendOptions, encode};
use super::reply_queue::HEADERS;
use super::sender::Senders;
use crate::backend::broker::{AddressRules, Replied, SendFailure, SendReply, SinkConnection};
use crate::backend::{BoxFuture, SentHeaders};
use crate::{BoxError, Exchange};

const MAX_NAME: usize = 1024;
/// Artemis makes a lasting queue for a reply whose temporary queue has gone, and would keep the reply
/// there for ever.
const TEMPORARY_REPLY_LIFE: Duration = Duration::from_hours(1);

pub(super) const ADDRESS_RULES: AddressRules = AddressRules {
    headers: &HEADERS,
    names_of,
    check: |address| check_name(&destination_of(address).name),
};

pub(super) struct ReplySender(pub(super) Senders);

impl SendReply for ReplySender {
    fn send<'a>(
        &'a self,
        address: &'a str,
        reply: &'a Exchange,
    ) -> BoxFuture<'a, Result<Replied, SendFailure>> {
        Box::pin(async move {
            let destination = destination_of(address);
            check_name(&destination.name).map_err(|why| SendFailure::Destination(why.into()))?;
            match self.send_to(destination.clone(), reply).await {
                Ok(()) => Ok(Replied::Confirmed),
                Err(SendFailure::Destination(cause)) if is_missing(&destination, &cause) => {
                    Ok(Replied::NoSuchAddress)
                }
                Err(failure) => Err(failure),
            }
        })
    }

    fn disconnect(&self) {
        self.0.disconnect();
    }
}

impl ReplySender {
    async fn send_to(&self, mut to: Destination, reply: &Exchange) -> Result<(), SendFailure> {
        let shared = self.0.connection().await?;
        let options = SendOptions {
            persistent: !to.kind.is_temporary(),
            delivery_delay: None,
            time_to_live: to.kind.is_temporary().then_some(TEMPORARY_REPLY_LIFE),
        };
        let is_topic = matches!(to.kind, Kind::Topic | Kind::TemporaryTopic);
        match shared.offer.product {
            // It has no temporary topics, and the name must not be taken for a queue's.
            Product::Rabbitmq if is_topic => to.kind = Kind::Topic,
            // Given a bare name we would declare the queue, and a request must not make us do that.
            Product::Rabbitmq => to.name = queue_path(&to.name),
            Product::RabbitmqBefore4 if is_topic => {
                let why = format!("{} takes a topic for a queue", shared.offer.name);
                return Err(SendFailure::Destination(why.into()));
            }
            _ => {}
        }
        let message = encode(reply, &to, &options, &SentHeaders::default(), &shared.offer)
            .map_err(|error| SendFailure::Message(error.into()))?;
        let link = self.0.link(&shared, &to).await?;
        self.0.send(&shared, link, Box::new(message), None).await
    }
}

/// Where the reply to `address` goes, on any broker. The checks and the send all read it here, so that
/// they cannot disagree.
fn destination_of(address: &str) -> Destination {
    let written = Destination::parse(address, Kind::Queue);
    let Some(name) = queue_at(&written.name) else { return written };
    let kind = if written.kind.is_temporary() { Kind::TemporaryQueue } else { Kind::Queue };
    Destination { kind, name }
}

/// Classic refuses a temporary queue that has gone with the condition that it gives for every failure,
/// and with the queue's address as the whole reason.
fn is_missing(Destination { kind, name }: &Destination, refusal: &BoxError) -> bool {
    let on_classic = || format!("refused: {}://{name}", kind.word());
    refusal.is::<NoSuchDestination>()
        || (kind.is_temporary() && refusal.to_string().ends_with(&on_classic()))
}

/// Refuses a name that a broker would take for more than one queue or topic: a list, a pattern, options,
/// a queue within an address, an exchange, or the broker's own management.
fn check_name(name: &str) -> Result<(), &'static str> {
    let is_special = |character: char| character.is_control() || ",*>#?".contains(character);
    let is_brokers = name.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("activemq."));
    if name.is_empty() || name.len() > MAX_NAME {
        Err("a reply address has from 1 to 1024 bytes")
    } else if name.contains(is_special) || name.contains("::") || name.contains("://") {
        Err("a reply address cannot hold a comma, `*`, `>`, `#`, `?`, `::` or `://`")
    } else if is_brokers || name.starts_with('/') {
        Err("a reply address must be a queue or a topic, and not one of the broker's own addresses")
    } else {
        Ok(())
    }
}

/// An address is listed with its kind, and a queue's also without.
fn names_of(address: &str) -> Vec<String> {
    let Destination { mut kind, name } = destination_of(address);
    // Only the request says that its address is temporary, and Artemis goes by the name alone.
    if !is_generated(&name) {
        kind = match kind {
            Kind::TemporaryQueue => Kind::Queue,
            Kind::TemporaryTopic => Kind::Topic,
            lasting => lasting,
        };
    }
    let bare = (kind == Kind::Queue).then(|| name.clone());
    bare.into_iter().chain([Destination { kind, name }.to_string()]).collect()
}

/// Whether a name has one of the forms that brokers and clients give to temporary queues.
fn is_generated(name: &str) -> bool {
    let last_characters = name.bytes().rev().filter(|byte| *byte != b'-');
    let ends_with_uuid = last_characters.take_while(u8::is_ascii_hexdigit).count() >= 32;
    ends_with_uuid || name.starts_with("ID:") || name.starts_with("amq.")
}
