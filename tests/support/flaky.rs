use std::io;
use std::sync::Arc;

use camel_runtime::prelude::*;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A step that spoils the message and fails with an `io::Error`, its first few times.
#[derive(Clone)]
pub struct Flaky {
    failures: usize,
    runs: Arc<Mutex<Vec<Instant>>>,
}

impl Flaky {
    pub fn failing(failures: usize) -> Self {
        Self { failures, runs: Arc::default() }
    }

    pub fn broken() -> Self {
        Self::failing(usize::MAX)
    }

    pub fn runs(&self) -> usize {
        self.runs.lock().len()
    }

    /// The milliseconds between its runs.
    pub fn waits(&self) -> Vec<u128> {
        self.runs.lock().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
    }
}

impl Processor for Flaky {
    async fn process(&self, exchange: &mut Exchange) -> Result<(), BoxError> {
        self.runs.lock().push(Instant::now());
        if self.runs() > self.failures {
            return Ok(());
        }
        exchange.input.body = "spoilt".into();
        exchange.input.headers.insert("spoilt", true);
        exchange.set_property("spoilt", true);
        Err(io::Error::new(io::ErrorKind::TimedOut, "flaky").into())
    }
}
