//! Numbers the runs of a schedule.

use std::sync::atomic::Ordering::SeqCst;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::{CamelError, Intake, Message};

/// A schedule's run counter. It survives a suspension, and is reset when the context starts again.
pub struct Runs {
    name: String,
    /// Which start of the context the count belongs to, and the count.
    done: Mutex<(u64, u64)>,
}

impl Runs {
    /// For the schedule of this name.
    pub fn of(name: String) -> Self {
        Self { name, done: Mutex::default() }
    }

    /// How many runs have begun since the context started.
    pub fn count(&self, intake: &Intake) -> u64 {
        let (counted_from, done) = *self.done.lock();
        if counted_from == current_start(intake) { done } else { 0 }
    }

    /// Sends the route the message of the run that is due at `time`, and waits for its end.
    pub async fn run_next(&self, intake: &Intake, time: Timestamp) -> Result<(), CamelError> {
        let counter = self.count(intake) + 1;
        let tick = Message::default()
            .with_header("CamelTimerName", self.name.as_str())
            .with_header("CamelTimerCounter", counter)
            .with_header("CamelTimerFiredTime", format!("{time:.3}"));
        // The run is counted before it starts, since a suspension may drop this future just as the
        // run ends.
        *self.done.lock() = (current_start(intake), counter);
        intake.run_alone(tick).await.inspect_err(|_| self.done.lock().1 = counter - 1)
    }
}

fn current_start(intake: &Intake) -> u64 {
    intake.0.activity.workload.starts.load(SeqCst)
}
