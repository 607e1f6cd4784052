//! From one queue to another, acknowledging each message once the broker has confirmed its copy.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use camel_runtime::prelude::*;
use support::servers::{Broker, Kind, Reading};
use tokio::sync::SetOnce;

pub const AT_ONCE: usize = 64;
pub const PREFETCH: u16 = 500;

pub struct Job {
    pub url: String,
    pub input: String,
    pub output: String,
    pub count: u32,
    forwarded: AtomicU32,
    first: OnceLock<Instant>,
    last: SetOnce<Instant>,
}

impl Job {
    pub fn note_forwarded(&self) {
        self.first.get_or_init(Instant::now);
        if self.forwarded.fetch_add(1, Relaxed) + 1 == self.count {
            _ = self.last.set(Instant::now());
        }
    }
}

/// Registers the connection to the broker at a URL.
type Connect = fn(&CamelContext, &str) -> Result<(), CamelError>;

async fn by_route<K: Kind>(job: Arc<Job>, connect: Connect) -> Result<(), BoxError> {
    let (context, counter) = (CamelContext::new(), Arc::clone(&job));
    connect(&context, &job.url)?;
    let queue = |name| K::endpoint(name, Reading { prefetch: PREFETCH.into(), ..Reading::USUAL });
    context.add_route(route! {
        from(queue(&job.input)).threads(AT_ONCE).dead_letter("log:dead").to(queue(&job.output))
            .process(move |_| { counter.note_forwarded(); Ok(()) })
    })?;
    Ok(context.run_until(job.last.wait()).await.map(drop)?)
}

/// Messages a second, from the first that is sent on to the last.
async fn round<K: Kind, F>(
    broker: &Broker<K>,
    count: u32,
    side: impl Fn(Arc<Job>) -> F,
) -> Result<f64, BoxError>
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let [input, output] = ["in", "out"].map(|name| format!("{name}.{}", fastrand::u64(..)));
    broker
        .send(
            &input,
            (0..count).map(|number| Message::new("x".repeat(1024)).with_header("order", number)),
        )
        .await;
    broker.send(&output, []).await;
    let job = Arc::new(Job {
        url: broker.url(),
        input,
        output,
        count,
        forwarded: 0.into(),
        first: OnceLock::new(),
        last: SetOnce::new(),
    });
    tokio::spawn(side(Arc::clone(&job))).await??;
    broker.until_holding(&job.input, 0).await;
    broker.until_holding(&job.output, count.try_into()?).await;
    let (first, last) = job.first.get().zip(job.last.get()).ok_or("a side ended early")?;
    Ok(f64::from(count) / (*last - *first).as_secs_f64())
}

pub async fn compare<K: Kind, F>(
    name: &str,
    count: u32,
    connect: Connect,
    bare: impl Fn(Arc<Job>) -> F,
) -> Result<(), BoxError>
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let broker = Broker::<K>::start().ok_or("the broker is missing")?;
    crate::rounds::compare(
        name,
        async || round(&broker, count, |job| by_route::<K>(job, connect)).await,
        async || round(&broker, count, &bare).await,
    )
    .await
}
