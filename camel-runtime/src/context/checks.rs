//! Applies the flow rules to routes together, for what the macro could not see: behind variables,
//! fragments, `direct:` calls and endpoints that are values.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::exactly_once;
use super::wiring::Wiring;
use crate::flow::finding::{Finding, Place, without_repeats};
use crate::flow::outline::{Program, Route, Source};
use crate::flow::{hazards, walk};
use crate::setup::hazard::{warn, wording};
use crate::setup::{Address, RouteInfo};
use crate::{AckMode, Location};

/// Checks the `new_routes`, which are among those of `wiring`. Returns the faults of those that are
/// strict. If there are none, it logs what it has found in the others.
pub(super) fn check(wiring: &Wiring<'_>, new_routes: &[RouteInfo]) -> Vec<String> {
    let infos: Vec<&RouteInfo> =
        wiring.infos.iter().copied().filter(|it| !it.is_producer).collect();
    let routes = infos
        .iter()
        .map(|info| Route { source: source(info, wiring), outline: &info.outline.outline });
    // Running a regex here would link the regex crate into every program.
    let program = Program { routes: routes.collect(), regex_matches: |_, _| None };
    let is_new = |info: &RouteInfo| new_routes.iter().any(|new| std::ptr::eq(new, info));
    let identify = |place: &Place| {
        let location: *const Location = infos[place.route].outline.location(place.at);
        (location, place.subject.clone())
    };

    // A route that only other routes call gets no messages but theirs.
    let gets_own_messages = |entry: &usize| {
        let callers = callers(infos[*entry], wiring);
        callers.is_empty() || callers.iter().any(|caller| caller.is_producer)
    };
    let passed = LazyCell::new(|| -> HashSet<_> {
        let entries = (0..infos.len()).filter(gets_own_messages);
        let passed = entries.flat_map(|entry| walk::follow(&program, entry).passed);
        passed.map(|place| identify(&place)).collect()
    });

    let mut report = Report { infos: &infos, faults: Vec::new(), warnings: Vec::new() };
    for (entry, info) in infos.iter().enumerate().filter(|(_, info)| is_new(info)) {
        report.add_hazards(entry, hazards::find(&program, entry));
        report.add_outside_transaction(info, exactly_once::find(wiring, info));
        report.add_warned_parts(info);
        let mut findings = walk::follow(&program, entry).findings;
        findings.retain(|it| !(it.may_suit_others && passed.contains(&identify(&it.place))));
        report.add_mistakes(entry, findings);
    }
    if report.faults.is_empty() {
        report.warnings.iter().for_each(|warning| warn(warning.route_id, &warning.text));
        new_routes.iter().for_each(warn_of_stores_without_leases);
    }
    report.faults
}

/// The routes and producers that call `route` through `direct:`.
fn callers<'a>(route: &RouteInfo, wiring: &Wiring<'a>) -> Vec<&'a RouteInfo> {
    let calls_it = |other: &&RouteInfo| {
        matches!(route.source, Address::Direct(_))
            && !std::ptr::eq(*other, route)
            && other.sends().any(|send| send.to == route.source)
    };
    wiring.infos.iter().copied().filter(calls_it).collect()
}

fn source(route: &RouteInfo, wiring: &Wiring<'_>) -> Source {
    let direct = if let Address::Direct(name) = &route.source { Some(name.clone()) } else { None };
    let callers = callers(route, wiring);
    let has_only_producers = !callers.is_empty() && callers.iter().all(|it| it.is_producer);
    // An HTTP client makes its own retries, and so keeps its own order.
    let keeps_order = route.is_ordered && route.redelivers && !route.is_http();
    let at = route.outline.source_site;
    Source {
        at,
        may_bring_error: direct.is_some() && !has_only_producers,
        direct,
        is_concurrent: route.redelivers
            || route.ack_mode.is_some()
            || route.threads.is_some_and(|threads| threads > 1)
            || route.max_waiting.get().is_some()
            || route.window.as_ref().is_some_and(|window| !window.keeps_order),
        redelivers: route.redelivers,
        repeats_failures: route.ack_mode == Some(AckMode::Manual) && !route.has_dead_letter,
        is_acknowledged_queue: route.ack_mode == Some(AckMode::Manual),
        acks_on_receipt: route.ack_mode == Some(AckMode::Auto),
        ordered_by: keeps_order.then_some(at),
        has_own_order: route.has_ordered_source,
        has_dead_letter: route.has_dead_letter,
    }
}

fn warn_of_stores_without_leases(route: &RouteInfo) {
    for consumer in route.consumers().filter(|consumer| !consumer.has_leases) {
        let name = &consumer.repository_name;
        let text = format!(
            "the repository `{name}` has no leases, so duplicates in other processes can race"
        );
        warn(&route.route_id, &text);
    }
}

struct Warning<'a> {
    route_id: &'a str,
    /// Two warnings of one route with the same `key` are logged once.
    key: String,
    text: String,
}

struct Report<'a> {
    infos: &'a [&'a RouteInfo],
    faults: Vec<String>,
    warnings: Vec<Warning<'a>>,
}

impl<'a> Report<'a> {
    /// Unlike other hazards, each of these is named, and not only the first of its kind.
    fn add_outside_transaction(
        &mut self,
        entry: &RouteInfo,
        found: Vec<exactly_once::Finding<'a>>,
    ) {
        for exactly_once::Finding { route, location, hazard, message } in found {
            let Some(word) = hazard else { continue };
            let mut step = location.to_string();
            if !std::ptr::eq(route, entry) {
                step = format!("{step}, called from the route `{}`", entry.route_id);
            }
            let route_id = route.route_id.as_str();
            let text = wording("hazard", word, &format!("{step}: {message}"));
            if route.is_strict || entry.is_strict {
                let text = wording("hazard", word, &message);
                self.add_fault(format!("route `{route_id}`, {step}: {text}"));
            } else if !self.warnings.iter().any(|it| it.route_id == route_id && it.key == text) {
                self.warnings.push(Warning { route_id, key: text.clone(), text });
            }
        }
    }

    fn add_hazards(&mut self, entry: usize, findings: Vec<Finding>) {
        for finding in findings {
            self.add(entry, "hazard", &finding, finding.word.to_owned());
        }
    }

    fn add_mistakes(&mut self, entry: usize, findings: Vec<Finding>) {
        for finding in without_repeats(findings) {
            let key = format!("{} {:?}", finding.word, finding.place);
            self.add(entry, "mistake", &finding, key);
        }
    }

    /// A finding is a fault if the route that has the step is strict, or the route that the message
    /// entered.
    fn add(&mut self, entry: usize, noun: &str, finding: &Finding, key: String) {
        let Finding { place, word, message, .. } = finding;
        let info = self.infos[place.route];
        let route_id = info.route_id.as_str();
        let mut step = info.outline.location(place.at).to_string();
        if place.route != entry {
            step = format!("{step}, called from the route `{}`", self.infos[entry].route_id);
        }
        if info.is_strict || self.infos[entry].is_strict {
            let text = wording(noun, word, message);
            self.add_fault(format!("route `{route_id}`, {step}: {text}"));
        } else if !self.warnings.iter().any(|it| it.route_id == route_id && it.key == key) {
            let text = wording(noun, word, &format!("{step}: {message}"));
            self.warnings.push(Warning { route_id, key, text });
        }
    }

    /// The compiler could only warn in a fragment, since it did not know that the route is strict.
    fn add_warned_parts(&mut self, route: &RouteInfo) {
        let outline = &route.outline;
        for (location, word) in outline.warned_parts.iter().filter(|_| route.is_strict) {
            if !outline.outline.allowed.contains(word) {
                let problem = "the route is strict, and the compiler has warned of this in the \
                               steps that are placed here. Correct them";
                self.add_fault(route.fault(location, wording("mistake", word, problem)));
            }
        }
    }

    fn add_fault(&mut self, fault: String) {
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }
}
