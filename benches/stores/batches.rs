//! Messages of 1 KiB, of which 30% are duplicates, through an idempotent consumer. It is compared
//! with a bare client that claims 500 keys in one call and confirms them in another, and with itself
//! on a repository that takes no batches.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use camel_runtime::prelude::*;
use camel_runtime::tokio_postgres::types::Type;
use camel_runtime::{Acknowledgement, HandBack, Intake, Leases, Source};
use redb::{Database, ReadableTable, TableDefinition};
use redis::Script;
use support::servers::{Postgres, Redis};

use crate::one_by_one::OneByOne;
use crate::{ROUND, new_key, rounds};

const BARE_BATCH: usize = 500;
const LEASE_MILLIS: i64 = 30_000;
const RETENTION_MILLIS: i64 = 604_800_000;

/// Gives new keys, and three times in ten one of the last 10,000 again.
#[derive(Default)]
struct Keys {
    recent: Vec<String>,
}

impl Keys {
    fn next(&mut self) -> String {
        if !self.recent.is_empty() && fastrand::u8(..10) < 3 {
            return self.recent[fastrand::usize(..self.recent.len())].clone();
        }
        let key = new_key();
        if self.recent.len() < 10_000 {
            self.recent.push(key.clone());
        } else {
            self.recent[fastrand::usize(..10_000)].clone_from(&key);
        }
        key
    }
}

/// How a route has several messages in flight.
#[derive(Clone, Copy, Debug)]
enum Concurrency {
    Threads(usize),
    Window(usize),
    /// Threads, each of which holds a transaction.
    Transactions(usize),
}

/// What the route is compared with.
#[derive(Clone, Copy)]
pub enum Baseline {
    BatchedClient,
    SingleCalls,
}

/// A source that never runs dry, and counts what is acknowledged. Like a broker it can redeliver, so
/// a window need not stop at a duplicate of a message that is still in it.
#[derive(Clone, Default)]
struct Backlog {
    acknowledged: Arc<AtomicU32>,
}

impl Source for Backlog {
    fn uri(&self) -> String {
        "backlog:in".to_owned()
    }

    async fn run(&self, intake: Intake) -> Result<(), BoxError> {
        let mut ids = Keys::default();
        let message = Message::new("x".repeat(1024));
        let mut next = || message.clone().with_header("id", ids.next());
        while intake.deliver(next(), self.clone()).await.is_ok() {}
        std::future::pending().await
    }
}

#[async_trait]
impl Acknowledgement for Backlog {
    async fn acknowledge(self: Box<Self>) -> Result<(), BoxError> {
        self.acknowledged.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn hand_back(self: Box<Self>, _: HandBack) -> Result<(), BoxError> {
        Ok(())
    }
}

async fn route_rate(
    keys: Arc<dyn IdempotentRepository>,
    how: Concurrency,
) -> Result<f64, BoxError> {
    let backlog = Backlog::default();
    let context = CamelContext::new();
    context.add_route(match how {
        Concurrency::Threads(count) => route! {
            from(backlog.clone()).threads(count).allow(poison_message).idempotent_consumer(header("id"), repository = keys) {}
        },
        Concurrency::Window(count) => route! {
            from(backlog.clone()).window(count).allow(poison_message).idempotent_consumer(header("id"), repository = keys) {}
        },
        Concurrency::Transactions(count) => route! {
            from(backlog.clone()).threads(count).allow(poison_message).idempotent_consumer(header("id"), repository = keys, transactional = true) {}
        },
    })?;
    context.start().await?;
    let began = Instant::now();
    tokio::time::sleep(ROUND).await;
    let rate = f64::from(backlog.acknowledged.load(Relaxed)) / began.elapsed().as_secs_f64();
    context.stop().await?;
    Ok(rate)
}

/// `record` claims and confirms keys that all differ.
async fn bare_rate(
    mut record: impl AsyncFnMut(Vec<String>) -> Result<(), BoxError>,
) -> Result<f64, BoxError> {
    let (mut ids, began, mut count) = (Keys::default(), Instant::now(), 0_u32);
    while began.elapsed() < ROUND {
        let mut keys: Vec<String> = (0..BARE_BATCH).map(|_| ids.next()).collect();
        keys.sort_unstable();
        keys.dedup();
        record(keys).await?;
        count += u32::try_from(BARE_BATCH)?;
    }
    Ok(f64::from(count) / began.elapsed().as_secs_f64())
}

/// `open` gives an empty repository, so that no side pays for the keys of another.
async fn compare<R: IdempotentRepository + Leases>(
    store: &str,
    baseline: Baseline,
    open: impl AsyncFn() -> Result<Arc<R>, BoxError>,
    bare: impl AsyncFn() -> Result<f64, BoxError>,
) -> Result<(), BoxError> {
    let (options, other) = match baseline {
        Baseline::BatchedClient => {
            ([Concurrency::Window(BARE_BATCH), Concurrency::Threads(64)], "the batched client")
        }
        Baseline::SingleCalls => ([1, 64].map(Concurrency::Threads), "a call for each key"),
    };
    for how in options {
        rounds::compare(
            &format!("{store}, {how:?}, against {other}"),
            async || route_rate(open().await?, how).await,
            async || match baseline {
                Baseline::BatchedClient => bare().await,
                Baseline::SingleCalls => route_rate(Arc::new(OneByOne(open().await?)), how).await,
            },
        )
        .await?;
    }
    Ok(())
}

pub async fn on_redis(baseline: Baseline) -> Result<(), BoxError> {
    let server = Redis::start().ok_or("Redis is missing")?;
    let open = async || {
        server.ask::<()>("FLUSHALL");
        Ok(Arc::new(RedisIdempotentRepository::connect(&server.url(), "bench").await?))
    };
    let claim = Script::new(
        "local new = {}
         for number = 1, #KEYS do
           if redis.call('SET', KEYS[number], ARGV[1], 'NX', 'PX', ARGV[2]) then new[#new + 1] = number - 1 end
         end
         return new",
    );
    let confirm = Script::new(
        "for number = 1, #KEYS do redis.call('SET', KEYS[number], 'done', 'PX', ARGV[1]) end",
    );
    let bare = async || {
        server.ask::<()>("FLUSHALL");
        let connection =
            &mut redis::Client::open(server.url())?.get_multiplexed_async_connection().await?;
        bare_rate(async |keys| {
            let new: Vec<usize> =
                claim.key(&keys).arg(new_key()).arg(LEASE_MILLIS).invoke_async(connection).await?;
            let new: Vec<&String> = new.into_iter().map(|place| &keys[place]).collect();
            Ok(confirm.key(new).arg(RETENTION_MILLIS).invoke_async(connection).await?)
        })
        .await
    };
    compare("redis", baseline, open, bare).await
}

pub async fn on_postgres(baseline: Baseline) -> Result<(), BoxError> {
    const CLAIM: &str = "
        INSERT INTO camel_keys AS held SELECT 'bench', key, $2, now() + $3 * interval '1 ms' FROM unnest($1) AS key
        ON CONFLICT (namespace, key) DO UPDATE SET owner = $2, expires_at = excluded.expires_at
        WHERE held.expires_at <= now() RETURNING key";
    const CONFIRM: &str = "
        INSERT INTO camel_keys SELECT 'bench', key, NULL, now() + $2 * interval '1 ms' FROM unnest($1) AS key
        ON CONFLICT (namespace, key) DO UPDATE SET owner = NULL, expires_at = excluded.expires_at";

    let url = Postgres::database().await.ok_or("PostgreSQL is missing")?;
    let store = PostgresStore::connect(&url).await?;
    let client = Postgres::client(&url).await;
    let open = async || {
        client.batch_execute("TRUNCATE camel_keys").await?;
        Ok(store.idempotent_repository("bench")?)
    };
    let claim = client.prepare_typed(CLAIM, &[Type::BYTEA_ARRAY, Type::TEXT, Type::INT8]).await?;
    let confirm = client.prepare_typed(CONFIRM, &[Type::BYTEA_ARRAY, Type::INT8]).await?;
    let bare = async || {
        client.batch_execute("TRUNCATE camel_keys").await?;
        bare_rate(async |keys| {
            let keys: Vec<&[u8]> = keys.iter().map(String::as_bytes).collect();
            let rows = client.query(&claim, &[&keys, &new_key(), &LEASE_MILLIS]).await?;
            let new: Vec<&[u8]> = rows.iter().map(|row| row.get(0)).collect();
            Ok(client.execute(&confirm, &[&new, &RETENTION_MILLIS]).await.map(drop)?)
        })
        .await
    };
    compare("postgres", baseline, open, bare).await
}

/// The bare client has one transaction for a batch, in which the work for its new keys would be done.
pub async fn in_transactions() -> Result<(), BoxError> {
    const CONNECTIONS: usize = 16;
    const RECORD: &str = "
        INSERT INTO camel_keys AS held SELECT 'bench', key, NULL, now() + $2 * interval '1 ms' FROM unnest($1) AS key
        ON CONFLICT (namespace, key) DO UPDATE SET owner = NULL, expires_at = excluded.expires_at
        WHERE held.expires_at <= now() RETURNING key";

    let url = Postgres::database().await.ok_or("PostgreSQL is missing")?;
    let store = PostgresStore::builder(&url).pool_size(CONNECTIONS).connect().await?;
    let client = Postgres::client(&url).await;
    let record = client.prepare_typed(RECORD, &[Type::BYTEA_ARRAY, Type::INT8]).await?;
    let route = async || {
        client.batch_execute("TRUNCATE camel_keys").await?;
        route_rate(store.idempotent_repository("bench")?, Concurrency::Transactions(64)).await
    };
    let bare = async || {
        client.batch_execute("TRUNCATE camel_keys").await?;
        bare_rate(async |keys| {
            let keys: Vec<&[u8]> = keys.iter().map(String::as_bytes).collect();
            client.batch_execute("BEGIN").await?;
            client.query(&record, &[&keys, &RETENTION_MILLIS]).await?;
            Ok(client.batch_execute("COMMIT").await?)
        })
        .await
    };
    rounds::compare("postgres, transactional, against the batched client", route, bare).await
}

/// One process owns the file, so the bare client needs no leases: it has one synced commit for a batch.
pub async fn on_embedded(baseline: Baseline) -> Result<(), BoxError> {
    const KEYS: TableDefinition<&str, i64> = TableDefinition::new("keys");

    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let open = async || {
        Ok(RedbStore::open(folder.path().join(new_key())).await?.idempotent_repository("bench")?)
    };
    let bare = async || {
        let database = Database::create(folder.path().join(new_key()))?;
        bare_rate(async |keys| {
            let transaction = database.begin_write()?;
            let mut table = transaction.open_table(KEYS)?;
            for key in &keys {
                if table.get(key.as_str())?.is_none() {
                    table.insert(key.as_str(), RETENTION_MILLIS)?;
                }
            }
            drop(table);
            Ok(transaction.commit()?)
        })
        .await
    };
    compare("embedded", baseline, open, bare).await
}
