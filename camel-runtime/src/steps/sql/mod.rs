//! `sql`: one statement, whose `${..}` are bound parameters.

mod row_type;
mod stubbed;

use std::sync::Arc;

use row_type::RowType;
use serde::de::DeserializeOwned;

use super::{Step, StepResult};
use crate::backend::sql::{RowLimits, SqlRows, SqlStatement};
use crate::backends::postgres::sql::{Runner, SqlDatabase, uri_of};
use crate::endpoint::Stubs;
use crate::engine::window::Shared;
use crate::message::HeaderName;
use crate::setup::{Address, Fact, Resolved, SendFact};
use crate::typed::{BodyValue, Witness};
use crate::{Body, CamelError, Exchange, Json, MockEndpoint, Setup, Text};

const ROW_COUNT: &str = "CamelSqlRowCount";
const HELD_UP: &str = "the statement of a handler or a dead letter took longer than the store's `timeout`. It may have waited for a \
    row that the failed block has locked, whose transaction is still open; put a `do_try` around that block, \
    and the statement in its `do_catch`";
const NO_TRANSACTION: &str = "this statement makes a setting that ends with its transaction, so here it would do \
    nothing; put it inside `.transaction(\"postgres\") { .. }`, with the statements that need it";
const OTHER_STORE: &str =
    "its `connection` is not the `PostgresStore` of the block, or a clone of it";

/// Runs one statement on `PostgreSQL`. Each `${..}` is a bound parameter. Rows become the body, as a
/// JSON array or as the type `into`, and the header `CamelSqlRowCount` counts them.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let route = route! { from("direct:in").sql("INSERT INTO orders VALUES (${body.id}, ${body.total})") };
/// ```
#[must_use]
pub fn sql(statement: SqlStatement) -> SqlStep {
    SqlStep {
        statement,
        connection: Text::from_static("postgres"),
        limits: RowLimits { max_rows: 10_000, max_size: 16 << 20, as_values: false },
        row_type: None,
        row_count: HeaderName::new(Text::from_static(ROW_COUNT)),
        server: Resolved::pending(),
    }
}

pub struct SqlStep {
    statement: SqlStatement,
    connection: Text,
    limits: RowLimits,
    row_type: Option<RowType>,
    row_count: HeaderName,
    server: Resolved<Server>,
}

enum Server {
    Postgres(Arc<Runner>),
    Stub(MockEndpoint),
}

impl SqlStep {
    /// The name under which a `PostgresStore` is registered. The default is `"postgres"`.
    #[must_use]
    pub fn connection(self, connection: Text) -> Self {
        Self { connection, ..self }
    }

    /// The type of the new body: `Row` for exactly one row, `Option<Row>` or `Vec<Row>`.
    #[must_use]
    pub fn into_type<T: BodyValue + DeserializeOwned>(mut self, _: Witness<T>) -> Self {
        let row_type = RowType::of::<T>();
        self.statement.gives_rows = true;
        self.limits.as_values = row_type.is_value();
        Self { row_type: Some(row_type), ..self }
    }

    /// More rows than this are an error. The default is 10,000.
    #[must_use]
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { limits: RowLimits { max_rows, ..self.limits }, ..self }
    }

    /// More bytes of rows than this, as JSON, are an error. The default is 16 MiB.
    #[must_use]
    pub fn max_size(self, max_size: usize) -> Self {
        Self { limits: RowLimits { max_size, ..self.limits }, ..self }
    }

    fn find_server(&self, uri: &str, setup: &mut Setup) -> Result<Server, CamelError> {
        let stubbed_database = setup.database_stub(&self.connection);
        if let Some(stub) = setup.resources.shared::<Stubs>().as_sink(uri) {
            if let Some(database) = stubbed_database {
                setup.write_to(database.id(), OTHER_STORE);
            }
            return Ok(Server::Stub(stub));
        }
        if stubbed_database.is_some() {
            return Err(CamelError::configuration(format!(
                "the database `{}` is a stub, so its statements need one too; call `context.stub(\"{uri}\")`",
                self.connection
            )));
        }
        let database = SqlDatabase::for_statements(&self.connection, setup)?;
        setup.write_to(database.id(), OTHER_STORE);
        let place = setup.position.location.in_route(setup.route_id());
        let row_type = self.row_type;
        let check = move |columns: &[&str]| row_type.map_or(Ok(()), |it| it.check(columns));
        Ok(Server::Postgres(database.prepare_at_start(&self.statement, place, check, setup)))
    }

    async fn execute(&self, exchange: &mut Exchange) -> Result<(), CamelError> {
        if self.statement.needs_transaction && exchange.open_transaction().is_none() {
            return Err(CamelError::configuration(NO_TRANSACTION));
        }
        if self.statement.may_write {
            exchange.note_send_in_replay();
        }
        exchange.note_sent();
        let mut rows = self.statement.gives_rows.then(|| SqlRows::new(self.limits));
        let count = {
            let arguments = self.statement.arguments(exchange)?;
            let transaction = exchange.open_transaction().map(|open| &**open);
            match self.server.get()? {
                Server::Postgres(runner) if exchange.holds_up_transaction() => {
                    let running = runner.run_into(transaction, &arguments, rows.as_mut());
                    Box::pin(tokio::time::timeout(runner.timeout(), running))
                        .await
                        .map_err(|_| CamelError::TimedOut(HELD_UP.into()))??
                }
                Server::Postgres(runner) => {
                    runner.run_into(transaction, &arguments, rows.as_mut()).await?
                }
                Server::Stub(stub) => {
                    let call = stubbed::Call { stub, step: self, transaction };
                    Box::pin(call.run_into(&arguments, rows.as_mut())).await?
                }
            }
        };
        if let Some(rows) = rows {
            exchange.input.body = match &self.row_type {
                Some(row_type) => row_type.decode(rows)?,
                None => Body::Json(Json::from_valid(&rows.into_array()?)),
            };
        }
        exchange
            .input
            .headers
            .set(&self.row_count, i64::try_from(count).unwrap_or(i64::MAX).into());
        Ok(())
    }
}

impl Step for SqlStep {
    fn prepare(&mut self, setup: &mut Setup) {
        self.statement.prepare(setup);
        if self.limits.max_rows == 0 || self.limits.max_size == 0 {
            setup.fault("`max_rows` and `max_size` must be at least 1");
        }
        if let Some(problem) = self.row_type.and_then(RowType::problem) {
            setup.fault(problem);
        }
        let uri = uri_of(&self.connection);
        let server = self.find_server(&uri, setup);
        self.server.set(setup.check(server));
        setup.uses(Shared::Destination(uri.clone()));
        setup.note(Fact::Send(SendFact {
            position: setup.position,
            uri,
            // A query leaves nothing outside that a crash could make twice.
            to: if self.statement.may_write { Address::Outside } else { Address::Inside },
            is_repeated: setup.is_repeated,
            in_cycle: Arc::default(),
        }));
    }

    async fn run(&self, exchange: &mut Exchange) -> StepResult {
        Ok(Box::pin(self.execute(exchange)).await?)
    }
}
