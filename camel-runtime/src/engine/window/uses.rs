//! What each step says that it uses, so that a window can find the steps that share something.
//!
//! Every route records this, since a route with a window may call it.

use super::{Stage, StepTurn};
use crate::repository::RepositoryId;
use crate::setup::{Address, KeyShape, Operation};
use crate::{Setup, Text};

#[derive(PartialEq)]
pub(crate) enum Shared {
    /// The URI of a sink.
    Destination(String),
    /// A route that runs before the step ends.
    Route(Address),
    Keys(KeysUse),
    Payloads(PayloadsUse),
    /// The route's `on_exception` clauses, which the step runs without waiting for earlier exchanges.
    Handlers,
}

#[derive(PartialEq)]
#[allow(clippy::struct_excessive_bools)]
pub(crate) struct KeysUse {
    pub(crate) repository: RepositoryId,
    pub(crate) namespace: Option<Text>,
    /// Whether it leases the key. Otherwise nothing keeps a duplicate out until the key is confirmed.
    pub(crate) leases: bool,
    /// Whether it waits for a key that is in flight.
    pub(crate) waits: bool,
    pub(crate) keeps_key_on_failure: bool,
    /// Whether the key is recorded before the exchange settles.
    pub(crate) records_early: bool,
}

#[derive(PartialEq)]
pub(crate) struct PayloadsUse {
    pub(crate) repository: RepositoryId,
    pub(crate) operation: Operation,
    pub(crate) key: KeyShape,
    pub(crate) remove_on_success: bool,
    /// Whether it applies only to a large body, or to a message with a ticket header.
    pub(crate) may_be_skipped: bool,
}

/// Whether a step may wait for earlier exchanges in the middle of the blocks around it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Waiting {
    #[default]
    Allowed,
    /// A wait would count against a time limit, hold a transaction open, or be one of several at
    /// once. Or the exchange has no place in the window.
    Forbidden,
    /// The block runs in the background, so it keeps no order with or without a window.
    Pointless,
}

pub(crate) struct Use {
    pub(super) of: Shared,
    /// `None` in a handler or a dead letter, and in a route with no window.
    pub(super) turn: Option<StepTurn>,
    /// The stage that an exchange is in until its call has been answered.
    pub(super) until: Stage,
    /// Whether the step takes a turn of its own.
    pub(super) is_open: bool,
    /// Whether it can compare its key with those of earlier exchanges, and wait for them. In a loop or
    /// a split, the keys to remember would have no bound.
    pub(super) can_check_keys: bool,
    pub(super) branches: Vec<usize>,
}

impl Setup {
    /// Notes what the step uses. If it ends a stage, that must have been done.
    pub(crate) fn uses(&mut self, of: Shared) {
        if self.waiting == Waiting::Pointless {
            return;
        }
        let plan = self.info.window.as_ref();
        self.info.uses.push(Use {
            of,
            turn: plan.and_then(|plan| plan.turn.clone()),
            until: plan.map_or(Stage::FIRST, |plan| plan.stage),
            is_open: plan.is_some_and(|plan| plan.is_open),
            can_check_keys: self.waiting == Waiting::Allowed && !self.is_repeated,
            branches: self.branches.clone(),
        });
    }

    /// Prepares a block whose steps may wait no more than `waiting` allows.
    pub(crate) fn with_waiting(&mut self, waiting: Waiting, prepare: impl FnOnce(&mut Self)) {
        let outer = self.waiting;
        self.waiting = waiting.max(outer);
        prepare(self);
        self.waiting = outer;
    }

    /// For a step under an error policy: whether it waits for earlier exchanges once it has failed.
    pub(crate) fn waits_after_failure(&mut self) -> bool {
        if self.info.window.is_none() {
            return false;
        }
        if self.waiting == Waiting::Forbidden {
            self.uses(Shared::Handlers);
        }
        self.waiting == Waiting::Allowed
    }
}
