//! Noticing a queue that has stopped answering while its consumer is still attached.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::BoxError;

/// A queue that is merely slow to answer is reported in the same way, so one such report proves
/// nothing.
const MAX_ABSENCES: u32 = 2;

/// Whether the broker counts us among a queue's consumers. RabbitMQ reports a quorum queue that has
/// no leader as empty and unread, and tells its consumers nothing.
#[derive(Debug, Default)]
pub struct Presence(AtomicU32);

impl Presence {
    /// Notes what a probe has found.
    ///
    /// # Errors
    /// From the third time in a row that the queue had no consumer.
    pub fn note(&self, has_consumer: bool) -> Result<(), BoxError> {
        if has_consumer {
            self.0.store(0, Relaxed);
        } else if self.0.fetch_add(1, Relaxed) >= MAX_ABSENCES {
            return Err("the queue does not answer; its replicas may be down".into());
        }
        Ok(())
    }
}
