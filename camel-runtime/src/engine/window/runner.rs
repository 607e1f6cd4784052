//! Runs many futures in one task. The task lasts only as long as there are any.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::task::coop::has_budget_remaining;
use tokio::time::Instant;

use crate::engine::intake::MAX_TURN;
use crate::engine::task::{BoxFuture, catch_panic};

#[derive(Default)]
pub(super) struct Runner(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    has_task: bool,
    /// Set while the task waits for a job.
    task: Option<Waker>,
}

enum Job {
    Start(BoxFuture<'static, ()>),
    Poll(usize),
}

/// Wakes whichever future has this index. The next one there takes it over, and a late wake only polls
/// that once too often.
struct Signal {
    runner: Weak<Runner>,
    index: usize,
    is_queued: AtomicBool,
}

struct Task {
    runner: Arc<Runner>,
    futures: Slab<BoxFuture<'static, ()>>,
    signals: Vec<(Arc<Signal>, Waker)>,
    jobs: VecDeque<Job>,
    has_ended: bool,
}

impl Runner {
    pub(super) fn spawn(self: &Arc<Self>, future: BoxFuture<'static, ()>) {
        let mut queue = self.0.lock();
        queue.jobs.push_back(Job::Start(future));
        let had_task = std::mem::replace(&mut queue.has_task, true);
        let waiting = queue.task.take();
        drop(queue);
        waiting.into_iter().for_each(Waker::wake);
        if !had_task {
            let runner = Arc::clone(self);
            let mut task = Task {
                runner,
                futures: Slab::new(),
                signals: Vec::new(),
                jobs: VecDeque::new(),
                has_ended: false,
            };
            tokio::spawn(poll_fn(move |context| task.poll(context)));
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_queued.swap(true, SeqCst)
            && let Some(runner) = self.runner.upgrade()
        {
            let mut queue = runner.0.lock();
            queue.jobs.push_back(Job::Poll(self.index));
            let waiting = queue.task.take();
            drop(queue);
            waiting.into_iter().for_each(Waker::wake);
        }
    }
}

impl Task {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let began = Instant::now();
        let mut spent = Duration::ZERO;
        while has_budget_remaining() && spent < MAX_TURN {
            let Some(job) = self.jobs.pop_front() else {
                let mut queue = self.runner.0.lock();
                if !queue.jobs.is_empty() {
                    std::mem::swap(&mut queue.jobs, &mut self.jobs);
                    continue;
                }
                self.has_ended = self.futures.is_empty();
                queue.has_task = !self.has_ended;
                queue.task = (!self.has_ended).then(|| context.waker().clone());
                return if self.has_ended { Poll::Ready(()) } else { Poll::Pending };
            };
            let index = match job {
                Job::Start(future) => self.insert(future),
                Job::Poll(index) => index,
            };
            self.run(index);
            let before = std::mem::replace(&mut spent, began.elapsed());
            if spent >= before + MAX_TURN {
                self.put_starts_last();
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// For when a step blocks. Exchanges that only have to settle would otherwise wait for that step
    /// to run once for each message in the window.
    fn put_starts_last(&mut self) {
        self.jobs.append(&mut self.runner.0.lock().jobs);
        self.jobs.make_contiguous().sort_by_key(|job| matches!(job, Job::Start(_)));
    }

    fn insert(&mut self, future: BoxFuture<'static, ()>) -> usize {
        let index = self.futures.insert(future);
        if index == self.signals.len() {
            let runner = Arc::downgrade(&self.runner);
            let signal = Arc::new(Signal { runner, index, is_queued: false.into() });
            self.signals.push((Arc::clone(&signal), signal.into()));
        }
        index
    }

    fn run(&mut self, index: usize) {
        let Some((signal, waker)) = self.signals.get(index) else { return };
        signal.is_queued.store(false, SeqCst);
        let Some(future) = self.futures.get_mut(index) else { return };
        // As with a task of its own, a panic ends only that future.
        let polled = catch_panic(|| future.as_mut().poll(&mut Context::from_waker(waker)));
        if !matches!(polled, Ok(Poll::Pending)) {
            _ = catch_panic(|| drop(self.futures.remove(index)));
        }
    }
}

/// A runtime that shuts down drops the task. Its futures go with it, and another runtime starts anew.
impl Drop for Task {
    fn drop(&mut self) {
        if !self.has_ended {
            let abandoned = std::mem::take(&mut *self.runner.0.lock());
            drop(abandoned);
        }
    }
}
