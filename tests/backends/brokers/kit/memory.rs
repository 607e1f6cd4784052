//! Queues in memory, with endpoints that use only the kit.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use camel_runtime::backend::broker::{
    Consumer, Content, Disposition, ResolvedOptions, Subscribe, Subscription,
};
use camel_runtime::backend::contract::Server;
use camel_runtime::backend::{BoxFuture, RedeliveryDelay, Resolved};
use camel_runtime::prelude::*;
use camel_runtime::{AckMode, Intake, Setup, Sink, Source};
use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    CountsEveryDelivery,
    HidesFailures,
    BlamesTheMessage,
    ReportsNoneWaiting,
    DeliversOneAtATime,
    IgnoresAcknowledgements,
}

#[derive(Default)]
struct Queue {
    is_forbidden: bool,
    sent: u64,
    /// Each message that waits, with how often it has been delivered.
    waiting: BTreeMap<u64, (Message, u32)>,
    unacknowledged: usize,
}

#[derive(Clone)]
pub struct MemoryServer {
    queues: Arc<Mutex<HashMap<String, Queue>>>,
    flaw: Option<Flaw>,
}

impl MemoryServer {
    pub fn new(flaw: Option<Flaw>) -> Self {
        Self { queues: Arc::default(), flaw }
    }
}

#[derive(Clone)]
pub struct Endpoint {
    server: MemoryServer,
    queue: String,
    options: ResolvedOptions,
    consumer: Resolved<Arc<Consumer<Self>>>,
}

impl Endpoint {
    fn has(&self, flaw: Flaw) -> bool {
        self.server.flaw == Some(flaw)
    }

    fn with_queue<T: Default>(&self, work: impl FnOnce(&mut Queue) -> T) -> Result<T, BoxError> {
        let problem = match self.server.queues.lock().get_mut(&self.queue) {
            None => "there is no such queue",
            Some(queue) if queue.is_forbidden => "access is refused",
            Some(queue) => return Ok(work(queue)),
        };
        if self.has(Flaw::HidesFailures) { Ok(T::default()) } else { Err(problem.into()) }
    }
}

impl Source for Endpoint {
    fn uri(&self) -> String {
        self.queue.clone()
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let consumer = Consumer::register(setup, self.queue.clone(), self.clone(), self.options);
        self.consumer.set(Some(consumer));
        Ok(())
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        self.consumer.get()?.run(intake).await
    }
}

impl Sink for Endpoint {
    fn uri(&self) -> String {
        self.queue.clone()
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let sent = self.with_queue(|queue| {
            queue.sent += 1;
            queue.unacknowledged += 1;
            queue.waiting.insert(queue.sent, (exchange.input.clone(), 0));
        });
        if self.has(Flaw::BlamesTheMessage) {
            return sent;
        }
        Ok(sent.map_err(|error| CamelError::unavailable(&self.queue, error))?)
    }
}

pub struct Link {
    endpoint: Endpoint,
    credit: u32,
    delivered: HashMap<u64, (Message, u32)>,
}

impl Subscribe for Endpoint {
    type Subscription = Link;

    async fn subscribe(&self) -> Result<Link, BoxError> {
        self.with_queue(|_| ())?;
        Ok(Link { endpoint: self.clone(), credit: 0, delivered: HashMap::new() })
    }
}

impl Link {
    fn take_back(&mut self, tag: u64) {
        let (message, deliveries) = self.delivered.remove(&tag).unwrap();
        if let Some(queue) = self.endpoint.server.queues.lock().get_mut(&self.endpoint.queue) {
            if deliveries > 20 && self.endpoint.has(Flaw::CountsEveryDelivery) {
                queue.unacknowledged -= 1;
            } else {
                queue.waiting.insert(tag, (message, deliveries));
            }
        }
    }
}

impl Subscription for Link {
    type Tag = u64;

    async fn allow(&mut self, count: u32) -> Result<(), BoxError> {
        self.credit = count;
        Ok(())
    }

    async fn receive(&mut self) -> Result<(u64, Content), BoxError> {
        loop {
            let is_busy = self.endpoint.has(Flaw::DeliversOneAtATime) && !self.delivered.is_empty();
            let may_deliver = self.credit > 0 && !is_busy;
            let next = |queue: &mut Queue| may_deliver.then(|| queue.waiting.pop_first()).flatten();
            if let Some((tag, (message, deliveries))) = self.endpoint.with_queue(next)? {
                self.credit -= 1;
                self.delivered.insert(tag, (message.clone(), deliveries + 1));
                return Ok((tag, Content::Message(message)));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn probe(&mut self) -> BoxFuture<'static, Result<Option<u64>, BoxError>> {
        let is_wrong = self.endpoint.has(Flaw::ReportsNoneWaiting);
        let waiting =
            |queue: &mut Queue| Some(if is_wrong { 0 } else { queue.waiting.len() as u64 });
        Box::pin(std::future::ready(self.endpoint.with_queue(waiting)))
    }

    async fn settle(&mut self, tag: u64, disposition: Disposition) -> Result<(), BoxError> {
        if disposition != Disposition::Accept {
            self.take_back(tag);
        } else if !self.endpoint.has(Flaw::IgnoresAcknowledgements) {
            self.endpoint.with_queue(|queue| queue.unacknowledged -= 1)?;
            self.delivered.remove(&tag);
        }
        Ok(())
    }

    async fn close(mut self) -> Result<(), BoxError> {
        for tag in self.delivered.keys().copied().collect::<Vec<_>>() {
            self.take_back(tag);
        }
        Ok(())
    }
}

impl Server for MemoryServer {
    type Source = Endpoint;
    type Sink = Endpoint;

    async fn context(&self, _: &str) -> CamelContext {
        CamelContext::new()
    }

    fn source(&self, queue: &str, prefetch: usize, redelivery_delay: Duration) -> Endpoint {
        let options = ResolvedOptions {
            prefetch: prefetch.try_into().unwrap(),
            redelivery_delay: RedeliveryDelay(redelivery_delay),
        };
        Endpoint {
            server: self.clone(),
            queue: queue.into(),
            options,
            consumer: Resolved::pending(),
        }
    }

    fn sink(&self, queue: &str) -> Endpoint {
        self.source(queue, 1, Duration::ZERO)
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(600)
    }

    async fn create(&self, queue: &str) {
        self.queues.lock().entry(queue.into()).or_default();
    }

    async fn delete(&self, queue: &str) {
        self.queues.lock().remove(queue);
    }

    async fn count(&self, queue: &str) -> Option<usize> {
        Some(self.queues.lock().get(queue)?.unacknowledged)
    }

    async fn set_rights(&self, queue: &str, are_granted: bool) {
        self.queues.lock().get_mut(queue).unwrap().is_forbidden = !are_granted;
    }
}
