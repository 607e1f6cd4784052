//! The end of an exchange's steps in a window.

use super::Window;
use super::delays::ThenLendThread;
use crate::engine::task::contain_panic;
use crate::steps::sequence::Boxed;
use crate::steps::{Step, StepResult};
use crate::{CamelError, Exchange};

impl Window {
    /// Wraps all the steps of the route, below its `dead_letter`.
    pub(crate) fn around(&self, steps: Boxed) -> Boxed {
        let steps = if self.is_only_for_delays() { steps } else { Boxed::new(InWindow(steps)) };
        if self.has_releasing_delays() { Boxed::new(ThenLendThread(steps)) } else { steps }
    }
}

struct InWindow(Boxed);

impl Step for InWindow {
    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        let result = contain_panic(self.0.start(exchange)).await;
        let Some(slot) = exchange.slot() else { return result };
        if result.is_ok() {
            // A calling route or a batch could still fail it.
            if exchange.depth == 0 && !exchange.awaits_batches() && !exchange.is_handled() {
                slot.note_success();
            }
            slot.end_steps();
            return result;
        }
        slot.until_first().await;
        // It would have failed only after the earlier message had come again, if at all.
        if slot.is_behind_failure() && !exchange.is_handled() {
            return Err(CamelError::Cancelled.into());
        }
        result
    }
}
