//! Keeps the order of `ordered_by` when a message from a source that redelivers fails.
//!
//! A message that was handed back would return behind the later messages of its key. So it is kept
//! and tried again in its place, while those wait.

use std::time::Duration;

use super::admission::Pass;
use super::backoff::Backoff;
use super::{Admission, RunningRoute};
use crate::engine::activity::Phase;
use crate::settle::{KeptReceipt, Receipt};
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, ErrorClass, Exchange};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(10));

/// A message that fails so often, other than by an outage, is handed back. It would otherwise hold
/// up its key for ever. Only a route with no `dead_letter` gets that far.
const MAX_ATTEMPTS: u32 = 5;

impl RunningRoute {
    /// Runs and settles an exchange that has its key's turn.
    pub(super) async fn handle_in_order(
        &self,
        admission: &Admission,
        pass: Pass,
        mut exchange: Exchange,
        receipt: Receipt,
    ) {
        let receipt = KeptReceipt::new(receipt);
        let message = exchange.input.clone();
        let mut pass = Some(pass);
        let mut retries = 0_u32;
        let mut attempts = 0;
        let mut last_error = CamelError::NotRunning;
        // At a stop each waiting exchange is handed back in its turn, so the source gets them in order.
        while self.activity.is(Phase::Running) {
            let fate = Some("is not acknowledged");
            let ended =
                self.handle(&mut exchange, Some(receipt.lend()), || pass = None, fate).await;
            let Err(error) = ended else { return };
            last_error = *error;
            attempts += match last_error.class() {
                ErrorClass::Outage => 0,
                ErrorClass::FailedAttempt => 1,
                ErrorClass::MessageFault => MAX_ATTEMPTS,
            };
            // An exchange that has waited for a batch has already let the next of its key go.
            let Some(pass) = pass.as_mut().filter(|_| attempts < MAX_ATTEMPTS) else { break };
            let asked = last_error.retry_after().unwrap_or_default();
            let wait = BACKOFF.wait(retries).max(asked.min(BACKOFF.max));
            retries = retries.saturating_add(1);
            log(
                LogLevel::Warn,
                Some(&self.id),
                format_args!(
                    "the message of exchange {} keeps its place under `ordered_by`, and runs again in {wait:?}",
                    exchange.id()
                ),
            );
            let stopping = self.activity.until(|now| !now.is(Phase::Running));
            admission
                .lend_thread(pass, async { _ = tokio::time::timeout(wait, stopping).await })
                .await;
            exchange = Exchange::new(message.clone());
            exchange.is_redeliverable = true;
        }
        receipt.hand_back(last_error).await;
        drop(pass);
    }
}
