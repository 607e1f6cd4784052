//! The user's two statements, and what is asked of the query: its rows by key, and their number.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::backend::sql::{JsonBuffer, SqlArgument, SqlStatement};
use crate::backends::postgres::database::{Database, column};
use crate::backends::postgres::sql::runner::Columns;
use crate::backends::postgres::sql::{Runner, columns};
use crate::{BoxError, CamelError, Json, StepLifecycle};

/// An entry of an index has a limit on its size.
pub(super) const MAX_KEY: usize = 512;
/// The most bytes of one row, as JSON.
const MAX_ROW: usize = 16 << 20;
/// Rows are counted up to here, so that counting stays cheap.
const MAX_DEPTH: usize = 10_000;

/// The types whose text is the same on every connection.
const KEY_TYPES: [Type; 8] = [
    Type::INT2,
    Type::INT4,
    Type::INT8,
    Type::NUMERIC,
    Type::TEXT,
    Type::VARCHAR,
    Type::BPCHAR,
    Type::UUID,
];

pub(super) struct Query {
    database: Arc<Database>,
    uri: String,
    key: String,
    /// The query as an item of a `FROM`.
    pub(super) rows: String,
    /// The key of one of `rows`, as bytes.
    pub(super) key_bytes: String,
    as_written: Runner,
    by_keys: Runner,
    pub(super) on_consume: Runner,
    /// The columns that `on_consume` reads, each with its `${..}`.
    consumed_columns: Vec<(&'static str, &'static str)>,
}

/// A row's key, and its JSON or why it has none.
pub(super) type Found = (String, Result<Json, CamelError>);

impl Query {
    pub(super) fn new(
        database: &Arc<Database>,
        uri: String,
        text: &str,
        key: String,
        on_consume: &SqlStatement,
    ) -> Self {
        let rows = format!("({text}) AS polled");
        let column = format!("polled.\"{}\"", key.replace('"', "\"\""));
        // The `numeric` values 1.0 and 1.00 are equal, so they must have one lease. The key's type is not
        // known yet, and `trim_scale` would be refused for text.
        let key_text = format!(
            "CASE WHEN pg_typeof({column}) = 'numeric'::regtype AND strpos({column}::text, '.') > 0
             THEN rtrim(rtrim({column}::text, '0'), '.') ELSE {column}::text END"
        );
        let by_keys = format!("SELECT {key_text}, polled.* FROM {rows} WHERE {column} = ANY ($1)");
        let parameters = on_consume.parameters.iter();
        Self {
            database: Arc::clone(database),
            uri,
            key,
            rows,
            key_bytes: format!("convert_to({key_text}, 'UTF8')"),
            as_written: Runner::new(database, text, Vec::new(), true),
            // Its columns are checked as those of the query.
            by_keys: Runner::new(database, &by_keys, vec!["key"], false),
            on_consume: Runner::of(database, on_consume),
            consumed_columns: parameters.filter_map(|it| Some((it.field?, it.written))).collect(),
        }
    }

    /// The rows that have these keys now, in the query's order.
    pub(super) async fn read(&self, keys: &[&str]) -> Result<Vec<Found>, CamelError> {
        let value = Cow::Owned(serde_json::Value::from(keys).into());
        let mut found = Vec::new();
        let mut buffer = JsonBuffer::new(MAX_ROW);
        let mut on_row = |row: &Row| {
            let key = row.try_get(0).map_err(|error| self.database.failure(&error))?;
            found.push((key, as_json(row, &mut buffer)));
            Ok(())
        };
        self.by_keys.read_in_time(&[SqlArgument { value, is_whole: false }], &mut on_row).await?;
        Ok(found)
    }

    /// How many rows wait, and how many of those have a key that cannot be leased.
    pub(super) async fn count(&self) -> Result<(u64, u64), CamelError> {
        let Self { rows, key_bytes, .. } = self;
        let sql = format!(
            "SELECT count(*), count(*) FILTER (WHERE size IS NULL OR size > {MAX_KEY})
             FROM (SELECT length({key_bytes}) AS size FROM {rows} LIMIT {MAX_DEPTH}) AS counted"
        );
        let answer = self.database.run(&sql, &[]).await?;
        let count =
            |index| answer.first().map_or(Ok(0), |row| column(row, index)).map(i64::unsigned_abs);
        Ok((count(0)?, count(1)?))
    }

    fn check_columns(&self, columns: &Columns) -> Result<(), String> {
        let find = |wanted: &str| columns.iter().find(|(name, _)| name == wanted);
        let names: Vec<String> = columns.iter().map(|(name, _)| format!("`{name}`")).collect();
        let given = format!("the query gives {}", names.join(", "));
        let key = &self.key;
        let Some((_, key_type)) = find(key) else {
            return Err(format!("the `key` is `{key}`, and {given}"));
        };
        if !KEY_TYPES.contains(key_type) {
            return Err(format!(
                "the key `{key}` has the type {}, and must be a whole number, a `numeric`, text or a UUID",
                key_type.name()
            ));
        }
        match self.consumed_columns.iter().find(|(name, _)| find(name).is_none()) {
            Some((_, written)) => Err(format!("`on_consume` reads `{written}`, and {given}")),
            None => Ok(()),
        }
    }
}

fn as_json(row: &Row, buffer: &mut JsonBuffer) -> Result<Json, CamelError> {
    buffer.clear();
    let result = columns::write_object(row, 1, buffer);
    let Some(written) = buffer.written() else {
        let problem = format!("it has more than {} MiB as JSON", MAX_ROW >> 20);
        return Err(CamelError::LimitExceeded(problem.into()));
    };
    result?;
    let text = str::from_utf8(written);
    Ok(Json::from_valid(text.map_err(|_| CamelError::InvalidMessage("it is not UTF-8".into()))?))
}

#[async_trait]
impl StepLifecycle for Query {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        self.check_columns(&self.as_written.prepare().await??)?;
        self.by_keys.prepare().await??;
        self.on_consume.prepare().await??;
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}
