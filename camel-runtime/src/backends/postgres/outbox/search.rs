//! The statements that look for messages. None changes a row, and each reads a bounded number.

use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::types::Type;

use super::Table;
use super::rows::{OUTAGES, RowId};
use crate::CamelError;
use crate::backends::postgres::database::{Arguments, column};
use crate::backends::postgres::driver::Row;

/// How many rows, or lanes, one statement reads.
pub(super) const WINDOW: usize = 1000;

/// Messages that are relayed one at a time: those of a key, or a single one that has no key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lane {
    Key(Arc<[u8]>),
    Alone(i64),
}

/// The oldest message of a lane. It stays the oldest until it is deleted, since a key's positions
/// follow the order of commits.
pub(super) struct Head {
    pub(super) lane: Lane,
    pub(super) row: RowId,
    /// How long until it is worth asking for. It is zero if it can be taken now.
    pub(super) wait: Duration,
}

/// What was found in up to [`WINDOW`] neighbouring rows.
pub(super) struct Window {
    /// The head of every lane that has a row in the window, oldest first.
    pub(super) heads: Vec<Head>,
    /// The position of the last row that was read, if there was any.
    pub(super) edge: Option<i64>,
    pub(super) is_full: bool,
}

/// The statistics of a queue are always stale, and one long key skews them. These settings leave
/// the planner only the index that gives each statement's order.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
    SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0";

const COLUMNS: &str = "position, key, id, owner, available_at";

/// The head of the key `wanted.key`. With `=` in place of `BETWEEN`, the primary key would give the
/// same order, and be searched through every row of the other keys.
fn head_of_key() -> String {
    format!(
        "LATERAL (
           SELECT {COLUMNS} FROM camel_outbox WHERE name = $1 AND key BETWEEN wanted.key AND wanted.key
           ORDER BY key, position LIMIT 1
         ) AS head"
    )
}

/// The columns of a [`Head`]. A relay may hand back what it holds at any time, and an operator may
/// delete or release a row that waits, so no wait is taken at its word for long.
fn head_columns() -> String {
    format!(
        "position, key, id::text, extract(epoch FROM greatest(now(), least(
           available_at,
           now() + CASE WHEN owner NOT LIKE '{OUTAGES}%' THEN interval '1 s' ELSE interval '30 s' END
         )) - now())::float8"
    )
}

impl Table {
    /// The window that follows `position`.
    pub(super) async fn window_after(&self, position: i64) -> Result<Window, CamelError> {
        self.window("position > $2 ORDER BY position", "max", position).await
    }

    /// The window that ends at `position`. Its edge is its oldest row.
    pub(super) async fn window_up_to(&self, position: i64) -> Result<Window, CamelError> {
        self.window("position <= $2 ORDER BY position DESC", "min", position).await
    }

    async fn window(&self, range: &str, edge: &str, position: i64) -> Result<Window, CamelError> {
        let sql = format!(
            "WITH seen AS MATERIALIZED (
               SELECT {COLUMNS} FROM camel_outbox WHERE name = $1 AND {range} LIMIT {WINDOW}
             ), heads AS (
               SELECT * FROM seen WHERE key IS NULL
               UNION ALL
               SELECT head.* FROM (SELECT DISTINCT key FROM seen WHERE key IS NOT NULL) AS wanted, {}
             )
             SELECT {}, edge, is_full
             FROM (SELECT {edge}(position) AS edge, count(*) = {WINDOW} AS is_full FROM seen) AS bounds
             LEFT JOIN heads ON true",
            head_of_key(),
            head_columns()
        );
        let rows = self.read(&sql, &[(&position, Type::INT8)]).await?;
        let (edge, is_full) = match rows.first() {
            Some(row) => (column(row, 4)?, column(row, 5)?),
            None => (None, false),
        };
        let heads = if edge.is_some() { heads(&rows)? } else { Vec::new() };
        Ok(Window { heads, edge, is_full })
    }

    /// The heads of those lanes that still have a message, oldest first.
    pub(super) async fn heads_of(&self, lanes: &[Lane]) -> Result<Vec<Head>, CamelError> {
        let mut keys: Vec<&[u8]> = Vec::new();
        let mut positions = Vec::new();
        for lane in lanes {
            match lane {
                Lane::Key(key) => keys.push(key),
                Lane::Alone(position) => positions.push(*position),
            }
        }
        let sql = format!(
            "SELECT {} FROM (
               SELECT head.* FROM unnest($2) AS wanted (key), {}
               UNION ALL
               SELECT head.* FROM unnest($3) AS wanted (position), LATERAL (
                 SELECT {COLUMNS} FROM camel_outbox WHERE name = $1 AND position = wanted.position LIMIT 1
               ) AS head WHERE head.key IS NULL
             ) AS heads",
            head_columns(),
            head_of_key()
        );
        heads(
            &self.read(&sql, &[(&keys, Type::BYTEA_ARRAY), (&positions, Type::INT8_ARRAY)]).await?,
        )
    }

    /// Runs a query, in which `$1` is the outbox's name, under the settings of [`BEGIN`].
    pub(super) async fn read(
        &self,
        sql: &str,
        more: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        let name: Arguments<'_> = &[(&self.name, Type::TEXT)];
        let arguments = [name, more].concat();
        let connection = self.database.connection(&self.database.statements).await?;
        let rows = self.database.answer(connection.read_between(BEGIN, sql, &arguments)).await?;
        connection.note_idle();
        Ok(rows)
    }
}

fn heads(rows: &[Row]) -> Result<Vec<Head>, CamelError> {
    let head = |row: &Row| {
        let position = column(row, 0)?;
        let key: Option<&[u8]> = column(row, 1)?;
        Ok(Head {
            lane: key.map_or(Lane::Alone(position), |key| Lane::Key(key.into())),
            row: RowId { position, id: column::<&str>(row, 2)?.into() },
            wait: Duration::try_from_secs_f64(column(row, 3)?).unwrap_or_default(),
        })
    };
    let mut heads = rows.iter().map(head).collect::<Result<Vec<_>, CamelError>>()?;
    heads.sort_unstable_by_key(|head| head.row.position);
    Ok(heads)
}
