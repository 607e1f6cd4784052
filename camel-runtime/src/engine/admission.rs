//! `threads(n)`: how many exchanges of a route run at once, and in what order.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::lanes::{Lanes, Turn};
use crate::engine::task::catch_panic;
use crate::expression::Expression;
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
    pub(super) location: &'static Location,
}

struct Order {
    key: Box<dyn Expression>,
    lanes: Arc<Lanes>,
    threads: Arc<Semaphore>,
}

/// An exchange's place in line.
pub(super) struct Place {
    room: OwnedSemaphorePermit,
    turn: Option<Result<oneshot::Receiver<Turn>, CamelError>>,
}

/// The permits that let an exchange run. They are held until it settles, or has to wait for a batch
/// or a commit.
pub(super) struct Pass {
    _room: OwnedSemaphorePermit,
    _turn: Option<Turn>,
    /// `None` without `ordered_by`, where the `room` permit stands for the thread.
    thread: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub(crate) fn new(
        threads: usize,
        ordered_by: Option<Box<dyn Expression>>,
        location: &'static Location,
    ) -> Self {
        let order = ordered_by.map(|key| Order {
            key,
            lanes: Arc::default(),
            threads: Arc::new(Semaphore::new(threads)),
        });
        let room = threads + if order.is_some() { LOOKAHEAD } else { 0 };
        Self { room: Arc::new(Semaphore::new(room)), order, location }
    }

    /// Waits for room. This is the backpressure on a source.
    pub(super) async fn line_up(&self, exchange: &Exchange) -> Result<Place, CamelError> {
        Ok(self.line_up_with(self.room().await?, exchange).await)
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
    ) -> Place {
        let Some(order) = &self.order else { return Place { room, turn: None } };
        let read_key = || catch_panic(|| order.key.key(exchange)).flatten();
        let mut key = read_key();
        // A body that is a stream is loaded only if the key cannot be computed without it.
        if key.is_err() && matches!(exchange.input.body, Body::Stream(_)) {
            key = exchange.input.body.load().await.and_then(|()| read_key());
        }
        let turn = Some(key.map(|key| order.lanes.join(key.into_text())));
        Place { room, turn }
    }

    pub(super) async fn await_turn(&self, place: Place) -> Result<Pass, CamelError> {
        let mut pass = Pass { _room: place.room, _turn: None, thread: None };
        if let (Some(turn), Some(order)) = (place.turn, &self.order) {
            let turn = turn?.await.map_err(|_| CamelError::Cancelled)?;
            let thread = Some(acquire(&order.threads).await?);
            pass = Pass { _turn: Some(turn), thread, ..pass };
        }
        Ok(pass)
    }

    /// Lets another key use the thread during `wait`. The exchange keeps its own key's turn.
    pub(super) async fn lend_thread(&self, pass: &mut Pass, wait: impl Future<Output = ()>) {
        pass.thread = None;
        wait.await;
        if let Some(order) = &self.order {
            pass.thread = acquire(&order.threads).await.ok();
        }
    }

    pub(super) async fn pass(&self, exchange: &Exchange) -> Result<Pass, CamelError> {
        self.await_turn(self.line_up(exchange).await?).await
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, CamelError> {
    Arc::clone(semaphore).acquire_owned().await.map_err(|_| CamelError::Cancelled)
}
