use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::time::Instant;

use crate::BoxError;

const FIRST_WAIT: Duration = Duration::from_millis(25);
const MAX_WAIT: Duration = Duration::from_secs(1);

pub(crate) trait Connect: Send + Sync {
    type Connection: Send + Sync;

    /// It must end in bounded time.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection, BoxError>> + Send;

    /// For a client that knows, without being asked to do anything, that its connection has ended.
    fn is_lost(_connection: &Self::Connection) -> bool {
        false
    }
}

/// One connection that callers share, made when it is first needed and again once it is discarded.
pub(crate) struct Reconnecting<C: Connect> {
    pub(crate) connector: C,
    current: RwLock<Option<Arc<C::Connection>>>,
    /// Held while connecting, so that one caller does it for all.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
}

struct Failure {
    at: Instant,
    wait: Duration,
    cause: String,
}

impl<C: Connect> Reconnecting<C> {
    pub(crate) fn new(connector: C) -> Self {
        Self { connector, current: RwLock::default(), last_failure: tokio::sync::Mutex::default() }
    }

    /// Soon after a failure it fails at once, so that callers neither queue up nor flood a server
    /// that is coming back.
    pub(crate) async fn get(&self) -> Result<Arc<C::Connection>, BoxError> {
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
                let wait = last_failure
                    .as_ref()
                    .map_or(FIRST_WAIT, |failure| MAX_WAIT.min(failure.wait * 2));
                *last_failure =
                    Some(Failure { at: Instant::now(), wait, cause: error.to_string() });
                Err(error)
            }
        }
    }

    fn current(&self) -> Option<Arc<C::Connection>> {
        self.current.read().clone().filter(|connection| !C::is_lost(connection))
    }

    /// The connection closes once no caller is using it.
    pub(crate) fn disconnect(&self) {
        self.current.write().take();
    }

    /// Does nothing if another caller has replaced it already.
    pub(crate) fn discard(&self, broken: &Arc<C::Connection>) {
        self.current.write().take_if(|current| Arc::ptr_eq(current, broken));
    }
}
