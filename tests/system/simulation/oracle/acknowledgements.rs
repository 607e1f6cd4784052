//! Invariant 1: an input is acknowledged only when all that it would do with no fault has been
//! done, or a handler or dead letter has taken it.

use std::collections::{BTreeMap, BTreeSet};

use super::model::Evidence;
use super::placement::Position;
use super::{Audit, Rule};
use crate::body;
use crate::faults::OUTAGE;
use crate::history::{Event, History};
use crate::route::NodeId;

/// What has become of the messages so far. Duplicates count as one message.
#[derive(Default)]
struct Progress {
    /// The items that each sink and handler has had.
    reached: BTreeMap<NodeId, BTreeSet<String>>,
    /// The messages that a handler or a dead letter has taken, whole or in part.
    diverted: BTreeSet<u32>,
    dead_letters: BTreeSet<u32>,
    /// The messages that a consumer has taken for duplicates.
    duplicates: BTreeSet<u32>,
    /// The messages that have come to a consumer in a batch.
    keyed_in_batch: BTreeSet<u32>,
}

impl Progress {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Duplicate { body, .. } => self.duplicates.extend(origins(body)),
            Event::KeyOfBatch { body } => self.keyed_in_batch.extend(origins(body)),
            _ => {}
        }
        let Some((node, body)) = event.arrival() else { return };
        let items = body::items(body).map(body::without_serials);
        self.reached.entry(node).or_default().extend(items);
        if !matches!(event, Event::Sent { .. }) {
            self.diverted.extend(origins(body));
        }
        if matches!(event, Event::DeadLetter { .. }) {
            self.dead_letters.extend(origins(body));
        }
    }
}

impl Evidence for Progress {
    fn has_reached(&self, node: NodeId, item: &str) -> bool {
        self.reached.get(&node).is_some_and(|items| items.contains(item))
    }

    fn has_dead_letter(&self, message: u32) -> bool {
        self.dead_letters.contains(&message)
    }
}

fn origins(body: &str) -> impl Iterator<Item = u32> {
    body::items(body).filter_map(body::origin)
}

/// The run without faults.
struct Reference {
    progress: Progress,
    /// The messages that it took along a path that timing cannot change: they were acknowledged,
    /// and met no handler, no dead letter and no key of their own.
    plain: BTreeSet<u32>,
}

impl Audit<'_> {
    pub(super) fn check_acknowledgements(&mut self, reference: &History) {
        let reference = self.read_reference(reference);
        let mut progress = Progress::default();
        let mut acknowledged = BTreeSet::new();
        for event in self.events() {
            progress.note(event);
            let Event::Acknowledging(delivery) = event else { continue };
            let input = delivery.input;
            let message = self.scenario.inputs[input].message;
            let item = body::without_serials(&self.scenario.body(input));
            acknowledged.insert(message);
            let lacks =
                self.unsent(message, Position::Awaited, &progress, &reference).or_else(|| {
                    let is_complete = self.subject.is_complete(message, &item, &progress);
                    (!is_complete).then(|| "any path through the route was complete".to_owned())
                });
            if let Some(lacks) = lacks {
                let detail = format!("input {input} was acknowledged before {lacks}");
                self.report(Rule::AcknowledgedTooSoon, detail);
            }
        }
        for message in acknowledged {
            if let Some(lacks) = self.unsent(message, Position::BehindSeda, &progress, &reference) {
                self.report(Rule::LostBehindSeda, format!("the run ended before {lacks}"));
            }
        }
    }

    /// A request is acknowledged only after its reply, unless a handler or dead letter may have taken it.
    pub(super) fn check_replies(&mut self) {
        if !self.scenario.has_requests() {
            return;
        }
        let mut answered = BTreeSet::new();
        for event in self.events() {
            match event {
                Event::HandlerBegan { .. } | Event::DeadLetter { .. } => return,
                Event::Replied(delivery) => _ = answered.insert(delivery),
                Event::Acknowledging(delivery) if !answered.contains(delivery) => {
                    let detail =
                        format!("input {} was acknowledged before its reply", delivery.input);
                    self.report(Rule::Unanswered, detail);
                }
                _ => {}
            }
        }
    }

    fn read_reference(&self, history: &History) -> Reference {
        let inputs = self.scenario.reference_inputs();
        let mut progress = Progress::default();
        let mut plain = BTreeSet::new();
        for record in &history.records {
            progress.note(&record.event);
            if let Event::Acknowledged(delivery) = &record.event {
                plain.insert(inputs[delivery.input].message);
            }
        }
        plain.retain(|message| {
            !progress.diverted.contains(message) && !progress.duplicates.contains(message)
        });
        Reference { progress, plain }
    }

    /// A send of the reference that this run lacks, if the reference applies to the message.
    fn unsent(
        &self,
        message: u32,
        position: Position,
        progress: &Progress,
        reference: &Reference,
    ) -> Option<String> {
        // A batch of one has its input's key and a larger batch has not, so timing decides which of
        // the two is a duplicate. It does so too for parallel branches that race for a key.
        let keys_race = progress.keyed_in_batch.contains(&message)
            || self.history.hazards.contains("racing_duplicates");
        let depends_on_timing = keys_race && progress.duplicates.contains(&message);
        if !reference.plain.contains(&message)
            || progress.diverted.contains(&message)
            || depends_on_timing
        {
            return None;
        }
        let sinks = reference.progress.reached.iter();
        sinks
            .filter(|(sink, _)| self.placement.position(**sink) == position)
            .flat_map(|(sink, items)| items.iter().map(move |item| (*sink, item)))
            .find(|(sink, item)| {
                body::origin(item) == Some(message) && !progress.has_reached(*sink, item)
            })
            .map(|(sink, item)| format!("sink({sink}) got `{item}`"))
    }

    /// A failure that is not the message's fault must not cost the source its message.
    pub(super) fn check_failures(&mut self) {
        for event in self.events() {
            match event {
                // A caller that gives up has been told of each failure.
                Event::Dropped(delivery)
                    if !self.scenario.has_callers
                        && !self
                            .events()
                            .any(|event| self.refuses_letter(event, delivery.input)) =>
                {
                    let detail = format!("input {} used up its attempts", delivery.input);
                    self.report(Rule::DroppedByBroker, detail);
                }
                Event::DeadLetter { sink, body, error }
                    if error.contains(OUTAGE)
                        && self.placement.position(*sink) == Position::Awaited =>
                {
                    self.report(
                        Rule::OutageMadeDeadLetter,
                        format!("`{body}` failed with: {error}"),
                    );
                }
                _ => {}
            }
        }
    }
}
