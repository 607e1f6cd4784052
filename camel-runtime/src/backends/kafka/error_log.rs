//! What a client reports, and why it cannot reach the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;

use crate::backend::log;
use crate::{BoxError, LogLevel};

/// How long it may take for every broker to know of a new topic.
pub(super) const TOPIC_PROPAGATION: Duration = Duration::from_secs(3);
const LOG_INTERVAL: Duration = Duration::from_secs(5);
/// The client repeats an error that persists every 30 seconds, so an older one has passed.
const MAX_AGE: Duration = Duration::from_mins(1);

/// Logs the client's errors, at most one every five seconds. It keeps the latest, which explains
/// why a request timed out.
#[derive(Clone, Default)]
pub(super) struct ErrorLog(Arc<Mutex<Option<Entry>>>);

struct Entry {
    reason: String,
    noted_at: Instant,
    logged_at: Instant,
}

impl ErrorLog {
    pub(super) fn note(&self, reason: &str) {
        let now = Instant::now();
        let mut last = self.0.lock();
        let logged_at = last.as_ref().map(|last| last.logged_at);
        let logged_at = logged_at.filter(|logged_at| now - *logged_at < LOG_INTERVAL);
        if logged_at.is_none() {
            log(LogLevel::Warn, None, format_args!("Kafka: {reason}"));
        }
        let logged_at = logged_at.unwrap_or(now);
        *last = Some(Entry { reason: reason.to_owned(), noted_at: now, logged_at });
    }

    pub(super) fn latest(&self) -> Option<String> {
        let last = self.0.lock();
        last.as_ref()
            .filter(|last| last.noted_at.elapsed() < MAX_AGE)
            .map(|last| last.reason.clone())
    }

    /// Words the failure of a request that got no answer.
    pub(super) fn unreachable(&self, error: &KafkaError) -> String {
        format!("cannot reach the cluster: {}", self.latest().unwrap_or_else(|| error.to_string()))
    }

    /// Blocks until the cluster has answered, and has the topic. With no topic it lists them all.
    pub(super) fn await_metadata(
        &self,
        client: &Client<impl ClientContext>,
        topic: Option<&str>,
        timeout: Duration,
        serve_events: impl Fn(),
    ) -> Result<Metadata, BoxError> {
        let began = Instant::now();
        let mut patience = Duration::from_secs(1);
        loop {
            // One of the events may be the client's request for a token, without which it waits.
            serve_events();
            let left = timeout.saturating_sub(began.elapsed()).max(TOPIC_PROPAGATION / 20);
            let metadata = match client.fetch_metadata(topic, patience.min(left)) {
                Ok(metadata) => metadata,
                Err(_) if began.elapsed() < timeout => {
                    patience = (patience * 2).min(timeout);
                    std::thread::sleep(TOPIC_PROPAGATION / 100);
                    continue;
                }
                Err(error) => {
                    serve_events();
                    return Err(self.unreachable(&error).into());
                }
            };
            match topic.and_then(|_| refusal(&metadata)) {
                None => return Ok(metadata),
                // The topic may have just been created.
                Some((RDKafkaErrorCode::UnknownTopicOrPartition, _))
                    if began.elapsed() < TOPIC_PROPAGATION =>
                {
                    std::thread::sleep(TOPIC_PROPAGATION / 20);
                }
                Some((_, refusal)) => return Err(refusal.into()),
            }
        }
    }
}

/// The error in the metadata of one topic, as a code and in words.
pub(super) fn refusal(metadata: &Metadata) -> Option<(RDKafkaErrorCode, String)> {
    let topic = metadata.topics().first()?;
    let code = RDKafkaErrorCode::from(topic.error()?);
    let text = format!("the cluster refused the topic `{}`: {code}", topic.name());
    (code != RDKafkaErrorCode::LeaderNotAvailable).then_some((code, text))
}
