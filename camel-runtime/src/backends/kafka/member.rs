//! The thread that is a member of the consumer group. A thread is needed because the client's calls
//! block, and the client must be polled however slow the route is.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::{Notify, oneshot};

use super::error_log::ErrorLog;
use super::settings::Settings;
use super::tracker::{OffsetTracker, RecordId};
use super::{offsets, records};
use crate::backend::IncidentLog;
use crate::backend::broker::ResolvedOptions;
use crate::{BoxError, Text};

const TICK: Duration = Duration::from_millis(50);
/// Pausing a partition discards its fetched records, so the thread waits this long for room before
/// it pauses.
const MAX_WAIT_UNPAUSED: Duration = Duration::from_secs(1);
/// How long a rebalance waits for the records that are running, which the next owner would repeat.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Config {
    pub(super) settings: Settings,
    pub(super) topic: Text,
    pub(super) options: ResolvedOptions,
    pub(super) has_threads: bool,
    pub(super) starts_at_latest: bool,
    pub(super) incidents: Arc<IncidentLog>,
    /// The thread's client, for health checks.
    pub(super) client: Arc<Mutex<Weak<Client>>>,
}

/// What the thread and the route share.
pub(super) struct Shared {
    pub(super) config: Config,
    tracker: Mutex<OffsetTracker>,
    /// Wakes the task that feeds the route.
    pub(super) has_work: Notify,
    is_revoking: Notify,
    /// Wakes the thread when enough records have settled to fetch more.
    has_settled: Condvar,
    pub(super) is_leaving: AtomicBool,
}

impl Shared {
    pub(super) fn with_tracker<T>(&self, change: impl FnOnce(&mut OffsetTracker) -> T) -> T {
        let mut tracker = self.tracker.lock();
        let before = tracker.work();
        let result = change(&mut tracker);
        if tracker.work() > before {
            self.has_work.notify_one();
        }
        if tracker.held() <= self.low_water() {
            self.has_settled.notify_one();
        }
        result
    }

    /// Ends once the record's partition is going to another member.
    pub(super) async fn until_revoked(&self, id: RecordId) {
        while self.with_tracker(|tracker| tracker.may_start(id)) {
            self.is_revoking.notified().await;
        }
    }

    fn low_water(&self) -> usize {
        usize::from(self.config.options.prefetch) / 2
    }
}

pub(super) struct Events {
    shared: Arc<Shared>,
    error_log: ErrorLog,
    is_paused: AtomicBool,
    /// For `start_at=latest`: the end offset of each partition when this member started.
    ends: OnceLock<HashMap<i32, i64>>,
}

pub(super) type Client = BaseConsumer<Events>;
pub(super) type Outcome = oneshot::Receiver<Result<(), BoxError>>;

/// Starts the thread, and returns once the cluster has answered. The receiver gets the thread's
/// result.
pub(super) async fn join(config: Config) -> Result<(Arc<Shared>, Outcome), BoxError> {
    let shared = Arc::new(Shared {
        config,
        tracker: Mutex::default(),
        has_work: Notify::new(),
        is_revoking: Notify::new(),
        has_settled: Condvar::new(),
        is_leaving: false.into(),
    });
    let events = Events {
        shared: Arc::clone(&shared),
        error_log: ErrorLog::default(),
        is_paused: false.into(),
        ends: OnceLock::new(),
    };
    let (has_joined, joined) = oneshot::channel();
    let (has_ended, ended) = oneshot::channel();
    std::thread::Builder::new().name("camel-kafka".into()).spawn(move || {
        match subscribe(events) {
            Err(error) => drop(has_joined.send(Err(error))),
            Ok(client) => {
                let client = Arc::new(client);
                *client.context().shared.config.client.lock() = Arc::downgrade(&client);
                _ = has_joined.send(Ok(()));
                let result = read(&client, || has_ended.is_closed());
                leave(client);
                _ = has_ended.send(result);
            }
        }
    })?;
    joined.await??;
    Ok((shared, ended))
}

/// Drops the client, which commits and leaves the group. It waits for any health check that shares
/// the client, so that the drop happens on this thread.
fn leave(mut client: Arc<Client>) {
    *client.context().shared.config.client.lock() = Weak::new();
    while let Err(still_shared) = Arc::try_unwrap(client) {
        client = still_shared;
        std::thread::sleep(TICK);
    }
}

/// Asks for the topic's metadata. The client reconnects silently, so only a request shows whether
/// the cluster is reachable.
pub(super) async fn check(config: &Config) -> Result<(), BoxError> {
    const TIMEOUT: Duration = Duration::from_millis(1500);
    let client = config.client.lock().upgrade().ok_or("it is not in its group")?;
    let topic = config.topic.clone();
    Ok(tokio::task::spawn_blocking(move || client.fetch_metadata(Some(&topic), TIMEOUT).map(drop))
        .await??)
}

fn subscribe(events: Events) -> Result<Client, BoxError> {
    let Config { settings, topic, .. } = events.shared.config.clone();
    let error_log = events.error_log.clone();
    let client: Client = settings.create(events)?;
    error_log.await_metadata(client.client(), Some(&topic), settings.timeout, || {
        (0..100).for_each(|_| drop(client.poll(Duration::ZERO)));
    })?;
    let events = client.context();
    if events.shared.config.starts_at_latest {
        _ = events.ends.set(offsets::ends(&client, &events.shared)?);
    }
    client.subscribe(&[&topic])?;
    Ok(client)
}

fn read(client: &Client, is_abandoned: impl Fn() -> bool) -> Result<(), BoxError> {
    let events = client.context();
    let shared = &events.shared;
    let hasher = RandomState::new();
    let mut stored_at = Instant::now();
    let mut had_room_at = Instant::now();
    while !shared.is_leaving.load(SeqCst) && !is_abandoned() {
        let now = Instant::now();
        if now - stored_at >= TICK {
            stored_at = now;
            offsets::store_positions(client, shared);
        }
        let mut tracker = shared.tracker.lock();
        let is_paused = events.is_paused.load(SeqCst);
        let has_room = tracker.held() < shared.config.options.prefetch.into();
        if has_room {
            had_room_at = now;
        } else if now - had_room_at < MAX_WAIT_UNPAUSED && !is_paused {
            shared.has_settled.wait_for(&mut tracker, TICK);
            drop(tracker);
            offsets::commit_what_is_awaited(client, shared);
            continue;
        }
        drop(tracker);
        if has_room == is_paused {
            events.is_paused.store(!has_room, SeqCst);
            events.apply_pause(client, &client.assignment()?);
        }
        match client.poll(TICK) {
            Some(Ok(record)) => {
                let lane = if shared.config.has_threads {
                    record.key().map(|key| hasher.hash_one(key))
                } else {
                    Some(0)
                };
                let content = records::content(&record, &shared.config.topic);
                shared.with_tracker(|tracker| {
                    tracker.receive(record.partition(), record.offset(), lane, content);
                });
            }
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
            // The client recovers from the others, and has reported them.
            Some(Err(_)) | None => {}
        }
    }
    Ok(())
}

impl Events {
    fn apply_pause(&self, client: &Client, partitions: &TopicPartitionList) {
        if let Err(error) = if self.is_paused.load(SeqCst) {
            client.pause(partitions)
        } else {
            client.resume(partitions)
        } {
            self.error_log.note(&error.to_string());
        }
    }
}

impl ClientContext for Events {
    fn error(&self, error: KafkaError, reason: &str) {
        self.error_log.error(error, reason);
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        // The client reports an offset reset only in its log.
        if facility == "OFFSET" && text.contains("offset reset") {
            return self.shared.config.incidents.record(
                |count| &mut count.lost_offsets,
                format_args!("Kafka no longer has the group's position, so records may have been missed: {text}"),
            );
        }
        self.error_log.log(level, facility, text);
    }
}

impl ConsumerContext for Events {
    fn pre_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        // If this fails the partitions are read from their start, which loses nothing.
        if let (Rebalance::Assign(_), Some(ends)) = (rebalance, self.ends.get())
            && let Err(error) = offsets::start_new_group_at(ends, client, &self.shared)
        {
            self.error_log.note(&error.to_string());
        }
        let Rebalance::Revoke(revoked) = rebalance else { return };
        let partitions: Vec<i32> = revoked
            .elements()
            .iter()
            .map(rdkafka::topic_partition_list::TopicPartitionListElem::partition)
            .collect();
        let began = Instant::now();
        while self.shared.with_tracker(|tracker| tracker.begin_revoking(&partitions))
            && began.elapsed() < REVOKE_TIMEOUT
            && !client.assignment_lost()
        {
            self.shared.is_revoking.notify_one();
            std::thread::sleep(TICK / 5);
        }
        offsets::store_positions(client, &self.shared);
        self.shared.with_tracker(|tracker| tracker.revoke(&partitions));
        self.shared.is_revoking.notify_one();
    }

    /// Applies the current pause state to new partitions, since the client remembers an old pause
    /// across rebalances.
    fn post_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(assigned) = rebalance {
            self.apply_pause(client, assigned);
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, committed: &TopicPartitionList) {
        for entry in
            committed.elements().iter().filter(|entry| result.is_ok() && entry.error().is_ok())
        {
            if let Offset::Offset(position) = entry.offset() {
                self.shared
                    .with_tracker(|tracker| tracker.note_commit(entry.partition(), position));
            }
        }
    }
}
