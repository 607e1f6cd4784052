//! The loop that takes messages from a queue, offers them to a route and settles them.

use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use super::handle::{Handle, Request};
use super::{Content, Disposition, ResolvedOptions, Subscribe, Subscription};
use crate::engine::task::BoxFuture;
use crate::{BoxError, Intake, StepLifecycle};

/// Feeds a route from a subscription. It is also a lifecycle, so that it subscribes before
/// `start()` returns and closes only after the last acknowledgement.
pub(crate) struct Consumer<B: Subscribe> {
    uri: String,
    broker: B,
    prefetch: u32,
    redelivery_delay: Duration,
    /// The link is kept here because the future of `run` is dropped before `shutdown` needs it.
    link: Mutex<Option<Link<B::Subscription>>>,
    is_linked: AtomicBool,
}

/// A message that has been received and not settled.
struct Unsettled<S: Subscription> {
    /// Its number in order of arrival.
    serial: u64,
    tag: S::Tag,
    /// Kept if the message may have to be offered again without going back to the broker.
    copy: Option<Content>,
}

struct Link<S: Subscription> {
    subscription: S,
    requests: UnboundedReceiver<Request<Unsettled<S>>>,
    requester: UnboundedSender<Request<Unsettled<S>>>,
    /// Messages that have been received, and not yet offered to the route.
    backlog: VecDeque<(u64, S::Tag, Content)>,
    /// Failed messages wait out `redelivery_delay` here, since not every broker can delay a
    /// redelivery. They hold none of the route's threads.
    delayed: VecDeque<(Instant, Unsettled<S>, Disposition)>,
    unsettled: u32,
    credit: u32,
    received: u64,
    /// While the route stops, nothing goes back to the broker until `hand_back_all`.
    is_stopping: bool,
}

impl<B: Subscribe> Consumer<B> {
    pub(crate) fn new(uri: String, broker: B, options: ResolvedOptions) -> Self {
        Self {
            uri,
            broker,
            prefetch: options.prefetch.into(),
            redelivery_delay: options.redelivery_delay,
            link: Mutex::default(),
            is_linked: false.into(),
        }
    }

    /// Feeds the route until the link fails.
    pub(crate) async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let mut held = self.link.lock().await;
        let link = match &mut *held {
            Some(link) => link,
            None => held.insert(Link::new(self.broker.subscribe().await?)),
        };
        self.is_linked.store(true, Relaxed);
        let failure = self.feed(link, &intake).await;
        self.is_linked.store(false, Relaxed);
        if let Some(broken) = held.take() {
            _ = broken.subscription.close().await;
        }
        failure
    }

    async fn feed(
        &self,
        link: &mut Link<B::Subscription>,
        intake: &Intake,
    ) -> Result<(), BoxError> {
        let mut stopping = pin!(intake.stopping());
        link.is_stopping = false;
        let mut offer: Option<BoxFuture<'_, ()>> = None;
        loop {
            if !link.is_stopping {
                if offer.is_none() {
                    offer = link.offer_next(intake);
                }
                link.top_up(self.prefetch).await?;
            }
            let due = link.delayed.front().filter(|_| !link.is_stopping).map(|(due, ..)| *due);
            tokio::select! {
                biased;
                () = &mut stopping, if !link.is_stopping => {
                    link.is_stopping = true;
                    link.subscription.allow(0).await?;
                }
                Some(request) = link.requests.recv() => link.serve(request, self.redelivery_delay).await?,
                () = or_never(offer.as_mut()) => offer = None,
                () = or_never(due.map(sleep_until)) => link.hand_back_oldest().await?,
                received = link.subscription.receive() => link.take(received?),
            }
        }
    }
}

async fn or_never(future: Option<impl Future<Output = ()>>) {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

impl<S: Subscription> Link<S> {
    fn new(subscription: S) -> Self {
        let (requester, requests) = unbounded_channel();
        let backlog = VecDeque::new();
        let delayed = VecDeque::new();
        Self {
            subscription,
            requests,
            requester,
            backlog,
            delayed,
            unsettled: 0,
            credit: 0,
            received: 0,
            is_stopping: false,
        }
    }

    /// Gives the broker more credit. That is done in batches, unless the route would otherwise be
    /// idle.
    async fn top_up(&mut self, prefetch: u32) -> Result<(), BoxError> {
        let room = prefetch.saturating_sub(self.unsettled);
        let is_idle = self.credit == 0 && self.backlog.is_empty();
        if room.saturating_sub(self.credit) >= if is_idle { 1 } else { prefetch.div_ceil(2) } {
            self.credit = room;
            self.subscription.allow(room).await?;
        }
        Ok(())
    }

    fn take(&mut self, (tag, content): (S::Tag, Content)) {
        self.received += 1;
        self.unsettled += 1;
        self.credit = self.credit.saturating_sub(1);
        self.backlog.push_back((self.received, tag, content));
    }

    fn offer_next<'a>(&mut self, intake: &'a Intake) -> Option<BoxFuture<'a, ()>> {
        let (serial, tag, content) = self.backlog.pop_front()?;
        let copy = S::COUNTS_RELEASES.then(|| content.clone());
        let handle = Handle::new(Unsettled { serial, tag, copy }, &self.requester);
        Some(Box::pin(content.offer(intake, handle)))
    }

    /// Carries out `first` and every request queued behind it, so that acknowledgements are sent
    /// together.
    async fn serve(
        &mut self,
        first: Request<Unsettled<S>>,
        delay: Duration,
    ) -> Result<(), BoxError> {
        let mut first = Some(first);
        let mut accepted = Vec::new();
        let mut waiting = Vec::new();
        while let Some(request) = first.take().or_else(|| self.requests.try_recv().ok()) {
            match request {
                Request::Acknowledge(message, done) => {
                    self.unsettled = self.unsettled.saturating_sub(1);
                    accepted.push(message.tag);
                    waiting.push(done);
                }
                Request::HandBackNow(message) if self.is_stopping => {
                    self.delayed.push_back((Instant::now(), message, Disposition::Release));
                }
                Request::HandBackNow(message) => {
                    self.settle(message.tag, Disposition::Release).await?;
                }
                Request::HandBackLater(message, disposition) => {
                    self.delayed.push_back((Instant::now() + delay, message, disposition));
                }
            }
        }
        self.subscription.accept_all(accepted).await?;
        for done in waiting {
            _ = done.send(());
        }
        Ok(())
    }

    async fn settle(&mut self, tag: S::Tag, disposition: Disposition) -> Result<(), BoxError> {
        self.unsettled = self.unsettled.saturating_sub(1);
        self.subscription.settle(tag, disposition).await
    }

    async fn hand_back_oldest(&mut self) -> Result<(), BoxError> {
        match self.delayed.pop_front() {
            Some((_, Unsettled { serial, tag, copy: Some(copy) }, Disposition::Release)) => {
                self.backlog.push_back((serial, tag, copy));
            }
            Some((_, message, disposition)) => self.settle(message.tag, disposition).await?,
            None => {}
        }
        Ok(())
    }

    /// Gives back every unsettled message, in order of arrival.
    ///
    /// A RabbitMQ quorum queue redelivers messages in the order in which it gets them back. So this
    /// waits until the route's last exchange has ended, since that may be the oldest message.
    async fn hand_back_all(&mut self) -> Result<(), BoxError> {
        self.is_stopping = true;
        self.subscription.allow(0).await?;
        if let Ok(request) = self.requests.try_recv() {
            self.serve(request, Duration::ZERO).await?;
        }
        if self.subscription.hands_back_by_closing() {
            return Ok(());
        }
        let delayed = self
            .delayed
            .drain(..)
            .map(|(_, message, disposition)| (message.serial, message.tag, disposition));
        let backlog =
            self.backlog.drain(..).map(|(serial, tag, _)| (serial, tag, Disposition::Release));
        let mut all: Vec<_> = delayed.chain(backlog).collect();
        all.sort_unstable_by_key(|(serial, ..)| *serial);
        for (_, tag, disposition) in all {
            self.settle(tag, disposition).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl<B: Subscribe> StepLifecycle for Consumer<B> {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        let link = Link::new(self.broker.subscribe().await?);
        *self.link.lock().await = Some(link);
        self.is_linked.store(true, Relaxed);
        Ok(())
    }

    async fn check(&self) -> Result<(), BoxError> {
        Ok(self.is_linked.load(Relaxed).then_some(()).ok_or("it is not connected to its broker")?)
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let Some(mut link) = self.link.lock().await.take() else { return Ok(()) };
        let handed_back = link.hand_back_all().await;
        link.subscription.close().await.and(handed_back)
    }
}
