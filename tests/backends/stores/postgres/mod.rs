mod access;
mod batches;
mod connecting;
mod dead_letters;
mod outbox;
mod refusals;
mod sql;
mod statements;
mod storing;
mod stubbed;
mod transactions;
mod urls;
mod user_pool;
mod waiting;

use std::time::Duration;

use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::types::Type;
use support::Running;
use support::servers::Postgres;

/// A new database with the table `ledger`.
struct Shop {
    url: String,
    store: PostgresStore,
}

impl Shop {
    async fn open() -> Option<Self> {
        Self::at_level("read committed").await
    }

    async fn at_level(level: &str) -> Option<Self> {
        let url = Postgres::database().await?;
        let name = url.rsplit('/').next()?;
        Postgres::column(&url, &format!("ALTER DATABASE {name} SET default_transaction_isolation = '{level}'; CREATE TABLE ledger (entry text UNIQUE)")).await;
        Some(Self { store: connect(&url, true).await, url })
    }

    async fn run(&self, route: Route) -> Running {
        running(&self.store, [route]).await
    }

    async fn ledger(&self) -> Vec<String> {
        Postgres::column(&self.url, "SELECT entry FROM ledger ORDER BY entry").await
    }

    async fn count(&self, rows: &str) -> usize {
        Postgres::count(&self.url, rows).await
    }
}

/// With `POSTGRES_CLIENT=sqlx` it is on a pool of sqlx, so that the outbox's tests can run on both.
async fn connect(url: &str, create_schema: bool) -> PostgresStore {
    let store = if std::env::var("POSTGRES_CLIENT").is_ok_and(|client| client == "sqlx") {
        let builder = PostgresStore::sqlx_builder(user_pool::pool(url, 16));
        builder.create_schema(create_schema).connect().await
    } else {
        PostgresStore::builder(url).create_schema(create_schema).connect().await
    };
    store.unwrap()
}

/// A store that waits a second for each answer.
async fn impatient(url: &str) -> PostgresStore {
    PostgresStore::builder(url).timeout(Duration::from_secs(1)).connect().await.unwrap()
}

fn context(store: &PostgresStore) -> CamelContext {
    let context = CamelContext::new();
    context
        .register_idempotent_repository("postgres", store.idempotent_repository("shop").unwrap())
        .unwrap();
    context.register_connection("postgres", store.clone()).unwrap();
    context
}

pub async fn running(store: &PostgresStore, routes: impl IntoIterator<Item = Route>) -> Running {
    Running::on(context(store), routes).await
}

/// Writes the body in the ledger, with whichever client the store has.
async fn book(exchange: &mut Exchange) -> Result<(), BoxError> {
    if exchange.sqlx_transaction().await.is_ok() {
        return user_pool::book(exchange).await;
    }
    let entry = exchange.input.body.to_text()?;
    exchange
        .transaction()
        .await?
        .query_typed("INSERT INTO ledger VALUES ($1)", &[(&entry, Type::TEXT)])
        .await?;
    Ok(())
}
