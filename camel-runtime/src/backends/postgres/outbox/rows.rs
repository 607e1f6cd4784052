//! The statements that take a row, renew its lease, and settle it.
//!
//! Each looks its rows up one by one and changes them by `ctid`. Given `position = ANY (..)`, a
//! planner that believes the outbox to be small reads all of it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_postgres::types::Type;

use super::Table;
use super::problems::{Problems, Task};
use super::taken::{Outcome, Settlement};
use crate::backend::lease::{Renew, Renewal};
use crate::backend::settler::{Answer, Settle};
use crate::backends::postgres::database::{Arguments, column};
use crate::backends::postgres::driver::Row;
use crate::backends::postgres::signed_millis;
use crate::{BoxError, CamelError, LeaseOwner};

/// While a row waits, its `owner` is this and the number of outages that it has met in a row. So
/// its backoff is shared by all relays, and needs no column of its own.
pub(super) const OUTAGES: &str = "outages ";

/// Another relay's take can lock a row of ours for a moment. These are the waits for that to pass.
const LOCK_WAITS: [Duration; 4] = [
    Duration::from_millis(5),
    Duration::from_millis(25),
    Duration::from_millis(100),
    Duration::from_millis(400),
];
const LOCKED: &str = "a row of the outbox is locked by another transaction, or a trigger skips it";

/// A position alone is not enough: it is used again after the table is made anew, or a failover.
#[derive(Clone)]
pub(super) struct RowId {
    pub(super) position: i64,
    pub(super) id: Arc<str>,
}

/// A row under one lease. Each take has an owner of its own, so that a settlement which is left from
/// an earlier take cannot touch a row that the same relay has taken again.
#[derive(Clone)]
pub(super) struct LeasedRow {
    pub(super) row: RowId,
    pub(super) owner: Arc<str>,
}

/// What became of a change to a leased row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Made,
    /// The row is still ours, but is locked.
    Skipped,
    /// The row has another owner, or is gone.
    Lost,
}

/// A row that has just been taken.
pub(super) struct TakenRow {
    /// Its place among the candidates.
    pub(super) index: usize,
    pub(super) owner: Arc<str>,
    pub(super) outages: u32,
    pub(super) failures: i32,
    pub(super) message: Vec<u8>,
}

/// The rows of an outbox, as one relay changes them.
pub(super) struct Rows {
    table: Table,
    problems: Arc<Problems>,
    /// A renewal gives a row a new `ctid`, so a settlement that ran beside it would miss the row.
    changing: tokio::sync::Mutex<()>,
}

/// The rows that `$3` and `$4` name, and their owners. `number` counts them from 1.
const WANTED: &str =
    "unnest($2, $3, $4) WITH ORDINALITY AS wanted (our_owner, position, id, number)";
const IS_WANTED: &str = "name = $1 AND position = wanted.position AND id = wanted.id::uuid";
const IS_FOUND: &str = "camel_outbox.ctid = found.ctid AND camel_outbox.id = found.id";

impl Rows {
    pub(super) fn new(table: Table, problems: Arc<Problems>) -> Self {
        Self { table, problems, changing: tokio::sync::Mutex::default() }
    }

    /// Leases the first `count` of the candidates that are still to be had, and returns them in that
    /// order.
    pub(super) async fn take(
        &self,
        candidates: &[&RowId],
        count: usize,
        lease: Duration,
    ) -> Result<Vec<TakenRow>, CamelError> {
        let sql = format!(
            "WITH found AS MATERIALIZED (
               SELECT number, our_owner, locked.* FROM {WANTED}, LATERAL (
                 SELECT ctid, id, owner FROM camel_outbox WHERE {IS_WANTED} AND available_at <= now()
                 FOR UPDATE SKIP LOCKED
               ) AS locked LIMIT {count}
             )
             UPDATE camel_outbox SET owner = our_owner, available_at = now() + $5 * interval '1 ms'
             FROM found WHERE {IS_FOUND} RETURNING number, found.owner, failures, message"
        );
        let our_owner: Arc<str> = LeaseOwner::unique().to_string().into();
        let wanted = candidates.iter().map(|row| (*row, &*our_owner));
        let rows = self.run(&sql, wanted, &[(&signed_millis(lease), Type::INT8)]).await?;
        let taken = |row: Row| {
            let owner: Option<&str> = column(&row, 1)?;
            let outages = owner.and_then(|owner| owner.strip_prefix(OUTAGES)?.parse().ok());
            Ok(TakenRow {
                index: index_of(&row)?,
                owner: Arc::clone(&our_owner),
                outages: outages.unwrap_or(0),
                failures: column(&row, 2)?,
                message: column(&row, 3)?,
            })
        };
        let mut all = rows.into_iter().map(taken).collect::<Result<Vec<_>, CamelError>>()?;
        all.sort_unstable_by_key(|row| row.index);
        Ok(all)
    }

    /// Applies `change`, which ends where its join begins, to those of `rows` that are still ours. It
    /// waits for no row's lock, which would hold up all the others.
    async fn change_own(
        &self,
        change: &str,
        rows: &[&LeasedRow],
        more: Arguments<'_>,
    ) -> Result<Vec<Change>, CamelError> {
        let mut changes = vec![Change::Lost; rows.len()];
        if rows.is_empty() {
            return Ok(changes);
        }
        let own = format!(
            "SELECT ctid, id FROM camel_outbox WHERE {IS_WANTED} AND owner = our_owner LIMIT 1"
        );
        let sql = format!(
            "WITH found AS MATERIALIZED (
               SELECT number, one.* FROM {WANTED}, LATERAL ({own} FOR UPDATE SKIP LOCKED) AS one
             ), changed AS ({change} found WHERE {IS_FOUND} RETURNING number)
             SELECT number, true FROM changed
             UNION ALL
             SELECT number, false FROM {WANTED}, LATERAL ({own}) AS one
             WHERE number NOT IN (SELECT number FROM changed)"
        );
        let wanted = rows.iter().map(|leased| (&leased.row, &*leased.owner));
        let _turn = self.changing.lock().await;
        for row in self.run(&sql, wanted, more).await? {
            if let Some(change) = changes.get_mut(index_of(&row)?) {
                *change = if column(&row, 1)? { Change::Made } else { Change::Skipped };
            }
        }
        Ok(changes)
    }

    async fn run(
        &self,
        sql: &str,
        wanted: impl Iterator<Item = (&RowId, &str)>,
        more: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        let (owners, positions, ids): (Vec<&str>, Vec<i64>, Vec<&str>) =
            wanted.map(|(row, owner)| (owner, row.position, &*row.id)).collect();
        let first: Arguments<'_> = &[
            (&self.table.name, Type::TEXT),
            (&owners, Type::TEXT_ARRAY),
            (&positions, Type::INT8_ARRAY),
            (&ids, Type::TEXT_ARRAY),
        ];
        self.table.database.run(sql, &[first, more].concat()).await
    }

    /// A row that another relay has taken is left to it. Deleting it would let the next of its key
    /// start while that relay may still be working on this one.
    async fn delete_or_release(&self, batch: &[&Settlement]) -> Vec<Result<Change, CamelError>> {
        const RELEASE: &str = "
            UPDATE camel_outbox SET owner = ($5)[number], available_at = now() + ($6)[number] * interval '1 ms',
              failures = least(failures::int8 + ($7)[number]::int, 2147483647)
            FROM";
        let (mut done, mut released) = (Vec::new(), Vec::new());
        let (mut owners, mut waits, mut attempts) = (Vec::new(), Vec::new(), Vec::new());
        for Settlement { leased, outcome, .. } in batch {
            let Outcome::HandedBack { wait, outages, is_attempt, .. } = *outcome else {
                done.push(leased);
                continue;
            };
            released.push(leased);
            owners.push((outages > 0).then(|| format!("{OUTAGES}{outages}")));
            waits.push(if wait.is_zero() { 0 } else { signed_millis(wait) + 1 });
            attempts.push(is_attempt);
        }
        let details: Arguments<'_> = &[
            (&owners, Type::TEXT_ARRAY),
            (&waits, Type::INT8_ARRAY),
            (&attempts, Type::BOOL_ARRAY),
        ];
        let mut deleted =
            self.change_own("DELETE FROM camel_outbox USING", &done, &[]).await.map(Vec::into_iter);
        let mut released = self.change_own(RELEASE, &released, details).await.map(Vec::into_iter);
        let change = |settlement: &&Settlement| {
            let changes = match settlement.outcome {
                Outcome::Acknowledged => &mut deleted,
                Outcome::HandedBack { .. } => &mut released,
            };
            changes.as_mut().map(Iterator::next).map_err(|error| error.clone()).transpose()
        };
        batch.iter().filter_map(change).collect()
    }
}

impl Renew for Rows {
    type Id = LeasedRow;

    async fn renew(
        &self,
        rows: &[LeasedRow],
        duration: Duration,
    ) -> Result<Vec<Renewal>, BoxError> {
        const RENEW: &str =
            "UPDATE camel_outbox SET available_at = now() + $5 * interval '1 ms' FROM";
        let rows: Vec<&LeasedRow> = rows.iter().collect();
        let changes =
            self.change_own(RENEW, &rows, &[(&signed_millis(duration), Type::INT8)]).await;
        let renewal = |change| match change {
            Change::Made => Renewal::Renewed,
            Change::Skipped => Renewal::Skipped,
            Change::Lost => Renewal::Lost,
        };
        Ok(self.problems.note(Task::Renew, changes)?.into_iter().map(renewal).collect())
    }
}

impl Settle for Rows {
    type Item = Settlement;

    async fn settle(&self, batch: &[Settlement], is_retry: bool) -> Result<Vec<Answer>, BoxError> {
        let mut answers = vec![Ok(false); batch.len()];
        let mut open: Vec<usize> = (0..batch.len()).collect();
        let mut waits = LOCK_WAITS.into_iter();
        loop {
            let settlements: Vec<_> = open.iter().map(|index| &batch[*index]).collect();
            let changes = self.delete_or_release(&settlements).await;
            for (index, change) in std::mem::take(&mut open).into_iter().zip(changes) {
                answers[index] = match change {
                    Ok(Change::Made) => Ok(true),
                    Ok(Change::Lost) => Ok(false),
                    Ok(Change::Skipped) => {
                        open.push(index);
                        Err(LOCKED.to_owned())
                    }
                    Err(error) => Err(error.with_causes().to_string()),
                };
            }
            match waits.next() {
                Some(wait) if !is_retry && !open.is_empty() => sleep(wait).await,
                _ => return Ok(answers),
            }
        }
    }

    fn report(&self, failure: Option<&str>) {
        self.problems.set(Task::Settle, failure.map(str::to_owned));
    }
}

/// The place that a row's first column gives, which counts from 1.
pub(super) fn index_of(row: &Row) -> Result<usize, CamelError> {
    Ok(usize::try_from(column::<i64>(row, 0)? - 1).unwrap_or(usize::MAX))
}
