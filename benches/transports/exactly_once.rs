//! One route from Kafka to Kafka, with `exactly_once` and without.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use camel_runtime::prelude::*;
use support::servers::Kafka;
use tokio::sync::SetOnce;
use workloads::rounds;

const COUNT: usize = 100_000;

#[derive(Default)]
struct Progress {
    done: AtomicUsize,
    first: OnceLock<Instant>,
    last: SetOnce<Instant>,
}

/// Records a second, from the first that has passed the route until a reader could see the last. With
/// the option that is when its transaction has committed.
async fn round(broker: &Kafka, exactly_once: bool) -> Result<f64, BoxError> {
    let [input, output] = ["in", "out"].map(|name| format!("{name}.{}", fastrand::u64(..)));
    let order = |id: usize| Message::new("x".repeat(1024)).with_header("order", id);
    broker.send(&input, (0..COUNT).map(order)).await;
    broker.ask("create", &output);

    let progress = Arc::new(Progress::default());
    let counter = Arc::clone(&progress);
    let context = CamelContext::new();
    context.register_connection("kafka", KafkaConnection::new(&broker.url())?)?;
    let source = endpoint::Kafka::new(&*input).group(&*input).exactly_once(exactly_once);
    context.add_route(route! {
        from(source).window(500).dead_letter("log:dead").to(endpoint::Kafka::new(&*output))
            .process(move |_| {
                counter.first.get_or_init(Instant::now);
                if counter.done.fetch_add(1, Relaxed) + 1 == COUNT {
                    _ = counter.last.set(Instant::now());
                }
                Ok(())
            })
    })?;
    context.start().await?;
    let mut last = *progress.last.wait().await;
    if exactly_once {
        while broker.ask("committed", &format!("{input} 0")) < COUNT {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        last = Instant::now();
    }
    context.stop().await?;

    // Each transaction adds a marker to the topic.
    if broker.ask("count", &input) > 0 || broker.ask("count", &output) < COUNT {
        return Err("the route did not copy every record".into());
    }
    let first = progress.first.get().ok_or("no record ran")?;
    Ok(f64::from(u32::try_from(COUNT)?) / (last - *first).as_secs_f64())
}

pub async fn compare(name: &str) -> Result<(), BoxError> {
    let broker = Kafka::start().ok_or("the broker is missing")?;
    rounds::compare(name, async || round(&broker, true).await, async || round(&broker, false).await)
        .await
}
