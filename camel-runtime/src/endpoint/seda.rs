use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::{Sink, Source, resolve_name};
use crate::engine::{Activity, Work};
use crate::setup::{Address, Fact, Resolved};
use crate::{BoxError, CamelError, Exchange, Intake, NamedRegistry, Setting, Setup};

const LARGEST_SIZE: usize = 100_000_000;

/// How far past its size a queue may grow from senders that must not wait.
const OVERFLOW: usize = 100_000;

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
    in_cycle: Arc<AtomicBool>,
}

struct Link {
    name: String,
    queue: Arc<Queue>,
    activity: Arc<Activity>,
}

#[derive(Default)]
pub(crate) struct Queues(NamedRegistry<Queue>);

pub(crate) struct Queue {
    // The semaphores are the bound.
    waiting: Mutex<VecDeque<Queued>>,
    has_filled: Notify,
    room: Semaphore,
    overflow: Semaphore,
    size: std::sync::OnceLock<usize>,
}

/// It counts as work from when it is sent.
struct Queued {
    exchange: Exchange,
    is_overflow: bool,
}

impl Queues {
    pub(crate) const DEFAULT_SIZE: usize = 1000;

    pub(crate) fn queue(&self, name: &str) -> Arc<Queue> {
        self.0.get_or_register(name, || {
            Arc::new(Queue {
                waiting: Mutex::default(),
                has_filled: Notify::new(),
                room: Semaphore::new(0),
                overflow: Semaphore::new(OVERFLOW),
                size: std::sync::OnceLock::new(),
            })
        })
    }
}

impl Queue {
    fn take(&self) -> Option<Exchange> {
        let Queued { exchange, is_overflow } = self.waiting.lock().pop_front()?;
        if is_overflow { &self.overflow } else { &self.room }.add_permits(1);
        Some(exchange)
    }

    /// Gives the queue its size, once all who name it have been heard.
    pub(crate) fn open(&self, size: usize) {
        if self.size.set(size).is_ok() {
            self.room.add_permits(size);
        }
    }

    pub(crate) fn size(&self) -> Option<usize> {
        self.size.get().copied()
    }
}

impl Seda {
    /// The endpoint `seda:name`.
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self { name: name.into(), size: None, link: Resolved::pending(), in_cycle: Arc::default() }
    }

    /// How many messages may wait. All who name a size for one queue must agree. The default is 1000.
    #[must_use]
    pub fn size(self, size: impl Into<Setting<usize>>) -> Self {
        Self { size: Some(size.into()), ..self }
    }

    fn resolve(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let name = resolve_name(&self.name, setup)?;
        if let Some(size) = &self.size {
            match size.resolve(setup) {
                Ok(size @ 1..=LARGEST_SIZE) => {
                    setup.note(Fact::QueueSize { queue: name.clone(), uri: Sink::uri(self), size });
                }
                Ok(_) => {
                    setup.fault(format_args!("the `size` of a queue is from 1 to {LARGEST_SIZE}"));
                }
                Err(error) => setup.fault(error),
            }
        }
        let queue = setup.resources.shared::<Queues>().queue(&name);
        self.link.set(Some(Link { name, queue, activity: setup.resources.shared() }));
        Ok(())
    }

    /// Says whether the room is of the overflow.
    async fn reserve(&self, queue: &Queue) -> Result<bool, BoxError> {
        tokio::task::coop::consume_budget().await;
        if let Ok(room) = queue.room.try_acquire() {
            room.forget();
            return Ok(false);
        }
        if !self.in_cycle.load(Relaxed) {
            Box::pin(queue.room.acquire()).await?.forget();
            return Ok(false);
        }
        let reserved =
            queue.overflow.try_acquire().map(tokio::sync::SemaphorePermit::forget).map(|()| true);
        reserved.map_err(|_| {
            let uri = Sink::uri(self);
            CamelError::LimitExceeded(format!(
                "`{uri}` is in a cycle of queues, and is {OVERFLOW} messages over its size"
            ))
            .into()
        })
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
            while queue.waiting.lock().is_empty() {
                queue.has_filled.notified().await;
            }
            // A message keeps its room in the queue until the route has a thread for it.
            let queue = Arc::clone(queue);
            intake.work_through(move || queue.take()).await?;
        }
    }

    fn address(&self) -> Address {
        Sink::address(self)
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
        let Link { queue, activity, .. } = self.link.get()?;
        // What backs a stream lasts only as long as the sender's exchange.
        exchange.input.body.load().await?;
        let queued = Queued { is_overflow: self.reserve(queue).await?, exchange: exchange.fork() };
        Work::begin(&**activity).hand_on();
        let mut waiting = queue.waiting.lock();
        waiting.push_back(queued);
        if waiting.len() == 1 {
            drop(waiting);
            queue.has_filled.notify_one();
        }
        Ok(())
    }

    fn address(&self) -> Address {
        self.link.get().map_or(Address::Inside, |link| Address::Seda(link.name.clone()))
    }

    fn watch_cycle(&mut self, in_cycle: &Arc<AtomicBool>) {
        self.in_cycle = Arc::clone(in_cycle);
    }
}
