//! The loop that takes messages from one subscription, offers them to a route and settles them.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until};

use super::handle::{Handle, Request};
use super::returned::{History, Returned};
use super::{Content, Disposition, ResolvedOptions, Responder, Subscription};
use crate::backend::{Ability, Age, BoxFuture, SourceMonitor, WithCauses};
use crate::{Body, BoxError, HandBack, Intake};

/// A message that has been received and not settled.
struct Unsettled<S: Subscription> {
    /// Its number in order of arrival.
    serial: u64,
    tag: S::Tag,
    age: Age,
    /// How many outages in a row it has met.
    outages: u32,
    /// What [`Returned`] knows it by.
    body: Body,
    /// Kept if the message may have to be offered again without going back to the broker.
    copy: Option<Content>,
}

/// What outlives a link that has failed, so that a stall does not look new at each reconnection.
#[derive(Default)]
pub(super) struct Leftovers {
    returned: Returned,
    /// The age of the oldest message, which is reported until there is a link again.
    _oldest: Option<Age>,
}

pub(super) struct Link<S: Subscription> {
    subscription: S,
    options: ResolvedOptions,
    monitor: SourceMonitor,
    responder: Option<Arc<Responder>>,
    requests: UnboundedReceiver<Request<Unsettled<S>>>,
    requester: UnboundedSender<Request<Unsettled<S>>>,
    /// Messages that have been received, and not yet offered to the route.
    backlog: VecDeque<(Unsettled<S>, Content)>,
    /// Failed messages wait here, by due time and serial, since not every broker can delay a
    /// redelivery. They hold none of the route's threads.
    delayed: BTreeMap<(Instant, u64), (Unsettled<S>, Disposition)>,
    returned: Returned,
    unsettled: u32,
    credit: u32,
    received: u64,
    /// While the route stops, nothing goes back to the broker until `hand_back_all`.
    is_stopping: bool,
}

impl<S: Subscription> Unsettled<S> {
    fn history(&self) -> History {
        History { first_seen: self.age.since(), outages: self.outages }
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

impl<S: Subscription> Link<S> {
    pub(super) fn new(
        subscription: S,
        options: ResolvedOptions,
        monitor: SourceMonitor,
        responder: Option<Arc<Responder>>,
        leftovers: Leftovers,
    ) -> Self {
        let (requester, requests) = unbounded_channel();
        Self {
            subscription,
            options,
            monitor,
            responder,
            requests,
            requester,
            backlog: VecDeque::new(),
            delayed: BTreeMap::new(),
            returned: leftovers.returned,
            unsettled: 0,
            credit: 0,
            received: 0,
            is_stopping: false,
        }
    }

    pub(super) async fn feed(&mut self, intake: &Intake) -> Result<Infallible, BoxError> {
        let mut stopping = pin!(intake.stopping());
        self.is_stopping = false;
        let mut offer: Option<BoxFuture<'_, ()>> = None;
        let mut probe = Some(self.subscription.probe());
        let mut next_probe = pin!(sleep(SourceMonitor::SAMPLE_INTERVAL));
        loop {
            if !self.is_stopping {
                if offer.is_none() {
                    offer = self.offer_next(intake);
                }
                self.top_up().await?;
            }
            let due = self.delayed.keys().next().filter(|_| !self.is_stopping).map(|(due, _)| *due);
            tokio::select! {
                biased;
                () = &mut stopping, if !self.is_stopping => {
                    self.is_stopping = true;
                    self.subscription.allow(0).await?;
                }
                answer = or_never(probe.as_mut()) => {
                    probe = None;
                    self.report(answer);
                }
                () = &mut next_probe, if probe.is_none() && !self.is_stopping => {
                    next_probe.set(sleep(SourceMonitor::SAMPLE_INTERVAL));
                    probe = Some(self.subscription.probe());
                    self.returned.forget_old();
                }
                Some(request) = self.requests.recv() => self.serve(request).await?,
                () = or_never(offer.as_mut()) => offer = None,
                () = or_never(due.map(sleep_until)) => self.hand_back_next().await?,
                received = self.subscription.receive() => self.take(received?),
            }
        }
    }

    fn report(&self, probed: Result<Option<u64>, BoxError>) {
        let undelivered = probed.as_ref().ok().copied().flatten();
        self.monitor.set_depth(undelivered.map(|count| count + u64::from(self.unsettled)));
        match probed {
            Ok(_) => self.monitor.recovered(Ability::Receive),
            Err(error) => self.monitor.failed(Ability::Receive, WithCauses(&*error)),
        }
    }

    /// Gives the broker more credit. That is done in batches, unless the route would otherwise be
    /// idle.
    async fn top_up(&mut self) -> Result<(), BoxError> {
        let prefetch = u32::from(self.options.prefetch);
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
        let (Content::Message(message) | Content::Unreadable(message, _)) = &content;
        let body = message.body.clone();
        let History { first_seen, outages } = self.returned.recall(&body);
        let age = self.monitor.unsettled_since(first_seen);
        let message = Unsettled { serial: self.received, tag, age, outages, body, copy: None };
        self.backlog.push_back((message, content));
    }

    fn offer_next<'a>(&mut self, intake: &'a Intake) -> Option<BoxFuture<'a, ()>> {
        let (mut message, content) = self.backlog.pop_front()?;
        message.copy = self.subscription.counts_releases().then(|| content.clone());
        let (content, reply_to) = match &self.responder {
            Some(responder) => responder.admit(content),
            None => (content, None),
        };
        Some(Box::pin(content.offer(intake, Handle::new(message, &self.requester, reply_to))))
    }

    /// Carries out `first` and every request queued behind it, so that acknowledgements are sent
    /// together.
    async fn serve(&mut self, first: Request<Unsettled<S>>) -> Result<(), BoxError> {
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
                    let due = (Instant::now(), message.serial);
                    self.delayed.insert(due, (message, Disposition::Release));
                }
                Request::HandBackNow(message) => self.settle(message, Disposition::Release).await?,
                Request::HandBackLater(message, reason) => self.delay(message, &reason),
            }
        }
        self.subscription.accept_all(accepted).await?;
        for done in waiting {
            _ = done.send(());
        }
        Ok(())
    }

    fn delay(&mut self, mut message: Unsettled<S>, reason: &HandBack) {
        let due = Instant::now() + self.options.redelivery_delay.after(reason, message.outages);
        let disposition = if reason.counts_as_attempt() {
            message.outages = 0;
            Disposition::Failed
        } else {
            message.outages = message.outages.saturating_add(1);
            Disposition::Release
        };
        self.delayed.insert((due, message.serial), (message, disposition));
    }

    async fn settle(
        &mut self,
        message: Unsettled<S>,
        disposition: Disposition,
    ) -> Result<(), BoxError> {
        self.unsettled = self.unsettled.saturating_sub(1);
        self.subscription.settle(message.tag, disposition).await
    }

    async fn hand_back_next(&mut self) -> Result<(), BoxError> {
        let Some((_, (mut message, disposition))) = self.delayed.pop_first() else { return Ok(()) };
        if let Some(copy) = message.copy.take().filter(|_| disposition == Disposition::Release) {
            self.backlog.push_back((message, copy));
            return Ok(());
        }
        self.returned.remember(&message.body, message.history());
        self.settle(message, disposition).await
    }

    /// Gives back every unsettled message, in order of arrival.
    ///
    /// A RabbitMQ quorum queue redelivers messages in the order in which it gets them back. So this
    /// waits until the route's last exchange has ended, since that may be the oldest message.
    pub(super) async fn hand_back_all(&mut self) -> Result<(), BoxError> {
        self.is_stopping = true;
        self.subscription.allow(0).await?;
        if let Ok(request) = self.requests.try_recv() {
            self.serve(request).await?;
        }
        if self.subscription.hands_back_by_closing() {
            return Ok(());
        }
        let backlog = self.backlog.drain(..).map(|(message, _)| (message, Disposition::Release));
        let mut all: Vec<_> =
            std::mem::take(&mut self.delayed).into_values().chain(backlog).collect();
        all.sort_unstable_by_key(|(message, _)| message.serial);
        for (message, disposition) in all {
            self.settle(message, disposition).await?;
        }
        Ok(())
    }

    pub(super) fn take_leftovers(&mut self) -> Leftovers {
        let mut returned = std::mem::take(&mut self.returned);
        let backlog = self.backlog.drain(..).map(|(message, _)| message);
        let delayed = std::mem::take(&mut self.delayed).into_values().map(|(message, _)| message);
        let oldest = backlog
            .chain(delayed)
            .inspect(|message| returned.remember(&message.body, message.history()))
            .map(|message| message.age)
            .min_by_key(Age::since);
        Leftovers { returned, _oldest: oldest }
    }

    pub(super) async fn close(self) -> Result<(), BoxError> {
        // This tells the handles at once that their messages have gone back to the broker.
        drop(self.requests);
        self.subscription.close().await
    }
}
