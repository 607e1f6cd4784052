use std::collections::VecDeque;
use std::sync::Arc;

use camel_runtime::BoxError;
use camel_runtime::tokio::{self, task::spawn_blocking};
use rdkafka::ClientConfig;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Message};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};

use crate::brokers::{Job, WINDOW};

/// `tuning` is for the producer.
pub fn connect(
    job: &Job,
    tuning: &[(&str, &str)],
) -> Result<(StreamConsumer, FutureProducer), BoxError> {
    let settings = |pairs: &[(&str, &str)]| -> ClientConfig {
        let servers = [("bootstrap.servers", job.url.trim_start_matches("kafka://"))];
        servers
            .iter()
            .chain(pairs)
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect()
    };
    let safe = [("enable.idempotence", "true"), ("acks", "all"), ("linger.ms", "0")];
    let producer: FutureProducer = settings(&[&safe, tuning].concat()).create()?;
    let consumer: StreamConsumer = settings(&[
        ("group.id", &job.input),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.offset.store", "false"),
        ("auto.commit.interval.ms", "200"),
        ("fetch.queue.backoff.ms", "10"),
    ])
    .create()?;
    consumer.subscribe(&[&job.input])?;
    Ok((consumer, producer))
}

pub fn send_copy(
    record: &BorrowedMessage<'_>,
    producer: &FutureProducer,
    job: &Job,
) -> Result<DeliveryFuture, BoxError> {
    let headers = record.headers().map(BorrowedHeaders::detach);
    let copy = FutureRecord {
        payload: record.payload(),
        key: record.key(),
        headers,
        ..FutureRecord::to(&job.output)
    };
    Ok(producer.send_result(copy).map_err(|(error, _)| error)?)
}

/// Stores an offset once its record, and all before it, are confirmed. The topic has one partition.
pub async fn forward(job: Arc<Job>, tuning: &[(&str, &str)]) -> Result<(), BoxError> {
    let (consumer, producer) = connect(&job, tuning)?;
    let (mut sending, mut left) = (VecDeque::<(i64, DeliveryFuture)>::new(), job.count);
    while left > 0 {
        let has_room = sending.len() < WINDOW;
        let oldest = async { Some(sending.front_mut().map(|(_, delivery)| delivery)?.await) };
        tokio::select! {
            biased;
            record = consumer.recv(), if has_room => {
                let record = record?;
                sending.push_back((record.offset(), send_copy(&record, &producer, &job)?));
            }
            Some(confirmed) = oldest => {
                confirmed?.map_err(|(error, _)| error)?;
                let (offset, _) = sending.pop_front().ok_or("nothing was being sent")?;
                consumer.store_offset(&job.input, 0, offset)?;
                job.note_forwarded();
                left -= 1;
            }
        }
    }
    Ok(spawn_blocking(move || drop(consumer)).await?)
}
