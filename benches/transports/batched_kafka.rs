//! Kafka to Kafka as it is written by hand: take a batch, claim its keys in one call, send what is new,
//! and confirm the keys in one call.

use std::collections::HashSet;
use std::sync::Arc;

use camel_runtime::BoxError;
use camel_runtime::tokio_postgres::Client;
use camel_runtime::tokio_postgres::types::Type;
use futures_util::FutureExt;
use rdkafka::consumer::Consumer;
use rdkafka::message::{BorrowedMessage, Headers, Message};
use redis::aio::MultiplexedConnection;
use support::servers::Postgres;
use tokio::task::{spawn_blocking, unconstrained};

use crate::bare_kafka::{connect, send_copy};
use crate::brokers::{Job, WINDOW};

pub trait Keys {
    /// Leases the keys that are new, and returns them.
    fn claim(
        &mut self,
        keys: &[&str],
    ) -> impl Future<Output = Result<Vec<String>, BoxError>> + Send;

    fn confirm(&mut self, keys: &[String]) -> impl Future<Output = Result<(), BoxError>> + Send;
}

pub struct InRedis(pub MultiplexedConnection);

impl Keys for InRedis {
    async fn claim(&mut self, keys: &[&str]) -> Result<Vec<String>, BoxError> {
        let mut pipeline = redis::pipe();
        for key in keys {
            pipeline.cmd("SET").arg(key).arg("leased").arg("NX").arg("PX").arg(30_000);
        }
        let are_new: Vec<bool> = pipeline.query_async(&mut self.0).await?;
        let new = keys.iter().zip(are_new).filter(|(_, is_new)| *is_new);
        Ok(new.map(|(key, _)| (*key).to_owned()).collect())
    }

    async fn confirm(&mut self, keys: &[String]) -> Result<(), BoxError> {
        let mut pipeline = redis::pipe();
        for key in keys {
            pipeline.pset_ex(key, "done", 3_600_000).ignore();
        }
        Ok(pipeline.query_async(&mut self.0).await?)
    }
}

pub struct InPostgres(Client);

impl InPostgres {
    pub async fn new(url: &str) -> Result<Self, BoxError> {
        let client = Postgres::client(url).await;
        let table =
            "CREATE TABLE keys (key text COLLATE \"C\" PRIMARY KEY, done bool, until timestamptz);
            CREATE INDEX ON keys (until)";
        client.batch_execute(table).await?;
        Ok(Self(client))
    }
}

impl Keys for InPostgres {
    async fn claim(&mut self, keys: &[&str]) -> Result<Vec<String>, BoxError> {
        let claim = "INSERT INTO keys SELECT key, false, now() + '30s' FROM unnest($1) key
            ON CONFLICT (key) DO UPDATE SET done = false, until = excluded.until WHERE keys.until < now()
            RETURNING key";
        let rows = self.0.query_typed(claim, &[(&keys, Type::TEXT_ARRAY)]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    async fn confirm(&mut self, keys: &[String]) -> Result<(), BoxError> {
        let confirm = "UPDATE keys SET done = true, until = now() + '1h' WHERE key = ANY($1)";
        Ok(self.0.query_typed(confirm, &[(&keys, Type::TEXT_ARRAY)]).await.map(drop)?)
    }
}

fn key_of<'a>(record: &'a BorrowedMessage<'_>) -> Result<&'a str, BoxError> {
    let header = record.headers().and_then(|all| all.iter().find(|it| it.key == "order"));
    Ok(str::from_utf8(header.and_then(|it| it.value).ok_or("a record has no key")?)?)
}

pub async fn forward(
    job: Arc<Job>,
    mut keys: impl Keys,
    tuning: &[(&str, &str)],
) -> Result<(), BoxError> {
    let (consumer, producer) = connect(&job, tuning)?;
    let mut left = usize::try_from(job.count)?;
    while left > 0 {
        let mut batch = vec![consumer.recv().await?];
        while batch.len() < WINDOW
            && let Some(record) = unconstrained(consumer.recv()).now_or_never()
        {
            batch.push(record?);
        }
        let distinct: HashSet<&str> = batch.iter().map(key_of).collect::<Result<_, _>>()?;
        let claimed = keys.claim(&Vec::from_iter(distinct)).await?;
        let mut unsent: HashSet<&str> = claimed.iter().map(String::as_str).collect();
        let mut deliveries = Vec::new();
        for record in &batch {
            if unsent.remove(key_of(record)?) {
                deliveries.push(send_copy(record, &producer, &job)?);
            }
        }
        for delivery in deliveries {
            delivery.await?.map_err(|(error, _)| error)?;
        }
        if !claimed.is_empty() {
            keys.confirm(&claimed).await?;
        }
        consumer.store_offset_from_message(&batch[batch.len() - 1])?;
        for _ in &batch {
            job.note_forwarded();
        }
        left -= batch.len();
    }
    Ok(spawn_blocking(move || drop(consumer)).await?)
}
