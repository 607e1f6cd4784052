//! The queue behind a `seda:` name. It outlives the route that reads it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::engine::activity::{Activity, Work};
use crate::{Exchange, NamedRegistry};

/// How far past its size a queue may grow from senders that must not wait.
pub(super) const OVERFLOW: usize = 100_000;
const DEFAULT_SIZE: usize = 1000;

#[derive(Default)]
pub(crate) struct Queues(NamedRegistry<Queue>);

pub(crate) struct Queue {
    state: Mutex<State>,
    has_filled: Notify,
    room: Semaphore,
    overflow: Semaphore,
}

#[derive(Default)]
struct State {
    /// The queued exchanges. The semaphores `room` and `overflow` limit how many there are.
    waiting: VecDeque<(Exchange, Room)>,
    reader: Option<Arc<Activity>>,
    size: Option<usize>,
    /// How many permits `room` has in all. It is more than `size` if senders held permits while the
    /// queue was made smaller.
    permits: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Room {
    Ordinary,
    Overflow,
}

impl Queues {
    pub(crate) fn queue(&self, name: &str) -> Arc<Queue> {
        self.0.get_or_register(name, || {
            Arc::new(Queue {
                state: Mutex::default(),
                has_filled: Notify::new(),
                room: Semaphore::new(0),
                overflow: Semaphore::new(OVERFLOW),
            })
        })
    }
}

impl Queue {
    /// Sets the queue's size, after every endpoint that names the queue has been prepared. The size
    /// cannot change while the queue has a reader.
    pub(crate) fn open(&self, given: Option<usize>) {
        let mut state = self.state.lock();
        if state.reader.is_none() {
            let size = given.or(state.size).unwrap_or(DEFAULT_SIZE);
            self.room.add_permits(size.saturating_sub(state.permits));
            let forgotten = self.room.forget_permits(state.permits.saturating_sub(size));
            state.size = Some(size);
            state.permits = state.permits.max(size) - forgotten;
        }
    }

    pub(crate) fn size(&self) -> Option<usize> {
        let state = self.state.lock();
        state.size.filter(|_| state.reader.is_some())
    }

    pub(crate) fn set_reader(&self, reader: Option<Arc<Activity>>) {
        let mut state = self.state.lock();
        if let Some(reader) = &reader {
            reader.note_backlog(state.waiting.len());
        }
        state.waiting.shrink_to_fit();
        state.reader = reader;
    }

    /// Makes the queue refuse messages from producers. It takes the queue's lock, so when it
    /// returns the reader's backlog includes every message that a producer has had accepted.
    pub(crate) fn refuse_producers(&self) {
        self.state
            .lock()
            .reader
            .iter()
            .for_each(|reader| reader.takes_from_producers.store(false, SeqCst));
    }

    /// Waits for room for one exchange. A sender in a cycle takes overflow room instead of waiting,
    /// and gets `None` if the overflow is full too.
    #[inline]
    pub(super) async fn reserve(&self, is_in_cycle: bool) -> Option<Room> {
        tokio::task::coop::consume_budget().await;
        let (permit, room) = match self.room.try_acquire() {
            Ok(permit) => (permit, Room::Ordinary),
            Err(_) if is_in_cycle => (self.overflow.try_acquire().ok()?, Room::Overflow),
            Err(_) => (Box::pin(self.room.acquire()).await.ok()?, Room::Ordinary),
        };
        permit.forget();
        Some(room)
    }

    fn free(&self, room: Room) {
        match room {
            Room::Ordinary => self.room.add_permits(1),
            Room::Overflow => self.overflow.add_permits(1),
        }
    }

    /// Queues the exchange. False if the queue has no reader, or the exchange is from a producer
    /// and the reader no longer takes those.
    #[inline]
    pub(super) fn push(&self, exchange: Exchange, room: Room, is_from_producer: bool) -> bool {
        let mut state = self.state.lock();
        let State { waiting, reader, .. } = &mut *state;
        let is_open =
            |reader: &&Arc<Activity>| !is_from_producer || reader.takes_from_producers.load(SeqCst);
        let Some(reader) = reader.as_ref().filter(is_open) else {
            self.free(room);
            return false;
        };
        waiting.push_back((exchange, room));
        reader.note_backlog(waiting.len());
        if waiting.len() == 1 {
            drop(state);
            self.has_filled.notify_one();
        }
        true
    }

    /// Waits until the queue has an exchange, and a reader that is not suspended.
    pub(super) async fn has_next(&self) {
        let is_ready = |state: &State| {
            !state.waiting.is_empty()
                && state.reader.as_ref().is_some_and(|reader| !reader.is_suspended.load(SeqCst))
        };
        while !is_ready(&self.state.lock()) {
            self.has_filled.notified().await;
        }
    }

    /// Takes the next exchange, already counted as work of `reader`. The caller must
    /// [`Work::resume`] that work.
    #[inline]
    pub(super) fn take(&self, reader: &Arc<Activity>) -> Option<Exchange> {
        let mut state = self.state.lock();
        if state.waiting.is_empty() || !Arc::ptr_eq(state.reader.as_ref()?, reader) {
            return None;
        }
        // The work is counted before `is_suspended` is read, so that a concurrent `suspend_route`
        // either waits for this exchange or stops it from being taken.
        let work = Work::begin(&**reader);
        let (exchange, room) = state.waiting.pop_front_if(|_| !reader.is_suspended.load(SeqCst))?;
        work.hand_on();
        reader.note_backlog(state.waiting.len());
        drop(state);
        self.free(room);
        Some(exchange)
    }
}
