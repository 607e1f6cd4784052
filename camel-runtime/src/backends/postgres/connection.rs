//! A connection from a pool, and what becomes of it when it is dropped.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::Client;

use super::cancel::Canceller;
use super::connector::Session;
use super::pool::Turn;
use super::sql::Prepared;

/// If a trivial statement takes longer than this, an abandoned statement is still running before
/// it.
pub(super) const PROMPTLY: Duration = Duration::from_millis(100);

/// A pooled connection. It goes back to the pool only if it is known to be idle. Otherwise it is
/// closed, which makes the server roll back.
pub(super) struct Connection {
    session: Option<Session>,
    turn: Turn,
    canceller: Arc<Canceller>,
    is_idle: AtomicBool,
    is_committing: AtomicBool,
    was_cancelled: AtomicBool,
}

impl Connection {
    pub(super) fn new(session: Session, turn: Turn, canceller: Arc<Canceller>) -> Self {
        Self {
            session: Some(session),
            turn,
            canceller,
            is_idle: false.into(),
            is_committing: false.into(),
            was_cancelled: false.into(),
        }
    }

    pub(super) fn prepared(&self) -> &Prepared {
        &self.session.as_ref().expect("only dropping takes it").prepared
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
async fn end_statement(Session { client, .. }: &Session, canceller: &Canceller) {
    let mut answer = std::pin::pin!(client.batch_execute(""));
    if timeout(PROMPTLY, &mut answer).await.is_err() {
        canceller.cancel(client.cancel_token()).await;
        _ = timeout(PROMPTLY, answer).await;
    }
}

impl Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.session.as_ref().expect("only dropping takes it").client
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(session) = self.session.take() else { return };
        if *self.is_idle.get_mut() {
            self.turn.finish((!*self.was_cancelled.get_mut()).then_some(session));
        } else if !*self.is_committing.get_mut()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let canceller = Arc::clone(&self.canceller);
            // The task is detached, since `drop` cannot wait. Each of its waits has a timeout.
            runtime.spawn(async move { end_statement(&session, &canceller).await });
        }
    }
}
