//! `threads(n)`: how many exchanges of a route run at once, and in what order. In a route with a
//! `window`, this counts the exchanges in flight as its threads, and the window has the real ones.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::lanes::{Lanes, Turn};
use super::window::{Occupancy, PartitionOrder, Slot, Stage, Window};
use crate::engine::task::catch_panic;
use crate::expression::Expression;
use crate::settle::Receipt;
use crate::{Body, CamelError, Exchange, Location};

pub(crate) const MAX_THREADS: usize = 1_000_000;

/// How many exchanges may wait for their key's turn. They take no thread, so a burst on one key
/// does not hold up the others until it is longer than this.
const LOOKAHEAD: usize = 256;

pub(crate) struct Admission {
    /// The permits that a source waits for: one for each thread, and [`LOOKAHEAD`] more under
    /// `ordered_by`.
    room: Arc<Semaphore>,
    order: Option<Order>,
    pub(super) window: Option<Arc<Window>>,
    pub(super) location: &'static Location,
}

struct Order {
    key: Box<dyn Expression>,
    lanes: Arc<Lanes>,
    threads: Arc<Semaphore>,
}

/// An exchange's place in line.
pub(super) struct Place {
    /// `None` if the slot has taken it over.
    room: Option<OwnedSemaphorePermit>,
    slot: Option<Occupancy>,
    turn: Option<Result<oneshot::Receiver<Turn>, CamelError>>,
}

/// The permits that let an exchange run. They are held until it settles, or has to wait for a batch
/// or a commit.
pub(super) struct Pass {
    slot: Option<Occupancy>,
    _room: Option<OwnedSemaphorePermit>,
    _turn: Option<Turn>,
    /// `None` without `ordered_by`, where the `room` permit stands for the thread.
    thread: Option<OwnedSemaphorePermit>,
}

/// What a window needs to know of a message that will be acknowledged or handed back.
pub(super) struct ReceiptFacts {
    order: Option<PartitionOrder>,
}

impl Pass {
    pub(super) fn slot(&self) -> Option<&Arc<Slot>> {
        self.slot.as_ref().map(|Occupancy(slot)| slot)
    }

    /// Tells the exchange its place in the route's window, if there is one.
    #[inline]
    pub(super) fn show_to(&self, exchange: &mut Exchange) {
        if let Some(slot) = self.slot() {
            exchange.replace_slot(Some(Arc::clone(slot)));
        }
    }
}

impl Admission {
    pub(crate) fn new(
        threads: usize,
        ordered_by: Option<Box<dyn Expression>>,
        window: Option<Arc<Window>>,
        location: &'static Location,
    ) -> Self {
        // Such a window has the real threads, and does not count the exchanges that wait.
        let has_waiting = window.as_ref().is_some_and(|window| window.is_only_for_delays());
        let running = if has_waiting { Semaphore::MAX_PERMITS } else { threads };
        let order = ordered_by.map(|key| Order {
            key,
            lanes: Arc::default(),
            threads: Arc::new(Semaphore::new(running)),
        });
        let room = threads + if order.is_some() { LOOKAHEAD } else { 0 };
        Self { room: Arc::new(Semaphore::new(room)), order, window, location }
    }

    /// Waits for room. This is the backpressure on a source.
    pub(super) async fn line_up(
        &self,
        exchange: &Exchange,
        receipt: Option<&ReceiptFacts>,
    ) -> Result<Place, CamelError> {
        Ok(self.line_up_with(self.room().await?, exchange, receipt).await)
    }

    /// `None` outside a window, which spares the source a call.
    pub(super) fn facts_of(&self, receipt: &Receipt) -> Option<ReceiptFacts> {
        self.window.as_ref().map(|_| ReceiptFacts { order: receipt.order() })
    }

    pub(super) fn keeps_order(&self) -> bool {
        self.order.is_some()
    }

    pub(super) async fn room(&self) -> Result<OwnedSemaphorePermit, CamelError> {
        acquire(&self.room).await
    }

    pub(super) async fn line_up_with(
        &self,
        room: OwnedSemaphorePermit,
        exchange: &Exchange,
        receipt: Option<&ReceiptFacts>,
    ) -> Place {
        let mut room = Some(room);
        let slot = self.window.as_ref().map(|window| {
            window.admit(&mut room, receipt.and_then(|it| it.order.clone()), receipt.is_some())
        });
        let Some(order) = &self.order else { return Place { room, slot, turn: None } };
        let read_key = || catch_panic(|| order.key.key(exchange)).flatten();
        let mut key = read_key();
        // A body that is a stream is loaded only if the key cannot be computed without it.
        if key.is_err() && matches!(exchange.input.body, Body::Stream(_)) {
            key = exchange.input.body.load().await.and_then(|()| read_key());
        }
        let turn = Some(key.map(|key| order.lanes.join(key.into_text())));
        Place { room, slot, turn }
    }

    pub(super) async fn await_turn(&self, place: Place) -> Result<Pass, CamelError> {
        let mut pass = Pass { slot: place.slot, _room: place.room, _turn: None, thread: None };
        if let (Some(turn), Some(order)) = (place.turn, &self.order) {
            let turn = turn?.await.map_err(|_| CamelError::Cancelled)?;
            let thread = Some(acquire(&order.threads).await?);
            pass = Pass { _turn: Some(turn), thread, ..pass };
        }
        if let Some(slot) = pass.slot() {
            slot.enter(Stage::FIRST).await;
        }
        Ok(pass)
    }

    /// Lets another key use the thread during `wait`. The exchange keeps its own key's turn.
    pub(super) async fn lend_thread(&self, pass: &mut Pass, wait: impl Future<Output = ()>) {
        pass.thread = None;
        pass.slot().inspect(|slot| slot.lend_thread());
        wait.await;
        if let Some(order) = &self.order {
            pass.thread = acquire(&order.threads).await.ok();
        }
        // In a route's own window, the first step takes a thread.
        if let Some(slot) = pass.slot().filter(|slot| slot.is_only_for_delays()) {
            slot.take_thread().await;
        }
    }

    pub(super) async fn pass(&self, exchange: &Exchange) -> Result<Pass, CamelError> {
        self.await_turn(self.line_up(exchange, None).await?).await
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, CamelError> {
    Arc::clone(semaphore).acquire_owned().await.map_err(|_| CamelError::Cancelled)
}
