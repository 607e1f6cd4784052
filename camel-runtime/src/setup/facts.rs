//! What a route says of itself at start, so that the context can check routes against each other.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::RouteOutline;
use super::hazard::ServerFaults;
use crate::endpoint::stub_queue::StubReading;
use crate::engine::activity::Activity;
use crate::engine::route_lease::RouteLease;
use crate::engine::window::{Plan, Use};
use crate::repository::{DatabaseId, RepositoryId};
use crate::settle::OnFailure;
use crate::telemetry::monitor::SourceMonitor;
use crate::{AckMode, ClaimCheckRepository, IdempotentRepository, Location, StepLifecycle};

#[allow(clippy::struct_excessive_bools)]
pub(crate) struct RouteInfo {
    pub(crate) route_id: String,
    /// A producer has a `RouteInfo` too, with no source and one send.
    pub(crate) is_producer: bool,
    pub(crate) locations: &'static [Location],
    pub(crate) source_uri: String,
    pub(crate) source: Address,
    pub(crate) redelivers: bool,
    /// Whether its source is a typed `Direct`, so that callers need not encode the body.
    pub(crate) takes_values: bool,
    pub(crate) ack_mode: Option<AckMode>,
    pub(crate) has_dead_letter: bool,
    /// Whether the route has an explicit `route_id`. A generated id may mean another route in the
    /// next deployment.
    pub(crate) is_named: bool,
    /// That of its `exclusive`.
    pub(crate) lease: Option<Arc<RouteLease>>,
    /// Where its source remembers the files or objects that it keeps, if it names no `namespace`: the
    /// repository, and what that knows the folder or bucket by.
    pub(crate) remembers_in: Option<(RepositoryId, String)>,
    /// Whether it sends to a `Replay`.
    pub(crate) replays: bool,
    /// Whether it has a `reply` with no status, which a broker sends.
    pub(crate) has_broker_reply: bool,
    /// Set by the context if it has such a `reply`, or calls a route that has.
    pub(crate) is_responder: Arc<AtomicBool>,
    /// The most messages that its source leaves unsettled.
    pub(crate) prefetch: Option<usize>,
    pub(crate) threads: Option<usize>,
    pub(crate) window: Option<Plan>,
    /// Each of its `delay`s with `release_thread`, and its `max_waiting`.
    pub(crate) releasing_delays: Vec<(&'static Location, usize)>,
    /// Set if it has such a `delay`, or calls a route that has: the highest `max_waiting` of those.
    pub(crate) max_waiting: OnceLock<usize>,
    /// The placeholders in the arguments of each step that has any, as a fault lists them.
    pub(crate) placeholders: Vec<(&'static Location, String)>,
    /// What its steps use, in the order of its text.
    pub(crate) uses: Vec<Use>,
    /// Whether its `threads` has an `ordered_by`.
    pub(crate) is_ordered: bool,
    /// Whether its source keeps an order of its own through failures, as Kafka does in a partition.
    pub(crate) has_ordered_source: bool,
    /// The connection whose sends its source commits in a transaction, if it does.
    pub(crate) commits_sends_of: Option<usize>,
    pub(crate) is_strict: bool,
    pub(crate) starts_suspended: bool,
    /// The words of its `allow(..)`.
    pub(crate) allowed: Vec<&'static str>,
    pub(crate) server_faults: ServerFaults,
    pub(crate) outline: RouteOutline,
    /// What the route's steps have declared, in the order of the route's text.
    pub(crate) facts: Vec<Fact>,
    /// The first `source_lifecycles` of these belong to the source, and the rest to the steps.
    pub(crate) lifecycles: Vec<Arc<dyn StepLifecycle>>,
    pub(crate) source_lifecycles: usize,
    /// Whether the source's lifecycles go on while the route is suspended, to turn senders away.
    pub(crate) answers_while_suspended: bool,
    /// Where its source reports, if it has asked to.
    pub(crate) monitor: Option<SourceMonitor>,
    /// How its source reads a queue, if it is stubbed and has said.
    pub(crate) stub_reading: Option<StubReading>,
    pub(crate) stores: Vec<Store>,
    pub(crate) activity: Arc<Activity>,
}

#[derive(Clone)]
pub(crate) enum Store {
    Keys(Arc<dyn IdempotentRepository>),
    Payloads(Arc<dyn ClaimCheckRepository>),
}

#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) location: &'static Location,
    /// The index into [`RouteInfo::locations`]. A step of a fragment has that of its `.step(..)`.
    pub(crate) index: usize,
}

/// Where an endpoint leads, with its placeholders filled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Address {
    #[default]
    Outside,
    /// Inside the process, and not to a route.
    Inside,
    Direct(String),
    Seda(String),
    /// Into the route with this id, whatever its source.
    Route(String),
    /// Into whichever route a dead letter names.
    AnyRoute,
}

/// One place that an endpoint leads to.
#[derive(Default)]
pub(crate) struct Destination {
    pub(crate) uri: String,
    pub(crate) address: Address,
    pub(crate) in_cycle: Arc<AtomicBool>,
}

pub(crate) enum Fact {
    Send(SendFact),
    /// The next send that leads outside is left to a source that commits those of this connection.
    CanBeHeld(usize),
    QueueSize {
        queue: String,
        uri: String,
        size: usize,
    },
    Consumer(ConsumerFact),
    ClaimCheck(CheckFact),
    /// An aggregator that waits for this many whole messages.
    Batch(usize, &'static Location),
    /// The facts up to the matching `Leave` are in a transaction on this store, or in none.
    Enter(Option<DatabaseId>),
    Leave,
    /// The next block that is entered is a clause with `continued`, which runs in place of any step.
    Continues,
    /// A step that may run outside any transaction or in one on `store`, but in no other.
    Bound {
        location: &'static Location,
        store: Option<DatabaseId>,
        why: &'static str,
    },
}

pub(crate) struct SendFact {
    pub(crate) position: Position,
    pub(crate) uri: String,
    pub(crate) to: Address,
    pub(crate) is_repeated: bool,
    /// Set by the context if the message can come back to the sender.
    pub(crate) in_cycle: Arc<AtomicBool>,
}

pub(crate) struct ConsumerFact {
    pub(crate) location: &'static Location,
    pub(crate) repository: RepositoryId,
    pub(crate) repository_name: String,
    pub(crate) has_leases: bool,
    pub(crate) namespace: Option<String>,
}

pub(crate) struct CheckFact {
    pub(crate) location: &'static Location,
    pub(crate) operation: Operation,
    pub(crate) repository: RepositoryId,
    pub(crate) key: KeyShape,
    /// How a `Set` cleans up after a failure. The `GetAndRemove` that would take its payload fills
    /// this in.
    pub(crate) cleanup: Arc<OnceLock<Cleanup>>,
    pub(crate) branches: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cleanup {
    pub(crate) on_failure: OnFailure,
    /// The `GetAndRemove` is in a branch that may not run.
    pub(crate) is_uncertain: bool,
}

/// What a `claim_check` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Stores the message under the key, and leaves the key as the body.
    Set,
    /// Restores what is under the key, which stays stored.
    Get,
    /// Restores what is under the key, and deletes it. A failure puts it back.
    GetAndRemove,
    /// Puts the message on the key's stack, and leaves the key as the body.
    Push,
    /// Restores the top of the key's stack, and takes it off. A failure puts it back.
    Pop,
}

/// What is known of an expression before any message. Equal shapes give equal keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyShape {
    Constant(String),
    Body,
    /// Any other expression, in a canonical spelling so that equal expressions compare equal.
    Computed(String),
}

impl fmt::Display for KeyShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(text) | Self::Computed(text) => f.write_str(text),
            Self::Body => f.write_str("${body}"),
        }
    }
}

impl RouteInfo {
    pub(crate) fn new(activity: Arc<Activity>) -> Self {
        Self {
            route_id: activity.meter.route_id.to_string(),
            is_producer: false,
            locations: &[],
            source_uri: String::new(),
            source: Address::Outside,
            redelivers: false,
            takes_values: false,
            ack_mode: None,
            has_dead_letter: false,
            is_named: false,
            lease: None,
            remembers_in: None,
            replays: false,
            has_broker_reply: false,
            is_responder: Arc::default(),
            prefetch: None,
            threads: None,
            window: None,
            releasing_delays: Vec::new(),
            max_waiting: OnceLock::new(),
            placeholders: Vec::new(),
            uses: Vec::new(),
            is_ordered: false,
            has_ordered_source: false,
            commits_sends_of: None,
            is_strict: false,
            starts_suspended: false,
            allowed: Vec::new(),
            server_faults: ServerFaults::default(),
            outline: RouteOutline::default(),
            facts: Vec::new(),
            lifecycles: Vec::new(),
            source_lifecycles: 0,
            answers_while_suspended: false,
            monitor: None,
            stub_reading: None,
            stores: Vec::new(),
            activity,
        }
    }

    /// Whether the source is `http:`. This goes by the URI, because a stubbed source is never
    /// prepared and so declares nothing.
    pub(crate) fn is_http(&self) -> bool {
        self.source_uri.starts_with("http:")
    }

    pub(crate) fn source_location(&self) -> &'static Location {
        self.locations.first().unwrap_or(Location::NOWHERE)
    }

    pub(crate) fn fault(&self, location: &Location, problem: impl fmt::Display) -> String {
        if self.is_producer {
            format!("a producer: {problem}")
        } else {
            let placeholders = self.placeholders_at(location);
            format!("{}: {problem}{placeholders}", location.in_route(&self.route_id))
        }
    }

    pub(crate) fn sends(&self) -> impl Iterator<Item = &SendFact> {
        self.facts
            .iter()
            .filter_map(|fact| if let Fact::Send(send) = fact { Some(send) } else { None })
    }

    pub(crate) fn consumers(&self) -> impl Iterator<Item = &ConsumerFact> {
        self.facts.iter().filter_map(|fact| {
            if let Fact::Consumer(consumer) = fact { Some(consumer) } else { None }
        })
    }

    pub(crate) fn claim_checks(&self) -> impl DoubleEndedIterator<Item = &CheckFact> {
        self.facts
            .iter()
            .filter_map(|fact| if let Fact::ClaimCheck(check) = fact { Some(check) } else { None })
    }
}

impl CheckFact {
    /// Whether this step reads where `earlier` stored, whatever their keys.
    pub(crate) fn reads_from(&self, earlier: &Self) -> bool {
        self.repository == earlier.repository
            && matches!(
                (earlier.operation, self.operation),
                (Operation::Set, Operation::Get | Operation::GetAndRemove)
                    | (Operation::Push, Operation::Pop)
            )
    }
}
