use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use redis::cmd;

use super::RedisBuilder;
use super::client::{Client, Repeat, Script};
use super::key_batches::{self as batch, Arguments, claim_of, state_of, yes_or_no};
use crate::backend::durable::{KEY_RETENTION, millis};
use crate::backend::{Answers, MAX_BATCH_CALLS, all_at_once, quoted};
use crate::{CamelError, Claim, IdempotentRepository, KeyState, LeaseOwner, Leases, StepLifecycle};

const KIND: &str = "key";

/// The values of version 1 of the stored form.
pub(super) const DONE: &str = "1:done";
pub(super) const LEASED: &str = "1:lease:";

/// Takes the lease on a key. If the key is done or leased to another owner, it returns the stored
/// value instead.
static CLAIM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local held = redis.call('GET', KEYS[1])
         if held and held ~= ARGV[1] then return held end
         redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])",
    )
});

static RENEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0",
    )
});

/// Marks a key done if it is absent or leased, and returns its earlier value. It deletes before it
/// sets, since Redis checks `maxmemory` only before a script's first write. So a full server still
/// confirms finished work.
static CONFIRM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local held = redis.call('GET', KEYS[1])
         if not held or string.sub(held, 1, #ARGV[3]) == ARGV[3] then
           redis.call('DEL', KEYS[1])
           redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
         end
         return held",
    )
});

static RELEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0")
});

static REVOKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local held = redis.call('GET', KEYS[1])
         return held and string.sub(held, 1, #ARGV[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0",
    )
});

/// Keeps keys, with [`Leases`], in Redis. A done key is kept for 7 days by default.
///
/// ```no_run
/// # use camel_runtime::{RedisIdempotentRepository, prelude::*};
/// # async fn register(context: CamelContext) -> Result<(), CamelError> {
/// let keys = RedisIdempotentRepository::connect("redis://localhost", "orders").await?;
/// context.register_idempotent_repository("redis", std::sync::Arc::new(keys))
/// # }
/// ```
#[derive(Clone)]
pub struct RedisIdempotentRepository {
    client: Arc<Client>,
    retention: Duration,
}

impl RedisIdempotentRepository {
    /// Connects with the default settings. `namespace` keeps this service's keys apart.
    ///
    /// # Errors
    /// As [`RedisBuilder`]'s `connect`.
    pub async fn connect(url: &str, namespace: &str) -> Result<Self, CamelError> {
        Self::builder(url, namespace).connect().await
    }

    /// `url` is `redis://host:port/database`, `redis+sentinel://host,host/master/database` or
    /// `redis+cluster://host,host`, with `rediss` for TLS and `user:password@` before the hosts.
    /// `valkey` and `valkeys` mean the same.
    pub fn builder(url: &str, namespace: &str) -> RedisBuilder<Self> {
        RedisBuilder::new(url, namespace, KEY_RETENTION)
    }

    fn key(&self, key: &str) -> String {
        self.client.key(KIND, key)
    }

    fn keys<'k>(&self, keys: impl Iterator<Item = &'k str>) -> Vec<String> {
        keys.map(|key| self.key(key)).collect()
    }

    fn state(&self, key: &str, held: Option<&[u8]>) -> Result<KeyState, CamelError> {
        match held {
            None => Ok(KeyState::Absent),
            Some(held) if held == DONE.as_bytes() => Ok(KeyState::Done),
            Some(held) if held.starts_with(LEASED.as_bytes()) => Ok(KeyState::InFlight),
            Some(_) => Err(CamelError::repository(
                self.name(),
                format!(
                    "the key {} is damaged, or was stored by a later version of camel-runtime",
                    quoted(key)
                ),
            )),
        }
    }
}

impl RedisBuilder<RedisIdempotentRepository> {
    /// Connects.
    ///
    /// # Errors
    /// If a setting is wrong, or the server cannot be reached or refuses the credentials.
    pub async fn connect(self) -> Result<RedisIdempotentRepository, CamelError> {
        Ok(RedisIdempotentRepository { retention: self.retention, client: self.client().await? })
    }
}

fn leased_to(owner: LeaseOwner) -> String {
    format!("{LEASED}{owner}")
}

#[async_trait]
impl IdempotentRepository for RedisIdempotentRepository {
    fn name(&self) -> &str {
        &self.client.name
    }

    fn key_retention(&self) -> Option<Duration> {
        Some(self.retention)
    }

    async fn contains(&self, key: &str) -> Result<bool, CamelError> {
        Ok(self.inspect(key).await? != KeyState::Absent)
    }

    async fn add(&self, key: &str) -> Result<bool, CamelError> {
        let mut set = cmd("SET");
        set.arg(self.key(key)).arg(DONE).arg("NX").arg("PX").arg(millis(self.retention));
        Ok(self.client.run::<Option<String>>(&set, Repeat::Never).await?.is_some())
    }

    async fn remove(&self, key: &str) -> Result<(), CamelError> {
        self.client.run(cmd("DEL").arg(self.key(key)), Repeat::Safe).await
    }

    async fn clear(&self) -> Result<(), CamelError> {
        self.client.clear(KIND).await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }

    fn lifecycle(&self) -> Option<Arc<dyn StepLifecycle>> {
        Some(Arc::<Client>::clone(&self.client))
    }
}

#[async_trait]
impl Leases for RedisIdempotentRepository {
    async fn claim(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<Claim, CamelError> {
        let arguments = (leased_to(owner), millis(lease));
        let held: Option<Vec<u8>> =
            self.client.eval(&CLAIM, &self.key(key), arguments, Repeat::Safe).await?;
        Ok(match self.state(key, held.as_deref())? {
            KeyState::Absent => Claim::Acquired,
            KeyState::InFlight => Claim::InFlight,
            KeyState::Done => Claim::Done,
        })
    }

    async fn renew(
        &self,
        key: &str,
        owner: LeaseOwner,
        lease: Duration,
    ) -> Result<bool, CamelError> {
        self.client
            .eval(&RENEW, &self.key(key), (leased_to(owner), millis(lease)), Repeat::Safe)
            .await
    }

    async fn confirm(&self, key: &str) -> Result<(), CamelError> {
        let arguments = (DONE, millis(self.retention), LEASED);
        let held: Option<Vec<u8>> =
            self.client.eval(&CONFIRM, &self.key(key), arguments, Repeat::Safe).await?;
        self.state(key, held.as_deref()).map(drop)
    }

    async fn confirm_all(&self, keys: &[&str]) -> Result<(), CamelError> {
        for some in keys.chunks(MAX_BATCH_CALLS) {
            let mut answers = self.confirm_batch(some).await?.into_iter();
            let unanswered = some.iter().filter(|_| answers.next().flatten().is_none());
            all_at_once(unanswered.map(|key| self.confirm(key)).collect()).await?;
        }
        Ok(())
    }

    async fn release(&self, key: &str, owner: LeaseOwner) -> Result<bool, CamelError> {
        self.client.eval(&RELEASE, &self.key(key), leased_to(owner), Repeat::Safe).await
    }

    async fn revoke(&self, key: &str) -> Result<bool, CamelError> {
        // A second run could free the lease of a concurrent duplicate that claimed the key in
        // between.
        self.client.eval(&REVOKE, &self.key(key), LEASED, Repeat::Never).await
    }

    async fn inspect(&self, key: &str) -> Result<KeyState, CamelError> {
        let held: Option<Vec<u8>> =
            self.client.run(cmd("GET").arg(self.key(key)), Repeat::Safe).await?;
        self.state(key, held.as_deref())
    }

    fn max_batches(&self) -> usize {
        self.client.max_batches()
    }

    async fn claim_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<Claim> {
        let keys = self.keys(calls.iter().map(|(key, ..)| *key));
        self.client.eval_batch(&batch::CLAIM, keys, Arguments::Leases(calls), claim_of).await
    }

    async fn renew_batch(&self, calls: &[(&str, LeaseOwner, Duration)]) -> Answers<bool> {
        let keys = self.keys(calls.iter().map(|(key, ..)| *key));
        self.client.eval_batch(&batch::RENEW, keys, Arguments::Leases(calls), yes_or_no).await
    }

    async fn confirm_batch(&self, keys: &[&str]) -> Answers<()> {
        let keys = self.keys(keys.iter().copied());
        let retention = Arguments::Retention(self.retention);
        let confirmed = |letter| yes_or_no(letter).map(drop);
        self.client.eval_batch(&batch::CONFIRM, keys, retention, confirmed).await
    }

    async fn release_batch(&self, calls: &[(&str, LeaseOwner)]) -> Answers<bool> {
        let keys = self.keys(calls.iter().map(|(key, _)| *key));
        self.client.eval_batch(&batch::RELEASE, keys, Arguments::Owners(calls), yes_or_no).await
    }

    async fn inspect_batch(&self, keys: &[&str]) -> Answers<KeyState> {
        let keys = self.keys(keys.iter().copied());
        self.client.eval_batch(&batch::INSPECT, keys, Arguments::None, state_of).await
    }
}

impl fmt::Debug for RedisIdempotentRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisIdempotentRepository").field(&self.name()).finish()
    }
}
