//! The statements that take a row, renew its lease, and settle it.
//!
//! Each looks its rows up one by one and changes them by `ctid`. Given `position = ANY (..)`, a
//! planner that believes the outbox to be small reads all of it.

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::Table;
use super::problems::{Problems, Task};
use super::taken::{Outcome, Settlement};
use crate::backend::lease::Renew;
use crate::backend::settler::Settle;
use crate::backends::postgres::database::{Arguments, column};
use crate::backends::postgres::signed_millis;
use crate::{BoxError, CamelError, LeaseOwner};

/// While a row waits, its `owner` is this and the number of outages that it has met in a row. So
/// its backoff is shared by all relays, and needs no column of its own.
pub(super) const OUTAGES: &str = "outages ";

/// A position alone is not enough: it is used again after the table is made anew, or a failover.
#[derive(Clone)]
pub(super) struct RowId {
    pub(super) position: i64,
    pub(super) id: Arc<str>,
}

/// A row that has just been taken.
pub(super) struct TakenRow {
    /// Its place among the candidates.
    pub(super) index: usize,
    pub(super) outages: u32,
    pub(super) failures: i32,
    pub(super) message: Vec<u8>,
}

/// The rows of an outbox, as one relay changes them.
pub(super) struct Rows {
    table: Table,
    owner: String,
    problems: Arc<Problems>,
    /// A renewal gives a row a new `ctid`, so a settlement that ran beside it would miss the row.
    changing: tokio::sync::Mutex<()>,
}

/// The rows that `$3` and `$4` name. `number` counts them from 1.
const WANTED: &str = "unnest($3, $4) WITH ORDINALITY AS wanted (position, id, number)";
const IS_WANTED: &str = "name = $1 AND position = wanted.position AND id = wanted.id::uuid";
const IS_FOUND: &str = "camel_outbox.ctid = found.ctid AND camel_outbox.id = found.id";

impl Rows {
    pub(super) fn new(table: Table, problems: Arc<Problems>) -> Self {
        let owner = LeaseOwner::unique().to_string();
        Self { table, owner, problems, changing: tokio::sync::Mutex::default() }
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
               SELECT number, locked.* FROM {WANTED}, LATERAL (
                 SELECT ctid, id, owner FROM camel_outbox WHERE {IS_WANTED} AND available_at <= now()
                 FOR UPDATE SKIP LOCKED
               ) AS locked LIMIT {count}
             )
             UPDATE camel_outbox SET owner = $2, available_at = now() + $5 * interval '1 ms'
             FROM found WHERE {IS_FOUND} RETURNING number, found.owner, failures, message"
        );
        let rows = self.run(&sql, candidates, &[(&signed_millis(lease), Type::INT8)]).await?;
        let taken = |row: Row| {
            let owner: Option<&str> = column(&row, 1)?;
            let outages = owner.and_then(|owner| owner.strip_prefix(OUTAGES)?.parse().ok());
            Ok(TakenRow {
                index: index_of(&row)?,
                outages: outages.unwrap_or(0),
                failures: column(&row, 2)?,
                message: column(&row, 3)?,
            })
        };
        let mut all = rows.into_iter().map(taken).collect::<Result<Vec<_>, CamelError>>()?;
        all.sort_unstable_by_key(|row| row.index);
        Ok(all)
    }

    /// Applies `change`, which ends where its join begins, to those of `ids` that this relay still
    /// owns. It returns which those were.
    async fn change_own(
        &self,
        change: &str,
        ids: &[&RowId],
        more: Arguments<'_>,
    ) -> Result<Vec<bool>, CamelError> {
        let mut are_own = vec![false; ids.len()];
        if ids.is_empty() {
            return Ok(are_own);
        }
        let sql = format!(
            "WITH found AS MATERIALIZED (
               SELECT number, one.* FROM {WANTED}, LATERAL (
                 SELECT ctid, id FROM camel_outbox WHERE {IS_WANTED} LIMIT 1
               ) AS one
             )
             {change} found WHERE {IS_FOUND} AND owner = $2 RETURNING number"
        );
        let _turn = self.changing.lock().await;
        for row in self.run(&sql, ids, more).await? {
            if let Some(is_own) = are_own.get_mut(index_of(&row)?) {
                *is_own = true;
            }
        }
        Ok(are_own)
    }

    async fn run(
        &self,
        sql: &str,
        ids: &[&RowId],
        more: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        let (positions, ids): (Vec<i64>, Vec<&str>) =
            ids.iter().map(|row| (row.position, &*row.id)).unzip();
        let first: Arguments<'_> = &[
            (&self.table.name, Type::TEXT),
            (&self.owner, Type::TEXT),
            (&positions, Type::INT8_ARRAY),
            (&ids, Type::TEXT_ARRAY),
        ];
        self.table.database.run(sql, &[first, more].concat()).await
    }

    /// A row that another relay has taken is left to it. Deleting it would let the next of its key
    /// start while that relay may still be working on this one.
    async fn delete_or_release(&self, batch: &[Settlement]) -> Result<Vec<bool>, CamelError> {
        const RELEASE: &str = "
            UPDATE camel_outbox SET owner = ($5)[number], available_at = now() + ($6)[number] * interval '1 ms',
              failures = least(failures::int8 + ($7)[number]::int, 2147483647)
            FROM";
        let (mut done, mut released) = (Vec::new(), Vec::new());
        let (mut owners, mut waits, mut attempts) = (Vec::new(), Vec::new(), Vec::new());
        for Settlement { row, outcome, .. } in batch {
            let Outcome::HandedBack { wait, outages, is_attempt, .. } = *outcome else {
                done.push(row);
                continue;
            };
            released.push(row);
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
            self.change_own("DELETE FROM camel_outbox USING", &done, &[]).await?.into_iter();
        let mut released = self.change_own(RELEASE, &released, details).await?.into_iter();
        let answer = |settlement: &Settlement| match settlement.outcome {
            Outcome::Acknowledged => deleted.next(),
            Outcome::HandedBack { .. } => released.next(),
        };
        Ok(batch.iter().filter_map(answer).collect())
    }
}

impl Renew for Rows {
    type Id = RowId;

    async fn renew(&self, ids: &[RowId], duration: Duration) -> Result<Vec<bool>, BoxError> {
        const RENEW: &str =
            "UPDATE camel_outbox SET available_at = now() + $5 * interval '1 ms' FROM";
        let ids: Vec<&RowId> = ids.iter().collect();
        let renewed = self.change_own(RENEW, &ids, &[(&signed_millis(duration), Type::INT8)]).await;
        Ok(self.problems.note(Task::Renew, renewed)?)
    }
}

impl Settle for Rows {
    type Item = Settlement;

    async fn settle(&self, batch: &[Settlement]) -> Result<Vec<bool>, BoxError> {
        Ok(self.problems.note(Task::Settle, self.delete_or_release(batch).await)?)
    }
}

fn index_of(row: &Row) -> Result<usize, CamelError> {
    Ok(usize::try_from(column::<i64>(row, 0)? - 1).unwrap_or(usize::MAX))
}
