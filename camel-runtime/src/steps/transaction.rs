//! `transaction`: a block in one database transaction, with no idempotent key.

use std::sync::Arc;
use std::time::Duration;

use super::idempotent_consumer::transactional::{run_in, run_joined};
use super::{Step, StepResult};
use crate::backends::postgres::sql::{SqlDatabase, uri_of};
use crate::endpoint::Stubs;
use crate::repository::{DatabaseId, Transaction};
use crate::settle::{Restore, Scope};
use crate::setup::Resolved;
use crate::{CamelError, DatabaseStub, Exchange, Setup, Text};

/// Runs its block in one transaction on the `PostgresStore` that is registered as `connection`. It
/// commits at the end of the block, and rolls back if an error leaves it.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! {
///     from("direct:in").transaction("postgres") {
///         .sql("INSERT INTO orders VALUES (${body.id})")
///         .to("outbox:ordered")
///     }
/// };
/// ```
pub fn transaction<S: Step>(connection: Text, block: S) -> InTransaction<S> {
    let lease = Duration::from_secs(30);
    InTransaction { connection, lease, block, database: Resolved::pending() }
}

pub struct InTransaction<S> {
    connection: Text,
    lease: Duration,
    block: S,
    database: Resolved<Database>,
}

enum Database {
    Postgres(SqlDatabase),
    Stub(DatabaseStub),
}

impl Database {
    fn find(name: &str, setup: &mut Setup) -> Result<Self, CamelError> {
        if let Some(stub) = setup.database_stub(name) {
            return Ok(Self::Stub(stub));
        }
        let statements = setup.resources.shared::<Stubs>().get(&uri_of(name));
        if statements.is_some() && !setup.has_connection(name) {
            return Err(CamelError::configuration(format!(
                "the statements of `{name}` are stubbed, but a transaction needs a database; call `context.stub_database(\"{name}\")` too"
            )));
        }
        SqlDatabase::find(name, setup).map(Self::Postgres)
    }

    fn id(&self) -> DatabaseId {
        match self {
            Self::Postgres(database) => database.id(),
            Self::Stub(stub) => stub.id(),
        }
    }

    async fn begin(&self, lease: Duration) -> Result<Arc<dyn Transaction>, CamelError> {
        match self {
            Self::Postgres(database) => database.begin(lease).await,
            Self::Stub(stub) => Ok(stub.begin()),
        }
    }
}

impl<S: Step> InTransaction<S> {
    /// How long the server keeps the transaction of a process that has gone silent. The default is 30
    /// seconds.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    async fn run_block(&self, exchange: &mut Exchange) -> StepResult {
        if let Some(mark) = exchange.mark_transaction() {
            return run_joined(Some(mark), &self.block, exchange).await;
        }
        let transaction = self.database.get()?.begin(self.lease).await?;
        let scope = Scope::open(exchange, Restore::Nothing);
        let mut scope = scope.in_transaction_before_handlers(Arc::clone(&transaction));
        run_in(&transaction, &self.block, &mut scope).await
    }
}

impl<S: Step> Step for InTransaction<S> {
    const RUNS_USER_CODE: bool = true;

    fn prepare(&mut self, setup: &mut Setup) {
        if self.lease < Duration::from_millis(1) {
            setup.fault("`lease` must be at least 1ms");
        }
        let database = Database::find(&self.connection, setup);
        self.database.set(setup.check(database));
        let id = self.database.get().ok().map(Database::id);
        if let Some(id) = id {
            setup.write_to(
                id,
                "it is on another `PostgresStore`, so the two would not commit together",
            );
        }
        setup.in_transaction(id, |setup| self.block.prepare(setup));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        Box::pin(self.run_block(exchange)).await
    }
}
