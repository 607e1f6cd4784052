//! A bounded set of sessions, and the queue for them.
//!
//! A busy pool is no outage, so a caller waits for as long as the queue moves. It gives up when no
//! session has come back for the pool's `patience`, or when the server is found to be silent.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use super::driver::{AnySession, Driver};

pub(super) struct Pool {
    turns: Arc<Semaphore>,
    patience: Duration,
    state: Mutex<State>,
    /// Tells all who wait why a slow attempt to connect has failed.
    outage: watch::Sender<String>,
}

struct State {
    idle: VecDeque<AnySession>,
    /// When a caller last finished with a session that still answered.
    last_return: Instant,
}

/// The right to one of a pool's sessions. Dropping it lets the next caller in.
pub(super) struct Turn {
    pool: Arc<Pool>,
    _permit: OwnedSemaphorePermit,
}

impl Pool {
    pub(super) fn new(size: usize, patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            turns: Arc::new(Semaphore::new(size)),
            patience,
            state: Mutex::new(State { idle: VecDeque::new(), last_return: Instant::now() }),
            outage: watch::Sender::default(),
        })
    }

    pub(super) async fn get(
        self: &Arc<Self>,
        driver: &Driver,
    ) -> Result<(AnySession, Turn), String> {
        let turn = self.turn().await?;
        let session = match self.idle_session() {
            Some(session) => session,
            None => Box::pin(self.open(driver)).await?,
        };
        Ok((session, turn))
    }

    async fn turn(self: &Arc<Self>) -> Result<Turn, String> {
        let permit = match Arc::clone(&self.turns).try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => Box::pin(self.wait()).await?,
        };
        Ok(Turn { pool: Arc::clone(self), _permit: permit })
    }

    async fn wait(&self) -> Result<OwnedSemaphorePermit, String> {
        let mut outage = self.outage.subscribe();
        let mut acquiring = pin!(Arc::clone(&self.turns).acquire_owned());
        let mut deadline = Instant::now() + self.patience;
        while Instant::now() < deadline {
            tokio::select! {
                biased;
                _ = outage.changed() => return Err(self.outage.borrow().clone()),
                permit = &mut acquiring => return permit.map_err(|closed| closed.to_string()),
                () = tokio::time::sleep_until(deadline) => {}
            }
            deadline = self.last_return() + self.patience;
        }
        Err(format!(
            "no connection has come free for {:?}; those who hold them are stuck, or wait for others that need one",
            self.patience
        ))
    }

    fn idle_session(&self) -> Option<AnySession> {
        let mut state = self.state.lock();
        std::iter::from_fn(|| state.idle.pop_front()).find(|session| !session.is_closed())
    }

    async fn open(&self, driver: &Driver) -> Result<AnySession, String> {
        let began = Instant::now();
        driver.open().await.map_err(|error| {
            let cause = error.to_string();
            // Otherwise each caller in the queue would wait for a timeout of its own, in turn.
            if began.elapsed() >= driver.timeout() / 2 && self.last_return() < began {
                self.outage.send_replace(cause.clone());
            }
            cause
        })
    }

    fn last_return(&self) -> Instant {
        self.state.lock().last_return
    }
}

impl Turn {
    /// Records that the server has answered everything, and keeps the session if it is given.
    pub(super) fn finish(&self, reusable: Option<AnySession>) {
        let mut state = self.pool.state.lock();
        state.last_return = Instant::now();
        state.idle.extend(reusable);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_caller_waits_while_the_queue_moves_and_gives_up_when_it_stands_still() {
        const PATIENCE: Duration = Duration::from_millis(50);
        let pool = Pool::new(1, PATIENCE);
        let held = pool.turn().await.unwrap();
        let mut waiting = pin!(pool.turn());
        for _ in 0..10 {
            // A return is dated ahead, so that a slow machine cannot make it seem old.
            pool.state.lock().last_return = Instant::now() + Duration::from_secs(1);
            assert!(tokio::time::timeout(PATIENCE / 2, &mut waiting).await.is_err());
        }
        held.finish(None);
        let error = waiting.await.err().unwrap();
        assert!(error.contains("no connection has come free for 50ms"), "{error}");
        drop(held);
        pool.turn().await.unwrap();
    }
}
