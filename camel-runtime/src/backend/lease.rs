//! Leases on messages, for a server that lends each message for a time and then gives it to another
//! consumer: a row of an outbox, or a message under SQS's visibility timeout.
//!
//! The source calls [`MessageLeases::hold`] for each message that it receives, keeps the result in
//! the message's [`Acknowledgement`](crate::Acknowledgement), and answers `is_withdrawn` from
//! [`MessageLease::is_held`]. It runs [`MessageLeases::keep_renewing`] for as long as it runs itself.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::BoxError;

/// The longest wait after a renewal that failed.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(1);

/// What a server answers for one lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    /// The lease lasts for its duration again.
    Renewed,
    /// It could not be renewed this time. It runs on as it was, and is in the next renewal.
    Skipped,
    /// The message is no longer this consumer's.
    Lost,
}

/// The server's side of [`MessageLeases`].
pub trait Renew: Sync {
    /// What the server knows a leased message by.
    type Id: Clone + Send + Sync;

    /// Makes the lease of each message last for `duration` from now. It answers in the order of `ids`.
    ///
    /// `ids` may be empty, so that a source which has reported a failure can withdraw it.
    fn renew(
        &self,
        ids: &[Self::Id],
        duration: Duration,
    ) -> impl Future<Output = Result<Vec<Renewal>, BoxError>> + Send;
}

/// The leases that one source holds. They are renewed together.
pub struct MessageLeases<Id> {
    duration: Duration,
    held: Arc<Mutex<Held<Id>>>,
}

struct Held<Id> {
    /// Each message that is not known to be lost, with when its lease was last asked for.
    leases: BTreeMap<u64, (Id, Instant)>,
    next_serial: u64,
}

/// The lease on one message. It is renewed until this is dropped.
pub struct MessageLease<Id> {
    held: Arc<Mutex<Held<Id>>>,
    serial: u64,
    trusted_for: Duration,
}

impl<Id: Clone> MessageLeases<Id> {
    /// Leases that last for `duration` on the server.
    #[must_use]
    pub fn new(duration: Duration) -> Self {
        let held = Held { leases: BTreeMap::new(), next_serial: 0 };
        Self { duration, held: Arc::new(Mutex::new(held)) }
    }

    /// Notes a message that the server has lent. `asked_at` is from before the request was sent, so
    /// that the lease ends here no later than it does there.
    #[must_use]
    pub fn hold(&self, id: Id, asked_at: Instant) -> MessageLease<Id> {
        let mut held = self.held.lock();
        let serial = held.next_serial;
        held.next_serial += 1;
        held.leases.insert(serial, (id, asked_at));
        let trusted_for = self.duration / 4 * 3;
        MessageLease { held: Arc::clone(&self.held), serial, trusted_for }
    }

    /// Renews every lease now, in one call. A source whose request for messages was slow does this
    /// before it delivers them.
    ///
    /// # Errors
    /// Those of the server. The leases then run on as they were.
    pub async fn renew(&self, server: &impl Renew<Id = Id>) -> Result<(), BoxError> {
        let (serials, ids): (Vec<u64>, Vec<Id>) =
            self.held.lock().leases.iter().map(|(serial, (id, _))| (*serial, id.clone())).unzip();
        let asked_at = Instant::now();
        let answers = server.renew(&ids, self.duration).await?;
        let mut held = self.held.lock();
        for (serial, answer) in serials.iter().zip(answers) {
            if answer == Renewal::Lost {
                held.leases.remove(serial);
            } else if answer == Renewal::Renewed
                && let Some((_, renewed_at)) = held.leases.get_mut(serial)
            {
                *renewed_at = asked_at.max(*renewed_at);
            }
        }
        Ok(())
    }

    /// Renews every lease four times in its duration, and at least once a second while that fails.
    /// It is for `server` to report its failures.
    pub async fn keep_renewing(&self, server: &impl Renew<Id = Id>) -> Infallible {
        let interval = self.duration / 4;
        loop {
            sleep(interval).await;
            while self.renew(server).await.is_err() {
                sleep(interval.min(MAX_RETRY_WAIT)).await;
            }
        }
    }
}

impl<Id> MessageLease<Id> {
    /// Whether work on the message may start. It is false for good once the server has said that
    /// the message is another's. It is also false, until a renewal succeeds, once less than a
    /// quarter of the lease is left: the process may have been frozen or cut off.
    #[must_use]
    pub fn is_held(&self) -> bool {
        let held = self.held.lock();
        held.leases.get(&self.serial).is_some_and(|(_, since)| since.elapsed() < self.trusted_for)
    }
}

impl<Id> Drop for MessageLease<Id> {
    fn drop(&mut self) {
        self.held.lock().leases.remove(&self.serial);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    const LEASE: Duration = Duration::from_secs(40);

    /// It renews 0, has lost 1, and skips any other.
    #[derive(Default)]
    struct Server {
        is_down: bool,
        asked: Mutex<Vec<u32>>,
    }

    impl Renew for Server {
        type Id = u32;

        async fn renew(&self, ids: &[u32], _: Duration) -> Result<Vec<Renewal>, BoxError> {
            *self.asked.lock() = ids.to_vec();
            if self.is_down {
                return Err("down".into());
            }
            let answer = |id: &u32| match id {
                0 => Renewal::Renewed,
                1 => Renewal::Lost,
                _ => Renewal::Skipped,
            };
            Ok(ids.iter().map(answer).collect())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_is_renewed_until_it_is_lost_or_dropped() {
        let (leases, server) = (MessageLeases::new(LEASE), Server::default());
        let [kept, lost, dropped, skipped] = [0, 1, 2, 3].map(|id| leases.hold(id, Instant::now()));
        drop(dropped);
        _ = timeout(LEASE / 3, leases.keep_renewing(&server)).await;
        assert!(!lost.is_held() && skipped.is_held());
        _ = timeout(LEASE * 10, leases.keep_renewing(&server)).await;
        assert!(kept.is_held() && !skipped.is_held());
        assert_eq!(*server.asked.lock(), [0, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_cannot_be_renewed_is_not_trusted_until_it_is() {
        let leases = MessageLeases::new(LEASE);
        let lease = leases.hold(0, Instant::now());
        let down = Server { is_down: true, ..Server::default() };
        _ = timeout(LEASE / 2, leases.keep_renewing(&down)).await;
        assert!(lease.is_held());
        _ = timeout(LEASE / 4, leases.keep_renewing(&down)).await;
        assert!(!lease.is_held());
        leases.renew(&Server::default()).await.unwrap();
        assert!(lease.is_held());
    }
}
