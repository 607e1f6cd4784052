//! The contract for sources and sinks. Each queue is a schema, with a user of the same name.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::contract::{self, Server};
use camel_runtime::endpoint::Outbox;
use camel_runtime::prelude::*;
use support::servers::Postgres;

const LEASE: Duration = Duration::from_secs(2);

struct Outboxes {
    url: String,
}

impl Outboxes {
    async fn open() -> Option<Arc<Self>> {
        Some(Arc::new(Self { url: Postgres::database().await? }))
    }
}

impl Server for Outboxes {
    type Source = Outbox;
    type Sink = Outbox;

    async fn context(&self, queue: &str) -> CamelContext {
        let url = format!("{}?options=-c%20role%3D{queue}", self.url);
        let store = crate::postgres::connect(&url, false).await;
        let context = CamelContext::new();
        context.register_connection("postgres", store).unwrap();
        context
    }

    fn source(&self, _: &str, prefetch: usize, redelivery_delay: Duration) -> Outbox {
        let outbox = Outbox::new("contract").poll(Duration::from_millis(20)).lease(LEASE);
        outbox.prefetch(prefetch).redelivery_delay(redelivery_delay)
    }

    fn sink(&self, _: &str) -> Outbox {
        endpoint!("outbox:contract?key=${header.key}")
    }

    fn timeout(&self) -> Duration {
        LEASE
    }

    async fn create(&self, queue: &str) {
        let schema = PostgresStore::SCHEMA;
        let sql = format!(
            "DO 'BEGIN CREATE ROLE {queue}; EXCEPTION WHEN duplicate_object THEN END';
             CREATE SCHEMA IF NOT EXISTS {queue}; SET search_path = {queue}; {schema}
             GRANT USAGE ON SCHEMA {queue} TO {queue}; GRANT SELECT ON camel_format TO {queue}"
        );
        Postgres::column(&self.url, &sql).await;
        self.set_rights(queue, true).await;
    }

    async fn delete(&self, queue: &str) {
        Postgres::column(&self.url, &format!("DROP TABLE {queue}.camel_outbox")).await;
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        let sql = format!("SELECT count(*) FROM {queue}.camel_outbox");
        let row = Postgres::client(&self.url).await.query_one(&sql, &[]).await.ok()?;
        row.get::<_, i64>(0).try_into().ok()
    }

    async fn set_rights(&self, queue: &str, are_granted: bool) {
        let (verb, to) = if are_granted { ("GRANT", "TO") } else { ("REVOKE", "FROM") };
        let sql =
            format!("{verb} SELECT, INSERT, UPDATE, DELETE ON {queue}.camel_outbox {to} {queue}");
        Postgres::column(&self.url, &sql).await;
    }
}

contract::tests!(Outboxes::open().await);
