//! The task that runs an aggregator's complete batches.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::Instrument;

use super::groups::{Complete, Group, Groups};
use crate::engine::Observer;
use crate::settle::run_and_settle;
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
        // Batches run one at a time, in order. A batch that waits for another batch gives up its
        // turn.
        let thread = Arc::new(Semaphore::new(1));
        let mut next_sweep = Instant::now();
        while let Ok(turn) = Arc::clone(&thread).acquire_owned().await {
            let complete = self.groups.next_complete(&mut next_sweep).await;
            tokio::spawn(Arc::clone(&self).run_batch(complete, turn));
        }
    }

    async fn run_batch(self: Arc<Self>, (key, group, cause): Complete, turn: OwnedSemaphorePermit) {
        let Group { combiner, inputs, is_redeliverable, trace, work, .. } = group;
        let Groups { combine, activity, .. } = &*self.groups;
        let size = combiner.count;
        let route_id = &activity.meter.route_id;
        let mut combined = Exchange::new(Message::default());
        let batch = inputs.start(&mut combined);
        combined.location = self.location;
        if let Some(trace) = trace {
            combined.set_trace(trace);
        }
        let ended = async {
            combined.input = combiner.finish(combine)?;
            combined.is_redeliverable = is_redeliverable;
            combined.set_property("CamelAggregatedSize", size);
            combined.set_property("CamelAggregatedCorrelationKey", key);
            combined.set_property("CamelAggregatedCompletedBy", cause);
            let span = self.observer.span(&mut combined);
            run_and_settle(&self.block, activity, &mut combined, None, || drop(turn))
                .instrument(span)
                .await
                .map_err(|error| *error)
        };
        let ended: Result<(), CamelError> = ended.await;
        if let Err(error) = &ended {
            log(
                LogLevel::Error,
                Some(route_id),
                format_args!(
                    "a batch of {size} failed in {}, and so do its inputs: {}",
                    combined.failure_location(route_id),
                    error.with_causes()
                ),
            );
        }
        batch.close(&combined, ended, self.location).await;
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
