use std::sync::Arc;

use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::Client;
use camel_runtime::tokio_postgres::types::Type;
use support::servers::Postgres;

use crate::{new_key, rate, rounds, route_rate};

const CLAIM: &str = include_str!("../../camel-runtime/src/backends/postgres/claim.sql");
const CONFIRM: &str = include_str!("../../camel-runtime/src/backends/postgres/confirm.sql");
const CONNECTIONS: usize = 16;
const HOUR: i64 = 3_600_000;

async fn record_a_key(client: &Client, transactional: bool) -> Result<(), BoxError> {
    let (key, owner, lock) =
        (new_key().into_bytes(), (!transactional).then(new_key), fastrand::i64(..));
    if transactional {
        client
            .batch_execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 30000")
            .await?;
    }
    let rows = client
        .query_typed(
            CLAIM,
            &[
                (&"bench", Type::TEXT),
                (&key, Type::BYTEA),
                (&owner, Type::TEXT),
                (&HOUR, Type::INT8),
                (&lock, Type::INT8),
            ],
        )
        .await?;
    if !rows[0].get::<_, bool>(0) {
        return Err("a new key was taken for a duplicate".into());
    }
    if transactional {
        client.batch_execute("SELECT; COMMIT").await?;
    } else {
        client
            .query_typed(
                CONFIRM,
                &[(&"bench", Type::TEXT), (&vec![key], Type::BYTEA_ARRAY), (&HOUR, Type::INT8)],
            )
            .await?;
    }
    Ok(())
}

pub async fn compare() -> Result<(), BoxError> {
    let url = Postgres::database().await.ok_or("PostgreSQL is missing")?;
    let keys = PostgresStore::builder(&url)
        .pool_size(CONNECTIONS)
        .connect()
        .await?
        .idempotent_repository("bench")?;
    let mut clients = Vec::new();
    for _ in 0..CONNECTIONS {
        clients.push(Arc::new(Postgres::client(&url).await));
    }
    for (name, transactional) in [
        ("postgres against the bare client", false),
        ("transactional against the bare client", true),
    ] {
        let bare = async || {
            let clients = clients.clone();
            rate(CONNECTIONS, move |task| {
                let client = Arc::clone(&clients[task]);
                async move { record_a_key(&client, transactional).await }
            })
            .await
        };
        rounds::compare(name, async || route_rate(keys.clone(), transactional).await, bare).await?;
    }
    Ok(())
}
