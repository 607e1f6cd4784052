//! Which rows are taken or wait, as entries in `camel_keys`.
//!
//! An entry's namespace is `sql:` and the source's name, and its key is the text of the row's key. Its
//! owner is a lease's id or, while the row waits, `outages N`. The entry is *due* when the lease or the
//! wait ends, and expires a day later. Until then it marks the row as tried, so that rows which keep
//! failing do not stand before new ones.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_postgres::types::Type;

use super::query::{MAX_KEY, Query};
use crate::backend::lease::{Renew, Renewal};
use crate::backends::postgres::database::{Database, column};
use crate::backends::postgres::driver::Row;
use crate::backends::postgres::signed_millis;
use crate::{BoxError, CamelError, LeaseOwner};

/// The expressions on `expires_at` keep the server from its index, which has every namespace.
const TAKE_DUE: &str = "
    WITH due AS MATERIALIZED (
      SELECT key, owner FROM camel_keys WHERE namespace = $1 AND expires_at - interval '24 hours' <= now()
      ORDER BY expires_at - interval '24 hours' LIMIT $2 FOR UPDATE SKIP LOCKED
    )
    UPDATE camel_keys AS held SET owner = $3, expires_at = now() + $4 * interval '1 ms' + interval '24 hours'
    FROM due WHERE held.namespace = $1 AND held.key = due.key RETURNING held.key, due.owner";

const RENEW: &str = "
    UPDATE camel_keys AS held SET expires_at = now() + $4 * interval '1 ms' + interval '24 hours'
    FROM unnest($2, $3) WITH ORDINALITY AS own (key, owner, number)
    WHERE held.namespace = $1 AND held.key = own.key AND held.owner = own.owner RETURNING number";

const RELEASE: &str = "
    WITH own AS MATERIALIZED (SELECT * FROM unnest($2, $3, $4, $5) AS own (key, owner, wait, outages)),
    finished AS (
      DELETE FROM camel_keys AS held USING own
      WHERE held.namespace = $1 AND held.key = own.key AND held.owner = own.owner AND wait IS NULL
    )
    UPDATE camel_keys AS held
    SET owner = 'outages ' || outages, expires_at = now() + wait * interval '1 ms' + interval '24 hours' FROM own
    WHERE held.namespace = $1 AND held.key = own.key AND held.owner = own.owner AND wait IS NOT NULL";

pub(super) struct LeaseTable {
    database: Arc<Database>,
    namespace: String,
    take_new: String,
    /// Renewing and releasing lock the same entries, in no set order, so they take turns.
    changing: Mutex<()>,
}

#[derive(Clone)]
pub(super) struct Leased {
    pub(super) key: Arc<str>,
    owner: Arc<str>,
    /// How many outages in a row the row has met.
    pub(super) outages: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Candidates {
    /// Rows that have no entry.
    New,
    /// Rows that have waited long enough, or whose lease has lapsed.
    Due,
}

impl LeaseTable {
    pub(super) fn new(database: &Arc<Database>, namespace: String, query: &Query) -> Self {
        let Query { rows, key_bytes, .. } = query;
        // The look-up is no `NOT EXISTS`, which the server may turn into a join that loses the query's
        // order. The keys are sorted so that two processes cannot deadlock.
        let take_new = format!(
            "INSERT INTO camel_keys (namespace, key, owner, expires_at)
             SELECT $1, key, $3, now() + $4 * interval '1 ms' + interval '24 hours' FROM (
               SELECT {key_bytes} AS key FROM {rows}
               WHERE length({key_bytes}) <= {MAX_KEY}
                 AND (SELECT true FROM camel_keys AS known WHERE known.namespace = $1 AND known.key = {key_bytes}) IS NULL
               LIMIT $2
             ) AS found ORDER BY key
             ON CONFLICT DO NOTHING RETURNING key, NULL::text"
        );
        Self { database: Arc::clone(database), namespace, take_new, changing: Mutex::new(()) }
    }

    /// Leases up to `count` rows. Some may have been consumed since the statement began.
    pub(super) async fn take(
        &self,
        candidates: Candidates,
        count: usize,
        lease: Duration,
    ) -> Result<Vec<Leased>, CamelError> {
        let sql = match candidates {
            Candidates::New => &self.take_new,
            Candidates::Due => TAKE_DUE,
        };
        let owner = LeaseOwner::unique().to_string();
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        let lease = signed_millis(lease);
        let rows = self
            .database
            .run(
                sql,
                &[
                    (&self.namespace, Type::TEXT),
                    (&count, Type::INT8),
                    (&owner, Type::TEXT),
                    (&lease, Type::INT8),
                ],
            )
            .await?;
        let owner: Arc<str> = owner.into();
        let leased = |row: &Row| {
            let before: Option<&str> = column(row, 1)?;
            let outages = before.and_then(|it| it.strip_prefix("outages ")?.parse().ok());
            let key = String::from_utf8_lossy(column(row, 0)?).into();
            Ok(Leased { key, owner: Arc::clone(&owner), outages: outages.unwrap_or(0) })
        };
        rows.iter().map(leased).collect()
    }

    /// Gives up each lease. A row with a wait keeps its entry, and is due after that.
    pub(super) async fn release(
        &self,
        all: &[(&Leased, Option<Duration>)],
    ) -> Result<(), CamelError> {
        let (keys, owners) = keys_and_owners(all.iter().map(|(leased, _)| *leased));
        let (waits, outages): (Vec<_>, Vec<_>) = all
            .iter()
            .map(|(leased, wait)| (wait.map(signed_millis), i64::from(leased.outages)))
            .collect();
        let _turn = self.changing.lock().await;
        self.database
            .run(
                RELEASE,
                &[
                    (&self.namespace, Type::TEXT),
                    (&keys, Type::BYTEA_ARRAY),
                    (&owners, Type::TEXT_ARRAY),
                    (&waits, Type::INT8_ARRAY),
                    (&outages, Type::INT8_ARRAY),
                ],
            )
            .await
            .map(drop)
    }
}

fn keys_and_owners<'a>(all: impl Iterator<Item = &'a Leased>) -> (Vec<&'a [u8]>, Vec<&'a str>) {
    all.map(|leased| (leased.key.as_bytes(), &*leased.owner)).collect()
}

impl Renew for LeaseTable {
    type Id = Leased;

    async fn renew(&self, all: &[Leased], duration: Duration) -> Result<Vec<Renewal>, BoxError> {
        let mut answers = vec![Renewal::Lost; all.len()];
        if all.is_empty() {
            return Ok(answers);
        }
        let (keys, owners) = keys_and_owners(all.iter());
        let lease = signed_millis(duration);
        let _turn = self.changing.lock().await;
        let renewed = self
            .database
            .run(
                RENEW,
                &[
                    (&self.namespace, Type::TEXT),
                    (&keys, Type::BYTEA_ARRAY),
                    (&owners, Type::TEXT_ARRAY),
                    (&lease, Type::INT8),
                ],
            )
            .await?;
        for row in &renewed {
            if let Some(answer) = answers.get_mut(usize::try_from(column::<i64>(row, 0)? - 1)?) {
                *answer = Renewal::Renewed;
            }
        }
        Ok(answers)
    }
}
