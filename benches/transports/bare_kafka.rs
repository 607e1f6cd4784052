use std::collections::VecDeque;
use std::sync::Arc;

use camel_runtime::BoxError;
use camel_runtime::tokio::{self, task::spawn_blocking};
use rdkafka::ClientConfig;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::message::{BorrowedHeaders, Message};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};

use crate::brokers::{AT_ONCE, Job};

/// Stores an offset once its record, and all before it, are confirmed. The topic has one partition.
pub async fn forward(job: Arc<Job>) -> Result<(), BoxError> {
    let settings = |pairs: &[(&str, &str)]| -> ClientConfig {
        let servers = [("bootstrap.servers", job.url.trim_start_matches("kafka://"))];
        servers
            .iter()
            .chain(pairs)
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect()
    };
    let producer: FutureProducer =
        settings(&[("enable.idempotence", "true"), ("acks", "all"), ("linger.ms", "0")])
            .create()?;
    let consumer: StreamConsumer = settings(&[
        ("group.id", &job.input),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.offset.store", "false"),
        ("auto.commit.interval.ms", "200"),
        ("fetch.queue.backoff.ms", "10"),
    ])
    .create()?;
    consumer.subscribe(&[&job.input])?;

    let (mut sending, mut left) = (VecDeque::<(i64, DeliveryFuture)>::new(), job.count);
    while left > 0 {
        let has_room = sending.len() < AT_ONCE;
        let oldest = async { Some(sending.front_mut().map(|(_, delivery)| delivery)?.await) };
        tokio::select! {
            biased;
            record = consumer.recv(), if has_room => {
                let record = record?;
                let headers = record.headers().map(BorrowedHeaders::detach);
                let copy = FutureRecord { payload: record.payload(), key: record.key(), headers, ..FutureRecord::to(&job.output) };
                sending.push_back((record.offset(), producer.send_result(copy).map_err(|(error, _)| error)?));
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
