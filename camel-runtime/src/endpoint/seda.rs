use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc};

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
    sender: mpsc::UnboundedSender<Queued>,
    receiver: Mutex<mpsc::UnboundedReceiver<Queued>>,
    room: Arc<Semaphore>,
    overflow: Arc<Semaphore>,
    size: std::sync::OnceLock<usize>,
}

struct Queued {
    exchange: Exchange,
    work: Work,
    _room: OwnedSemaphorePermit,
}

impl Queues {
    pub(crate) const DEFAULT_SIZE: usize = 1000;

    pub(crate) fn queue(&self, name: &str) -> Arc<Queue> {
        self.0.get_or_register(name, || {
            let (sender, receiver) = mpsc::unbounded_channel();
            Arc::new(Queue {
                sender,
                receiver: Mutex::new(receiver),
                room: Arc::new(Semaphore::new(0)),
                overflow: Arc::new(Semaphore::new(OVERFLOW)),
                size: std::sync::OnceLock::new(),
            })
        })
    }
}

impl Queue {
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

    async fn reserve(&self, queue: &Queue) -> Result<OwnedSemaphorePermit, BoxError> {
        let room = Arc::clone(&queue.room);
        if !self.in_cycle.load(Relaxed) {
            return Ok(room.acquire_owned().await?);
        }
        let reserved =
            room.try_acquire_owned().or_else(|_| Arc::clone(&queue.overflow).try_acquire_owned());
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
        let mut receiver = self.link.get()?.queue.receiver.lock().await;
        // A message keeps its room in the queue until the route has a thread for it.
        while let Some(Queued { exchange, work, _room }) = receiver.recv().await {
            intake.continue_with(exchange, work).await?;
        }
        Ok(())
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
        let room = self.reserve(queue).await?;
        let queued = Queued {
            exchange: exchange.fork(),
            work: Work::begin(Arc::clone(activity)),
            _room: room,
        };
        queue.sender.send(queued).map_err(|_| CamelError::NotRunning.into())
    }

    fn address(&self) -> Address {
        self.link.get().map_or(Address::Inside, |link| Address::Seda(link.name.clone()))
    }

    fn watch_cycle(&mut self, in_cycle: &Arc<AtomicBool>) {
        self.in_cycle = Arc::clone(in_cycle);
    }
}
