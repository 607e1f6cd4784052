use camel_runtime::prelude::*;
use camel_runtime::sqlx::{self, PgPool};

const BOOK: &str = "INSERT INTO ledger VALUES ($1)";
const NOTE: &str = "INSERT INTO relayed VALUES ($1, $2)";

/// Each step is told whether its store is on a pool of sqlx.
struct Book(bool);
struct NoteRelayed(bool);

impl Processor for Book {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let payment: i64 = exchange.input.body.json()?;
        if self.0 {
            let mut transaction = exchange.sqlx_transaction().await?;
            sqlx::query(BOOK).bind(payment).execute(&mut *transaction).await?;
        } else {
            exchange.transaction().await?.execute(BOOK, &[&payment]).await?;
        }
        exchange.input.headers.insert("account", payment % 100);
        Ok(())
    }
}

impl Processor for NoteRelayed {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let payment: i64 = exchange.input.body.json()?;
        let id: String = exchange.input.headers.parse("CamelOutboxId")?;
        if self.0 {
            let mut transaction = exchange.sqlx_transaction().await?;
            sqlx::query(NOTE).bind(payment).bind(id).execute(&mut *transaction).await?;
        } else {
            exchange.transaction().await?.execute(NOTE, &[&payment, &id]).await?;
        }
        Ok(())
    }
}

pub async fn pay(url: &str, client: &str) -> Result<(), BoxError> {
    let is_on_sqlx = client == "sqlx";
    let store = if is_on_sqlx {
        PostgresStore::from_sqlx(PgPool::connect(url).await?).await?
    } else {
        PostgresStore::connect(url).await?
    };
    let context = CamelContext::new();
    context.register_idempotent_repository("postgres", store.idempotent_repository("crash")?)?;
    context.register_connection("postgres", store)?;
    context.add_route(route! {
        from("outbox:in?lease=2s").threads(10).dead_letter("outbox:dead")
            .idempotent_consumer(body(), repository = "postgres", transactional = true) {
                .step(Book(is_on_sqlx))
                .to("outbox:paid?key=${header.account}")
            }
    })?;
    // A key that is never repeated, so that every delivery leaves a row.
    context.add_route(route! {
        from("outbox:paid?lease=2s").threads(10).dead_letter("outbox:dead")
            .idempotent_consumer(|_| camel_runtime::LeaseOwner::unique().to_string(), repository = "postgres", namespace = "each", transactional = true)
            .step(NoteRelayed(is_on_sqlx))
    })?;
    context.start().await?;
    println!("started");
    std::future::pending().await
}
