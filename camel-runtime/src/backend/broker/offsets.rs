//! For a server that keeps a position in each partition of a log, and not a state for each message.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};

use slab::Slab;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Content, ResolvedOptions};
use crate::HandBack;
use crate::backend::PartitionOrder;
use crate::backend::redelivery::{MAX_WAIT, RedeliveryDelay};

/// The records that have been received and not settled: which may run, and what may be committed.
///
/// A reader asks for [`room`](Self::room) and fills it by [`receive`](Self::receive). A task takes
/// each [`next_record`](Self::next_record) to the route, and ends it with [`finish`](Self::finish)
/// or [`retry`](Self::retry). The [`position`](Self::position) of a partition never passes a record
/// that has not finished. The tracker neither locks nor waits, so its owner does both.
///
/// For a route whose `window` keeps the order, the records of a partition [overlap](Self::overlapping).
/// When one fails, the later ones come back too. The partition then runs one record at a time, until
/// one succeeds.
pub struct OffsetTracker {
    prefetch: usize,
    redelivery_delay: RedeliveryDelay,
    partitions: Slab<Partition>,
    ready: VecDeque<Record>,
    delayed: BTreeMap<(Instant, u64), Record>,
    serials: u64,
    /// How many records are unsettled, or wait for a commit.
    held: usize,
    has_new_room: bool,
    overlaps: bool,
}

/// A partition, from [`OffsetTracker::assign`] until [`OffsetTracker::revoke`]. After that the id
/// may be given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionId(usize);

/// One receipt of a record. Once its partition is revoked, the tracker ignores it.
#[derive(Clone, Copy, Debug)]
pub struct RecordId {
    partition: PartitionId,
    /// The record's number in order of arrival. Unlike an offset it is never reused, so it tells a
    /// record from the copy that is fetched after a rebalance.
    serial: u64,
    lane: Option<u64>,
}

/// A record as the server delivered it.
pub struct Fetched {
    /// Its place in its partition.
    pub offset: i64,
    /// Records of one partition and lane run one at a time, in order. One with no lane waits for
    /// no other.
    pub lane: Option<u64>,
    /// What the route is given.
    pub content: Content,
}

/// A record whose turn has come.
pub struct Record {
    /// What the tracker knows it by.
    pub id: RecordId,
    /// What the route is given.
    pub content: Content,
    /// For [`Acknowledgement::order`](crate::Acknowledgement::order), if it overlaps with others.
    pub order: Option<PartitionOrder>,
    /// When the record may run again, if it has failed.
    due: Option<Instant>,
    /// How many outages in a row it has met.
    outages: u32,
}

#[derive(Default)]
struct Partition {
    /// By serial.
    unsettled: BTreeMap<u64, Unsettled>,
    /// That of the records which overlap now.
    order: PartitionOrder,
    /// How many of those are in the route, and have not been set aside.
    overlapping: usize,
    next_offset: Option<i64>,
    committed: Option<i64>,
    lanes: HashMap<u64, Lane>,
    running: usize,
    is_being_revoked: bool,
    commit_watchers: Vec<(i64, oneshot::Sender<()>)>,
    /// The reader has found no room, and wants to be woken when no more than this many are held.
    low_water: Option<usize>,
}

struct Unsettled {
    offset: i64,
    arrival: Instant,
    is_overlapping: bool,
}

/// The turn of a lane that is waiting for its overlapping records to end. No record has this serial.
const NOBODY: u64 = 0;

struct Lane {
    turn: u64,
    waiting: BTreeMap<u64, Record>,
}

impl Partition {
    fn held(&self) -> usize {
        self.unsettled.len() + self.commit_watchers.len()
    }

    fn position(&self) -> Option<i64> {
        self.unsettled.values().next().map(|first| first.offset).or(self.next_offset)
    }

    fn reaches_low_water(&mut self) -> bool {
        let held = self.held();
        self.low_water.take_if(|low_water| held <= *low_water).is_some()
    }
}

/// For the reader.
impl OffsetTracker {
    /// A tracker with no partitions.
    #[must_use]
    pub fn new(options: ResolvedOptions) -> Self {
        Self {
            prefetch: options.prefetch.into(),
            redelivery_delay: options.redelivery_delay,
            partitions: Slab::new(),
            ready: VecDeque::new(),
            delayed: BTreeMap::new(),
            serials: 0,
            held: 0,
            has_new_room: false,
            overlaps: false,
        }
    }

    /// Lets the records of a partition run together, for a route that keeps them in order itself. They
    /// must all have the same lane.
    #[must_use]
    pub fn overlapping(self, overlaps: bool) -> Self {
        Self { overlaps, ..self }
    }

    /// Adds a partition.
    pub fn assign(&mut self) -> PartitionId {
        PartitionId(self.partitions.insert(Partition::default()))
    }

    /// How many more records the partition may receive now.
    ///
    /// One partition may hold the whole prefetch, since a batch can need that many. Together they
    /// hold twice the prefetch, so that one which is stuck leaves the others as much again. Beyond
    /// that each may still hold an equal share of the prefetch, or one record, so none ever starves.
    pub fn room(&mut self, id: PartitionId) -> usize {
        let share = (self.prefetch / self.partitions.len().max(1)).max(1);
        let unused = (2 * self.prefetch).saturating_sub(self.held);
        let Some(partition) = self.partitions.get_mut(id.0) else { return 0 };
        let held = partition.held();
        let room = unused.max(share.saturating_sub(held)).min(self.prefetch.saturating_sub(held));
        partition.low_water = (room == 0).then_some(held / 2);
        room
    }

    /// Whether, since the last call, a partition that had no room has settled half of its records.
    /// The reader should then be woken.
    pub fn take_new_room(&mut self) -> bool {
        std::mem::take(&mut self.has_new_room)
    }

    /// Adds records, in the order of the partition.
    pub fn receive(&mut self, id: PartitionId, records: impl IntoIterator<Item = Fetched>) {
        let now = Instant::now();
        for Fetched { offset, lane, content } in records {
            let Some(partition) = self.partitions.get_mut(id.0) else { return };
            self.serials += 1;
            self.held += 1;
            partition
                .unsettled
                .insert(self.serials, Unsettled { offset, arrival: now, is_overlapping: false });
            partition.next_offset = Some(offset + 1);
            // Reading starts at the committed position, so there is nothing before this to commit.
            partition.committed.get_or_insert(offset);
            let id = RecordId { partition: id, serial: self.serials, lane };
            let overlaps = self.overlaps && partition.lanes.is_empty();
            let order = overlaps.then(|| partition.order.at(id.serial));
            let record = Record { id, content, order, due: None, outages: 0 };
            if overlaps { self.ready.push_back(record) } else { self.enqueue(record) }
        }
    }

    /// Notes that every record before `offset` has been received. The offsets since the last record
    /// held nothing for the route, as with the markers of a transaction.
    pub fn skip_to(&mut self, id: PartitionId, offset: i64) {
        if let Some(partition) = self.partitions.get_mut(id.0) {
            partition.next_offset = Some(offset);
        }
    }

    /// Where reading goes on, or `None` if nothing has been read.
    #[must_use]
    pub fn next_offset(&self, id: PartitionId) -> Option<i64> {
        self.partitions.get(id.0)?.next_offset
    }

    /// When the oldest unsettled record arrived.
    #[must_use]
    pub fn oldest_arrival(&self) -> Option<Instant> {
        let firsts = self.partitions.iter().filter_map(|(_, all)| all.unsettled.values().next());
        firsts.map(|first| first.arrival).min()
    }

    /// Stops starting records of these partitions, and returns whether any are still running.
    pub fn begin_revoking(&mut self, ids: &[PartitionId]) -> bool {
        let mut running = 0;
        for id in ids {
            if let Some(partition) = self.partitions.get_mut(id.0) {
                partition.is_being_revoked = true;
                running += partition.running;
            }
        }
        running > 0
    }

    /// Forgets these partitions and their records.
    pub fn revoke(&mut self, ids: &[PartitionId]) {
        for partition in ids.iter().filter_map(|id| self.partitions.try_remove(id.0)) {
            self.held -= partition.held();
        }
        self.ready.retain(|record| self.partitions.contains(record.id.partition.0));
        self.delayed.retain(|_, record| self.partitions.contains(record.id.partition.0));
    }
}

/// For running records.
impl OffsetTracker {
    /// Whether any record is ready, and how many retries are waiting. If either increases, the task
    /// that feeds the route must be woken.
    #[must_use]
    pub fn work(&self) -> (bool, usize) {
        (!self.ready.is_empty(), self.delayed.len())
    }

    /// The next record to run.
    ///
    /// # Errors
    /// If there is none, the error says when the next retry is due.
    pub fn next_record(&mut self) -> Result<Record, Option<Instant>> {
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
                if record.order.is_some()
                    && let Some(unsettled) = partition.unsettled.get_mut(&record.id.serial)
                {
                    unsettled.is_overlapping = true;
                    partition.overlapping += 1;
                }
                return Ok(record);
            }
        }
    }

    /// False once the record's partition is going to another consumer.
    pub fn may_start(&mut self, id: RecordId) -> bool {
        self.partition_of(id).is_some_and(|partition| !partition.is_being_revoked)
    }

    /// If this record has its lane's turn, lets the lane's next record run.
    pub fn pass_turn(&mut self, id: RecordId) {
        if !self.overlaps {
            return self.pass_turn_of(id.serial, id);
        }
        self.stop_overlapping(id);
        let Some((partition, key)) = self.partitions.get_mut(id.partition.0).zip(id.lane) else {
            return;
        };
        if let Entry::Occupied(lane) = partition.lanes.entry(key)
            && lane.get().turn == id.serial
        {
            partition.order = PartitionOrder::default();
            let overlap = |(serial, record)| Record {
                order: Some(partition.order.at(serial)),
                due: None,
                ..record
            };
            self.ready.extend(lane.remove().waiting.into_iter().map(overlap));
        }
    }

    /// Notes that the record no longer overlaps. If it was the last that its lane waited for, the
    /// lane's oldest record runs.
    fn stop_overlapping(&mut self, id: RecordId) {
        let Some(partition) = self.partition_of(id) else { return };
        if let Some(unsettled) = partition.unsettled.get_mut(&id.serial) {
            partition.overlapping -= usize::from(std::mem::take(&mut unsettled.is_overlapping));
        }
        if partition.overlapping == 0 {
            self.pass_turn_of(NOBODY, id);
        }
    }

    /// Has the records after this one come back, and wait in its lane with those that have not begun.
    fn withdraw_after(&mut self, id: RecordId) {
        let Some((partition, key)) = self.partitions.get_mut(id.partition.0).zip(id.lane) else {
            return;
        };
        partition.order.at(id.serial).fail();
        if let Entry::Vacant(lane) = partition.lanes.entry(key) {
            let (own, others): (VecDeque<Record>, _) =
                self.ready.drain(..).partition(|record| record.id.partition == id.partition);
            self.ready = others;
            let waiting =
                own.into_iter().map(|record| (record.id.serial, Record { order: None, ..record }));
            lane.insert(Lane { turn: NOBODY, waiting: waiting.collect() });
        }
    }

    /// If `turn` is that of this record's lane, lets the lane's oldest record run.
    fn pass_turn_of(&mut self, turn: u64, id: RecordId) {
        let Some((partition, key)) = self.partition_of(id).zip(id.lane) else { return };
        let Some(lane) = partition.lanes.get_mut(&key).filter(|lane| lane.turn == turn) else {
            return;
        };
        let Some((serial, next)) = lane.waiting.pop_first() else {
            return drop(partition.lanes.remove(&key));
        };
        lane.turn = serial;
        self.schedule(next);
    }

    /// Settles a record. A `commit_watcher` is told when a commit has passed the record, which
    /// takes up room until then.
    pub fn finish(&mut self, id: RecordId, commit_watcher: Option<oneshot::Sender<()>>) {
        self.pass_turn(id);
        let Some(partition) = self.partition_of(id) else { return };
        partition.running -= 1;
        if let Some((Unsettled { offset, .. }, watcher)) =
            partition.unsettled.remove(&id.serial).zip(commit_watcher)
        {
            return partition.commit_watchers.push((offset, watcher));
        }
        self.has_new_room |= partition.reaches_low_water();
        self.held -= 1;
    }

    /// Has a record run again, after the wait that [`RedeliveryDelay`] gives for `reason`. With no
    /// reason it waits for the plain delay.
    pub fn retry(&mut self, mut record: Record, reason: Option<&HandBack>) {
        let delay = self.redelivery_delay;
        let wait =
            reason.map_or(delay.0.min(MAX_WAIT), |reason| delay.after(reason, record.outages));
        let is_outage = reason.is_some_and(|reason| !reason.counts_as_attempt());
        // A record that only comes back behind another has not failed.
        if !record.order.take().is_some_and(|order| order.is_behind_failure()) {
            record.due = Some(Instant::now() + wait);
            record.outages = if is_outage { record.outages.saturating_add(1) } else { 0 };
        }

        let id = record.id;
        let Some(partition) = self.partition_of(id) else { return };
        partition.running -= 1;
        let has_turn = id
            .lane
            .and_then(|lane| partition.lanes.get(&lane))
            .is_some_and(|lane| lane.turn == id.serial);
        if self.overlaps {
            self.withdraw_after(id);
        }
        self.enqueue(record);
        self.stop_overlapping(id);
        // The turn goes to the lane's oldest record. That is this one, unless an earlier record has
        // failed with its batch.
        if has_turn {
            self.pass_turn_of(id.serial, id);
        }
    }

    fn enqueue(&mut self, record: Record) {
        let RecordId { partition, serial, lane } = record.id;
        match self
            .partitions
            .get_mut(partition.0)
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

    /// The record's partition, or `None` if it has been revoked since the record arrived.
    fn partition_of(&mut self, id: RecordId) -> Option<&mut Partition> {
        self.partitions
            .get_mut(id.partition.0)
            .filter(|partition| partition.unsettled.contains_key(&id.serial))
    }
}

/// For committing.
impl OffsetTracker {
    /// What may be committed: the offset of the first unsettled record, or else the next offset.
    #[must_use]
    pub fn position(&self, id: PartitionId) -> Option<i64> {
        self.partitions.get(id.0)?.position()
    }

    /// The partition, serial and offset of a record that is unsettled. Serials grow in order of arrival.
    #[must_use]
    pub fn place_of(&self, id: RecordId) -> Option<(PartitionId, u64, i64)> {
        let unsettled = self.partitions.get(id.partition.0)?.unsettled.get(&id.serial)?;
        Some((id.partition, id.serial, unsettled.offset))
    }

    /// The serial of the partition's first record that is unsettled.
    #[must_use]
    pub fn first_unsettled(&self, id: PartitionId) -> Option<u64> {
        self.partitions.get(id.0)?.unsettled.keys().next().copied()
    }

    /// The position, unless the server is known to have it.
    #[must_use]
    pub fn uncommitted(&self, id: PartitionId) -> Option<i64> {
        let partition = self.partitions.get(id.0)?;
        partition.position().filter(|position| partition.committed != Some(*position))
    }

    /// Whether the partition has no room, and committing its position would make some.
    #[must_use]
    pub fn awaits_commit(&self, id: PartitionId) -> bool {
        self.partitions.get(id.0).is_some_and(|partition| {
            let position = partition.position();
            partition.low_water.is_some()
                && partition.commit_watchers.iter().any(|(offset, _)| Some(*offset) < position)
        })
    }

    /// Notes that the server has confirmed a commit, and tells the watchers that it has passed.
    pub fn note_commit(&mut self, id: PartitionId, position: i64) {
        let Some(partition) = self.partitions.get_mut(id.0) else { return };
        partition.committed = Some(position);
        for (_, watcher) in
            partition.commit_watchers.extract_if(.., |(offset, _)| *offset < position)
        {
            _ = watcher.send(());
            self.held -= 1;
        }
        self.has_new_room |= partition.reaches_low_water();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Message;

    fn tracker(prefetch: u16) -> OffsetTracker {
        let redelivery_delay = RedeliveryDelay(Duration::ZERO);
        OffsetTracker::new(ResolvedOptions { prefetch, redelivery_delay })
    }

    /// Gives the partition as many records as it has room for, and returns their number.
    fn fill(tracker: &mut OffsetTracker, id: PartitionId) -> usize {
        let room = tracker.room(id);
        let offsets = (tracker.next_offset(id).unwrap_or(0)..).take(room);
        let content = || Content::Message(Message::new(""));
        tracker
            .receive(id, offsets.map(|offset| Fetched { offset, lane: None, content: content() }));
        room
    }

    #[test]
    fn stuck_partitions_leave_room_for_the_others_within_a_bound() {
        let mut tracker = tracker(12);
        let ids = [(); 4].map(|()| tracker.assign());
        assert_eq!(ids.map(|id| fill(&mut tracker, id)), [12, 12, 3, 3]);
        assert_eq!(ids.map(|id| tracker.room(id)), [0; 4]);
        tracker.revoke(&ids[..2]);
        assert_eq!(tracker.room(ids[2]), 9);
    }

    #[test]
    fn the_reader_is_woken_once_when_half_have_settled() {
        let mut tracker = tracker(4);
        let id = tracker.assign();
        assert_eq!([fill(&mut tracker, id), fill(&mut tracker, id)], [4, 0]);
        let wakes = [(); 4].map(|()| {
            let record = tracker.next_record().unwrap();
            tracker.finish(record.id, None);
            tracker.take_new_room()
        });
        assert_eq!(wakes, [false, true, false, false]);
    }

    #[test]
    fn after_a_failure_overlapping_records_come_back_and_run_again_in_order() {
        let mut tracker = tracker(10).overlapping(true);
        let id = tracker.assign();
        let fetched = |offset| Fetched {
            offset,
            lane: Some(0),
            content: Content::Message(Message::new(offset)),
        };
        let all_ready = |tracker: &mut OffsetTracker| -> Vec<Record> {
            std::iter::from_fn(|| tracker.next_record().ok()).collect()
        };
        let serials =
            |records: &[Record]| records.iter().map(|it| it.id.serial).collect::<Vec<_>>();
        tracker.receive(id, (0..3).map(fetched));
        let [first, failed, later] = all_ready(&mut tracker).try_into().ok().unwrap();
        tracker.receive(id, [fetched(3)]);
        tracker.retry(failed, None);
        tracker.receive(id, [fetched(4)]);
        let is_behind = [&first, &later].map(|it| it.order.as_ref().unwrap().is_behind_failure());
        assert_eq!(is_behind, [false, true]);
        tracker.retry(later, None);
        assert!(all_ready(&mut tracker).is_empty());

        tracker.finish(first.id, None);
        for has_failed in [true, false] {
            let mut alone = all_ready(&mut tracker);
            assert_eq!(serials(&alone), [2]);
            if has_failed {
                tracker.retry(alone.remove(0), None);
            } else {
                tracker.finish(alone[0].id, None);
            }
        }
        let rest = all_ready(&mut tracker);
        assert_eq!((serials(&rest), tracker.position(id)), (vec![3, 4, 5], Some(2)));
        assert!(rest.iter().all(|it| !it.order.as_ref().unwrap().is_behind_failure()));
    }

    #[test]
    fn a_record_of_a_revoked_partition_does_not_settle_its_successor() {
        let mut tracker = tracker(1);
        let old = tracker.assign();
        fill(&mut tracker, old);
        let record = tracker.next_record().unwrap();
        tracker.revoke(&[old]);
        let new = tracker.assign();
        fill(&mut tracker, new);
        tracker.finish(record.id, None);
        assert_eq!((tracker.position(new), tracker.uncommitted(new)), (Some(0), None));
    }
}
