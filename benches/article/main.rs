//! The idempotent receiver on Artemis and Redis, beside bare clients that work in batches.
//! Run it with `scripts/bench-servers`; `docs/performance.md` gives the method.

mod bare;

use std::sync::Arc;
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::{Artemis, Redis};
use workloads::rounds;

const MESSAGES: usize = 10_000;
const DISTINCT: usize = 7_000;
const WINDOW: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Threads,
    Window,
    Bare,
}

async fn start_route(
    broker: &Artemis,
    redis: &Redis,
    side: Side,
) -> Result<CamelContext, BoxError> {
    let keys = Arc::new(RedisIdempotentRepository::connect(&redis.url(), "bench").await?);
    let route = if side == Side::Window {
        route! {
            from("jms:queue:in").threads(10).window(WINDOW).dead_letter("jms:queue:dead")
                .idempotent_consumer(body(), repository = keys).to("jms:queue:out")
        }
    } else {
        route! {
            from("jms:queue:in").threads(10).dead_letter("jms:queue:dead")
                .idempotent_consumer(body(), repository = keys).to("jms:queue:out")
        }
    };
    Ok(broker.run([route]).await)
}

/// Messages a second, from a full queue to an empty one.
async fn round(broker: &Artemis, redis: &Redis, side: Side) -> Result<f64, BoxError> {
    redis.ask::<()>("FLUSHALL");
    broker
        .send(
            "in",
            (0..MESSAGES).map(|number| Message::new(format!("order-{}", number % DISTINCT))),
        )
        .await;
    let began = Instant::now();
    let (context, bare) = if side == Side::Bare {
        (None, Some(tokio::spawn(bare::receive(broker.url(), redis.url(), MESSAGES))))
    } else {
        (Some(start_route(broker, redis, side).await?), None)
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
    for case in rounds::chosen(&["article", "article-window"])? {
        let side = if case == "article" { Side::Threads } else { Side::Window };
        rounds::compare(
            case,
            async || round(&broker, &redis, side).await,
            async || round(&broker, &redis, Side::Bare).await,
        )
        .await?;
    }
    Ok(())
}
