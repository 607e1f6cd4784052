//! A prepared route, and the ways into it.

use std::sync::{Arc, OnceLock};

use super::admission::Pass;
use super::settling::{Unsettled, supervised};
use super::{Activity, Admission, Work, run_and_settle};
use crate::exchange::{Outcome, Receipt, settle};
use crate::incidents::IncidentLog;
use crate::setup::{Outline, Resources};
use crate::step::StepResult;
use crate::step::sequence::Boxed;
use crate::task::{BoxFuture, catch_panic};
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
        let pass = match &route.admission {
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
        // As `run_and_settle`, whose own future would cost a tenth of a short route.
        let mut unsettled = Unsettled::new(&mut exchange, None, &route.activity);
        let mut result = supervised(route.steps.start(unsettled.exchange), &route.activity).await;
        if unsettled.is_held(&result) {
            drop(pass);
            result = unsettled.await_batches().await;
        }
        unsettled.finish(result).await.map_err(|error| *error)?;
        drop(unsettled);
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
            self.run_and_settle(exchange, receipt, || {}).await
        })
    }

    #[inline]
    pub(crate) fn run_and_settle<'a>(
        &'a self,
        exchange: &'a mut Exchange,
        receipt: Option<Receipt>,
        free_thread: impl FnOnce() + Send,
    ) -> impl Future<Output = StepResult> {
        run_and_settle(&self.steps, &self.activity, exchange, receipt, free_thread)
    }
}
