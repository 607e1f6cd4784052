//! A shared connection that is made again after it breaks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::BoxError;
use crate::engine::backoff::Backoff;
use crate::error::WithCauses;

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(25), Duration::from_secs(1));

/// How to open a connection for [`Reconnecting`].
pub trait Connect: Send + Sync {
    /// What is opened.
    type Connection: Send + Sync;

    /// Opens a connection. An implementation must bound the time that this takes.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection, BoxError>> + Send;

    /// Whether the connection is known to have closed. Only some clients can tell without a call.
    fn is_lost(_connection: &Self::Connection) -> bool {
        false
    }
}

/// One connection that callers share, made when it is first needed and again once it is discarded.
pub struct Reconnecting<C: Connect> {
    /// What opens the connection.
    pub connector: C,
    current: RwLock<Option<Arc<C::Connection>>>,
    /// Locked while connecting, so that concurrent callers make one attempt between them.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
    /// The task of [`get_in_task`](Self::get_in_task) holds this, so that there is only one.
    task_turn: Arc<tokio::sync::Mutex<()>>,
    task: Mutex<Option<AbortHandle>>,
}

struct Failure {
    at: Instant,
    /// How many attempts in a row had failed before this one.
    retries: u32,
    wait: Duration,
    cause: String,
}

impl<C: Connect> Reconnecting<C> {
    /// Nothing connects until [`get`](Self::get).
    pub fn new(connector: C) -> Self {
        Self {
            connector,
            current: RwLock::default(),
            last_failure: tokio::sync::Mutex::default(),
            task_turn: Arc::default(),
            task: Mutex::default(),
        }
    }

    /// The current connection, or a new one. During the backoff after a failed attempt this returns
    /// that attempt's error at once, so callers neither queue up nor flood a recovering server.
    pub async fn get(&self) -> Result<Arc<C::Connection>, BoxError> {
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        let mut last_failure = self.last_failure.lock().await;
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        if let Some(failure) =
            last_failure.as_ref().filter(|failure| failure.at.elapsed() < failure.wait)
        {
            return Err(failure.cause.clone().into());
        }
        match Box::pin(self.connector.connect()).await {
            Ok(connection) => {
                *last_failure = None;
                Ok(Arc::clone(self.current.write().insert(Arc::new(connection))))
            }
            Err(error) => {
                let retries =
                    last_failure.as_ref().map_or(0, |last| last.retries.saturating_add(1));
                let cause = WithCauses(&*error).to_string();
                *last_failure = Some(Failure {
                    at: Instant::now(),
                    retries,
                    wait: BACKOFF.wait(retries),
                    cause,
                });
                Err(error)
            }
        }
    }

    /// As [`get`](Self::get), but an attempt goes on if its caller gives up. Otherwise callers that
    /// wait for less time than it takes to connect would never have a connection.
    pub async fn get_in_task(self: &Arc<Self>) -> Result<Arc<C::Connection>, BoxError>
    where
        C: 'static,
    {
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        let turn = Arc::clone(&self.task_turn).lock_owned().await;
        let shared = Arc::clone(self);
        let task = tokio::spawn(async move {
            let _turn = turn;
            shared.get().await
        });
        *self.task.lock() = Some(task.abort_handle());
        task.await.map_err(|ended| format!("the attempt to connect has ended: {ended}"))?
    }

    fn current(&self) -> Option<Arc<C::Connection>> {
        self.current.read().clone().filter(|connection| !C::is_lost(connection))
    }

    /// The connection closes once no caller is using it.
    pub fn disconnect(&self) {
        self.task.lock().take().inspect(AbortHandle::abort);
        self.current.write().take();
    }

    /// Drops a broken connection, unless another caller has already replaced it.
    pub fn discard(&self, broken: &Arc<C::Connection>) {
        self.current.write().take_if(|current| Arc::ptr_eq(current, broken));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    struct Unreachable;

    impl Connect for Unreachable {
        type Connection = ();

        async fn connect(&self) -> Result<(), BoxError> {
            Err("refused".into())
        }
    }

    #[tokio::test]
    async fn clients_that_fail_together_wait_for_different_times_that_grow_to_a_second() {
        fastrand::seed(1);
        let mut waits = vec![HashSet::new(); 8];
        for _ in 0..20 {
            let client = Reconnecting::new(Unreachable);
            for waits in &mut waits {
                client.get().await.unwrap_err();
                let mut last_failure = client.last_failure.lock().await;
                let failure = last_failure.as_mut().unwrap();
                waits.insert(failure.wait.as_millis());
                failure.at -= failure.wait;
            }
        }
        assert!(waits.iter().all(|waits| waits.len() > 3), "{waits:?}");
        assert!(waits[0].iter().all(|wait| (18..=32).contains(wait)), "{waits:?}");
        assert!(waits[7].iter().all(|wait| (750..=1000).contains(wait)), "{waits:?}");
    }
}
