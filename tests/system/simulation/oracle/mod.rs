//! Holds the history of a run against the invariants of settling.

mod acknowledgements;
mod leases;
mod model;
mod order;
mod placement;
mod tickets;

use std::collections::BTreeMap;
use std::fmt;

use model::{Sends, Subject};
use placement::Placement;

use crate::body;
use crate::history::{Event, History};
use crate::scenario::Scenario;

/// One way to break an invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    AcknowledgedTooSoon,
    Unanswered,
    LostBehindSeda,
    DroppedByBroker,
    OutageMadeDeadLetter,
    ForeignMessage,
    TicketWithoutPayload,
    PayloadLostInCrash,
    RefusalTakenForUnknown,
    StepAfterLeaseLapsed,
    OutOfOrder,
    Stuck,
    KeyLeftToLapse,
}

impl Rule {
    /// The number of the invariant that it belongs to.
    fn invariant(self) -> u8 {
        match self {
            Self::AcknowledgedTooSoon
            | Self::Unanswered
            | Self::LostBehindSeda
            | Self::DroppedByBroker
            | Self::OutageMadeDeadLetter => 1,
            Self::ForeignMessage => 2,
            Self::TicketWithoutPayload
            | Self::PayloadLostInCrash
            | Self::RefusalTakenForUnknown => 3,
            Self::StepAfterLeaseLapsed => 4,
            Self::OutOfOrder => 5,
            Self::Stuck | Self::KeyLeftToLapse => 6,
        }
    }

    /// The hazards that warn of it. This is invariant 7: a route may break a rule only if it has
    /// raised one of them.
    fn hazards(self) -> &'static [&'static str] {
        match self {
            Self::AcknowledgedTooSoon => &["early_completion", "discarded_retry"],
            Self::LostBehindSeda => &["volatile_handoff", "early_completion", "discarded_retry"],
            Self::DroppedByBroker => &["poison_message"],
            Self::PayloadLostInCrash => &["payload_lost_on_crash"],
            Self::OutOfOrder => &["reordered_retry"],
            _ => &[],
        }
    }
}

#[derive(Debug)]
pub struct Violation {
    pub rule: Rule,
    detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invariant {} ({:?}): {}", self.rule.invariant(), self.rule, self.detail)
    }
}

/// The violations that no hazard excuses. `reference` is the run of [`Scenario::reference`].
pub fn check(scenario: &Scenario, history: &History, reference: &History) -> Vec<Violation> {
    let subject = Subject::new(&scenario.routes, history);
    let mut possible = BTreeMap::new();
    for (index, input) in scenario.inputs.iter().enumerate() {
        possible.entry(input.message).or_insert_with(|| {
            let item = body::without_serials(&scenario.body(index));
            subject.possible_sends(input.message, &item)
        });
    }
    let placement = Placement::of(&scenario.routes);
    let mut audit =
        Audit { scenario, history, subject, possible, placement, violations: Vec::new() };
    audit.check_sends();
    audit.check_acknowledgements(reference);
    audit.check_replies();
    audit.check_failures();
    audit.check_tickets();
    audit.check_unknown_outcomes();
    audit.check_leases();
    audit.check_keys_are_settled();
    audit.check_order();
    audit.check_window_order();
    audit.check_partition_order();
    audit.check_progress();
    audit.violations
}

struct Audit<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    subject: Subject<'a>,
    /// By the number of the message.
    possible: BTreeMap<u32, Sends>,
    placement: Placement,
    violations: Vec<Violation>,
}

impl<'a> Audit<'a> {
    fn events(&self) -> impl Iterator<Item = &'a Event> + use<'a> {
        self.history.records.iter().map(|record| &record.event)
    }

    fn report(&mut self, rule: Rule, detail: String) {
        if !rule.hazards().iter().any(|hazard| self.history.hazards.contains(*hazard)) {
            self.violations.push(Violation { rule, detail });
        }
    }

    /// Whether the event is the refusal of a dead letter for this input. Such an input is left to
    /// the broker, which counts its attempts and then sets it aside as a dead letter of its own.
    fn refuses_letter(&self, event: &Event, input: usize) -> bool {
        let message = Some(self.scenario.inputs[input].message);
        // An empty body does not say whose it is.
        matches!(event, Event::LetterRefused { body }
            if body.is_empty() || body::items(body).any(|item| body::origin(item) == message))
    }

    /// Invariant 2: no sink gets a message that the route could not make.
    fn check_sends(&mut self) {
        for event in self.events() {
            let (Event::Sent { sink, body, .. } | Event::DeadLetter { sink, body, .. }) = event
            else {
                continue;
            };
            for item in body::items(&body::without_serials(body)) {
                let possible = body::origin(item).and_then(|message| self.possible.get(&message));
                if !possible.is_some_and(|sends| sends.contains(&(*sink, item.into()))) {
                    self.report(Rule::ForeignMessage, format!("sink({sink}) got `{item}`"));
                }
            }
        }
    }

    /// Invariant 6: when the faults end, everything else does too.
    fn check_progress(&mut self) {
        for event in self.events() {
            if let Event::Stuck(problem) = event {
                self.report(Rule::Stuck, problem.clone());
            }
        }
    }
}
