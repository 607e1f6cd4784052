//! Changing the routes of a context that is running.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::operation::Operation;
use super::ready::ReadyRoute;
use super::registrations::Additions;
use super::wiring::Wiring;
use super::{CamelContext, Route};
use crate::engine::activity::Phase;
use crate::engine::task::catch_panic;
use crate::setup::hazard::ServerFaults;
use crate::setup::{Address, RouteInfo, listing};
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, StepLifecycle};

/// How long the lifecycles of a started or resumed route may take to start. There is a limit
/// because other changes wait meanwhile.
const MAX_START: Duration = Duration::from_mins(2);
const SLOW_REPLAY: Duration = Duration::from_secs(1);

/// Whether a route takes messages from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RouteState {
    /// It has not started, or it is stopping or has stopped.
    Stopped,
    /// It takes messages.
    Running,
    /// It takes no messages until [`CamelContext::resume_route`].
    Suspended,
    /// It is `exclusive`, and takes no messages until this process gets its lease.
    StandingBy,
}

enum Change {
    Start(Box<Route>),
    Suspend(String),
    Resume(String),
    Remove(String),
}

/// Counts the calls of `stop()` that are under way. While there is one, a change of routes fails
/// with `NotRunning`.
#[derive(Default)]
pub(super) struct Stoppers(watch::Sender<usize>);

impl Stoppers {
    pub(super) fn join(&self) -> impl Drop {
        struct Stopper<'a>(&'a Stoppers);
        impl Drop for Stopper<'_> {
            fn drop(&mut self) {
                self.0.0.send_modify(|count| *count -= 1);
            }
        }

        self.0.send_modify(|count| *count += 1);
        Stopper(self)
    }

    pub(super) fn any(&self) -> bool {
        *self.0.borrow() > 0
    }

    async fn until_any(&self) {
        _ = self.0.subscribe().wait_for(|count| *count > 0).await;
    }
}

impl ReadyRoute {
    pub(crate) fn state(&self) -> RouteState {
        if self.is_suspended() {
            RouteState::Suspended
        } else if self.activity().is(Phase::Running) {
            RouteState::Running
        } else if self.is_candidate() && !self.activity().is(Phase::Draining) {
            RouteState::StandingBy
        } else {
            RouteState::Stopped
        }
    }
}

impl CamelContext {
    /// The id of each route, in the order in which they were added.
    #[must_use]
    pub fn route_ids(&self) -> Vec<String> {
        self.0.registrations.lock().route_ids.iter().map(ToString::to_string).collect()
    }

    /// `None` if no route has this id.
    #[must_use]
    pub fn route_state(&self, route_id: &str) -> Option<RouteState> {
        let registrations = self.0.registrations.lock();
        let is_known = registrations.route_ids.iter().any(|id| id.as_str() == route_id);
        is_known.then(|| {
            registrations.find(route_id).map_or(RouteState::Stopped, |route| route.state())
        })
    }

    /// Adds a route to a context that is running, checks it as `start()` would, and starts it.
    ///
    /// # Errors
    /// As [`start`](Self::start), or [`CamelError::NotRunning`]. The context is then as it was.
    pub async fn start_route(&self, route: Route) -> Result<(), CamelError> {
        self.change(Change::Start(Box::new(route))).await
    }

    /// Stops a route's source, and waits until its exchanges have settled, as [`stop`](Self::stop)
    /// does. A broker gets back what was prefetched, and a `seda:` queue goes on filling.
    ///
    /// # Errors
    /// If there is no such route, or others call it through `direct:`. After the deadline or the
    /// error of a lifecycle, it is suspended all the same.
    pub async fn suspend_route(&self, route_id: &str) -> Result<(), CamelError> {
        self.change(Change::Suspend(route_id.to_owned())).await
    }

    /// Starts the source of a suspended route again.
    ///
    /// # Errors
    /// If there is no such route, or its source cannot start. It then stays suspended.
    pub async fn resume_route(&self, route_id: &str) -> Result<(), CamelError> {
        self.change(Change::Resume(route_id.to_owned())).await
    }

    /// Lets a route finish what it has accepted, its `seda:` queue included, and takes it out of the
    /// running context. Only what no other route uses is shut down.
    ///
    /// # Errors
    /// If there is no such route, or others send to it. After [`CamelError::StopTimedOut`] or the
    /// error of a lifecycle, it is removed all the same. A `seda:` route that has not finished by the
    /// deadline gives [`CamelError::TimedOut`]: it keeps its messages, and is suspended instead.
    pub async fn remove_route(&self, route_id: &str) -> Result<(), CamelError> {
        self.change(Change::Remove(route_id.to_owned())).await
    }

    /// Makes the change in a task of its own, so that a caller that is dropped, as an HTTP request
    /// may be, leaves nothing half done.
    async fn change(&self, change: Change) -> Result<(), CamelError> {
        self.refuse_call_from_step("a change of routes, which could wait for that step")?;
        let starts_source = matches!(change, Change::Start(_) | Change::Resume(_));
        let context = self.clone();
        let task = tokio::spawn(async move {
            let operation = &mut *context.0.operation.lock().await;
            if !context.activity().is(Phase::Running) || context.0.stoppers.any() {
                return Err(CamelError::NotRunning);
            }
            let find = |id: &str| context.0.registrations.lock().find(id);
            let changed = match change {
                Change::Start(route) => context.start_new(*route, operation).await,
                Change::Suspend(id) => context.suspend(&find(&id)?, operation).await,
                Change::Resume(id) => context.resume(&find(&id)?, operation).await,
                Change::Remove(id) => context.remove(&find(&id)?, operation).await,
            };
            if matches!(changed, Err(CamelError::NotRunning)) {
                // `stop()` has interrupted the change, and will shut the lifecycles down itself.
                // Until then, exchanges may still need their source's client.
                return changed;
            }
            changed.and(operation.shut_down_all_but(&context.needed_lifecycles()).await)
        });
        let changed = task.await.map_err(|_| CamelError::Cancelled)?;
        if starts_source && changed.is_ok() {
            self.until_leases_are_decided().await;
        }
        changed
    }

    async fn start_new(
        &self,
        mut route: Route,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        let id = self.0.registrations.lock().reserve_id(&mut route)?;
        let mut additions = Additions { routes: vec![route], producers: Vec::new() };
        let ready = self.ready_routes();
        let prepared = catch_panic(|| additions.prepare(&ready, &self.0.resources)).flatten();
        let prepared = prepared.inspect_err(|_| self.0.registrations.lock().remove_route(&id))?;
        self.0.registrations.lock().accept(prepared);
        let route = self.0.registrations.lock().find(&id)?;
        if route.info.starts_suspended {
            route.set_suspended(true);
            let started = self.start_lifecycles(&route, route.needed_lifecycles(), operation).await;
            started.inspect_err(|_| self.forget(&route))?;
            operation.start_suspended(&route);
            log_change(&route, "is added, and suspended");
            return Ok(());
        }
        self.start_prepared(&route, operation).await.inspect_err(|_| self.forget(&route))?;
        log_change(&route, "has started");
        Ok(())
    }

    async fn resume(
        &self,
        route: &Arc<ReadyRoute>,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        if route.is_suspended() {
            self.start_prepared(route, operation).await?;
            log_change(route, "is resumed");
        }
        Ok(())
    }

    pub(super) async fn start_prepared(
        &self,
        route: &Arc<ReadyRoute>,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        self.start_lifecycles(route, route.lifecycles_to_start(), operation).await?;
        operation.start_route(route);
        Ok(())
    }

    async fn start_lifecycles(
        &self,
        route: &ReadyRoute,
        lifecycles: &[Arc<dyn StepLifecycle>],
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        let faults = std::slice::from_ref(&route.info.server_faults);
        let starting = operation.start_lifecycles(lifecycles);
        tokio::select! {
            biased;
            started = ServerFaults::refuse_during(faults, starting) => started?,
            () = self.0.stoppers.until_any() => return Err(CamelError::NotRunning),
            () = sleep(MAX_START) => {
                let id = &route.info.route_id;
                let problem = format!("the route `{id}` did not start within {MAX_START:?}");
                return Err(CamelError::TimedOut(problem.into()));
            }
        }
        Ok(())
    }

    async fn suspend(
        &self,
        route: &Arc<ReadyRoute>,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        if route.is_suspended() && route.activity().is(Phase::Stopped) {
            return Ok(());
        }
        let is_call = |to: &Address| matches!(to, Address::Direct(_));
        self.refuse_if_sent_to(
            route,
            is_call,
            "suspend",
            "it runs in their tasks, so suspend them instead",
        )?;
        route.activity().is_suspended.store(true, SeqCst);
        let drained = self.drain(route, operation).await;
        log_change(route, "is suspended");
        drained
    }

    async fn remove(
        &self,
        route: &Arc<ReadyRoute>,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        self.refuse_if_sent_to(route, |_| true, "remove", "remove them first")?;
        operation.resume_to_drain_queue(route);
        route.refuse_producers(&self.0.resources);
        let drained = self.drain(route, operation).await;
        if matches!(drained, Err(CamelError::TimedOut(_) | CamelError::NotRunning)) {
            route.activity().is_suspended.store(true, SeqCst);
            log_change(route, "is suspended");
        } else {
            self.forget(route);
            log_change(route, "is removed");
        }
        drained
    }

    pub(super) async fn drain(
        &self,
        route: &Arc<ReadyRoute>,
        operation: &mut Operation,
    ) -> Result<(), CamelError> {
        let all = self.ready_routes();
        let wiring = Wiring::of(&all);
        let called = wiring.called_by(&route.info);
        let replayed = wiring.replayed_by(&route.info);
        let set_flush_requested = |routes: &[&RouteInfo], is_flush_requested| {
            for route in routes {
                route.activity.set_flush_requested(is_flush_requested);
            }
        };
        let deadline = self.0.settings.stop_timeout;
        let draining = async {
            match route.info.source {
                Address::Seda(_) => operation.stop_reading_queue(route, deadline).await,
                _ => operation.stop_route(route, deadline).await,
            }
        };
        // The routes that this one replays into may hold only unrelated batches. So they are
        // flushed only if draining takes longer than `SLOW_REPLAY`.
        let flushing_replays = async {
            sleep(SLOW_REPLAY).await;
            set_flush_requested(&replayed, true);
            std::future::pending().await
        };
        set_flush_requested(&called, true);
        let drained = tokio::select! {
            biased;
            drained = draining => drained,
            () = self.0.stoppers.until_any() => Err(CamelError::NotRunning),
            never = flushing_replays => never,
        };
        set_flush_requested(&[called, replayed].concat(), false);
        drained
    }

    fn forget(&self, route: &ReadyRoute) {
        route.disconnect(&self.0.resources);
        self.0.registrations.lock().remove_route(&route.info.route_id);
    }

    fn refuse_if_sent_to(
        &self,
        route: &ReadyRoute,
        matters: fn(&Address) -> bool,
        action: &str,
        advice: &str,
    ) -> Result<(), CamelError> {
        let all = self.ready_routes();
        let senders = Wiring::of(&all).senders_to(&route.info, matters);
        if senders.is_empty() {
            return Ok(());
        }
        Err(CamelError::configuration(format!(
            "cannot {action} the route `{}` while routes send to it ({}); {advice}",
            route.info.route_id,
            listing(senders)
        )))
    }
}

fn log_change(route: &ReadyRoute, change: &str) {
    log(LogLevel::Info, Some(&route.info.route_id), format_args!("the route {change}"));
}
