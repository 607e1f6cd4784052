//! An item from when it is given to the route until it is remembered, removed or handed back.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::items::{Due, Items, Outcome};
use super::{Polled, Shared};
use crate::backend::settler::{Answer, Settle, Settler};
use crate::backend::{Ability, BoxFuture, SourceKey, WithCauses, all_at_once};
use crate::{Acknowledgement, BoxError, HandBack};

pub(super) struct Taken<P: Polled> {
    items: Arc<Items<P::Item>>,
    due: Due<P::Item>,
    opened: P::Opened,
    key: SourceKey,
    /// What the items are told when this is dropped.
    outcome: Mutex<Outcome>,
    _room: OwnedSemaphorePermit,
}

pub(super) struct Handle<P: Polled> {
    pub(super) taken: Taken<P>,
    pub(super) settler: Arc<Settler<Shared<P>>>,
}

impl<P: Polled> Taken<P> {
    pub(super) fn new(
        items: &Arc<Items<P::Item>>,
        due: Due<P::Item>,
        opened: P::Opened,
        key: SourceKey,
        room: OwnedSemaphorePermit,
    ) -> Self {
        items.note(&due.name, Outcome::Taken);
        let outcome = Mutex::new(Outcome::Dropped);
        Self { items: Arc::clone(items), due, opened, key, outcome, _room: room }
    }
}

impl<P: Polled> Drop for Taken<P> {
    fn drop(&mut self) {
        let outcome = std::mem::replace(self.outcome.get_mut(), Outcome::Dropped);
        self.items.note(&self.due.name, outcome);
    }
}

#[async_trait]
impl<P: Polled> Acknowledgement for Handle<P> {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        let Self { taken, settler } = *self;
        settler.submit(taken).await.map(drop)
    }

    async fn hand_back(self: Box<Self>, reason: HandBack) -> Result<(), BoxError> {
        *self.taken.outcome.lock() = Outcome::HandedBack(reason);
        self.taken.key.release().await;
        Ok(())
    }

    fn is_withdrawn(&self) -> bool {
        self.taken.key.time_left().is_zero()
    }
}

impl<P: Polled> Shared<P> {
    /// If this fails the item keeps its lease, so that no process runs it again meanwhile.
    async fn finish(&self, taken: &Taken<P>) -> Result<(), BoxError> {
        let outcome = if self.keeps {
            self.keys.leases().confirm(&self.done_key(&taken.due)).await?;
            Outcome::Remembered
        } else if taken.key.time_left().is_zero() {
            // Another process may be removing the item, and a writer may then reuse its name.
            Outcome::Dropped
        } else {
            self.polled.remove(&taken.opened).await?;
            Outcome::Removed
        };
        *taken.outcome.lock() = outcome;
        taken.key.release().await;
        Ok(())
    }
}

impl<P: Polled> Settle for Shared<P> {
    type Item = Taken<P>;

    async fn settle(&self, batch: &[Taken<P>], _: bool) -> Result<Vec<Answer>, BoxError> {
        const AT_ONCE: usize = 64;
        let mut answers: Vec<Answer> = vec![Ok(true); batch.len()];
        for (some, answers) in batch.chunks(AT_ONCE).zip(answers.chunks_mut(AT_ONCE)) {
            let mut calls: Vec<BoxFuture<'_, Result<(), BoxError>>> = Vec::new();
            for (taken, answer) in some.iter().zip(answers) {
                calls.push(Box::pin(async move {
                    if let Err(error) = self.finish(taken).await {
                        *answer = Err(WithCauses(&*error).to_string());
                    }
                    Ok(())
                }));
            }
            all_at_once(calls).await?;
        }
        Ok(answers)
    }

    fn report(&self, failure: Option<&str>) {
        match failure {
            Some(cause) => self.items.monitor.failed(Ability::Acknowledge, cause),
            None => self.items.monitor.recovered(Ability::Acknowledge),
        }
    }
}
