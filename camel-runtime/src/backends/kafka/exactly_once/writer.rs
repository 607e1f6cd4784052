//! The transactional producer, and one transaction from its beginning to its end.

use std::error::Error;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::client::{ClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use tokio::task::spawn_blocking;

use super::super::records;
use super::super::session::{Renewal, Session};
use super::Config;
use super::outputs::Output;
use super::pacing::Pacing;
use crate::{Body, BoxError};

/// How often the client is asked whether it has delivered everything. Its own `flush` asks only ten
/// times a second.
const DELIVERY_INTERVAL: Duration = Duration::from_micros(250);

pub(in super::super) struct Writer {
    producer: Arc<ThreadedProducer<Reports>>,
    timeout: Duration,
    _renewal: Option<Renewal>,
}

/// Why a transaction was aborted.
pub(super) struct Failure {
    pub(super) error: KafkaError,
    pub(super) blame: Option<Blame>,
}

/// The index of an output that was not written.
#[derive(Clone, Copy)]
pub(super) enum Blame {
    /// The client would not take this very one.
    Output(usize),
    /// It is the first of a batch that failed.
    Batch(usize),
}

/// The client reports only the deliveries that fail.
struct Reports {
    session: Session,
    first_failure: Mutex<Option<(usize, KafkaError)>>,
}

impl Writer {
    /// It also ends any transaction that an earlier producer with the same id has left open.
    pub(in super::super) async fn connect(config: &Config) -> Result<Self, BoxError> {
        let settings = config.settings.with_fresh_credentials().await?;
        let session = Session::new(&settings);
        let reports = Reports { session: session.clone(), first_failure: Mutex::default() };
        let producer: Arc<ThreadedProducer<Reports>> = Arc::new(settings.create(reports)?);
        let renewal = session.renew_credentials(&settings, &producer, |it| it.client());
        let writer = Self { producer, timeout: config.timeout, _renewal: renewal };
        spawn_blocking(move || {
            if let Err(error) = writer.producer.init_transactions(settings.timeout) {
                let id = settings.get("transactional.id").unwrap_or_default();
                return Err(writer.explain(&format!("cannot begin transactions as `{id}`"), &error));
            }
            Ok(writer)
        })
        .await?
    }

    /// Writes the outputs and the offsets, all or none. It aborts if `is_still_ours`, which it asks
    /// between the two, says that a partition has been given up.
    ///
    /// # Errors
    /// If the producer is of no more use. The transaction may then have been committed.
    pub(super) fn commit(
        &self,
        outputs: &[&Output],
        pacing: &Pacing,
        is_still_ours: impl Fn() -> bool,
        offsets: &TopicPartitionList,
        generation: &ConsumerGroupMetadata,
    ) -> Result<Result<(), Failure>, BoxError> {
        let Self { producer, timeout, .. } = self;
        producer.context().first_failure.lock().take();
        producer
            .begin_transaction()
            .map_err(|error| self.explain("cannot begin a transaction", &error))?;
        // While offsets are in an open transaction nobody can read the group's, so they go last.
        let send_offsets = || {
            if !is_still_ours() {
                return Err(KafkaError::ConsumerCommit(Code::AssignmentLost));
            }
            producer.send_offsets_to_transaction(offsets, generation, *timeout)
        };
        let failure = match self.write(outputs, pacing) {
            // The client has dropped the records for a cause that it gives to the next call.
            Err((_, error)) if is_consequence(&error) => {
                Failure { error: send_offsets().err().unwrap_or(error), blame: None }
            }
            Err((blame, error)) => Failure { error, blame: Some(blame) },
            Ok(()) => match send_offsets().map(|()| producer.commit_transaction(*timeout)) {
                Ok(Ok(())) => return Ok(Ok(())),
                Ok(Err(error)) if !requires_abort(&error) => {
                    return Err(self.explain("a transaction may or may not have committed", &error));
                }
                Ok(Err(error)) | Err(error) => Failure { error, blame: None },
            },
        };
        producer.abort_transaction(*timeout).map_err(|error| {
            self.explain(&format!("cannot abort a transaction after `{}`", failure.error), &error)
        })?;
        Ok(Err(failure))
    }

    fn write(&self, outputs: &[&Output], pacing: &Pacing) -> Result<(), (Blame, KafkaError)> {
        let is_full = |error: &KafkaError| error.rdkafka_error_code() == Some(Code::QueueFull);
        for run in pacing.runs(outputs) {
            for index in run {
                let mut sent = self.send(index, outputs[index]);
                if sent.as_ref().is_err_and(is_full) {
                    self.await_deliveries()?;
                    sent = self.send(index, outputs[index]);
                }
                if let Err(error) = sent {
                    self.await_deliveries()?;
                    return Err((Blame::Output(index), error));
                }
            }
            self.await_deliveries()?;
        }
        Ok(())
    }

    fn send(&self, index: usize, output: &Output) -> Result<(), KafkaError> {
        let Output { topic, key, body, headers, .. } = output;
        let record = BaseRecord {
            // The sink has already had these bytes from the body.
            payload: body.as_slice().ok().filter(|_| !matches!(body, Body::Empty)),
            key: key.as_deref(),
            headers: Some(records::headers(headers)),
            ..BaseRecord::with_opaque_to(topic, index)
        };
        self.producer.send(record).map_err(|(error, _)| error)
    }

    /// The client gives up a record at its `message.timeout.ms`, which bounds this.
    fn await_deliveries(&self) -> Result<(), (Blame, KafkaError)> {
        while self.producer.in_flight_count() > 0 {
            thread::sleep(DELIVERY_INTERVAL);
        }
        let failure = self.producer.context().first_failure.lock().take();
        failure.map_or(Ok(()), |(index, error)| Err((Blame::Batch(index), error)))
    }

    fn explain(&self, what: &str, error: &KafkaError) -> BoxError {
        let text = format!("{what}: {error}");
        let last =
            self.producer.context().session.error_log.latest().filter(|it| !text.contains(it));
        let last = last.map(|last| format!("; the client's last error was: {last}"));
        (text + &last.unwrap_or_default()).into()
    }
}

fn requires_abort(error: &KafkaError) -> bool {
    matches!(error, KafkaError::Transaction(error) if error.txn_requires_abort())
}

/// Whether a record has failed only because its transaction had.
fn is_consequence(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::PurgeQueue | Code::PurgeInflight | Code::State))
}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let Err((error, _)) = result else { return };
        let rank = |index: usize, error: &KafkaError| (is_consequence(error), index);
        let mut first = self.first_failure.lock();
        if first.as_ref().is_none_or(|(held, cause)| rank(index, error) < rank(*held, cause)) {
            *first = Some((index, error.clone()));
        }
    }
}

impl ClientContext for Reports {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn error(&self, error: KafkaError, reason: &str) {
        self.session.error(error, reason);
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        self.session.log(level, facility, text);
    }

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.session.generate_oauth_token(config)
    }
}
