//! `delay(.., release_thread = true)`: waiting on no thread.
//!
//! A window with no order already lets an exchange lend its thread and take one again, also while it
//! waits for a key. So a route that has such a delay, or calls a route that has, gets a window of that
//! kind unless it has its own. In this one:
//!
//! 1. A source has room for as many exchanges as the route has threads, as it has with no window. So
//!    messages begin in order, and none is taken early.
//! 2. An exchange that begins to wait trades its room for one of `max_waiting` places, and keeps that
//!    place until it leaves the route. If none is free it keeps its room, which holds the source back.
//! 3. It lends its thread in either case, and needs nothing but a thread to go on.
//! 4. Its steps end with lending the thread, since its dead letter may need a key that a waiting
//!    exchange holds.
//!
//! In a route's own `window` the size is the bound, so only 3 and 4 apply.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Plan, Shared, Slot, Waiting, Window};
use crate::setup::{Address, RouteInfo};
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::{Exchange, Setup};

/// Whether the exchanges of a window can come to a delay that releases their thread.
pub(super) enum Delays {
    None,
    InOwnWindow,
    /// The window is there only for them. The permits are the places to wait in.
    Places(Arc<Semaphore>),
}

/// What an exchange counts against, in a window that is there only for delays.
pub(super) struct Permit(Mutex<Option<OwnedSemaphorePermit>>);

impl Permit {
    pub(super) fn new(room: Option<OwnedSemaphorePermit>) -> Self {
        Self(Mutex::new(room))
    }

    pub(super) fn release(&self) {
        *self.0.lock() = None;
    }

    async fn trade_for_one_of(&self, places: &Arc<Semaphore>) {
        let is_room = |held: &OwnedSemaphorePermit| !Arc::ptr_eq(held.semaphore(), places);
        if !self.0.lock().as_ref().is_some_and(is_room) {
            return;
        }
        if let Ok(place) = Arc::clone(places).acquire_owned().await
            && let Some(held) = &mut *self.0.lock()
        {
            *held = place;
        }
    }
}

impl Window {
    /// The window of a route that limits its exchanges to `threads`, if it needs one.
    pub(crate) fn of_route(info: &RouteInfo, threads: usize) -> Option<Arc<Self>> {
        Some(match (&info.window, info.max_waiting.get()) {
            (None, None) => return None,
            (Some(plan), None) => Self::new(plan, threads, Delays::None),
            (Some(plan), Some(_)) => Self::new(plan, threads, Delays::InOwnWindow),
            (None, Some(places)) => {
                let places = Delays::Places(Arc::new(Semaphore::new(*places)));
                Self::new(&Plan::new(threads, false), threads, places)
            }
        })
    }

    pub(in crate::engine) fn is_only_for_delays(&self) -> bool {
        matches!(self.delays, Delays::Places(_))
    }

    pub(super) fn has_releasing_delays(&self) -> bool {
        !matches!(self.delays, Delays::None)
    }
}

impl Slot {
    pub(crate) fn has_releasing_delays(&self) -> bool {
        self.window.has_releasing_delays()
    }

    pub(in crate::engine) fn is_only_for_delays(&self) -> bool {
        self.window.is_only_for_delays()
    }

    /// Notes the slot that the exchange has in the route which has called this one.
    pub(in crate::engine) fn note_caller(&self, caller: Option<&Arc<Self>>) {
        if let Some(caller) = caller.filter(|_| self.has_releasing_delays()) {
            self.caller.get_or_init(|| Arc::clone(caller));
        }
    }

    pub(crate) async fn sleep_without_thread(&self, wait: Duration) {
        self.lend_thread();
        let mut sleep = pin!(tokio::time::sleep(wait));
        tokio::select! {
            biased;
            () = self.make_room() => sleep.await,
            () = &mut sleep => {}
        }
        self.take_thread().await;
    }

    /// Lets this route, and those that have called it, take another message. The callers' threads have
    /// been lent since their calls began.
    async fn make_room(&self) {
        let mut next = Some(self);
        while let Some(slot) = next {
            if let (Some(permit), Delays::Places(places)) = (&slot.permit, &slot.window.delays) {
                permit.trade_for_one_of(places).await;
            }
            next = slot.caller.get().map(Arc::as_ref);
        }
    }
}

impl Setup {
    pub(crate) fn note_releasing_delay(&mut self, max_waiting: usize) {
        // A batch has none of its route's threads.
        if self.waiting != Waiting::Pointless {
            self.info.releasing_delays.push((self.position.location, max_waiting));
        }
    }
}

impl RouteInfo {
    /// The `direct:` endpoints whose routes run while an exchange has one of this route's threads.
    pub(crate) fn awaited_calls(&self) -> impl Iterator<Item = &Address> {
        self.uses.iter().filter_map(|used| match &used.of {
            Shared::Route(address @ Address::Direct(_)) => Some(address),
            _ => None,
        })
    }
}

pub(super) struct ThenLendThread(pub(super) Boxed);

impl Step for ThenLendThread {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let result = self.0.start(exchange).await;
        exchange.slot().inspect(|slot| slot.lend_thread());
        result
    }
}
