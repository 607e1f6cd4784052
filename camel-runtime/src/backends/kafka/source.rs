use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot};
use tokio::time::{sleep, timeout, timeout_at};

use super::exactly_once::{self, Outputs};
use super::member::{self, Outcome};
use super::shared::{Config, Shared};
use super::topics::Topics;
use super::{Kafka, StartAt};
use crate::backend::broker::{OffsetTracker, Record};
use crate::backend::{BoxFuture, PartitionOrder, StubReading, resolve_name};
use crate::{AckMode, Acknowledgement, BoxError, HandBack, Intake, Setup, Source, StepLifecycle};

/// The limit on leaving the group. It is shorter than the time that `stop()` gives a lifecycle to
/// shut down.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a stopping route waits for a commit. The commit of a record that follows a failed one
/// never comes.
const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(3);

#[diagnostic::do_not_recommend]
impl Source for Kafka {
    fn uri(&self) -> String {
        self.address()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(self.source_options.ack_mode())
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (topics, options) = self.source_options.resolve(&self.topic, setup)?;
        let topics = Topics::parse(&topics)?;
        setup.declare_ordered_source();
        let connection = self.resolve_connection(setup)?;
        let mut settings = connection.client_settings(&[
            (
                "group.id",
                &resolve_name(self.group.as_ref().ok_or("a Kafka source needs a `group`")?, setup)?,
            ),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.offset.store", "false"),
            ("auto.commit.interval.ms", "200"),
            ("statistics.interval.ms", "5000"),
            ("queued.max.messages.kbytes", "16384"),
            ("queued.min.messages", "20000"),
            ("fetch.queue.backoff.ms", "10"),
            // A partition whose queue was full waits this long for the fetch of the idle ones.
            ("fetch.wait.max.ms", "100"),
            // A fetch that is refused for want of rights is repeated after ten times this.
            ("fetch.error.backoff.ms", "200"),
            // This is how the group learns of a new partition.
            ("topic.metadata.refresh.interval.ms", "10000"),
            ("metadata.max.age.ms", "900000"),
        ])?;
        let config = Config {
            exactly_once: exactly_once::Config::resolve(self, &connection, &mut settings, setup)?,
            settings: settings.with_metadata_log(),
            topics,
            options,
            has_threads: setup.threads() > 1,
            has_ordered_window: setup.has_ordered_window(),
            starts_at_latest: self.start_at.resolve(setup)? == StartAt::Latest,
            incidents: setup.incidents(),
            monitor: setup.monitor(),
            client: Arc::default(),
            unrewound: Arc::default(),
        };
        let reader = Arc::new(Reader { uri: self.address(), config, member: Mutex::default() });
        setup.register_lifecycle(Arc::<Reader>::clone(&reader));
        self.reader.set(Some(reader));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let (topics, options) = self.source_options.resolve(&self.topic, setup)?;
        Topics::parse(&topics)?;
        setup.declare_ordered_source();
        let first = topics.split(',').next().unwrap_or_default().to_owned();
        let reading = options.for_stub(first, super::records::add_stub_headers);
        setup.read_stub(StubReading { keeps_keys_in_order: true, ..reading });
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let reader = self.reader.get()?;
        let mut held = reader.member.lock().await;
        let (shared, ended) = if let Some(member) = &mut *held {
            member
        } else {
            // The last member may have ended because its topic was made again, with no offsets. To
            // start at the end of that would skip records.
            let config = Config { starts_at_latest: false, ..reader.config.clone() };
            held.insert(member::join(config).await?)
        };
        let ended = tokio::select! {
            biased;
            () = intake.stopping() => return Ok(()),
            ended = ended => ended,
            Err(error) = intake.run_with_exchanges(feed(Arc::clone(shared), intake.clone())) => {
                return Err(error.into());
            }
        };
        *held = None;
        ended?
    }
}

async fn feed(shared: Arc<Shared>, intake: Intake) {
    loop {
        match shared.with_tracker(OffsetTracker::next_record) {
            Ok(record) => {
                let id = record.id;
                let content = record.content.clone();
                let handle = Handle {
                    shared: Arc::clone(&shared),
                    intake: intake.clone(),
                    record: Some(record),
                    commit_watcher: None,
                    outputs: None,
                };
                // Stop waiting for a thread if the partition is revoked. Otherwise this record
                // could run after the new owner has run later ones. If it gets one at that very
                // time, the route sees that it is withdrawn.
                tokio::select! {
                    biased;
                    () = content.offer(&intake, handle) => {}
                    () = shared.until_revoked(id) => {}
                }
            }
            Err(Some(due)) => _ = timeout_at(due, shared.has_work.notified()).await,
            Err(None) => shared.has_work.notified().await,
        }
    }
}

/// The lifecycle of a source. It reaches the cluster before `start()` returns, and leaves the group
/// after the last acknowledgement.
pub(super) struct Reader {
    uri: String,
    config: Config,
    member: Mutex<Option<(Arc<Shared>, Outcome)>>,
}

#[async_trait]
impl StepLifecycle for Reader {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        *self.member.lock().await = Some(member::join(self.config.clone()).await?);
        Ok(())
    }

    async fn check(&self) -> Result<(), BoxError> {
        member::check(&self.config).await
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let Some((shared, ended)) = self.member.lock().await.take() else { return Ok(()) };
        shared.leave();
        timeout(CLOSE_TIMEOUT, ended).await.map_err(|_| {
            format!("no answer within {CLOSE_TIMEOUT:?}, so the last offsets may not be committed")
        })??
    }
}

/// The acknowledgement of one record. Dropping it unacknowledged schedules the record to run again.
struct Handle {
    shared: Arc<Shared>,
    intake: Intake,
    record: Option<Record>,
    commit_watcher: Option<oneshot::Sender<()>>,
    /// With `exactly_once`: what the present run of the record has sent.
    outputs: Option<Arc<Outputs>>,
}

impl Handle {
    fn retry(&mut self, reason: Option<&HandBack>) {
        if let Some(record) = self.record.take() {
            self.shared.with_tracker(|tracker| tracker.retry(record, reason));
        }
    }
}

#[async_trait]
impl Acknowledgement for Handle {
    async fn acknowledge(mut self: Box<Self>) -> Result<(), BoxError> {
        if let Some(record) = self.record.take() {
            let watcher = self.commit_watcher.take();
            let held = self.shared.backlog.as_ref().zip(self.outputs.as_ref());
            held.inspect(|(backlog, outputs)| backlog.keep(&self.shared, record.id, outputs));
            self.shared.with_tracker(|tracker| tracker.finish(record.id, watcher));
            held.inspect(|(backlog, _)| backlog.wake_committer());
        }
        Ok(())
    }

    async fn hand_back(mut self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        self.retry(Some(&reason));
        Ok(())
    }

    fn set_aside(&mut self) {
        self.record
            .as_ref()
            .inspect(|record| self.shared.with_tracker(|tracker| tracker.pass_turn(record.id)));
    }

    fn is_withdrawn(&self) -> bool {
        let is_ours = |record: &Record| self.shared.with_tracker(|all| all.may_start(record.id));
        !self.record.as_ref().is_some_and(is_ours)
            || self.order().is_some_and(|it| it.is_behind_failure())
    }

    fn order(&self) -> Option<PartitionOrder> {
        self.record.as_ref()?.order.clone()
    }

    fn hold_sends(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        let outputs = self.shared.backlog.as_ref()?.begin(&self.shared, self.record.as_ref()?.id);
        self.outputs = Some(Arc::clone(&outputs));
        Some(outputs)
    }

    fn commit(&mut self) -> Option<BoxFuture<'static, bool>> {
        let (watcher, committed) = oneshot::channel();
        let intake = self.intake.clone();
        self.commit_watcher = Some(watcher);
        Some(Box::pin(async move {
            let given_up = async {
                intake.stopping().await;
                sleep(LAST_COMMIT_TIMEOUT).await;
            };
            // A commit that has arrived counts, even if the wait has run out at the same time.
            tokio::select! {
                biased;
                committed = committed => committed.is_ok(),
                () = given_up => false,
            }
        }))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.retry(None);
    }
}
