//! The producer that sinks share.

use std::sync::Arc;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use tokio::task::spawn_blocking;

use super::session::{Renewal, Session};
use super::settings::Settings;
use crate::BoxError;
use crate::backend::BoxFuture;
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Reconnecting};

pub(super) type Record<'a> = FutureRecord<'a, [u8], [u8]>;

/// The two producers of a connection. Each reconnects by itself, and is replaced only after a fatal
/// error.
pub(super) struct Producers {
    batching: Reconnecting<Settings>,
    /// The broker refuses a whole batch for one bad record, and the client does not split batches.
    /// So each refused record is sent again alone by this producer, to learn whether it is the bad
    /// one.
    one_by_one: Reconnecting<Settings>,
    for_many: Settings,
}

pub(super) struct Client {
    producer: Option<Arc<FutureProducer<Session>>>,
    session: Session,
    _renewal: Option<Renewal>,
}

impl Connect for Settings {
    type Connection = Client;

    async fn connect(&self) -> Result<Client, BoxError> {
        let session = Session::new(self);
        let settings = self.with_fresh_credentials().await?;
        let producer: Arc<FutureProducer<Session>> = Arc::new(settings.create(session.clone())?);
        let renewal = session.renew_credentials(self, &producer, |producer| producer.client());
        Ok(Client { producer: Some(producer), session, _renewal: renewal })
    }
}

impl Client {
    pub(super) fn producer(&self) -> &FutureProducer<Session> {
        self.producer.as_ref().expect("only dropping takes it")
    }

    /// Why a send failed that was no fault of its record or its topic. The error itself says only
    /// that it timed out, or that the producer has failed.
    fn explain(&self, error: &KafkaError) -> BoxError {
        match self.producer().client().fatal_error() {
            Some((Code::ClusterAuthorizationFailed, cause)) => {
                format!("the user has no right to write to any topic: {cause}").into()
            }
            Some((_, cause)) => format!("the producer has failed: {cause}").into(),
            None => match self.session.error_log.latest() {
                Some(cause) => format!("{error}; the client's last error was: {cause}").into(),
                None => error.clone().into(),
            },
        }
    }
}

/// Drops the producer on another thread, since that blocks.
impl Drop for Client {
    fn drop(&mut self) {
        let producer = self.producer.take();
        _ = std::thread::Builder::new().spawn(move || drop(producer));
    }
}

impl Producers {
    pub(super) fn new(settings: Settings) -> Self {
        // While records wait behind a request and their lingering is over, the client's thread spins.
        // So a producer that is given many at a time both saves a core and fills its requests.
        let for_many = settings.clone().with_default("linger.ms", "1");
        // Each of these sends waits for its answer, so lingering would slow every exchange.
        let settings = settings.with_default("linger.ms", "0");
        Self {
            for_many,
            one_by_one: Reconnecting::new(settings.clone().with("batch.num.messages", "1")),
            batching: Reconnecting::new(settings),
        }
    }

    /// The settings for a producer that is given many records at a time.
    pub(super) fn settings(&self) -> Settings {
        self.for_many.clone()
    }

    pub(super) async fn send<'a>(
        &self,
        record: impl Fn() -> Record<'a>,
    ) -> Result<(), SendFailure> {
        match send_by(&self.batching, record()).await {
            Err(SendFailure::Message(_)) => send_by(&self.one_by_one, record()).await,
            sent => sent,
        }
    }
}

async fn send_by(shared: &Reconnecting<Settings>, record: Record<'_>) -> Result<(), SendFailure> {
    let client = shared.get().await.map_err(SendFailure::Outage)?;
    let error = match client.producer().send_result(record).map_err(|(error, _)| error) {
        Err(error) => error,
        Ok(delivery) => match delivery.await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err((error, _))) => error,
            Err(_) => KafkaError::Canceled,
        },
    };
    if client.producer().client().fatal_error().is_some() {
        shared.discard(&client);
    }
    Err(refusal_of(&error).unwrap_or_else(|| SendFailure::Outage(client.explain(&error))))
}

/// `None` unless the error is a fault of a record or of its topic.
pub(super) fn refusal_of(error: &KafkaError) -> Option<SendFailure> {
    Some(match error.rdkafka_error_code() {
        Some(
            Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidMessage,
        ) => SendFailure::Message(error.clone().into()),
        Some(Code::UnknownTopic | Code::UnknownTopicOrPartition | Code::InvalidTopic) => {
            SendFailure::Destination(error.clone().into())
        }
        Some(Code::TopicAuthorizationFailed) => SendFailure::Destination(
            format!("the user has no right to write to the topic: {error}").into(),
        ),
        _ => return None,
    })
}

/// Connects, and asks for the metadata of the topic, or else of the cluster.
pub(super) async fn check_reach(
    shared: &Reconnecting<Settings>,
    topic: Option<&String>,
) -> Result<(), BoxError> {
    let client = shared.get().await?;
    let topic = topic.cloned();
    let timeout = shared.connector.timeout;
    spawn_blocking(move || {
        let error_log = &client.session.error_log;
        error_log
            .await_metadata(client.producer().client(), topic.as_deref(), timeout, || {})
            .map(drop)
    })
    .await?
}

impl SinkConnection for Producers {
    type Destination = String;

    fn open<'a>(&'a self, topic: Option<&'a String>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(check_reach(&self.batching, topic))
    }

    fn disconnect(&self) {
        self.batching.disconnect();
        self.one_by_one.disconnect();
    }
}
