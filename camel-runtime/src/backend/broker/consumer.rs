//! Keeps a route's subscription to a queue: made at `start()`, made again after it fails, and closed
//! after the last acknowledgement.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::link::{Leftovers, Link};
use super::{ResolvedOptions, Subscribe};
use crate::backend::{Ability, SourceMonitor, WithCauses};
use crate::{BoxError, Intake, Setup, StepLifecycle};

const NOT_CONNECTED: &str = "it is not connected to its broker";

/// Feeds a route from a queue. It does the prefetching, acknowledges in batches, hands messages
/// back after their delay, and reports the source's health and backlog.
pub struct Consumer<B: Subscribe> {
    uri: String,
    broker: B,
    options: ResolvedOptions,
    monitor: SourceMonitor,
    /// The link is kept here because the future of `run` is dropped before `shutdown` needs it.
    link: tokio::sync::Mutex<Option<Link<B::Subscription>>>,
    leftovers: Mutex<Leftovers>,
    /// Why there is no link, if there is none.
    problem: Mutex<Option<String>>,
}

impl<B: Subscribe> Consumer<B> {
    /// For a source's `prepare`. `start()` will subscribe, and fail if that fails.
    pub fn register(
        setup: &mut Setup,
        uri: String,
        broker: B,
        options: ResolvedOptions,
    ) -> Arc<Self> {
        let consumer = Arc::new(Self {
            uri,
            broker,
            options,
            monitor: setup.monitor(),
            link: tokio::sync::Mutex::default(),
            leftovers: Mutex::default(),
            problem: Mutex::new(Some(NOT_CONNECTED.into())),
        });
        setup.register_lifecycle(Arc::<Self>::clone(&consumer));
        consumer
    }

    /// For a source's `run`: feeds the route until the link fails.
    ///
    /// # Errors
    /// Whatever failed the link. The context then runs the source again, which subscribes anew.
    pub async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let mut held = self.link.lock().await;
        let link = match &mut *held {
            Some(link) => link,
            None => held.insert(self.subscribe().await?),
        };
        let Err(failure) = link.feed(&intake).await;
        self.note_failure(&failure);
        *self.leftovers.lock() = link.take_leftovers();
        if let Some(broken) = held.take() {
            _ = broken.close().await;
        }
        Err(failure)
    }

    async fn subscribe(&self) -> Result<Link<B::Subscription>, BoxError> {
        let subscribed = self.broker.subscribe().await;
        let subscription = subscribed.inspect_err(|error| self.note_failure(error))?;
        *self.problem.lock() = None;
        self.monitor.recovered(Ability::Receive);
        let leftovers = std::mem::take(&mut *self.leftovers.lock());
        let responder = self.broker.responder().cloned();
        Ok(Link::new(subscription, self.options, self.monitor.clone(), responder, leftovers))
    }

    fn note_failure(&self, error: &BoxError) {
        *self.problem.lock() = Some(WithCauses(&**error).to_string());
        self.monitor.set_depth(None);
    }
}

#[async_trait]
impl<B: Subscribe> StepLifecycle for Consumer<B> {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        let link = self.subscribe().await?;
        *self.link.lock().await = Some(link);
        Ok(())
    }

    async fn check(&self) -> Result<(), BoxError> {
        self.problem.lock().clone().map_or(Ok(()), |problem| Err(problem.into()))
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        *self.leftovers.lock() = Leftovers::default();
        if let Some(responder) = self.broker.responder() {
            responder.disconnect();
        }
        let Some(mut link) = self.link.lock().await.take() else { return Ok(()) };
        *self.problem.lock() = Some(NOT_CONNECTED.into());
        let handed_back = link.hand_back_all().await;
        link.close().await.and(handed_back)
    }
}
