use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::RunningRoute;
use super::admission::{Pass, Place, ReceiptFacts};
use super::turn_clock::TurnClock;
use super::window::Slot;
use crate::engine::activity::{Phase, Work};
use crate::engine::task::contain_panic;
use crate::settle::Receipt;
use crate::{AckMode, Acknowledgement, CamelError, Exchange, Message};

/// How long a task may run queued exchanges before it yields to timers and other tasks.
pub(super) const MAX_TURN: Duration = Duration::from_millis(1);
const DROPPED: &str = "is dropped, since its source cannot redeliver";

/// A source's way into its route.
#[derive(Clone)]
pub struct Intake(pub(crate) Arc<RunningRoute>);

impl Intake {
    /// Hands a message to the route, waiting until the route has room for it. It returns once
    /// the message is accepted; `acknowledgement` hears how the exchange ends.
    ///
    /// Dropping the future hands the message back.
    ///
    /// # Errors
    /// [`CamelError::NotRunning`] if the route is stopping. The message has been handed back.
    pub async fn deliver(
        &self,
        message: Message,
        acknowledgement: impl Acknowledgement,
    ) -> Result<(), CamelError> {
        self.accept(Exchange::new(message), self.receipt(acknowledgement)).await
    }

    /// As [`deliver`](Self::deliver), for an exchange that has been made already.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// As [`deliver`](Self::deliver).
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) async fn deliver_exchange(
        &self,
        exchange: Exchange,
        acknowledgement: impl Acknowledgement,
    ) -> Result<(), CamelError> {
        self.accept(exchange, self.receipt(acknowledgement)).await
    }

    /// Hands over what could not be decoded, with its bytes as the body. No step runs: it goes to
    /// the route's `dead_letter`, or is handed back as an attempt that failed.
    ///
    /// # Errors
    /// As [`deliver`](Self::deliver).
    pub async fn deliver_unreadable(
        &self,
        message: Message,
        problem: impl fmt::Display,
        acknowledgement: impl Acknowledgement,
    ) -> Result<(), CamelError> {
        let mut exchange = Exchange::new(message);
        exchange.failure().refusal = Some(CamelError::InvalidMessage(problem.to_string().into()));
        self.accept(exchange, self.receipt(acknowledgement)).await
    }

    /// For a source that answers its sender: runs the message in the caller's task, and returns the
    /// exchange once it has settled. Dropping the future fails the exchange.
    ///
    /// # Errors
    /// Whatever failed the exchange; [`CamelError::Unavailable`] if the route is suspended, or had
    /// no room for `max_wait`; or [`CamelError::NotRunning`].
    pub async fn call(&self, message: Message, max_wait: Duration) -> Result<Exchange, CamelError> {
        self.call_with(Exchange::new(message), max_wait).await
    }

    /// As [`call`](Self::call), for an exchange that has been made already.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    pub(crate) async fn call_with(
        &self,
        mut exchange: Exchange,
        max_wait: Duration,
    ) -> Result<Exchange, CamelError> {
        exchange.is_redeliverable = self.0.redelivers;
        let result = self.0.serve(&mut exchange, Some(max_wait), Some("is refused")).await;
        match result.and_then(|()| exchange.input.body.encode()) {
            Ok(()) => Ok(exchange),
            Err(error) => Err(self.0.locate(*error, &exchange)),
        }
    }

    /// Makes `stop()` wait until the result is dropped.
    ///
    /// Unstable: part of the kit for back ends.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) fn hold(&self) -> Result<impl Send + use<>, CamelError> {
        Work::admit(Arc::clone(&self.0.activity))
    }

    /// Ends when the route begins to stop, to be suspended or to be removed, after which `deliver` refuses every message.
    pub async fn stopping(&self) {
        self.0.activity.until(|activity| !activity.is(Phase::Running)).await;
    }

    /// Runs `feed` in the task that runs the route's exchanges, if they share one. Messages then stay
    /// in one core's cache, and enter in groups. A step that blocks holds `feed` up, so it must do no
    /// more than deliver messages. Dropping the result ends it.
    ///
    /// Unstable: part of the kit for back ends.
    ///
    /// # Errors
    /// If `feed` panics in that task.
    #[cfg_attr(feature = "unstable-backend", visibility::make(pub))]
    #[allow(dead_code, reason = "it is for back ends")]
    pub(crate) async fn run_with_exchanges(
        &self,
        feed: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), CamelError> {
        let window = self.0.admission.as_ref().and_then(|admission| admission.window.as_ref());
        let Some(window) = window.filter(|window| window.keeps_order()) else {
            feed.await;
            return Ok(());
        };
        let (mut ends, ended) = tokio::sync::oneshot::channel();
        window.spawn(async move {
            let feed = contain_panic(Box::pin(async {
                feed.await;
                Ok(())
            }));
            tokio::select! {
                biased;
                () = ends.closed() => {}
                result = feed => drop(ends.send(result)),
            }
        });
        ended.await.unwrap_or(Err(CamelError::Cancelled))
    }

    fn receipt(&self, acknowledgement: impl Acknowledgement) -> Receipt {
        Receipt::new(Box::new(acknowledgement), &self.0.incidents)
    }

    async fn accept(&self, mut exchange: Exchange, receipt: Receipt) -> Result<(), CamelError> {
        exchange.is_redeliverable = self.0.redelivers;
        let work = Work::admit(Arc::clone(&self.0.activity));
        let admission = self.0.admission.as_ref().filter(|_| exchange.is_redeliverable);
        let facts = admission.and_then(|admission| admission.facts_of(&receipt));
        let place = tokio::select! {
            biased;
            place = self.line_up(&exchange, facts.as_ref()), if work.is_ok() => place,
            () = self.stopping(), if work.is_ok() => Err(CamelError::NotRunning),
            else => Err(CamelError::NotRunning),
        };
        match (place, work) {
            (Ok(place), Ok(work)) => {
                self.spawn(exchange, place, Some(receipt), work, ());
                Ok(())
            }
            // `_work` is held until the message has been handed back, so that `stop()` waits for
            // that.
            (_, _work) => {
                receipt.hand_back(CamelError::NotRunning).await;
                Err(CamelError::NotRunning)
            }
        }
    }

    /// Waits for one of the route's threads, and runs exchanges on it until `next` has none. Under
    /// `ordered_by`, or in a window, it starts only one. Each exchange from `next` must already be counted as work:
    /// see [`Work::hand_on`].
    pub(crate) async fn work_through(
        &self,
        next: impl Fn() -> Option<Exchange> + Send + 'static,
    ) -> Result<(), CamelError> {
        let admission = self.0.admission.as_ref().ok_or(CamelError::NotRunning)?;
        let room = admission.room().await?;
        let route = Arc::clone(&self.0);
        let Some(mut exchange) = next() else { return Ok(()) };
        if admission.keeps_order() || admission.window.is_some() {
            let work = Work::resume(Arc::clone(&route.activity));
            let place = admission.line_up_with(room, &exchange, None).await;
            self.spawn(exchange, Some(place), None, work, ());
            return Ok(());
        }
        tokio::spawn(async move {
            let mut thread = Some(room);
            let mut turn = TurnClock::start();
            loop {
                let work = Work::resume(&*route.activity);
                _ = route.handle(&mut exchange, None, || thread = None, Some(DROPPED)).await;
                drop((exchange, work));
                if turn.is_over() {
                    tokio::task::yield_now().await;
                    turn = TurnClock::start();
                }
                // `thread` is `None` if the exchange gave it up to wait for a batch. This task then
                // ends.
                let Some(following) = thread.as_ref().and_then(|_| next()) else { return };
                exchange = following;
            }
        });
        Ok(())
    }

    /// Runs a message that nobody acknowledges, and waits until it has settled or is held for a batch.
    pub(crate) async fn run_alone(&self, message: Message) -> Result<(), CamelError> {
        let work = Work::admit(Arc::clone(&self.0.activity))?;
        let exchange = Exchange::new(message);
        let (running, ended) = tokio::sync::oneshot::channel::<()>();
        let place = self.line_up(&exchange, None).await?;
        self.spawn(exchange, place, None, work, running);
        _ = ended.await;
        Ok(())
    }

    async fn line_up(
        &self,
        exchange: &Exchange,
        receipt: Option<&ReceiptFacts>,
    ) -> Result<Option<Place>, CamelError> {
        match &self.0.admission {
            Some(admission) => admission.line_up(exchange, receipt).await.map(Some),
            None => Ok(None),
        }
    }

    /// Runs the exchange in a task. Nothing joins that task, because `stop()` waits for `work`.
    fn spawn(
        &self,
        mut exchange: Exchange,
        place: Option<Place>,
        mut receipt: Option<Receipt>,
        work: Work,
        dropped_with_thread: impl Send + 'static,
    ) {
        let route = Arc::clone(&self.0);
        let life = async move {
            let is_auto = route.ack_mode == Some(AckMode::Auto) && !exchange.is_refused();
            if let Some(taken) = receipt.take_if(|_| is_auto) {
                exchange.is_redeliverable = false;
                receipt = Box::pin(taken.acknowledge_on_receipt()).await;
            }
            let consequence =
                if receipt.is_some() && !is_auto { "is handed back" } else { DROPPED };
            let pass = match (&route.admission, place) {
                (Some(admission), Some(place)) => admission.await_turn(place).await.map(Some),
                _ => Ok(None),
            };
            let pass = route.pass_or_refuse(pass, &mut exchange);
            let admission = route.admission.as_ref().filter(|admission| admission.keeps_order());
            let may_retry = exchange.is_redeliverable && !exchange.is_refused();
            let settled = pass.as_ref().and_then(Pass::slot).cloned().map(Settled);
            // A message that has begun no step need not delay a stop.
            let is_too_late = settled.is_some()
                && exchange.is_redeliverable
                && !route.activity.is(Phase::Running);
            match (admission, pass, receipt) {
                (Some(admission), Some(pass), Some(receipt)) if may_retry => {
                    Box::pin(route.handle_in_order(admission, pass, exchange, receipt)).await;
                }
                // The source may have lost the message while it waited for a thread.
                (_, _pass, Some(receipt)) if is_too_late || receipt.is_withdrawn() => {
                    Box::pin(receipt.hand_back(CamelError::NotRunning)).await;
                }
                (_, pass, receipt) => {
                    let held = (pass, dropped_with_thread);
                    let ended = route
                        .handle(&mut exchange, receipt, || drop(held), Some(consequence))
                        .await;
                    if let Some(Settled(slot)) = &settled {
                        slot.note_settled(ended.is_ok() && !exchange.was_handled);
                    }
                }
            }
            drop((settled, work));
        };
        match self.0.admission.as_ref().and_then(|admission| admission.window.as_ref()) {
            Some(window) => window.spawn(life),
            None => drop(tokio::spawn(life)),
        }
    }
}

/// Fails the exchanges that have gone on as duplicates of this slot's, unless it has succeeded.
struct Settled(Arc<Slot>);

impl Drop for Settled {
    fn drop(&mut self) {
        self.0.note_settled(false);
    }
}

impl fmt::Debug for Intake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intake").field("route", &self.0.id).finish()
    }
}
