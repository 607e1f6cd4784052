//! Which savepoints a transaction needs, and their SQL.

use std::fmt::Write;

/// A mark is a point that a step may roll back to. It gets a savepoint only when the transaction is
/// next used, and marks that get one at the same time share it.
#[derive(Default)]
pub(super) struct Savepoints {
    marks: Vec<Option<u64>>,
    made: u64,
    /// The outermost savepoint that no mark needs any more. If it were not released, savepoints
    /// would nest without end.
    unneeded: Option<u64>,
}

impl Savepoints {
    pub(super) fn mark(&mut self) -> usize {
        self.marks.push(None);
        self.marks.len() - 1
    }

    /// The SQL that rolls back to a mark, or `None` if the transaction has not been used since the
    /// mark.
    pub(super) fn rollback_to(&mut self, depth: usize) -> Option<String> {
        let savepoint = (*self.marks.get(depth)?)?;
        self.unneeded = None;
        Some(format!("ROLLBACK TO camel_{savepoint}"))
    }

    /// The SQL that must run before the transaction is next used. It may be empty.
    pub(super) fn due(&mut self) -> String {
        let mut sql = String::new();
        if self.marks.last() == Some(&None) {
            if let Some(unneeded) = self.unneeded.take() {
                _ = write!(sql, "RELEASE camel_{unneeded}; ");
            }
            self.made += 1;
            self.marks
                .iter_mut()
                .filter(|mark| mark.is_none())
                .for_each(|mark| *mark = Some(self.made));
            _ = write!(sql, "SAVEPOINT camel_{}", self.made);
        }
        sql
    }

    pub(super) fn forget(&mut self, depth: usize) {
        let forgotten = self.marks.split_off(depth.min(self.marks.len()));
        let unneeded = forgotten
            .into_iter()
            .flatten()
            .find(|savepoint| !self.marks.contains(&Some(*savepoint)));
        self.unneeded = unneeded.into_iter().chain(self.unneeded).min();
    }
}
