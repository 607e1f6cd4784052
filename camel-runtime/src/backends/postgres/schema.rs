//! Making the tables, and checking their version.

use super::database::{Database, column};
use super::{PostgresStore, lock_of};
use crate::CamelError;

const FORMAT: i32 = 1;

pub(super) async fn prepare(database: &Database, may_create: bool) -> Result<(), CamelError> {
    let exists = database.run("SELECT to_regclass('camel_format') IS NOT NULL", &[]).await?;
    if !exists.first().map_or(Ok(false), |row| column(row, 0))? {
        if !may_create {
            return Err(
                database.error("its tables are missing; run the SQL in `PostgresStore::SCHEMA`")
            );
        }
        // `IF NOT EXISTS` alone can fail when two processes start together.
        let lock = lock_of("schema", "", b"");
        let schema = PostgresStore::SCHEMA;
        let script = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({lock}); {schema} COMMIT"
        );
        database.run_script(&script).await?;
    }
    match version(database).await? {
        Some(FORMAT) => Ok(()),
        Some(other) => Err(database.error(format!(
            "its tables have format version {other}, and this build reads version {FORMAT}; upgrade camel-runtime"
        ))),
        None => restore_version(database, may_create).await,
    }
}

async fn version(database: &Database) -> Result<Option<i32>, CamelError> {
    let rows = database.run("SELECT max(version) FROM camel_format", &[]).await?;
    rows.first().map_or(Ok(None), |row| column(row, 0))
}

/// A copy of the tables without their rows lacks the row that holds the version.
async fn restore_version(database: &Database, may_create: bool) -> Result<(), CamelError> {
    let insert = format!("INSERT INTO camel_format VALUES ({FORMAT}) ON CONFLICT DO NOTHING");
    let missing = format!(
        "the table `camel_format` lacks its row, as after `pg_dump --schema-only`; run `{insert}`"
    );
    if !may_create {
        return Err(database.error(missing));
    }
    database.run(&insert, &[]).await.map(drop).map_err(|error| {
        database.error(format!("{missing}, which failed here: {}", error.with_causes()))
    })
}
