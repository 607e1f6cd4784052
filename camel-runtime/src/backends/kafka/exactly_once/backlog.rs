//! The outputs of the records that have been acknowledged, until a transaction takes them.
//!
//! Its lock is taken before that of the tracker, and after that of the assignment.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};

use super::super::offsets::is_rebalance;
use super::super::shared::Shared;
use super::Config;
use super::outputs::{Output, Outputs, Refusal};
use crate::Text;
use crate::backend::broker::{OffsetTracker, PartitionId, RecordId};

/// With this much waiting, reading stops. It has to cover what the route makes during one transaction.
const MAX_WAITING_BYTES: usize = 8 << 20;
/// How long a rebalance or a stop waits for what has finished to be committed.
const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
/// A position that only markers have moved wakes nobody, so it is looked at this often.
const IDLE_INTERVAL: Duration = Duration::from_millis(200);

pub(in super::super) struct Backlog {
    connection: usize,
    state: Mutex<State>,
    has_work: Condvar,
    has_committed: Condvar,
    /// Spares each record a lock until the broker has refused something.
    has_refusals: AtomicBool,
    /// Held from the check that a transaction's partitions are the member's, to its end.
    pub(super) in_transaction: Mutex<()>,
}

#[derive(Default)]
struct State {
    partitions: BTreeMap<PartitionId, Waiting>,
    size: usize,
    /// The partitions that must go back to an offset.
    rewinds: Vec<(Arc<Origin>, i64)>,
    /// By topic, partition and offset, for the next run of that record.
    refusals: BTreeMap<(String, i32, i64), Vec<Refusal>>,
    last_error: Option<RDKafkaErrorCode>,
    /// How many transactions a change of the group's members has aborted.
    rebalance_aborts: u64,
    /// Why no transaction can be written any more.
    failure: Option<String>,
    is_closed: bool,
}

struct Waiting {
    origin: Arc<Origin>,
    /// With their serials, in the order of those.
    records: VecDeque<(u64, Finished)>,
    size: usize,
}

/// A source's partition, for as long as the member reads it without going back.
pub(super) struct Origin {
    pub(super) topic: Text,
    pub(super) number: i32,
    pub(super) id: PartitionId,
    is_given_up: AtomicBool,
}

/// A record that has been acknowledged, or a run of them that has no outputs.
pub(super) struct Finished {
    pub(super) origin: Arc<Origin>,
    /// The offset to commit with the outputs.
    pub(super) next_offset: i64,
    pub(super) outputs: Vec<Output>,
    refusals: Vec<Refusal>,
}

impl Origin {
    pub(super) fn is_given_up(&self) -> bool {
        self.is_given_up.load(SeqCst)
    }
}

impl Finished {
    fn size(&self) -> usize {
        self.outputs.iter().map(|output| output.size).sum()
    }
}

impl State {
    fn give_up(&mut self, id: PartitionId) {
        if let Some(waiting) = self.partitions.remove(&id) {
            waiting.origin.is_given_up.store(true, SeqCst);
            self.size -= waiting.size;
        }
    }

    /// Takes the records that no unsettled one comes before.
    fn take_ready(&mut self, tracker: &OffsetTracker, ready: &mut VecDeque<Finished>) {
        for (id, Waiting { origin, records, size }) in &mut self.partitions {
            let first_unsettled = tracker.first_unsettled(*id).unwrap_or(u64::MAX);
            let count = records.partition_point(|(serial, _)| *serial < first_unsettled);
            for (_, finished) in records.drain(..count) {
                *size -= finished.size();
                self.size -= finished.size();
                ready.push_back(finished);
            }
            ready.extend(tracker.uncommitted(*id).map(|next_offset| Finished {
                origin: Arc::clone(origin),
                next_offset,
                outputs: Vec::new(),
                refusals: Vec::new(),
            }));
        }
    }
}

/// For the member's thread.
impl Backlog {
    pub(in super::super) fn new(config: &Config) -> Self {
        Self {
            connection: config.connection,
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_committed: Condvar::new(),
            has_refusals: false.into(),
            in_transaction: Mutex::default(),
        }
    }

    pub(in super::super) fn add(&self, id: PartitionId, topic: &Text, number: i32) {
        let origin = Origin { topic: topic.clone(), number, id, is_given_up: false.into() };
        let waiting = Waiting { origin: Arc::new(origin), records: VecDeque::new(), size: 0 };
        self.state.lock().partitions.insert(id, waiting);
    }

    /// Drops the outputs of these partitions. It must come before the tracker forgets them. False
    /// if a transaction that may have their offsets is still under way.
    pub(in super::super) fn remove(&self, ids: &[PartitionId]) -> bool {
        let mut state = self.state.lock();
        for id in ids {
            state.give_up(*id);
        }
        state.rewinds.retain(|(origin, _)| !ids.contains(&origin.id));
        drop(state);
        // If their topic was made again, their offsets are about to be set to zero. A transaction that
        // is under way must not commit the old ones after that.
        ids.is_empty() || self.in_transaction.try_lock_for(LAST_COMMIT_TIMEOUT).is_some()
    }

    /// Whether the partition may be read. Each may use its share whatever the others hold, so that one
    /// with a stuck record starves no other.
    pub(in super::super) fn has_room(&self, id: PartitionId) -> bool {
        let State { partitions, size, .. } = &*self.state.lock();
        partitions.get(&id).is_some_and(|waiting| {
            *size < MAX_WAITING_BYTES || waiting.size < MAX_WAITING_BYTES / partitions.len()
        })
    }

    /// Waits a while until all that has finished of these partitions is committed.
    pub(in super::super) fn await_commit(
        &self,
        shared: &Shared,
        ids: &[PartitionId],
    ) -> KafkaResult<()> {
        let deadline = Instant::now() + LAST_COMMIT_TIMEOUT;
        let mut state = self.state.lock();
        let earlier_aborts = state.rebalance_aborts;
        self.has_work.notify_one();
        loop {
            let is_behind = |id: &PartitionId| {
                state.partitions.contains_key(id)
                    && shared.with_tracker(|tracker| tracker.uncommitted(*id)).is_some()
            };
            if !ids.iter().any(is_behind) {
                return Ok(());
            }
            // The first abort may be of a transaction with the last generation. After a second the
            // member must join again, which needs this thread.
            let is_hopeless =
                state.failure.is_some() || state.rebalance_aborts > earlier_aborts + 1;
            if is_hopeless || self.has_committed.wait_until(&mut state, deadline).timed_out() {
                let code = state.last_error.unwrap_or(RDKafkaErrorCode::OperationTimedOut);
                return Err(KafkaError::ConsumerCommit(code));
            }
        }
    }

    /// The partitions that must go back, or why the member must end.
    pub(super) fn take_rewinds(&self) -> Result<Vec<(Arc<Origin>, i64)>, String> {
        let mut state = self.state.lock();
        state.failure.clone().map_or_else(|| Ok(std::mem::take(&mut state.rewinds)), Err)
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_work.notify_one();
    }
}

/// For running records.
impl Backlog {
    /// The buffer for one run of a record.
    pub(in super::super) fn begin(&self, shared: &Shared, id: RecordId) -> Arc<Outputs> {
        let refusals = || {
            let mut state = self.state.lock();
            let (partition, _, offset) = shared.with_tracker(|tracker| tracker.place_of(id))?;
            let origin = &state.partitions.get(&partition)?.origin;
            let place = (origin.topic.to_string(), origin.number, offset);
            let refusals = state.refusals.remove(&place);
            self.has_refusals.store(!state.refusals.is_empty(), SeqCst);
            refusals
        };
        let refusals = self.has_refusals.load(SeqCst).then(refusals).flatten();
        Arc::new(Outputs::new(self.connection, refusals.unwrap_or_default()))
    }

    /// Keeps the outputs of a record that has been acknowledged. It must come before the tracker lets
    /// the position pass that record.
    pub(in super::super) fn keep(&self, shared: &Shared, id: RecordId, buffer: &Outputs) {
        let outputs = buffer.take();
        if outputs.is_empty() {
            return;
        }
        let state = &mut *self.state.lock();
        let Some((partition, serial, offset)) = shared.with_tracker(|all| all.place_of(id)) else {
            return;
        };
        let Some(Waiting { origin, records, size }) = state.partitions.get_mut(&partition) else {
            return;
        };
        let finished = Finished {
            origin: Arc::clone(origin),
            next_offset: offset + 1,
            outputs,
            refusals: buffer.refusals.clone(),
        };
        *size += finished.size();
        state.size += finished.size();
        let index = match records.back() {
            Some((last, _)) if *last > serial => records.partition_point(|(it, _)| *it < serial),
            _ => records.len(),
        };
        records.insert(index, (serial, finished));
    }

    /// Call it once the tracker has finished a record.
    pub(in super::super) fn wake_committer(&self) {
        // With the lock, the wake cannot fall between the committer's look and its wait.
        drop(self.state.lock());
        self.has_work.notify_one();
    }
}

/// For the committer.
impl Backlog {
    /// Waits until `ready` has something to commit. False once the member is ending.
    pub(super) fn fill(&self, shared: &Shared, ready: &mut VecDeque<Finished>) -> bool {
        let mut state = self.state.lock();
        while ready.is_empty() && !state.is_closed {
            shared.with_tracker(|tracker| state.take_ready(tracker, ready));
            if ready.is_empty() {
                state.last_error = None;
                self.has_work.wait_for(&mut state, IDLE_INTERVAL);
            } else {
                shared.wake_member();
            }
        }
        !state.is_closed
    }

    pub(super) fn note_commit(&self, shared: &Shared, positions: &[(&Origin, i64)]) {
        let mut state = self.state.lock();
        for (origin, position) in positions.iter().filter(|(origin, _)| !origin.is_given_up()) {
            shared.with_tracker(|tracker| tracker.note_commit(origin.id, *position));
        }
        state.last_error = None;
        self.has_committed.notify_all();
    }

    pub(super) fn note_abort(&self, error: &KafkaError) {
        let mut state = self.state.lock();
        state.last_error = error.rdkafka_error_code();
        state.rebalance_aborts += u64::from(is_rebalance(error));
        self.has_committed.notify_all();
    }

    pub(super) fn note_failure(&self, cause: String) {
        let mut state = self.state.lock();
        state.failure = Some(cause);
        state.last_error = Some(RDKafkaErrorCode::Fatal);
        self.has_committed.notify_all();
    }

    /// Has the record's partition go back to it. Everything before it has been committed.
    pub(super) fn note_refusal(&self, refused: &Finished, refusal: Refusal) {
        let Finished { origin, next_offset, refusals, .. } = refused;
        let mut state = self.state.lock();
        if origin.is_given_up() {
            return;
        }
        state.give_up(origin.id);
        state.rewinds.push((Arc::clone(origin), next_offset - 1));
        // One that is still here belongs to a record that another member has run.
        state.refusals.retain(|(topic, number, _), _| {
            (topic.as_str(), *number) != (origin.topic.as_str(), origin.number)
        });
        let all = refusals.iter().cloned().chain([refusal]).collect();
        state.refusals.insert((origin.topic.to_string(), origin.number, next_offset - 1), all);
        self.has_refusals.store(true, SeqCst);
        self.has_committed.notify_all();
    }
}
