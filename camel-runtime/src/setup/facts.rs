//! What a route says of itself at start, so that the context can check routes against each other.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use crate::exchange::payloads::OnFailure;
use crate::repository::RepositoryId;
use crate::{AckMode, Hazard, StepLifecycle};

#[derive(Default)]
pub(crate) struct Outline {
    pub(crate) route_id: String,
    /// A producer has an outline too, with no source and one send.
    pub(crate) is_producer: bool,
    pub(crate) source_uri: String,
    pub(crate) source: Address,
    pub(crate) redelivers: bool,
    pub(crate) ack_mode: Option<AckMode>,
    pub(crate) has_dead_letter: bool,
    /// The most messages that its source leaves unsettled.
    pub(crate) prefetch: Option<usize>,
    pub(crate) threads: Option<usize>,
    pub(crate) allowed: Vec<Hazard>,
    /// In the order of the route's text.
    pub(crate) facts: Vec<Fact>,
    pub(crate) lifecycles: Vec<Arc<dyn StepLifecycle>>,
}

/// Where an endpoint leads, with its placeholders filled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Address {
    #[default]
    Outside,
    /// Inside the process, and not to a route.
    Inside,
    Direct(String),
    Seda(String),
}

pub(crate) enum Fact {
    Send(SendFact),
    QueueSize {
        queue: String,
        uri: String,
        size: usize,
    },
    Consumer(ConsumerFact),
    ClaimCheck(CheckFact),
    /// An aggregator that waits for this many whole messages.
    Batch(usize),
    /// The facts up to the matching `Leave` are in a transaction on this store, or in none.
    Enter(Option<usize>),
    Leave,
    /// A step that can be only in a transaction on this store, or in none.
    Bound {
        step: &'static str,
        store: Option<usize>,
        why: &'static str,
    },
}

pub(crate) struct SendFact {
    pub(crate) uri: String,
    pub(crate) to: Address,
    pub(crate) followed: bool,
    pub(crate) is_repeated: bool,
    /// Set by the context if the message can come back to the sender.
    pub(crate) in_cycle: Arc<AtomicBool>,
}

#[allow(clippy::struct_excessive_bools)]
pub(crate) struct ConsumerFact {
    pub(crate) repository: RepositoryId,
    pub(crate) repository_name: String,
    pub(crate) has_leases: bool,
    pub(crate) namespace: Option<String>,
    pub(crate) eager: bool,
    pub(crate) completion_eager: bool,
    /// Whether a retry can be taken for a duplicate.
    pub(crate) discards_retries: bool,
    pub(crate) followed: bool,
}

pub(crate) struct CheckFact {
    pub(crate) operation: Operation,
    pub(crate) repository: RepositoryId,
    pub(crate) in_memory: bool,
    pub(crate) key: KeyShape,
    /// Of a `Set`: filled in by the `GetAndRemove` that would take its payload.
    pub(crate) cleanup: Arc<OnceLock<Cleanup>>,
    pub(crate) branches: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cleanup {
    pub(crate) on_failure: OnFailure,
    /// The `GetAndRemove` is in a branch that may not run.
    pub(crate) is_uncertain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Set,
    Get,
    GetAndRemove,
    Push,
    Pop,
}

/// What is known of an expression before any message. Equal shapes give equal keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyShape {
    Constant(String),
    Body,
    /// Holds the expression, spelt one way.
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

impl Outline {
    pub(crate) fn fault(&self, step: &str, problem: impl fmt::Display) -> String {
        if self.is_producer {
            format!("a producer: {problem}")
        } else {
            format!("route `{}`, `{step}`: {problem}", self.route_id)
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
    pub(crate) fn stores(&self) -> bool {
        matches!(self.operation, Operation::Set | Operation::Push)
    }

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
