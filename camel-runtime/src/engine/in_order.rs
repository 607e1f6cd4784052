//! Keeps the order of `ordered_by` when a message from a source that redelivers fails.
//!
//! A message that was handed back would return behind the later messages of its key. So it is kept
//! and retried, while the later messages wait.

use std::time::Duration;

use super::admission::Pass;
use super::backoff::{Backoff, MAX_RETRY_AFTER};
use super::{Admission, RunningRoute};
use crate::engine::activity::Phase;
use crate::settle::{Cover, KeptReceipt, Receipt};
use crate::telemetry::log_fields::FieldValues;
use crate::telemetry::logging::{LogLevel, log};
use crate::{CamelError, ErrorClass, Exchange, ExchangeId};

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(100), Duration::from_secs(10));

/// How many failed attempts, not counting outages, a message gets before it is handed back. With no
/// limit it would hold up its key for ever. A route with a `dead_letter` never needs the limit.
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
        let cover = Cover::of(&exchange);
        let mut pass = Some(pass);
        let mut retries = 0_u32;
        let mut attempts = 0;
        let mut last_error = CamelError::NotRunning;
        // Once the route stops, each waiting exchange skips this loop and is handed back in its
        // turn, so the source gets the messages back in order.
        while self.activity.is(Phase::Running) && !receipt.is_withdrawn() {
            let consequence = Some("is not acknowledged");
            let ended =
                self.handle(&mut exchange, Some(receipt.lend()), || pass = None, consequence).await;
            let Err(error) = ended else { return };
            last_error = *error;
            attempts += match last_error.class() {
                ErrorClass::Outage => 0,
                ErrorClass::FailedAttempt => 1,
                ErrorClass::MessageFault => MAX_ATTEMPTS,
            };
            // `pass` is `None` if the exchange gave up its turn to wait for a batch. Later messages
            // of its key may have run since, so a retry here could not keep the order.
            let Some(pass) = pass.as_mut().filter(|_| attempts < MAX_ATTEMPTS) else { break };
            let asked = last_error.retry_after().unwrap_or_default();
            let wait = BACKOFF.wait(retries).max(asked.min(MAX_RETRY_AFTER));
            retries = retries.saturating_add(1);
            let failed = exchange.id();
            exchange = Exchange::new(message.clone());
            self.log_wait(failed, wait, &exchange);
            let stopping = self.activity.until(|now| !now.is(Phase::Running));
            admission
                .lend_thread(pass, async { _ = tokio::time::timeout(wait, stopping).await })
                .await;
            exchange.is_redeliverable = true;
            cover.put_on(&mut exchange);
            pass.show_to(&mut exchange);
        }
        receipt.hand_back(last_error).await;
        drop(pass);
    }

    /// `again` has the message as it entered the route, and so gives the same log fields.
    fn log_wait(&self, failed: ExchangeId, wait: Duration, again: &Exchange) {
        let fields = self.observer.read_fields(again);
        let _entered = fields.as_ref().map(FieldValues::enter);
        log(
            LogLevel::Warn,
            Some(&self.id),
            format_args!(
                "the message of exchange {failed} keeps its place under `ordered_by`, and runs again in {wait:?}"
            ),
        );
    }
}
