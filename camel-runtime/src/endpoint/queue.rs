//! The queue behind a `seda:` name. It outlives the route that reads it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::engine::activity::{Activity, Work};
use crate::{Exchange, NamedRegistry};

/// How far past its size a queue may grow from senders that must not wait.
pub(super) const OVERFLOW: usize = 100_000;
const DEFAULT_SIZE: usize = 1000;

#[derive(Default)]
pub(crate) struct Queues(NamedRegistry<Queue>);

#[derive(Default)]
pub(crate) struct Queue {
    /// One lock covers the exchanges and the count of their room, so a message takes it once at each end.
    state: Mutex<State>,
    has_filled: Notify,
    has_room: Notify,
    /// Senders that wait for room take this in turn, so that they are served in the order they came.
    first_sender: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Exchange, Room)>,
    /// How many of `waiting` have [`Room::Overflow`].
    overflow: usize,
    reader: Option<Arc<Activity>>,
    size: Option<usize>,
    /// How many senders wait for room. While any do, no other may take it.
    blocked_senders: usize,
    /// Whether `has_room` has a waiter that has not been told.
    is_sender_asleep: bool,
    /// The same for `has_filled`.
    is_reader_asleep: bool,
}

#[derive(Clone, Copy)]
enum Room {
    Ordinary,
    Overflow,
}

/// Who sends to a queue.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    /// It takes overflow room instead of waiting.
    pub(super) is_in_cycle: bool,
    pub(super) is_producer: bool,
}

pub(super) enum Refusal {
    /// The queue has no reader, or the sender is a producer and the reader no longer takes from those.
    Closed,
    OverflowIsFull,
}

impl Queues {
    pub(crate) fn queue(&self, name: &str) -> Arc<Queue> {
        self.0.get_or_register(name, Arc::default)
    }
}

impl State {
    #[inline]
    fn has_room(&self) -> bool {
        self.waiting.len() - self.overflow < self.size.unwrap_or(0)
    }
}

impl Queue {
    /// Sets the queue's size, after every endpoint that names the queue has been prepared. The size
    /// cannot change while the queue has a reader.
    pub(crate) fn open(&self, given: Option<usize>) {
        let mut state = self.state.lock();
        if state.reader.is_none() {
            state.size = Some(given.or(state.size).unwrap_or(DEFAULT_SIZE));
            self.has_room.notify_one();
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

    /// Queues a fork of the exchange. `None` means that the sender must [wait](Self::push_when_room).
    #[inline]
    pub(super) fn try_push(
        &self,
        exchange: &mut Exchange,
        sender: Sender,
    ) -> Option<Result<(), Refusal>> {
        let fork = exchange.fork();
        let state = self.state.lock();
        let room = if state.blocked_senders == 0 && state.has_room() {
            Room::Ordinary
        } else if !sender.is_in_cycle {
            return None;
        } else if state.overflow < OVERFLOW {
            Room::Overflow
        } else {
            return Some(Err(Refusal::OverflowIsFull));
        };
        Some(self.push(state, fork, room, sender))
    }

    pub(super) async fn push_when_room(
        &self,
        fork: Exchange,
        sender: Sender,
    ) -> Result<(), Refusal> {
        struct Blocked<'a>(&'a Queue);
        impl Drop for Blocked<'_> {
            fn drop(&mut self) {
                self.0.state.lock().blocked_senders -= 1;
            }
        }

        self.state.lock().blocked_senders += 1;
        let _blocked = Blocked(self);
        let _first = self.first_sender.lock().await;
        loop {
            {
                let mut state = self.state.lock();
                if state.has_room() {
                    return self.push(state, fork, Room::Ordinary, sender);
                }
                state.is_sender_asleep = true;
            }
            self.has_room.notified().await;
        }
    }

    #[inline]
    fn push(
        &self,
        mut state: MutexGuard<'_, State>,
        exchange: Exchange,
        room: Room,
        sender: Sender,
    ) -> Result<(), Refusal> {
        let State { waiting, overflow, reader, is_reader_asleep, .. } = &mut *state;
        let is_open = |reader: &&Arc<Activity>| {
            !sender.is_producer || reader.takes_from_producers.load(SeqCst)
        };
        let reader = reader.as_ref().filter(is_open).ok_or(Refusal::Closed)?;
        waiting.push_back((exchange, room));
        *overflow += usize::from(matches!(room, Room::Overflow));
        reader.note_backlog(waiting.len());
        if std::mem::take(is_reader_asleep) {
            drop(state);
            self.has_filled.notify_one();
        }
        Ok(())
    }

    /// Waits until the queue has an exchange, and a reader that is not suspended.
    pub(super) async fn has_next(&self) {
        let is_ready = || {
            let mut state = self.state.lock();
            let is_ready = !state.waiting.is_empty()
                && state.reader.as_ref().is_some_and(|reader| !reader.is_suspended.load(SeqCst));
            state.is_reader_asleep = !is_ready;
            is_ready
        };
        while !is_ready() {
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
        state.overflow -= usize::from(matches!(room, Room::Overflow));
        if std::mem::take(&mut state.is_sender_asleep) {
            drop(state);
            self.has_room.notify_one();
        }
        Some(exchange)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::{Context, Waker};

    use super::*;
    use crate::Message;
    use crate::engine::activity::Workload;

    const SENDER: Sender = Sender { is_in_cycle: false, is_producer: false };

    fn with_body(body: &str) -> Exchange {
        Exchange::new(Message::new(body))
    }

    fn has_ended(future: Pin<&mut impl Future>) -> bool {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn room_goes_to_the_sender_that_has_waited_longest_and_is_still_there() {
        let reader = Arc::<Workload>::default().add("reader");
        let queue = Queue::default();
        queue.open(Some(1));
        queue.set_reader(Some(Arc::clone(&reader)));
        let take = || queue.take(&reader).unwrap().input.body.to_text().unwrap().into_owned();
        let is_pushed = |body| matches!(queue.try_push(&mut with_body(body), SENDER), Some(Ok(())));

        assert!(is_pushed("first"));
        let [mut gone, mut second, mut third] = ["gone", "second", "third"]
            .map(|body| Box::pin(queue.push_when_room(with_body(body), SENDER)));
        assert!([&mut gone, &mut second, &mut third].into_iter().all(|it| !has_ended(it.as_mut())));
        assert_eq!(take(), "first");
        assert!(!is_pushed("late"));
        drop(gone);
        assert!(!has_ended(third.as_mut()) && has_ended(second.as_mut()));
        assert_eq!(take(), "second");
        assert!(has_ended(third.as_mut()));
        assert_eq!(take(), "third");
        assert!(is_pushed("late"));
    }
}
