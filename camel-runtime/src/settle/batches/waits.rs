//! Who waits for which batch, so that nothing comes to wait for itself.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;
use parking_lot::Mutex;

use super::{Batch, BatchId, BatchOutcome};
use crate::repository::KeyHash;
use crate::settle::keys::{Consumer, HeldKey, KeyId};
use crate::{CamelError, Exchange, Location, Text};

/// What the aggregators and idempotent consumers of one context know together.
#[derive(Default)]
pub(crate) struct Batches {
    /// The keys whose holders have finished their steps, with all the batches that each waits for.
    waiting_keys: DashMap<ShownKey, Awaited, BuildHasherDefault<AlreadyHashed>>,
    /// Pairs of aggregators: the running batch of the first waits for room in the second. The lock
    /// is also held while a batch begins to wait for others, so that a cycle is seen as it closes.
    room_waits: Mutex<Vec<(AggregatorId, AggregatorId)>>,
}

/// A key with its store's randomly keyed hash of it, which a store in memory has made already.
#[derive(PartialEq, Eq)]
pub(super) struct ShownKey {
    hash: KeyHash,
    id: KeyId,
}

impl ShownKey {
    pub(super) fn of(key: &HeldKey) -> Self {
        Self { hash: key.hash(), id: key.id() }
    }
}

impl Hash for ShownKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

/// Passes on the one `u64` that it is given.
#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |hash| u64::from_ne_bytes(*hash));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Clone)]
pub(super) enum Awaited {
    One(Arc<Batch>),
    Many(Arc<[Arc<Batch>]>),
    /// The holder has been handled or still has steps to run, so it may release the key, and an
    /// ordinary duplicate must wait. A batch cannot, since the holder may be waiting for that batch.
    OnlyByBatches(Arc<[Arc<Batch>]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AggregatorId(u64);

impl AggregatorId {
    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl Batches {
    pub(super) fn show(&self, keys: &[HeldKey], awaited: impl Fn() -> Awaited) {
        for key in keys.iter().filter(|key| key.is_finished()) {
            self.waiting_keys.insert(ShownKey::of(key), awaited());
            key.store().wake_duplicates(&key.key);
        }
    }

    pub(super) fn hide(&self, keys: impl Iterator<Item = ShownKey>) {
        keys.for_each(|key| drop(self.waiting_keys.remove(&key)));
    }

    /// If the holder of `key` is only waiting for batches, `duplicate` joins them all and so shares
    /// its outcome. To wait on its thread instead could keep those batches from filling.
    pub(crate) fn join_holder(
        &self,
        consumer: &Consumer,
        key: &Text,
        duplicate: &mut Exchange,
    ) -> bool {
        let key = ShownKey { hash: consumer.store.hash(key), id: consumer.store.id_of(key) };
        let Some(awaited) = self.waiting_keys.get(&key) else { return false };
        let batches = match &*awaited {
            Awaited::One(batch) => std::slice::from_ref(batch),
            Awaited::OnlyByBatches(_) if !duplicate.is_in_batch() => return false,
            Awaited::Many(batches) | Awaited::OnlyByBatches(batches) => batches,
        };
        let pending = duplicate.ledger.open();
        for batch in batches {
            pending.batches.join(batch, pending.now);
        }
        true
    }

    /// Notes that `input` is about to wait for room in `aggregator`. `None` means that it must not,
    /// because only the end of the batch that `input` belongs to could make room.
    pub(crate) fn wait_for_room(
        &self,
        input: &Exchange,
        aggregator: AggregatorId,
    ) -> Option<RoomWait<'_>> {
        let Some(own) = input.ledger.get().and_then(|pending| pending.batches.aggregator) else {
            return Some(RoomWait { context: self, pair: None });
        };
        let mut waits = self.room_waits.lock();
        let mut reached = vec![aggregator];
        let mut explored = 0;
        while let Some(&next) = reached.get(explored) {
            explored += 1;
            for (_, awaited) in waits.iter().filter(|(waiting, _)| *waiting == next) {
                if !reached.contains(awaited) {
                    reached.push(*awaited);
                }
            }
        }
        if reached.contains(&own) {
            return None;
        }
        waits.push((own, aggregator));
        Some(RoomWait { context: self, pair: Some((own, aggregator)) })
    }
}

/// Lasts as long as an input waits for room.
pub(crate) struct RoomWait<'a> {
    context: &'a Batches,
    pair: Option<(AggregatorId, AggregatorId)>,
}

impl Drop for RoomWait<'_> {
    fn drop(&mut self) {
        let Some(pair) = self.pair else { return };
        let mut waits = self.context.room_waits.lock();
        if let Some(place) = waits.iter().position(|wait| *wait == pair) {
            waits.swap_remove(place);
        }
    }
}

/// Lets concurrent duplicates find some keys, for as long as their holder waits for batches.
pub(crate) struct WaitingKeys {
    context: Arc<Batches>,
    keys: Vec<ShownKey>,
    /// Stands for all the holder's batches, if there are too many for each duplicate to join.
    all_batches: Option<Arc<Batch>>,
}

const MAX_JOINED_SINGLY: usize = 8;

impl WaitingKeys {
    pub(in crate::settle) fn show(
        keys: &[HeldKey],
        batches: &[Arc<Batch>],
        only_to_batches: bool,
    ) -> Option<Self> {
        let ids: Vec<ShownKey> =
            keys.iter().filter(|key| key.is_finished()).map(ShownKey::of).collect();
        let context = batches.iter().find_map(|batch| batch.context.clone());
        let context = context.filter(|_| !ids.is_empty())?;
        let awaited = if only_to_batches { Awaited::OnlyByBatches } else { Awaited::Many };
        let all_batches = (batches.len() > MAX_JOINED_SINGLY && !only_to_batches).then(|| {
            let all = Batch::new(None);
            all.state.lock().waits_for = batches.to_vec();
            all
        });
        let batches = all_batches.as_ref().map_or(batches, std::slice::from_ref);
        let awaited = awaited(batches.into());
        context.show(keys, || awaited.clone());
        Some(Self { context, keys: ids, all_batches })
    }

    pub(in crate::settle) fn end(self, outcome: &BatchOutcome) {
        self.set_outcome(outcome.clone());
    }

    fn set_outcome(&self, outcome: BatchOutcome) {
        if let Some(all) = &self.all_batches {
            _ = all.outcome.set(outcome);
        }
    }
}

impl Drop for WaitingKeys {
    fn drop(&mut self) {
        self.context.hide(self.keys.drain(..));
        self.set_outcome(BatchOutcome::Failed(CamelError::Cancelled, Location::NOWHERE));
    }
}

/// Notes that the batch `own` waits for `batches`, and returns those that it can wait for.
///
/// A batch that is a duplicate of another's input waits for that other batch, and two can do so for
/// each other. The steps of a batch that waits are over, so waiting for it can be replaced by
/// waiting for whatever it waits for.
pub(super) fn without_cycles(own: &Arc<Batch>, mut batches: Vec<Arc<Batch>>) -> Vec<Arc<Batch>> {
    let _one_at_a_time = own.context.as_ref().map(|context| context.room_waits.lock());
    let mut seen = HashSet::from([own.id]);
    let mut safe = Vec::new();
    while let Some(batch) = batches.pop() {
        if !seen.insert(batch.id) {
            continue;
        }
        if leads_to(&batch, own.id) {
            batches.extend_from_slice(&batch.state.lock().waits_for);
        } else {
            safe.push(batch);
        }
    }
    safe.reverse();
    own.state.lock().waits_for.clone_from(&safe);
    safe
}

fn leads_to(first: &Batch, last: BatchId) -> bool {
    let mut seen = HashSet::new();
    let mut next = first.state.lock().waits_for.clone();
    while let Some(batch) = next.pop() {
        if batch.id == last {
            return true;
        }
        if seen.insert(batch.id) {
            next.extend_from_slice(&batch.state.lock().waits_for);
        }
    }
    false
}

impl Exchange {
    /// For an input of a batch that is about to wait for a key. That batch may hold the key, and
    /// need one that the input has finished with.
    pub(in crate::settle) fn show_keys_to_batches(&self) -> Option<WaitingKeys> {
        let pending = self.ledger.get()?;
        WaitingKeys::show(&pending.keys.held, pending.batches.list(), true)
    }

    /// Whether it is a batch, or a part or copy of one.
    fn is_in_batch(&self) -> bool {
        self.ledger.get().is_some_and(|pending| pending.batches.aggregator.is_some())
    }

    /// Whether a key that it finds in flight may be held for its own message: by an input of its
    /// batch, by a batch that it has joined, or by a sibling. Failing would then only lead to the
    /// same meeting again.
    pub(crate) fn may_meet_own_key(&self) -> bool {
        self.runs_beside_relatives || self.is_in_batch() || self.awaits_batches()
    }
}
