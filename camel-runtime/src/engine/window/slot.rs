//! One exchange's place in a window.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{Notify, OwnedSemaphorePermit};

use super::delays::Permit;
use super::line::Line;
use super::payload_keys::KeyUser;
use super::plan::Rules;
use super::{PartitionOrder, Stage, StepTurn, Window};
use crate::settle::SharedOutcome;
use crate::steps::StepResult;
use crate::{CamelError, Claim, Exchange, Text};

/// A key, with the address of the step or store that it belongs to.
pub(crate) type KeyName = (usize, Text);

pub(crate) struct Slot {
    pub(super) window: Arc<Window>,
    pub(super) number: u64,
    order: Option<PartitionOrder>,
    /// Whether the message can be handed back, if the exchange that it duplicates fails after all.
    is_acknowledged: bool,
    /// Copies of what the line knows, so that the steps of one stage take no lock.
    stage: AtomicUsize,
    has_turn: AtomicBool,
    has_thread: AtomicBool,
    /// How many parts of the exchange may be waiting for a thread, and what tells them that it has one.
    thread_waiters: AtomicUsize,
    got_thread: Notify,
    /// How many parts wait for a thread of a route that they call.
    route_waiters: AtomicUsize,
    claims: Mutex<Claims>,
    /// These two are for `delays.rs`.
    pub(super) permit: Option<Permit>,
    pub(super) caller: OnceLock<Arc<Self>>,
}

/// What later exchanges with the same idempotent key need to know.
#[derive(Default)]
struct Claims {
    /// The store's answer to each consumer.
    answers: SmallVec<[(usize, Claim); 1]>,
    duplicates: Option<SharedOutcome>,
    has_succeeded: Option<bool>,
}

/// Keeps a slot in its window. It is dropped once the exchange has settled, or has to wait for a batch.
pub(crate) struct Occupancy(pub(crate) Arc<Slot>);

impl Window {
    /// Gives a slot at the end of the line. The line keeps `room` if there is one, and the slot does if
    /// a delay may trade it.
    pub(in crate::engine) fn admit(
        self: &Arc<Self>,
        room: &mut Option<OwnedSemaphorePermit>,
        order: Option<PartitionOrder>,
        is_acknowledged: bool,
    ) -> Occupancy {
        let join = |line: &Mutex<Line>| Some(line.lock().join(room.take()?));
        Occupancy(Arc::new(Slot {
            window: Arc::clone(self),
            number: self.line.as_ref().and_then(join).unwrap_or(0),
            order,
            is_acknowledged,
            stage: 0.into(),
            has_turn: self.line.is_none().into(),
            has_thread: false.into(),
            thread_waiters: 0.into(),
            got_thread: Notify::new(),
            route_waiters: 0.into(),
            claims: Mutex::default(),
            permit: self.is_only_for_delays().then(|| Permit::new(room.take())),
            caller: OnceLock::new(),
        }))
    }
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        let slot = &self.0;
        slot.lend_thread();
        slot.with_line(|line| line.leave(slot.number));
        slot.permit.iter().for_each(Permit::release);
    }
}

impl Slot {
    fn with_line<T>(&self, work: impl FnOnce(&mut Line) -> T) -> Option<T> {
        self.window.line.as_ref().map(|line| work(&mut line.lock()))
    }

    pub(crate) fn keeps_order(&self) -> bool {
        self.window.line.is_some()
    }

    pub(super) fn is_alone(&self) -> bool {
        self.with_line(|line| line.has_one_place()).unwrap_or(false)
    }

    pub(crate) fn is_behind_failure(&self) -> bool {
        self.order.as_ref().is_some_and(PartitionOrder::is_behind_failure)
    }

    /// Whether the exchange has made the call that ends `stage`, so that this is a retry.
    pub(crate) fn is_past(&self, stage: Stage) -> bool {
        self.stage.load(Relaxed) > stage.0
    }

    /// Lets others run steps. The exchange takes a thread again before its next step.
    pub(crate) fn lend_thread(&self) {
        if self.has_thread.swap(false, Relaxed) {
            self.window.threads.add_permits(1);
        }
    }

    fn try_take_thread(&self) -> bool {
        self.has_thread.load(Relaxed)
            || self.window.threads.try_acquire().map(|thread| self.keep(thread)).is_ok()
    }

    pub(crate) async fn take_thread(&self) {
        if !self.try_take_thread() {
            Box::pin(self.wait_for_thread()).await;
        }
    }

    /// The parts of an exchange share one thread. Once any of them has it the others must stop waiting,
    /// or they would wait for their own exchange.
    async fn wait_for_thread(&self) {
        let got_thread = self.got_thread.notified();
        self.thread_waiters.fetch_add(1, SeqCst);
        let thread = tokio::select! {
            biased;
            () = std::future::ready(()), if self.has_thread.load(SeqCst) => None,
            () = got_thread => None,
            thread = self.window.threads.acquire() => thread.ok(),
        };
        self.thread_waiters.fetch_sub(1, SeqCst);
        if let Some(thread) = thread {
            self.keep(thread);
        }
    }

    /// Parts of one exchange may each have got a thread, and only one is kept.
    fn keep(&self, thread: tokio::sync::SemaphorePermit<'_>) {
        if !self.has_thread.swap(true, SeqCst) {
            thread.forget();
            if self.thread_waiters.load(SeqCst) > 0 {
                self.got_thread.notify_waiters();
            }
        }
    }

    /// Notes, until the result is dropped, that the exchange or a part of it waits to enter a route.
    pub(in crate::engine) fn note_wait_for_route(&self) -> impl Drop {
        struct Waiter<'a>(&'a AtomicUsize);
        impl Drop for Waiter<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.route_waiters.fetch_add(1, SeqCst);
        Waiter(&self.route_waiters)
    }

    /// For a parallel part that has ended, and may have taken the thread that a sibling had lent. The
    /// route that the sibling waits for may be held by an exchange that needs this thread.
    pub(crate) fn lend_thread_if_a_part_waits(&self) {
        if self.route_waiters.load(SeqCst) > 0 {
            self.lend_thread();
        }
    }

    /// Moves on to `stage`, and returns whether it has the turn there.
    fn move_to(&self, stage: Stage) -> bool {
        if stage.0 <= self.stage.load(Relaxed) && self.has_turn.load(Relaxed) {
            return true;
        }
        let stage = stage.max(Stage(self.stage.load(Relaxed)));
        let moved = self.with_line(|line| {
            line.advance(self.number, stage);
            self.stage.store(stage.0, Relaxed);
            line.has_turn(self.number, stage)
        });
        self.has_turn.store(moved.unwrap_or(true), Relaxed);
        moved.unwrap_or(true)
    }

    /// Notes that the exchange has made the call that ends `stage`, so the next may make its own.
    pub(crate) fn pass(&self, stage: Stage) {
        self.lend_thread();
        self.move_to(stage.next());
    }

    /// Whether the exchange may run a step of `stage` with no wait.
    #[inline]
    pub(crate) fn try_enter(&self, stage: Stage) -> bool {
        self.move_to(stage) && self.try_take_thread()
    }

    pub(crate) async fn enter(&self, stage: Stage) {
        if !self.move_to(stage) {
            self.until_turn(Stage(self.stage.load(Relaxed)), |_| false).await;
            self.has_turn.store(true, Relaxed);
        }
        self.take_thread().await;
    }

    /// Waits until every earlier exchange is past `stage`, or `gives_up`. Returns whether they are.
    fn until_turn(
        &self,
        stage: Stage,
        gives_up: impl Fn(&Line) -> bool,
    ) -> impl Future<Output = bool> {
        poll_fn(move |context| {
            let ended = self.with_line(|line| {
                let has_turn = line.has_turn(self.number, stage);
                if has_turn || gives_up(line) {
                    return Poll::Ready(has_turn);
                }
                line.wake_at_turn(self.number, stage, context.waker());
                Poll::Pending
            });
            if ended == Some(Poll::Pending) {
                self.lend_thread();
            }
            ended.unwrap_or(Poll::Ready(true))
        })
    }

    /// Waits until every earlier exchange has ended its steps, or has settled if the handlers need that.
    pub(crate) async fn until_first(&self) {
        if self.window.rules.fails_alone.load(Relaxed) {
            return self.until_alone().await;
        }
        self.until_turn(self.window.last_stage, |_| false).await;
        self.take_thread().await;
    }

    /// Waits until every earlier exchange has settled, or is waiting for a batch.
    pub(crate) async fn until_alone(&self) {
        self.until_turn(self.window.last_stage.next(), |_| false).await;
        self.take_thread().await;
    }

    /// Notes that the exchange will run no more steps.
    pub(super) fn end_steps(&self) {
        self.pass(self.window.last_stage);
    }

    /// Stops the call that ends `stage` from overlapping, until all that have made it are past the
    /// next stage.
    pub(crate) fn pause(&self, stage: Stage) {
        self.with_line(|line| line.pause(stage));
    }

    /// Waits until the call that ends `stage` may overlap. Returns how many pauses it has had.
    pub(crate) async fn until_resumed(&self, stage: Stage) -> u64 {
        let round = self.with_line(|line| (!line.is_paused(stage)).then(|| line.resume(stage)));
        if let Some(round) = round.unwrap_or(Some(0)) {
            return round;
        }
        self.until_turn(stage.next(), |_| false).await;
        self.with_line(|line| line.resume(stage)).unwrap_or(0)
    }

    /// For an exchange that is past `stage`: waits for its turn in the next. False if the call that
    /// ends `stage` is paused first.
    pub(crate) async fn until_turn_or_pause(&self, stage: Stage) -> bool {
        self.has_turn.load(Relaxed)
            || self.until_turn(stage.next(), |line| line.is_paused(stage)).await
    }

    /// The earlier exchange in the window that was the first to use this idempotent key. With
    /// `replaces`, later ones will find this exchange in its place.
    pub(crate) fn first_user(self: &Arc<Self>, key: KeyName, replaces: bool) -> Option<Arc<Self>> {
        self.with_line(|line| line.use_key(self, key, replaces))?
    }

    /// Notes that the exchange uses this payload's key, and returns who has before.
    pub(super) fn use_payload_key(self: &Arc<Self>, key: KeyName) -> KeyUser {
        let used =
            self.with_line(|line| (line.user_of(self.number, &key), line.use_key(self, key, true)));
        used.map_or(KeyUser::Nobody, |(user, _)| user)
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.window.rules
    }

    pub(super) fn stage(&self) -> Stage {
        Stage(self.stage.load(Relaxed))
    }

    pub(crate) fn note_claim(&self, consumer: usize, claim: Claim) {
        self.claims.lock().answers.push((consumer, claim));
    }

    /// Whether `exchange`, which has the slot `later`, may go on as a duplicate of this one. If this one
    /// is still in flight, `exchange` then settles with it, and fails if it does.
    pub(crate) fn covers(
        &self,
        consumer: usize,
        key: &Text,
        later: &Self,
        exchange: &mut Exchange,
    ) -> bool {
        let claims = &mut *self.claims.lock();
        let answer = claims.answers.iter().rfind(|(asker, _)| *asker == consumer);
        match (answer.map(|(_, claim)| *claim), claims.has_succeeded) {
            (Some(Claim::Done), _) | (Some(Claim::Acquired), Some(true)) => true,
            (Some(Claim::Acquired), None) if self.is_acknowledged && later.is_acknowledged => {
                let new = || {
                    SharedOutcome::new(
                        CamelError::KeyInFlight(key.to_string().into()),
                        exchange.location,
                    )
                };
                claims.duplicates.get_or_insert_with(new).share_with(exchange);
                true
            }
            _ => false,
        }
    }

    /// For an exchange that can no longer fail. If its message cannot come again, its duplicates need
    /// not wait until its keys are confirmed.
    pub(super) fn note_success(&self) {
        if !self.is_acknowledged {
            self.note_settled(true);
        }
    }

    /// Tells the exchanges that have gone on as duplicates of this one. Only the first call counts.
    pub(in crate::engine) fn note_settled(&self, has_succeeded: bool) {
        let mut claims = self.claims.lock();
        claims.has_succeeded.get_or_insert(has_succeeded);
        if let Some(duplicates) = claims.duplicates.take() {
            duplicates.end(has_succeeded);
        }
    }
}

impl Exchange {
    /// Waits for the exchange's turn in `stage`, and for a thread.
    #[inline]
    pub(crate) async fn take_turn(&mut self, stage: Stage) -> StepResult {
        let Some(slot) = self.slot() else { return Ok(()) };
        if slot.try_enter(stage) {
            return self.check_order();
        }
        Box::pin(slot.enter(stage)).await;
        self.check_after_waiting()
    }

    /// Waits until the exchange may run the step that has this turn.
    #[inline]
    pub(crate) async fn take_turn_of(&mut self, turn: &StepTurn) -> StepResult {
        self.take_turn(turn.stage).await?;
        if turn.runs_alone()
            && let Some(slot) = self.slot()
        {
            Box::pin(slot.until_alone()).await;
            self.check_after_waiting()?;
        }
        Ok(())
    }

    /// For an exchange that has failed: waits until all earlier ones have ended their steps.
    pub(crate) async fn wait_to_be_first(&mut self) -> StepResult {
        let Some(slot) = self.slot() else { return Ok(()) };
        slot.until_first().await;
        self.check_after_waiting()
    }

    /// Fails if the exchange must not go on, now that time has passed.
    pub(crate) fn check_after_waiting(&mut self) -> StepResult {
        self.check_order()?;
        self.check_leases()
    }

    #[inline]
    fn check_order(&self) -> StepResult {
        if self.is_behind_failure() { Err(CamelError::Cancelled.into()) } else { Ok(()) }
    }

    /// Whether its message must go back, because an earlier one of its partition has.
    #[inline]
    pub(crate) fn is_behind_failure(&self) -> bool {
        self.slot().is_some_and(|slot| slot.is_behind_failure())
    }
}
