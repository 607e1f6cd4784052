//! Finds which of a record's outputs the broker refuses, since it refuses a whole batch for one.
//!
//! Outputs are written in runs, and a batch never spans two. Each refusal makes the runs smaller where
//! that can help. Writing all the outputs singly could take longer than a transaction may last.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::outputs::Output;

/// By default everything is one run.
#[derive(Default)]
pub(super) struct Pacing {
    /// The indexes at which a run must start.
    cuts: BTreeSet<usize>,
    /// By topic, the most that a run may hold, unless that is one output.
    max_sizes: BTreeMap<String, usize>,
}

impl Pacing {
    pub(super) fn runs(&self, outputs: &[&Output]) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        let mut start = 0;
        let mut sizes = BTreeMap::<&str, usize>::new();
        for (index, output) in outputs.iter().enumerate() {
            let max_size = self.max_sizes.get(&output.topic);
            let size = sizes.get(output.topic.as_str());
            let is_full = size.zip(max_size).is_some_and(|(size, max)| size + output.size > *max);
            if is_full || self.cuts.contains(&index) {
                runs.push(start..index);
                start = index;
                sizes.clear();
            }
            if max_size.is_some() {
                *sizes.entry(&output.topic).or_default() += output.size;
            }
        }
        runs.push(start..outputs.len());
        runs
    }

    /// Halves the run in which the batch of the output `refused` was. False if no other output can have
    /// been in that batch, so that this one is at fault.
    pub(super) fn narrow(
        &mut self,
        outputs: &[&Output],
        refused: usize,
        is_for_size: bool,
    ) -> bool {
        let topic = &outputs[refused].topic;
        let run = self.runs(outputs).into_iter().find(|run| run.contains(&refused));
        let suspects: Vec<usize> =
            run.into_iter().flatten().filter(|index| outputs[*index].topic == *topic).collect();
        if suspects.len() < 2 {
            return false;
        }
        if is_for_size {
            // The batch may be too large though no output is, and then the other runs are too.
            let size: usize = suspects.iter().map(|index| outputs[*index].size).sum();
            self.max_sizes.insert(topic.clone(), size / 2);
        } else {
            self.cuts.insert(suspects[suspects.len() / 2]);
        }
        true
    }
}
