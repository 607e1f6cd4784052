use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;

use super::LeaseKeeper;
use crate::{BoxError, StepLifecycle};

/// Runs a consumer's keeper for as long as the context runs.
pub(crate) struct Renewals {
    keeper: Arc<LeaseKeeper>,
    /// Dropping the sender ends the thread.
    running: Mutex<Option<(JoinHandle<()>, Sender<()>)>>,
}

impl Renewals {
    pub(crate) fn of(keeper: &Arc<LeaseKeeper>) -> Self {
        Self { keeper: Arc::clone(keeper), running: Mutex::default() }
    }
}

#[async_trait]
impl StepLifecycle for Renewals {
    fn name(&self) -> &'static str {
        "lease renewal"
    }

    async fn start(&self) -> Result<(), BoxError> {
        let (runtime, (alive, until_stopped)) = (Handle::current(), channel());
        // A step that blocks the worker that was driving tokio's timers stops them all, however
        // many workers sleep. An empty task wakes another, which takes the timers over.
        if runtime.runtime_flavor() == RuntimeFlavor::MultiThread {
            let keeper = Arc::clone(&self.keeper);
            std::thread::Builder::new().name("camel-leases".into()).spawn(move || {
                while until_stopped.recv_timeout(keeper.tick()) == Err(RecvTimeoutError::Timeout) {
                    if keeper.holds_any() {
                        runtime.spawn(async {});
                    }
                }
            })?;
        }
        let keeper = Arc::clone(&self.keeper);
        *self.running.lock() = Some((tokio::spawn(async move { keeper.run().await }), alive));
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        let running = self.running.lock().take();
        if let Some((task, _)) = running {
            task.abort();
            _ = task.await;
        }
        Ok(())
    }
}
