//! An aggregator's open batches, and when each is complete.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::engine::activity::{Activity, Phase, Work};
use crate::exchange::TraceContext;
use crate::settle::{AggregatorId, BatchInputs, Batches};
use crate::steps::combine::{Combine, Combiner};
use crate::{CamelError, Exchange, Setup, Text};

/// Inputs wait while this many batches are waiting to run.
const MAX_COMPLETE: usize = 2;

/// A table with room for no more groups than this is searched one by one.
const MAX_SCANNED: usize = 4;

/// When the open groups together hold more bytes than this, the largest is completed.
const MAX_OPEN_BYTES: usize = 256 << 20;

/// The longest completion timeout while the route is flushing. It is not zero, because a split that
/// is still running would then make a batch of each part.
const LINGER: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) size: Option<usize>,
    pub(super) timeout: Duration,
    pub(super) max_age: Option<Duration>,
    pub(super) groups: usize,
}

pub(super) struct Groups {
    state: Mutex<State>,
    limits: Limits,
    pub(super) combine: Combine,
    pub(super) activity: Arc<Activity>,
    id: AggregatorId,
    batches: Arc<Batches>,
    has_complete: Notify,
    has_room: Notify,
}

#[derive(Default)]
struct State {
    open: HashMap<Text, Group>,
    open_bytes: usize,
    opened: u64,
    complete: VecDeque<Complete>,
}

/// A group, with its key and what completed it.
pub(super) type Complete = (Text, Group, &'static str);

pub(super) struct Group {
    pub(super) combiner: Combiner,
    pub(super) inputs: BatchInputs,
    /// Numbers the groups in the order in which they were opened, to break ties between them.
    number: u64,
    first_input: Instant,
    last_input: Instant,
    pub(super) is_redeliverable: bool,
    /// The trace of the group's first input. `None` once an input from another trace has joined.
    pub(super) trace: Option<Arc<TraceContext>>,
    pub(super) work: Work,
}

impl Groups {
    pub(super) fn new(limits: Limits, combine: Combine, setup: &Setup) -> Self {
        Self {
            state: Mutex::default(),
            limits,
            combine,
            activity: setup.activity(),
            id: AggregatorId::unique(),
            batches: setup.resources.shared(),
            has_complete: Notify::new(),
            has_room: Notify::new(),
        }
    }

    /// Adds `input` to its group. False if the input must first [`Self::wait_for_room`].
    pub(super) fn try_add(
        &self,
        key: &Text,
        is_last: bool,
        may_wait: bool,
        input: &mut Exchange,
    ) -> Result<bool, CamelError> {
        let State { open, open_bytes, opened, complete } = &mut *self.state.lock();
        if may_wait && complete.len() >= MAX_COMPLETE {
            return Ok(false);
        }
        let has_max_groups = open.len() >= self.limits.groups;
        // Many aggregators have one group, and to compare its key is quicker than to hash it.
        let found = if open.capacity() <= MAX_SCANNED {
            open.iter_mut().find_map(|(held, group)| (held == key).then_some(group))
        } else {
            open.get_mut(key)
        };
        let group = match found {
            Some(group) => {
                group.combiner.add(&self.combine, &input.input)?;
                group
            }
            None if has_max_groups => {
                return Err(CamelError::LimitExceeded(
                    format!("the aggregator has its `max_groups` of {} open", self.limits.groups)
                        .into(),
                ));
            }
            None => {
                *opened += 1;
                open.entry(key.clone()).or_insert(self.open_with(input, *opened)?)
            }
        };
        *open_bytes += input.input.body.loaded_len();
        group.last_input = Instant::now();
        group.is_redeliverable &= input.is_redeliverable;
        group
            .trace
            .take_if(|held| input.trace().is_none_or(|own| own.trace_id() != held.trace_id()));
        group.inputs.add(input);

        let is_full = Some(group.combiner.count) == self.limits.size || group.combiner.is_full();
        let completed = if is_full || is_last {
            open.remove_entry(key)
        } else if *open_bytes > MAX_OPEN_BYTES {
            let largest = open
                .iter()
                .max_by_key(|(_, group)| (group.combiner.bytes, group.number))
                .map(|(key, _)| key.clone());
            largest.and_then(|key| open.remove_entry(&key))
        } else {
            None
        };
        if let Some((key, group)) = completed {
            *open_bytes -= group.combiner.bytes;
            complete.push_back((key, group, if is_last { "predicate" } else { "size" }));
            self.has_complete.notify_one();
        }
        Ok(true)
    }

    fn open_with(&self, input: &Exchange, number: u64) -> Result<Group, CamelError> {
        let mut combiner = Combiner::default();
        combiner.add(&self.combine, &input.input)?;
        let work = Work::begin(Arc::clone(&self.activity));
        let now = Instant::now();
        Ok(Group {
            combiner,
            inputs: BatchInputs::new(&self.batches, self.id),
            number,
            first_input: now,
            last_input: now,
            is_redeliverable: true,
            trace: input.trace().cloned(),
            work,
        })
    }

    /// Waits until there may be room for `input`. Returns false at once if `input` belongs to a
    /// batch that this aggregator is itself waiting for. Waiting would then deadlock, so the input
    /// must be let in although there is no room.
    pub(super) async fn wait_for_room(&self, input: &Exchange) -> bool {
        let Some(_waiting) = self.batches.wait_for_room(input, self.id) else { return false };
        let freed = self.has_room.notified();
        if self.state.lock().complete.len() >= MAX_COMPLETE {
            freed.await;
        }
        true
    }

    /// Waits for a complete group.
    pub(super) async fn next_complete(&self, next_sweep: &mut Instant) -> Complete {
        loop {
            self.activity.until(|now| !now.is(Phase::Stopped)).await;
            let is_stopping = self.activity.is_flushing();
            if is_stopping || *next_sweep <= Instant::now() {
                *next_sweep = self.sweep(is_stopping);
            }
            let complete = self.state.lock().complete.pop_front();
            if let Some(complete) = complete {
                self.has_room.notify_waiters();
                return complete;
            }
            tokio::select! {
                biased;
                () = self.has_complete.notified() => {}
                () = sleep_until(*next_sweep) => {}
                () = self.activity.until(Activity::is_flushing), if !is_stopping => {}
            }
        }
    }

    /// Completes the groups that have timed out or reached their `max_age`, in the order in which
    /// they did. Returns the earliest time at which another can.
    fn sweep(&self, is_stopping: bool) -> Instant {
        let (timeout, cause) = if is_stopping {
            (LINGER.min(self.limits.timeout), "stop")
        } else {
            (self.limits.timeout, "timeout")
        };
        let deadline = |first_input: Instant, last_input: Instant| match self.limits.max_age {
            Some(age) if first_input + age < last_input + timeout => (first_input + age, "age"),
            _ => (last_input + timeout, cause),
        };
        let due_at = |group: &Group| deadline(group.first_input, group.last_input).0;
        let State { open, open_bytes, complete, .. } = &mut *self.state.lock();
        let now = Instant::now();
        let mut due: Vec<(Text, Group)> =
            open.extract_if(|_, group| due_at(group) <= now).collect();
        *open_bytes -= due.iter().map(|(_, group)| group.combiner.bytes).sum::<usize>();
        due.sort_by_key(|(_, group)| (due_at(group), group.number));
        complete.extend(due.into_iter().map(|(key, group)| {
            let (_, cause) = deadline(group.first_input, group.last_input);
            (key, group, cause)
        }));
        // A group that is opened after this sweep is due no sooner than one that is opened now.
        open.values().map(due_at).min().unwrap_or(deadline(now, now).0)
    }
}
