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
    /// Accepted work is finishing, and new messages from outside are refused.
    Draining,
    /// The deadline has passed: steps are dropped, and their exchanges settle as failed.
    Cancelling,
}

/// The phase of a route, and the count of its work. The context has one too, for its own phase and
/// the work of its producers.
pub(crate) struct Activity {
    phase: AtomicU8,
    phase_changed: Notify,
    stripes: [WorkCounts; STRIPES],
    /// How many exchanges wait in the route's `seda:` queue.
    backlog: Backlog,
    pub(crate) is_suspended: AtomicBool,
    /// True for an `exclusive` route, unless this process has taken it over.
    pub(crate) is_standing_by: AtomicBool,
    /// False before the route starts and once it is being removed.
    pub(crate) takes_from_producers: AtomicBool,
    /// Set while a route that sends to this one drains, since it may be waiting for this route's
    /// batches.
    is_flush_requested: AtomicBool,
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

/// One stripe's counts of work. Both only grow, so the stripes can be summed without a lock.
#[derive(Default)]
#[repr(align(128))]
struct WorkCounts {
    begun: AtomicU64,
    finished: AtomicU64,
}

/// It has a cache line to itself, since every message changes it and reads the fields around it.
#[derive(Default)]
#[repr(align(128))]
struct Backlog(AtomicU64);

thread_local! {
    /// The address of the `Workload` whose step this thread is running.
    static RUNNING_FOR: Cell<usize> = const { Cell::new(0) };
}

/// Exchanges that are queued, running or settling. The queue of a suspended route is left out.
fn in_flight(activities: &[impl Borrow<Activity>]) -> u64 {
    let each = || activities.iter().map(Borrow::borrow);
    let stripes = || each().flat_map(|activity| &activity.stripes);
    // The counts are read in the order finished, queued, begun. Work that moves between stripes and
    // queues meanwhile can then be counted twice, but is never missed.
    let finished: u64 = stripes().map(|counts| counts.finished.load(SeqCst)).sum();
    let queued: u64 =
        each().filter(|activity| !activity.is_suspended.load(SeqCst)).map(Activity::backlog).sum();
    let begun: u64 = stripes().map(|counts| counts.begun.load(SeqCst)).sum();
    begun - finished + queued
}

impl Workload {
    pub(crate) fn add(self: &Arc<Self>, route_id: &str) -> Arc<Activity> {
        let activity = Arc::new(Activity {
            phase: AtomicU8::new(Phase::Stopped as u8),
            phase_changed: Notify::new(),
            stripes: Default::default(),
            backlog: Backlog::default(),
            is_suspended: false.into(),
            is_standing_by: false.into(),
            takes_from_producers: false.into(),
            is_flush_requested: false.into(),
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
        // The list stays locked while counting, so that work cannot move to a newly added route and
        // be missed.
        let all = self.activities.lock();
        in_flight(&all.iter().filter_map(Weak::upgrade).collect::<Vec<_>>())
    }

    /// Waits until `is_idle` returns true. It is checked again whenever work finishes.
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

    /// Enters the phase `to`, if it is in the phase `from`.
    pub(crate) fn advance(&self, from: Phase, to: Phase) {
        if self.phase.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok() {
            self.phase_changed.notify_waiters();
        }
    }

    pub(crate) fn set_flush_requested(&self, is_flush_requested: bool) {
        self.is_flush_requested.store(is_flush_requested, SeqCst);
        self.phase_changed.notify_waiters();
    }

    /// Whether the route's aggregators should complete their open batches early.
    pub(crate) fn is_flushing(&self) -> bool {
        !self.is(Phase::Running) || self.is_flush_requested.load(SeqCst)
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
        self.backlog.0.load(Acquire)
    }

    /// Records the length of the route's queue. The caller must hold the queue's lock, and must
    /// have begun the [`Work`] of any exchange that it took, so that [`in_flight`] misses nothing.
    #[inline]
    pub(crate) fn note_backlog(&self, length: usize) {
        self.backlog.0.store(length as u64, Release);
        self.meter.note_queue_depth(length);
    }

    /// Runs `step` with [`Self::is_caller_inside`] true. It must not unwind, or that would stay
    /// true.
    #[inline]
    pub(crate) fn run_inside<T>(&self, step: impl FnOnce() -> T) -> T {
        let outer = RUNNING_FOR.replace(Arc::as_ptr(&self.workload).addr());
        let result = step();
        // `replace` is used because `LocalKey::set` is not inlined.
        RUNNING_FOR.replace(outer);
        result
    }

    /// Whether the caller is a step of this context.
    pub(crate) fn is_caller_inside(&self) -> bool {
        RUNNING_FOR.get() == Arc::as_ptr(&self.workload).addr()
    }

    /// Whether new work is admitted. While the whole context drains, its own steps may still use
    /// producers, because they are finishing work that was already accepted.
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

/// Counts one exchange that `stop()` must wait for, until it is dropped. `A` is a reference where
/// possible, which avoids contention on the `Arc`'s count.
pub(crate) struct Work<A: Borrow<Activity> = Arc<Activity>>(A);

impl<A: Borrow<Activity>> Work<A> {
    /// Takes over work that was [handed on](Work::hand_on).
    pub(crate) fn resume(activity: A) -> Self {
        Self(activity)
    }

    /// Counts work that accepted work has caused, such as a child or a batch. It is never refused.
    #[inline]
    pub(crate) fn begin(activity: A) -> Self {
        activity.borrow().stripes[stripe()].begun.fetch_add(1, SeqCst);
        Self(activity)
    }

    /// Counts work from a source or a producer, or refuses it if the route is not accepting any.
    #[inline]
    pub(crate) fn admit(activity: A) -> Result<Self, CamelError> {
        // `accepts` is checked before counting, so that refused callers cannot keep the context
        // from looking idle. It is checked again after, so that `stop()` either sees this work or
        // has refused it.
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
    /// Leaves the work counted, for whoever runs the exchange to [resume](Work::resume).
    pub(crate) fn hand_on(self) {
        std::mem::forget(self);
    }
}

impl Work {
    /// Polls `steps` through [`Activity::run_inside`]. They must catch their own panics.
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
