//! A server for the keys of an idempotent consumer.

use std::sync::Arc;

use camel_runtime::prelude::*;
use support::servers::{Postgres, Redis};

pub enum KeyStore {
    Redis(Redis),
    Postgres,
}

impl KeyStore {
    pub fn redis() -> Result<Self, BoxError> {
        Ok(Self::Redis(Redis::start().ok_or("Redis is missing")?))
    }

    /// The URL of a database that holds no keys.
    pub async fn emptied(&self) -> Result<String, BoxError> {
        match self {
            Self::Redis(server) => {
                server.ask::<()>("FLUSHALL");
                Ok(server.url())
            }
            Self::Postgres => Ok(Postgres::database().await.ok_or("PostgreSQL is missing")?),
        }
    }
}

pub async fn repository(url: &str) -> Result<Arc<dyn IdempotentRepository>, BoxError> {
    if url.starts_with("redis") {
        Ok(Arc::new(RedisIdempotentRepository::connect(url, "bench").await?))
    } else {
        Ok(PostgresStore::connect(url).await?.idempotent_repository("bench")?)
    }
}
