//! The task that runs an aggregator's complete batches.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::Instrument;

use super::groups::{Complete, Group, Groups};
use crate::engine::{Observer, run_and_settle};
use crate::exchange::Fate;
use crate::steps::sequence::Boxed;
use crate::telemetry::logging::{LogLevel, log};
use crate::{BoxError, CamelError, Exchange, Location, Message, Setup, StepLifecycle};

pub(super) fn register(groups: &Arc<Groups>, block: &Arc<Boxed>, setup: &mut Setup) {
    let runner = Arc::new(Runner {
        groups: Arc::clone(groups),
        block: Arc::clone(block),
        location: setup.position.location,
        observer: Observer::new(&setup.info, &setup.resources),
    });
    setup.register_lifecycle(Arc::new(Lifecycle { runner, task: Mutex::default() }));
}

struct Runner {
    groups: Arc<Groups>,
    block: Arc<Boxed>,
    location: &'static Location,
    observer: Observer,
}

impl Runner {
    async fn run(self: Arc<Self>) {
        // One batch at a time, in order. A batch that is itself held gives this up.
        let thread = Arc::new(Semaphore::new(1));
        let mut next_sweep = Instant::now();
        while let Ok(turn) = Arc::clone(&thread).acquire_owned().await {
            let complete = self.groups.next_complete(&mut next_sweep).await;
            tokio::spawn(Arc::clone(&self).run_batch(complete, turn));
        }
    }

    async fn run_batch(self: Arc<Self>, (key, group, cause): Complete, turn: OwnedSemaphorePermit) {
        let Group { gathering, batch, is_redeliverable, trace, work, .. } = group;
        let Groups { combine, activity, batches, .. } = &*self.groups;
        let size = gathering.count;
        let (route_id, mut combined) =
            (&activity.meter.route_id, Exchange::new(Message::default()));
        combined.location = self.location;
        if let Some(trace) = trace {
            combined.set_trace(trace);
        }
        let ended = async {
            combined.input = gathering.finish(combine)?;
            combined.is_redeliverable = is_redeliverable;
            combined.set_property("CamelAggregatedSize", size);
            combined.set_property("CamelAggregatedCorrelationKey", key);
            combined.set_property("CamelAggregatedCompletedBy", cause);
            let span = self.observer.span(&mut combined);
            run_and_settle(&self.block, activity, &mut combined, None, || drop(turn))
                .instrument(span)
                .await
                .map_err(|error| *error)?;
            Ok(if combined.was_handled { Fate::Handled } else { Fate::Succeeded })
        };
        let fate = ended.await.unwrap_or_else(|error: CamelError| {
            log(
                LogLevel::Error,
                Some(route_id),
                format_args!(
                    "a batch of {size} failed in {}, and so do its inputs: {error}",
                    combined.failure_location(route_id)
                ),
            );
            Fate::Failed(error, self.location)
        });
        batches.close(&batch, fate).await;
        drop(work);
    }
}

struct Lifecycle {
    runner: Arc<Runner>,
    task: Mutex<Option<JoinHandle<()>>>,
}

#[async_trait]
impl StepLifecycle for Lifecycle {
    fn name(&self) -> &'static str {
        "aggregate"
    }

    async fn start(&self) -> Result<(), BoxError> {
        *self.task.lock() = Some(tokio::spawn(Arc::clone(&self.runner).run()));
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let task = self.task.lock().take();
        if let Some(task) = task {
            task.abort();
            _ = task.await;
        }
        Ok(())
    }
}
