use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};

use tokio::task::coop::{consume_budget, has_budget_remaining};

use super::queue::{OVERFLOW, Queue, Queues, Refusal, Sender};
use super::{Sink, Source, resolve_name};
use crate::setup::{Address, Fact, Resolved};
use crate::{BoxError, CamelError, Exchange, Intake, Setting, Setup};

const MAX_SIZE: usize = 100_000_000;

/// `seda:name?size=1000`: a queue in memory, read by one route.
///
/// The queued exchange is a new one, with the sender's message and properties. `stop()` drains the
/// queue, but a crash empties it, and a message whose exchange fails is logged and dropped.
///
/// A full queue makes the sender wait. A sender in a cycle of queues could be waiting for itself,
/// so it overfills the queue instead, by up to 100,000 messages, and then fails.
#[derive(Clone, Debug)]
pub struct Seda {
    name: Setting<String>,
    size: Option<Setting<usize>>,
    link: Resolved<Link>,
}

struct Link {
    queue: Arc<Queue>,
    in_cycle: Arc<AtomicBool>,
    is_producer: bool,
}

impl Link {
    #[inline]
    fn sender(&self) -> Sender {
        Sender { is_in_cycle: self.in_cycle.load(Relaxed), is_producer: self.is_producer }
    }
}

impl Seda {
    /// The endpoint `seda:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self { name: name.into(), size: None, link: Resolved::pending() }
    }

    /// How many messages may wait. All who name a size for one queue must agree. The default is 1000.
    #[must_use]
    pub fn size(self, size: impl Into<Setting<usize>>) -> Self {
        Self { size: Some(size.into()), ..self }
    }

    #[cold]
    fn error_for(&self, refusal: &Refusal) -> CamelError {
        let uri = Sink::uri(self);
        match refusal {
            Refusal::Closed => CamelError::unavailable(&uri, "its route has been removed"),
            Refusal::OverflowIsFull => CamelError::LimitExceeded(
                format!(
                    "`{uri}` is in a cycle of queues, and is {OVERFLOW} messages over its size"
                )
                .into(),
            ),
        }
    }

    fn resolve(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name = resolve_name(&self.name, setup)?;
        if let Some(size) = &self.size {
            match size.resolve(setup) {
                Ok(size @ 1..=MAX_SIZE) => {
                    setup.note(Fact::QueueSize { queue: name.clone(), uri: Sink::uri(self), size });
                }
                Ok(_) => {
                    setup.fault(format_args!("the `size` of a queue is from 1 to {MAX_SIZE}"));
                }
                Err(error) => setup.fault(error),
            }
        }
        let queue = setup.resources.shared::<Queues>().queue(&name);
        let in_cycle = setup.leads_to(Sink::uri(self), Address::Seda(name));
        self.link.set(Some(Link { queue, in_cycle, is_producer: setup.info.is_producer }));
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl Source for Seda {
    fn uri(&self) -> String {
        Sink::uri(self)
    }

    fn redelivers(&self) -> bool {
        false
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.resolve(setup)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let queue = &self.link.get()?.queue;
        loop {
            queue.has_next().await;
            // A message keeps its room in the queue until the route has a thread for it.
            let queue = Arc::clone(queue);
            let reader = Arc::clone(&intake.0.activity);
            intake.work_through(move || queue.take(&reader)).await?;
        }
    }
}

#[diagnostic::do_not_recommend]
impl Sink for Seda {
    fn uri(&self) -> String {
        format!("seda:{}", self.name)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.resolve(setup)
    }

    async fn send(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let link = self.link.get()?;
        // A stream is read now, because its file or connection may be gone once the sender's
        // exchange settles.
        exchange.input.body.load().await?;
        consume_budget().await;
        let pushed = match link.queue.try_push(exchange, link.sender()) {
            Some(pushed) => pushed,
            None => Box::pin(link.queue.push_when_room(exchange.fork(), link.sender())).await,
        };
        pushed.map_err(|refusal| self.error_for(&refusal).into())
    }

    #[inline]
    fn send_without_waiting(&self, exchange: &mut Exchange) -> Option<Result<(), BoxError>> {
        let link = self.link.get().ok()?;
        // A task that sends in a loop must still yield in time, which it does in `send`.
        let mut context = Context::from_waker(Waker::noop());
        if !has_budget_remaining() || pin!(consume_budget()).poll(&mut context).is_pending() {
            return None;
        }
        let pushed = link.queue.try_push(exchange, link.sender())?;
        Some(pushed.map_err(|refusal| self.error_for(&refusal).into()))
    }
}
