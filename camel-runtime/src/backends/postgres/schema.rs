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
    let versions = database.run("SELECT coalesce(max(version), 0) FROM camel_format", &[]).await?;
    match versions.first().map_or(Ok(0), |row| column(row, 0))? {
        FORMAT => Ok(()),
        other => Err(database.error(format!(
            "its tables have format version {other}, and this build reads version {FORMAT}; upgrade camel-runtime"
        ))),
    }
}
