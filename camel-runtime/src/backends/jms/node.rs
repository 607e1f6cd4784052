//! Finds the node of a destination: what a link attaches to, and what is known of it.

use super::connection::Connected;
use super::destination::Destination;
use super::offer::{Offer, Product};
use super::rabbitmq;
use crate::backend::broker::SendFailure;

pub(super) struct Node {
    pub(super) address: String,
    /// The name of the queue, if RabbitMQ's management node will describe it.
    pub(super) described_queue: Option<String>,
    /// Whether the broker releases a message for which there is no subscription.
    pub(super) releases_unwanted: bool,
    /// Whether a message that is released costs nothing, and may go to another consumer.
    pub(super) takes_releases: bool,
    /// The finding for the hazard `delivery_limit`.
    pub(super) delivery_limit: Option<String>,
    /// The finding for the hazard `dropping_queue`.
    pub(super) dropping: Option<String>,
}

impl Node {
    /// A node of which nothing is known but its address.
    pub(super) fn at(address: String) -> Self {
        Self {
            delivery_limit: Some(format!("the broker does not describe `{address}`")),
            address,
            described_queue: None,
            releases_unwanted: false,
            takes_releases: false,
            dropping: None,
        }
    }

    pub(super) async fn for_sink(
        broker: &mut Connected,
        destination: &Destination,
    ) -> Result<Self, SendFailure> {
        match broker.offer.product {
            Product::Rabbitmq => rabbitmq::target(broker, destination).await,
            _ => Ok(Self::offered(&broker.offer, destination)),
        }
    }

    pub(super) async fn for_source(
        broker: &mut Connected,
        destination: &Destination,
        durable: Option<&str>,
    ) -> Result<Self, SendFailure> {
        match broker.offer.product {
            Product::Rabbitmq => rabbitmq::source(broker, destination, durable).await,
            _ => Ok(Self::offered(&broker.offer, destination)),
        }
    }

    fn offered(offer: &Offer, destination: &Destination) -> Self {
        let name = &offer.name;
        // Artemis counts only failed attempts, and Classic leaves the limit to the client.
        let has_no_limit = matches!(offer.product, Product::Artemis | Product::Classic);
        Self {
            // Classic gives a released message straight back to the same consumer, along with
            // one more than the consumer has credit for.
            // An unknown broker is held to the protocol, in which a release counts as no attempt.
            takes_releases: matches!(offer.product, Product::Artemis | Product::Unknown),
            delivery_limit: (!has_no_limit)
                .then(|| format!("{name} does not say what it counts as a delivery")),
            dropping: (offer.product == Product::RabbitmqBefore4).then(|| {
                format!("{name} takes a topic for a queue, and makes a missing queue transient")
            }),
            ..Self::at(offer.prefixed(destination))
        }
    }
}
