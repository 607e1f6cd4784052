//! The idempotent receiver on Artemis and Redis, beside the bare clients making the same calls.
//! Run it with `scripts/bench-servers`; `docs/performance.md` gives the method.

mod bare;

use std::sync::Arc;
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis};
use workloads::rounds;

const MESSAGES: usize = 10_000;
const DISTINCT: usize = 7_000;

async fn start_route(broker: &Artemis, redis: &Redis) -> Result<CamelContext, BoxError> {
    let keys = Arc::new(RedisIdempotentRepository::connect(&redis.url(), "bench").await?);
    let route = route! {
        from("jms:queue:in").threads(10).dead_letter("jms:queue:dead")
            .idempotent_consumer(body(), repository = keys).to("jms:queue:out")
    };
    Ok(broker.run([route]).await)
}

/// Messages a second, from a full queue to an empty one.
async fn round(broker: &Artemis, redis: &Redis, is_route: bool) -> Result<f64, BoxError> {
    redis.ask::<()>("FLUSHALL");
    broker
        .send(
            "in",
            (0..MESSAGES).map(|number| Message::new(format!("order-{}", number % DISTINCT))),
        )
        .await;
    let began = Instant::now();
    let (context, bare) = if is_route {
        (Some(start_route(broker, redis).await?), None)
    } else {
        (None, Some(tokio::spawn(bare::receive(broker.url(), redis.url(), MESSAGES))))
    };
    while broker.ask("count", "in") > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let elapsed = began.elapsed();
    if let Some(context) = context {
        context.stop().await?;
    }
    if let Some(bare) = bare {
        bare.await??;
    }
    if broker.drain("out").await.len() != DISTINCT {
        return Err("a side gave the wrong result".into());
    }
    Ok(f64::from(u32::try_from(MESSAGES)?) / elapsed.as_secs_f64())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (broker, redis) = Artemis::start().zip(Redis::start()).ok_or("a server is missing")?;
    rounds::compare(
        "route against bare clients",
        async || round(&broker, &redis, true).await,
        async || round(&broker, &redis, false).await,
    )
    .await
}
