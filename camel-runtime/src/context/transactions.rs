//! Finds steps that must not be inside a `transactional` block, following `direct:` calls too.

use super::wiring::Wiring;
use crate::repository::DatabaseId;
use crate::setup::{Address, Fact, RouteInfo, SendFact};

pub(super) fn check(wiring: &Wiring<'_>, faults: &mut Vec<String>) {
    // Each route, with the store in whose transaction it can be called, if any.
    let mut reached: Vec<(&RouteInfo, Option<DatabaseId>)> =
        wiring.infos.iter().map(|route| (*route, None)).collect();
    let mut explored = 0;
    while let Some(&(route, called_in)) = reached.get(explored) {
        explored += 1;
        let mut around: Vec<Option<DatabaseId>> = vec![called_in];
        for fact in &route.facts {
            let store = around.last().copied().flatten();
            match fact {
                Fact::Enter(inner) => around.push(*inner),
                Fact::Leave => drop(around.pop()),
                Fact::Bound { location, store: needed, why }
                    if store.is_some() && store != *needed =>
                {
                    let fault = route.fault(
                        location,
                        format_args!("this cannot be inside a `transactional` block: {why}"),
                    );
                    if !faults.contains(&fault) {
                        faults.push(fault);
                    }
                }
                Fact::Send(SendFact { to: to @ Address::Direct(_), .. }) if store.is_some() => {
                    let is_new = |called: &&RouteInfo| {
                        !reached
                            .iter()
                            .any(|(seen, within)| std::ptr::eq(*seen, *called) && *within == store)
                    };
                    reached
                        .extend(wiring.reader_of(to).filter(is_new).map(|called| (called, store)));
                }
                _ => {}
            }
        }
    }
}
