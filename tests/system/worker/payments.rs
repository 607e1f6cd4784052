use camel_runtime::prelude::*;

async fn book(exchange: &mut Exchange) -> Result<(), BoxError> {
    let payment: i64 = exchange.input.body.json()?;
    exchange.transaction().await?.execute("INSERT INTO ledger VALUES ($1)", &[&payment]).await?;
    exchange.input.headers.insert("account", payment % 100);
    Ok(())
}

async fn note_relayed(exchange: &mut Exchange) -> Result<(), BoxError> {
    let (payment, id): (i64, String) =
        (exchange.input.body.json()?, exchange.input.headers.parse("CamelOutboxId")?);
    exchange
        .transaction()
        .await?
        .execute("INSERT INTO relayed VALUES ($1, $2)", &[&payment, &id])
        .await?;
    Ok(())
}

pub async fn pay(url: &str) -> Result<(), BoxError> {
    let (context, store) = (CamelContext::new(), PostgresStore::connect(url).await?);
    context.register_idempotent_repository("postgres", store.idempotent_repository("crash")?)?;
    context.register_connection("postgres", store)?;
    context.add_route(route! {
        from("outbox:in?lease=2s").threads(10).dead_letter("outbox:dead")
            .idempotent_consumer(body(), repository = "postgres", transactional = true) {
                .process(book)
                .to("outbox:paid?key=${header.account}")
            }
    })?;
    // A key that is never repeated, so that every delivery leaves a row.
    context.add_route(route! {
        from("outbox:paid?lease=2s").threads(10).dead_letter("outbox:dead")
            .idempotent_consumer(|_| camel_runtime::LeaseOwner::unique().to_string(), repository = "postgres", namespace = "each", transactional = true)
            .process(note_relayed)
    })?;
    context.start().await?;
    println!("started");
    std::future::pending().await
}
