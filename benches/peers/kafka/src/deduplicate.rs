//! The program that is built against both the first release and this tree.

use std::sync::Arc;

use camel_runtime::prelude::*;

/// From the topic `in` to `output`, which also names the group. It runs until standard input closes.
pub async fn run(broker: &str, output: &str, store: &str) -> Result<(), BoxError> {
    let keys: Arc<dyn IdempotentRepository> = if store.starts_with("redis") {
        Arc::new(RedisIdempotentRepository::connect(store, "bench").await?)
    } else {
        PostgresStore::connect(store).await?.idempotent_repository("bench")?
    };
    let context = CamelContext::new();
    context.register_connection("kafka", KafkaConnection::new(&format!("kafka://{broker}"))?)?;
    context.add_route(route! {
        from(endpoint::Kafka::new("in").group(output)).threads(64).dead_letter("log:dead")
            .idempotent_consumer(header("order"), repository = keys) { .to(endpoint::Kafka::new(output)) }
    })?;
    context.start().await?;
    tokio::task::spawn_blocking(|| std::io::stdin().lines().count()).await?;
    Ok(context.stop().await?)
}
