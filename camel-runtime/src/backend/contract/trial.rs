//! One queue under test, and a route that records what it is given.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Server;
use crate::{
    Backlog, BoxError, CamelContext, CamelError, ErrorClass, Exchange, HealthCheck, LeaseOwner,
    Message, Processor, Producer, route,
};

const PATIENCE: Duration = Duration::from_secs(90);
pub(super) const PREFETCH: usize = 10;
pub(super) const STUCK: &str = "stuck";

/// What the route does with one attempt at a message.
pub(super) enum Reaction {
    Succeed,
    Outage,
    RetryAfter(Duration),
    /// Succeed after this long.
    Take(Duration),
    /// Block the thread for this long, and then succeed.
    Freeze(Duration),
}

/// It is given the body, and how many attempts that body has had before.
type Behaviour = Box<dyn Fn(&str, usize) -> Reaction + Send>;

struct Record {
    behaviour: Behaviour,
    /// When each attempt began, by body.
    attempts: HashMap<String, Vec<Instant>>,
    done: HashSet<String>,
    dead_letters: usize,
}

#[derive(Clone)]
struct Work(Arc<Mutex<Record>>);

impl Processor for Work {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        exchange.input.body.load().await?;
        let body = exchange.input.body.to_text()?.into_owned();
        let reaction = {
            let mut record = self.0.lock();
            let attempts = record.attempts.entry(body.clone()).or_default();
            attempts.push(Instant::now());
            let earlier = attempts.len() - 1;
            (record.behaviour)(&body, earlier)
        };
        let outage = || ErrorClass::Outage.of("the destination is down");
        match reaction {
            Reaction::Succeed => {}
            Reaction::Outage => return Err(outage().into()),
            Reaction::RetryAfter(wait) => return Err(outage().retry_after(wait).into()),
            Reaction::Take(time) => sleep(time).await,
            Reaction::Freeze(time) => std::thread::sleep(time),
        }
        self.0.lock().done.insert(body);
        Ok(())
    }
}

struct DeadLetters(Arc<Mutex<Record>>);

impl crate::Sink for DeadLetters {
    fn uri(&self) -> String {
        "dead letters".into()
    }

    async fn send(&self, _: &mut Exchange) -> Result<(), BoxError> {
        self.0.lock().dead_letters += 1;
        Ok(())
    }
}

pub(super) struct Trial<S> {
    pub(super) server: Arc<S>,
    pub(super) queue: String,
    pub(super) redelivery_delay: Duration,
    record: Arc<Mutex<Record>>,
}

pub(super) fn bodies(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("message {number}")).collect()
}

pub(super) fn message(body: &str) -> Message {
    Message::new(body).with_header("key", if body == STUCK { STUCK } else { "healthy" })
}

#[track_caller]
pub(super) fn ok<T>(result: Result<T, CamelError>) -> T {
    result
        .unwrap_or_else(|error| panic!("a call that must succeed failed: {}", error.with_causes()))
}

pub(super) async fn source_check(context: &CamelContext) -> HealthCheck {
    let mut checks = context.health().await.checks.into_iter();
    checks.find(|check| check.route_id.is_some()).expect("the health report lists the source")
}

pub(super) async fn backlog(context: &CamelContext) -> Backlog {
    source_check(context).await.backlog.expect("the source reports to a `SourceMonitor`")
}

impl<S: Server> Trial<S> {
    pub(super) async fn on_a_new_queue(server: Arc<S>) -> Self {
        let unique = LeaseOwner::unique().to_string();
        let queue = format!("contract_{}", unique.replace(|c: char| !c.is_alphanumeric(), ""));
        server.create(&queue).await;
        server.set_rights(&queue, true).await;
        let record = Record {
            behaviour: Box::new(|_, _| Reaction::Succeed),
            attempts: HashMap::new(),
            done: HashSet::new(),
            dead_letters: 0,
        };
        let record = Arc::new(Mutex::new(record));
        Self { server, queue, redelivery_delay: Duration::from_millis(4), record }
    }

    pub(super) async fn with_a_short_timeout(server: Arc<S>) -> Self {
        let trial = Self::on_a_new_queue(server).await;
        trial.server.shorten_timeout(&trial.queue).await;
        trial
    }

    pub(super) fn react(&self, behaviour: impl Fn(&str, usize) -> Reaction + Send + 'static) {
        self.record.lock().behaviour = Box::new(behaviour);
    }

    pub(super) async fn producer(&self) -> (CamelContext, Producer) {
        let context = self.server.context(&self.queue).await;
        let producer = ok(context.producer(self.server.sink(&self.queue)));
        ok(context.start().await);
        (context, producer)
    }

    pub(super) async fn send(&self, bodies: &[String]) {
        let (context, producer) = self.producer().await;
        for body in bodies {
            ok(producer.send(message(body)).await);
        }
        ok(context.stop().await);
    }

    /// Starts a context that reads the queue.
    pub(super) async fn consumer(&self) -> CamelContext {
        let context = self.server.context(&self.queue).await;
        let source = self.server.source(&self.queue, PREFETCH, self.redelivery_delay);
        let dead_letters = DeadLetters(Arc::clone(&self.record));
        let work = Work(Arc::clone(&self.record));
        ok(context.add_route(route! { from(source).dead_letter(dead_letters).step(work) }));
        ok(context.start().await);
        context
    }

    pub(super) fn attempts(&self, body: &str) -> Vec<Instant> {
        self.record.lock().attempts.get(body).cloned().unwrap_or_default()
    }

    pub(super) fn total_attempts(&self) -> usize {
        self.record.lock().attempts.values().map(Vec::len).sum()
    }

    pub(super) fn are_done(&self, bodies: &[String]) -> bool {
        let record = self.record.lock();
        bodies.iter().all(|body| record.done.contains(body))
    }

    /// Waits for `holds`. If that takes too long, the panic names `rule`.
    pub(super) async fn until(&self, rule: &str, mut holds: impl AsyncFnMut() -> bool) {
        let began = Instant::now();
        while !holds().await {
            if began.elapsed() > PATIENCE {
                let left = self.server.count(&self.queue).await;
                let done = self.record.lock().done.len();
                let attempts = self.total_attempts();
                panic!(
                    "{rule}: {done} are done after {attempts} attempts, and {left:?} are queued"
                );
            }
            sleep(Duration::from_millis(25)).await;
        }
    }

    /// The end of every trial: all the messages are done and acknowledged, none is a dead letter,
    /// and the source is ready.
    pub(super) async fn finish(&self, consumer: &CamelContext, bodies: &[String]) {
        self.until("no message may be lost", async || self.are_done(bodies)).await;
        self.until("every message must be acknowledged", async || {
            self.server.count(&self.queue).await == Some(0)
        })
        .await;
        self.until("a source that works must be ready", async || {
            consumer.health().await.is_ready()
        })
        .await;
        self.until("no message may stay unsettled", async || {
            backlog(consumer).await.oldest_unsettled.is_zero()
        })
        .await;
        assert_eq!(self.record.lock().dead_letters, 0, "no healthy message may be a dead letter");
        ok(consumer.stop().await);
    }
}
