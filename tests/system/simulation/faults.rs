//! What goes wrong in a run: faults of single calls, and disruptions of a whole worker.

use std::error::Error;
use std::{fmt, io};

use camel_runtime::{BoxError, CamelError};
use fastrand::Rng;

use crate::route::{Kind, Node, NodeId, Operation, Route, reachable_nodes};

/// The text of every injected outage, by which the oracle knows one in a dead letter.
pub const OUTAGE: &str = "injected outage";

/// Something outside the runtime that a route calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// A sink, a dead-letter sink, or the function of a step.
    Step(NodeId),
    Claim,
    Renew,
    Confirm,
    Release,
    /// `set` and `push`, also to put a payload back.
    StorePayload,
    /// `get`, `get_and_remove` and `pop`.
    RestorePayload,
    RemovePayload,
    Acknowledge,
    /// Sending the reply to an input that is a request.
    Reply,
    Caller,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// The call does nothing, and fails.
    Fails(Failure),
    Panics,
    /// The call takes effect, and then fails.
    LosesReply,
    /// The call takes effect after this many milliseconds.
    Slow(u64),
    /// The call takes effect, and answers after this many milliseconds.
    SlowReply(u64),
    /// A caller drops its call after this many milliseconds.
    HangsUp(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Outage,
    /// An outage that is the source of an error of the user's own type.
    WrappedOutage,
    ConnectionRefused,
    InvalidMessage,
    FailedAttempt,
}

/// Hits `times` calls in a row at one site, after `after` calls have gone well.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub site: Site,
    pub after: u32,
    pub times: u32,
    pub effect: Effect,
}

/// Befalls the first worker at `at` milliseconds, and ends `lasts` milliseconds later.
#[derive(Clone, Copy, Debug)]
pub struct Disruption {
    pub kind: DisruptionKind,
    pub at: u64,
    pub lasts: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisruptionKind {
    /// As `kill -9`. A new worker then takes its place.
    Kill,
    /// As SIGSTOP, and then SIGCONT.
    Freeze,
    Suspend,
    Stop,
}

impl Fault {
    pub fn hits(&self, site: Site, earlier_calls: u32) -> bool {
        self.site == site && (self.after..self.after + self.times).contains(&earlier_calls)
    }
}

impl Failure {
    pub fn of_step(self) -> BoxError {
        let outage = || CamelError::unavailable("service", OUTAGE);
        match self {
            Self::Outage | Self::ConnectionRefused => outage().into(),
            Self::WrappedOutage => ServiceError(outage()).into(),
            Self::InvalidMessage => {
                CamelError::InvalidMessage("injected bad message".into()).into()
            }
            Self::FailedAttempt => "injected failure".into(),
        }
    }

    pub fn of_store(self) -> CamelError {
        let kind = match self {
            Self::ConnectionRefused => io::ErrorKind::ConnectionRefused,
            _ => io::ErrorKind::TimedOut,
        };
        CamelError::repository("store", io::Error::new(kind, OUTAGE))
    }
}

#[derive(Debug)]
struct ServiceError(CamelError);

impl fmt::Display for ServiceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the service met an {OUTAGE}")
    }
}

impl Error for ServiceError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

pub fn faults(rng: &mut Rng, routes: &[Route], has_callers: bool) -> Vec<Fault> {
    let mut sites = vec![if has_callers { Site::Caller } else { Site::Acknowledge }];
    for node in reachable_nodes(routes) {
        match node.kind {
            Kind::To | Kind::Process => sites.extend([Site::Step(node.id); 3]),
            Kind::DeadLetter | Kind::MapBody => sites.push(Site::Step(node.id)),
            Kind::IdempotentConsumer => {
                sites.extend([Site::Claim, Site::Renew, Site::Confirm, Site::Release]);
            }
            Kind::ClaimCheck(Operation::Set | Operation::Push) => sites.push(Site::StorePayload),
            Kind::ClaimCheck(_) => {
                sites.extend([Site::RestorePayload, Site::StorePayload, Site::RemovePayload]);
            }
            _ => {}
        }
    }
    let fault = |rng: &mut Rng| {
        let site = sites[rng.usize(..sites.len())];
        let after = [0, 0, 0, 1, 1, 2, 3, 5][rng.usize(..8)];
        let times = [1, 1, 1, 1, 2, 3, 8][rng.usize(..7)];
        Fault { site, after, times, effect: effect(rng, site) }
    };
    let mut faults: Vec<Fault> = (0..rng.u8(1..=5)).map(|_| fault(rng)).collect();
    // Faults that are spread evenly would seldom make a `timeout` expire.
    for node in reachable_nodes(routes) {
        if let Kind::Timeout(limit) = node.kind
            && rng.bool()
            && let Some(step) = rng.choice(calls_within(node, routes))
        {
            let effect = Effect::Slow(limit + 100);
            faults.push(Fault {
                site: Site::Step(step),
                after: rng.u32(..3) / 2,
                times: 1,
                effect,
            });
        }
    }
    faults
}

/// For one scenario in four, a fault of its replies. That makes its inputs requests.
pub fn of_replies(rng: &mut Rng) -> Option<Fault> {
    let site = Site::Reply;
    let (after, times) = (rng.u32(..3), rng.u32(1..=2));
    (rng.u8(..4) == 0).then(|| Fault { site, after, times, effect: effect(rng, site) })
}

/// The sinks and functions that a step reaches.
fn calls_within(node: &Node, routes: &[Route]) -> Vec<NodeId> {
    if matches!(node.kind, Kind::To | Kind::Process) {
        return vec![node.id];
    }
    let called = node.kind.targets().iter().flat_map(|route| &routes[*route].steps);
    node.children().chain(called).flat_map(|inner| calls_within(inner, routes)).collect()
}

fn effect(rng: &mut Rng, site: Site) -> Effect {
    // Below a timeout, above it, and above a lease.
    let millis = [40, 400, 400, 1500][rng.usize(..4)];
    let failures: &[Failure] = match site {
        Site::Caller => return Effect::HangsUp(rng.u64(..120)),
        Site::Step(_) | Site::Reply => &[
            Failure::Outage,
            Failure::WrappedOutage,
            Failure::InvalidMessage,
            Failure::FailedAttempt,
            Failure::FailedAttempt,
        ],
        _ => &[Failure::Outage, Failure::ConnectionRefused],
    };
    match rng.u8(..10) {
        0 => Effect::Panics,
        1 => Effect::LosesReply,
        2 | 3 => Effect::Slow(millis),
        4 => Effect::SlowReply(millis),
        _ => Effect::Fails(failures[rng.usize(..failures.len())]),
    }
}

/// Each begins after the one before it has ended.
pub fn disruptions(rng: &mut Rng) -> Vec<Disruption> {
    use DisruptionKind::{Freeze, Kill, Stop, Suspend};
    let mut free_at = 0;
    let count = [0, 0, 0, 1, 1, 2][rng.usize(..6)];
    let disruption = |_| {
        let within = [10, 60, 300][rng.usize(..3)];
        let at = free_at + rng.u64(1..=within);
        let lasts = [30, 300, 2000][rng.usize(..3)];
        free_at = at + lasts;
        Disruption { kind: [Kill, Freeze, Suspend, Stop][rng.usize(..4)], at, lasts }
    };
    (0..count).map(disruption).collect()
}
