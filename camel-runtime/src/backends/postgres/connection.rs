//! A connection from a pool, and what becomes of it when it is dropped.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::timeout;

use super::driver::AnySession;
use super::pool::Turn;

/// If a trivial statement takes longer than this, an abandoned statement is still running before
/// it.
pub(super) const PROMPTLY: Duration = Duration::from_millis(100);

/// A pooled connection. It goes back to the pool only if it is known to be idle. Otherwise it is
/// closed, which makes the server roll back.
pub(super) struct Connection {
    session: Option<AnySession>,
    turn: Turn,
    is_idle: AtomicBool,
    is_committing: AtomicBool,
    was_cancelled: AtomicBool,
}

impl Connection {
    pub(super) fn new(session: AnySession, turn: Turn) -> Self {
        Self {
            session: Some(session),
            turn,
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
        self.request_cancel().await;
    }
}

/// Cancels the statement of a dropped connection. The server does not notice a closed connection
/// while it runs a statement, which would keep its locks and its connection slot, and might still
/// commit.
async fn end_statement(session: &AnySession) {
    let mut answer = std::pin::pin!(session.ping());
    if timeout(PROMPTLY, &mut answer).await.is_err() {
        session.request_cancel().await;
        _ = timeout(PROMPTLY, answer).await;
    }
}

impl Deref for Connection {
    type Target = AnySession;

    fn deref(&self) -> &AnySession {
        self.session.as_ref().expect("only dropping takes it")
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(session) = self.session.take() else { return };
        if *self.is_idle.get_mut() {
            let reusable = (!*self.was_cancelled.get_mut()).then_some(session);
            self.turn.finish(reusable.and_then(AnySession::release));
        } else if !*self.is_committing.get_mut()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // The task is detached, since `drop` cannot wait. Each of its waits has a timeout.
            runtime.spawn(async move { end_statement(&session).await });
        }
    }
}
