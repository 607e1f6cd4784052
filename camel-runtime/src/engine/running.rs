//! A prepared route, and the ways into it.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use super::admission::Pass;
use super::{Activity, Admission, Phase, Work};
use crate::exchange::{Outcome, Receipt, settle};
use crate::incidents::IncidentLog;
use crate::setup::{Outline, Resources};
use crate::step::StepResult;
use crate::step::sequence::Boxed;
use crate::task::{BoxFuture, catch_panic, spawn_cleanup};
use crate::{AckMode, CamelError, Exchange, Message};

const DEEPEST_CALL: u8 = 64;

pub(crate) struct RunningRoute {
    pub(crate) id: String,
    steps: Boxed,
    /// `None` for a `direct:` route with no limit on its callers.
    pub(super) admission: Option<Admission>,
    pub(crate) activity: Arc<Activity>,
    pub(super) incidents: Arc<IncidentLog>,
    pub(super) redelivers: bool,
    pub(super) ack_mode: Option<AckMode>,
    has_dead_letter: bool,
}

impl RunningRoute {
    pub(crate) fn new(
        outline: &Outline,
        steps: Boxed,
        admission: Option<Admission>,
        resources: &Resources,
    ) -> Self {
        let Outline { redelivers, ack_mode, has_dead_letter, .. } = *outline;
        let plain = Self::without_source(outline.route_id.clone(), steps, resources);
        Self { admission, redelivers, ack_mode, has_dead_letter, ..plain }
    }

    pub(crate) fn without_source(id: String, steps: Boxed, resources: &Resources) -> Self {
        let (activity, incidents) = (resources.shared(), Arc::clone(&resources.incidents));
        Self {
            id,
            steps,
            admission: None,
            activity,
            incidents,
            redelivers: false,
            ack_mode: None,
            has_dead_letter: false,
        }
    }

    /// Runs a new exchange in the caller's task. `route` is `None` until the context starts.
    #[inline]
    pub(crate) async fn call(
        route: &OnceLock<Arc<Self>>,
        message: Message,
    ) -> Result<Exchange, CamelError> {
        let route = route.get().ok_or(CamelError::NotRunning)?;
        let _work = Work::admit(&*route.activity)?;
        let mut exchange = Exchange::new(message);
        let _pass = match &route.admission {
            Some(admission) => match Box::pin(admission.pass(&exchange)).await {
                Ok(pass) => Some(Box::new(pass)),
                Err(error) => {
                    route.refuse(&mut exchange, error, None).await.map_err(|error| *error)?;
                    return Ok(exchange);
                }
            },
            // Steps that never wait touch no repository, so there is nothing to settle.
            None if route.steps.never_waits => {
                route
                    .activity
                    .run_inside(|| catch_panic(|| route.steps.run_now(&mut exchange)))?
                    .map_err(|error| *error)?;
                return Ok(exchange);
            }
            None => None,
        };
        route.run_and_settle(&mut exchange, None).await.map_err(|error| *error)?;
        Ok(exchange)
    }

    /// Runs another route's exchange, which settles with that route.
    pub(crate) async fn call_nested(&self, exchange: &mut Exchange) -> StepResult {
        struct Nested<'a>(&'a mut Exchange);
        impl Drop for Nested<'_> {
            fn drop(&mut self) {
                self.0.depth = self.0.depth.saturating_sub(1);
            }
        }

        if exchange.depth >= DEEPEST_CALL {
            return Err(CamelError::LimitExceeded(format!(
                "`direct:` calls are nested more than {DEEPEST_CALL} deep, at the route `{}`; is there a loop?",
                self.id
            )).into());
        }
        let _pass: Option<Box<Pass>> = match &self.admission {
            Some(admission) => Some(Box::new(Box::pin(admission.pass(exchange)).await?)),
            None => None,
        };
        exchange.depth += 1;
        let nested = Nested(exchange);
        self.steps.start(nested.0).await
    }

    /// Settles an exchange that cannot enter the route: as a dead letter, if the route has those.
    pub(super) fn refuse<'a>(
        &'a self,
        exchange: &'a mut Exchange,
        error: CamelError,
        receipt: Option<Receipt>,
    ) -> BoxFuture<'a, StepResult> {
        Box::pin(async move {
            if !self.has_dead_letter {
                return settle(None, Outcome::Failed(error), receipt).await;
            }
            exchange.trouble().refusal = Some(error);
            self.run_and_settle(exchange, receipt).await
        })
    }

    /// However this ends, also by being dropped, the exchange settles exactly once.
    #[inline]
    pub(crate) async fn run_and_settle(
        &self,
        exchange: &mut Exchange,
        receipt: Option<Receipt>,
    ) -> StepResult {
        let mut unsettled =
            Unsettled { exchange, receipt, activity: &self.activity, has_succeeded: false };
        let result = {
            let mut steps = Supervised {
                steps: self.steps.start(unsettled.exchange),
                activity: &self.activity,
                deadline: None,
            };
            poll_fn(|context| steps.poll(context)).await
        };
        unsettled.has_succeeded = result.is_ok() && !unsettled.exchange.is_handled();
        if unsettled.has_succeeded && unsettled.exchange.ledger.holds_keys() {
            unsettled.exchange.ledger.try_to_confirm_keys().await;
        }
        match unsettled.begin_settling(result.as_ref().err().map(|error| &**error)) {
            Some(mut settling) => poll_fn(|context| settling.poll(context)).await,
            None => result,
        }
    }
}

/// Steps that end in an error if they panic, or if `stop()` reaches its deadline.
struct Supervised<'a> {
    steps: BoxFuture<'a, StepResult>,
    activity: &'a Activity,
    /// Made only once the steps have to wait.
    deadline: Option<BoxFuture<'a, ()>>,
}

impl Supervised<'_> {
    #[inline]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<StepResult> {
        let activity = self.activity;
        if !activity.is(Phase::Cancelling) {
            let polled =
                activity.run_inside(|| catch_panic(|| self.steps.as_mut().poll(context)))?;
            if polled.is_ready() {
                return polled;
            }
            let deadline = self
                .deadline
                .get_or_insert_with(|| Box::pin(activity.until(|now| now.is(Phase::Cancelling))));
            std::task::ready!(deadline.as_mut().poll(context));
        }
        activity.cancelled.fetch_add(1, Relaxed);
        Poll::Ready(Err(CamelError::Cancelled.into()))
    }
}

/// Settles the exchange if it is dropped first: as cancelled, unless its steps had all succeeded.
struct Unsettled<'a> {
    exchange: &'a mut Exchange,
    receipt: Option<Receipt>,
    activity: &'a Arc<Activity>,
    has_succeeded: bool,
}

impl<'a> Unsettled<'a> {
    /// `None` if nothing is owed to anyone.
    #[inline]
    fn begin_settling(&mut self, error: Option<&CamelError>) -> Option<Settling<'a>> {
        let debts = self.exchange.ledger.close(&self.exchange.input);
        if debts.is_none() && self.receipt.is_none() && !self.exchange.is_handled() {
            return None;
        }
        let outcome = self.exchange.outcome(error);
        Some(Settling {
            rest: Some(Box::pin(settle(debts, outcome, self.receipt.take()))),
            activity: self.activity,
        })
    }
}

impl Drop for Unsettled<'_> {
    #[inline]
    fn drop(&mut self) {
        drop(self.begin_settling((!self.has_succeeded).then_some(&CamelError::Cancelled)));
    }
}

/// Settling that goes on in a task of its own if its caller goes away.
struct Settling<'a> {
    rest: Option<BoxFuture<'static, StepResult>>,
    activity: &'a Arc<Activity>,
}

impl Settling<'_> {
    #[inline]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<StepResult> {
        let Some(mut rest) = self.rest.take() else { return Poll::Ready(Ok(())) };
        let polled = rest.as_mut().poll(context);
        if polled.is_pending() {
            self.rest = Some(rest);
        }
        polled
    }
}

impl Drop for Settling<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(rest) = self.rest.take() {
            let work = Work::begin(Arc::clone(self.activity));
            spawn_cleanup(async move {
                _ = rest.await;
                drop(work);
            });
        }
    }
}
