use std::sync::Arc;

use camel_runtime::prelude::*;

pub async fn receive(amqp_url: &str, redis_url: &str) -> Result<(), BoxError> {
    let (context, keys) = (
        CamelContext::new(),
        Arc::new(RedisIdempotentRepository::connect(redis_url, "crash").await?),
    );
    context.register_connection("jms", JmsConnection::new(amqp_url)?)?;
    context.add_route(route! {
        from("jms:queue:in").threads(10).dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), repository = keys, lease = "3s") { .to("jms:queue:out") }
    })?;
    Ok(context.run().await?)
}
