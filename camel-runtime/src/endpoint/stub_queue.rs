//! A queue in memory behind a stub, which redelivers as the stubbed source would.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout};

use super::stub_request::{Replies, Requesters};
use crate::backend::RedeliveryDelay;
use crate::exchange::ReplyTo;
use crate::telemetry::monitor::{Age, SourceMonitor};
use crate::{Acknowledgement, BoxError, CamelError, HandBack, Headers, Intake, Message, Value};

/// Stands in for the queue, topic or outbox behind a [`Stub`](crate::Stub) that is
/// [connected](crate::Stub::connect) to it.
///
/// It keeps a message until a route acknowledges it. One that is handed back comes again after the
/// wait that the stubbed source would make. Clones share their messages, so a queue can outlive a
/// context or join two.
#[derive(Clone, Default)]
pub struct StubQueue(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// By their numbers, which count from zero.
    entries: BTreeMap<u64, Entry>,
    next_number: u64,
    requesters: Requesters,
}

struct Entry {
    message: Message,
    key: Option<String>,
    status: Status,
    deliveries: u32,
    failures: u32,
    /// How many outages in a row the message has met.
    outages: u32,
    age: Option<Age>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Ready,
    ReadyAt(Instant),
    Taken,
    /// Taken, and waiting for a batch, so the next message of its key may go.
    SetAside,
}

/// How a stubbed source reads a [`StubQueue`].
#[derive(Clone)]
pub struct StubReading {
    /// The name of the queue or topic.
    pub name: String,
    /// The most messages that are delivered and not settled.
    pub prefetch: usize,
    /// How long a failed message waits.
    pub redelivery_delay: RedeliveryDelay,
    /// Whether a message waits until the earlier ones with its key are acknowledged.
    pub keeps_keys_in_order: bool,
    /// Adds the headers that the source gives to every message.
    pub add_headers: fn(&StubDelivery<'_>, &mut Headers),
}

/// What a [`StubQueue`] knows of a message that it delivers.
#[allow(dead_code, reason = "it is for endpoints behind features")]
pub struct StubDelivery<'a> {
    /// The name of the queue or topic.
    pub name: &'a str,
    /// The message's place among all that the queue has had.
    pub number: u64,
    /// The key that it was sent with.
    pub key: Option<&'a str>,
    /// The size of its body, in bytes.
    pub length: u64,
    /// Whether it has been delivered before.
    pub is_repeated: bool,
    /// How many of its attempts have failed. An outage counts as none.
    pub failures: u32,
}

#[allow(dead_code, reason = "it is for endpoints behind features")]
impl StubDelivery<'_> {
    /// A name for it as a file or an object.
    pub fn key_or_number(&self) -> String {
        self.key.map_or_else(|| self.number.to_string(), str::to_owned)
    }
}

/// For [`StubReading::add_headers`]: sets a header, unless the test or the sender has.
#[allow(dead_code, reason = "it is for endpoints behind features")]
pub fn add_missing(headers: &mut Headers, name: &'static str, value: impl Into<Value>) {
    if headers.get(name).is_none() {
        headers.insert(name, value);
    }
}

impl Default for StubReading {
    fn default() -> Self {
        Self {
            name: String::new(),
            prefetch: 100,
            redelivery_delay: RedeliveryDelay(Duration::from_secs(1)),
            keeps_keys_in_order: false,
            add_headers: |_, _| {},
        }
    }
}

impl StubQueue {
    /// An empty queue.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message with no key.
    pub fn push(&self, message: Message) {
        self.add(message, None);
    }

    /// Adds a message with a key. `kafka:` and `outbox:` keep messages with equal keys in order,
    /// and `file:` and `s3:` take the key as the name of the file or object.
    pub fn push_with_key(&self, key: impl Into<String>, message: Message) {
        self.add(message, Some(key.into()));
    }

    /// The messages that are not acknowledged, oldest first.
    #[must_use]
    pub fn messages(&self) -> Vec<Message> {
        self.0.borrow().entries.values().map(|entry| entry.message.clone()).collect()
    }

    /// Waits until every message is acknowledged.
    ///
    /// # Panics
    /// If some are left after `max_wait`.
    pub async fn assert_is_drained(&self, max_wait: Duration) {
        let mut state = self.0.subscribe();
        _ = timeout(max_wait, state.wait_for(|state| state.entries.is_empty())).await;
        let left = self.0.borrow().entries.len();
        assert!(left == 0, "{left} messages are not acknowledged after {max_wait:?}");
    }

    pub(super) fn add(&self, message: Message, key: Option<String>) {
        let status = Status::Ready;
        let entry =
            Entry { message, key, status, deliveries: 0, failures: 0, outages: 0, age: None };
        self.0.send_modify(|state| {
            state.entries.insert(state.next_number, entry);
            state.next_number += 1;
        });
    }

    /// The replies that this queue's readers send to `address`.
    pub(crate) fn replies_to(&self, address: &str) -> Option<Replies> {
        let mut replies = None;
        self.0.send_modify(|state| replies = Some(state.requesters.add(address)));
        replies
    }

    /// Delivers messages to `intake` until its route stops.
    pub(super) async fn feed(&self, intake: &Intake, reader: &Reader) -> Result<(), BoxError> {
        let room = Arc::new(Semaphore::new(reader.reading.prefetch));
        let deliver = async {
            loop {
                let place = Arc::clone(&room).acquire_owned().await?;
                let (number, message) = tokio::select! {
                    biased;
                    () = intake.stopping() => return Ok(()),
                    taken = self.take(reader) => taken,
                };
                let delivery = Delivery {
                    queue: Some(self.clone()),
                    number,
                    delay: reader.redelivers.then_some(reader.reading.redelivery_delay),
                    _place: place,
                };
                // A route that is stopping hands the message back, and the next turn ends the loop.
                _ = intake.deliver(message, delivery).await;
            }
        };
        let report_depth = async {
            let mut state = self.0.subscribe();
            loop {
                let depth = state.borrow_and_update().entries.len() as u64;
                reader.monitor.iter().for_each(|monitor| monitor.set_depth(Some(depth)));
                state.changed().await?;
            }
        };
        tokio::select! {
            biased;
            ended = deliver => ended,
            ended = report_depth => ended,
        }
    }

    async fn take(&self, reader: &Reader) -> (u64, Message) {
        let mut changes = self.0.subscribe();
        loop {
            let mut taken = None;
            // Taking a message lets no other go, so nobody needs to hear of it.
            self.0.send_if_modified(|state| {
                taken = state.take(reader);
                false
            });
            if let Some(taken) = taken {
                return taken;
            }
            let next_due = self.0.borrow().next_due();
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {}
            }
        }
    }
}

/// A route that reads a [`StubQueue`].
pub(super) struct Reader {
    pub(super) reading: StubReading,
    pub(super) monitor: Option<SourceMonitor>,
    pub(super) redelivers: bool,
}

impl State {
    fn take(&mut self, Reader { reading, monitor, .. }: &Reader) -> Option<(u64, Message)> {
        let now = Instant::now();
        for entry in self.entries.values_mut() {
            if matches!(entry.status, Status::ReadyAt(time) if time <= now) {
                entry.status = Status::Ready;
            }
        }
        let mut busy_keys: HashSet<&str> = HashSet::new();
        let (&number, _) = self.entries.iter().find(|(_, entry)| {
            let key = entry.key.as_deref().filter(|_| reading.keeps_keys_in_order);
            entry.status != Status::SetAside
                && key.is_none_or(|key| busy_keys.insert(key))
                && entry.status == Status::Ready
        })?;
        let entry = self.entries.get_mut(&number)?;
        let delivery = StubDelivery {
            name: &reading.name,
            number,
            key: entry.key.as_deref(),
            length: entry.message.body.as_slice().map_or(0, <[u8]>::len) as u64,
            is_repeated: entry.deliveries > 0,
            failures: entry.failures,
        };
        let mut message = entry.message.clone();
        (reading.add_headers)(&delivery, &mut message.headers);
        let first_seen = entry.age.as_ref().map_or(now, Age::since);
        entry.age = monitor.as_ref().map(|monitor| monitor.unsettled_since(first_seen));
        entry.deliveries = entry.deliveries.saturating_add(1);
        entry.status = Status::Taken;
        Some((number, message))
    }

    fn next_due(&self) -> Option<Instant> {
        let due = |entry: &Entry| match entry.status {
            Status::ReadyAt(time) => Some(time),
            _ => None,
        };
        self.entries.values().filter_map(due).min()
    }

    fn change(&mut self, number: u64, change: impl FnOnce(&mut Entry)) {
        self.entries.entry(number).and_modify(change);
    }
}

struct Delivery {
    /// `None` once the message is settled.
    queue: Option<StubQueue>,
    number: u64,
    /// `None` for a source that drops a message which fails.
    delay: Option<RedeliveryDelay>,
    _place: OwnedSemaphorePermit,
}

impl Delivery {
    fn settle(&mut self, settle: impl FnOnce(&mut State, u64)) {
        if let Some(queue) = self.queue.take() {
            queue.0.send_modify(|state| settle(state, self.number));
        }
    }
}

#[async_trait]
impl Acknowledgement for Delivery {
    async fn acknowledge(mut self: Box<Self>) -> Result<(), BoxError> {
        self.settle(|state, number| drop(state.entries.remove(&number)));
        Ok(())
    }

    async fn hand_back(mut self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        // A message that never began is given back as it was, by dropping this.
        if matches!(reason.error(), CamelError::NotRunning) {
            return Ok(());
        }
        let Some(delay) = self.delay else { return self.acknowledge().await };
        self.settle(|state, number| {
            state.change(number, |entry| {
                let wait = delay.after(&reason, entry.outages);
                entry.status = Status::ReadyAt(Instant::now() + wait);
                if reason.counts_as_attempt() {
                    entry.failures = entry.failures.saturating_add(1);
                    entry.outages = 0;
                } else {
                    entry.outages = entry.outages.saturating_add(1);
                }
            });
        });
        Ok(())
    }

    fn reply_to(&self) -> Option<Arc<dyn ReplyTo>> {
        let state = self.queue.as_ref()?.0.borrow();
        state.requesters.of(&state.entries.get(&self.number)?.message)
    }

    fn set_aside(&mut self) {
        if let Some(queue) = &self.queue {
            let set_aside = |entry: &mut Entry| entry.status = Status::SetAside;
            queue.0.send_modify(|state| state.change(self.number, set_aside));
        }
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.settle(|state, number| state.change(number, |entry| entry.status = Status::Ready));
    }
}

impl fmt::Debug for StubQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StubQueue").field("messages", &self.0.borrow().entries.len()).finish()
    }
}
