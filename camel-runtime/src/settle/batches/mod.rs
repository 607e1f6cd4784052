//! Batches: the outcome that an aggregator's inputs wait for and share.

mod inputs;
mod shared_outcome;
mod waits;

pub(crate) use inputs::BatchInputs;
pub(crate) use shared_outcome::SharedOutcome;
pub(crate) use waits::{AggregatorId, Batches, WaitingKeys};

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::executor::settle_keys;
use super::keys::HeldKey;
use super::ledger::Stamp;
use super::plan::Ending;
use crate::{CamelError, Location};

/// How many of an exchange's latest batches are searched before another is added. Few are open at
/// a time, unless the keys of an aggregator take turns.
const MAX_SEARCHED: usize = 64;

/// How the combined message ended.
#[derive(Clone)]
pub(super) enum BatchOutcome {
    Succeeded,
    Handled,
    /// With the location of the aggregator.
    Failed(CamelError, &'static Location),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct BatchId(u64);

/// Work that goes on in another task, and whose outcome some exchanges share.
pub(super) struct Batch {
    id: BatchId,
    outcome: SetOnce<BatchOutcome>,
    state: Mutex<State>,
    /// `None` unless it is an aggregator's. Only those adopt keys.
    context: Option<Arc<Batches>>,
}

#[derive(Default)]
struct State {
    /// The keys of inputs that are parts, and so have no task to wait in.
    adopted: Vec<HeldKey>,
    /// The batches that its own exchange is waiting for, once its steps are over.
    waits_for: Vec<Arc<Batch>>,
    is_closed: bool,
}

/// The batches that an exchange's message is in. It settles only when they have.
#[derive(Default)]
pub(super) struct Joined {
    list: Vec<Arc<Batch>>,
    /// When it last joined one.
    latest: Stamp,
    /// The batch that the exchange itself is.
    own: Option<Arc<Batch>>,
    /// The aggregator that can start no other batch while this exchange runs.
    pub(super) aggregator: Option<AggregatorId>,
}

impl BatchOutcome {
    pub(super) fn ending(&self) -> Ending {
        match self {
            Self::Succeeded => Ending::Succeeded,
            Self::Handled => Ending::Handled,
            Self::Failed(..) => Ending::Failed,
        }
    }

    /// Waits for the batches, and returns the worst of their outcomes.
    pub(super) async fn of_all(batches: &[Arc<Batch>]) -> Self {
        let mut worst = Self::Succeeded;
        for batch in batches {
            match batch.outcome.wait().await {
                Self::Succeeded => {}
                Self::Handled => worst = Self::Handled,
                failed @ Self::Failed(..) => return failed.clone(),
            }
        }
        worst
    }
}

impl Batch {
    pub(super) fn new(context: Option<Arc<Batches>>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = BatchId(NEXT.fetch_add(1, Relaxed));
        Arc::new(Self { id, outcome: SetOnce::new(), state: Mutex::default(), context })
    }

    /// Takes the keys, to settle them with the batch, unless it is too late for that.
    pub(super) fn adopt(self: &Arc<Self>, keys: &mut Vec<HeldKey>) {
        if keys.is_empty() {
            return;
        }
        let mut state = self.state.lock();
        if let Some(context) = self.context.as_ref().filter(|_| !state.is_closed) {
            context.show(keys, || waits::Awaited::One(Arc::clone(self)));
            state.adopted.append(keys);
        }
    }

    /// Settles the keys that it has adopted, and then tells its inputs.
    pub(super) async fn close(&self, outcome: BatchOutcome) {
        let closed = State { is_closed: true, ..State::default() };
        let mut adopted = std::mem::replace(&mut *self.state.lock(), closed).adopted;
        if let Some(context) = &self.context {
            context.hide(adopted.iter().map(waits::ShownKey::of));
        }
        settle_keys(&mut adopted, outcome.ending()).await;
        drop(adopted);
        _ = self.outcome.set(outcome);
    }
}

impl Joined {
    #[inline]
    pub(super) fn reset(&mut self) {
        self.list.clear();
        self.own = None;
        self.aggregator = None;
    }

    #[inline]
    pub(super) fn list(&self) -> &[Arc<Batch>] {
        &self.list
    }

    #[inline]
    pub(super) fn has_joined_since(&self, stamp: Stamp) -> bool {
        !self.list.is_empty() && self.latest >= stamp
    }

    pub(super) fn join(&mut self, batch: &Arc<Batch>, now: Stamp) {
        self.latest = now;
        let list = &mut self.list;
        if list.iter().rev().take(MAX_SEARCHED).any(|held| held.id == batch.id) {
            return;
        }
        // Pruning whenever the list is full keeps it short, however many parts a split has.
        if list.len() == list.capacity() {
            list.retain(|held| !matches!(held.outcome.get(), Some(BatchOutcome::Succeeded)));
            list.sort_unstable_by_key(|held| held.id);
            list.dedup_by_key(|held| held.id);
            list.reserve(list.len());
        }
        list.push(Arc::clone(batch));
    }

    pub(super) fn take_over(&mut self, child: &mut Self, now: Stamp) {
        for batch in child.list.drain(..) {
            self.join(&batch, now);
        }
    }

    pub(super) fn end_waiting(&mut self) {
        self.list.clear();
    }

    /// The batches to wait for, now that the exchange's steps are over.
    pub(super) fn begin_waiting(&mut self) -> Vec<Arc<Batch>> {
        let list = self.list.clone();
        match &self.own {
            Some(own) => waits::without_cycles(own, list),
            None => list,
        }
    }
}
