//! The partitions that a member reads. Each has a queue of its own in the client, which stops
//! fetching a partition whose queue is full. So a partition is held back by not being polled, and
//! never by pausing it, which would discard what has been fetched.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::events::{Client, Events};
use super::records;
use super::shared::Shared;
use crate::Text;
use crate::backend::broker::{Fetched, OffsetTracker, PartitionId};

/// The most records that one partition gives before the next has its turn.
const MAX_BATCH: usize = 64;
/// How long a partition whose fetch has failed waits before it is fetched again.
const REFETCH_DELAY: Duration = Duration::from_secs(1);
/// A fetch that succeeds with no records gives no sign, so this long with no error counts as success.
const RECOVERY_TIME: Duration = Duration::from_secs(5);

pub(super) struct Assignment {
    shared: Arc<Shared>,
    pub(super) partitions: Vec<Partition>,
    hasher: RandomState,
    batch: Vec<Fetched>,
}

pub(super) struct Partition {
    pub(super) topic: Text,
    pub(super) number: i32,
    pub(super) id: PartitionId,
    /// The position that the client was last given to commit.
    pub(super) stored: Option<i64>,
    /// Whether the position may be lower than the group's offset.
    pub(super) has_gone_back: bool,
    /// How far the client said it had read before this assignment, which must not be committed.
    pub(super) stale_offset: Option<i64>,
    queue: PartitionQueue<Events>,
    may_have_records: Arc<AtomicBool>,
    fault: Option<Fault>,
}

/// A fetch that has failed.
struct Fault {
    cause: String,
    /// When it failed, or when it was asked for again.
    since: Instant,
    is_refetching: bool,
}

impl Assignment {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, partitions: Vec::new(), hasher: RandomState::new(), batch: Vec::new() }
    }

    /// It must be called on the member's thread, before the client starts to fetch these partitions.
    pub(super) fn add(&mut self, client: &Arc<Client>, assigned: &TopicPartitionList) {
        for entry in assigned.elements() {
            let number = entry.partition();
            let Some(mut queue) = client.split_partition_queue(entry.topic(), number) else {
                continue;
            };
            let may_have_records = Arc::new(AtomicBool::new(true));
            let flag = Arc::clone(&may_have_records);
            let member = std::thread::current();
            queue.set_nonempty_callback(move || {
                flag.store(true, SeqCst);
                member.unpark();
            });
            self.partitions.push(Partition {
                topic: entry.topic().into(),
                number,
                id: assign(&self.shared, entry.topic(), number),
                stored: None,
                has_gone_back: false,
                stale_offset: None,
                queue,
                may_have_records,
                fault: None,
            });
        }
    }

    pub(super) fn ids(&self, selects: impl Fn(&Partition) -> bool) -> Vec<PartitionId> {
        self.partitions.iter().filter(|partition| selects(partition)).map(|one| one.id).collect()
    }

    pub(super) fn find(&mut self, topic: &str, number: i32) -> Option<&mut Partition> {
        self.partitions.iter_mut().find(|one| one.number == number && one.topic.as_str() == topic)
    }

    /// Forgets these partitions and their records, and returns them.
    pub(super) fn remove(&mut self, ids: &[PartitionId]) -> Vec<Partition> {
        revoke(&self.shared, ids);
        self.partitions.extract_if(.., |partition| ids.contains(&partition.id)).collect()
    }

    /// Forgets the partition's records, and fetches it again from `offset`.
    pub(super) fn read_again(
        &mut self,
        client: &Client,
        id: PartitionId,
        offset: i64,
    ) -> KafkaResult<()> {
        let Some(partition) = self.partitions.iter_mut().find(|one| one.id == id) else {
            return Ok(());
        };
        revoke(&self.shared, &[id]);
        partition.id = assign(&self.shared, &partition.topic, partition.number);
        self.shared.with_tracker(|tracker| tracker.skip_to(partition.id, offset));
        partition.refetch(client, &self.shared)
    }

    /// Gives each partition that has records and room for them one turn. It returns whether any did.
    pub(super) fn read(&mut self) -> bool {
        let Self { shared, partitions, hasher, batch } = self;
        let mut has_read = false;
        for partition in partitions.iter_mut().filter(|partition| partition.is_readable()) {
            let room = shared.with_tracker(|tracker| tracker.room(partition.id)).min(MAX_BATCH);
            if room == 0 || shared.backlog.as_ref().is_some_and(|it| !it.has_room(partition.id)) {
                continue;
            }
            partition.may_have_records.store(false, SeqCst);
            while batch.len() < room {
                match partition.queue.poll(Duration::ZERO) {
                    None => break,
                    Some(Err(KafkaError::PartitionEOF(_))) => {}
                    Some(Ok(record)) => {
                        batch.push(fetched(&record, &partition.topic, shared, hasher));
                        partition.fault = None;
                    }
                    Some(Err(error)) => {
                        partition.fault = Some(Fault::new(partition, &error));
                        break;
                    }
                }
            }
            if !batch.is_empty() {
                has_read = true;
                partition.may_have_records.fetch_or(batch.len() == room, SeqCst);
                shared.with_tracker(|tracker| tracker.receive(partition.id, batch.drain(..)));
            }
        }
        has_read
    }

    /// Takes a record that has come on the client's main queue. None should, but the client counts
    /// it as read, so dropping it would lose it.
    pub(super) fn take_stray(&mut self, record: &BorrowedMessage<'_>) {
        let Some(partition) = self.find(record.topic(), record.partition()) else { return };
        let id = partition.id;
        let record = fetched(record, &record.topic().into(), &self.shared, &self.hasher);
        self.shared.with_tracker(|tracker| tracker.receive(id, [record]));
    }

    /// Fetches each failed partition again when its time has come, and returns the cause of one that
    /// has not recovered.
    pub(super) fn retry_faults(&mut self, client: &Client) -> Option<String> {
        for partition in &mut self.partitions {
            partition.may_have_records.store(true, SeqCst);
            let Some(mut fault) = partition.fault.take() else { continue };
            if !fault.is_refetching && fault.since.elapsed() > REFETCH_DELAY {
                fault.is_refetching = partition.refetch(client, &self.shared).is_ok();
                fault.since = Instant::now();
            }
            let has_recovered = fault.is_refetching && fault.since.elapsed() > RECOVERY_TIME;
            partition.fault = (!has_recovered).then_some(fault);
        }
        self.partitions.iter().find_map(|partition| Some(partition.fault.as_ref()?.cause.clone()))
    }
}

impl Partition {
    pub(super) fn is_in(&self, list: &TopicPartitionList) -> bool {
        list.find_partition(&self.topic, self.number).is_some()
    }

    /// Frees what was fetched for a partition that the client has given up. The client drops such
    /// records only when their queue is polled.
    pub(super) fn discard_fetched(self) {
        drop(self.queue.poll(Duration::ZERO));
    }

    fn is_readable(&self) -> bool {
        self.may_have_records.load(SeqCst)
            && self.fault.as_ref().is_none_or(|fault| fault.is_refetching)
    }

    /// Goes back to the first record that has not been received. Otherwise the client would skip a
    /// batch that it cannot decode, and would not report the same refusal twice.
    fn refetch(&self, client: &Client, shared: &Shared) -> KafkaResult<()> {
        let offset = if let Some(next) = shared.with_tracker(|all| all.next_offset(self.id)) {
            Offset::Offset(next)
        } else {
            let mut only = TopicPartitionList::new();
            only.add_partition(&self.topic, self.number);
            let committed = client.committed_offsets(only, REFETCH_DELAY)?;
            let entry = committed.find_partition(&self.topic, self.number);
            let offset = entry.map(|entry| entry.error().map(|()| entry.offset())).transpose()?;
            offset.filter(|offset| *offset != Offset::Invalid).unwrap_or(Offset::Beginning)
        };
        client.seek(&self.topic, self.number, offset, REFETCH_DELAY)
    }
}

impl Fault {
    fn new(partition: &Partition, error: &KafkaError) -> Self {
        let Partition { topic, number, .. } = partition;
        let code = error.rdkafka_error_code().map_or(error.to_string(), |code| code.to_string());
        let cause = format!("fetching the partition `{topic}-{number}` failed: {code}");
        Self { cause, since: Instant::now(), is_refetching: false }
    }
}

fn assign(shared: &Shared, topic: &str, number: i32) -> PartitionId {
    let id = shared.with_tracker(OffsetTracker::assign);
    shared.backlog.as_ref().inspect(|backlog| backlog.add(id, &topic.into(), number));
    id
}

fn revoke(shared: &Shared, ids: &[PartitionId]) {
    shared.backlog.as_ref().inspect(|backlog| _ = backlog.remove(ids));
    shared.with_tracker(|tracker| tracker.revoke(ids));
    shared.is_revoking.notify_one();
}

fn fetched(
    record: &BorrowedMessage<'_>,
    topic: &Text,
    shared: &Shared,
    hasher: &RandomState,
) -> Fetched {
    let by_key = || record.key().map(|key| hasher.hash_one(key));
    let lane = if shared.config.has_threads { by_key() } else { Some(0) };
    Fetched { offset: record.offset(), lane, content: records::content(record, topic) }
}
