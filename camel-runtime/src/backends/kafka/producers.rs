//! The producer that sinks share.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use tokio::task::spawn_blocking;

use super::error_log::ErrorLog;
use super::settings::Settings;
use crate::BoxError;
use crate::backend::BoxFuture;
use crate::backend::broker::{SendFailure, SinkConnection};
use crate::backend::net::{Connect, Reconnecting};

type Record<'a> = FutureRecord<'a, [u8], [u8]>;

/// The two producers of a connection. Each reconnects by itself, and is replaced only after a fatal
/// error.
pub(super) struct Producers {
    batching: Reconnecting<Settings>,
    /// The broker refuses a whole batch for one bad record, and the client does not split batches.
    /// So each refused record is sent again alone by this producer, to learn whether it is the bad
    /// one.
    one_by_one: Reconnecting<Settings>,
}

pub(super) struct Client {
    producer: Option<FutureProducer<ErrorLog>>,
    error_log: ErrorLog,
}

impl Connect for Settings {
    type Connection = Client;

    async fn connect(&self) -> Result<Client, BoxError> {
        let error_log = ErrorLog::default();
        Ok(Client { producer: Some(self.create(error_log.clone())?), error_log })
    }
}

impl Client {
    fn producer(&self) -> &FutureProducer<ErrorLog> {
        self.producer.as_ref().expect("only dropping takes it")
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
        Self {
            one_by_one: Reconnecting::new(settings.clone().with("batch.num.messages", "1")),
            batching: Reconnecting::new(settings),
        }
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
    Err(match error.rdkafka_error_code() {
        Some(
            Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidMessage,
        ) => SendFailure::Message(error.into()),
        Some(
            Code::UnknownTopic
            | Code::UnknownTopicOrPartition
            | Code::InvalidTopic
            | Code::TopicAuthorizationFailed,
        ) => SendFailure::Destination(error.into()),
        _ => SendFailure::Outage(error.into()),
    })
}

impl SinkConnection for Producers {
    type Destination = String;

    fn open<'a>(&'a self, topic: Option<&'a String>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let client = self.batching.get().await?;
            let topic = topic.cloned();
            let timeout = self.batching.connector.timeout;
            spawn_blocking(move || {
                client.error_log.await_metadata(
                    client.producer().client(),
                    topic.as_deref(),
                    timeout,
                    || {},
                )
            })
            .await?
        })
    }

    fn disconnect(&self) {
        self.batching.disconnect();
        self.one_by_one.disconnect();
    }
}
