//! What the statements that serve a batch of calls share.
//!
//! Each has the namespace as `$1` and an array of keys as `$2`, and returns a row that starts with
//! the key for each call that it answers. None waits long for one key, which would hold up the
//! others: it leaves that key out, or gives up. Calls that are not answered are then made alone.

use std::collections::HashMap;

use tokio_postgres::types::Type;

use super::NamespaceHandle;
use super::database::{Arguments, column};
use super::driver::Row;
use crate::CamelError;
use crate::backend::Answers;
use crate::backend::durable::index_key;

/// How many batches of messages, of one kind, run at once. More would be smaller, and each statement
/// costs the server as much as dozens of rows do. Fewer would leave calls waiting on a slow network.
pub(super) const MAX_BATCHES: usize = 2;

/// A condition that is always true, and makes the statement give up on a lock that it cannot skip.
pub(super) const WAITS_BRIEFLY: &str =
    "(SELECT set_config('lock_timeout', '100ms', true)) IS NOT NULL";

/// The keys of a batch, as they are stored.
pub(super) struct BatchKeys(pub(super) Vec<Vec<u8>>);

impl BatchKeys {
    pub(super) fn of<'k>(keys: impl IntoIterator<Item = &'k str>) -> Self {
        Self(keys.into_iter().map(index_key).collect())
    }

    /// For each key, what `read` makes of its place in the batch and its row, if it has one.
    pub(super) fn answers<T>(
        &self,
        rows: &[Row],
        read: impl Fn(usize, Option<&Row>) -> Result<Option<T>, CamelError>,
    ) -> Answers<T> {
        let mut by_key: HashMap<&[u8], &Row> = HashMap::with_capacity(rows.len());
        for row in rows {
            by_key.insert(column(row, 0)?, row);
        }
        let answer = |(place, key): (usize, &Vec<u8>)| read(place, by_key.get(&key[..]).copied());
        self.0.iter().enumerate().map(answer).collect()
    }
}

/// The end of an `UPDATE .. FROM` or a `DELETE .. USING` on those rows of `table` that meet
/// `condition` and are not locked. `wanted` names the batch's arrays, and has a column `key`.
///
/// It looks the rows up one by one. Given `key = ANY (..)`, a planner that believes the table to be
/// small reads all of it.
pub(super) fn unlocked_rows(table: &str, wanted: &str, condition: &str) -> String {
    format!(
        "(SELECT wanted.*, one.place FROM {wanted}, LATERAL (
            SELECT ctid AS place FROM {table}
            WHERE namespace = $1 AND key = wanted.key AND {condition} FOR UPDATE SKIP LOCKED
          ) AS one) AS found
         WHERE {table}.ctid = found.place AND namespace = $1 AND {table}.key = found.key
         RETURNING found.key"
    )
}

impl NamespaceHandle {
    /// Runs the statement of a batch, whose arguments from `$3` on are `more`. If the server refuses
    /// it, which one key may have caused, no call is answered.
    pub(super) async fn run_batch<T>(
        &self,
        sql: &str,
        keys: &BatchKeys,
        more: Arguments<'_>,
        read: impl Fn(usize, Option<&Row>) -> Result<Option<T>, CamelError>,
    ) -> Answers<T> {
        let first: Arguments<'_> = &[(&self.namespace, Type::TEXT), (&keys.0, Type::BYTEA_ARRAY)];
        match self.database.run_unless_refused(sql, &[first, more].concat()).await? {
            Some(rows) => keys.answers(&rows, read),
            None => Ok(Vec::new()),
        }
    }
}
