//! Finds the routes whose threads a `delay` with `release_thread` gives up, following `direct:` calls.

use super::wiring::Wiring;
use crate::setup::RouteInfo;

/// Sets the `max_waiting` of each such route, and refuses one that has promised an order.
pub(super) fn plan(wiring: &Wiring<'_>, faults: &mut Vec<String>) {
    for &entry in wiring.infos.iter().filter(|route| !route.is_producer) {
        let reached = awaited_by(wiring, entry);
        let delays = reached.iter().flat_map(|route| {
            route.releasing_delays.iter().map(move |(location, places)| (route, location, *places))
        });
        let Some((route, location, places)) = delays.max_by_key(|(.., places)| *places) else {
            continue;
        };
        entry.max_waiting.get_or_init(|| places);
        if entry.window.as_ref().is_some_and(|window| window.keeps_order) {
            let id = &entry.route_id;
            faults.push(route.fault(location, format_args!(
                "`release_thread` lets later messages pass, but the `window` of the route `{id}` has one thread and so keeps all in order; remove one of the two, or give that route `threads`"
            )));
        }
    }
}

/// `entry`, and each route that its exchanges can call.
fn awaited_by<'a>(wiring: &Wiring<'a>, entry: &'a RouteInfo) -> Vec<&'a RouteInfo> {
    let mut reached = vec![entry];
    let mut explored = 0;
    while let Some(&route) = reached.get(explored) {
        explored += 1;
        for called in route.awaited_calls().filter_map(|address| wiring.reader_of(address)) {
            if !reached.iter().any(|seen| std::ptr::eq(*seen, called)) {
                reached.push(called);
            }
        }
    }
    reached
}
