//! What happened in a run, as the world around the workers saw it.

use std::collections::BTreeSet;

use crate::faults::{DisruptionKind, Effect, Site};
use crate::route::NodeId;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub records: Vec<Record>,
    /// The hazards that `start()` logged.
    pub hazards: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Milliseconds, by the worker's clock. Two workers take turns, so it may go back a little.
    pub at: u64,
    pub worker: usize,
    pub event: Event,
}

/// One delivery of an input. An input that is handed back gets another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Delivery {
    pub input: usize,
    pub attempt: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Delivered(Delivery),
    /// The runtime asked for the acknowledgement, whether or not the broker then took it.
    Acknowledging(Delivery),
    Acknowledged(Delivery),
    /// The broker took the reply to a request.
    Replied(Delivery),
    HandedBack(Delivery),
    /// The broker took the message back unasked, from a worker that was dead, frozen or silent.
    Reclaimed(Delivery),
    /// The broker dropped the input after too many attempts.
    Dropped(Delivery),

    /// A sink or function was called, inside the blocks of the consumers that hold these keys.
    StepBegan {
        step: NodeId,
        keys: Vec<String>,
    },
    /// A batch belongs to no delivery.
    Sent {
        sink: NodeId,
        body: String,
        delivery: Option<Delivery>,
    },
    DeadLetter {
        sink: NodeId,
        body: String,
        error: String,
    },
    /// A dead-letter sink answered that it could never take this letter.
    LetterRefused {
        body: String,
    },
    /// A `do_catch`, `on_fallback` or `on_exception` began.
    HandlerBegan {
        handler: NodeId,
        body: String,
    },
    Duplicate {
        consumer: NodeId,
        body: String,
    },
    /// A batch came to a consumer, with a key that depends on which messages are in the batch.
    KeyOfBatch {
        body: String,
    },

    Leased {
        key: String,
        until: u64,
    },
    Confirmed {
        key: String,
    },
    Released {
        key: String,
    },

    PayloadStored {
        key: String,
    },
    PayloadRead {
        key: String,
    },
    PayloadTaken {
        key: String,
    },
    PayloadRemoved {
        key: String,
    },
    PayloadMissing {
        key: String,
    },
    /// A call that changes a payload began.
    PayloadCall {
        key: String,
        call: PayloadCall,
    },
    /// The runtime learnt what that call did: `refused` if it did nothing because of a fault.
    PayloadAnswer {
        key: String,
        call: PayloadCall,
        refused: bool,
    },
    /// A step that takes a payload was cancelled. Its call may have been waiting for a batch.
    TakeCancelled,

    Fault {
        site: Site,
        effect: Effect,
    },
    Disrupted(DisruptionKind),
    /// The world gave up waiting for this to end.
    Stuck(String),
    /// A worker's count of calls whose outcome it could not know, at the end of the run.
    UnknownOutcomes(u64),
}

impl Event {
    /// The sink or handler that a body has reached, and that body.
    pub fn arrival(&self) -> Option<(NodeId, &str)> {
        match self {
            Self::Sent { sink: node, body, .. }
            | Self::DeadLetter { sink: node, body, .. }
            | Self::HandlerBegan { handler: node, body } => Some((*node, body)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PayloadCall {
    Set,
    Push,
    /// `get_and_remove` or `pop`.
    Take,
}
