//! The records that have been received and not settled: which may run, and what may be committed.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::backend::broker::Content;

#[derive(Clone, Copy)]
pub(super) struct RecordId {
    pub(super) partition: i32,
    /// The record's number in order of arrival. Unlike an offset it is never reused, so it tells a
    /// record from the copy that is fetched after a rebalance.
    serial: u64,
    /// The record's ordering group: the hash of its key, or zero if the route has one thread.
    /// Records of one partition and lane run one at a time, in order.
    lane: Option<u64>,
}

pub(super) struct Record {
    pub(super) id: RecordId,
    pub(super) content: Content,
    /// When the record may run again, if it has failed.
    pub(super) due: Option<Instant>,
}

#[derive(Default)]
pub(super) struct OffsetTracker {
    partitions: HashMap<i32, Partition>,
    ready: VecDeque<Record>,
    delayed: BTreeMap<(Instant, u64), Record>,
    serials: u64,
    /// How many records are unsettled, or wait for a commit.
    held: usize,
}

#[derive(Default)]
struct Partition {
    /// The offsets of the unsettled records, by serial.
    unsettled: BTreeMap<u64, i64>,
    after_last: i64,
    stored: Option<i64>,
    lanes: HashMap<u64, Lane>,
    running: usize,
    is_being_revoked: bool,
    commit_watchers: Vec<(i64, oneshot::Sender<()>)>,
}

struct Lane {
    turn: u64,
    waiting: BTreeMap<u64, Record>,
}

impl OffsetTracker {
    pub(super) fn held(&self) -> usize {
        self.held
    }

    /// Whether any record is ready, and how many retries are waiting. If either increases, the task
    /// that feeds the route must be woken.
    pub(super) fn work(&self) -> (bool, usize) {
        (!self.ready.is_empty(), self.delayed.len())
    }

    pub(super) fn receive(
        &mut self,
        partition: i32,
        offset: i64,
        lane: Option<u64>,
        content: Content,
    ) {
        self.serials += 1;
        self.held += 1;
        let known = self.partitions.entry(partition).or_default();
        known.unsettled.insert(self.serials, offset);
        known.after_last = offset + 1;
        self.enqueue(Record {
            id: RecordId { partition, serial: self.serials, lane },
            content,
            due: None,
        });
    }

    fn enqueue(&mut self, record: Record) {
        let RecordId { partition, serial, lane } = record.id;
        match self
            .partitions
            .get_mut(&partition)
            .zip(lane)
            .map(|(partition, lane)| partition.lanes.entry(lane))
        {
            Some(Entry::Occupied(lane)) => {
                return drop(lane.into_mut().waiting.insert(serial, record));
            }
            Some(Entry::Vacant(lane)) => {
                _ = lane.insert(Lane { turn: serial, waiting: BTreeMap::new() });
            }
            None => {}
        }
        self.schedule(record);
    }

    fn schedule(&mut self, record: Record) {
        match record.due {
            Some(due) => _ = self.delayed.insert((due, record.id.serial), record),
            None => self.ready.push_back(record),
        }
    }

    /// The next record to run. If there is none, the error says when the next retry is due.
    pub(super) fn next(&mut self) -> Result<Record, Option<Instant>> {
        loop {
            let retry = self.delayed.first_entry().filter(|retry| retry.key().0 <= Instant::now());
            let record = retry
                .map(std::collections::btree_map::OccupiedEntry::remove)
                .or_else(|| self.ready.pop_front());
            let record = record.ok_or_else(|| self.delayed.keys().next().map(|(due, _)| *due))?;
            if let Some(partition) =
                self.partition_of(record.id).filter(|partition| !partition.is_being_revoked)
            {
                partition.running += 1;
                return Ok(record);
            }
        }
    }

    pub(super) fn may_start(&mut self, id: RecordId) -> bool {
        self.partition_of(id).is_some_and(|partition| !partition.is_being_revoked)
    }

    /// The record's partition, or `None` if it has been revoked since the record arrived.
    fn partition_of(&mut self, id: RecordId) -> Option<&mut Partition> {
        self.partitions
            .get_mut(&id.partition)
            .filter(|partition| partition.unsettled.contains_key(&id.serial))
    }

    /// If this record has its lane's turn, lets the lane's next record run.
    pub(super) fn pass_turn(&mut self, id: RecordId) {
        let Some((partition, key)) = self.partition_of(id).zip(id.lane) else { return };
        let Some(lane) = partition.lanes.get_mut(&key).filter(|lane| lane.turn == id.serial) else {
            return;
        };
        let Some((serial, next)) = lane.waiting.pop_first() else {
            return drop(partition.lanes.remove(&key));
        };
        lane.turn = serial;
        self.schedule(next);
    }

    pub(super) fn finish(&mut self, id: RecordId, commit_watcher: Option<oneshot::Sender<()>>) {
        self.pass_turn(id);
        let Some(partition) = self.partition_of(id) else { return };
        partition.running -= 1;
        match partition.unsettled.remove(&id.serial).zip(commit_watcher) {
            Some(watcher) => partition.commit_watchers.push(watcher),
            None => self.held -= 1,
        }
    }

    pub(super) fn retry(&mut self, record: Record) {
        let id = record.id;
        let Some(partition) = self.partition_of(id) else { return };
        partition.running -= 1;
        let has_turn = id
            .lane
            .and_then(|lane| partition.lanes.get(&lane))
            .is_some_and(|lane| lane.turn == id.serial);
        self.enqueue(record);
        // The turn goes to the lane's oldest record. That is this one, unless an earlier record has
        // failed with its batch.
        if has_turn {
            self.pass_turn(id);
        }
    }

    /// For each partition whose position has changed: its number, the offset of its first unsettled
    /// record, and whether that may be lower than the committed offset.
    pub(super) fn new_positions(&mut self) -> Vec<(i32, i64, bool)> {
        let moved = |(number, partition): (&i32, &mut Partition)| {
            let position =
                partition.unsettled.values().next().copied().unwrap_or(partition.after_last);
            let before = partition.stored.replace(position);
            (before != Some(position)).then_some((
                *number,
                position,
                before.is_none_or(|before| before > position),
            ))
        };
        self.partitions.iter_mut().filter_map(moved).collect()
    }

    /// The stored positions whose commit an exchange is waiting for.
    pub(super) fn awaited_commits(&self) -> Vec<(i32, i64)> {
        let awaited = |(number, partition): (&i32, &Partition)| {
            let stored = partition.stored?;
            partition
                .commit_watchers
                .iter()
                .any(|(offset, _)| *offset < stored)
                .then_some((*number, stored))
        };
        self.partitions.iter().filter_map(awaited).collect()
    }

    pub(super) fn note_commit(&mut self, partition: i32, position: i64) {
        let Some(partition) = self.partitions.get_mut(&partition) else { return };
        for (_, watcher) in
            partition.commit_watchers.extract_if(.., |(offset, _)| *offset < position)
        {
            _ = watcher.send(());
            self.held -= 1;
        }
    }

    /// Stops starting records of these partitions, and returns whether any are still running.
    pub(super) fn begin_revoking(&mut self, partitions: &[i32]) -> bool {
        let mut running = 0;
        for (_, partition) in
            self.partitions.iter_mut().filter(|(number, _)| partitions.contains(number))
        {
            partition.is_being_revoked = true;
            running += partition.running;
        }
        running > 0
    }

    pub(super) fn revoke(&mut self, partitions: &[i32]) {
        for partition in partitions.iter().filter_map(|number| self.partitions.remove(number)) {
            self.held -= partition.unsettled.len() + partition.commit_watchers.len();
        }
        self.ready.retain(|record| !partitions.contains(&record.id.partition));
        self.delayed.retain(|_, record| !partitions.contains(&record.id.partition));
    }
}
