//! A connection from a pool, and what becomes of it when it is dropped.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use deadpool_postgres::Object;
use tokio::time::timeout;
use tokio_postgres::Client;

use super::cancel::Canceller;

/// If a trivial statement takes longer than this, an abandoned statement is still running before
/// it.
pub(super) const PROMPTLY: Duration = Duration::from_millis(100);

/// A pooled connection. It goes back to the pool only if it is known to be idle. Otherwise it is
/// closed, which makes the server roll back.
pub(super) struct Connection {
    object: Option<Object>,
    canceller: Arc<Canceller>,
    is_idle: AtomicBool,
    is_committing: AtomicBool,
    was_cancelled: AtomicBool,
}

impl Connection {
    pub(super) fn new(object: Object, canceller: Arc<Canceller>) -> Self {
        Self {
            object: Some(object),
            canceller,
            is_idle: false.into(),
            is_committing: false.into(),
            was_cancelled: false.into(),
        }
    }

    pub(super) fn note_idle(&self) {
        self.is_idle.store(true, Relaxed);
    }

    /// Keeps a drop from cancelling the running statement. Cancelling a commit that waits for a
    /// synchronous standby would show its key as done, though a failover could still undo it.
    pub(super) fn note_committing(&self) {
        self.is_committing.store(true, Relaxed);
    }

    /// Asks the server to cancel the running statement, if any. The request may arrive late and hit
    /// a later statement, so the connection is not reused.
    pub(super) async fn cancel(&self) {
        self.was_cancelled.store(true, Relaxed);
        self.canceller.cancel(self.cancel_token()).await;
    }
}

/// Cancels the statement of a dropped connection. The server does not notice a closed connection
/// while it runs a statement, which would keep its locks and its connection slot, and might still
/// commit.
async fn end_statement(client: &Client, canceller: &Canceller) {
    let mut answer = std::pin::pin!(client.batch_execute(""));
    if timeout(PROMPTLY, &mut answer).await.is_err() {
        canceller.cancel(client.cancel_token()).await;
        _ = timeout(PROMPTLY, answer).await;
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.object.as_ref().expect("only dropping takes it")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_idle = *self.is_idle.get_mut();
        if is_idle && !*self.was_cancelled.get_mut() {
            return;
        }
        let Some(client) = self.object.take().map(Object::take) else { return };
        if !is_idle
            && !*self.is_committing.get_mut()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let canceller = Arc::clone(&self.canceller);
            // The task is detached, since `drop` cannot wait. Each of its waits has a timeout.
            runtime.spawn(async move { end_statement(&client, &canceller).await });
        }
    }
}
