//! Numbers the runs of a schedule.

use std::sync::atomic::Ordering::SeqCst;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{CamelError, Intake, Message};

/// The count outlasts a suspension, and begins anew when the context starts.
pub(crate) struct Runs {
    name: String,
    /// A start of the context, and the runs since.
    done: Mutex<(u64, u64)>,
}

impl Runs {
    pub(crate) fn of(name: String) -> Self {
        Self { name, done: Mutex::default() }
    }

    pub(crate) fn count(&self, intake: &Intake) -> u64 {
        let (counted_from, done) = *self.done.lock();
        if counted_from == current_start(intake) { done } else { 0 }
    }

    pub(crate) async fn run_next(
        &self,
        intake: &Intake,
        time: Timestamp,
    ) -> Result<(), CamelError> {
        let counter = self.count(intake) + 1;
        let tick = Message::default()
            .with_header("CamelTimerName", self.name.as_str())
            .with_header("CamelTimerCounter", counter)
            .with_header("CamelTimerFiredTime", format!("{time:.3}"));
        // Counted first, since a suspension may drop this future as the run ends.
        *self.done.lock() = (current_start(intake), counter);
        intake.run_alone(tick).await.inspect_err(|_| self.done.lock().1 = counter - 1)
    }
}

fn current_start(intake: &Intake) -> u64 {
    intake.0.activity.workload.starts.load(SeqCst)
}
