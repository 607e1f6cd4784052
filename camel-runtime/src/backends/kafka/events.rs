//! What a member does when its client reports a rebalance, a commit, an error or a line of its log.
//! All of it runs on the member's thread, inside a poll.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::{ClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, Statistics, TopicPartitionList};

use super::assignment::{Assignment, Partition};
use super::offsets;
use super::session::Session;
use super::shared::Shared;
use super::status::Status;
use crate::backend::broker::PartitionId;

/// How long a rebalance waits for the records that are running, which the next owner would repeat.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(3);
/// The client repeats a refused commit five times a second. One of them in this time is counted.
const INCIDENT_INTERVAL: Duration = Duration::from_secs(5);
/// The most events that are served before records are read again.
const MAX_EVENTS: usize = 1000;

pub(super) type Client = BaseConsumer<Events>;

pub(super) struct Events {
    pub(super) shared: Arc<Shared>,
    pub(super) session: Session,
    pub(super) status: Status,
    /// Its queues keep the client alive, so it must be emptied before the client is dropped.
    pub(super) assignment: Mutex<Assignment>,
    /// For `start_at=latest`: the end of each partition when this member started.
    pub(super) ends: Mutex<Option<TopicPartitionList>>,
    /// Whether the client has had to replace an offset that the log does not have.
    pub(super) has_reset: AtomicBool,
    /// The topics that have been deleted and made again, and not yet been rewound.
    pub(super) remade: Mutex<BTreeSet<String>>,
    /// The end of each partition as the last fetch gave it, open transactions included.
    pub(super) high_watermarks: Mutex<offsets::Offsets>,
    pub(super) surveyor: OnceLock<Thread>,
    /// Kept from the start of a revocation to its end.
    revoked: Mutex<Vec<Partition>>,
    refusal_counted_at: Mutex<Option<Instant>>,
    served: AtomicU64,
}

/// Serves the events that are waiting, which also tells the group that the member is alive.
///
/// # Errors
/// If the client has failed for good.
pub(super) fn serve(client: &Client) -> KafkaResult<()> {
    let events = client.context();
    for _ in 0..MAX_EVENTS {
        let served = events.served.load(SeqCst);
        match client.poll(Duration::ZERO) {
            Some(Ok(record)) => events.assignment.lock().take_stray(&record),
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error),
            // A poll that has served an event returns nothing, just as one that has found none.
            None if events.served.load(SeqCst) == served => break,
            Some(Err(_)) | None => {}
        }
    }
    Ok(())
}

impl Events {
    pub(super) fn new(shared: &Arc<Shared>, session: &Session) -> Self {
        Self {
            shared: Arc::clone(shared),
            session: session.clone(),
            status: Status::new(Arc::clone(shared)),
            assignment: Mutex::new(Assignment::new(Arc::clone(shared))),
            ends: Mutex::default(),
            has_reset: false.into(),
            remade: Mutex::default(),
            high_watermarks: Mutex::default(),
            surveyor: OnceLock::new(),
            revoked: Mutex::default(),
            refusal_counted_at: Mutex::default(),
            served: 0.into(),
        }
    }

    /// Starts no more records of these partitions, and waits a while for those that are running.
    pub(super) fn let_finish(&self, client: &Client, ids: &[PartitionId]) {
        let began = Instant::now();
        while self.shared.with_tracker(|tracker| tracker.begin_revoking(ids))
            && began.elapsed() < REVOKE_TIMEOUT
            && !client.assignment_lost()
        {
            self.shared.is_revoking.notify_one();
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub(super) fn note_commit_result(&self, result: &KafkaResult<()>) {
        match result {
            Ok(()) => self.status.update(|findings| findings.commit = None),
            Err(error) if error.rdkafka_error_code() == Some(RDKafkaErrorCode::NoOffset) => {}
            Err(error) if offsets::is_rebalance(error) => {
                self.session.error_log.note(&format!("{}; records may repeat", refused(error)));
            }
            Err(error) => self.count_refusal(error),
        }
    }

    pub(super) fn count_refusal(&self, error: &KafkaError) {
        let cause = refused(error);
        let mut counted_at = self.refusal_counted_at.lock();
        if counted_at.is_none_or(|counted_at| counted_at.elapsed() > INCIDENT_INTERVAL) {
            *counted_at = Some(Instant::now());
            self.shared.config.incidents.record(
                |count| &mut count.failed_acknowledgements,
                format_args!("{cause}; records that have finished may run again"),
            );
        }
        self.status.update(|findings| findings.commit = Some(cause));
    }

    /// Gives up the partitions of a topic that has been made again, and sets their offsets to zero.
    /// If that fails, it is done when they are next assigned.
    pub(super) fn rewind(
        &self,
        client: &Client,
        assignment: &mut Assignment,
        topic: &str,
    ) -> Vec<Partition> {
        let ids = assignment.ids(|partition| partition.topic.as_str() == topic);
        // A transaction that is still under way may write the old offsets over the zeros.
        let is_overdue = self.shared.backlog.as_ref().is_some_and(|backlog| !backlog.remove(&ids));
        let partitions = assignment.remove(&ids);
        let rewound = offsets::rewind(client, &partitions).inspect_err(|error| {
            self.session.error_log.note(&format!("cannot yet rewind `{topic}`: {error}"));
        });
        if rewound.is_err() || is_overdue {
            let unrewound = partitions.iter().map(|one| (topic.to_owned(), one.number));
            self.shared.config.unrewound.lock().extend(unrewound);
        }
        partitions
    }

    fn before_assignment(&self, client: &Client, assigned: &TopicPartitionList) {
        self.shared.config.unrewound.lock().retain(|(topic, number)| {
            assigned.find_partition(topic, *number).is_none()
                || offsets::commit_zero(client, topic, *number).is_err()
        });
        // The ends serve only once, since by a later assignment their topic may have been made again.
        // If this fails the partitions are read from their start, which loses nothing.
        if let Some(ends) = self.ends.lock().take()
            && let Err(error) = offsets::start_new_group_at(client, &ends)
        {
            self.session.error_log.note(&error.to_string());
        }
        let owner = self.shared.config.client.lock().upgrade();
        // A member that is leaving reads nothing more, though its successor may be reading.
        if let Some(owner) = owner.filter(|_| !self.shared.is_leaving()) {
            let mut assignment = self.assignment.lock();
            // A partition has one queue in the client, which two entries must not share.
            let known = assignment.ids(|partition| partition.is_in(assigned));
            drop(assignment.remove(&known));
            assignment.add(&owner, assigned);
        }
    }

    fn before_revocation(&self, client: &Client, revoked: &TopicPartitionList) {
        let mut assignment = self.assignment.lock();
        // A topic that comes back with other partitions causes a revocation, which would commit the
        // offsets of the old one.
        let remade = self.remade.lock().clone();
        let mut given_up: Vec<Partition> =
            remade.iter().flat_map(|topic| self.rewind(client, &mut assignment, topic)).collect();
        let ids = assignment.ids(|partition| partition.is_in(revoked));
        self.let_finish(client, &ids);
        offsets::pass_markers(client, &mut assignment);
        offsets::store_positions(client, &mut assignment);
        if let Some(backlog) = &self.shared.backlog {
            // What is not committed in time runs again for its next owner.
            _ = backlog.await_commit(&self.shared, &ids);
        }
        given_up.extend(assignment.remove(&ids));
        *self.revoked.lock() = given_up;
        if assignment.partitions.is_empty() {
            self.status.update(|findings| findings.joining_since = Some(Instant::now()));
        }
    }
}

fn refused(error: &KafkaError) -> String {
    let code = error.rdkafka_error_code().map_or(error.to_string(), |code| code.to_string());
    format!("Kafka did not commit the group's offsets: {code}")
}

/// The topic in a line such as "Topic orders changed id from X to Y". An id of zero is one that the
/// client did not know.
fn remade_topic(line: &str) -> Option<&str> {
    const ZERO: &str = "AAAAAAAAAAAAAAAAAAAAAA";
    let (start, ids) = line.split_once(" changed id from ")?;
    start.rsplit(' ').next().filter(|_| !ids.contains(ZERO))
}

impl ClientContext for Events {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn error(&self, error: KafkaError, reason: &str) {
        // The client's own errors have negative codes. It gets over them, or a survey fails too.
        if error.rdkafka_error_code().is_some_and(|code| code as i32 > 0) {
            self.status.update(|findings| findings.broker_error = Some(reason.to_owned()));
        }
        self.session.error(error, reason);
    }

    /// The client reports an offset reset, and a topic's new id, only in its log.
    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        self.served.fetch_add(1, SeqCst);
        let is_warning = matches!(level, RDKafkaLogLevel::Warning);
        if is_warning && facility == "OFFSET" && text.contains("offset reset") {
            self.has_reset.store(true, SeqCst);
            self.shared.config.incidents.record(
                |count| &mut count.lost_offsets,
                format_args!("Kafka no longer has the group's position, so records may have been missed: {text}"),
            );
        } else if let Some(topic) = remade_topic(text) {
            self.remade.lock().insert(topic.to_owned());
        } else {
            self.session.log(level, facility, text);
        }
    }

    fn stats(&self, statistics: Statistics) {
        self.served.fetch_add(1, SeqCst);
        let of_topics = statistics.topics.iter().flat_map(|(name, topic)| {
            topic.partitions.values().map(|one| ((name.clone(), one.partition), one.hi_offset))
        });
        *self.high_watermarks.lock() = of_topics.collect();
    }

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.served.fetch_add(1, SeqCst);
        self.session.generate_oauth_token(config)
    }
}

impl ConsumerContext for Events {
    fn pre_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        self.served.fetch_add(1, SeqCst);
        match rebalance {
            Rebalance::Assign(assigned) => self.before_assignment(client, assigned),
            Rebalance::Revoke(revoked) => self.before_revocation(client, revoked),
            Rebalance::Error(error) => self.session.error_log.note(&error.to_string()),
        }
    }

    fn post_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        let revoked = std::mem::take(&mut *self.revoked.lock());
        revoked.into_iter().for_each(Partition::discard_fetched);
        if let Rebalance::Assign(assigned) = rebalance {
            offsets::note_stale(client, &mut self.assignment.lock(), assigned);
            self.status.update(|findings| {
                findings.joining_since = None;
                findings.broker_error = None;
                findings.commit = None;
            });
        }
        self.surveyor.get().inspect(|surveyor| surveyor.unpark());
    }

    fn commit_callback(&self, mut result: KafkaResult<()>, committed: &TopicPartitionList) {
        self.served.fetch_add(1, SeqCst);
        let entries = if result.is_ok() { committed.elements() } else { Vec::new() };
        let mut assignment = self.assignment.lock();
        for entry in entries {
            let Offset::Offset(position) = entry.offset() else { continue };
            if let Err(error) = entry.error() {
                result = Err(error);
            } else if let Some(partition) = assignment.find(entry.topic(), entry.partition()) {
                self.shared.with_tracker(|tracker| tracker.note_commit(partition.id, position));
            }
        }
        self.note_commit_result(&result);
    }
}
