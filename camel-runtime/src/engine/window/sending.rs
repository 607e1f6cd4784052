//! Sends that overlap in a window.

use std::sync::Arc;

use super::{Slot, Stage};
use crate::{BoxError, Exchange, Setup, Sink};

/// What a sink promises of sends that overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    /// It may run the user's code, so it needs a thread until it has finished.
    UserCode,
    /// It only waits for a server, which may take overlapping sends in any order.
    Unordered,
    /// Its `send_in_order` keeps the order, but the server may refuse one message and take the next.
    InOrder,
    /// Its `send_in_order` keeps the order, and once one message has failed, no later one of that
    /// partition arrives in the same round.
    Gapless,
}

/// A message's turn to be sent.
pub struct SendTurn<'a> {
    slot: &'a Slot,
    stage: Stage,
    round: u64,
}

impl SendTurn<'_> {
    /// It grows after a failure, once no send of the round before is in flight.
    #[must_use]
    pub fn round(&self) -> u64 {
        self.round
    }

    /// Whether no other message is in the window. If so the sink may send this one in any way, and
    /// must then keep the turn until it has the answer.
    #[must_use]
    pub fn keep_if_alone(&self) -> bool {
        let is_alone = self.slot.is_alone();
        if is_alone {
            self.slot.lend_thread();
        }
        is_alone
    }

    /// Lets the next message be sent. Call it once this one has its place in the sink's order.
    pub fn pass(self) {
        self.slot.pass(self.stage);
    }
}

/// How a step sends in a window.
#[derive(Clone, Copy)]
pub(crate) struct SendPlan {
    stage: Stage,
    overlaps: bool,
}

impl Setup {
    /// Whether the sink that is being prepared will have its `send_in_order` called, if it makes this
    /// promise.
    #[doc(hidden)]
    #[must_use]
    pub fn overlaps_sends(&self, overlap: Overlap) -> bool {
        let needed = if self.info.has_ordered_source { Overlap::Gapless } else { Overlap::InOrder };
        self.stage().is_some()
            && self.info.window.as_ref().is_some_and(|it| it.keeps_order)
            && overlap >= needed
    }
}

impl SendPlan {
    /// `None` outside a window, and for a sink that counts as the user's code.
    pub(crate) fn new(overlap: Overlap, setup: &mut Setup) -> Option<Self> {
        let stage = setup.stage().filter(|_| overlap != Overlap::UserCode)?;
        let overlaps = setup.overlaps_sends(overlap);
        if overlaps {
            setup.end_stage();
        }
        Some(Self { stage, overlaps })
    }

    pub(crate) async fn send(
        self,
        sink: &impl Sink,
        exchange: &mut Exchange,
    ) -> Result<(), BoxError> {
        let stage = self.stage;
        let Some(slot) = exchange.slot().map(Arc::clone) else { return sink.send(exchange).await };
        if self.overlaps && !slot.is_past(stage) {
            let round = slot.until_resumed(stage).await;
            exchange.check_after_waiting().map_err(|error| *error)?;
            if sink.send_in_order(exchange, SendTurn { slot: &slot, stage, round }).await {
                return Ok(());
            }
            // Another message may be to blame. A send of its own finds out, and gives the error.
            slot.pause(stage);
            exchange.take_turn(stage.next()).await.map_err(|error| *error)?;
        }
        slot.lend_thread();
        // Boxed, since a send that overlaps seldom comes this far, and should not pay for its size.
        Box::pin(sink.send(exchange)).await
    }
}
