//! The task that asks for an exclusive route's lease, and starts and stops the route's source.
//!
//! It is a lifecycle of its route, which starts before those of the source. So whenever the route is
//! stopped, suspended or removed, the exchanges settle and the source's clients shut down before the
//! lease is released.
//!
//! Starting and stopping a source need the context's lock, which another change may hold for minutes.
//! Closing the route to messages and cancelling its exchanges do not, so they are never late.

use std::future::pending;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::ContextLink;
use crate::context::CamelContext;
use crate::context::ready::ReadyRoute;
use crate::engine::activity::{Activity, Phase};
use crate::engine::route_lease::{Candidacy, RouteLease};
use crate::settle::{SourceKey, SourceKeys};
use crate::telemetry::logging::{LogLevel, log};
use crate::{BoxError, CamelError, Setup, StepLifecycle};

/// The namespace of the leases, with the byte that ends one. This is a stored format.
const KEY_PREFIX: &str = "camel-exclusive\u{1f}";
/// The longest wait between two claims of a process that stands by.
const MAX_INTERVAL: Duration = Duration::from_millis(500);
/// A process whose source has failed to start waits this many intervals, so that another gets a turn.
const INTERVALS_AFTER_FAILURE: u32 = 10;
/// How long the repository may take over a claim. `start()` waits for the first one.
const MAX_CLAIM: Duration = Duration::from_secs(10);
/// It is less than the time that a lifecycle gets to shut down.
const MAX_RELEASE: Duration = Duration::from_secs(5);

pub(super) struct Candidate {
    route_id: String,
    activity: Arc<Activity>,
    context: Arc<ContextLink>,
    keys: SourceKeys,
    lease: Arc<RouteLease>,
    /// The route takes no message once less than this is left of the lease.
    margin: Duration,
    interval: Duration,
    /// Why this process could not take the route over, if it could not.
    problem: Mutex<Option<String>>,
}

struct Lifecycle {
    name: String,
    candidate: Arc<Candidate>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Candidate {
    pub(super) fn lifecycle(
        setup: &Setup,
        keys: SourceKeys,
        lease: Arc<RouteLease>,
        length: Duration,
    ) -> Arc<dyn StepLifecycle> {
        let candidate = Arc::new(Self {
            route_id: setup.route_id().to_owned(),
            activity: setup.activity(),
            context: setup.resources.shared(),
            keys,
            lease,
            margin: length / 4,
            interval: (length / 8).min(MAX_INTERVAL),
            problem: Mutex::default(),
        });
        let name = format!("lease of the route {}", candidate.route_id);
        Arc::new(Lifecycle { name, candidate, task: Mutex::default() })
    }

    async fn run(self: Arc<Self>, context: CamelContext) {
        // Whatever has started this task holds the lock until the route is ready to be taken over.
        drop(context.0.operation.lock().await);
        let mut is_announced = false;
        loop {
            let mut wait = self.interval;
            if let Ok(route) = self.route(&context) {
                match self.claim().await {
                    Ok(Some(key)) => {
                        *self.lease.held.lock() = Some(key);
                        is_announced = false;
                        if let Err(error) = self.hold(&context, &route).await {
                            self.note_problem("start the route", &error);
                            wait *= INTERVALS_AFTER_FAILURE;
                        }
                    }
                    Ok(None) => {
                        *self.problem.lock() = None;
                        if !std::mem::replace(&mut is_announced, true) {
                            self.log(LogLevel::Info, "stands by, since another has its lease");
                        }
                    }
                    Err(error) => self.note_problem("ask for the route's lease", &error),
                }
            }
            self.lease.candidacy.send_replace(Candidacy::Decided);
            sleep(wait).await;
        }
    }

    /// A claim that is given up releases whatever it has taken.
    async fn claim(&self) -> Result<Option<SourceKey>, CamelError> {
        let claiming = self.keys.claim(format!("{KEY_PREFIX}{}", self.route_id).into());
        timeout(MAX_CLAIM, claiming).await.unwrap_or_else(|_| {
            let problem = format!("the repository did not answer within {MAX_CLAIM:?}");
            Err(CamelError::TimedOut(problem.into()))
        })
    }

    /// The route, unless it or the context is meant not to run.
    fn route(&self, context: &CamelContext) -> Result<Arc<ReadyRoute>, CamelError> {
        let route = context.0.registrations.lock().find(&self.route_id).ok();
        let route = route.filter(|route| Arc::ptr_eq(&route.info.activity, &self.activity));
        let is_running = context.activity().is(Phase::Running) && !context.0.stoppers.any();
        route.filter(|route| is_running && !route.is_suspended()).ok_or(CamelError::NotRunning)
    }

    /// Runs the route for as long as the lease lasts, and then releases it. It fails if the route
    /// could not start.
    async fn hold(
        &self,
        context: &CamelContext,
        route: &Arc<ReadyRoute>,
    ) -> Result<(), CamelError> {
        let running = async {
            self.start_source(context, route).await?;
            *self.problem.lock() = None;
            self.log(LogLevel::Info, "has its lease, and runs in this process");
            self.lease.candidacy.send_replace(Candidacy::Decided);
            pending().await
        };
        let ended = tokio::select! {
            biased;
            () = self.until_left(self.margin) => {
                self.log(LogLevel::Warn, "has not been able to renew its lease, and takes no more messages");
                Ok(())
            }
            failed = running => failed,
        };

        self.activity.advance(Phase::Running, Phase::Draining);
        let stopping = async {
            // This fails while the context stops, which then ends this task. If that `stop()` is
            // dropped instead, the work is still this task's.
            while self.stop_source(context, route).await.is_err() {
                sleep(self.interval).await;
            }
        };
        let cancelling = async {
            self.until_left(Duration::ZERO).await;
            self.activity.advance(Phase::Draining, Phase::Cancelling);
            pending::<()>().await;
        };
        tokio::select! {
            biased;
            () = cancelling => {}
            () = stopping => {}
        }
        self.release().await;
        ended
    }

    /// Ends once no more than `margin` is left of the lease.
    async fn until_left(&self, margin: Duration) {
        loop {
            let spare = self.lease.time_left().saturating_sub(margin);
            if spare.is_zero() {
                return;
            }
            // The repository may say at any renewal that the lease has gone.
            sleep(spare.min(self.interval)).await;
        }
    }

    async fn start_source(
        &self,
        context: &CamelContext,
        route: &Arc<ReadyRoute>,
    ) -> Result<(), CamelError> {
        let operation = &mut *context.0.operation.lock().await;
        self.route(context)?;
        self.activity.is_standing_by.store(false, SeqCst);
        context.start_prepared(route, operation).await
    }

    /// It also undoes a `start_source` that has failed or was dropped.
    async fn stop_source(
        &self,
        context: &CamelContext,
        route: &Arc<ReadyRoute>,
    ) -> Result<(), CamelError> {
        let operation = &mut *context.0.operation.lock().await;
        self.route(context)?;
        if let Err(CamelError::NotRunning) = context.drain(route, operation).await {
            return Err(CamelError::NotRunning);
        }
        self.activity.is_standing_by.store(true, SeqCst);
        // Each error has been logged, and the route stands by all the same.
        _ = operation.shut_down_all_but(&context.needed_lifecycles()).await;
        Ok(())
    }

    async fn release(&self) {
        let held = self.lease.held.lock().take();
        if let Some(key) = held {
            _ = timeout(MAX_RELEASE, key.release()).await;
        }
    }

    fn note_problem(&self, action: &str, error: &CamelError) {
        let problem = format!("cannot {action}: {}", error.with_causes());
        if self.problem.lock().replace(problem.clone()).is_none() {
            let text = format_args!("this process {problem}");
            log(LogLevel::Error, Some(&self.route_id), text);
        }
    }

    fn log(&self, level: LogLevel, event: &str) {
        log(level, Some(&self.route_id), format_args!("the exclusive route {event}"));
    }
}

#[async_trait]
impl StepLifecycle for Lifecycle {
    fn name(&self) -> &str {
        &self.name
    }

    async fn start(&self) -> Result<(), BoxError> {
        let context = self.candidate.context.0.get().and_then(Weak::upgrade);
        let context = CamelContext(context.ok_or(CamelError::NotRunning)?);
        self.candidate.lease.candidacy.send_replace(Candidacy::Undecided);
        *self.task.lock() = Some(tokio::spawn(Arc::clone(&self.candidate).run(context)));
        Ok(())
    }

    async fn check(&self) -> Result<(), BoxError> {
        self.candidate.problem.lock().clone().map_or(Ok(()), |problem| Err(problem.into()))
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let candidate = &self.candidate;
        let task = self.task.lock().take();
        if let Some(task) = task {
            task.abort();
            _ = task.await;
        }
        candidate.activity.is_standing_by.store(true, SeqCst);
        candidate.lease.candidacy.send_replace(Candidacy::Withdrawn);
        *candidate.problem.lock() = None;
        candidate.release().await;
        Ok(())
    }
}
