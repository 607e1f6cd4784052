//! A row from when it is leased until its lease has been given up.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::leases::Leased;
use super::query::Query;
use crate::backend::lease::MessageLease;
use crate::backend::sql::SqlStatement;
use crate::backend::{Ability, Age, RedeliveryDelay, SourceMonitor};
use crate::{Acknowledgement, BoxError, CamelError, Exchange, HandBack, Json, Message};

/// What a row holds until its lease has been given up.
pub(super) struct Held {
    pub(super) leased: Leased,
    pub(super) lease: MessageLease<Leased>,
    pub(super) outcome: Outcome,
    pub(super) _room: OwnedSemaphorePermit,
    pub(super) _age: Age,
    /// Makes `stop()` wait. The rows of one take share it.
    pub(super) _work: Arc<Mutex<dyn Send>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// No step has seen it, so any process may take it at once.
    Untried,
    /// The query no longer gives it.
    Gone,
    Consumed,
    Failed(Duration),
}

/// Dropping it has the lease given up.
pub(super) struct Taken {
    held: Option<Held>,
    /// Each row sends once, so the prefetch bounds the channel.
    settled: UnboundedSender<Held>,
}

impl Taken {
    pub(super) fn new(held: Held, settled: UnboundedSender<Held>) -> Self {
        Self { held: Some(held), settled }
    }

    pub(super) fn settle(mut self, outcome: Outcome) {
        self.held.iter_mut().for_each(|held| held.outcome = outcome);
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        // If the source has stopped, the lease lapses.
        if let Some(held) = self.held.take() {
            _ = self.settled.send(held);
        }
    }
}

/// Runs `on_consume`, and reports whether that works.
pub(super) struct Consumer {
    pub(super) query: Arc<Query>,
    pub(super) on_consume: Arc<SqlStatement>,
    pub(super) redelivery_delay: RedeliveryDelay,
    pub(super) monitor: SourceMonitor,
    pub(super) failed_at: Mutex<Option<Instant>>,
}

impl Consumer {
    async fn consume(&self, row: Json) -> Result<(), CamelError> {
        let exchange = Exchange::new(Message::new(row));
        let arguments = self.on_consume.arguments(&exchange)?;
        self.query.on_consume.run_into(None, &arguments, None).await.map(drop)
    }

    /// Withdraws the report of a failure that is at least this old.
    pub(super) fn forget_failure(&self, age: Duration) {
        if self.failed_at.lock().take_if(|at| at.elapsed() >= age).is_some() {
            self.monitor.recovered(Ability::Acknowledge);
        }
    }
}

/// A row that the route has.
pub(super) struct Delivered {
    pub(super) taken: Taken,
    pub(super) row: Json,
    pub(super) consumer: Arc<Consumer>,
}

#[async_trait]
impl Acknowledgement for Delivered {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let Self { taken, row, consumer } = *self;
        let Err(error) = consumer.consume(row).await else {
            consumer.forget_failure(Duration::ZERO);
            taken.settle(Outcome::Consumed);
            return Ok(());
        };
        consumer.monitor.failed(Ability::Acknowledge, error.with_causes());
        *consumer.failed_at.lock() = Some(Instant::now());
        taken.settle(Outcome::Failed(consumer.redelivery_delay.0));
        Err(error.into())
    }

    async fn hand_back(mut self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        let is_untried = matches!(reason.error(), CamelError::NotRunning);
        if let Some(Held { leased, outcome, .. }) = self.taken.held.as_mut().filter(|_| !is_untried)
        {
            *outcome =
                Outcome::Failed(self.consumer.redelivery_delay.after(&reason, leased.outages));
            leased.outages =
                if reason.counts_as_attempt() { 0 } else { leased.outages.saturating_add(1) };
        }
        Ok(())
    }

    fn is_withdrawn(&self) -> bool {
        !self.taken.held.as_ref().is_some_and(|held| held.lease.is_held())
    }
}
