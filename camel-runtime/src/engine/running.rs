//! A prepared route, and the ways into it.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::admission::Pass;
use super::route_lease::RouteLease;
use super::window::Slot;
use super::{Admission, Observer, deep_call};
use crate::engine::activity::{Activity, Phase, Work};
use crate::engine::task::{BoxFuture, catch_panic, contain_panic};
use crate::settle::{
    Receipt, Restore, Scope, Unsettled, begin_supervised, refuse, run_and_settle, supervised,
};
use crate::setup::{Resources, RouteInfo};
use crate::steps::sequence::Boxed;
use crate::steps::{Begun, StepResult};
use crate::telemetry::incidents::IncidentLog;
use crate::telemetry::logging::{LogLevel, log};
use crate::{AckMode, CamelError, Exchange, Location, Message, Text};

const MAX_CALL_DEPTH: u8 = 64;
/// How many nested `direct:` calls share one task. Each can take tens of kilobytes of stack in a
/// debug build.
const MAX_CALLS_IN_TASK: u8 = 16;

/// Finds the route that now has this one's `direct:` name.
type FindReplacement = Box<dyn Fn() -> Option<Arc<RunningRoute>> + Send + Sync>;

#[allow(clippy::struct_excessive_bools)]
pub(crate) struct RunningRoute {
    pub(crate) id: Text,
    steps: Boxed,
    /// `None` for a `direct:` route with no limit on its callers.
    pub(super) admission: Option<Admission>,
    pub(crate) activity: Arc<Activity>,
    context_activity: Arc<Activity>,
    lease: Option<Arc<RouteLease>>,
    pub(crate) observer: Observer,
    source_location: &'static Location,
    pub(super) incidents: Arc<IncidentLog>,
    pub(super) redelivers: bool,
    pub(crate) takes_values: bool,
    pub(super) ack_mode: Option<AckMode>,
    pub(crate) has_dead_letter: bool,
    pub(crate) is_named: bool,
    /// Whether its source gives messages secret headers, which a dead letter does not keep.
    pub(crate) has_secret_headers: bool,
    pub(crate) find_replacement: Option<FindReplacement>,
}

impl RunningRoute {
    pub(crate) fn new(
        info: &RouteInfo,
        steps: Boxed,
        admission: Option<Admission>,
        resources: &Resources,
    ) -> Self {
        Self {
            id: info.route_id.as_str().into(),
            steps,
            admission,
            activity: Arc::clone(&info.activity),
            context_activity: Arc::clone(&resources.activity),
            lease: info.lease.clone(),
            observer: Observer::new(info, resources),
            source_location: info.source_location(),
            incidents: Arc::clone(&resources.incidents),
            redelivers: info.redelivers,
            takes_values: info.takes_values,
            ack_mode: info.ack_mode,
            has_dead_letter: info.has_dead_letter,
            is_named: info.is_named,
            has_secret_headers: info.is_http(),
            find_replacement: None,
        }
    }

    /// Runs a producer's message in the caller's task. `route` is `None` until the context starts.
    ///
    /// This is a fast path of [`Self::serve`], for a route with no `threads`, metrics or tracing.
    /// The futures of `serve` would add a tenth to the cost of a short route.
    ///
    /// Unless `KEEPS_VALUE`, a typed body is encoded at the end.
    #[inline]
    pub(crate) async fn call<const KEEPS_VALUE: bool>(
        route: &OnceLock<Arc<Self>>,
        message: Message,
    ) -> Result<Exchange, CamelError> {
        let Some(route) = route.get() else { return Err(CamelError::NotRunning) };
        let is_plain = route.admission.is_none() && !route.observer.is_enabled();
        let Some(Ok(_work)) = is_plain.then(|| Work::admit(&*route.activity)) else {
            return route.call_in_full(message, KEEPS_VALUE).await;
        };
        let mut exchange = Exchange::new(message);
        // Steps that never wait touch no repository, so there is nothing to settle.
        let result = if route.steps.never_waits {
            let run = || catch_panic(|| route.steps.run_now(&mut exchange));
            route.activity.run_inside(run).unwrap_or_else(|panic| Err(panic.into()))
        } else {
            let mut unsettled = Unsettled::new(&mut exchange, None, &route.activity);
            let mut result =
                match begin_supervised(&route.steps, unsettled.exchange, &route.activity) {
                    Begun::Ended(result) => result,
                    Begun::Waiting(rest) => supervised(rest, &route.activity).await,
                };
            if unsettled.is_held(&result) {
                result = unsettled.await_batches().await;
            }
            match unsettled.begin_settling(&result) {
                Some(settling) => settling.run(|| {}).await,
                None => result,
            }
        };
        match result.and_then(|()| if KEEPS_VALUE { Ok(()) } else { exchange.input.body.encode() })
        {
            Ok(()) => Ok(exchange),
            Err(error) => Err(route.locate(*error, &exchange)),
        }
    }

    #[inline(never)]
    fn call_in_full(
        &self,
        message: Message,
        keeps_value: bool,
    ) -> BoxFuture<'_, Result<Exchange, CamelError>> {
        Box::pin(async move {
            let has_gone = !self.activity.is(Phase::Running);
            let replacement =
                self.find_replacement.as_ref().filter(|_| has_gone).and_then(|find| find());
            let route = replacement.as_deref().unwrap_or(self);
            let mut exchange = Exchange::new(message);
            let result = route.serve(&mut exchange, None, None).await;
            match result
                .and_then(|()| if keeps_value { Ok(()) } else { exchange.input.body.encode() })
            {
                Ok(()) => Ok(exchange),
                Err(error) => Err(route.locate(*error, &exchange)),
            }
        })
    }

    #[cold]
    pub(super) fn locate(&self, error: CamelError, exchange: &Exchange) -> CamelError {
        let error = self.error_for_sender(error);
        if std::ptr::eq(exchange.failed_step(), Location::NOWHERE) {
            return error;
        }
        error.at(&exchange.failure_location(&self.id))
    }

    /// Admits a new exchange, and runs it in the caller's task. `consequence` is as for
    /// [`Self::handle`].
    pub(crate) async fn serve(
        &self,
        exchange: &mut Exchange,
        max_wait: Option<Duration>,
        consequence: Option<&str>,
    ) -> StepResult {
        let _work = Work::admit(&*self.activity).map_err(|error| self.error_for_sender(error))?;
        let pass = match (&self.admission, max_wait) {
            (None, _) => Ok(None),
            (Some(admission), None) => admission.pass(exchange).await.map(Some),
            (Some(admission), Some(max_wait)) => {
                let no_room = |_| {
                    CamelError::unavailable(
                        &self.id,
                        format!("the route had no room for {max_wait:?}"),
                    )
                };
                tokio::time::timeout(max_wait, admission.pass(exchange))
                    .await
                    .map_err(no_room)?
                    .map(Some)
            }
        };
        let pass = self.pass_or_refuse(pass, exchange);
        self.handle(exchange, None, || drop(pass), consequence).await
    }

    /// Turns the `NotRunning` or `Cancelled` of a suspended or removed route into `Unavailable`, if
    /// the context is still running. Those two errors skip every handler, and the sender must be
    /// able to handle this as an outage.
    #[cold]
    pub(crate) fn error_for_sender(&self, error: CamelError) -> CamelError {
        let is_away = matches!(error, CamelError::NotRunning)
            || (matches!(error, CamelError::Cancelled) && !self.activity.is(Phase::Running));
        if is_away && self.context_activity.accepts() {
            return CamelError::unavailable(
                &self.id,
                "the route is suspended, or has been removed",
            );
        }
        error
    }

    /// Returns the pass. If admission failed, as when the `ordered_by` key is missing, it marks the
    /// exchange as refused, so that no step runs.
    pub(super) fn pass_or_refuse(
        &self,
        pass: Result<Option<Pass>, CamelError>,
        exchange: &mut Exchange,
    ) -> Option<Pass> {
        if let Ok(Some(pass)) = &pass {
            pass.show_to(exchange);
        }
        pass.unwrap_or_else(|error| {
            if let Some(admission) = self.admission.as_ref().filter(|_| !exchange.is_refused()) {
                exchange.location = admission.location;
                exchange.failure().refusal = Some(error);
            }
            None
        })
    }

    /// Runs and settles an exchange that has been admitted. `consequence` tells the log what
    /// becomes of a message that fails, such as "is handed back". With `None` the failure is not
    /// logged.
    #[inline]
    pub(super) async fn handle(
        &self,
        exchange: &mut Exchange,
        mut receipt: Option<Receipt>,
        free_thread: impl FnOnce() + Send,
        consequence: Option<&str>,
    ) -> StepResult {
        if let Some(buffer) = receipt.as_mut().and_then(Receipt::hold_sends) {
            exchange.hold_sends_in(buffer);
        }
        if let Some(lease) = &self.lease {
            lease.cover(exchange);
        }
        let watch = self.observer.watch(exchange);
        let result = if exchange.is_refused() {
            watch.around(self.refuse(exchange, receipt)).await
        } else {
            let run = run_and_settle(&self.steps, &self.activity, exchange, receipt, free_thread);
            watch.around(pin!(run)).await
        };
        // One line is enough for a failure that takes a window of later messages back with it.
        let is_failure = result.is_err() && !exchange.is_behind_failure();
        if let (Err(error), Some(consequence), true) = (&result, consequence, is_failure) {
            let id = exchange.id();
            let location = exchange.failure_location(&self.id);
            let error = error.with_causes();
            watch.in_span(|| {
                let text = format_args!(
                    "exchange {id} failed in {location}, and its message {consequence}: {error}"
                );
                log(LogLevel::Error, Some(&self.id), text);
            });
        }
        watch.end(result.is_err(), exchange.was_handled);
        result
    }

    /// Settles an exchange that cannot enter the route: as a dead letter, if the route has those.
    fn refuse<'a>(
        &'a self,
        exchange: &'a mut Exchange,
        receipt: Option<Receipt>,
    ) -> BoxFuture<'a, StepResult> {
        if std::ptr::eq(exchange.location, Location::NOWHERE) {
            exchange.location = self.source_location;
        }
        Box::pin(async {
            if let Some(slot) = exchange.slot() {
                slot.until_first().await;
            }
            if !self.has_dead_letter
                && let Some(error) = exchange.take_refusal()
            {
                return refuse(error, receipt).await;
            }
            run_and_settle(&self.steps, &self.activity, exchange, receipt, || {}).await
        })
    }

    /// Runs this route for a `direct:` call. The exchange stays the caller's, which settles it.
    pub(crate) async fn call_nested(self: &Arc<Self>, exchange: &mut Exchange) -> StepResult {
        if exchange.depth >= MAX_CALL_DEPTH {
            return Err(CamelError::LimitExceeded(format!(
                "`direct:` calls are nested more than {MAX_CALL_DEPTH} deep, at the route `{}`; is there a loop?",
                self.id
            ).into()).into());
        }
        if !self.takes_values {
            exchange.input.body.encode()?;
        }
        if let Some(admission) = &self.admission {
            return Box::pin(self.call_admitted(admission, exchange)).await;
        }
        self.call_at_depth(exchange).await
    }

    async fn call_admitted(
        self: &Arc<Self>,
        admission: &Admission,
        exchange: &mut Exchange,
    ) -> StepResult {
        /// Gives the exchange back its place in the caller's window, also if the call is cancelled.
        struct Visit<'a>(&'a mut Exchange, Option<Arc<Slot>>);
        impl Drop for Visit<'_> {
            fn drop(&mut self) {
                self.0.replace_slot(self.1.take());
            }
        }

        // An exchange in this route may be waiting for the caller's thread, so we wait without it.
        let outer = exchange.slot().cloned();
        // A caller with delays that release their thread needs none of its own during the call. It can
        // then keep the one that it has in a transaction, whose locks another exchange could wait for.
        let leaves_window = outer.as_ref().is_some_and(|outer| outer.has_releasing_delays());
        let waiting = outer.as_ref().map(|outer| outer.note_wait_for_route());
        if let Some(outer) = &outer
            && !(leaves_window && exchange.open_transaction().is_some())
        {
            outer.lend_thread();
        }
        let take_thread_again = async || {
            if let Some(outer) = &outer {
                outer.take_thread().await;
            }
        };
        let pass = admission.pass(exchange).await;
        drop(waiting);
        let slot = pass.as_ref().ok().and_then(Pass::slot).cloned();
        if pass.is_err() || (slot.is_none() && !leaves_window) {
            take_thread_again().await;
            let _pass = pass?;
            return self.call_at_depth(exchange).await;
        }
        if let Some(slot) = &slot {
            slot.note_caller(outer.as_ref());
        }
        exchange.replace_slot(slot);
        let visit = Visit(exchange, outer.clone());
        let result = self.call_at_depth(visit.0).await;
        drop((visit, pass));
        take_thread_again().await;
        result
    }

    #[inline]
    async fn call_at_depth(self: &Arc<Self>, exchange: &mut Exchange) -> StepResult {
        if exchange.depth % MAX_CALLS_IN_TASK == MAX_CALLS_IN_TASK - 1 {
            return Box::pin(deep_call::in_new_task(Arc::clone(self), exchange)).await;
        }
        self.run_nested(exchange).await
    }

    #[inline]
    pub(super) async fn run_nested(&self, exchange: &mut Exchange) -> StepResult {
        let caller = exchange.location;
        let mut nested = Scope::open(exchange, Restore::Nothing).in_call();
        let result = if self.observer.is_enabled() {
            self.run_watched(&mut nested).await
        } else {
            contain_panic(self.steps.start(&mut nested)).await
        };
        match &result {
            Ok(()) => nested.location = caller,
            Err(_) => nested.note_failure_in(&self.id),
        }
        result
    }

    fn run_watched<'a>(&'a self, exchange: &'a mut Exchange) -> BoxFuture<'a, StepResult> {
        Box::pin(async move {
            let watch = self.observer.watch_nested(exchange);
            let result = contain_panic(pin!(watch.around(self.steps.start(exchange)))).await;
            watch.end(result.is_err() && !exchange.is_handled(), exchange.is_handled());
            result
        })
    }
}
