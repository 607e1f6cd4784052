//! The sends of a sink that overlap in a `window`.
//!
//! AMQP 1.0 delivers the messages of one link to the broker in order. It does not say that a queue takes
//! them in that order, and a router or a partitioned queue does not. So only the sends to brokers that we
//! know overlap. Two links have no order between them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::destination::Destination;
use super::sender::{Link, MAX_LINKS};

/// The link that each destination has had in the current round.
#[derive(Default)]
pub(super) struct RoundLinks(Mutex<(u64, HashMap<Destination, Weak<Link>>)>);

impl RoundLinks {
    /// Whether a message on this link stays behind those that were sent earlier in the round. On a link
    /// that has replaced another, it would overtake those that were lost with that one.
    pub(super) fn keeps_order(&self, link: &Arc<Link>, round: u64) -> bool {
        let (current, links) = &mut *self.0.lock();
        if std::mem::replace(current, round) != round {
            links.clear();
        }
        if let Some(first) = links.get(&link.destination) {
            return first.as_ptr() == Arc::as_ptr(link);
        }
        links.insert(link.destination.clone(), Arc::downgrade(link));
        links.len() <= MAX_LINKS
    }
}
