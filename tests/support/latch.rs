use std::sync::Arc;

use camel_runtime::prelude::*;
use tokio::sync::{Semaphore, watch};

/// A step that holds each exchange until the test lets it go.
#[derive(Clone)]
pub struct Latch {
    arrivals: watch::Sender<usize>,
    passes: Arc<Semaphore>,
}

impl Latch {
    pub fn closed() -> Self {
        Self { arrivals: watch::Sender::new(0), passes: Arc::new(Semaphore::new(0)) }
    }

    pub fn arrivals(&self) -> usize {
        *self.arrivals.borrow()
    }

    pub async fn reached_by(&self, count: usize) {
        self.arrivals.subscribe().wait_for(|arrivals| *arrivals >= count).await.unwrap();
    }

    /// Lets this many through, oldest first.
    pub fn admit(&self, count: usize) {
        self.passes.add_permits(count);
    }

    pub fn open(&self) {
        self.admit(1_000_000);
    }
}

impl Processor for Latch {
    async fn process(&self, _: &mut Exchange) -> Result<(), BoxError> {
        self.arrivals.send_modify(|arrivals| *arrivals += 1);
        self.passes.acquire().await?.forget();
        Ok(())
    }
}
