use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;

use super::Consumer;
use crate::{BoxError, StepLifecycle};

/// Renews a consumer's leases for as long as the context runs.
pub(crate) struct Renewals {
    consumer: Arc<Consumer>,
    /// Dropping the sender ends the thread.
    running: Mutex<Option<(JoinHandle<()>, Sender<()>)>>,
}

impl Renewals {
    pub(crate) fn of(consumer: &Arc<Consumer>) -> Self {
        Self { consumer: Arc::clone(consumer), running: Mutex::default() }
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
            let consumer = Arc::clone(&self.consumer);
            std::thread::Builder::new().name("camel-leases".into()).spawn(move || {
                while until_stopped.recv_timeout(consumer.tick()) == Err(RecvTimeoutError::Timeout)
                {
                    if consumer.holds_any() {
                        runtime.spawn(async {});
                    }
                }
            })?;
        }
        let consumer = Arc::clone(&self.consumer);
        *self.running.lock() =
            Some((tokio::spawn(async move { consumer.renew_leases().await }), alive));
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
