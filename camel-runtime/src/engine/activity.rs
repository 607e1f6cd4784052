//! Whether the context is taking work, and how much it has.

use std::borrow::Borrow;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

use crate::CamelError;
use crate::task::{BoxFuture, STRIPES, stripe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Stopped,
    Running,
    /// Nothing new comes from outside.
    Draining,
    /// The deadline has passed: steps are dropped, and their exchanges settle as failed.
    Cancelling,
}

#[derive(Default)]
pub(crate) struct Activity {
    phase: AtomicU8,
    phase_changed: Notify,
    stripes: [Tally; STRIPES],
    idle_watchers: AtomicUsize,
    work_finished: Notify,
    pub(crate) cancelled: AtomicU64,
}

/// Both only grow, which is what lets them be summed without a lock.
#[derive(Default)]
#[repr(align(128))]
struct Tally {
    begun: AtomicU64,
    finished: AtomicU64,
}

thread_local! {
    /// The address of the `Activity` whose step this thread is running.
    static RUNNING_FOR: Cell<usize> = const { Cell::new(0) };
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

    pub(crate) async fn until(&self, reached: fn(&Self) -> bool) {
        loop {
            let changed = self.phase_changed.notified();
            if reached(self) {
                return;
            }
            changed.await;
        }
    }

    /// Exchanges that are queued, running or settling.
    pub(crate) fn in_flight(&self) -> u64 {
        // In this order, work that moves between stripes can be counted twice but never missed.
        let finished: u64 = self.stripes.iter().map(|tally| tally.finished.load(SeqCst)).sum();
        let begun: u64 = self.stripes.iter().map(|tally| tally.begun.load(SeqCst)).sum();
        begun - finished
    }

    pub(crate) async fn idle(&self) {
        struct Watcher<'a>(&'a AtomicUsize);
        impl Drop for Watcher<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, SeqCst);
            }
        }

        self.idle_watchers.fetch_add(1, SeqCst);
        let _watcher = Watcher(&self.idle_watchers);
        loop {
            let finished = self.work_finished.notified();
            if self.in_flight() == 0 {
                return;
            }
            finished.await;
        }
    }

    /// Runs `step`, which must not unwind, marked as this context's own work.
    #[inline]
    pub(super) fn run_inside<T>(&self, step: impl FnOnce() -> T) -> T {
        let outer = RUNNING_FOR.replace(std::ptr::from_ref(self).addr());
        let result = step();
        RUNNING_FOR.set(outer);
        result
    }

    /// Whether the caller is a step of this context.
    pub(crate) fn is_caller_inside(&self) -> bool {
        RUNNING_FOR.get() == std::ptr::from_ref(self).addr()
    }

    /// A step that uses a producer is finishing work that was taken on, so it may while draining.
    #[inline]
    fn accepts(&self) -> bool {
        self.is(Phase::Running) || (self.is(Phase::Draining) && self.is_caller_inside())
    }
}

/// One exchange that `stop()` must wait for. It borrows where it can, to spare a shared counter.
pub(crate) struct Work<A: Borrow<Activity> = Arc<Activity>>(A);

impl<A: Borrow<Activity>> Work<A> {
    /// Takes over work that was [handed on](Work::hand_on).
    pub(super) fn resume(activity: A) -> Self {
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
    pub(super) fn admit(activity: A) -> Result<Self, CamelError> {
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
    /// Leaves it counted, for a queue to carry with no reference of its own.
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
        if activity.idle_watchers.load(SeqCst) > 0 {
            activity.work_finished.notify_waiters();
        }
    }
}
