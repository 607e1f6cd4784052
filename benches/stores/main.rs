//! The idempotent consumer on each durable store, the outbox, and `sql`. Run it with
//! `scripts/bench-servers stores`; `docs/performance.md` gives the method.

mod batches;
mod embedded;
mod one_by_one;
mod outbox;
mod sql;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use workloads::rounds;

use crate::batches::Baseline::{BatchedClient, SingleCalls};

const ROUND: Duration = Duration::from_millis(1500);

/// In no order, as UUIDs are.
fn new_key() -> String {
    format!("{:036x}", fastrand::u128(..))
}

/// How many times a second `tasks` tasks complete `work`.
async fn rate<F: Future<Output = Result<(), BoxError>> + Send>(
    tasks: usize,
    work: impl Fn() -> F + Send + Sync + 'static,
) -> Result<f64, BoxError> {
    let (shared, began) = (Arc::new((work, AtomicU32::new(0))), Instant::now());
    let run = |_| {
        let shared = Arc::clone(&shared);
        async move {
            while began.elapsed() < ROUND {
                shared.0().await?;
                shared.1.fetch_add(1, Relaxed);
            }
            Ok::<(), BoxError>(())
        }
    };
    (0..tasks)
        .map(run)
        .collect::<tokio::task::JoinSet<_>>()
        .join_all()
        .await
        .into_iter()
        .collect::<Result<(), _>>()?;
    Ok(f64::from(shared.1.load(Relaxed)) / began.elapsed().as_secs_f64())
}

async fn route_rate(keys: Arc<dyn IdempotentRepository>) -> Result<f64, BoxError> {
    let context = CamelContext::new();
    context.add_route(
        route! { from("direct:in").threads(64).idempotent_consumer(body(), repository = keys) {} },
    )?;
    let producer = context.producer(endpoint!("direct:in"))?;
    context.start().await?;
    let send = move || {
        let producer = producer.clone();
        async move {
            let is_new = producer
                .send(Message::new(new_key()))
                .await?
                .property("CamelDuplicateMessage")
                .is_none();
            if is_new { Ok(()) } else { Err("a new key was taken for a duplicate".into()) }
        }
    };
    let rate = rate(64, send).await?;
    context.stop().await?;
    if context.incidents() == camel_runtime::Incidents::default() {
        Ok(rate)
    } else {
        Err("a key was not confirmed".into())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let cases = [
        "redis-batches",
        "postgres-batches",
        "embedded-batches",
        "redis-single-calls",
        "postgres-single-calls",
        "embedded-single-calls",
        "transactional",
        "outbox",
        "sql",
        "embedded-large",
    ];
    for case in rounds::chosen(&cases)? {
        match case {
            "redis-batches" => batches::on_redis(BatchedClient).await?,
            "postgres-batches" => batches::on_postgres(BatchedClient).await?,
            "embedded-batches" => batches::on_embedded(BatchedClient).await?,
            "redis-single-calls" => batches::on_redis(SingleCalls).await?,
            "postgres-single-calls" => batches::on_postgres(SingleCalls).await?,
            "embedded-single-calls" => batches::on_embedded(SingleCalls).await?,
            "transactional" => batches::in_transactions().await?,
            "outbox" => outbox::compare().await?,
            "sql" => sql::compare().await?,
            "embedded-large" => embedded::compare().await?,
            _ => unreachable!("each of the cases has an arm"),
        }
    }
    Ok(())
}
