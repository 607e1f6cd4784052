//! The rate of a relay with a million rows behind one blocked key, against the same with none.

use std::sync::Arc;
use std::time::{Duration, Instant};

use camel_runtime::ErrorClass;
use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::Client;
use support::servers::Postgres;
use tokio::sync::watch;

use crate::rounds;

const BLOCKED: i32 = 1_000_000;
const HEALTHY: i32 = 10_000;
const PATIENCE: Duration = Duration::from_mins(5);

/// Counts the healthy messages, and has an outage for the others.
#[derive(Clone)]
struct Destination(Arc<watch::Sender<i32>>);

impl Processor for Destination {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        if exchange.input.body.to_text()? == "blocked" {
            return Err(ErrorClass::Outage.of("the destination is down").into());
        }
        self.0.send_modify(|count| *count += 1);
        Ok(())
    }
}

/// A database with an outbox, whose statistics change only when they are told to.
struct Side {
    store: PostgresStore,
    client: Client,
}

impl Side {
    async fn open(blocked: i32) -> Result<Self, BoxError> {
        let url = Postgres::database().await.ok_or("PostgreSQL is missing")?;
        let store = PostgresStore::connect(&url).await?;
        let side = Self { store, client: Postgres::client(&url).await };
        side.client
            .batch_execute("ALTER TABLE camel_outbox SET (autovacuum_enabled = false)")
            .await?;
        side.insert(blocked, "'blocked'", "blocked").await?;
        Ok(side)
    }

    async fn insert(&self, count: i32, key: &str, body: &str) -> Result<(), BoxError> {
        let sql = format!(
            "INSERT INTO camel_outbox (name, key, message)
             SELECT 'bench', convert_to({key}, 'UTF8'), $1 FROM generate_series(1, $2::int) AS n"
        );
        self.client.execute(&sql, &[&Message::new(body).encode()?, &count]).await?;
        Ok(())
    }

    /// The time includes the start of a new relay, which knows nothing of the blocked rows.
    async fn rate(&self, key: &str) -> Result<f64, BoxError> {
        self.client.batch_execute("VACUUM camel_outbox").await?;
        self.insert(HEALTHY, key, "healthy").await?;
        let destination = Destination(Arc::default());
        let mut count = destination.0.subscribe();
        let context = CamelContext::new();
        context.register_connection("postgres", self.store.clone())?;
        context.add_route(route! {
            from("outbox:bench").threads(64).allow(poison_message).step(destination)
        })?;
        let began = Instant::now();
        context.start().await?;
        tokio::time::timeout(PATIENCE, count.wait_for(|count| *count >= HEALTHY)).await??;
        context.stop().await?;
        Ok(f64::from(HEALTHY) / began.elapsed().as_secs_f64())
    }
}

pub async fn compare() -> Result<(), BoxError> {
    let blocked = Side::open(BLOCKED).await?;
    let clear = Side::open(0).await?;
    for (statistics, sql) in [("before", "CHECKPOINT"), ("after", "ANALYZE camel_outbox")] {
        for side in [&blocked, &clear] {
            side.client.batch_execute(sql).await?;
        }
        for (kind, key) in [("no key", "NULL"), ("1,000 keys", "'key ' || n % 1000")] {
            let name = format!("outbox, {kind}, {statistics} ANALYZE, blocked against clear");
            rounds::compare(
                &name,
                async || blocked.rate(key).await,
                async || clear.rate(key).await,
            )
            .await?;
        }
    }
    Ok(())
}
