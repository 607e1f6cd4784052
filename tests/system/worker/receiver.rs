use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;
use support::servers::{Kind, Reading};

pub async fn receive<K: Kind>(broker_url: &str, redis_url: &str) -> Result<(), BoxError> {
    let (context, keys) = (
        CamelContext::new(),
        Arc::new(RedisIdempotentRepository::connect(redis_url, "crash").await?),
    );
    K::connect(&context, broker_url, None, Duration::from_secs(30));
    let queue = |name| {
        K::endpoint(name, Reading { redelivery_delay: Duration::from_secs(1), ..Reading::USUAL })
    };
    context.add_route(route! {
        from(queue("in")).threads(10).dead_letter(queue("dead"))
            .idempotent_consumer(body(), repository = keys, lease = "3s") { .delay("10ms").to(queue("out")) }
    })?;
    Ok(context.run().await?)
}
