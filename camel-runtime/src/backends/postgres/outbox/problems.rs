//! Which of a relay's tasks are failing. Several tasks share each ability of the monitor, and the
//! success of one must not hide the failure of another.

use parking_lot::Mutex;

use crate::CamelError;
use crate::backend::{Ability, SourceMonitor};

#[derive(Clone, Copy)]
pub(super) enum Task {
    Search,
    Take,
    Count,
    Settle,
    Renew,
}

pub(super) struct Problems {
    monitor: SourceMonitor,
    /// Indexed by [`Task`].
    causes: Mutex<[Option<String>; 5]>,
}

impl Problems {
    pub(super) fn new(monitor: SourceMonitor) -> Self {
        Self { monitor, causes: Mutex::default() }
    }

    /// Reports how a task has ended, and passes its result on.
    pub(super) fn note<T>(
        &self,
        task: Task,
        result: Result<T, CamelError>,
    ) -> Result<T, CamelError> {
        self.set(task, result.as_ref().err().map(|error| error.with_causes().to_string()));
        result
    }

    /// Reports why a task fails or, with `None`, that it does not.
    pub(super) fn set(&self, task: Task, cause: Option<String>) {
        let (ability, tasks): (_, &[Task]) = match task {
            Task::Search | Task::Take | Task::Count => {
                (Ability::Receive, &[Task::Search, Task::Take, Task::Count])
            }
            Task::Settle | Task::Renew => (Ability::Acknowledge, &[Task::Settle, Task::Renew]),
        };
        let mut causes = self.causes.lock();
        causes[task as usize] = cause;
        match tasks.iter().find_map(|task| causes[*task as usize].as_ref()) {
            Some(cause) => self.monitor.failed(ability, cause),
            None => self.monitor.recovered(ability),
        }
    }

    /// For a new run of the relay, whose monitor has been emptied.
    pub(super) fn clear(&self) {
        *self.causes.lock() = Default::default();
    }
}
