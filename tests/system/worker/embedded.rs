use camel_runtime::prelude::*;

/// Prints each key once it is confirmed, from 16 tasks.
pub async fn confirm(path: &str, prefix: &str) -> Result<(), BoxError> {
    let store = RedbStore::open(path).await?;
    let (context, keys, payloads) = (
        CamelContext::new(),
        store.idempotent_repository("shop")?,
        store.claim_check_repository("shop")?,
    );
    context.add_route(route! {
        from("direct:in").idempotent_consumer(body(), repository = keys).claim_check(Set, body(), repository = payloads)
    })?;
    context.start().await?;
    let mut tasks = tokio::task::JoinSet::new();
    for task in 0..16 {
        let (producer, prefix) = (context.producer(endpoint!("direct:in"))?, prefix.to_owned());
        tasks.spawn(async move {
            for key in (0..100_000).map(|number| format!("{prefix}-{task}-{number}")) {
                producer.send(Message::new(key.as_str())).await.unwrap();
                println!("{key}");
            }
        });
    }
    tasks.join_all().await;
    Ok(())
}

/// Stores payloads until one is refused, and prints how many were not, and the error.
pub async fn fill(path: &str) -> Result<(), BoxError> {
    let payloads = RedbStore::open(path).await?.claim_check_repository("shop")?;
    for number in 0..1000 {
        if let Err(error) = payloads.set(&number.to_string(), Message::new(vec![7; 100_000])).await
        {
            println!("{number}\n{error:?}");
            break;
        }
    }
    Ok(())
}
