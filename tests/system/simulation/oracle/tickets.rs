//! Invariant 3: a ticket that has been sent on has its payload.

use std::collections::BTreeMap;

use super::{Audit, Rule};
use crate::body;
use crate::faults::{DisruptionKind, Effect, Site};
use crate::history::{Delivery, Event, PayloadCall, Record};
use crate::route::NodeId;

#[derive(Default)]
struct Ticket {
    /// Whether its payload is in the store.
    is_stored: bool,
    /// Whether it was last deleted by a take, which a failure should undo, and not by a removal.
    was_taken: bool,
    /// The sink that holds it. A later restore, by a retry or a redelivery, takes it over.
    holder: Option<NodeId>,
}

impl Audit<'_> {
    pub(super) fn check_tickets(&mut self) {
        let stored = || Ticket { is_stored: true, ..Ticket::default() };
        let inputs = (0..self.scenario.inputs.len()).map(|input| self.scenario.body(input));
        let mut tickets: BTreeMap<String, Ticket> = inputs
            .filter_map(|body| Some((body::ticket_name(&body)?.to_owned(), stored())))
            .collect();
        for event in self.events() {
            let (body, sink) = match event {
                Event::Sent { sink, body, .. } | Event::DeadLetter { sink, body, .. } => {
                    (body, Some(*sink))
                }
                Event::PayloadStored { key }
                | Event::PayloadRead { key }
                | Event::PayloadTaken { key }
                | Event::PayloadRemoved { key }
                | Event::PayloadMissing { key } => (key, None),
                _ => continue,
            };
            for name in body::items(body).filter_map(body::ticket_name) {
                let ticket = tickets.entry(name.to_owned()).or_default();
                match event {
                    Event::PayloadStored { .. } => ticket.is_stored = true,
                    Event::PayloadRead { .. } => ticket.holder = None,
                    Event::PayloadTaken { .. } => {
                        *ticket = Ticket { was_taken: true, ..Ticket::default() }
                    }
                    Event::PayloadRemoved { .. } => {
                        *ticket = Ticket { holder: ticket.holder, ..Ticket::default() }
                    }
                    // A batch can outlast a delivery that failed, and the next uses the ticket.
                    Event::Sent { delivery: None, .. } if self.was_handed_back(name) => {}
                    _ if ticket.is_stored => ticket.holder = sink.or(ticket.holder),
                    Event::PayloadMissing { .. } => {
                        self.lost(name, ticket, "when the route came to restore it");
                    }
                    _ => self.lost(name, ticket, "when it was sent"),
                }
            }
        }
        for (name, ticket) in &tickets {
            if let Some(sink) = ticket.holder.filter(|_| !ticket.is_stored) {
                self.lost(name, ticket, &format!("at the end, though sink({sink}) holds it"));
            }
        }
    }

    fn lost(&mut self, name: &str, ticket: &Ticket, when: &str) {
        if (ticket.was_taken && self.store_failed(name)) || self.route_misuses_tickets() {
            return;
        }
        let came_twice = self.events().any(
            |event| matches!(event, Event::Reclaimed(delivery) if self.came_with(name, *delivery)),
        );
        let rule = match (came_twice, ticket.was_taken) {
            (true, true) => Rule::PayloadLostInCrash,
            // One delivery has succeeded and removed the payload, while a frozen worker had another.
            (true, false) if self.was_frozen() => return,
            _ => Rule::TicketWithoutPayload,
        };
        self.report(rule, format!("the ticket #{name} had no payload {when}"));
    }

    fn route_misuses_tickets(&self) -> bool {
        self.scenario.inputs.iter().enumerate().any(|(index, input)| {
            let item = body::without_serials(&self.scenario.body(index));
            self.subject.misuses_tickets(input.message, &item)
        })
    }

    fn came_with(&self, name: &str, delivery: Delivery) -> bool {
        body::ticket_name(&self.scenario.body(delivery.input)) == Some(name)
    }

    fn was_handed_back(&self, name: &str) -> bool {
        self.events().any(
            |event| matches!(event, Event::HandedBack(delivery) if self.came_with(name, *delivery)),
        )
    }

    fn was_frozen(&self) -> bool {
        self.events().any(|event| *event == Event::Disrupted(DisruptionKind::Freeze))
    }

    /// Whether a take got no answer, or a put-back failed. The manual lists both as ways to lose a
    /// payload, and the runtime counts them as incidents.
    fn store_failed(&self, name: &str) -> bool {
        let is_about = |key: &str| body::ticket_name(key) == Some(name);
        let begun = self
            .events()
            .filter(|event| matches!(event, Event::PayloadCall { key, .. } if is_about(key)));
        let harmless = self.events().filter(|event| {
            matches!(event, Event::PayloadAnswer { key, call, refused }
                if is_about(key) && (!refused || *call == PayloadCall::Take))
        });
        begun.count() > harmless.count()
    }

    /// The runtime gets no answer of such a batch, though the store may have given some.
    fn takes_in_batches_that_panic(&self) -> u64 {
        let records = || self.history.records.iter();
        let panic = Event::Fault { site: Site::RestorePayload, effect: Effect::Panics };
        let is_beside_panic = |take: &&Record| {
            records().any(|it| it.event == panic && (it.worker, it.at) == (take.worker, take.at))
        };
        let takes = records()
            .filter(|_| self.scenario.max_store_batches > 0)
            .filter(|it| matches!(it.event, Event::PayloadCall { call: PayloadCall::Take, .. }));
        takes.filter(is_beside_panic).count() as u64
    }

    /// A call that the store answered or refused has a known outcome, so it is no incident.
    pub(super) fn check_unknown_outcomes(&mut self) {
        let (mut unanswered, mut counted) = (self.takes_in_batches_that_panic(), 0);
        for event in self.events() {
            match event {
                Event::PayloadCall { call, .. } if *call != PayloadCall::Set => unanswered += 1,
                Event::PayloadAnswer { call, .. } if *call != PayloadCall::Set => unanswered -= 1,
                Event::TakeCancelled => unanswered += 1,
                Event::UnknownOutcomes(count) => counted += count,
                _ => {}
            }
        }
        if counted > unanswered {
            let detail =
                format!("{counted} outcome(s) counted as unknown, of {unanswered} unanswered");
            self.report(Rule::RefusalTakenForUnknown, detail);
        }
    }
}
