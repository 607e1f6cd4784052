//! The thread that is a member of the consumer group. A thread is needed because the client's calls
//! block, and the client must be polled however slow the route is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use rdkafka::metadata::MetadataTopic;
use rdkafka::{Offset, TopicPartitionList};
use tokio::sync::oneshot;

use super::events::{self, Client, Events};
use super::exactly_once::{self, Writer};
use super::offsets;
use super::session::{Renewal, Session};
use super::settings::Settings;
use super::shared::{Config, Shared};
use super::survey::{self, Survey};
use crate::BoxError;
use crate::backend::catch_panic;

const TICK: Duration = Duration::from_millis(50);
/// Asking the client how far it has read waits for its main thread, so that is not done at each tick.
const MARKER_INTERVAL: Duration = Duration::from_millis(500);
/// How long a commit that must be made waits for a rebalance to end.
const REBALANCE_TIMEOUT: Duration = Duration::from_secs(2);
/// The limit on a request for metadata that is no more than a check.
const CHECK_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) type Outcome = oneshot::Receiver<Result<(), BoxError>>;

struct Member {
    client: Arc<Client>,
    has_events: Arc<AtomicBool>,
    _renewal: Option<Renewal>,
}

/// Starts the thread, and returns once the cluster has answered. The receiver gets the thread's
/// result.
pub(super) async fn join(config: Config) -> Result<(Arc<Shared>, Outcome), BoxError> {
    let settings = config.settings.with_fresh_credentials().await?;
    let session = Session::new(&settings);
    let writer = match &config.exactly_once {
        Some(config) => Some(Writer::connect(config).await?),
        None => None,
    };
    let shared = Arc::new(Shared::new(config));
    let for_thread = Arc::clone(&shared);
    let (has_joined, joined) = oneshot::channel();
    let (has_ended, ended) = oneshot::channel();
    thread::Builder::new().name("camel-kafka".into()).spawn(move || {
        _ = for_thread.member.set(thread::current());
        match Member::subscribe(&for_thread, &session, settings) {
            Err(error) => drop(has_joined.send(Err(error))),
            Ok((member, topics)) => {
                _ = has_joined.send(Ok(()));
                let run = || member.run(topics, || has_ended.is_closed());
                let result = exactly_once::beside(&member.client, writer, run);
                member.close();
                _ = has_ended.send(result);
            }
        }
    })?;
    joined.await??;
    Ok((shared, ended))
}

/// Asks for a topic's metadata, to learn whether the cluster is reachable at this moment.
pub(super) async fn check(config: &Config) -> Result<(), BoxError> {
    let client = config.client.lock().upgrade().ok_or("it is not in its group")?;
    let ask = move || -> Result<(), String> {
        let reach = || -> KafkaResult<()> {
            let subscription = client.subscription()?;
            let Some(first) = subscription.elements().into_iter().next() else { return Ok(()) };
            client.fetch_metadata(Some(first.topic()), CHECK_TIMEOUT).map(drop)
        };
        reach().map_err(|error| client.context().session.error_log.unreachable(&error))
    };
    Ok(tokio::task::spawn_blocking(ask).await??)
}

impl Member {
    /// Also returns the topics that it has subscribed to.
    fn subscribe(
        shared: &Arc<Shared>,
        session: &Session,
        settings: Settings,
    ) -> Result<(Self, BTreeSet<String>), BoxError> {
        let config = &shared.config;
        let mut member = Self::connect(shared, session, &settings)?;
        let mut partitions = member.partitions()?;
        if partitions.count() > 1 {
            // Only a client can count the partitions, and its limits cannot be changed afterwards.
            member.close();
            member = Self::connect(shared, session, &settings.shared_by(partitions.count()))?;
            partitions = member.partitions()?;
        }
        let client = &member.client;
        if config.starts_at_latest && partitions.count() > 0 {
            let ends = offsets::look_up(client, &partitions, Offset::End, config.settings.timeout)?;
            offsets::offsets_in(&ends)?;
            *client.context().ends.lock() = Some(ends);
        }
        let mut topics = config.topics.named.clone();
        topics.extend(partitions.elements().iter().map(|entry| entry.topic().to_owned()));
        survey::subscribe(client, &topics)?;
        *config.client.lock() = Arc::downgrade(client);
        Ok((member, topics))
    }

    fn connect(
        shared: &Arc<Shared>,
        session: &Session,
        settings: &Settings,
    ) -> Result<Self, BoxError> {
        let mut client: Client = settings.create(Events::new(shared, session))?;
        let has_events = Arc::new(AtomicBool::new(true));
        let flag = Arc::clone(&has_events);
        let member = thread::current();
        client.set_nonempty_callback(move || {
            flag.store(true, SeqCst);
            member.unpark();
        });
        let client = Arc::new(client);
        let renewal = session.renew_credentials(settings, &client, Consumer::client);
        Ok(Self { client, has_events, _renewal: renewal })
    }

    /// The partitions of the source's topics. It fails if a topic that is named in full is missing.
    fn partitions(&self) -> Result<TopicPartitionList, BoxError> {
        let Events { shared, session, .. } = &**self.client.context();
        let Config { topics, settings, .. } = &shared.config;
        let metadata = |topic| {
            let serve = || drop(events::serve(&self.client));
            session.error_log.await_metadata(self.client.client(), topic, settings.timeout, serve)
        };
        let mut partitions = TopicPartitionList::new();
        let mut add = |topic: &MetadataTopic| {
            for partition in topic.partitions() {
                partitions.add_partition(topic.name(), partition.id());
            }
        };
        for topic in &topics.named {
            metadata(Some(topic))?.topics().iter().for_each(&mut add);
        }
        if topics.has_patterns() {
            topics.matches(&metadata(None)?).for_each(add);
        }
        Ok(partitions)
    }

    /// Reads until the source stops or fails, and then commits what has finished.
    fn run(
        &self,
        topics: BTreeSet<String>,
        is_abandoned: impl Fn() -> bool,
    ) -> Result<(), BoxError> {
        let events = self.client.context();
        let survey = Survey::new(&self.client, topics);
        thread::scope(|scope| {
            let named = thread::Builder::new().name("camel-kafka-survey".into());
            let surveyor = named.spawn_scoped(scope, || survey.run())?;
            _ = events.surveyor.set(surveyor.thread().clone());
            // The scope waits for the survey, which must be told to end even after a panic.
            let read = catch_panic(|| self.read(is_abandoned));
            events.shared.leave();
            surveyor.thread().unpark();
            let committed = self.commit_last();
            read?.and(committed)
        })
    }

    fn read(&self, is_abandoned: impl Fn() -> bool) -> Result<(), BoxError> {
        let events = self.client.context();
        let shared = &events.shared;
        let mut next_tick = Instant::now();
        let mut markers_passed_at = Instant::now();
        let mut _oldest = None;
        while !shared.is_leaving() && !is_abandoned() {
            let now = Instant::now();
            let is_tick = now >= next_tick;
            if self.has_events.swap(false, SeqCst) || is_tick {
                self.serve_events()?;
                // The source starts again with a new client, since this one would take the new
                // topic's leaders for stale ones.
                if let Some(topic) = self.rewind_remade_topics() {
                    return Err(format!("the topic `{topic}` was deleted and made again").into());
                }
            }
            if is_tick {
                if now - markers_passed_at >= MARKER_INTERVAL {
                    markers_passed_at = now;
                    offsets::pass_markers(&self.client, &mut events.assignment.lock());
                }
                exactly_once::tend(&self.client)?;
                self.tend_partitions();
                let arrival = shared.with_tracker(|tracker| tracker.oldest_arrival());
                _oldest = arrival.map(|arrival| shared.config.monitor.unsettled_since(arrival));
                next_tick = Instant::now() + TICK;
            }
            if !events.assignment.lock().read() {
                thread::park_timeout(next_tick.saturating_duration_since(Instant::now()));
            }
        }
        Ok(())
    }

    fn serve_events(&self) -> Result<(), BoxError> {
        events::serve(&self.client).map_err(|error| match self.client.client().fatal_error() {
            Some((_, cause)) => format!("the consumer has failed: {cause}").into(),
            None => error.into(),
        })
    }

    fn tend_partitions(&self) {
        let client = &*self.client;
        let events = client.context();
        let mut assignment = events.assignment.lock();
        offsets::store_positions(client, &mut assignment);
        offsets::commit_what_is_urgent(client, &mut assignment);
        let fault = assignment.retry_faults(client);
        events.status.update(|findings| findings.fetch = fault);
    }

    /// The client would go on in a new topic at the offsets of the old one, and may already have
    /// committed them. This gives up the partitions of such topics, and returns the name of one.
    fn rewind_remade_topics(&self) -> Option<String> {
        let events = self.client.context();
        let mut remade = std::mem::take(&mut *events.remade.lock());
        for topic in &remade {
            drop(events.rewind(&self.client, &mut events.assignment.lock(), topic));
            events.shared.config.incidents.record(
                |count| &mut count.lost_offsets,
                format_args!("the Kafka topic `{topic}` was deleted and made again, so its unsettled records are gone; the new one is read from its start"),
            );
        }
        remade.pop_first()
    }

    /// The client commits when it closes, but does not say whether it could.
    fn commit_last(&self) -> Result<(), BoxError> {
        let client = &*self.client;
        let events = client.context();
        let all = events.assignment.lock().ids(|_| true);
        events.let_finish(client, &all);
        self.look_for_remade_topics();
        let began = Instant::now();
        loop {
            self.serve_events()?;
            self.rewind_remade_topics();
            let mut assignment = events.assignment.lock();
            offsets::pass_markers(client, &mut assignment);
            offsets::store_positions(client, &mut assignment);
            match offsets::commit_all(client, &assignment) {
                Ok(()) if !assignment.partitions.is_empty() => return Ok(()),
                // The partitions may have been taken away while their commits were being refused.
                Ok(()) => break,
                Err(error)
                    if offsets::is_rebalance(&error) && began.elapsed() < REBALANCE_TIMEOUT =>
                {
                    thread::sleep(TICK);
                }
                Err(error) => break events.count_refusal(&error),
            }
        }
        events
            .status
            .update(|findings| findings.commit.take())
            .map_or(Ok(()), |cause| Err(cause.into()))
    }

    /// A client whose queues are full fetches nothing, and so may not have seen a topic's new id.
    fn look_for_remade_topics(&self) {
        let assignment = self.client.context().assignment.lock();
        let has_read = assignment.partitions.iter().filter(|partition| partition.stored.is_some());
        let topics: BTreeSet<&str> = has_read.map(|partition| partition.topic.as_str()).collect();
        let ask = |topic: &&str| self.client.fetch_metadata(Some(topic), CHECK_TIMEOUT).map(drop);
        _ = topics.iter().try_for_each(ask);
    }

    /// Drops the client, which leaves the group. It waits for any health check that shares the
    /// client, so that the drop happens on this thread.
    fn close(self) {
        let mut client = Arc::clone(&self.client);
        drop(self);
        let config = &client.context().shared.config;
        let mut current = config.client.lock();
        if current.as_ptr() == Arc::as_ptr(&client) {
            *current = Weak::new();
            config.monitor.set_lag(BTreeMap::new());
        }
        drop(current);
        while let Err(still_shared) = Arc::try_unwrap(client) {
            client = still_shared;
            thread::sleep(TICK / 5);
        }
    }
}

/// Gives up the queues of the partitions, which keep the client alive.
impl Drop for Member {
    fn drop(&mut self) {
        let mut assignment = self.client.context().assignment.lock();
        let all = assignment.ids(|_| true);
        drop(assignment.remove(&all));
    }
}
