//! Finds what a route does outside the transaction of a source with `exactly_once`, following
//! `direct:` calls too.

use super::wiring::Wiring;
use crate::Location;
use crate::setup::{Address, Fact, RouteInfo, SendFact};

const OUTSIDE_TRANSACTION: &str = "outside_transaction";
const EARLY_COMPLETION: &str = "early_completion";

const SEND: &str = "is outside the source's transaction, so after a crash or a rebalance it can get a message \
                    again. Send to a topic on the source's connection, and go on from there in another route";
const TAP: &str =
    "the copy is sent outside the source's transaction, so it can be lost or sent again. Use `to`";
const BATCH: &str = "a batch runs outside the source's transaction, so after a crash or a rebalance what it sends \
                     can be sent again. Aggregate in another route";
const PAYLOAD: &str = "the repository is outside the source's transaction, so after a crash or a rebalance this \
                       step runs again. Use `scope = Exchange`";
const KEY: &str = "the repository is outside the source's transaction, and the key is done before that commits. If \
                   it does not commit, the record comes again as a duplicate. Remove the idempotent consumer";
const SEND_BEHIND_KEY: &str = "with `exactly_once` this cannot be inside an `idempotent_consumer`, or in a \
                               `continued` clause of a route that has one: if the key were \
                               done and the transaction did not commit, the record would come again as a duplicate, \
                               and be lost. Send after the block, or remove one of the two";

/// A step that gives up a guarantee.
pub(super) struct Finding<'a> {
    pub(super) route: &'a RouteInfo,
    pub(super) location: &'static Location,
    /// The word with which `allow` accepts it. With none it is a fault.
    pub(super) hazard: Option<&'static str>,
    pub(super) message: String,
}

/// How a message has come to a route.
#[derive(Clone, Copy)]
struct Call<'a> {
    route: &'a RouteInfo,
    is_behind_key: bool,
    /// The routes that it has passed, this one included, allow these.
    allows_outside: bool,
    allows_early: bool,
}

impl<'a> Call<'a> {
    fn to(self, route: &'a RouteInfo, is_behind_key: bool) -> Self {
        let allows = |word: &str| {
            route.allowed.contains(&word)
                || route.outline.outline.allowed.iter().any(|it| it == word)
        };
        Self {
            route,
            is_behind_key,
            allows_outside: self.allows_outside || allows(OUTSIDE_TRANSACTION),
            allows_early: self.allows_early || allows(EARLY_COMPLETION),
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self.route, other.route)
            && self.is_behind_key == other.is_behind_key
            && self.allows_outside == other.allows_outside
            && self.allows_early == other.allows_early
    }
}

struct Search<'a, 'w> {
    wiring: &'w Wiring<'a>,
    connection: usize,
    calls: Vec<Call<'a>>,
    found: Vec<Finding<'a>>,
}

/// The findings of a message that enters the route `entry`.
pub(super) fn find<'a>(wiring: &Wiring<'a>, entry: &'a RouteInfo) -> Vec<Finding<'a>> {
    let Some(connection) = entry.commits_sends_of else { return Vec::new() };
    let none =
        Call { route: entry, is_behind_key: false, allows_outside: false, allows_early: false };
    let mut search = Search { wiring, connection, calls: Vec::new(), found: Vec::new() };
    search.visit(none.to(entry, false));
    search.found
}

/// Adds the findings that no route may accept.
pub(super) fn check(wiring: &Wiring<'_>, faults: &mut Vec<String>) {
    let findings = wiring.infos.iter().flat_map(|entry| find(wiring, entry));
    for finding in findings.filter(|finding| finding.hazard.is_none()) {
        let fault = finding.route.fault(finding.location, finding.message);
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }
}

impl<'a> Search<'a, '_> {
    fn visit(&mut self, call: Call<'a>) {
        if self.calls.iter().any(|earlier| earlier.is_same_as(&call)) {
            return;
        }
        self.calls.push(call);
        // A consumer's block is the next one that is entered, and a sink says that it can be held
        // just before its send is noted.
        let mut behind_key = vec![call.is_behind_key];
        let mut has_new_consumer = false;
        let has_consumer = call.route.facts.iter().any(|fact| matches!(fact, Fact::Consumer(_)));
        let mut is_held = false;
        for fact in &call.route.facts {
            let is_behind_key = behind_key.last() == Some(&true);
            match fact {
                Fact::Enter(_) => {
                    behind_key.push(std::mem::take(&mut has_new_consumer) || is_behind_key);
                }
                Fact::Leave => drop(behind_key.pop()),
                Fact::Continues => has_new_consumer = has_consumer,
                Fact::CanBeHeld(connection) => is_held = *connection == self.connection,
                Fact::Send(send) => {
                    self.send(Call { is_behind_key, ..call }, send, is_held);
                    is_held &= send.to != Address::Outside;
                }
                Fact::Consumer(consumer) => {
                    has_new_consumer = true;
                    if !call.allows_early {
                        self.add(call, consumer.location, Some(EARLY_COMPLETION), KEY.into());
                    }
                }
                Fact::ClaimCheck(check) => self.outside(call, check.location, PAYLOAD.into()),
                Fact::Bound { location, .. } if location.name == "aggregate" => {
                    self.outside(call, location, BATCH.into());
                }
                Fact::Bound { .. } | Fact::Batch(..) | Fact::QueueSize { .. } => {}
            }
        }
    }

    fn send(&mut self, call: Call<'a>, send: &SendFact, is_held: bool) {
        let location = send.position.location;
        match &send.to {
            Address::Inside => {}
            _ if location.name == "wire_tap" => self.outside(call, location, TAP.into()),
            Address::Direct(_) => {
                if let Some(called) = self.wiring.reader_of(&send.to) {
                    self.visit(call.to(called, call.is_behind_key));
                }
            }
            Address::Outside if is_held => {
                if call.is_behind_key {
                    self.add(call, location, None, SEND_BEHIND_KEY.into());
                }
            }
            _ => self.outside(call, location, format!("`{}` {SEND}", send.uri)),
        }
    }

    fn outside(&mut self, call: Call<'a>, location: &'static Location, message: String) {
        if !call.allows_outside {
            self.add(call, location, Some(OUTSIDE_TRANSACTION), message);
        }
    }

    fn add(
        &mut self,
        call: Call<'a>,
        location: &'static Location,
        hazard: Option<&'static str>,
        message: String,
    ) {
        self.found.push(Finding { route: call.route, location, hazard, message });
    }
}
