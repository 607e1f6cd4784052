//! A message that a relay has taken, until its row is deleted or released.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc::UnboundedSender;

use super::rows::{LeasedRow, Rows};
use super::search::Lane;
use crate::backend::RedeliveryDelay;
use crate::backend::lease::MessageLease;
use crate::backend::settler::Settler;
use crate::{Acknowledgement, BoxError, CamelError, HandBack};

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Acknowledged,
    HandedBack {
        wait: Duration,
        /// How many outages in a row the message has now met.
        outages: u32,
        is_attempt: bool,
        /// False if the route stopped or the lease lapsed, which says nothing of the destination.
        has_failed: bool,
    },
}

/// A row and what is to become of it. Dropping it ends the renewal of its lease, and frees its lane
/// and its place in the prefetch.
pub(super) struct Settlement {
    pub(super) leased: LeasedRow,
    pub(super) outcome: Outcome,
    pub(super) lane: Lane,
    pub(super) lease: MessageLease<LeasedRow>,
    pub(super) settled: UnboundedSender<(Lane, Outcome)>,
}

/// If this is dropped unsettled, its lease lapses and its row is taken again.
pub(super) struct Taken {
    pub(super) settlement: Settlement,
    pub(super) settler: Arc<Settler<Rows>>,
    pub(super) redelivery_delay: RedeliveryDelay,
    pub(super) outages: u32,
}

impl Outcome {
    /// The outcome of a message that was not tried.
    pub(super) fn untried(outages: u32) -> Self {
        Self::HandedBack { wait: Duration::ZERO, outages, is_attempt: false, has_failed: false }
    }
}

impl Taken {
    pub(super) fn settle(
        mut self,
        outcome: Outcome,
    ) -> impl Future<Output = Result<bool, BoxError>> + Send + use<> {
        self.settlement.outcome = outcome;
        self.settler.submit(self.settlement)
    }
}

#[async_trait]
impl Acknowledgement for Taken {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        if self.settle(Outcome::Acknowledged).await? {
            Ok(())
        } else {
            Err("its lease lapsed and another relay took it, or its row was deleted".into())
        }
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        let is_attempt = reason.counts_as_attempt();
        let outcome = match reason.error() {
            CamelError::NotRunning | CamelError::Cancelled => Outcome::untried(self.outages),
            _ => Outcome::HandedBack {
                wait: self.redelivery_delay.after(&reason, self.outages),
                outages: if is_attempt { 0 } else { self.outages.saturating_add(1) },
                is_attempt,
                has_failed: true,
            },
        };
        self.settle(outcome).await.map(drop)
    }

    fn is_withdrawn(&self) -> bool {
        !self.settlement.lease.is_held()
    }
}

impl Drop for Settlement {
    fn drop(&mut self) {
        _ = self.settled.send((self.lane.clone(), self.outcome));
    }
}
