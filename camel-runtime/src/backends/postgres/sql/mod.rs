//! The user's own SQL: the statements of `sql`, the transactions of `transaction`, and `sql:` sources.

mod arguments;
mod columns;
mod runner;
mod session;
pub(crate) mod source;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
pub(crate) use runner::Runner;
pub(super) use session::Prepared;

use super::PostgresStore;
use super::database::Database;
use super::transaction::{OpenTransaction, begin_sql};
use crate::backend::sql::SqlStatement;
use crate::backend::{DatabaseId, Transaction};
use crate::{BoxError, CamelError, Setup, StepLifecycle};

/// sqlx sends every parameter in binary, and these statements need the server to read text.
const NOT_ON_SQLX: &str = "`sql` and `sql:` cannot run on a store that is on a pool of sqlx; \
    use `exchange.sqlx_transaction()` in a `process`, or give them a `connection` from `PostgresStore::connect`";

/// What stubs, errors and diagrams call the statements on a connection.
pub(crate) fn uri_of(connection: &str) -> String {
    format!("sql:{connection}")
}

fn refuse_sqlx(database: &Database) -> Result<(), CamelError> {
    if database.driver.is_own() { Ok(()) } else { Err(CamelError::configuration(NOT_ON_SQLX)) }
}

/// A registered [`PostgresStore`], as a step uses it.
pub(crate) struct SqlDatabase {
    database: Arc<Database>,
    /// `sql:` and the name of the connection.
    uri: String,
}

/// The databases that the context's steps use, so that health asks each of them once.
#[derive(Default)]
struct InUse(Mutex<Vec<Arc<SqlDatabase>>>);

impl SqlDatabase {
    pub(crate) fn find(connection: &str, setup: &mut Setup) -> Result<Self, CamelError> {
        let store = setup.connection::<PostgresStore>(connection)?;
        let make = || Self { database: Arc::clone(&store.database), uri: uri_of(connection) };
        let in_use = setup.shared::<InUse>();
        let mut in_use = in_use.0.lock();
        let known = in_use.iter().find(|known| known.id() == store.database.id).cloned();
        setup.register_lifecycle(known.unwrap_or_else(|| {
            let new = Arc::new(make());
            in_use.push(Arc::clone(&new));
            new
        }));
        Ok(make())
    }

    /// As [`Self::find`], for a step that has a statement.
    pub(crate) fn for_statements(connection: &str, setup: &mut Setup) -> Result<Self, CamelError> {
        let found = Self::find(connection, setup)?;
        refuse_sqlx(&found.database).map(|()| found)
    }

    pub(crate) fn id(&self) -> DatabaseId {
        self.database.id
    }

    /// Has `start()` prepare the statement, and give the names of its columns to `check` if its rows
    /// are wanted. `place` says where it is written.
    pub(crate) fn prepare_at_start(
        &self,
        statement: &SqlStatement,
        place: String,
        check: impl Fn(&[&str]) -> Result<(), String> + Send + Sync + 'static,
        setup: &mut Setup,
    ) -> Arc<Runner> {
        let runner = Arc::new(Runner::of(&self.database, statement));
        setup.register_lifecycle(Arc::new(Preparation {
            uri: self.uri.clone(),
            place,
            runner: Arc::clone(&runner),
            check,
        }));
        runner
    }

    /// Opens a transaction, which the server ends if this process is silent for `lease`.
    pub(crate) async fn begin(&self, lease: Duration) -> Result<Arc<dyn Transaction>, CamelError> {
        let database = &self.database;
        let connection = database.connection(&database.transactions).await?;
        let process = database.answer(connection.begin_block(&begin_sql(lease))).await?;
        Ok(Arc::new(OpenTransaction::new(Arc::clone(database), connection, process, lease)))
    }
}

#[async_trait]
impl StepLifecycle for SqlDatabase {
    fn name(&self) -> &str {
        &self.uri
    }

    async fn check(&self) -> Result<(), BoxError> {
        self.database.run("SELECT", &[]).await?;
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

struct Preparation<C> {
    uri: String,
    place: String,
    runner: Arc<Runner>,
    check: C,
}

#[async_trait]
impl<C> StepLifecycle for Preparation<C>
where
    C: Fn(&[&str]) -> Result<(), String> + Send + Sync + 'static,
{
    fn name(&self) -> &str {
        &self.uri
    }

    async fn start(&self) -> Result<(), BoxError> {
        let checked = self.runner.prepare().await?.and_then(|columns| {
            let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
            (self.check)(&names)
        });
        Ok(checked.map_err(|problem| format!("{}: {problem}", self.place))?)
    }

    async fn shutdown(&self) -> Result<(), BoxError> {
        Ok(())
    }
}
