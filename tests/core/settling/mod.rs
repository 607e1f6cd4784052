//! Messages settle correctly however their steps are nested.

mod batches;
mod endpoints;
mod errors;
mod hazards;
mod keys;
mod order;
mod payloads;
mod replies;
mod scopes;
mod store_batches;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use camel_runtime::prelude::*;
use support::MemoryBroker;

async fn start(routes: impl IntoIterator<Item = Route>) -> CamelContext {
    let context = CamelContext::new();
    for route in routes {
        context.add_route(route).unwrap();
    }
    context.start().await.unwrap();
    context
}

async fn deliver(broker: &MemoryBroker, messages: impl IntoIterator<Item = Message>) {
    messages.into_iter().for_each(|message| broker.publish(message));
    broker.drained().await;
}

fn bodies(context: &CamelContext, mock: &str) -> Vec<String> {
    support::bodies(&context.mock(mock))
}

/// A step that reports an outage on some of its runs, which count from 1.
#[derive(Clone)]
struct Down {
    on_runs: std::ops::RangeInclusive<usize>,
    runs: Arc<AtomicUsize>,
}

impl Down {
    fn on(on_runs: std::ops::RangeInclusive<usize>) -> Self {
        Self { on_runs, runs: Arc::default() }
    }

    fn once() -> Self {
        Self::on(1..=1)
    }

    fn always() -> Self {
        Self::on(1..=usize::MAX)
    }
}

impl Processor for Down {
    async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
        if self.on_runs.contains(&(self.runs.fetch_add(1, SeqCst) + 1)) {
            return Err(CamelError::unavailable("service", "down").into());
        }
        Ok(())
    }
}
