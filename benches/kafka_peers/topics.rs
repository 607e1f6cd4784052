//! A broker with a full topic `in`. Its own clock times each side, so that all are measured alike and
//! their start is left out.

use std::collections::HashSet;
use std::time::Duration;

use camel_runtime::prelude::*;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers, Message as _};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use support::servers::{Kafka, eventually};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Kept,
    Any,
}

pub struct Topics {
    broker: Kafka,
    count: i64,
    /// The ids that an output must hold, each once.
    expected: Vec<usize>,
    order: Order,
}

fn body(id: usize) -> String {
    format!("{id:01024}")
}

fn id_of(record: &BorrowedMessage<'_>) -> Option<usize> {
    let header = record.headers()?.iter().find(|header| header.key == "order")?;
    let id = str::from_utf8(header.value?).ok()?.parse().ok()?;
    (record.payload()? == body(id).as_bytes()).then_some(id)
}

fn start_of(topic: &str) -> Result<TopicPartitionList, BoxError> {
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning)?;
    Ok(partitions)
}

impl Topics {
    pub async fn fill(ids: &[usize], order: Order) -> Result<Self, BoxError> {
        let broker = Kafka::start().ok_or("the broker is missing")?;
        let message = |id: &usize| Message::new(body(*id)).with_header("order", *id);
        broker.send("in", ids.iter().map(message)).await;
        let mut topics = Self { broker, count: ids.len().try_into()?, expected: Vec::new(), order };
        // The sends overlapped, so only the topic knows their order.
        let mut seen = HashSet::new();
        let records = topics.read("in")?.into_iter();
        topics.expected = records.map(|(id, _)| id).filter(|id| seen.insert(*id)).collect();
        if order == Order::Any {
            topics.expected.sort_unstable();
        }
        Ok(topics)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.broker.port)
    }

    fn settings(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.address()).clone()
    }

    /// Makes a topic in which each record has the time when the broker took it.
    pub async fn new_output(&self) -> Result<String, BoxError> {
        let name = format!("out.{}", fastrand::u64(..));
        let topic = NewTopic::new(&name, 1, TopicReplication::Fixed(1))
            .set("message.timestamp.type", "LogAppendTime");
        let admin: AdminClient<_> = self.settings().create()?;
        for made in admin.create_topics([&topic], &AdminOptions::new()).await? {
            made.map_err(|(_, error)| error)?;
        }
        self.broker.until_holding(&name, 0).await;
        Ok(name)
    }

    /// The id and the time, in milliseconds, of each record.
    fn read(&self, topic: &str) -> Result<Vec<(usize, i64)>, BoxError> {
        let consumer: BaseConsumer = self
            .settings()
            .set("group.id", "check")
            .set("enable.auto.commit", "false")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.wait.max.ms", "10")
            .create()?;
        let (_, end) = consumer.fetch_watermarks(topic, 0, PATIENCE)?;
        consumer.assign(&start_of(topic)?)?;
        let next = |_| {
            let record = consumer.poll(PATIENCE).ok_or("a record did not come")??;
            let id = id_of(&record).ok_or("a side changed a record")?;
            Ok((id, record.timestamp().to_millis().ok_or("a record has no time")?))
        };
        (0..end).map(next).collect()
    }

    /// Waits until the group that is named after `output` has committed all of the input.
    pub async fn until_forwarded(&self, output: &str) -> Result<(), BoxError> {
        let consumer: BaseConsumer = self.settings().set("group.id", output).create()?;
        let input = start_of("in")?;
        eventually("a side committed its last record", async || {
            let committed = consumer.committed_offsets(input.clone(), PATIENCE);
            committed.is_ok_and(|all| all.elements()[0].offset() == Offset::Offset(self.count))
        })
        .await;
        Ok(())
    }

    /// Checks and deletes an output. Returns the records that were written a second, after the first write.
    pub fn rate_of(&self, output: &str) -> Result<f64, BoxError> {
        let (mut ids, times): (Vec<usize>, Vec<i64>) = self.read(output)?.into_iter().unzip();
        self.broker.ask("delete", output);
        if self.order == Order::Any {
            ids.sort_unstable();
        }
        if ids != self.expected {
            return Err("a side lost, repeated or reordered records".into());
        }
        let later = u32::try_from(times.iter().filter(|time| **time > times[0]).count())?;
        let millis = u32::try_from(times[times.len() - 1] - times[0])?;
        Ok(f64::from(later) * 1e3 / f64::from(millis))
    }
}
