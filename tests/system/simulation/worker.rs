//! One simulated process: a context on a runtime of its own, whose time passes only when it is driven.

use std::sync::Arc;
use std::time::Duration;

use camel_runtime::{CamelContext, CamelError};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio::time::{advance, sleep, sleep_until, timeout};

use crate::build;
use crate::history::Event;
use crate::route::ENTRY;
use crate::world::{Link, World};

const NEAR_DEADLINE: Duration = Duration::from_millis(20);
const FAR_DEADLINE: Duration = Duration::from_mins(1);

/// Longer than the far deadline and the time that `stop()` then allows for settling.
const MAX_STOP: Duration = Duration::from_mins(2);

pub struct Worker {
    pub link: Link,
    pub is_frozen: bool,
    context: CamelContext,
    /// The last suspension or stop. Each waits for the one before it.
    operation: Option<JoinHandle<()>>,
    runtime: Runtime,
}

impl Worker {
    pub fn start(world: &Arc<World>, number: usize, now: u64) -> Self {
        let runtime =
            Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (link, context) = runtime.block_on(async {
            let link = Link::new(world, number);
            advance(Duration::from_millis(now)).await;
            let deadline = if world.scenario.stops_quickly { NEAR_DEADLINE } else { FAR_DEADLINE };
            let context = CamelContext::builder().stop_timeout(deadline).build();
            for route in build::routes(&link) {
                context.add_route(route).unwrap();
            }
            if let Err(error) = context.start().await {
                panic!("the routes do not start: {error}\n{}", world.scenario);
            }
            (link, context)
        });
        Self { link, is_frozen: false, context, operation: None, runtime }
    }

    pub fn run_until(&self, millis: u64) {
        self.runtime.block_on(async { sleep_until(self.link.instant(millis)).await });
    }

    /// Moves its clock on at once, so that its tasks wake to find that time has passed.
    pub fn thaw(&mut self, now: u64) {
        self.is_frozen = false;
        self.runtime
            .block_on(async { advance(Duration::from_millis(now - self.link.now())).await });
    }

    pub fn suspend_for(&mut self, pause: Duration) {
        let (context, route) = (self.context.clone(), build::route_name(ENTRY));
        self.operate(async move {
            // At its deadline it gives an error, and the route is suspended all the same.
            _ = context.suspend_route(&route).await;
            sleep(pause).await;
            context.resume_route(&route).await
        });
    }

    pub fn stop_for(&mut self, pause: Duration) {
        let context = self.context.clone();
        self.operate(async move {
            // Faults may hold it up until its deadline.
            _ = context.stop().await;
            sleep(pause).await;
            context.start().await
        });
    }

    fn operate(
        &mut self,
        operation: impl Future<Output = Result<(), CamelError>> + Send + 'static,
    ) {
        let (earlier, link) = (self.operation.take(), self.link.clone());
        self.operation = Some(self.runtime.spawn(async move {
            if let Some(earlier) = earlier {
                earlier.await.unwrap();
            }
            if let Err(error) = operation.await {
                link.record(Event::Stuck(format!("the route does not run again: {error}")));
            }
        }));
    }

    pub fn is_operating(&self) -> bool {
        self.operation.as_ref().is_some_and(|operation| !operation.is_finished())
    }

    /// The stop at the end of a run, when there are no more faults.
    pub fn stop(&self) {
        self.runtime.block_on(async {
            let may_cancel = self.link.world.scenario.stops_quickly;
            let problem = match timeout(MAX_STOP, self.context.stop()).await {
                Ok(Ok(())) => None,
                Ok(Err(CamelError::StopTimedOut { unsettled: 0, .. })) if may_cancel => None,
                Ok(Err(error)) => Some(format!("stop() fails: {error}")),
                Err(_) => Some("stop() does not return".to_owned()),
            };
            if let Some(problem) = problem {
                self.link.record(Event::Stuck(problem));
            }
            self.link.record(Event::UnknownOutcomes(self.context.incidents().unknown_outcomes));
        });
    }
}
