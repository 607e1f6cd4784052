//! Whether a route is taking work, and how much it has.

use std::borrow::Borrow;
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::CamelError;
use crate::engine::task::{BoxFuture, STRIPES, stripe};
use crate::telemetry::meter::Meter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Stopped,
    Running,
    /// Nothing new comes from outside.
    Draining,
    /// The deadline has passed: steps are dropped, and their exchanges settle as failed.
    Cancelling,
}

/// Each route has one. So has the context, for its own phase and the work of its producers.
pub(crate) struct Activity {
    phase: AtomicU8,
    phase_changed: Notify,
    stripes: [Tally; STRIPES],
    /// What waits in the route's `seda:` queue.
    backlog: AtomicU64,
    pub(crate) is_suspended: AtomicBool,
    /// False before the route starts and once it is being removed.
    pub(crate) takes_from_producers: AtomicBool,
    /// A route that calls this one is draining, and may be waiting for its batches.
    is_hurried: AtomicBool,
    pub(crate) cancelled: AtomicU64,
    pub(crate) meter: Arc<Meter>,
    pub(crate) workload: Arc<Workload>,
}

/// All the activities of a context.
#[derive(Default)]
pub(crate) struct Workload {
    activities: Mutex<Vec<Weak<Activity>>>,
    /// How often the context has started.
    pub(crate) starts: AtomicU64,
    watchers: AtomicUsize,
    work_finished: Notify,
}

/// Both only grow, which is what lets them be summed without a lock.
#[derive(Default)]
#[repr(align(128))]
struct Tally {
    begun: AtomicU64,
    finished: AtomicU64,
}

thread_local! {
    /// The address of the `Workload` whose step this thread is running.
    static RUNNING_FOR: Cell<usize> = const { Cell::new(0) };
}

/// Exchanges that are queued, running or settling. The queue of a suspended route is left out.
fn in_flight(activities: &[impl Borrow<Activity>]) -> u64 {
    let each = || activities.iter().map(Borrow::borrow);
    let tallies = || each().flat_map(|activity| &activity.stripes);
    // In this order, work that moves between stripes and queues can be counted twice but never missed.
    let finished: u64 = tallies().map(|tally| tally.finished.load(SeqCst)).sum();
    let queued: u64 =
        each().filter(|activity| !activity.is_suspended.load(SeqCst)).map(Activity::backlog).sum();
    let begun: u64 = tallies().map(|tally| tally.begun.load(SeqCst)).sum();
    begun - finished + queued
}

impl Workload {
    pub(crate) fn add(self: &Arc<Self>, route_id: &str) -> Arc<Activity> {
        let activity = Arc::new(Activity {
            phase: AtomicU8::new(Phase::Stopped as u8),
            phase_changed: Notify::new(),
            stripes: Default::default(),
            backlog: 0.into(),
            is_suspended: false.into(),
            takes_from_producers: false.into(),
            is_hurried: false.into(),
            cancelled: 0.into(),
            meter: Arc::new(Meter::new(route_id)),
            workload: Arc::clone(self),
        });
        let mut all = self.activities.lock();
        all.retain(|held| held.strong_count() > 0);
        all.push(Arc::downgrade(&activity));
        activity
    }

    pub(crate) fn in_flight(&self) -> u64 {
        // Locked throughout, so that work cannot move to a route that is not yet listed.
        let all = self.activities.lock();
        in_flight(&all.iter().filter_map(Weak::upgrade).collect::<Vec<_>>())
    }

    /// Ends once `is_idle`, which is asked whenever work finishes.
    pub(crate) async fn until(&self, is_idle: impl Fn() -> bool) {
        struct Watcher<'a>(&'a AtomicUsize);
        impl Drop for Watcher<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.watchers.fetch_add(1, SeqCst);
        let _watcher = Watcher(&self.watchers);
        loop {
            let finished = self.work_finished.notified();
            if is_idle() {
                return;
            }
            finished.await;
        }
    }
}

impl Activity {
    #[inline]
    pub(crate) fn is(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) == phase as u8
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, SeqCst);
        self.phase_changed.notify_waiters();
    }

    pub(crate) fn hurry(&self, is_hurried: bool) {
        self.is_hurried.store(is_hurried, SeqCst);
        self.phase_changed.notify_waiters();
    }

    /// Whether what is held for a batch should go on now.
    pub(crate) fn is_flushing(&self) -> bool {
        !self.is(Phase::Running) || self.is_hurried.load(SeqCst)
    }

    pub(crate) async fn until(&self, reached: fn(&Self) -> bool) {
        loop {
            let changed = self.phase_changed.notified();
            if reached(self) {
                return;
            }
            changed.await;
        }
    }

    pub(crate) fn in_flight(&self) -> u64 {
        in_flight(&[self])
    }

    pub(crate) fn backlog(&self) -> u64 {
        self.backlog.load(Acquire)
    }

    /// The caller holds the queue's lock, and has begun the work of what it has taken.
    #[inline]
    pub(crate) fn note_backlog(&self, length: usize) {
        self.backlog.store(length as u64, Release);
        self.meter.note_queue_depth(length);
    }

    /// Runs `step`, which must not unwind, marked as this context's own work.
    #[inline]
    pub(crate) fn run_inside<T>(&self, step: impl FnOnce() -> T) -> T {
        let outer = RUNNING_FOR.replace(Arc::as_ptr(&self.workload).addr());
        let result = step();
        // `set` is not inlined.
        RUNNING_FOR.replace(outer);
        result
    }

    /// Whether the caller is a step of this context.
    pub(crate) fn is_caller_inside(&self) -> bool {
        RUNNING_FOR.get() == Arc::as_ptr(&self.workload).addr()
    }

    /// A step that uses a producer is finishing work that was taken on, so it may while the whole
    /// context drains.
    #[inline]
    pub(crate) fn accepts(&self) -> bool {
        self.is(Phase::Running) || self.accepts_while_draining()
    }

    #[cold]
    fn accepts_while_draining(&self) -> bool {
        self.is(Phase::Draining)
            && self.is_caller_inside()
            && self.takes_from_producers.load(SeqCst)
            && !self.is_suspended.load(SeqCst)
    }
}

/// One exchange that `stop()` must wait for. It borrows where it can, to spare a shared counter.
pub(crate) struct Work<A: Borrow<Activity> = Arc<Activity>>(A);

impl<A: Borrow<Activity>> Work<A> {
    /// Takes over work that was [handed on](Work::hand_on).
    pub(crate) fn resume(activity: A) -> Self {
        Self(activity)
    }

    /// Work that follows from other work, which is never refused.
    #[inline]
    pub(crate) fn begin(activity: A) -> Self {
        activity.borrow().stripes[stripe()].begun.fetch_add(1, SeqCst);
        Self(activity)
    }

    /// Work from outside.
    #[inline]
    pub(crate) fn admit(activity: A) -> Result<Self, CamelError> {
        // Asked before, so that refused callers cannot keep the context from looking idle, and
        // after, so that `stop()` either sees this work or has refused it.
        if activity.borrow().accepts() {
            let work = Self::begin(activity);
            if work.0.borrow().accepts() {
                return Ok(work);
            }
        }
        Err(CamelError::NotRunning)
    }
}

impl Work<&Activity> {
    /// Leaves it counted, for whoever runs the exchange to [resume](Work::resume).
    pub(crate) fn hand_on(self) {
        std::mem::forget(self);
    }
}

impl Work {
    /// Polls steps that contain their panics, marked as the context's own work.
    pub(crate) fn inside<T>(&self, mut steps: BoxFuture<'_, T>) -> impl Future<Output = T> {
        std::future::poll_fn(move |context| self.0.run_inside(|| steps.as_mut().poll(context)))
    }
}

impl<A: Borrow<Activity>> Drop for Work<A> {
    #[inline]
    fn drop(&mut self) {
        let activity = self.0.borrow();
        activity.stripes[stripe()].finished.fetch_add(1, SeqCst);
        if activity.workload.watchers.load(SeqCst) > 0 {
            activity.workload.work_finished.notify_waiters();
        }
    }
}
