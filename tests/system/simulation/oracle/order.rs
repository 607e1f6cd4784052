//! Invariant 5: equal keys under `ordered_by` reach each step in order, also after a failure.

use std::collections::{BTreeMap, BTreeSet};

use super::placement::Position;
use super::{Audit, Rule};
use crate::history::Event;
use crate::route::ENTRY;

impl Audit<'_> {
    pub(super) fn check_order(&mut self) {
        if !self.scenario.routes[ENTRY].is_ordered() {
            return;
        }
        // The runtime cannot order a delivery that the broker has taken back, nor the repeat of an
        // input whose acknowledgement was lost.
        let mut reclaimed = BTreeSet::new();
        let mut finished = BTreeSet::new();
        let mut latest_of_account = BTreeMap::new();
        for event in self.events() {
            match event {
                Event::Reclaimed(delivery) => _ = reclaimed.insert(delivery),
                Event::Acknowledging(delivery) => _ = finished.insert(delivery.input),
                Event::LetterRefused { .. } => {
                    let inputs = 0..self.scenario.inputs.len();
                    finished.extend(inputs.filter(|input| self.refuses_letter(event, *input)));
                }
                Event::Sent { sink, delivery: Some(delivery), .. }
                    if !reclaimed.contains(delivery)
                        && !finished.contains(&delivery.input)
                        && self.placement.position(*sink) == Position::Awaited =>
                {
                    let input = delivery.input;
                    let account = self.scenario.inputs[input].account();
                    let latest = latest_of_account.entry(account).or_insert(input);
                    if input < *latest {
                        let detail = format!(
                            "input {input} reached sink({sink}) after input {latest} was sent"
                        );
                        self.report(Rule::OutOfOrder, detail);
                    }
                    *latest = input.max(*latest);
                }
                _ => {}
            }
        }
    }
}
