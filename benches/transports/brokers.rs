//! From one queue to another, acknowledging each message once the broker has confirmed its copy.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use camel_runtime::prelude::*;
use support::servers::{Broker, KafkaKind, Kind, RabbitmqKind, Reading};
use tokio::sync::SetOnce;

use crate::network::Network;

/// The most messages that a route with a window, or a bare client, has in flight.
pub const WINDOW: usize = 500;
pub const PREFETCH: usize = WINDOW * 2;
const THREADS: usize = 64;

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
    pub async fn until_done(&self) {
        self.last.wait().await;
    }

    pub fn note_forwarded(&self) {
        self.first.get_or_init(Instant::now);
        if self.forwarded.fetch_add(1, Relaxed) + 1 == self.count {
            _ = self.last.set(Instant::now());
        }
    }
}

/// A broker whose connection has the default settings, and not those of the tests.
pub trait Benched: Kind {
    fn register(context: &CamelContext, url: &str) -> Result<(), CamelError>;

    fn queue(name: &str) -> Self::Endpoint {
        Self::endpoint(name, Reading { prefetch: PREFETCH, ..Reading::USUAL })
    }
}

impl Benched for KafkaKind {
    fn register(context: &CamelContext, url: &str) -> Result<(), CamelError> {
        context.register_connection(Self::NAME, KafkaConnection::new(url)?)
    }
}

impl Benched for RabbitmqKind {
    fn register(context: &CamelContext, url: &str) -> Result<(), CamelError> {
        context.register_connection(Self::NAME, RabbitmqConnection::new(url)?)
    }
}

/// Which route is run.
pub enum Shape {
    Threads,
    Window,
    WindowWithKeys(Arc<dyn IdempotentRepository>),
}

pub async fn by_route<K: Benched>(job: Arc<Job>, shape: Shape) -> Result<(), BoxError> {
    let (context, counter) = (CamelContext::new(), Arc::clone(&job));
    K::register(&context, &job.url)?;
    let [input, output] = [&job.input, &job.output].map(|name| K::queue(name));
    context.add_route(match shape {
        Shape::Threads => route! {
            from(input).threads(THREADS).dead_letter("log:dead").to(output)
                .process(move |_| { counter.note_forwarded(); Ok(()) })
        },
        Shape::Window => route! {
            from(input).window(WINDOW).dead_letter("log:dead").to(output)
                .process(move |_| { counter.note_forwarded(); Ok(()) })
        },
        Shape::WindowWithKeys(keys) => route! {
            from(input).window(WINDOW).dead_letter("log:dead")
                .idempotent_consumer(header("order"), repository = keys) { .to(output) }
                .process(move |_| { counter.note_forwarded(); Ok(()) })
        },
    })?;
    Ok(context.run_until(job.until_done()).await.map(drop)?)
}

pub fn order(id: usize) -> Message {
    Message::new("x".repeat(1024)).with_header("order", id)
}

/// A broker, and the messages of each round. Each message has one of `ids`, and of those that are
/// equal, one must be sent on.
pub struct Setup<K> {
    broker: Broker<K>,
    url: String,
    ids: Vec<usize>,
}

impl<K: Kind> Setup<K> {
    pub fn start(network: Network, ids: Vec<usize>) -> Result<Self, BoxError> {
        let broker = Broker::<K>::start().ok_or("the broker is missing")?;
        Ok(Self { url: network.reach(&broker.url())?, broker, ids })
    }

    /// Messages a second, from the first that is done to the last.
    pub async fn round<F>(&self, side: impl FnOnce(Arc<Job>) -> F) -> Result<f64, BoxError>
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let Self { broker, url, ids } = self;
        let [input, output] = ["in", "out"].map(|name| format!("{name}.{}", fastrand::u64(..)));
        let count = u32::try_from(ids.len())?;
        broker.send(&input, ids.iter().copied().map(order)).await;
        broker.send(&output, []).await;
        let job = Arc::new(Job {
            url: url.clone(),
            input,
            output,
            count,
            forwarded: 0.into(),
            first: OnceLock::new(),
            last: SetOnce::new(),
        });
        tokio::spawn(side(Arc::clone(&job))).await??;
        broker.until_holding(&job.input, 0).await;
        broker.until_holding(&job.output, ids.iter().collect::<HashSet<_>>().len()).await;
        let (first, last) = job.first.get().zip(job.last.get()).ok_or("a side ended early")?;
        Ok(f64::from(count) / (*last - *first).as_secs_f64())
    }
}
