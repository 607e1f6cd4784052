//! Starting and stopping what a context runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::ready::ReadyRoute;
use crate::engine::activity::{Activity, Phase};
use crate::engine::task::contain_panic;
use crate::setup::Address;
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, StepLifecycle};

/// How long cancelled exchanges get to settle, and each lifecycle to shut down.
const GRACE: Duration = Duration::from_secs(10);

/// The lifecycles and sources that are running. The lists are correct at every await, so if the
/// future of a `start()` or `stop()` is dropped, the next call can finish its work.
#[derive(Default)]
pub(super) struct Operation {
    lifecycles: Vec<Arc<dyn StepLifecycle>>,
    sources: Vec<(Arc<ReadyRoute>, JoinHandle<()>)>,
}

pub(super) fn is_among(lifecycle: &Arc<dyn StepLifecycle>, all: &[Arc<dyn StepLifecycle>]) -> bool {
    all.iter().any(|other| Arc::ptr_eq(other, lifecycle))
}

fn open(activity: &Activity) {
    activity.cancelled.store(0, Relaxed);
    activity.is_suspended.store(false, SeqCst);
    activity.takes_from_producers.store(true, SeqCst);
    if !activity.is_standing_by.load(SeqCst) {
        activity.enter(Phase::Running);
    }
}

impl Operation {
    /// Starts each lifecycle that is not running. After an error, those already started keep
    /// running.
    pub(super) async fn start_lifecycles(
        &mut self,
        lifecycles: &[Arc<dyn StepLifecycle>],
    ) -> Result<(), CamelError> {
        for lifecycle in lifecycles {
            if !is_among(lifecycle, &self.lifecycles) {
                contain_panic(lifecycle.start()).await.map_err(|error| {
                    CamelError::from_lifecycle(
                        format!("cannot start `{}`", lifecycle.name()),
                        error,
                    )
                })?;
                self.lifecycles.push(Arc::clone(lifecycle));
            }
        }
        Ok(())
    }

    /// Opens every route before it starts any source, so that no message reaches a route that is
    /// closed.
    pub(super) fn start_all(&mut self, context: &Activity, routes: &[Arc<ReadyRoute>]) {
        context.workload.starts.fetch_add(1, SeqCst);
        let (suspended, running): (Vec<_>, Vec<_>) =
            routes.iter().partition(|route| route.info.starts_suspended);
        for route in suspended {
            self.start_suspended(route);
        }
        running.iter().map(|route| route.activity()).chain([context]).for_each(open);
        for route in running {
            self.start_route(route);
        }
    }

    /// Leaves a route that has not run as if it had been suspended.
    pub(super) fn start_suspended(&mut self, route: &Arc<ReadyRoute>) {
        route.activity().takes_from_producers.store(true, SeqCst);
        // Such a source needs its intake to learn that it must turn senders away.
        if route.info.answers_while_suspended {
            self.run_source(route);
        }
    }

    pub(super) fn start_route(&mut self, route: &Arc<ReadyRoute>) {
        // A change of this route that `stop()` interrupted may have left the route's old source
        // running.
        let left = self.sources.extract_if(.., |(other, _)| Arc::ptr_eq(other, route));
        left.for_each(|(_, task)| task.abort());
        open(route.activity());
        if !route.is_standing_by() {
            self.run_source(route);
        }
    }

    fn run_source(&mut self, route: &Arc<ReadyRoute>) {
        let task = tokio::spawn(Arc::clone(&route.source).run(route.intake.clone()));
        self.sources.push((Arc::clone(route), task));
    }

    /// Resumes a suspended `seda:` route before it is stopped, so that the messages in its queue
    /// are not lost.
    pub(super) fn resume_to_drain_queue(&mut self, route: &Arc<ReadyRoute>) {
        if route.is_suspended() && matches!(route.info.source, Address::Seda(_)) {
            self.start_route(route);
        }
    }

    pub(super) async fn stop_all(
        &mut self,
        context: &Activity,
        routes: &[Arc<ReadyRoute>],
        deadline: Duration,
    ) -> Result<(), CamelError> {
        for route in routes {
            self.resume_to_drain_queue(route);
        }
        let others: Vec<&Activity> = routes.iter().map(|route| route.activity()).collect();
        let group = StopGroup {
            main: context,
            others: &others,
            in_flight: &|| context.workload.in_flight(),
        };
        let drained = group.drain(deadline).await;
        self.end_sources(|_| true).await;
        let shut_down = self.shut_down_all_but(&[]).await;
        group.finish(&drained);
        for activity in others {
            activity.is_suspended.store(false, SeqCst);
        }
        drained.and(shut_down)
    }

    /// Drains and stops one route. Its lifecycles keep running.
    pub(super) async fn stop_route(
        &mut self,
        route: &Arc<ReadyRoute>,
        deadline: Duration,
    ) -> Result<(), CamelError> {
        let main = route.activity();
        let group = StopGroup { main, others: &[], in_flight: &|| main.in_flight() };
        let drained = group.drain(deadline).await;
        self.end_sources(|other| Arc::ptr_eq(other, route)).await;
        group.finish(&drained);
        drained
    }

    /// As [`Self::stop_route`], for a route whose source cannot redeliver. At the deadline it
    /// cancels nothing: the route keeps its messages, and is left suspended.
    pub(super) async fn stop_reading_queue(
        &mut self,
        route: &Arc<ReadyRoute>,
        deadline: Duration,
    ) -> Result<(), CamelError> {
        let main = route.activity();
        let group = StopGroup { main, others: &[], in_flight: &|| main.in_flight() };
        group.advance(Phase::Running, Phase::Draining);
        let is_idle = group.is_idle_within(deadline).await;
        let left = main.in_flight();
        self.end_sources(|other| Arc::ptr_eq(other, route)).await;
        if is_idle {
            main.enter(Phase::Stopped);
            return Ok(());
        }
        main.is_suspended.store(true, SeqCst);
        main.takes_from_producers.store(true, SeqCst);
        let id = &route.info.route_id;
        Err(CamelError::TimedOut(
            format!("the route `{id}` still had {left} exchanges after {deadline:?}; it keeps them, and is suspended").into(),
        ))
    }

    async fn end_sources(&mut self, is_chosen: impl Fn(&Arc<ReadyRoute>) -> bool) {
        while let Some(index) = self.sources.iter().rposition(|(route, _)| is_chosen(route)) {
            let (_, source) = self.sources.remove(index);
            source.abort();
            // A source that blocks its thread cannot be aborted.
            _ = timeout(GRACE, source).await;
        }
    }

    /// Shuts down each lifecycle that is not `needed`, newest first. It goes on after an error,
    /// logs each one, and returns the first.
    pub(super) async fn shut_down_all_but(
        &mut self,
        needed: &[Arc<dyn StepLifecycle>],
    ) -> Result<(), CamelError> {
        let mut outcome = Ok(());
        while let Some(index) = self.lifecycles.iter().rposition(|held| !is_among(held, needed)) {
            let lifecycle = self.lifecycles.remove(index);
            let result = timeout(GRACE, contain_panic(lifecycle.shutdown())).await;
            if let Err(error) =
                result.unwrap_or_else(|_| Err(format!("it took more than {GRACE:?}").into()))
            {
                let error = CamelError::from_lifecycle(
                    format!("cannot shut down `{}`", lifecycle.name()),
                    error,
                );
                log(LogLevel::Error, None, format_args!("{error}"));
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }
}

/// What stops together: one route, or a context and all its routes.
struct StopGroup<'a> {
    main: &'a Activity,
    others: &'a [&'a Activity],
    in_flight: &'a (dyn Fn() -> u64 + Sync),
}

impl StopGroup<'_> {
    fn all(&self) -> impl Iterator<Item = &Activity> {
        [self.main].into_iter().chain(self.others.iter().copied())
    }

    fn advance(&self, from: Phase, to: Phase) {
        self.all().for_each(|activity| activity.advance(from, to));
    }

    async fn is_idle_within(&self, limit: Duration) -> bool {
        timeout(limit, self.main.workload.until(|| (self.in_flight)() == 0)).await.is_ok()
    }

    async fn drain(&self, deadline: Duration) -> Result<(), CamelError> {
        if self.main.is(Phase::Stopped) {
            return Ok(());
        }
        if !self.main.is(Phase::Cancelling) {
            self.advance(Phase::Running, Phase::Draining);
            if self.is_idle_within(deadline).await {
                return Ok(());
            }
            self.advance(Phase::Draining, Phase::Cancelling);
        }
        let unsettled = if self.is_idle_within(GRACE).await { 0 } else { (self.in_flight)() };
        match (self.all().map(|activity| activity.cancelled.swap(0, Relaxed)).sum(), unsettled) {
            (0, 0) => Ok(()),
            (cancelled, unsettled) => Err(CamelError::StopTimedOut { cancelled, unsettled }),
        }
    }

    /// Marks the group as stopped, unless exchanges are still unsettled. The phase then stays
    /// `Cancelling`, so that they see it when they next run.
    fn finish(&self, drained: &Result<(), CamelError>) {
        if drained.is_ok() || (self.in_flight)() == 0 {
            self.all().for_each(|activity| activity.enter(Phase::Stopped));
        }
    }
}
