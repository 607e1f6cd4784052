//! `sql:` sources.
//!
//! A row is held by a lease in `camel_keys`, and not by a lock. A lock would need an open transaction
//! for each row, and a handler that changed the row from outside it would wait for its own exchange.
//!
//! One rule keeps a row from being delivered again once it has been consumed: its lease is given up only
//! after `on_consume` has committed, and a row is read only after its lease has been taken.

mod leases;
mod poller;
mod query;
mod taken;

use std::sync::Arc;
use std::time::Duration;

use leases::LeaseTable;
use poller::{Poller, PollerOptions};
use query::Query;

use crate::backend::sql::SqlStatement;
use crate::backend::{RedeliveryDelay, Resolved, resolve_name, resolve_prefetch, uri_options};
use crate::backends::postgres::PostgresStore;
use crate::{AckMode, BoxError, Intake, Setting, Setup, Source};

/// A shorter lease could end before a row has crossed from the server, and none would start.
const MIN_LEASE: Duration = Duration::from_secs(1);

const INCOMPLETE: &str = "`sql:` needs `key`, `query` and `on_consume`";

/// `sql:name`: polls a query on `PostgreSQL`, and runs a statement for each row that has been dealt
/// with. Its statements are checked at compile time, so it is made from a URI, in a route or by
/// [`endpoint!`](crate::endpoint!). Each method is the URI option of its name.
///
/// ```
/// use camel_runtime::prelude::*;
///
/// let jobs = endpoint!(
///     "sql:new-jobs?key=id&query=SELECT * FROM jobs&on_consume=DELETE FROM jobs WHERE id = ${body.id}"
/// );
/// let route = route! { from(jobs.prefetch(10)).dead_letter("log:dead").to("log:jobs") };
/// ```
#[derive(Debug)]
pub struct Sql {
    name: Setting<String>,
    key: Option<Setting<String>>,
    query: Option<Setting<String>>,
    on_consume: Option<Arc<SqlStatement>>,
    connection: Setting<String>,
    prefetch: Option<Setting<usize>>,
    poll: Setting<Duration>,
    lease: Setting<Duration>,
    redelivery_delay: Setting<Duration>,
    poller: Resolved<Poller>,
}

impl Sql {
    #[doc(hidden)]
    pub fn new(name: impl Into<Setting<String>>) -> Self {
        Self {
            name: name.into(),
            key: None,
            query: None,
            on_consume: None,
            connection: "postgres".into(),
            prefetch: None,
            poll: Duration::from_millis(500).into(),
            lease: Duration::from_secs(30).into(),
            redelivery_delay: Duration::from_secs(1).into(),
            poller: Resolved::pending(),
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn query(self, query: impl Into<Setting<String>>) -> Self {
        Self { query: Some(query.into()), ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn on_consume(self, statement: SqlStatement) -> Self {
        Self { on_consume: Some(Arc::new(SqlStatement { gives_rows: false, ..statement })), ..self }
    }

    uri_options! {
        /// The column of the query that tells its rows apart.
        key: String;
        /// The name under which a [`PostgresStore`] is registered. The default is `"postgres"`.
        connection: String;
        /// The most rows that are taken and not settled. The default is 100.
        prefetch: usize;
        /// The wait when there is nothing to take. The default is 500 ms.
        poll: Duration;
        /// How long the rows of a dead or frozen process stay taken. The default is 30 seconds, and
        /// less than a second counts as one.
        lease: Duration;
        /// How long a row that has failed waits. The default is a second. The wait grows through an
        /// outage, and obeys `Retry-After`.
        redelivery_delay: Duration;
    }

    /// The macro checks the same, but cannot see a key from a placeholder or from [`Self::key`].
    fn checked_key(&self, setup: &mut Setup) -> Result<String, BoxError> {
        let key: String = setup.optional(self.key.as_ref())?.ok_or(INCOMPLETE)?;
        let mut parameters = self.on_consume.as_ref().ok_or(INCOMPLETE)?.parameters.iter();
        if parameters.any(|it| it.picks_rows && it.field.is_none_or(|field| field == key)) {
            return Ok(key);
        }
        Err(format!(
            "`on_consume` does not pick its row by the `key`, so it could consume rows that have not been read; compare `${{body.{key}}}` in its `WHERE`"
        )
        .into())
    }

    fn options(&self, setup: &mut Setup) -> Result<PollerOptions, BoxError> {
        let prefetch = resolve_prefetch(self.prefetch.as_ref(), 100, setup)?;
        let poll = self.poll.resolve_duration(setup)?;
        if !(1..=50_000).contains(&prefetch) || poll < Duration::from_millis(1) {
            return Err("`prefetch` must be from 1 to 50000, and `poll` at least 1ms".into());
        }
        setup.declare_prefetch(prefetch);
        Ok(PollerOptions {
            route_id: setup.route_id().to_owned(),
            prefetch,
            poll,
            lease: self.lease.resolve_duration(setup)?.max(MIN_LEASE),
            redelivery_delay: RedeliveryDelay(self.redelivery_delay.resolve_duration(setup)?),
        })
    }
}

#[diagnostic::do_not_recommend]
impl Source for Sql {
    fn uri(&self) -> String {
        format!("sql:{}", self.name)
    }

    fn ack_mode(&self) -> Option<AckMode> {
        Some(AckMode::Manual)
    }

    fn prepare(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        let options = self.options(setup)?;
        let name = resolve_name(&self.name, setup)?;
        if name.len() > 124 || name.contains(char::is_control) {
            return Err(
                "the name of a source is at most 124 bytes, with no control characters".into()
            );
        }
        let key = self.checked_key(setup)?;
        let text = self.query.as_ref().ok_or(INCOMPLETE)?.resolve(setup)?;
        // The poller of a `start()` that has failed still shares the statement.
        self.poller.set(None);
        let on_consume = self.on_consume.as_mut().ok_or(INCOMPLETE)?;
        Arc::get_mut(on_consume).ok_or("the source is in use")?.prepare(setup);

        let store = setup.connection::<PostgresStore>(&self.connection.resolve_text(setup)?)?;
        super::refuse_sqlx(&store.database)?;
        let uri = format!("sql:{}", self.name);
        let query = Arc::new(Query::new(&store.database, uri, &text, key, on_consume));
        setup.register_lifecycle(Arc::<Query>::clone(&query));
        let table = LeaseTable::new(&store.database, format!("sql:{name}"), &query);
        let poller = Poller::new(options, query, table, Arc::clone(on_consume), setup.monitor());
        self.poller.set(Some(poller));
        Ok(())
    }

    fn prepare_stub(&mut self, setup: &mut Setup) -> Result<(), BoxError> {
        self.options(setup)?;
        self.checked_key(setup).map(drop)
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        match Box::pin(self.poller.get()?.run(&intake)).await {}
    }
}
