//! Invariant 4, that a worker starts no step of a block once its lease may have lapsed, and the
//! part of invariant 6 that is about keys.

use std::collections::BTreeMap;

use super::{Audit, Rule};
use crate::faults::{DisruptionKind, Site};
use crate::history::{Event, Record};

impl Audit<'_> {
    pub(super) fn check_leases(&mut self) {
        let mut granted = BTreeMap::new();
        for Record { at, worker, event } in &self.history.records {
            match event {
                Event::Leased { key, until } => _ = granted.insert((worker, key), until),
                Event::StepBegan { step, keys } => {
                    // A long key is stored as its hash, and is not found here.
                    let ends =
                        keys.iter().filter_map(|key| Some((key, *granted.get(&(worker, key))?)));
                    for (key, until) in ends.filter(|(_, until)| at > until) {
                        let detail = format!(
                            "worker {worker} began step {step} at {at} ms; its lease on {key:?} ended at {until} ms"
                        );
                        self.report(Rule::StepAfterLeaseLapsed, detail);
                    }
                }
                _ => {}
            }
        }
    }

    /// While the store and the workers are sound, each key is confirmed or released.
    pub(super) fn check_keys_are_settled(&mut self) {
        let mut in_flight = BTreeMap::new();
        for event in self.events() {
            match event {
                Event::Fault {
                    site: Site::Claim | Site::Renew | Site::Confirm | Site::Release,
                    ..
                }
                | Event::Disrupted(DisruptionKind::Kill | DisruptionKind::Freeze) => return,
                Event::Leased { key, until } => _ = in_flight.insert(key, until),
                Event::Confirmed { key } | Event::Released { key } => _ = in_flight.remove(key),
                _ => {}
            }
        }
        for (key, until) in in_flight {
            self.report(
                Rule::KeyLeftToLapse,
                format!("{key:?} was left in flight until {until} ms"),
            );
        }
    }
}
