//! Hazards that the macro could not see: behind variables, fragments, `direct:` calls and sources
//! that are values.

use super::wiring::Wiring;
use crate::setup::{Address, CheckFact, ConsumerFact, Fact, KeyShape, Operation, RouteInfo};
use crate::telemetry::logging::{LogLevel, log};
use crate::{AckMode, Hazard};

pub(super) fn log_hazards<'a>(wiring: &Wiring<'a>, new_routes: &'a [RouteInfo]) {
    let mut raised = Vec::new();
    for entry in new_routes {
        let mut walk = Walk {
            wiring,
            entry,
            visited: Vec::new(),
            branches: Vec::new(),
            stored: Vec::new(),
            tickets: Vec::new(),
            raised: &mut raised,
        };
        let is_manual = entry.ack_mode == Some(AckMode::Manual);
        walk.raise_if(is_manual && !entry.has_dead_letter, entry, Hazard::PoisonMessage);
        walk.raise_if(entry.ack_mode == Some(AckMode::Auto), entry, Hazard::AckOnReceipt);
        walk.raise_if(keeps_order(entry) && !entry.has_dead_letter, entry, Hazard::ReorderedRetry);
        walk.route(entry, Call::default());
        for consumer in entry.consumers().filter(|consumer| !consumer.has_leases) {
            let name = &consumer.repository_name;
            let text = format_args!(
                "the repository `{name}` has no leases, so duplicates in other processes can race"
            );
            log(LogLevel::Warn, Some(&entry.route_id), text);
        }
    }
    for (route_id, hazard) in raised {
        hazard.warn(route_id, "");
    }
}

/// Whether the route must keep an order through its source's redeliveries. An HTTP client makes its
/// own retries, and so keeps its own order.
fn keeps_order(entry: &RouteInfo) -> bool {
    entry.is_ordered && entry.redelivers && !entry.is_http()
}

/// What the callers of a route do after it.
#[derive(Clone, Copy, Default, PartialEq)]
struct Call {
    followed: bool,
    /// Whether its exchange is a child whose keys are confirmed before its result is used.
    is_result_at_risk: bool,
}

/// A route's id, and the number of a block in it.
type Branch<'a> = (&'a str, usize);

/// Follows an exchange from the route `entry` through its `direct:` calls.
struct Walk<'a, 'r> {
    wiring: &'r Wiring<'a>,
    entry: &'a RouteInfo,
    visited: Vec<(&'a RouteInfo, Call)>,
    /// The blocks that may not run around the present call, in all its callers.
    branches: Vec<Branch<'a>>,
    stored: Vec<(&'a CheckFact, Vec<Branch<'a>>)>,
    /// The steps in `stored` whose payloads are in memory and have not been read back.
    tickets: Vec<&'a CheckFact>,
    raised: &'r mut Vec<(&'a str, Hazard)>,
}

impl<'a> Walk<'a, '_> {
    fn route(&mut self, route: &'a RouteInfo, call: Call) {
        if self.visited.iter().any(|(seen, how)| std::ptr::eq(*seen, route) && *how == call) {
            return;
        }
        self.visited.push((route, call));
        for fact in &route.facts {
            match fact {
                Fact::Consumer(consumer) => self.consumer(route, consumer, call),
                Fact::Aggregate => {
                    let has_order = keeps_order(self.entry)
                        || (self.entry.has_ordered_source && self.entry.redelivers);
                    self.raise_if(has_order, route, Hazard::ReorderedRetry);
                }
                Fact::ContinuesAfterAll => {
                    self.raise_if(self.entry.redelivers, route, Hazard::SwallowedOutage);
                }
                Fact::ClaimCheck(check) => self.claim_check(route, check),
                Fact::Send(send) => match &send.to {
                    Address::Direct(_) => {
                        if let Some(called) = self.wiring.reader_of(&send.to) {
                            let followed = call.followed || send.followed;
                            let is_result_at_risk =
                                send.result_use.is_at_risk(call.is_result_at_risk, call.followed);
                            let within = self.branches_around(route, &send.branches);
                            let outer = std::mem::replace(&mut self.branches, within);
                            self.route(called, Call { followed, is_result_at_risk });
                            self.branches = outer;
                        }
                    }
                    Address::Seda(_) => {
                        self.raise_if(self.entry.redelivers, route, Hazard::VolatileHandoff);
                    }
                    Address::Outside => {
                        self.raise_if(!self.tickets.is_empty(), route, Hazard::VolatilePayload);
                    }
                    Address::Inside | Address::Route(_) | Address::AnyRoute => {}
                },
                _ => {}
            }
        }
    }

    fn consumer(&mut self, route: &'a RouteInfo, consumer: &ConsumerFact, call: Call) {
        let RouteInfo { redelivers, ack_mode, threads, .. } = *self.entry;
        let concurrent =
            redelivers || ack_mode.is_some() || threads.is_some_and(|threads| threads > 1);
        self.raise_if(!consumer.eager && concurrent, route, Hazard::RacingDuplicates);
        let is_early = (consumer.completion_eager && (consumer.followed || call.followed))
            || consumer.result_use.is_at_risk(call.is_result_at_risk, call.followed);
        self.raise_if(is_early, route, Hazard::EarlyCompletion);
        self.raise_if(consumer.discards_retries && redelivers, route, Hazard::DiscardedRetry);
    }

    fn branches_around(&self, route: &'a RouteInfo, own: &[usize]) -> Vec<Branch<'a>> {
        let own = own.iter().map(|branch| (route.route_id.as_str(), *branch));
        self.branches.iter().copied().chain(own).collect()
    }

    fn claim_check(&mut self, route: &'a RouteInfo, check: &'a CheckFact) {
        let branches = self.branches_around(route, &check.branches);
        if check.stores() {
            self.stored.push((check, branches));
            self.tickets.extend(check.in_memory.then_some(check));
            return;
        }
        let is_own = |stored: &&CheckFact| {
            check.reads_from(stored) && (check.key == stored.key || check.key == KeyShape::Body)
        };
        self.tickets.retain(|ticket| !check.reads_from(ticket));
        let own = self.stored.iter().map(|(stored, _)| *stored).rfind(is_own);
        // A `Set` in a branch beside this one has not stored what this step takes. Nor need one
        // that may not have run, if this step takes whatever the body names.
        let is_on_its_path = self.stored.iter().any(|(stored, around)| {
            is_own(stored)
                && (branches.starts_with(around)
                    || (check.key != KeyShape::Body && around.starts_with(&branches)))
        });
        self.raise_if(
            own.is_some_and(|own| matches!(own.key, KeyShape::Constant(_))),
            route,
            Hazard::SharedConstantKey,
        );
        let takes = check.operation != Operation::Get;
        self.raise_if(
            takes && !is_on_its_path && self.entry.redelivers,
            route,
            Hazard::PayloadLostOnCrash,
        );
    }

    /// Records the hazard if it applies, unless `route` or the entry route has an `.allow` for it.
    fn raise_if(&mut self, applies: bool, route: &'a RouteInfo, hazard: Hazard) {
        let allowed = route.allowed.contains(&hazard) || self.entry.allowed.contains(&hazard);
        let finding = (route.route_id.as_str(), hazard);
        if applies && !allowed && !self.raised.contains(&finding) {
            self.raised.push(finding);
        }
    }
}
