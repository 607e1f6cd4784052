//! What a client reports, and why it cannot reach the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::backend::log;
use crate::{BoxError, LogLevel};

/// How long it may take for every broker to know of a new topic.
pub(super) const TOPIC_PROPAGATION: Duration = Duration::from_secs(3);

/// Logs the client's errors, at most one every five seconds. It keeps the latest, which explains
/// why a request timed out.
#[derive(Clone, Default)]
pub(super) struct ErrorLog(Arc<Mutex<Option<(Instant, String)>>>);

impl ErrorLog {
    pub(super) fn note(&self, reason: &str) {
        const LOG_INTERVAL: Duration = Duration::from_secs(5);
        let mut last = self.0.lock();
        let logged = last
            .as_ref()
            .map(|(logged, _)| *logged)
            .filter(|logged| logged.elapsed() < LOG_INTERVAL);
        if logged.is_none() {
            log(LogLevel::Warn, None, format_args!("Kafka: {reason}"));
        }
        *last = Some((logged.unwrap_or_else(Instant::now), reason.to_owned()));
    }

    /// Blocks until the cluster has answered, and has the topic.
    pub(super) fn await_metadata(
        &self,
        client: &Client<impl ClientContext>,
        topic: Option<&str>,
        timeout: Duration,
        serve_events: impl Fn(),
    ) -> Result<(), BoxError> {
        let began = Instant::now();
        loop {
            let metadata = client.fetch_metadata(topic, timeout).map_err(|error| {
                serve_events();
                format!(
                    "cannot reach the cluster: {}",
                    self.0.lock().take().map_or_else(|| error.to_string(), |(_, reason)| reason)
                )
            })?;
            match metadata
                .topics()
                .iter()
                .filter(|_| topic.is_some())
                .find_map(rdkafka::metadata::MetadataTopic::error)
                .map(RDKafkaErrorCode::from)
            {
                None | Some(RDKafkaErrorCode::LeaderNotAvailable) => return Ok(()),
                // The topic may have just been created.
                Some(RDKafkaErrorCode::UnknownTopicOrPartition)
                    if began.elapsed() < TOPIC_PROPAGATION =>
                {
                    std::thread::sleep(TOPIC_PROPAGATION / 20);
                }
                Some(code) => return Err(format!("the cluster refused the topic: {code}").into()),
            }
        }
    }
}

impl ClientContext for ErrorLog {
    fn error(&self, error: KafkaError, reason: &str) {
        // "All brokers down" always follows a more specific error, and would replace it.
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            self.note(reason);
        }
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        log(LogLevel::Debug, None, format_args!("Kafka: {facility}: {text}"));
    }
}
