//! Sends a source's replies. They have a connection of their own, since some brokers refuse an
//! address by ending the session, and a request must not be able to end that of the sinks.

use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::destination::{Destination, Kind};
use super::errors::NoSuchDestination;
use super::management::queue_path;
use super::offer::Product;
use super::outbound::{SendOptions, encode};
use super::reply_queue::HEADERS;
use super::sender::Senders;
use crate::backend::broker::{Replied, SendFailure, SendReply, SinkConnection};
use crate::backend::{BoxFuture, ReplyHeaders, SentHeaders};
use crate::{BoxError, Exchange};

/// How RabbitMQ's address of a queue starts.
const QUEUES: &str = "/queues/";
const MAX_NAME: usize = 1024;
/// Artemis makes a lasting queue for a reply whose temporary queue has gone, and would keep the reply
/// there for ever.
const TEMPORARY_REPLY_LIFE: Duration = Duration::from_hours(1);

pub(super) struct ReplySender(pub(super) Senders);

impl SendReply for ReplySender {
    fn headers(&self) -> &'static ReplyHeaders {
        &HEADERS
    }

    fn names_of(&self, address: &str) -> Vec<String> {
        names_of(address)
    }

    fn send<'a>(
        &'a self,
        address: &'a str,
        reply: &'a Exchange,
    ) -> BoxFuture<'a, Result<Replied, SendFailure>> {
        Box::pin(async move {
            let destination = Destination::parse(address, Kind::Queue);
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
        // Given a bare name we would declare the queue, and a request must not make us do that.
        if shared.offer.product == Product::Rabbitmq
            && to.kind != Kind::Topic
            && !to.name.starts_with(QUEUES)
        {
            to.name = queue_path(&to.name);
        }
        let options = SendOptions {
            persistent: !to.kind.is_temporary(),
            delivery_delay: None,
            time_to_live: to.kind.is_temporary().then_some(TEMPORARY_REPLY_LIFE),
        };
        let message = encode(reply, &to, &options, &SentHeaders::default(), &shared.offer)
            .map_err(|error| SendFailure::Message(error.into()))?;
        let link = self.0.link(&shared, &to).await?;
        self.0.send(&shared, link, Box::new(message), None).await
    }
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
    } else if is_brokers || (name.starts_with('/') && !name.starts_with(QUEUES)) {
        Err("a reply address must be a queue or a topic, and not one of the broker's own addresses")
    } else {
        Ok(())
    }
}

/// An address is listed with its kind, and a queue's also without.
fn names_of(address: &str) -> Vec<String> {
    let Destination { mut kind, mut name } = Destination::parse(address, Kind::Queue);
    if let Some(escaped) = name.strip_prefix(QUEUES) {
        name = percent_decode_str(escaped).decode_utf8_lossy().into_owned();
        kind = if kind.is_temporary() { Kind::TemporaryQueue } else { Kind::Queue };
    }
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
