//! Our counterpart of `Receiver.java`.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::prelude::*;

async fn obey(context: Arc<CamelContext>, producer: Producer) -> Result<(), BoxError> {
    while let Some(line) = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await? {
        if let ["fill", count, distinct] = line?.split(' ').collect::<Vec<_>>()[..] {
            context.stop().await?;
            let (count, distinct): (usize, usize) = (count.parse()?, distinct.parse()?);
            for first in (0..count).step_by(100) {
                let send = |number: usize| {
                    let producer = producer.clone();
                    async move {
                        producer
                            .send(Message::new(format!("order-{}", number % distinct)))
                            .await
                            .map(drop)
                    }
                };
                let sending: tokio::task::JoinSet<_> =
                    (first..count.min(first + 100)).map(send).collect();
                sending.join_all().await.into_iter().collect::<Result<(), _>>()?;
            }
        } else {
            // It is running already if this is only a question.
            _ = context.start().await;
        }
        println!("{}", workloads::figures::memory("VmHWM"));
    }
    Ok(())
}

/// A route with a window has no `delay`.
pub async fn run(
    broker: &str,
    store: &str,
    delay: Duration,
    has_window: bool,
) -> Result<(), BoxError> {
    let keys = workloads::key_store::repository(store).await?;
    let (context, filler) = (Arc::new(CamelContext::new()), CamelContext::new());
    context.register_connection("jms", JmsConnection::new(broker)?)?;
    filler.register_connection("jms", JmsConnection::new(broker)?)?;
    context.add_route(if has_window {
        route! {
            from("jms:queue:in").threads(10).window(500).dead_letter("jms:queue:dead")
                .idempotent_consumer(body(), repository = keys, lease = "3s")
                .to("jms:queue:out")
        }
    } else {
        route! {
            from("jms:queue:in").threads(10).dead_letter("jms:queue:dead")
                .idempotent_consumer(body(), repository = keys, lease = "3s")
                .filter(move |_| !delay.is_zero()) { .delay(delay) }
                .to("jms:queue:out")
        }
    })?;
    filler.start().await?;
    context.start().await?;
    let mut terminated = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        ended = obey(Arc::clone(&context), filler.producer(endpoint!("jms:queue:in"))?) => ended?,
        _ = terminated.recv() => context.stop().await?,
    }
    std::process::exit(0)
}
