//! Records the takes that are cancelled, which a store that takes batches may never see.

use camel_runtime::Setup;
use camel_runtime::prelude::*;

use super::Fragment;
use crate::history::Event;
use crate::world::Link;

pub struct WatchedTake {
    pub step: Fragment,
    pub link: Link,
}

/// It is emptied once the step has ended.
struct Running<'a>(Option<&'a Link>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.inspect(|link| link.record(Event::TakeCancelled));
    }
}

impl Processor for WatchedTake {
    const IS_FRAGMENT: bool = true;

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.step.prepare(setup)
    }

    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        let has_batches = self.link.world.scenario.max_store_batches > 0;
        let mut running = Running(has_batches.then_some(&self.link));
        let result = self.step.process(exchange).await;
        running.0.take();
        result
    }
}
