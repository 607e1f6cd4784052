use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::types::Type;

use super::database::{Arguments, column};
use super::driver::Row;
use super::errors::is_conflict;
use super::transaction::{OpenTransaction, begin_sql};
use super::{BATCH, NamespaceHandle, key_batches, lock_of, signed_millis};
use crate::backend::durable::index_key;
use crate::backend::{Answers, DatabaseId, Transaction, Transactions};
use crate::{CamelError, Claim, IdempotentRepository, KeyState, LeaseOwner, Leases};

/// The keys of one namespace of a [`PostgresStore`](super::PostgresStore). It has [`Leases`], and
/// serves `transactional = true`.
#[derive(Debug)]
pub struct PostgresIdempotentRepository(pub(super) NamespaceHandle);

/// Leases a key or, with a null owner, marks it done. A duplicate writes nothing. The advisory lock
/// detects a concurrent duplicate that has not committed, for which the insert would otherwise
/// wait. The third column is the id of the server's process.
const CLAIM: &str = include_str!("claim.sql");

/// Marks keys done. It sorts them, so that two batches cannot deadlock.
const CONFIRM: &str = include_str!("confirm.sql");

const RENEW: &str = "
    UPDATE camel_keys SET expires_at = now() + $4 * interval '1 ms'
    WHERE namespace = $1 AND key = $2 AND owner = $3 AND expires_at > now() RETURNING 1";

const RELEASE: &str = "
    DELETE FROM camel_keys WHERE namespace = $1 AND key = $2 AND owner = $3 AND expires_at > now() RETURNING 1";

/// The arguments of [`CLAIM`].
struct ClaimArguments<'a> {
    namespace: &'a str,
    key: Vec<u8>,
    owner: Option<String>,
    millis: i64,
    lock: i64,
}

impl ClaimArguments<'_> {
    fn arguments(&self) -> [(&(dyn tokio_postgres::types::ToSql + Sync), Type); 5] {
        [
            (&self.namespace, Type::TEXT),
            (&self.key, Type::BYTEA),
            (&self.owner, Type::TEXT),
            (&self.millis, Type::INT8),
            (&self.lock, Type::INT8),
        ]
    }
}

fn claim_of(rows: &[Row]) -> Result<Claim, CamelError> {
    let Some(row) = rows.first() else { return Ok(Claim::InFlight) };
    Ok(match (column(row, 0)?, column(row, 1)?) {
        (true, _) => Claim::Acquired,
        (false, true) => Claim::Done,
        (false, false) => Claim::InFlight,
    })
}

impl PostgresIdempotentRepository {
    fn claim_arguments(
        &self,
        key: &str,
        lease: Option<(LeaseOwner, Duration)>,
    ) -> ClaimArguments<'_> {
        let namespace = self.0.namespace.as_str();
        let key = index_key(key);
        ClaimArguments {
            namespace,
            lock: lock_of("key", namespace, &key),
            key,
            owner: lease.map(|(owner, _)| owner.to_string()),
            millis: lease.map_or(self.0.retention, |(_, lease)| signed_millis(lease)),
        }
    }

    async fn on_key(
        &self,
        sql: &str,
        key: &str,
        more: Arguments<'_>,
    ) -> Result<Vec<Row>, CamelError> {
        let key = index_key(key);
        let first: Arguments<'_> = &[(&self.0.namespace, Type::TEXT), (&key, Type::BYTEA)];
        self.0.database.run(sql, &[first, more].concat()).await
    }
}

#[async_trait]
impl IdempotentRepository for PostgresIdempotentRepository {
    fn name(&self) -> &str {
        &self.0.database.name
    }

    fn key_retention(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.0.retention.unsigned_abs()))
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        Ok(claim_of(
            &self.0.database.run(CLAIM, &self.claim_arguments(key, None).arguments()).await?,
        )? == Claim::Acquired)
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.on_key("DELETE FROM camel_keys WHERE namespace = $1 AND key = $2", key, &[])
            .await
            .map(drop)
    }

    async fn clear(&self) -> Result<(), CamelError> {
        let sql = format!(
            "DELETE FROM camel_keys WHERE namespace = $1 AND key = ANY (ARRAY (
               SELECT key FROM camel_keys WHERE namespace = $1 LIMIT {BATCH}
             )) RETURNING 1"
        );
        while !self.0.database.run(&sql, &[(&self.0.namespace, Type::TEXT)]).await?.is_empty() {}
        Ok(())
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }
}

#[async_trait]
impl Leases for PostgresIdempotentRepository {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        claim_of(
            &self
                .0
                .database
                .run(CLAIM, &self.claim_arguments(key, Some((owner, lease))).arguments())
                .await?,
        )
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        let owner = owner.to_string();
        let lease = signed_millis(lease);
        Ok(!self
            .on_key(RENEW, key, &[(&owner, Type::TEXT), (&lease, Type::INT8)])
            .await?
            .is_empty())
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        self.confirm_all(&[key]).await
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        let NamespaceHandle { database, namespace, retention, .. } = &self.0;
        for some in keys.chunks(BATCH) {
            let keys: Vec<Vec<u8>> = some.iter().map(|key| index_key(key)).collect();
            database
                .run(
                    CONFIRM,
                    &[(namespace, Type::TEXT), (&keys, Type::BYTEA_ARRAY), (retention, Type::INT8)],
                )
                .await?;
        }
        Ok(())
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        Ok(!self.on_key(RELEASE, key, &[(&owner.to_string(), Type::TEXT)]).await?.is_empty())
    }

    async fn revoke(&self, key: &str) -> Result<bool, CamelError> {
        let sql = "DELETE FROM camel_keys WHERE namespace = $1 AND key = $2 AND owner IS NOT NULL AND expires_at > now() RETURNING 1";
        Ok(!self.on_key(sql, key, &[]).await?.is_empty())
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let sql = "SELECT owner IS NULL FROM camel_keys WHERE namespace = $1 AND key = $2 AND expires_at > now()";
        Ok(
            match self.on_key(sql, key, &[]).await?.first().map(|row| column(row, 0)).transpose()? {
                None => KeyState::Absent,
                Some(false) => KeyState::InFlight,
                Some(true) => KeyState::Done,
            },
        )
    }

    fn max_batches(&self) -> usize {
        // Keys are small, so nearly all of a short statement's cost is its planning and its commit. A
        // second batch at the same time would only halve the first.
        1
    }

    async fn claim_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<Claim> {
        key_batches::claim(&self.0, calls).await
    }

    async fn renew_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<bool> {
        key_batches::renew(&self.0, calls).await
    }

    async fn confirm_batch(&self, keys: &[&str]) -> Answers<()> {
        key_batches::confirm(&self.0, keys).await
    }

    async fn release_batch(&self, calls: &[(&str, LeaseOwner)]) -> Answers<bool> {
        key_batches::release(&self.0, calls).await
    }

    async fn inspect_batch(&self, keys: &[&str]) -> Answers<KeyState> {
        key_batches::inspect(&self.0, keys).await
    }
}

#[async_trait]
impl Transactions for PostgresIdempotentRepository {
    fn store(&self) -> DatabaseId {
        self.0.database.id
    }

    async fn begin(
        &self,
        key: &str,
        lease: Duration,
    ) -> Result<Result<Arc<dyn Transaction>, Claim>, CamelError> {
        let database = &self.0.database;
        let claim_arguments = self.claim_arguments(key, None);
        let connection = database.connection(&database.transactions).await?;
        let arguments = claim_arguments.arguments();
        // `BEGIN` is not pipelined with the claim: if it failed, the key would be committed alone.
        let process = database.answer(connection.begin_block(&begin_sql(lease))).await?;
        let rows = match database.in_time(connection.query(CLAIM, &arguments)).await? {
            // A concurrent duplicate has just committed, and the next attempt will see its key.
            Err(error) if is_conflict(&*error) => Vec::new(),
            answer => answer.map_err(|error| database.failure(&*error))?,
        };
        let claim = claim_of(&rows)?;
        let transaction = OpenTransaction::new(Arc::clone(database), connection, process, lease);
        if claim == Claim::Acquired {
            return Ok(Ok(Arc::new(transaction)));
        }
        transaction.roll_back().await;
        Ok(Err(claim))
    }

    async fn join(&self, transaction: &dyn Transaction, key: &str) -> Result<Claim, CamelError> {
        let open = OpenTransaction::of(transaction, &self.0.database)?;
        let claim_arguments = self.claim_arguments(key, None);
        claim_of(
            &open.query(CLAIM, &claim_arguments.arguments(), Some(claim_arguments.lock)).await?,
        )
    }
}
